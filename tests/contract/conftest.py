"""Here too, `model.options()` is for the `backend` that a test is given."""

import pytest

from tests.contract.program import Program
from tests.integration.backends.conftest import leftovers  # noqa: F401
from tests.support.programs import put_on


@pytest.fixture
def model(scripted_model, backend, monkeypatch):
    scripted_model.strict = True
    return put_on(scripted_model, backend, monkeypatch)


@pytest.fixture
def program(backend, model):
    return Program(backend, model)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item):
    """A test that has passed must have looked at each optional feature that it claims to show."""
    result = yield
    if optional := getattr(item.function, "optional", None):
        assert item.funcargs["program"].asked_about >= set(optional)
    return result
