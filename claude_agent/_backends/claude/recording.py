"""What Claude Code's frames mean to a recorder and a replayer."""

from __future__ import annotations

from ..._base.json import JsonObject, dumps, listing, mapping
from ..._protocol.hook_requests import GATE, GATED_EVENTS
from ..._tools.results import as_sent
from ...hooks._wire import check_output, combine, write_output
from .changed_inputs import RECHECK_HOOK
from .settings_guards import FILE_CHECK


def is_prompt(frame: JsonObject) -> bool:
    return frame.get("type") == "user"


def is_result(frame: JsonObject) -> bool:
    return frame.get("type") == "result"


def asks_for_cost(frame: JsonObject) -> bool:
    """Whether a budget sent this. How often it does is the SDK's affair, and not the program's."""
    return mapping(frame.get("request")).get("subtype") == "get_usage"


def checks_files(frame: JsonObject) -> bool:
    """Whether the machine's settings files caused this request. A replay reads no such files."""
    return FILE_CHECK.items() <= mapping(frame.get("request")).items()


def stops_task(frame: JsonObject) -> bool:
    return mapping(frame.get("request")).get("subtype") == "stop_task"


def with_request_id(answer: JsonObject, request_id: str) -> JsonObject:
    return answer | {"response": mapping(answer.get("response")) | {"request_id": request_id}}


def is_answer(frame: JsonObject) -> bool:
    return frame.get("type") == "control_response"


def request_id_of(frame: JsonObject) -> str:
    return str((mapping(frame.get("response")) | frame).get("request_id"))


def action_of(frame: JsonObject) -> str:
    """What the program does by sending this."""
    if frame.get("type") == "user":
        return "send a prompt"
    if frame.get("request_id") == "leave":
        return "close the session"
    return f"request {mapping(frame.get('request')).get('subtype')}"


def substance_of(frame: JsonObject) -> object:
    """What a frame says for the program, without what the SDK adds."""
    if frame.get("type") == "user":
        return mapping(frame.get("message")).get("content")
    if not is_answer(frame):
        request = mapping(frame.get("request"))
        return None if request.get("subtype") in ("initialize", "interrupt") else request
    reply = mapping(frame.get("response"))
    body = mapping(reply.get("response"))
    answer = body.get("mcp_response", body)
    if isinstance(answer, dict) and isinstance(result := answer.get("result"), dict):
        # Older recordings hold a tool's result as it was before this step.
        answer = answer | {"result": as_sent(result)}
    return answer or reply.get("error")


def topic_of(request: JsonObject) -> str | None:
    """What the answer to a request is, or `None` for the handshake of an MCP server."""
    match request:
        case {"message": {"method": "tools/call", "params": {"name": name}}}:
            return f"the result of the tool {name}"
        case {"subtype": "mcp_message"}:
            return None
        case {"subtype": "can_use_tool", "tool_name": name}:
            return f"the permission decision for {name}"
        case {"subtype": "hook_callback", "input": {"hook_event_name": event}}:
            return f"the output of a {event} hook"
    return "its answer to the CLI"


def as_replayed(request: JsonObject, answer: JsonObject) -> JsonObject:
    """The CLI's answer to a recorded request, as today's backend has to hear it.

    A CLI that was recorded without the hook of `changed_inputs.py` never calls it, so the backend
    is told not to wait for that.
    """
    body = mapping(request.get("request"))
    groups = listing(mapping(body.get("hooks")).get("PermissionRequest"))
    has_hook = any(mapping(group).get("hookCallbackIds") == [RECHECK_HOOK] for group in groups)
    reply = mapping(answer.get("response"))
    if has_hook or "hooks_applied" not in mapping(reply.get("response")):
        return answer
    return answer | {"response": reply | {"response": reply["response"] | {"hooks_applied": False}}}


def configuration_in(frame: JsonObject) -> JsonObject:
    """The servers and settings that a control request, or its reply, tells of."""
    reply = frame.get("response")
    body = reply.get("response") if isinstance(reply, dict) else frame.get("request")
    if not isinstance(body, dict):
        return {}
    found = {name: body.get(name) for name in ("servers", "settings", "effective")}
    for name in ("mcpServers", "sources"):
        if isinstance(items := body.get(name), list):
            found |= {f"{name} {index}": item for index, item in enumerate(items)}
    return {name: value for name, value in found.items() if value}


def through_the_gate(frames: list[JsonObject]) -> list[JsonObject | None]:
    """Rewrite the frames of a format 1 recording as format 2 has them. `None` drops a frame.

    In format 1 the CLI called each hook by itself, those of features too. Now it calls the gate
    once. So of the requests about one occasion the first is kept, and of their answers the last,
    which then has the effect of them all.
    """
    rewritten: list[JsonObject | None] = list(frames)
    answer_at = {request_id_of(frame): at for at, frame in enumerate(frames) if is_answer(frame)}
    for occasion in _occasions(frames):
        first = frames[occasion[0]]
        for at in occasion:
            rewritten[at] = None
        rewritten[occasion[0]] = first | {"request": first["request"] | {"callback_id": GATE}}

        asked = (request_id_of(frames[at]) for at in occasion)
        answers = [answer_at[request_id] for request_id in asked if request_id in answer_at]
        if not answers:
            continue
        event = first["request"]["input"]["hook_event_name"]
        bodies = (mapping(frames[at]["response"].get("response")) for at in answers)
        body = write_output(event, combine(event, [check_output(event, each) for each in bodies]))
        for at in answers:
            rewritten[at] = None
        reply = {"subtype": "success", "request_id": request_id_of(first), "response": body}
        rewritten[max(answers)] = {"type": "control_response", "response": reply}
    return rewritten


def _occasions(frames: list[JsonObject]) -> list[list[int]]:
    """The places of the hook requests that now pass the gate, grouped by what they are about."""
    occasions: list[list[int]] = []
    latest: dict[str, list[int]] = {}
    for at, frame in enumerate(frames):
        request = mapping(frame.get("request"))
        hook_input = mapping(request.get("input"))
        is_hook = request.get("subtype") == "hook_callback"
        if not is_hook or hook_input.get("hook_event_name") not in GATED_EVENTS:
            continue
        occasion = latest.get(about := dumps(hook_input), [])
        called = [frames[other]["request"].get("callback_id") for other in occasion]
        if not occasion or request.get("callback_id") in called:  # The same thing happened again.
            occasions.append(occasion := [])
            latest[about] = occasion
        occasion.append(at)
    return occasions
