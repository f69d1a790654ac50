import pytest

from tests.support.clis import cli


@pytest.fixture(autouse=True)
def pinned_cli(monkeypatch):
    """Keeps any CLI of the machine's own out of the tests, and out of their subprocesses."""
    monkeypatch.setenv("CLAUDE_AGENT_CLI", cli())


@pytest.fixture
def every_cli(request, pinned_cli, monkeypatch):
    """Runs a test on the pinned CLI, or with --all on each version. Gives the version."""
    monkeypatch.setenv("CLAUDE_AGENT_CLI", cli(request.param))
    return request.param
