"""Skipping a test for want of a program that the README does not ask for.

A reason is the program's name and how to get it. `conftest.py` puts them in one line at the end.
"""

import shutil

import pytest

SANDBOX = "the sandbox (apt install bubblewrap socat)"
POSTGRES = "PostgreSQL (apt install postgresql)"
REDIS = "Redis (apt install redis-server)"
TEMPORAL = "Temporal (scripts/install-temporal)"
NODE = "pi's Node.js 22.19 (scripts/install-node)"
RIPGREP = "ripgrep (apt install ripgrep)"
CHROMIUM = "Chromium (apt install chromium)"

needs_sandbox = pytest.mark.skipif(
    not (shutil.which("bwrap") and shutil.which("socat")), reason=SANDBOX
)


def found(program, need):
    """Return the path of a program, or skip the test if there is none."""
    if not program:
        pytest.skip(need)
    return program
