import pickle

import pytest

import claude_agent as sdk
from claude_agent._backends.claude import decode


def assistant(*content, **fields):
    inner = {"id": "m1", "type": "message", "model": "m", "content": list(content)}
    return decode.message({"type": "assistant", "message": inner, **fields})


def result(reader=None, **fields):
    return (reader or decode.Results()).read({"type": "result", "subtype": "success", **fields})


def test_assistant_message_gathers_its_blocks():
    message = assistant(
        {"type": "thinking", "thinking": "Hm.", "signature": "s"},
        {"type": "text", "text": "One "},
        {"type": "tool_use", "id": "t1", "name": "Read", "input": {"file_path": "a"}},
        {"type": "text", "text": "two"},
    )
    assert (message.type, message.message_id, message.model) == ("assistant", "m1", "m")
    assert (message.text, message.thinking) == ("One two", "Hm.")
    assert [(use.name, use.input) for use in message.tool_uses] == [("Read", {"file_path": "a"})]


def test_unknown_things_are_kept_through_a_dump():
    message = assistant({"type": "hologram", "depth": 3}, {"type": "text", "text": "Hi"}, mood="ok")
    again = sdk.AssistantMessage.model_validate_json(message.model_dump_json())

    assert isinstance(again.content[0], sdk.UnknownBlock)
    assert (again.content[0].depth, again.text, again.mood) == (3, "Hi", "ok")


def test_field_of_the_wrong_type_is_set_aside():
    message = decode.message({"type": "tool_progress", "tool_name": 5, "tool_use_id": "t1"})
    assert (message.tool_name, message.tool_use_id) == ("", "t1")
    assert message.unparsed == {"tool_name": 5}


@pytest.mark.parametrize(
    ("frame", "kind", "field", "value"),
    [
        (
            {"subtype": "compact_boundary", "compact_metadata": {"trigger": "auto"}},
            sdk.CompactBoundaryMessage,
            "trigger",
            "auto",
        ),
        ({"subtype": "status", "status": "compacting"}, sdk.StatusMessage, "status", "compacting"),
        ({"subtype": "api_retry", "error_status": 529}, sdk.APIRetryMessage, "error_status", 529),
        ({"subtype": "task_started", "task_id": "a"}, sdk.TaskStartedMessage, "task_id", "a"),
        (
            {"subtype": "new", "x": 1},
            sdk.SystemMessage,
            "data",
            {"type": "system", "subtype": "new", "x": 1},
        ),
        (
            {"type": "auth_status", "isAuthenticating": True},
            sdk.AuthStatusMessage,
            "is_authenticating",
            True,
        ),
        ({"type": "novel", "x": 1}, sdk.UnknownMessage, "x", 1),
    ],
)
def test_each_frame_gets_its_class(frame, kind, field, value):
    message = decode.message({"type": "system"} | frame)
    assert type(message) is kind
    assert getattr(message, field) == value


def test_repr_is_short():
    assert len(repr(assistant(*[{"type": "text", "text": "x" * 10_000}] * 50))) < 600


@pytest.mark.parametrize(
    ("fields", "reason", "error"),
    [
        ({"subtype": "error_max_turns", "is_error": True}, "turn_limit", sdk.ResultError),
        ({"subtype": "error_max_budget_usd"}, "budget_exhausted", sdk.BudgetExceededError),
        ({"terminal_reason": "aborted_tools"}, "interrupted", sdk.AbortError),
        ({"subtype": "error_during_execution"}, "interrupted", sdk.AbortError),
        ({"stop_reason": "tool_deferred"}, "awaiting_approval", sdk.ApprovalError),
        ({"terminal_reason": "hook_stopped"}, "blocked", sdk.ResultError),
        ({"is_error": True, "api_error_status": 429}, "error", sdk.RateLimitError),
        ({"is_error": True, "result": "API Error: 401 {}"}, "error", sdk.AuthenticationError),
        ({"is_error": True, "result": "API Error: 500 {}"}, "error", sdk.APIError),
        ({"subtype": "error_of_a_new_kind"}, "error", sdk.ResultError),
    ],
)
def test_how_a_turn_ended(fields, reason, error):
    ended = result(**fields)
    assert (ended.termination_reason, ended.success) == (reason, False)
    with pytest.raises(sdk.ClaudeAgentError) as raised:
        ended.raise_for_status()
    assert type(raised.value) is error


def test_cost_is_the_turns_own():
    reader = decode.Results()
    assert [result(reader, total_cost_usd=total).cost_usd for total in (1, 3, 0.5)] == [1, 2, 0.5]
    resumed = result(total_cost_usd=9, model_usage_since_last_result={"m": {"costUSD": 2}})
    assert resumed.cost_usd == 2


def test_errors_cross_process_boundaries():
    error = pickle.loads(pickle.dumps(sdk.ProcessError(3, "boom")))
    assert (error.exit_code, error.stderr) == (3, "boom")
    assert "code 3" in str(error)
