"""`ScriptedModel` over plain HTTP, with no CLI."""

import json
import urllib.error
import urllib.request
from concurrent.futures import ThreadPoolExecutor

import pytest

from claude_agent import OptionsValidationError
from claude_agent.testing import HttpError, Pause, ScriptedModel, Thinking, ToolCall, Usage
from claude_agent.testing._request import _from_openai

USER = {"role": "user", "content": "Add them"}
CALL = {"name": "mcp__local__add", "arguments": '{"a": 1}'}
USE = {"type": "tool_use", "id": "c1", "name": "mcp__local__add", "input": {"a": 1}}
# One conversation, in each format.
BODIES = {
    "/v1/messages": {
        "system": [{"type": "text", "text": "Be exact."}],
        "tools": [{"name": "mcp__local__add"}],
        "messages": [
            USER,
            {"role": "assistant", "content": [USE]},
            {
                "role": "user",
                "content": [{"type": "tool_result", "tool_use_id": "c1", "content": "2"}],
            },
        ],
    },
    "/v1/chat/completions": {
        "tools": [{"type": "function", "function": {"name": "mcp__local__add"}}],
        "messages": [
            {"role": "system", "content": "Be exact."},
            USER,
            {"role": "assistant", "content": None, "tool_calls": [{"id": "c1", "function": CALL}]},
            {"role": "tool", "tool_call_id": "c1", "content": "2"},
        ],
    },
    "/v1/responses": {
        "tools": [{"type": "function", "name": "mcp__local__add"}],
        "input": [
            {"role": "developer", "content": "Be exact."},
            {"role": "user", "content": [{"type": "input_text", "text": "Add them"}]},
            {"type": "function_call", "call_id": "c1", **CALL},
            {"type": "function_call_output", "call_id": "c1", "output": "2"},
        ],
    },
}
each_format = pytest.mark.parametrize("path", BODIES)
direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def post(model, path="/v1/messages", **fields):
    body = json.dumps({"model": "m", **BODIES.get(path, {}), **fields}).encode()
    try:
        response = direct.open(model.url + path, body)
    except urllib.error.HTTPError as error:
        response = error
    with response:
        return response.status, response.read().decode(), response.headers


@each_format
def test_request_reads_the_same_in_each_format(model, path):
    post(model, path)
    (request,) = model.requests
    assert (request.model, request.system, request.prompt) == ("m", "Be exact.", "Add them")
    assert request.tools == ["mcp__local__add"]
    assert [(heard.tool_use_id, heard.text) for heard in request.tool_results] == [("c1", "2")]
    assert [message["role"] for message in request.messages] == ["user", "assistant", "user"]
    assert request.messages[1]["content"] == [USE]


@each_format
@pytest.mark.parametrize("stream", [False, True])
def test_reply_holds_every_part(model, path, stream):
    model.add([Thinking("Hmm"), "Two words", ToolCall("add", {"a": 7}, id="c2"), Usage(41, 43)])
    status, text, headers = post(model, path, stream=stream)
    assert (status, "event-stream" in headers["content-type"]) == (200, stream)
    for part in ("Hmm", '"Two "' if stream else "Two words", "mcp__local__add", '"c2"', ": 41"):
        assert part in text


@each_format
def test_errors_and_the_end_of_the_script(model, path):
    model.add(HttpError(429, "Slow down.", retry_after=2))
    status, text, headers = post(model, path)
    assert (status, headers["retry-after"]) == (429, "2")
    assert json.loads(text)["error"]["message"] == "Slow down."
    status, text, _ = post(model, path)
    assert (status, "run out" in text) == (400, True)


def test_other_paths_take_no_step(model):
    assert (post(model, "/v1/embeddings")[0], model.requests) == (404, [])


def test_pause_holds_one_reply_and_no_other(model):
    pause = Pause()
    model.add([pause, "First."], "Second.")
    with ThreadPoolExecutor() as pool:
        held = pool.submit(post, model)
        pause.reached_sync()
        second, done = post(model)[1], held.done()
        pause.release()
    assert ("Second." in second, done, "First." in held.result()[1]) == (True, False, True)


def test_failure_in_a_step_is_raised_on_leaving():
    with pytest.raises(ZeroDivisionError), ScriptedModel(lambda request: 1 / 0) as model:
        assert post(model)[0] == 400


def test_bad_use_is_refused(model):
    with pytest.raises(OptionsValidationError, match="script"):
        model.add(42)
    with pytest.raises(OptionsValidationError, match="not running"):
        ScriptedModel().options()
    with pytest.raises(OptionsValidationError, match="pig"):
        model.options(backend="pig")


@pytest.mark.parametrize(
    ("arguments", "read"), [('{"a": "\\ud800"}', {"a": "\ud800"}), ('{"a": 1, "b', {"a": 1})]
)
def test_arguments_are_read_with_a_lone_surrogate_or_cut_short(arguments, read):
    call = {"type": "function_call", "call_id": "1", "name": "note", "arguments": arguments}
    assert _from_openai(call)["content"][0]["input"] == read


@each_format
def test_a_calls_input_may_be_pairs(model, path):
    call = ToolCall("note", [("text", "from-a-pair")])
    model.add(call)
    assert "from-a-pair" in post(model, path)[1]
    assert call.input == {"text": "from-a-pair"}


def test_a_calls_input_must_make_a_dict():
    with pytest.raises(OptionsValidationError, match=r"dict of arguments, not 'ls'"):
        ToolCall("Bash", "ls")
    with pytest.raises(OptionsValidationError, match=r'wrap an answer .*"value"'):
        ToolCall("StructuredOutput", [1, 2])


def test_options_for_pi_use_nothing_of_the_users():
    with ScriptedModel() as model:
        options, home = model.options(backend="pi"), model.home
        assert (options.inherit_env, options.env["PI_OFFLINE"]) == (False, "1")
        assert options.env["PI_CODING_AGENT_DIR"].startswith(str(home))
        assert options.provider.base_url == model.url
    assert not home.exists()
