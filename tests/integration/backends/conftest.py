"""Here `model.options()` is for the `backend` fixture: pi, unless a test names others."""

import tempfile

import pytest

from tests.support.faults import Leftovers
from tests.support.pi import use_pi


@pytest.fixture
def backend():
    return "pi"


@pytest.fixture(scope="session")
def compile_cache(tmp_path_factory):
    """Node would otherwise compile pi anew in each scratch folder."""
    return str(tmp_path_factory.mktemp("node"))


@pytest.fixture
def model(scripted_model, backend, compile_cache, monkeypatch):
    scripted_model.strict = True
    if backend == "pi":
        executable = use_pi(monkeypatch)
        plain = scripted_model.options

        def options(*, env=(), **fields):
            env = dict(env, NODE_COMPILE_CACHE=compile_cache)
            return plain(backend="pi", cli_path=executable, env=env, **fields)

        monkeypatch.setattr(scripted_model, "options", options)
    return scripted_model


@pytest.fixture
def leftovers(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    return Leftovers(tmp_path)
