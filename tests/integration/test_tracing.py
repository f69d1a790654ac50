"""Spans, as the OpenTelemetry SDK's in-memory exporter gets them."""

import json
import time
import uuid

import anyio
import pytest
from opentelemetry import metrics, trace
from opentelemetry.sdk.metrics import MeterProvider
from opentelemetry.sdk.metrics.export import InMemoryMetricReader
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

from claude_agent import (
    Agent,
    AgentDefinition,
    APIError,
    Approve,
    AssistantMessage,
    Client,
    CredentialPool,
    HookMatcher,
    Options,
    PermissionResultAllow,
    PermissionResultDeny,
    Pool,
    Provider,
    SessionNotFoundError,
    UserMessage,
    create_sdk_mcp_server,
    query,
    resume_approval,
    sync,
    tool,
)
from claude_agent._api.assemble import Plan
from claude_agent._features.tracing import providers
from claude_agent.stores import InMemorySessionStore
from claude_agent.testing import HttpError, Pause, Stop, ToolCall, Usage
from tests.support.clis import both_loops
from tests.support.pi import configure, use_pi
from tests.support.programs import put_on
from tests.support.surface import FOREGROUND, bash, delegate, run, say, subtypes


class Spans:
    def __init__(self):
        self.exporter, self.provider = InMemorySpanExporter(), TracerProvider()
        self.provider.add_span_processor(SimpleSpanProcessor(self.exporter))
        self.span = self.provider.get_tracer("test").start_as_current_span

    def named(self, name):
        return [span for span in self.exporter.get_finished_spans() if span.name == name]

    def paths(self):
        """Each span's name, after those of its ancestors."""
        by_id = {span.context.span_id: span for span in self.exporter.get_finished_spans()}

        def path(span):
            return f"{path(by_id[span.parent.span_id])} > {span.name}" if span.parent else span.name

        return {path(span) for span in by_id.values()}

    def text(self):
        return "".join(span.to_json() for span in self.exporter.get_finished_spans())


@pytest.fixture
def spans(monkeypatch):
    spans = Spans()
    # The real setter works once in a process, and would trace every later test.
    monkeypatch.setattr(trace, "get_tracer_provider", lambda: spans.provider)
    yield spans
    spans.provider.shutdown()


def write(path):
    return ToolCall("Write", {"file_path": str(path), "content": "private-content"})


def test_no_feature_without_a_provider():
    assert not any(type(each).__module__.endswith("tracing") for each in Plan(Options()).features())


@both_loops
async def test_two_turns_on_one_client_land_in_their_own_traces(model, spans):
    model.add(["One.", Usage(300, 7)], ["Two.", Usage(500, 9)])
    with spans.span("startup"):
        await (client := Client(model.options(model="claude-sonnet-4-5"))).connect()
    async with client:
        turns = []
        for name in ("first", "second"):  # The second is queued while the first runs.
            with spans.span(name):
                turns.append(await client.query("Count"))
        results = [await turn.result() for turn in turns]

    assert spans.paths() >= {"first > invoke_agent", "second > invoke_agent"}
    first, second = spans.named("invoke_agent")
    assert first.context.trace_id == spans.named("first")[0].context.trace_id
    assert second.context.trace_id == spans.named("second")[0].context.trace_id
    assert first.context.trace_id != second.context.trace_id
    assert first.attributes["gen_ai.usage.input_tokens"] == 300
    assert dict(second.attributes) == {
        "gen_ai.operation.name": "invoke_agent",
        "gen_ai.provider.name": "anthropic",
        "gen_ai.request.model": "claude-sonnet-4-5",
        "gen_ai.response.model": "claude-sonnet-4-5",
        "gen_ai.response.finish_reasons": ("end_turn",),
        "gen_ai.conversation.id": results[1].session_id,
        "gen_ai.usage.input_tokens": 500,
        "gen_ai.usage.output_tokens": 9,
        "gen_ai.usage.cache_read.input_tokens": 0,
        "gen_ai.usage.cache_creation.input_tokens": 0,
        "claude_agent.cost_usd": pytest.approx(500 * 3e-6 + 9 * 15e-6),
        "claude_agent.termination_reason": "completed",
    }


async def test_a_warm_process_and_the_sync_api_trace_under_their_callers(model, spans):
    model.default = "Hi."
    async with Pool(model.options(), size=1) as pool:
        with spans.span("pooled"):
            await pool.query("Hi").result()
    with sync.Client(model.options()) as client, spans.span("blocking"):
        client.query("Hi").result()
    assert spans.paths() >= {"pooled > invoke_agent", "blocking > invoke_agent"}


async def test_tools_and_decisions_nest_and_hold_no_text(model, spans, every_cli):
    @tool
    def lookup(order: str) -> str:
        """Find an order."""
        with spans.span("database"):
            return "private-result"

    def decide(name, arguments, context):
        with spans.span("policy"):
            if name == "Write":
                return PermissionResultDeny(message="private-reason")
            return PermissionResultAllow()

    model.add(ToolCall("lookup", {"order": "private-order"}), write(model.cwd / "a"), "private-end")
    servers = {"shop": create_sdk_mcp_server("shop", tools=[lookup])}
    await query("private-prompt", model.options(mcp_servers=servers, can_use_tool=decide)).result()

    call = "invoke_agent > execute_tool mcp__shop__lookup"
    assert spans.paths() >= {
        f"{call} > database",
        f"{call} > permission mcp__shop__lookup > policy",
        "invoke_agent > execute_tool Write > permission Write > policy",
    }
    [denial], [denied] = spans.named("permission Write"), spans.named("execute_tool Write")
    assert denial.attributes["claude_agent.permission.decision"] == "deny"
    assert denied.attributes["error.type"] == "tool_error"
    assert spans.named("execute_tool mcp__shop__lookup")[0].status.is_ok
    assert "private-" not in spans.text()


async def test_content_when_asked_and_decisions_of_hooks_and_the_cli(model, spans):
    def guard(call):
        if call.tool_input["file_path"].endswith("hooked"):
            return {"decision": "block", "reason": "Not that one."}
        return None

    model.add(*(write(model.cwd / name) for name in ("hooked", "fine", "../outside")), "Done.")
    options = model.options(
        trace_content=True,
        permission_mode="acceptEdits",
        hooks={"PreToolUse": [HookMatcher(hooks=[guard])]},
    )
    await query("Write three", options).result()

    decisions = [
        [span.attributes[f"claude_agent.permission.{name}"] for name in ("source", "decision")]
        for span in spans.named("permission Write")
    ]
    assert decisions == [["hook", "deny"], ["cli", "allow"], ["cli", "deny"]]
    [turn], call = spans.named("invoke_agent"), spans.named("execute_tool Write")[0]
    assert json.loads(turn.attributes["gen_ai.input.messages"]) == [
        {"role": "user", "parts": [{"type": "text", "content": "Write three"}]}
    ]
    assert "Done." in turn.attributes["gen_ai.output.messages"]
    assert json.loads(call.attributes["gen_ai.tool.call.arguments"])["content"] == "private-content"
    assert "Not that one." in call.attributes["gen_ai.tool.call.result"]


async def test_a_background_subagents_calls_nest_under_the_call_that_began_it(model, spans):
    def reply(request):
        if any(message["role"] == "assistant" for message in request.messages):
            return "Done."
        if request.prompt == "Delegate":
            task = {"subagent_type": "scribe", "description": "Write", "prompt": "Write it"}
            return ToolCall("Agent", task)
        return write(model.cwd / "a") if request.prompt == "Write it" else "Noted."

    model.default = reply
    agents = {"scribe": AgentDefinition(description="Writes.", prompt="You write.")}
    await query("Delegate", model.options(agents=agents, allowed_tools=["Write"])).result()

    assert "invoke_agent > execute_tool Agent > execute_tool Write" in spans.paths()
    assert "claude_agent.tool.unfinished" not in spans.text()


async def test_a_failed_turn_names_its_error_without_quoting_it(model, spans):
    model.default = HttpError(500, "private-detail")
    with pytest.raises(APIError, match="private-detail"):
        await query("Hi", model.options(max_retries=0)).result()

    [turn] = spans.named("invoke_agent")
    assert (turn.status.is_ok, turn.attributes["error.type"]) == (False, "APIError")
    assert "private-" not in spans.text()


async def test_closing_in_mid_call_ends_every_span(model, spans):
    asked = anyio.Event()

    async def undecided(name, arguments, context):
        asked.set()
        await anyio.sleep_forever()

    model.add(write(model.cwd / "a"))
    async with query("Write", model.options(can_use_tool=undecided)):
        await asked.wait()

    assert "invoke_agent > execute_tool Write > permission Write" in spans.paths()
    [turn] = spans.named("invoke_agent")
    assert turn.attributes["claude_agent.termination_reason"] == "interrupted"
    assert uuid.UUID(turn.attributes["gen_ai.conversation.id"])


async def test_span_gives_no_cost_for_a_model_without_a_price(model, spans):
    model.add("OK")
    await query("Go", model.options(provider=model.provider(), model="llama3")).result()
    (span,) = spans.named("invoke_agent")
    assert "claude_agent.cost_usd" not in span.attributes
    assert span.attributes["gen_ai.usage.output_tokens"] == 20


def chats(spans):
    found = (s for s in spans.exporter.get_finished_spans() if s.name.split()[0] == "chat")
    return sorted(found, key=lambda span: span.start_time)


def facts(span, *names):
    return tuple(span.attributes.get(f"gen_ai.{name}") for name in names)


COUNTS = ("usage.input_tokens", "usage.output_tokens", "response.finish_reasons")


async def test_each_request_has_a_span_with_its_own_tokens(model, spans, every_cli):
    model.add(["Looking.", bash("echo hi"), Usage(300, 7)], ["private-end", Usage(500, 9)])
    messages = [each async for each in query("Go", model.options(model="claude-sonnet-4-5"))]

    first, second = chats(spans)
    assert "invoke_agent > chat claude-sonnet-4-5" in spans.paths()
    assert facts(first, *COUNTS) == (300, 7, ("tool_use",))
    assert facts(second, *COUNTS) == (500, 9, ("end_turn",))
    assert facts(second, "response.id") == (messages[-2].message_id,)
    [call] = spans.named("execute_tool Bash")
    assert first.start_time < call.start_time < second.start_time < second.end_time
    assert "private-" not in spans.text()
    # The deltas that tracing has asked for are not the user's.
    assert {each.type for each in messages} == {"system", "assistant", "user", "result"}
    assert "status" not in subtypes(messages)


async def test_each_failed_attempt_has_a_span(model, spans):
    model.add(HttpError(529), HttpError(500))
    with pytest.raises(APIError):
        await query("Go", model.options(max_retries=1)).result()
    assert [span.attributes["error.type"] for span in chats(spans)] == ["529", "500"]
    assert not any(span.status.is_ok for span in chats(spans))


@pytest.mark.parametrize("forward", [False, True])
async def test_a_subagents_requests_go_under_its_call(model, spans, forward):
    script = delegate("general-purpose"), [bash("echo hi"), Usage(40, 5)], "From below."
    await run(model, *script, env=FOREGROUND, forward_subagent_text=forward)

    [call] = spans.named("execute_tool Agent")
    below = [span.parent.span_id == call.context.span_id for span in chats(spans)]
    assert (below, len(model.requests)) == ([False, True, True, False], 4)
    assert facts(chats(spans)[1], *COUNTS) == (40, None, None)
    assert chats(spans)[1].name == f"chat {model.requests[1].model}"


def errors(spans):
    return [span.attributes.get("error.type") for span in chats(spans)]


async def test_each_failed_attempt_of_a_subagent_has_a_span(model, spans):
    script = delegate("general-purpose"), HttpError(500), HttpError(500)
    await run(model, *script, env=FOREGROUND, max_retries=1)
    assert (errors(spans), len(model.requests)) == ([None, "500", "_OTHER", None], 4)


async def test_a_fallback_is_a_request_to_the_other_model(model, spans):
    model.add(*[HttpError(529, retry_after=0)] * 3, "Hi.")
    options = model.options(model="claude-opus-4-5", fallback_model="claude-haiku-4-5")
    await query("Go", options).result()
    assert [span.name for span in chats(spans)] == [f"chat {each.model}" for each in model.requests]
    assert errors(spans) == ["529", "529", "_OTHER", None]


async def test_a_turn_names_the_model_that_was_set_last(model, spans):
    model.default = "OK"
    async with Client(model.options(model="claude-opus-4-5")) as client:
        await client.set_model("claude-haiku-4-5")
        await say(client)
    assert facts(spans.named("invoke_agent")[0], "request.model") == ("claude-haiku-4-5",)


async def test_a_reply_with_no_content_has_a_span(model, spans):
    await run(model, [Usage(10, 1), Stop("refusal")], ["Fine.", Usage(20, 2)])
    counts = [facts(span, *COUNTS) for span in chats(spans)]
    assert counts == [(None, 1, ("refusal",)), (20, 2, ("end_turn",))]


@pytest.mark.parametrize("closes", [False, True])
async def test_a_reply_that_hangs_has_one_span_that_lasts_until_the_stop(model, spans, closes):
    model.add(["Begun.", Pause()])
    async with query("Go", model.options()) as turn:
        async for message in turn:
            if isinstance(message, AssistantMessage):
                stopped = time.time_ns()
                if closes:
                    break
                await turn.interrupt()
    [span] = chats(spans)
    assert span.end_time > stopped


async def test_closing_in_mid_reply_begins_no_other_trace(model, spans):
    model.add(["Begun.", Pause()])
    async with query("Go", model.options(include_partial_messages=True)) as turn:
        async for message in turn:
            if getattr(message, "text", None):
                break
    assert spans.paths() == {"invoke_agent", f"invoke_agent > chat {model.requests[0].model}"}


async def test_a_request_does_not_begin_while_the_last_reply_is_streamed(model, spans):
    model.add([bash("echo"), pause := Pause(), "More."], "Done.")
    async for message in query("Go", model.options()):
        if isinstance(message, UserMessage):
            pause.release()
    first, second = chats(spans)
    assert first.end_time <= second.start_time


async def test_the_answer_to_a_background_task_stays_in_its_turns_trace(model, spans):
    pause = Pause()

    def reply(request):
        if len(model.requests) == 1:
            return delegate("general-purpose")(request)
        if request.prompt == "Do it":
            return [pause, "From below."]
        return "Heard." if "From below." in request else "Waiting."

    model.default = reply
    async with Client(model.options()) as client:
        await say(client)
        pause.release()
        async for message in client.receive_messages():
            if getattr(message, "result", None) == "Heard.":
                break
    assert len(chats(spans)) == len(model.requests)
    assert len({span.context.trace_id for span in chats(spans)}) == 1


async def test_text_and_a_call_are_one_request_on_codex(model, spans, monkeypatch):
    put_on(model, "codex", monkeypatch)
    await run(model, ["Looking.", bash("echo hi")], allowed_tools=["Bash"])
    assert len(chats(spans)) == len(model.requests) == 2


async def test_a_command_makes_no_request(model, spans):
    async with Client(model.options()) as client:
        await (await client.command("/context")).result()
    assert chats(spans) == []


async def test_provider_and_requests_on_pi(model, spans, monkeypatch):
    model.add(["Hi.", Usage(300, 7)], HttpError(400))
    pi = {"backend": "pi", "cli_path": use_pi(monkeypatch)}
    async with Client(model.options(**pi, provider=model.provider("openai-chat"))) as client:
        await say(client)
        with pytest.raises(APIError):
            await say(client)

    good, bad = chats(spans)
    assert facts(good, "provider.name", *COUNTS) == ("openai", 300, 7, ("end_turn",))
    assert bad.attributes["error.type"] == "400"
    assert spans.named("invoke_agent")[0].attributes["server.address"] == "127.0.0.1"


@pytest.mark.parametrize(
    ("url", "name", "port"),
    [
        ("https://api.groq.com/openai/v1", "groq", 443),
        ("https://mine.openai.azure.com/v1", "azure.ai.openai", 443),
        ("http://notgroq.com:8000/v1", "openai", 8000),
        ("http://example.com:none/v1", "openai", None),
    ],
)
def test_provider_is_named_by_its_host(url, name, port):
    named = providers.of_provider(Provider(api="openai-chat", base_url=url, model="m"))
    assert (named["gen_ai.provider.name"], named.get("server.port")) == (name, port)


def test_cloud_is_named_from_the_account():
    info = {"account": {"apiProvider": "bedrock"}}
    assert providers.of_cli(info, None, "anthropic") == {"gen_ai.provider.name": "aws.bedrock"}


@pytest.mark.parametrize(("model", "name"), [("a", "gcp.gemini"), ("b", "pi"), ("c/d", "mine")])
def test_provider_is_named_from_the_list_of_models_unless_two_have_the_model(model, name):
    info = {"models": [{"value": v} for v in ("google/a", "google/b", "mine/b", "mine/c/d")]}
    assert providers.of_cli(info, model, "pi") == {"gen_ai.provider.name": name}


async def test_provider_of_pis_own_configuration(model, spans, monkeypatch):
    configure(model)
    model.add("Hi.")
    pi = {"backend": "pi", "cli_path": use_pi(monkeypatch), "provider": None}
    await query("Hi", model.options(**pi, model="mine/one")).result()
    both = (*chats(spans), *spans.named("invoke_agent"))
    assert [span.attributes["gen_ai.provider.name"] for span in both] == ["mine", "mine"]


async def test_a_session_that_cannot_start_is_an_error_in_its_callers_trace(model, spans):
    with spans.span("request"), pytest.raises(SessionNotFoundError):
        async with query("Hi", model.options(resume=str(uuid.uuid4()))) as turn:
            await turn.result()
    async with Client(model.options()):
        pass  # One that is only closed has none.
    (span,) = spans.named("invoke_agent")
    assert "request > invoke_agent" in spans.paths()
    assert (span.status.is_ok, span.attributes["error.type"]) == (False, "SessionNotFoundError")


async def test_a_request_that_is_stopped_before_it_replies_has_a_span(model, spans):
    model.add(bash("echo"), [pause := Pause()])
    async with query("Hi", model.options(allowed_tools=["Bash"])) as turn:
        await pause.reached()
        await turn.interrupt()
        await turn.result()
    assert ["gen_ai.response.id" in span.attributes for span in chats(spans)] == [True, False]


async def test_an_approval_and_a_change_of_key_keep_their_spans(model, spans):
    model.add(HttpError(429), write(model.cwd / "a"), "Done.")
    options = model.options(
        session_store=InMemorySessionStore(),
        require_approval=["Write"],
        credentials=CredentialPool(["placeholder-one", "placeholder-two"]),
        max_retries=0,
    )
    held = await query("Write", options).result()
    await resume_approval(held.pending, Approve(), options).result()

    assert [span.attributes.get("error.type") for span in chats(spans)] == ["429", None, None]
    calls = spans.named("execute_tool Write")
    assert ["claude_agent.tool.unfinished" in call.attributes for call in calls] == [True, False]
    assert [call.parent for call in calls] == [turn.context for turn in spans.named("invoke_agent")]


def desk(model):
    clerk = Agent("clerk", options=model.options())
    model.add([ToolCall("clerk", {"task": "Look"}), Usage(100, 1)])
    model.add(["Found.", Usage(20, 2)], ["Done.", Usage(300, 3)])
    return Agent("desk", tools=[clerk.as_tool()], options=model.options())


async def test_agents_are_named(model, spans):
    await desk(model).run("Go")
    path = "invoke_agent desk > execute_tool mcp__local__clerk > invoke_agent clerk"
    assert path in spans.paths()
    assert facts(spans.named("invoke_agent clerk")[0], "agent.name") == ("clerk",)


async def test_metrics_need_no_tracer_and_count_each_token_once(model, monkeypatch):
    provider = MeterProvider([reader := InMemoryMetricReader()])
    monkeypatch.setattr(metrics, "get_meter_provider", lambda: provider)
    await desk(model).run("Go")

    [scope] = reader.get_metrics_data().resource_metrics[0].scope_metrics
    points = {metric.name: metric.data.data_points for metric in scope.metrics}
    provider.shutdown()
    tokens, durations = (
        points[f"gen_ai.client.{n}"] for n in ("token.usage", "operation.duration")
    )
    assert {facts(each, "agent.name", "token.type"): each.sum for each in tokens} == {
        ("desk", "input"): 400,
        ("desk", "output"): 4,
        ("clerk", "input"): 20,
        ("clerk", "output"): 2,
    }
    assert {facts(each, "agent.name", "operation.name"): each.count for each in durations} == {
        ("desk", "invoke_agent"): 1,
        ("desk", "chat"): 2,
        ("clerk", "invoke_agent"): 1,
        ("clerk", "chat"): 1,
    }
    assert tokens[0].explicit_bounds[:3] == (1, 4, 16)
    assert facts(tokens[0], "request.model") == (model.requests[0].model,)


async def test_cli_is_given_the_trace_unless_it_is_pooled_or_told_otherwise(model, spans):
    def options(**env):
        model.add(bash("echo $TRACEPARENT."), lambda request: request.tool_results[0].text)
        return model.options(allowed_tools=["Bash"], env=env)

    with spans.span("request") as span:
        plain = await query("Go", options()).result()
        chosen = await query("Go", options(TRACEPARENT="mine")).result()
        async with Pool(options(), size=1) as pool:
            pooled = await pool.query("Go").result()

    ids = span.get_span_context()
    assert plain.result.startswith(f"00-{ids.trace_id:032x}-{ids.span_id:016x}-")
    assert (chosen.result, pooled.result) == ("mine.", ".")
