"""A program for the official SDK sees the same things when only its import is changed."""

import json
import os
import threading
import uuid
from unittest.mock import patch

import anyio
import pytest

from claude_agent.compat import (
    ClaudeAgentOptions,
    ClaudeSDKClient,
    ClaudeSDKError,
    HookMatcher,
    InMemorySessionStore,
    MirrorErrorMessage,
    ProcessError,
    ResultError,
    ResultMessage,
    UserMessage,
    fork_session_via_store,
    project_key_for_directory,
    query,
)
from claude_agent.testing import Pause, ToolCall
from tests.official import running
from tests.support.clis import both_loops, cli
from tests.support.compat import SAMPLES, SCENES, observe

OFFICIAL = json.loads((SAMPLES / "observed.json").read_text())


@pytest.mark.parametrize("scene", SCENES)
def test_it_observes_what_the_official_sdk_gave(scene):
    assert observe(scene, "claude_agent.compat") == OFFICIAL[scene]


@pytest.fixture
def options(model):
    """`ClaudeAgentOptions` always inherits the environment, so that is scrubbed instead."""
    chosen = ClaudeAgentOptions(cli_path=cli(), cwd=model.cwd)
    with patch.dict(os.environ, {**model.options().env, "PATH": os.environ["PATH"]}, clear=True):
        yield chosen


@both_loops
async def test_the_error_of_a_prompt_stream_reaches_the_reader(options):
    async def prompts():
        raise LookupError("The queue is gone.")
        yield

    client = ClaudeSDKClient(options)
    await client.connect(prompts())
    with pytest.raises(LookupError, match="queue"):
        await anext(client.receive_response())
    await client.disconnect()


async def stream_of(*texts):
    for text in texts:
        yield {"type": "user", "message": {"role": "user", "content": text}}


async def results_in(messages):
    return [each.result async for each in messages if isinstance(each, ResultMessage)]


@both_loops
async def test_messages_end_with_the_stream_that_connect_was_given(model, options):
    model.add("One.", "Two.", "Three.")
    client = ClaudeSDKClient(options)
    await client.connect(stream_of("1", "2"))
    assert await results_in(client.receive_messages()) == ["One.", "Two."]
    assert await results_in(client.receive_messages()) == []
    await client.query("3")
    assert await results_in(client.receive_response()) == ["Three."]
    await client.disconnect()


class Flaky(InMemorySessionStore):
    down = True

    async def append(self, key, entries):
        if self.down:
            raise ConnectionError("The database is down.")
        await super().append(key, entries)


@both_loops
async def test_a_stores_failure_comes_before_the_end_of_a_stream(model, options, monkeypatch):
    monkeypatch.setattr("claude_agent._records.retrying.PATIENCE", 0)
    model.add("Hello.")
    options.session_store = store = Flaky()
    client = ClaudeSDKClient(options)
    await client.connect(stream_of("Hello"))
    *_, last = [message async for message in client.receive_messages()]
    store.down = False
    await client.disconnect()
    assert isinstance(last, MirrorErrorMessage)


async def test_end_of_a_stream_waits_for_an_agent_in_the_background(model, options):
    answered = Pause()
    task = {"description": "Count", "prompt": "Count", "run_in_background": True}

    def reply(request):
        return [answered, "Seven."] if request.prompt == "Count" else next(replies)

    replies = iter([ToolCall("Agent", task), "Started.", "Counted."])
    model.default = reply
    client, results = ClaudeSDKClient(options), []
    await client.connect(stream_of("Go"))
    async for message in client.receive_messages():
        if isinstance(message, ResultMessage):
            results.append(message.result)
            answered.release()
    await client.disconnect()
    assert results == ["Started.", "Counted."]


async def test_a_hook_that_runs_over_or_answers_nonsense_blocks(model, options):
    async def slow(data, tool_use_id, context):
        await anyio.sleep_forever()

    async def odd(data, tool_use_id, context):
        return {"permissionDecision": "deny"} if data["tool_input"]["content"] == "odd" else {}

    model.add(ToolCall("Bash", {"command": "touch slow"}))
    for name in ("odd", "fine"):
        model.add(ToolCall("Write", {"file_path": str(model.cwd / name), "content": name}))
    model.add("Done.")
    options.allowed_tools = ["Bash,Write"]
    options.hooks = {"PreToolUse": [HookMatcher("Bash", [slow], 0.1), HookMatcher("Write", [odd])]}
    async with ClaudeSDKClient(options) as client:
        await client.query("Write them")
        async for _ in client.receive_response():
            pass

    assert [path.name for path in model.cwd.iterdir()] == ["fine"]


async def test_a_store_that_is_down_is_reported_in_the_stream(model, options, monkeypatch):
    monkeypatch.setattr("claude_agent._records.retrying.PATIENCE", 0)
    model.add("Hello.")
    options.session_store = store = Flaky()
    async with ClaudeSDKClient(options) as client:
        await client.query("Hello")
        *_, result = [message async for message in client.receive_response()]
        notice = await anext(client.receive_messages())
        store.down = False

    assert isinstance(result, ResultMessage) and result.result == "Hello."
    assert isinstance(notice, MirrorErrorMessage) and "database is down" in notice.error
    project = project_key_for_directory(model.cwd)
    assert notice.key == {"project_key": project, "session_id": result.session_id}
    assert store.size == 1


@both_loops
@pytest.mark.parametrize(
    ("prompt", "answers"),
    [("Go on", ["Ran.", "Next."]), (["Go on"], ["Ran.", "Next."]), ([], ["Ran."])],
    ids=["text", "stream", "empty stream"],
)
async def test_resuming_shows_the_deferred_call_being_finished(model, options, prompt, answers):
    decisions = ["defer", "allow"]

    async def decide(data, tool_use_id, context):
        return {"hookSpecificOutput": {"permissionDecision": decisions.pop(0)}}

    model.add(ToolCall("Bash", {"command": "echo held"}), *answers)
    options.hooks = {"PreToolUse": [HookMatcher(hooks=[decide])]}
    *_, first = [message async for message in query(prompt="Run it", options=options)]
    options.resume = first.session_id
    given = prompt if isinstance(prompt, str) else stream_of(*prompt)
    seen = [message async for message in query(prompt=given, options=options)]

    assert [each.content[0].content for each in seen if isinstance(each, UserMessage)] == ["held"]
    assert [each.result for each in seen if isinstance(each, ResultMessage)] == answers


async def test_a_blank_prompt_is_left_to_the_cli(model, options):
    model.add("One.", "Two.", "Three.")
    *_, first = [message async for message in query(prompt="", options=options)]
    options.resume = first.session_id
    assert [message async for message in query(prompt=stream_of(), options=options)] == []
    async with ClaudeSDKClient(options) as client:
        results = [first]
        for prompt in ("", stream_of("")):
            await client.query(prompt)
            results.append([message async for message in client.receive_response()][-1])
        assert await client.set_permission_mode("manual") == {"mode": "default"}
    assert [each.result for each in results] == ["One.", "Two.", "Three."]


async def test_a_result_error_has_the_usage_under_the_clis_name(model, options):
    model.add(ToolCall("Bash", {"command": "true"}))
    options.max_turns = 1
    with pytest.raises(ResultError) as raised:
        async for message in query(prompt="Run it", options=options):
            last = message
    assert raised.value.data["modelUsage"] == last.model_usage != {}


@pytest.mark.parametrize(
    ("name", "thinking"),
    [(None, {"type": "adaptive"}), ("claude-sonnet-4-5", {"budget_tokens": 2000})],
)
async def test_a_thinking_budget_is_left_to_the_cli(model, options, name, thinking):
    model.add("Hello.")
    options.model, options.thinking = name, {"type": "enabled", "budget_tokens": 2000}
    *_, result = [message async for message in query(prompt="Hello", options=options)]
    assert result.result == "Hello."
    assert model.requests[0].body["thinking"].items() >= thinking.items()


@pytest.mark.parametrize("program", ["tool_results", "options", "clients"])
def test_odd_inputs_have_the_effect_that_they_had_on_the_official_sdk(program):
    assert running.observe(program) == running.recorded(program)


async def test_a_subclass_keeps_its_attributes_and_sees_each_message(model, options):
    class Logged(ClaudeSDKClient):
        def __init__(self, options):
            super().__init__(options)
            self._client, self._conversation = "mine", []

        async def receive_messages(self):
            async for message in super().receive_messages():
                self._conversation.append(message)
                yield message

        async def disconnect(self):
            self._conversation.append("left")
            await super().disconnect()

    model.add("One.", "Two.")
    async with Logged(options) as client:
        read = []
        for prompt in ("First", "Second"):
            await client.query(prompt)
            read += [message async for message in client.receive_response()]

    assert [each.result for each in read if isinstance(each, ResultMessage)] == ["One.", "Two."]
    assert (client._client, client._conversation) == ("mine", [*read, "left"])


@both_loops
async def test_stderr_is_called_on_the_event_loop(options):
    threads = set()
    options.extra_args = {"no-such-flag": None}
    options.stderr = lambda line: threads.add(threading.current_thread())
    with pytest.raises(ProcessError):
        await anext(query(prompt="Hello", options=options))
    assert threads == {threading.current_thread()}


async def test_a_fork_can_be_resumed_unless_loading_it_takes_too_long(model, options):
    class Stuck(InMemorySessionStore):
        async def load(self, key):
            await anyio.sleep_forever()

    model.add("Noted.", "Done.")
    options.session_store = store = InMemorySessionStore()
    *_, first = [message async for message in query(prompt="Remember pears", options=options)]
    fork = await fork_session_via_store(store, first.session_id, str(model.cwd))
    options.resume = fork.session_id
    *_, second = [message async for message in query(prompt="Go on", options=options)]
    assert second.session_id == fork.session_id and "Remember pears" in model.requests[1]

    options.session_store, options.load_timeout_ms = Stuck(), 10
    with pytest.raises(ClaudeSDKError, match="load_timeout_ms"):
        await anext(query(prompt="Go on", options=options))


async def test_a_cli_that_refuses_to_start_raises_a_process_error(model, options):
    model.add("Noted.")
    *_, first = [message async for message in query(prompt="Hello", options=options)]
    options.resume, options.resume_session_at = first.session_id, str(uuid.UUID(int=1))
    options.stderr = lambda line: None
    with pytest.raises(ProcessError, match=options.resume_session_at):
        await anext(query(prompt="Go on", options=options))


@pytest.mark.parametrize("name", ["plain", "a (b) [c] *?"])
async def test_a_rule_in_a_settings_file_starts_at_that_files_folder(model, options, name):
    (folder := model.cwd / name).mkdir()
    (folder / "settings.json").write_text('{"permissions": {"deny": ["Read(/secret)"]}}')
    for file in ("secret", "open"):
        (folder / file).write_text("Text")
        model.add(ToolCall("Read", {"file_path": str(folder / file)}))
    model.add("Done.")
    options.settings = f"{name}/settings.json"
    async for _ in query(prompt="Read them", options=options):
        pass
    assert [request.tool_results[0].is_error for request in model.requests[1:]] == [True, False]
