"""The tests of guards and input that hold on Claude Code, run on pi."""

# ruff: noqa: F401
from tests.integration.faults.test_api_errors import test_retries_run_out
from tests.integration.faults.test_guards import (
    test_approval_that_cannot_be_sent_blocks_the_tool,
    test_approval_that_comes_after_the_timeout_does_not_count,
    test_ask_every_tool_sees_what_the_cli_would_approve,
    test_broken_guard_blocks_the_tool,
    test_broken_prompt_hook_blocks_the_prompt,
    test_denial_beats_another_hooks_approval,
    test_guard_that_interrupts_and_then_allows,
    test_guard_that_is_pending_at_an_interrupt,
    test_hook_that_ends_the_turn_blocks_the_tool_too,
    test_hook_that_withholds_a_decision_lets_nothing_run,
    test_sync_guard_that_runs_over_blocks_the_tool,
)
from tests.integration.faults.test_input import (
    private,
    test_prompts_stay_text,
    test_whatever_a_tool_does_the_model_hears_of_it,
)
from tests.integration.test_output import (
    test_nested_tagged_and_recursive_model,
    test_retries_are_bounded_and_the_client_goes_on,
    test_root_that_is_no_object,
)
from tests.support.pi import once

pytestmark = once
