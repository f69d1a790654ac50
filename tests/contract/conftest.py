"""Here too, `model.options()` is for the `backend` that a test is given."""

import pytest

from claude_agent import Prices
from tests.contract.features import has
from tests.integration.backends.conftest import leftovers  # noqa: F401
from tests.support.costs import PRICED_ON_BOTH
from tests.support.programs import CONFIG_DIRS, put_on

KNOW_CLAUDES_PRICES = ("claude", "pi")


class Program:
    """What a test may know of the program that it runs on."""

    def __init__(self, backend, model):
        self._backend = backend
        self._model = model
        self.asked_about = set()
        self.files = {"backend": backend, "config_dir": model.home / CONFIG_DIRS.get(backend, "")}
        """The arguments that lead `list_sessions` and the like to its sessions."""

    def has(self, name):
        self.asked_about.add(name)
        return has(self._backend, name)

    def taking(self, **fields):
        """Those of these options that it has."""
        return {name: value for name, value in fields.items() if self.has(name)}

    def provider(self, model=None, /, **changes):
        """A scripted model as a provider, in a format that the program speaks."""
        usual = self._model.options().provider or self._model.provider()
        return (model or self._model).provider(usual.api).model_copy(update=changes)

    def priced(self):
        """Options under which a million tokens cost $3 as input, and $15 as output."""
        if self._backend in KNOW_CLAUDES_PRICES:
            return {"model": PRICED_ON_BOTH}
        provider = self.provider(prices=Prices(input=3, output=15))
        return {"model": PRICED_ON_BOTH, "provider": provider}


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
