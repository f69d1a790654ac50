"""What is public is kept for good. After adding to it, run `python -m tests.support.api`."""

import pytest

import claude_agent
from tests.support import api


def test_names_and_signatures_are_as_recorded():
    assert api.snapshot().splitlines() == api.SNAPSHOT.read_text().splitlines()


def test_reference_is_up_to_date():
    assert api.reference().splitlines() == api.REFERENCE.read_text().splitlines()


def test_nothing_else_looks_public():
    modules = {path.stem for path in (api.ROOT / "claude_agent").iterdir()}
    public = {name for name in modules if not name.startswith("_")} - {"py"}
    assert public == {suffix[1:] for suffix in (*api.DOCUMENTED, ".compat") if suffix}


def test_unknown_name_is_an_attribute_error():
    with pytest.raises(AttributeError, match="Clint"):
        claude_agent.Clint  # noqa: B018
