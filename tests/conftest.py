import os
import signal
from collections import Counter

import pytest

from tests.support.clis import PINNED, VERSIONS, at_least


def pytest_addoption(parser):
    parser.addoption("--all", action="store_true", help="also test the older CLI versions")


def pytest_configure(config):
    # A shell's background job ignores Ctrl-C, and so would the programs that the tests send it to.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    config.addinivalue_line("markers", "since(version): the oldest CLI that `every_cli` gives")


def pytest_generate_tests(metafunc):
    if "every_cli" in metafunc.fixturenames:
        versions = VERSIONS if metafunc.config.getoption("--all") else [PINNED]
        for marker in metafunc.definition.iter_markers("since"):
            versions = [version for version in versions if at_least(version, *marker.args)]
        metafunc.parametrize("every_cli", versions, indirect=True)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    """With CLAUDE_AGENT_NO_SKIP set, as in CI, a test that would be skipped fails."""
    report = yield
    if report.skipped and os.environ.get("CLAUDE_AGENT_NO_SKIP"):
        report.outcome, report.longrepr = "failed", f"No skip is allowed. {report.longrepr[-1]}"
    return report


def pytest_terminal_summary(terminalreporter):
    skipped = terminalreporter.stats.get("skipped", ())
    reasons = Counter(report.longrepr[-1].removeprefix("Skipped: ") for report in skipped)
    if reasons:
        wants = "; ".join(f"{count} need {reason}" for reason, count in reasons.most_common())
        terminalreporter.write_line(f"Skipped: {wants}.")


@pytest.fixture
def anyio_backend():
    return "asyncio"


@pytest.fixture
def model(scripted_model):
    scripted_model.strict = True
    return scripted_model
