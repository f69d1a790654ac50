"""The tests of stopping and pairing that hold on Claude Code, run on pi."""

# ruff: noqa: F401
import pytest

from tests.integration.faults.test_pairing import (
    test_connect_resumes_after_the_cli_is_killed,
    test_next_prompt_after_each_way_to_drop_a_turn,
    test_several_tasks_ask_at_once,
)
from tests.integration.faults.test_stopping import (
    test_cancel_ends_a_running_command,
    test_close_inside_a_callback,
    test_connect_ask_and_close_in_different_tasks,
    test_death_of_the_host,
    test_stopped_query_does_nothing_more,
)
from tests.support.pi import configure, every_cli


def pytest_generate_tests(metafunc):
    """The other tests of pi run under asyncio, so one pass under trio is enough by default."""
    loops = ["asyncio", "trio"] if metafunc.config.getoption("--all") else ["trio"]
    metafunc.parametrize("anyio_backend", loops)


@pytest.fixture
def model(model, monkeypatch):
    configure(model)  # With no Provider in them, the options can go to another process as JSON.
    plain = model.options

    def options(settings=None, **fields):  # Those only cause a private file; pi always has some.
        return plain(provider=None, model="mine/one", **fields)

    monkeypatch.setattr(model, "options", options)
    return model
