"""Many clients at once on the real CLI, with random cancels, interrupts and kills.

With --scenarios, it runs the property test of the promises instead.
"""

import argparse
import os
import sys

import anyio

from tests.promises.run import run_many
from tests.soak.churn import churn
from tests.soak.reactions import reactions
from tests.support.clis import PINNED, cli

parser = argparse.ArgumentParser("scripts/soak", description=__doc__)
parser.add_argument("--clients", type=int, default=20)
parser.add_argument("--turns", type=int, default=2000, help="in all")
parser.add_argument("--seed", type=int, default=1)
parser.add_argument("--loop", choices=["asyncio", "trio"], default="asyncio")
parser.add_argument("--cli", default=PINNED, help="the version of Claude Code")
parser.add_argument("--scenarios", type=int, help="how many to draw, from --seed upwards")
parser.add_argument("--jobs", type=int, default=os.cpu_count() + 1, help="scenarios at once")
given = parser.parse_args()
if given.scenarios is not None:
    if min(given.scenarios, given.jobs) < 1:
        parser.error("--scenarios and --jobs must be at least 1")
    for name in ("clients", "turns", "loop", "cli"):
        if getattr(given, name) != parser.get_default(name):
            parser.error(f"--{name} cannot be used with --scenarios")

os.environ["CLAUDE_AGENT_CLI"] = cli(given.cli)
if given.scenarios:
    print(f"CLI {given.cli}, from seed {given.seed}, {given.jobs} jobs, {os.cpu_count()} cores")
    failed = run_many(range(given.seed, given.seed + given.scenarios), given.jobs)
    print(f"Seeds with faults: {failed}" if failed else "No faults.")
    sys.exit(bool(failed))

print(f"CLI {given.cli}, {given.loop}, seed {given.seed}, {os.cpu_count()} cores")
anyio.run(reactions, backend=given.loop)
faults = anyio.run(churn, given.clients, given.turns, given.seed, backend=given.loop)
print(*faults or ["No faults."], sep="\n")
sys.exit(bool(faults))
