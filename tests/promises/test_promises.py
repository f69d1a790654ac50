"""The short run. `scripts/soak --scenarios 2000` is the long one."""

import pytest

from tests.promises.draw import DECISIONS, draw
from tests.promises.features import FEATURES
from tests.promises.mishaps import INTERLUDES, MISHAPS, PLACES
from tests.promises.run import run
from tests.promises.steps import STEPS
from tests.support.clis import cli

# Each of these fails if one fix is taken out of the SDK. The words are what it must draw for that.
CHOSEN = {
    # Typed output that a hook has denied is not returned.
    133: ["query", "denied answer"],
    142: ["client", "denied answer"],
    # A callback cannot change an approved call.
    127: ["ask every tool", "rewriting callback", "to approve"],
    192: ["ask every tool", "rewriting callback", "to edit"],
    # A deny rule outlives the process.
    2: ["lock", "after a crash: write"],
    67: ["lock", "after a crash: write"],
    # Background work runs as the user who started it.
    747: ["background subagent", "earlier work ends"],
    1089: ["background subagent", "earlier work ends"],
    # A client that has missed a turn is refused.
    99: ["from another worker"],
    138: ["from another worker"],
    # A spent budget starts no subagent.
    654: ["budget of 1 replies", "two subagents"],
    873: ["budget of 1 replies", "two subagents"],
}
# With these, every row of every table is drawn.
OTHERS = [1, 9, 12, 14, 16, 43, 47, 55, 121, 381, 445, 480]
SEEDS = [*CHOSEN, *OTHERS]


@pytest.mark.parametrize("seed", SEEDS)
def test_promises_are_kept(seed, monkeypatch):
    monkeypatch.setenv("CLAUDE_AGENT_CLI", cli())
    outcome = run(draw(seed))
    assert not outcome.faults, "\n".join([outcome.story, *outcome.faults])


def test_each_seed_still_draws_what_it_was_chosen_for():
    for seed, words in CHOSEN.items():
        scenario = str(draw(seed))
        assert all(word in scenario for word in words), scenario


def test_short_run_draws_every_row():
    drawn = set()
    for scenario in map(draw, SEEDS):
        drawn.update(scenario.features)
        for prompt in scenario.prompts:
            drawn.update(
                prompt.steps, prompt.before, [prompt.mishap, prompt.place, prompt.decision]
            )
    rows = {*FEATURES, *STEPS, *MISHAPS, *PLACES, *INTERLUDES, *DECISIONS}
    assert not rows - drawn, "Add to OTHERS a seed that draws each of these."
