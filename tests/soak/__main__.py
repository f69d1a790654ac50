"""Many clients at once on the real CLI, with random cancels, interrupts and kills.

With --scenarios, it runs the property test of the promises instead.
"""

import argparse
import os
import sys

import anyio

from claude_agent._backends import backend_for
from tests.promises.backends import BACKENDS
from tests.promises.run import run_many
from tests.soak.churn import churn
from tests.soak.reactions import reactions
from tests.support.clis import PINNED, cli
from tests.support.programs import REAL, variables_or_exit

parser = argparse.ArgumentParser("scripts/soak", description=__doc__)
parser.add_argument("--clients", type=int, default=20)
parser.add_argument("--turns", type=int, default=2000, help="in all")
parser.add_argument("--seed", type=int, default=1)
parser.add_argument("--loop", choices=["asyncio", "trio"], default="asyncio")
parser.add_argument("--cli", default=PINNED, help="the version of Claude Code")
parser.add_argument("--scenarios", type=int, help="how many to draw, from --seed upwards")
parser.add_argument("--backend", choices=BACKENDS, default="claude", help="for --scenarios")
parser.add_argument("--jobs", type=int, default=os.cpu_count() + 1, help="scenarios at once")
given = parser.parse_args()
if given.scenarios is not None:
    if min(given.scenarios, given.jobs) < 1:
        parser.error("--scenarios and --jobs must be at least 1")
    for name in ("clients", "turns", "loop", "cli"):
        if getattr(given, name) != parser.get_default(name):
            parser.error(f"--{name} cannot be used with --scenarios")
elif given.backend != "claude":
    parser.error("--backend needs --scenarios")

if given.scenarios:
    os.environ.update(variables_or_exit(given.backend))
    program = f"{REAL[given.backend]} {backend_for(given.backend).program.pin}"
    print(f"{program}, from seed {given.seed}, {given.jobs} jobs, {os.cpu_count()} cores")
    failed = run_many(range(given.seed, given.seed + given.scenarios), given.jobs, given.backend)
    print(f"Seeds with faults: {failed}" if failed else "No faults.")
    sys.exit(bool(failed))

os.environ["CLAUDE_AGENT_CLI"] = cli(given.cli)
print(f"CLI {given.cli}, {given.loop}, seed {given.seed}, {os.cpu_count()} cores")
anyio.run(reactions, backend=given.loop)
faults = anyio.run(churn, given.clients, given.turns, given.seed, backend=given.loop)
print(*faults or ["No faults."], sep="\n")
sys.exit(bool(faults))
