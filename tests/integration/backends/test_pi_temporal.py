"""A turn on pi whose worker died is read from the store, and not run again."""

# ruff: noqa: F401, F811
import pytest

from tests.integration.agents.test_temporal_endings import (
    REFUND,
    hooks,
    options,
    run,
    store,
    test_typed_output_is_recovered,
    turn,
)
from tests.support.pi import once

pytestmark = once


@pytest.mark.parametrize(
    ("script", "fields", "reason"),
    [
        ([REFUND, "Done."], {}, "completed"),
        ([REFUND], {"max_turns": 1}, "turn_limit"),
        ([REFUND], hooks("PostToolUse", {"continue": False}), "blocked"),
    ],
)
async def test_turn_that_had_ended_is_not_run_again(
    model, store, options, turn, script, fields, reason
):
    model.add(*script)
    options = options.replace(**fields)
    with store.dying():
        await run(options, turn)
    assert (await run(options, turn)).termination_reason == reason
    assert len(model.requests) == len(script)
