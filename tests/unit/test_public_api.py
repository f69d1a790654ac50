"""What is public is kept for good. After adding to it, run `python -m tests.support.api`."""

import builtins
import re
import typing

import pytest

import claude_agent
from tests.support import api


def test_names_and_signatures_are_as_recorded():
    assert api.snapshot().splitlines() == api.SNAPSHOT.read_text().splitlines()


def test_reference_is_up_to_date():
    assert api.reference().splitlines() == api.REFERENCE.read_text().splitlines()


def entries():
    """The name and the text of each entry in the reference."""
    return re.findall(r"^### `(\w+)`.*\n((?:(?!#).*\n)*)", api.REFERENCE.read_text(), re.M)


def test_reference_has_every_name():
    headings = {name for name, _ in entries()}
    for _, values in map(api.exports, api.DOCUMENTED):
        assert values.keys() - headings == set()


def test_reference_describes_each_name_and_method():
    """The remedy is a docstring in the source."""
    bare = []
    for name, text in entries():
        prose = re.sub(r"```.*?```|^- [^\n]*|^It implements [^\n]*", "", text, flags=re.S | re.M)
        if not prose.strip():
            bare.append(name)
        methods = re.findall(r"^- `(?:async )?([a-z]\w*)\(.*`$", text, re.M)
        bare += [f"{name}.{method}" for method in methods]
    assert bare == []


def test_reference_uses_no_name_that_it_does_not_define():
    code = []
    for _, text in entries():
        code += re.findall(r"```text(.*?)```", text, re.S)
        code += re.findall(r"^- `(?:async )?\w+(.*?)`", text, re.M)
    used = set(re.findall(r"(?<![\w.])[A-Z_]\w*", re.sub(r"'[^']*'", "", " ".join(code))))
    defined = {name for name, _ in entries()} | api.SHORTHAND.keys()
    type_variables = {"OutputT", "P", "R", "T"}
    of_libraries = {"BaseModel", "JsonValue", "Path", "Request", "Starlette", "TypeForm"}
    of_python = {*dir(builtins), *typing.__all__}
    assert used - defined - type_variables - of_libraries - of_python == set()


def test_nothing_else_looks_public():
    modules = {path.stem for path in (api.ROOT / "claude_agent").iterdir()}
    public = {name for name in modules if not name.startswith("_")} - {"py"}
    assert public == {suffix[1:] for suffix in (*api.DOCUMENTED, ".compat") if suffix}


def test_unknown_name_is_an_attribute_error():
    with pytest.raises(AttributeError, match="Clint"):
        claude_agent.Clint  # noqa: B018
