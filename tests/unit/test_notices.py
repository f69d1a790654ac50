"""The classes of the rarer messages, and the script that finds those which we lack."""

import pickle
import subprocess
import sys

import pytest

from claude_agent import InitMessage, SystemMessage, UnknownMessage, notices
from claude_agent._backends.claude import decode
from tests.support import compare_types

HOOK = {"hook_id": "h", "hook_name": "Stop", "hook_event": "Stop"}
REFUSAL = {"original_model": "a", "request_id": None, "content": "No."}
NOTICES = [
    ("HookStartedMessage", "hook_started", HOOK),
    ("HookProgressMessage", "hook_progress", HOOK | {"stdout": "a", "stderr": "", "output": "a"}),
    ("PermissionDeniedMessage", "permission_denied", {"tool_name": "Bash", "message": "No."}),
    ("ModelRefusalMessage", "model_refusal_fallback", REFUSAL | {"fallback_model": "b"}),
    ("ModelRefusalMessage", "model_refusal_no_fallback", REFUSAL),
    ("BackgroundTasksChangedMessage", "background_tasks_changed", {"tasks": [{"task_id": "t"}]}),
    ("ThinkingTokensMessage", "thinking_tokens", {"estimated_tokens": 90}),
    ("InformationalMessage", "informational", {"content": "Hm.", "level": "warning"}),
    ("NotificationMessage", "notification", {"key": "k", "text": "Hm.", "priority": "low"}),
    ("LocalCommandOutputMessage", "local_command_output", {"content": "Done."}),
    ("CommandsChangedMessage", "commands_changed", {"commands": [{"name": "moor"}]}),
    ("PluginInstallMessage", "plugin_install", {"status": "failed", "error": "Gone."}),
    ("MemoryRecallMessage", "memory_recall", {"mode": "select", "memories": [{"path": "a"}]}),
    ("ElicitationCompleteMessage", "elicitation_complete", {"elicitation_id": "e"}),
    ("SessionWritesLostMessage", "session_writes_lost", {"error_code": "ENOSPC", "lost": ["a"]}),
]
ONCE_UNKNOWN = [
    (
        "ToolUseSummaryMessage",
        "tool_use_summary",
        {"summary": "A", "preceding_tool_use_ids": ["t"]},
    ),
    ("PromptSuggestionMessage", "prompt_suggestion", {"suggestion": "Test it"}),
]


def test_every_class_has_a_case():
    assert {name for name, _, _ in NOTICES + ONCE_UNKNOWN} == set(notices.__all__)


@pytest.mark.parametrize(("name", "subtype", "fields"), NOTICES)
def test_notice_is_still_a_system_message_with_the_same_data(name, subtype, fields):
    frame = {"type": "system", "subtype": subtype, "uuid": "u", "novel": 1, **fields}
    message = decode.message(dict(frame))

    assert type(message) is getattr(notices, name)
    assert isinstance(message, SystemMessage)
    assert (message.data, message.model_extra) == (frame, {"novel": 1})
    assert pickle.loads(pickle.dumps(message)) == message
    assert repr(message).startswith(name)


@pytest.mark.parametrize(("name", "kind", "fields"), ONCE_UNKNOWN)
def test_what_was_unknown_still_has_its_fields_in_model_extra(name, kind, fields):
    message = decode.message({"type": kind, **fields})

    assert type(message) is getattr(notices, name)
    assert isinstance(message, UnknownMessage)
    assert message.model_extra == {field: getattr(message, field) for field in fields} == fields


def test_init_answers_to_both_spellings():
    message = decode.message({"type": "system", "subtype": "init", "permissionMode": "plan"})
    assert type(message) is InitMessage
    assert message.permission_mode == message.permissionMode == "plan"
    assert (message.model_extra, message.tools) == ({"permissionMode": "plan"}, [])


@pytest.mark.parametrize("content", [None, 5, ["Hm."]])
def test_notice_that_does_not_fit_loses_nothing(content):
    frame = {"type": "system", "subtype": "informational", "content": content}
    message = decode.message(dict(frame))
    assert (type(message), message.data) == (SystemMessage, frame)


def test_classes_load_only_when_their_message_comes():
    code = """
import sys
from claude_agent._backends.claude import decode
for subtype in ("novel", "init", "notification"):
    decode.message({"type": "system", "subtype": subtype})
    print(sum(f"claude_agent.{name}" in sys.modules for name in ("notices", "_types.init_message")))
"""
    assert subprocess.check_output([sys.executable, "-c", code], text=True).split() == list("012")


DECLARATIONS = """
export declare type SDKMessage = Opening | Ending | Hosted;
export declare type Ending = Good;
declare type Good = { type: 'result'; subtype: 'success'; };
/** A comment { with: braces; } */
export declare type Opening = { type: 'system'; subtype: 'init'; tools: string[]; mood: 1; };
export declare type Hosted = { type: 'system'; subtype: 'files_persisted'; };
export declare type StopHookInput = BaseHookInput & {
    effort?: {
        nested: string;
    };
};
export declare type StopHookSpecificOutput = { hookEventName: 'Stop'; additionalContext?: string; };
export declare type AgentDefinition = { maxTurns?: number; };
"""


def compared(tmp_path, source, *flags):
    (file := tmp_path / "sdk.d.ts").write_text(source, "utf-8-sig", newline="\r\n")
    return compare_types.main([str(file), *flags])


def test_comparison_passes_when_all_is_typed_or_left_out(tmp_path, capsys):
    assert compared(tmp_path, DECLARATIONS) == 0
    assert capsys.readouterr().out.splitlines() == [
        "2 of 3 kinds of message",
        "  system/files_persisted: it is for hosted sessions",
        "2 of 2 hook fields",
        "1 of 1 fields of a subagent",
    ]


def test_comparison_names_what_is_new(tmp_path, capsys):
    newer = DECLARATIONS.replace("files_persisted", "novel").replace("maxTurns", "maxNaps")
    newer += "export declare type NapHookInput = BaseHookInput & { length: number; };"
    assert compared(tmp_path, newer, "--all") == 1
    lines = capsys.readouterr().out.splitlines()
    missing = [line.split(":")[0].strip() for line in lines if line.endswith("MISSING")]
    assert missing == [
        "system/novel",
        "NapInput.length",
        "AgentDefinition.maxNaps",
        "system/init.mood",
    ]


def test_comparison_refuses_another_file(tmp_path, capsys):
    with pytest.raises(SystemExit):
        compared(tmp_path, "export {};")
    assert "does not declare 'SDKMessage'" in capsys.readouterr().err


def test_null_field_of_what_was_unknown_reads_as_empty():
    frame = {"type": "tool_use_summary", "summary": None, "preceding_tool_use_ids": "toolu_1"}
    notice = notices.ToolUseSummaryMessage._from_wire(frame)
    assert (notice.summary, notice.preceding_tool_use_ids) == ("", [])
