"""The backend on frames alone: no process and no event loop."""

import pytest

from claude_agent import Options, ResultMessage
from claude_agent._backends.claude.backend import ClaudeBackend
from claude_agent._protocol.reports import Dropped, Idle, Started, Unasked
from claude_agent._protocol.setup import Setup

INIT = {"type": "system", "subtype": "init"}
RESULT = {"type": "result", "subtype": "success", "num_turns": 1}
IDLE = {"type": "system", "subtype": "session_state_changed", "state": "idle"}


class Wire:
    def __init__(self, version, **options):
        self.sent, self.events = [], []
        self.backend = ClaudeBackend(
            Setup(Options(**options)), version, self.sent.append, self.events.append
        )

    def ask(self, prompt_id, text="Hi"):
        self.backend.prompt(prompt_id, [{"type": "text", "text": text}], "prompt")
        return self.sent[-1]

    def hear(self, *frames):
        self.events.clear()
        for frame in frames:
            self.backend.receive(dict(frame))
        return self.events


def lifecycle(prompt_id, state):
    return {"type": "command_lifecycle", "command_uuid": prompt_id, "state": state}


def task(subtype):
    return {"type": "system", "subtype": subtype, "task_id": "a", "task_type": "local_agent"}


def test_prompt_waits_out_a_turn_that_the_cli_began():
    wire = Wire("2.1.358")
    wire.ask("p")
    assert Started("p") not in wire.hear(lifecycle("p", "queued"), INIT, RESULT | {"origin": {}})
    assert wire.hear(lifecycle("p", "started")) == [Started("p")]


def test_prompt_cancelled_in_the_queue_is_dropped():
    wire = Wire("2.1.358")
    wire.ask("p")
    assert wire.hear(lifecycle("p", "queued"), lifecycle("p", "cancelled")) == [Dropped("p")]


def test_old_cli_is_trusted_until_it_has_had_a_background_task():
    wire = Wire("2.1.104")
    wire.ask("p")
    assert wire.hear(INIT, task("task_started"), RESULT)[0] == Started("p")
    wire.ask("q")
    assert Started("q") not in wire.hear(INIT, RESULT, INIT)
    assert wire.hear({"type": "user", "isReplay": True, "uuid": "q"}) == [Started("q")]


def test_result_that_names_another_prompt_is_not_ours():
    wire = Wire(None)
    wire.ask("p")
    assert isinstance(wire.hear(INIT, RESULT | {"user_message_uuid": "other"})[-1], Unasked)
    assert isinstance(wire.hear(RESULT | {"user_message_uuid": "p"})[-1], ResultMessage)


def test_not_idle_while_a_subagent_works():
    wire = Wire("2.1.248")
    assert Idle() not in wire.hear(task("task_started"), IDLE)
    assert Idle() in wire.hear(task("task_notification"), IDLE)


@pytest.mark.parametrize(
    ("text", "marked"),
    [("/clear", True), ("see @notes.txt", True), ("ada@example.com", False), ("1/2", False)],
)
def test_only_text_that_would_be_interpreted_is_marked(text, marked):
    assert ("client_composed" in Wire("2.1.358").ask("p", text)) is marked
    assert "client_composed" not in Wire("2.1.358", interpret_prompts=True).ask("p", text)


def test_capabilities_merge_the_table_with_what_the_cli_declares():
    wire = Wire(None)
    wire.hear(INIT | {"claude_code_version": "2.0.65", "capabilities": ["novel_v1"]})
    can = wire.backend.capabilities

    assert can.cli_version == "2.0.65"
    assert {"interrupt", "novel_v1"} <= set(can)
    assert "stop_task" not in can
    assert not can._permits("never_heard_of")


def test_refused_capability_stays_gone():
    can = ClaudeBackend.capabilities_of("9.0.0")._without(["stop_task"])._with(["stop_task"])
    assert "stop_task" not in can
    assert not can._permits("stop_task")
    assert can._permits("never_heard_of")


def test_turn_about_a_task_of_an_earlier_process_is_not_taken_for_the_prompt():
    wire = Wire("2.1.358")
    wire.hear(task("task_notification"))
    wire.ask("p1")
    assert Started("p1") not in wire.hear(INIT, lifecycle("p1", "queued"))
    assert Started("p1") in wire.hear(lifecycle("p1", "started"))
