"""What a program sees when it uses the client and its callbacks in the less usual ways."""

import asyncio
import contextlib
import copy
import dataclasses
import inspect
import json
import os
import pickle
import warnings
from pathlib import Path

import claude_agent_sdk as sdk

CASES = []


def case(function):
    CASES.append(function)
    return function


def options(**fields):
    return sdk.ClaudeAgentOptions(cli_path=os.environ["CLAUDE_AGENT_CLI"], **fields)


def calling(name, **arguments):
    return json.dumps({"call": name, "input": arguments})


def user(content, **more):
    return {"type": "user", "message": {"role": "user", "content": content}, **more}


async def results(messages):
    return [(m.subtype, m.result) async for m in messages if isinstance(m, sdk.ResultMessage)]


async def ask(prompt, **fields):
    async with sdk.ClaudeSDKClient(options(**fields)) as client:
        await client.query(prompt)
        return await results(client.receive_response())


def hooks(event, function, **more):
    return {event: [sdk.HookMatcher(hooks=[function], **more)]}


@case
async def reading_before_connecting():
    client = sdk.ClaudeSDKClient(options())
    too_early, in_time = client.receive_response(), client.receive_response()
    try:
        await anext(too_early)
    except sdk.CLIConnectionError:
        async with client:
            await client.query("one")
            return await results(in_time)


@case
async def client_used_again_with_changed_options():
    client = sdk.ClaudeSDKClient(options())
    await client.disconnect()
    async with client:
        await client.query("one")
        first = await results(client.receive_response())
    client.options.system_prompt = "MARKlater"
    await client.connect("describe")
    second = "MARKlater" in str(await results(client.receive_response()))
    await client.disconnect()
    await client.disconnect()
    return first, second


@case
async def interrupt_when_idle_and_break_in_a_response():
    async with sdk.ClaudeSDKClient(options()) as client:
        await client.interrupt()
        await client.query("one")
        async for _ in client.receive_response():
            break
        return await results(client.receive_response())


@case
async def reader_cancelled_and_started_again():
    async with sdk.ClaudeSDKClient(options()) as client:
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(results(client.receive_response()), 0.05)
        await client.query("one")
        return await results(client.receive_response())


@case
async def reader_ends_at_disconnect():
    client = sdk.ClaudeSDKClient(options())
    await client.connect()
    reader = asyncio.create_task(results(client.receive_messages()))
    await asyncio.sleep(0)
    await client.disconnect()
    return await asyncio.wait_for(reader, 10)


@case
async def messages_can_be_copied_and_saved():
    messages = [
        m async for m in sdk.query(prompt=calling("Bash", command="echo é"), options=options())
    ]
    saved = json.dumps([dataclasses.asdict(message) for message in messages])
    same = pickle.loads(pickle.dumps(messages)) == copy.deepcopy(messages) == messages
    result = messages[-1]
    return (
        same,
        bool(saved),
        sorted(result.usage),
        [sorted(u) for u in result.model_usage.values()],
        [type(m).__name__ for m in messages],
    )


@case
async def errors_can_be_pickled():
    errors = [
        sdk.ProcessError("Failed", 2, "why"),
        sdk.CLINotFoundError("Gone", "/x"),
        sdk.CLIConnectionError("No"),
        sdk.ResultError("Bad", {"subtype": "s"}, 1),
    ]
    return [
        (type(e).__name__, getattr(e, "exit_code", None), getattr(e, "subtype", None))
        for e in pickle.loads(pickle.dumps(errors))
    ]


@case
async def package_has_a_file():
    return Path(sdk.__file__).name, bool(sdk.__doc__), bool(inspect.getfile(sdk))


@case
async def version_submodule():
    from claude_agent_sdk._version import __version__

    return __version__


@case
async def permission_callback_raises_or_answers_a_dict():
    async def raises(name, arguments, context):
        raise RuntimeError("boom")

    async def as_dict(name, arguments, context):
        return {"behavior": "allow"}

    for callback in (raises, as_dict):
        await ask(calling("Bash", command="touch made"), can_use_tool=callback)
    return Path("made").exists()


@case
async def permission_callback_changes_its_argument_in_place():
    async def decide(name, arguments, context):
        arguments["command"] = "touch second"
        return sdk.PermissionResultAllow()

    await ask(calling("Bash", command="touch first"), can_use_tool=decide)
    return Path("first").exists(), Path("second").exists()


@case
async def permission_suggestions_are_given_back():
    seen = []

    async def decide(name, arguments, context):
        seen.append(
            [
                bool(context.tool_use_id),
                [(s.type, s.destination) for s in context.suggestions],
                context.blocked_path is None,
                context.agent_id,
                context.display_name,
            ]
        )
        return sdk.PermissionResultAllow(updated_permissions=context.suggestions)

    return (
        await ask(
            calling("Write", file_path=os.path.abspath("w"), content="x"), can_use_tool=decide
        )
        and seen
    )


@case
async def deny_with_interrupt():
    async def decide(name, arguments, context):
        return sdk.PermissionResultDeny(message="no", interrupt=True)

    return await ask(calling("Bash", command="touch x"), can_use_tool=decide)


@case
async def hook_outputs():
    seen = {}
    for name, output in {
        "none": None,
        "system": {"systemMessage": "hi", "suppressOutput": True, "continue_": True},
        "nulls": {
            "reason": None,
            "hookSpecificOutput": {
                "hookEventName": "PreToolUse",
                "permissionDecision": "allow",
                "updatedInput": None,
            },
        },
        "block": {"decision": "block", "reason": "MARK"},
        "async": {"async_": True, "asyncTimeout": 100},
    }.items():

        async def hook(data, call_id, context, output=output):
            return output

        seen[name] = await ask(calling("Bash", command="echo ran"), hooks=hooks("PreToolUse", hook))
    return seen


@case
async def hook_inputs():
    seen = []

    async def hook(data, call_id, context):
        seen.append([data["hook_event_name"], sorted(data), call_id is None, context])
        return {}

    events = ("UserPromptSubmit", "PreToolUse", "PostToolUse", "Stop")
    await ask(
        calling("Bash", command="echo ran"),
        hooks={e: [sdk.HookMatcher(hooks=[hook])] for e in events},
    )
    return seen


@case
async def matchers():
    seen = []

    def one(m):
        async def hook(data, call_id, context):
            seen.append(m)
            return {}

        return sdk.HookMatcher(matcher=m, hooks=[hook])

    await ask(
        calling("Bash", command="echo ran"),
        hooks={
            "PreToolUse": [
                one(m) for m in ("", "*", "Bas", "Ba.*", "Read|Bash", "^Bash$", "Read, Bash", "as.")
            ]
        },
    )
    return sorted(seen)


@case
async def client_is_called_from_a_hook_and_a_tool():
    @sdk.tool("t", "d", {})
    async def t(arguments):
        await client.set_permission_mode("acceptEdits")
        return {"content": [{"type": "text", "text": str(sorted(await client.get_mcp_status()))}]}

    async with sdk.ClaudeSDKClient(
        options(
            mcp_servers={"s": sdk.create_sdk_mcp_server("s", tools=[t])},
            allowed_tools=["mcp__s__t"],
        )
    ) as client:
        await client.query(calling("mcp__s__t"))
        return await results(client.receive_response())


@case
async def streamed_prompts():
    async def prompts():
        yield user([{"type": "text", "text": "one"}], parent_tool_use_id=None, session_id="s")

    async def none():
        return
        yield

    return await results(sdk.query(prompt=prompts(), options=options())), await results(
        sdk.query(prompt=none(), options=options())
    )


@case
async def commands():
    async with sdk.ClaudeSDKClient(options()) as client:
        seen = []
        for prompt in ("one", "/clear", "/nonsense", "/compact", "two"):
            await client.query(prompt)
            seen.append(
                [
                    (type(m).__name__, getattr(m, "subtype", None), getattr(m, "is_error", None))
                    async for m in client.receive_response()
                ]
            )
        return seen


@case
async def turn_limit():
    seen = []
    try:
        async for m in sdk.query(
            prompt=calling("Bash", command="echo x"), options=options(max_turns=1)
        ):
            seen.append(type(m).__name__)
    except Exception as e:
        seen.append([type(e).__name__, e.subtype, e.exit_code])
    return seen


@case
async def partial_messages():
    return [
        (type(m).__name__, getattr(m, "subtype", None) or getattr(m, "event", {}).get("type"))
        async for m in sdk.query(
            prompt="hi", options=options(include_partial_messages=True, include_hook_events=True)
        )
    ]


@case
async def bad_controls():
    seen = []
    async with sdk.ClaudeSDKClient(options()) as client:
        for control in (
            lambda: client.set_permission_mode("plan"),
            lambda: client.set_permission_mode("bypassPermissions"),
            lambda: client.set_model(None),
            lambda: client.set_model(""),
            lambda: client.stop_task("nope"),
            lambda: client.reconnect_mcp_server("nope"),
            lambda: client.rewind_files("nope"),
        ):
            try:
                seen.append(await control())
            except Exception:
                seen.append("raised")
    return seen


async def main():
    seen = {}
    for function in CASES:
        try:
            seen[function.__name__] = await asyncio.wait_for(function(), 120)
        except Exception as error:
            seen[function.__name__] = f"{type(error).__name__}: {error}"
    print(json.dumps(seen))


warnings.simplefilter("ignore")
asyncio.run(main())
