"""The vendors' own Python clients against `ScriptedModel`, with their type checks turned on."""

import json
from types import SimpleNamespace

import anthropic
import httpx2
import openai
import pytest

from claude_agent import OptionsValidationError
from claude_agent.testing import HttpError, ScriptedModel, Stop, ToolCall, Usage

HI = [{"role": "user", "content": "Hi"}]


class Messages:
    vendor, api = anthropic, "anthropic"
    reasons = ("max_tokens", "refusal")

    def __init__(self, client):
        self.client = client

    def create(self, messages=HI, **fields):
        return self.client.messages.create(model="m", max_tokens=9, messages=messages, **fields)

    def gather(self):
        with self.client.messages.stream(model="m", max_tokens=9, messages=HI) as stream:
            return stream.get_final_message()

    def read(self, reply):
        usage = reply.usage
        cached = usage.cache_read_input_tokens, usage.cache_creation_input_tokens
        return SimpleNamespace(
            text=reply.content[0].text,
            calls=[(block.name, block.input) for block in reply.content[1:]],
            reason=reply.stop_reason,
            tokens=(usage.input_tokens + sum(cached), usage.output_tokens, *cached),
        )


class Chat(Messages):
    vendor, api = openai, "openai-chat"
    reasons = ("length", "content_filter")

    def create(self, messages=HI, **fields):
        return self.client.chat.completions.create(model="m", messages=messages, **fields)

    def gather(self):
        with self.client.chat.completions.stream(model="m", messages=HI) as stream:
            try:
                return stream.get_final_completion()
            except (openai.LengthFinishReasonError, openai.ContentFilterFinishReasonError):
                return stream.current_completion_snapshot

    def read(self, reply):
        (choice,), usage = reply.choices, reply.usage
        functions = [call.function for call in choice.message.tool_calls or ()]
        cached = usage.prompt_tokens_details
        return SimpleNamespace(
            text=choice.message.content,
            calls=[(call.name, json.loads(call.arguments)) for call in functions],
            reason=choice.finish_reason,
            tokens=(usage.prompt_tokens, usage.completion_tokens, *counts(cached)),
        )


class Responses(Messages):
    vendor, api = openai, "openai-responses"
    reasons = ("max_output_tokens", "content_filter")

    def create(self, messages=HI, **fields):
        return self.client.responses.create(model="m", input=messages, **fields)

    def gather(self):
        with self.client.responses.stream(model="m", input=HI) as stream:
            return list(stream)[-1].response

    def read(self, reply):
        usage = reply.usage
        return SimpleNamespace(
            text=reply.output_text,
            calls=[(call.name, json.loads(call.arguments)) for call in reply.output[1:]],
            reason=reply.incomplete_details and reply.incomplete_details.reason,
            tokens=(usage.input_tokens, usage.output_tokens, *counts(usage.input_tokens_details)),
        )


def counts(details):
    return details.cached_tokens, details.cache_write_tokens


@pytest.fixture(params=[Messages, Chat, Responses])
def wire(request, model):
    kind = request.param
    make = anthropic.Anthropic if kind.vendor is anthropic else openai.OpenAI
    with make(
        base_url=model.provider(kind.api).base_url,
        api_key="placeholder",
        max_retries=0,
        http_client=httpx2.Client(trust_env=False),
        _strict_response_validation=True,
    ) as client:
        yield kind(client)


def only(*kinds):
    return pytest.mark.parametrize("wire", kinds, indirect=True)


both_ways = pytest.mark.parametrize("how", ["create", "gather"])


@both_ways
def test_text_calls_and_cache_tokens(model, wire, how):
    model.add(["Two words", ToolCall("add", {"a": 7}), Usage(5, 6, cache_read=70, cache_write=800)])
    reply = wire.read(getattr(wire, how)())
    assert (reply.text, reply.calls) == ("Two words", [("add", {"a": 7})])
    assert reply.tokens == (875, 6, 70, 800)


@both_ways
def test_stop_reasons(model, wire, how):
    model.add(["Half", Stop("max_tokens")], ["No", Stop("refusal")])
    replies = [wire.read(getattr(wire, how)()) for _ in range(2)]
    assert [reply.text for reply in replies] == ["Half", "No"]
    assert tuple(reply.reason for reply in replies) == wire.reasons


@both_ways
@only(Messages)
def test_pause_turn(model, wire, how):
    model.add(["Searching", Stop("pause_turn")])
    assert getattr(wire, how)().stop_reason == "pause_turn"


def test_pause_turn_is_refused_where_the_format_lacks_it():
    with (
        pytest.raises(OptionsValidationError, match="pause_turn"),
        ScriptedModel([Stop("pause_turn")]) as model,
    ):
        httpx2.post(f"{model.url}/v1/responses", json={"input": "Hi"}, trust_env=False)


def test_call_that_runs_out_of_tokens_has_half_its_arguments(model, wire):
    model.add([ToolCall("add", {"first": "kept", "second": "lost"}), Stop("max_tokens")])
    sent = "".join(event.to_json() for event in wire.create(stream=True))
    assert ("kept" in sent, "lost" in sent) == (True, False)


def read_until(error, stream):
    """What a stream gave before it raised."""
    events = []
    with pytest.raises(error) as caught, stream:
        for event in stream:
            events.append(event.to_json())
    return "".join(events), caught.value


@only(Messages, Chat)
def test_error_in_mid_stream(model, wire):
    model.add(["Partial", HttpError(529, "Overloaded", mid_stream=True)])
    sent, error = read_until(wire.vendor.APIError, wire.create(stream=True))
    assert ("Partial" in sent, "content_block_stop" in sent) == (True, False)
    assert "Overloaded" in str(error)


@only(Responses)
def test_error_in_mid_stream_fails_the_response(model, wire):
    model.add(["Partial", HttpError(529, "Overloaded", mid_stream=True)])
    *_, delta, last = wire.create(stream=True)
    assert (delta.delta, last.type) == ("Partial", "response.failed")
    assert (last.response.error.code, last.response.error.message) == ("server_error", "Overloaded")


def test_cut_stream(model, wire):
    model.add(["Partial", Stop("cut")])
    errors = httpx2.RemoteProtocolError, wire.vendor.APIConnectionError
    assert "Partial" in read_until(errors, wire.create(stream=True))[0]


def test_stalled_stream(model, wire):
    model.add(["Partial", Stop("stall")])
    errors = httpx2.ReadTimeout, wire.vendor.APITimeoutError
    assert "Partial" in read_until(errors, wire.create(stream=True, timeout=1))[0]


def test_the_same_faults_without_a_stream(model, wire):
    model.add(["A", HttpError(429, mid_stream=True)], ["B", Stop("cut")], ["C", Stop("stall")])
    with pytest.raises(wire.vendor.RateLimitError):
        wire.create()
    with pytest.raises(wire.vendor.APIConnectionError):
        wire.create()
    with pytest.raises(wire.vendor.APITimeoutError):
        wire.create(timeout=0.1)


@pytest.mark.parametrize(
    "reply",
    [
        [Stop("cut"), "Never sent"],
        [Stop("refusal"), Stop("cut")],
        [HttpError(500), Stop("cut")],
        [HttpError(500, mid_stream=True), "Never sent"],
    ],
)
def test_part_that_could_have_no_effect_is_refused(reply):
    with pytest.raises(OptionsValidationError, match="last part"):
        ScriptedModel([reply])


def test_misspelt_reason_is_refused():
    with pytest.raises(OptionsValidationError, match="max_tokens"):
        Stop("length")


def user(*content):
    return {"role": "user", "content": list(content)}


def assistant(*content):
    return {"role": "assistant", "content": list(content)}


def text(words):
    return {"type": "text", "text": words}


def use(name):
    return {"type": "tool_use", "id": name, "name": "add", "input": {}}


def result(name, **fields):
    return {"type": "tool_result", "tool_use_id": name, **fields}


def after_hi(*messages):
    return {"messages": [*HI, *messages]}


def tools(*names, **schema):
    return {"tools": [{"name": n, "input_schema": {"type": "object"} | schema} for n in names]}


def function(name, **schema):
    return {"type": "function", "name": name, "parameters": {"type": "object"} | schema}


def chat_tools(name, **schema):
    return {"tools": [{"type": "function", "function": function(name, **schema)}]}


ADD = {"name": "add", "arguments": "{}"}
CHAT_CALL = {"role": "assistant", "tool_calls": [{"id": "a", "type": "function", "function": ADD}]}
CHAT_RESULT = {"role": "tool", "tool_call_id": "a", "content": ""}
CALL_ITEM = {"type": "function_call", "call_id": "a", **ADD}
OUTPUT_ITEM = {"type": "function_call_output", "call_id": "a", "output": ""}
REJECTED = [
    (Messages, tools("a.b"), "name: String should match"),
    (Messages, tools("a\n"), "name: String should match"),
    (Messages, tools("a" * 129), "name: String should match"),
    (Messages, tools("a", "a"), "must be unique"),
    (Messages, tools("a", properties={"First Name": {}}), "Property keys"),
    (Messages, tools("a", type="array"), "should be 'object'"),
    (Messages, tools("a", anyOf=[{}]), "at the top level"),
    (Messages, {"system": [text("")]}, "system: text content blocks"),
    (Messages, {"messages": []}, "at least one"),
    (Messages, {"messages": [{"role": "user"}]}, "missing"),
    (Messages, after_hi(assistant(), *HI), "non-empty content"),
    (Messages, after_hi(user(text(""))), "must be non-empty"),
    (Messages, after_hi(user(text(" \n"))), "non-whitespace"),
    (Messages, after_hi(assistant(use("a"))), "without `tool_result`"),
    (Messages, after_hi(assistant(use("a"), use("b")), user(result("a"))), "after: b"),
    (Messages, after_hi(assistant(use("a")), user(text("x"), result("a"))), "after: a"),
    (Messages, after_hi(user(result("a"))), "unexpected `tool_use_id`"),
    (Messages, after_hi(assistant(use("a"), use("a"))), "must be unique"),
    (Messages, after_hi(assistant(use("a:1")), user(result("a:1"))), "tool_use.id"),
    (Messages, after_hi(assistant(use("a")), user(result("a", is_error=True))), "is_error"),
    (Messages, after_hi(assistant(use("a")), user(result("a", content=[text("")]))), "non-empty"),
    (Chat, chat_tools("a b"), "does not match"),
    (Chat, chat_tools("a" * 65), "does not match"),
    (Chat, chat_tools("a", type="array"), "Invalid schema"),
    (Chat, {"messages": []}, "empty array"),
    (Chat, after_hi({"role": "assistant", "content": None}), "content"),
    (Chat, after_hi({"role": "assistant", "content": "x", "tool_calls": []}), "empty array"),
    (Chat, after_hi(CHAT_CALL, *HI, CHAT_RESULT), "must be followed"),
    (Chat, after_hi(CHAT_RESULT), "must be a response"),
    (Responses, {"tools": [function("a.b")]}, "does not match"),
    (Responses, {"messages": []}, "Missing"),
    (Responses, after_hi(CALL_ITEM), "No tool output"),
    (Responses, after_hi(OUTPUT_ITEM), "No tool call"),
]
ACCEPTED = [
    (Messages, tools("a" * 128, properties={"a.b-c": {"properties": {"First Name": {}}}})),
    (Messages, {"tools": [{"type": "web_search_20250305", "name": "web_search"}]}),
    (Messages, after_hi(assistant())),
    (Messages, after_hi(assistant(use("a"), use("b")), user(result("b")), user(result("a")), *HI)),
    (Chat, chat_tools("a" * 64, properties={"First Name": {}})),
    (Chat, after_hi(CHAT_CALL, CHAT_RESULT, *HI)),
    (Responses, after_hi(CALL_ITEM, OUTPUT_ITEM)),
    (Responses, after_hi(OUTPUT_ITEM) | {"previous_response_id": "resp_1"}),
]


@pytest.mark.parametrize(("wire", "fields", "message"), REJECTED, indirect=["wire"])
def test_strict_model_rejects_and_takes_no_step(model, wire, fields, message):
    model.add("Kept.")
    model.strict = True
    with pytest.raises(wire.vendor.BadRequestError) as caught:
        wire.create(**fields)
    assert message in caught.value.response.json()["error"]["message"]
    assert model.requests == []
    assert wire.read(wire.create()).text == "Kept."


@pytest.mark.parametrize(("wire", "fields"), ACCEPTED, indirect=["wire"])
def test_strict_model_accepts(model, wire, fields):
    model.add("Fine.")
    model.strict = True
    assert wire.read(wire.create(**fields)).text == "Fine."


@pytest.mark.parametrize(("fields", "status"), [({}, 200), ({"strict": True}, 400)])
def test_strict_is_off_unless_asked_for(fields, status):
    with ScriptedModel(["Fine."], **fields) as model:
        body = after_hi(user(text("")))
        response = httpx2.post(f"{model.url}/v1/messages", json=body, trust_env=False)
    assert response.status_code == status
