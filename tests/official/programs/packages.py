"""The main job of a package from PyPI, named as the argument. Its spans stay in this process."""

import asyncio
import json
import os
import sys
from collections import Counter
from unittest.mock import MagicMock

import claude_agent_sdk as sdk

CLI = os.environ["CLAUDE_AGENT_CLI"]
NOWHERE = "http://127.0.0.1:9"


def call(name):
    return json.dumps({"call": name, "input": {"a": 2, "b": 3}})


async def converse():
    """A client with a tool and a hook, and then `query()`. Names are looked up once patched."""

    @sdk.tool("add", "Add", {"a": int, "b": int})
    async def add(arguments):
        return {"content": [{"type": "text", "text": str(arguments["a"] + arguments["b"])}]}

    async def watch(data, tool_use_id, context):
        return {}

    def options():
        return sdk.ClaudeAgentOptions(
            cli_path=CLI,
            mcp_servers={"calc": sdk.create_sdk_mcp_server("calc", tools=[add])},
            allowed_tools=["mcp__calc__add"],
            hooks={"PreToolUse": [sdk.HookMatcher(hooks=[watch])]},
        )

    said = []
    async with sdk.ClaudeSDKClient(options=options()) as client:
        for prompt in (call("mcp__calc__add"), "hello"):
            await client.query(prompt)
            said += [message async for message in client.receive_response()]
    said += [each async for each in sdk.query(prompt=call("mcp__calc__add"), options=options())]
    return [message.result for message in said if isinstance(message, sdk.ResultMessage)]


def in_memory():
    from opentelemetry.sdk.trace.export import SimpleSpanProcessor
    from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

    exporter = InMemorySpanExporter()

    def counts():  # Those of other scopes are the `mcp` package's, and this SDK's own.
        spans = exporter.get_finished_spans()
        theirs = ("openinference", "logfire", "agent_framework")
        return Counter(s.name for s in spans if s.instrumentation_scope.name.startswith(theirs))

    return SimpleSpanProcessor(exporter), counts


async def openinference():
    from openinference.instrumentation.claude_agent_sdk import ClaudeAgentSDKInstrumentor
    from opentelemetry.sdk.trace import TracerProvider

    (processor, counts), provider = in_memory(), TracerProvider()
    provider.add_span_processor(processor)
    ClaudeAgentSDKInstrumentor().instrument(tracer_provider=provider)
    return await converse(), counts()


async def langsmith():
    os.environ.update(LANGSMITH_TRACING="true", LANGSMITH_ENDPOINT=NOWHERE)
    from langsmith import Client, configure
    from langsmith.integrations.claude_agent_sdk import configure_claude_agent_sdk

    configure(client=(client := MagicMock(spec=Client)))
    assert configure_claude_agent_sdk()
    answers = await converse()
    await asyncio.sleep(0.5)  # It ends a run when the garbage collector closes its generator.
    return answers, Counter(each.kwargs["name"] for each in client.create_run.call_args_list)


async def braintrust():
    os.environ.update(BRAINTRUST_APP_URL=NOWHERE, BRAINTRUST_API_URL=NOWHERE)
    from braintrust import logger
    from braintrust.integrations.claude_agent_sdk import setup_claude_agent_sdk
    from braintrust.test_helpers import init_test_logger

    init_test_logger("compare")
    with logger._internal_with_memory_background_logger() as memory:
        assert setup_claude_agent_sdk(project="compare", api_key=logger.TEST_API_KEY)
        answers = await converse()
        return answers, Counter(span["span_attributes"]["name"] for span in memory.pop())


async def logfire():
    import logfire

    processor, counts = in_memory()
    logfire.configure(send_to_logfire=False, console=False, additional_span_processors=[processor])
    logfire.instrument_claude_agent_sdk()
    return await converse(), counts()


async def ag_ui():
    from ag_ui.core import RunAgentInput
    from ag_ui_claude_sdk import ClaudeAgentAdapter

    adapter = ClaudeAgentAdapter("agent", options={"cli_path": CLI})
    numbers = {"type": "object", "properties": {"a": {"type": "number"}, "b": {"type": "number"}}}
    events = []
    for thread, prompt in enumerate(("hello", call("mcp__ag_ui__add"))):
        asked = RunAgentInput(
            thread_id=str(thread),
            run_id="run",
            state={"count": 1},
            messages=[{"id": "m", "role": "user", "content": prompt}],
            tools=[{"name": "add", "description": "Add", "parameters": numbers}],
            context=[],
            forwarded_props={},
        )
        events += [event async for event in adapter.run(asked)]
    await adapter.shutdown()
    deltas = [event.delta for event in events if isinstance(getattr(event, "delta", None), str)]
    return "".join(deltas), Counter(event.type.value for event in events)


async def agent_framework():
    os.environ["AGENT_FRAMEWORK_USER_AGENT_DISABLED"] = "true"
    from agent_framework.observability import enable_instrumentation
    from agent_framework_claude import ClaudeAgent
    from opentelemetry import trace
    from opentelemetry.sdk.trace import TracerProvider

    def add(a: int, b: int) -> int:
        """Add."""
        return a + b

    (processor, counts), provider = in_memory(), TracerProvider()
    provider.add_span_processor(processor)
    trace.set_tracer_provider(provider)
    enable_instrumentation()
    async with ClaudeAgent(name="a", tools=[add], default_options={"cli_path": CLI}) as agent:
        prompts = "hello", call("mcp___agent_framework_tools__add")
        return [(await agent.run(prompt)).text for prompt in prompts], counts()


outcome, counts = asyncio.run(globals()[sys.argv[1]]())
assert counts, "Nothing was recorded."
print(json.dumps({"outcome": outcome, "counts": counts}))
