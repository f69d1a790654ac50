"""A program for claude_agent_sdk. It prints what it observes, as JSON.

`observed.json` is what it printed under claude-agent-sdk 0.2.205.
"""

import asyncio
import dataclasses
import json
import os
import sys
from pathlib import Path

import claude_agent_sdk as sdk
from claude_agent_sdk import (
    AgentDefinition,
    AssistantMessage,
    ClaudeAgentOptions,
    ClaudeSDKClient,
    ClaudeSDKError,
    CLIConnectionError,
    HookContext,
    HookInput,
    HookJSONOutput,
    HookMatcher,
    PermissionResultAllow,
    PermissionResultDeny,
    PermissionUpdate,
    ProcessError,
    ResultMessage,
    StreamEvent,
    SystemMessage,
    TextBlock,
    ToolAnnotations,
    ToolResultBlock,
    Transport,
    UserMessage,
    create_sdk_mcp_server,
    query,
    tool,
)
from claude_agent_sdk.types import PermissionRuleValue

CLI = os.environ["CLAUDE_AGENT_CLI"]
VARYING = {"uuid", "session_id", "message_id", "id", "tool_use_id", "duration_ms"}
VARYING |= {"duration_api_ms", "usage", "data", "model", "user_message_uuid", "user_message_uuids"}


def options(**fields):
    return ClaudeAgentOptions(cli_path=CLI, **fields)


def plain(value):
    if dataclasses.is_dataclass(value):
        fields = {k: plain(v) for k, v in vars(value).items() if k not in VARYING}
        return {"class": type(value).__name__, **fields}
    return [plain(item) for item in value] if isinstance(value, list) else value


def call(name, **arguments):
    """The scripted model makes the call that a prompt spells out."""
    return json.dumps({"call": name, "input": arguments})


async def outcomes(stream):
    return [
        [block.is_error is True, json.dumps(block.content)]
        async for message in stream
        if isinstance(message, UserMessage)
        for block in message.content
        if isinstance(block, ToolResultBlock)
    ]


async def answers(stream):
    return [message.result async for message in stream if isinstance(message, ResultMessage)]


async def one_shot():
    messages = [message async for message in query(prompt="hello", options=options())]
    init, result = messages[0], messages[-1]
    (usage,) = result.model_usage.values()
    result.model_usage = None
    return [
        plain(messages),
        [init.data["subtype"], init.data["session_id"] == result.session_id],
        [usage["inputTokens"], usage["costUSD"], type(result.duration_ms).__name__],
    ]


async def defaults():
    """A project's settings and commands are used, and a leading slash runs one."""
    folder = Path("project/.claude/commands")
    folder.mkdir(parents=True)
    (folder / "greet.md").write_text("expanded")
    return [
        (await answers(query(prompt="/greet", options=options(cwd="project", **fields))))[0].strip()
        for fields in ({}, {"verbatim_prompts": True})
    ]


async def conversation():
    chosen = options(include_partial_messages=True, extra_args={"replay-user-messages": None})
    async with ClaudeSDKClient(options=chosen) as client:
        await client.query("one")
        seen = []
        async for message in client.receive_response():
            match message:
                case UserMessage(content=content):
                    seen.append(content)
                case StreamEvent(event={"delta": {"text": text}}):
                    seen.append(text)
                case AssistantMessage(content=[TextBlock(text=text)]):
                    seen.append(text)
                    break
        seen.append(await answers(client.receive_response()))
        await client.query("fail")
        seen.append([m.is_error async for m in client.receive_response() if hasattr(m, "is_error")])
        await client.query(stream_of([{"type": "text", "text": "in blocks"}]))
        seen.append(await answers(client.receive_response()))
        seen.append(await client.set_permission_mode("plan"))
        seen.append(await client.get_mcp_status())
        seen.append((await client.get_context_usage())["maxTokens"] > 0)
        seen.append("commands" in await client.get_server_info())
    return seen


async def stream_of(*contents):
    for content in contents:
        yield {"type": "user", "message": {"role": "user", "content": content}}


async def streamed_prompts():
    client = ClaudeSDKClient(options())
    await client.connect(stream_of("at connect"))
    seen = await answers(client.receive_response())
    await client.disconnect()
    return seen + await answers(query(prompt=stream_of("alone"), options=options()))


async def tools():
    given = []

    @tool("add", "Add", {"a": float, "b": int}, annotations=ToolAnnotations(readOnlyHint=True))
    async def add(args):
        given.append(repr(args))
        if args["b"] < 0:
            raise ValueError("b is negative")
        return {"content": [{"type": "text", "text": f"sum {args['a'] + args['b']}"}]}

    server = create_sdk_mcp_server(name="calc", tools=[add])
    chosen = options(mcp_servers={"calc": server}, allowed_tools=["mcp__calc__add"])
    async with ClaudeSDKClient(chosen) as client:
        seen = []
        for arguments, word in (({"b": 2, "more": 1}, "sum 3"), ({"b": -1}, "b is negative")):
            await client.query(call("mcp__calc__add", a=1, **arguments))
            ((failed, text),) = await outcomes(client.receive_response())
            seen.append([failed, word in text])
        (status,) = (await client.get_mcp_status())["mcpServers"]
    return [seen, given, server["type"], add.name, status["tools"][0]["annotations"]]


async def guards():
    seen = []

    async def hook(
        data: HookInput, tool_use_id: str | None, context: HookContext
    ) -> HookJSONOutput:
        seen.append([data["hook_event_name"], data["tool_use_id"] == tool_use_id, context])
        if (content := data["tool_input"]["content"]) == "raise":
            raise RuntimeError("a broken hook")
        if content == "hook":
            decision = {"permissionDecision": "deny", "permissionDecisionReason": "No."}
            return {"hookSpecificOutput": {"hookEventName": "PreToolUse", **decision}}
        return {"continue_": True}

    async def strict(data, tool_use_id, context):
        if data["tool_input"]["content"] == "strict":
            raise RuntimeError("a broken guard")
        return {}

    async def can_use_tool(name, arguments, context):
        seen.append([name, plain(context.suggestions), bool(context.tool_use_id)])
        if arguments["content"] == "deny":
            return PermissionResultDeny(message="No.")
        rule = PermissionUpdate("addRules", [PermissionRuleValue("Write")], "allow")
        rule.destination = "session"
        return PermissionResultAllow(
            updated_input={**arguments, "content": "changed"}, updated_permissions=[rule]
        )

    matchers = [HookMatcher("Write", [hook]), HookMatcher(hooks=[strict], on_failure="block")]
    chosen = options(can_use_tool=can_use_tool, hooks={"PreToolUse": matchers})
    chosen.permission_mode = "default"
    async with ClaudeSDKClient(chosen) as client:
        for content in ("hook", "deny", "allow", "raise", "strict"):
            path = Path(f"{content}.txt").absolute()
            await client.query(call("Write", file_path=str(path), content=content))
            await answers(client.receive_response())
            seen.append(path.exists() and path.read_text())
    return seen


async def structured_output():
    schema = {"type": "object", "properties": {"n": {"type": "integer"}}, "required": ["n"]}
    chosen = options(output_format={"type": "json_schema", "schema": schema})
    *_, result = [m async for m in query(prompt=call("StructuredOutput", n=4), options=chosen)]
    return result.structured_output


async def background_agents():
    agents = {"helper": AgentDefinition("Helps", "You help.", maxTurns=2)}
    prompt = call(
        "Agent", description="Help", prompt="slow", subagent_type="helper", run_in_background=True
    )
    async with ClaudeSDKClient(options(agents=agents, wait_for_background_agents=True)) as client:
        await client.query(prompt)
        messages = [message async for message in client.receive_response()]
    tasks = (m for m in messages if isinstance(m, SystemMessage) and hasattr(m, "task_id"))
    kinds = {f"{type(m).__name__} {getattr(m, 'status', '')}" for m in tasks}
    return [sorted(kinds), type(messages[-1]).__name__]


UNKNOWN = "00000000-0000-4000-8000-000000000000"


async def last(prompt, **fields):
    return [message async for message in query(prompt=prompt, options=options(**fields))][-1]


def said(messages):
    return [[message.type, message.message["content"]] for message in messages]


def about(info):
    recent = 0 <= info.last_modified - info.created_at < 600_000
    return [info.summary, info.custom_title, info.first_prompt, info.tag, recent]


async def sessions():
    session = (await last("first")).session_id
    sdk.rename_session(session, "Named")
    sdk.tag_session(session, "kept", os.getcwd())
    messages = sdk.get_session_messages(session)
    fork = sdk.fork_session(session, up_to_message_id=messages[0].uuid, title="Fork").session_id
    seen = [about(sdk.get_session_info(session)), said(messages), sdk.list_subagents(session)]
    seen += [said(sdk.get_session_messages(fork)), len(sdk.list_sessions(os.getcwd()))]
    sdk.delete_session(fork)
    seen += [len(sdk.list_sessions()), sdk.get_session_info(UNKNOWN)]
    seen += [sdk.get_session_messages(UNKNOWN), sdk.get_subagent_messages(session, "a1")]
    try:
        sdk.rename_session(UNKNOWN, "Named")
    except FileNotFoundError:
        seen.append("not found")
    await sdk.import_session_to_store(session, store := sdk.InMemorySessionStore())
    return [*seen, said(await sdk.get_session_messages_from_store(store, session))]


class Minimal:
    """A store with only the two methods that are required."""

    def __init__(self, inner):
        self.append, self.load = inner.append, inner.load


async def stores():
    store = sdk.InMemorySessionStore()
    session = (await last("first", session_store=store)).session_id
    sdk.delete_session(session)
    await last("second", session_store=Minimal(store), resume=session)
    await sdk.rename_session_via_store(store, session, "Named")
    await sdk.tag_session_via_store(store, session, "kept")
    key = {"project_key": sdk.project_key_for_directory(), "session_id": session}
    seen = [bool(store.get_entries(key)), key["project_key"].endswith("-work")]
    seen.append([about(info) for info in await sdk.list_sessions_from_store(store)])
    fork = (await sdk.fork_session_via_store(store, session)).session_id
    await sdk.delete_session_via_store(store, session)
    await sdk.delete_session_via_store(store, UNKNOWN)
    seen += [store.size, await sdk.get_session_info_from_store(store, session)]
    seen.append(await sdk.list_subagents_from_store(store, fork))
    return [*seen, said(await sdk.get_session_messages_from_store(store, fork))]


async def deferred_call():
    decisions = ["defer", "allow"]

    async def decide(data, tool_use_id, context):
        decision = {"permissionDecision": decisions.pop(0)}
        return {"hookSpecificOutput": {"hookEventName": "PreToolUse", **decision}}

    path = Path("later.txt").absolute()
    fields = {"hooks": {"PreToolUse": [HookMatcher(hooks=[decide])]}}
    fields["session_store"] = sdk.InMemorySessionStore()
    result = await last(call("Write", file_path=str(path), content="later"), **fields)
    seen = [result.deferred_tool_use.name, result.stop_reason, path.exists()]
    await last("go on", resume=result.session_id, **fields)
    return [*seen, path.exists()]


async def errors():
    seen = []
    failing = [
        ("fail", options()),
        (call("Bash", command="true"), options(max_turns=1)),
        ("hello", ClaudeAgentOptions(cli_path="/nonexistent/claude")),
        ("hello", options(extra_args={"no-such-flag": None})),
    ]
    for prompt, chosen in failing:
        last = None
        try:
            async for message in query(prompt=prompt, options=chosen):
                last = type(message).__name__
        except ClaudeSDKError as error:
            facts = [getattr(error, name, None) for name in ("exit_code", "terminal_reason")]
            kinds = [isinstance(error, kind) for kind in (ProcessError, CLIConnectionError)]
            seen.append([last, type(error).__name__, *facts, *kinds])
    try:
        await ClaudeSDKClient().query("hello")
    except CLIConnectionError:
        seen.append("not connected")
    return seen


class Pipes(Transport):
    async def connect(self):
        flags = ["--input-format=stream-json", "--output-format=stream-json", "--verbose"]
        self.process = await asyncio.create_subprocess_exec(
            CLI, *flags, stdin=-1, stdout=-1, limit=1 << 24
        )

    async def write(self, data):
        self.process.stdin.write(data.encode())

    async def read_messages(self):
        async for line in self.process.stdout:
            yield json.loads(line)

    async def end_input(self):
        self.process.stdin.close()

    async def close(self):
        self.process.stdin.close()
        await self.process.wait()

    def is_ready(self):
        return True


async def custom_transport():
    return await answers(query(prompt="piped", transport=Pipes()))


print(json.dumps(asyncio.run(globals()[sys.argv[1]]())))
