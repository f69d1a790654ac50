"""Here `model.options()` is for the `backend` fixture: pi, unless a test names others."""

import tempfile

import pytest

from tests.support.faults import Leftovers
from tests.support.programs import put_on


@pytest.fixture
def backend():
    return "pi"


@pytest.fixture
def model(scripted_model, backend, monkeypatch):
    scripted_model.strict = True
    if backend == "claude":  # `pinned_cli` or `every_cli` has chosen its version.
        return scripted_model
    return put_on(scripted_model, backend, monkeypatch)


@pytest.fixture
def leftovers(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    return Leftovers(tmp_path)
