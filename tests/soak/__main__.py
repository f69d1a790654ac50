"""Many clients at once on the real CLI, with random cancels, interrupts and kills."""

import argparse
import os
import sys

import anyio

from tests.soak.churn import churn
from tests.soak.reactions import reactions
from tests.support.clis import PINNED, cli

parser = argparse.ArgumentParser("scripts/soak", description=__doc__)
parser.add_argument("--clients", type=int, default=20)
parser.add_argument("--turns", type=int, default=2000, help="in all")
parser.add_argument("--seed", type=int, default=1)
parser.add_argument("--loop", choices=["asyncio", "trio"], default="asyncio")
parser.add_argument("--cli", default=PINNED, help="the version of Claude Code")
given = parser.parse_args()

os.environ["CLAUDE_AGENT_CLI"] = cli(given.cli)
print(f"CLI {given.cli}, {given.loop}, seed {given.seed}, {os.cpu_count()} cores")
anyio.run(reactions, backend=given.loop)
faults = anyio.run(churn, given.clients, given.turns, given.seed, backend=given.loop)
print(*faults or ["No faults."], sep="\n")
sys.exit(bool(faults))
