"""examples/any_backend.py gives the same on each backend."""

import subprocess
import sys

from tests.support.manual import ROOT
from tests.support.programs import variables_for

BACKENDS = ("claude", "pi", "codex")


def test_only_the_backend_changes(tmp_path):
    env = {"HOME": str(tmp_path)}
    for backend in sorted(BACKENDS, key="pi".__eq__):  # Last, since its PATH must win.
        env |= variables_for(backend)
    command = [sys.executable, "-W", "error", ROOT / "examples/any_backend.py"]
    done = subprocess.run(command, env=env, cwd=tmp_path, capture_output=True, text=True)

    same = "Report(order_id='A12', paid=True), after allow, deny, allow; left ['orders']"
    assert done.stdout.splitlines() == [f"{name}: {same}" for name in BACKENDS], done.stderr
    assert done.returncode == 0, done.stderr
