"""The short run. `scripts/soak --scenarios 2000` is the long one."""

import pytest

from tests.promises.backends import abilities_of
from tests.promises.draw import DECISIONS, can_draw, draw
from tests.promises.features import FEATURES
from tests.promises.mishaps import INTERLUDES, MISHAPS, PLACES
from tests.promises.run import run
from tests.promises.steps import STEPS
from tests.support.programs import variables_for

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
SEEDS = {
    "claude": [*CHOSEN, *OTHERS],
    # In seed 32, a check reads the text of a typed result.
    "pi": [32, 38, 76, 98, 121, 140, 157, 195, 237, 336],
    # In seed 193, a call that was cancelled must read as an error.
    "codex": [32, 38, 76, 98, 121, 140, 157, 193, 195, 237, 336],
}


@pytest.mark.parametrize(
    ("backend", "seed"), [(backend, seed) for backend in SEEDS for seed in SEEDS[backend]]
)
def test_promises_are_kept(backend, seed, monkeypatch):
    for name, value in variables_for(backend).items():
        monkeypatch.setenv(name, value)
    outcome = run(draw(seed, backend))
    assert not outcome.faults, "\n".join([outcome.story, *outcome.faults])


def test_each_seed_still_draws_what_it_was_chosen_for():
    for seed, words in CHOSEN.items():
        scenario = str(draw(seed))
        assert all(word in scenario for word in words), scenario


def drawn_by(backend, seeds):
    drawn = set()
    for scenario in (draw(seed, backend) for seed in seeds):
        drawn.update([scenario.handle, *scenario.features])
        for prompt in scenario.prompts:
            drawn.update(
                prompt.steps, prompt.before, [prompt.mishap, prompt.place, prompt.decision]
            )
    return drawn


@pytest.mark.parametrize("backend", SEEDS)
def test_short_run_draws_every_row_that_the_backend_can_have(backend):
    has = {"client", *abilities_of(backend)}
    for name, feature in FEATURES.items():
        if can_draw(feature, has):
            has.add(name)
    tables = (FEATURES, STEPS, MISHAPS, INTERLUDES)
    rows = {name for table in tables for name, row in table.items() if can_draw(row, has)}
    rows.update(PLACES, DECISIONS if "approvals" in has else ())
    assert not rows - drawn_by(backend, SEEDS[backend]), "Add a seed that draws each of these."
