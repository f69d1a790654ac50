"""The real CLIs. One that cannot be installed fails the tests that need it."""

from functools import cache

import pytest

from claude_agent._backends import backend_for
from claude_agent._process.install import install
from claude_agent._process.program import version_key

PINNED = backend_for("claude").program.pin
VERSIONS = ["2.0.1", "2.0.65", "2.1.104", "2.1.248", PINNED]

both_loops = pytest.mark.parametrize("anyio_backend", ["asyncio", "trio"])


@cache
def cli(version=PINNED):
    return install(backend_for("claude").program, version)


def at_least(version, oldest):
    return version_key(version) >= version_key(oldest)
