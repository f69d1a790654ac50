"""What Claude Code's frames mean to a recorder and a replayer."""

from __future__ import annotations

from collections.abc import Iterator

from ..._base.json import JsonObject, dumps, listing, mapping
from ..._protocol.hook_requests import GATE, GATED_EVENTS
from ..._protocol.recording import PROMPT, Answered, Asked, Frames, Piece, Requested, map_text
from ..._tools.results import as_sent
from ..._types.launch import Launch
from ..._types.permissions import PermissionResultDeny
from ...hooks._wire import check_output, combine, write_output
from .changed_inputs import RECHECK_HOOK
from .settings_guards import FILE_CHECK


class ClaudeFrames(Frames):
    def __init__(self, launch: Launch, *, file_format: int) -> None:
        super().__init__(launch, file_format=file_format)
        self._left_out: set[str] = set()
        self._prompt_ids: dict[str, str] = {}
        """The ids of the program's prompts, by those that they had in the recording."""
        self._requests: dict[str, tuple[JsonObject, str]] = {}
        """Each recorded request and the id that it has now, by the id that it had."""
        self._last_cost: JsonObject | None = None
        """The latest reply to a budget's request."""

    def to_file(self, frame: JsonObject) -> JsonObject | None:
        # The machine's settings files cause this request, and a replay reads no such files.
        if FILE_CHECK.items() <= mapping(frame.get("request")).items():
            self._left_out.add(_id_of(frame))
        return None if _id_of(frame) in self._left_out else frame

    def configuration_in(self, frame: JsonObject) -> JsonObject:
        body = _reply_in(frame) or mapping(frame.get("request"))
        found = {name: body.get(name) for name in ("servers", "settings", "effective")}
        for name in ("mcpServers", "sources"):
            found |= {f"{name} {at}": item for at, item in enumerate(listing(body.get(name)))}
        return {name: value for name, value in found.items() if value}

    def login_in(self, frame: JsonObject) -> Iterator[str]:
        account = mapping(_reply_in(frame).get("account"))
        names = ("email", "organization")
        return (account[name] for name in names if isinstance(account.get(name), str))

    def pieces_in(self, frame: JsonObject) -> Iterator[Piece]:
        delta = mapping(mapping(frame.get("event")).get("delta"))
        for key in ("text", "thinking", "partial_json"):
            if isinstance(delta.get(key), str):
                yield Piece(str(frame.get("parent_tool_use_id")), delta, key)

    def answer_in(self, frame: JsonObject) -> Answered | None:
        if not _is_answer(frame):
            return None
        body = _reply_in(frame)
        answer = body.get("mcp_response", body)
        if isinstance(answer, dict) and isinstance(result := answer.get("result"), dict):
            # Older recordings hold a tool's result as it was before this step.
            answer = answer | {"result": as_sent(result)}
        if body.get("behavior") == "deny":  # Older recordings may lack a reason, or `interrupt`.
            said, stops = str(body.get("message", "")), bool(body.get("interrupt"))
            answer = body | PermissionResultDeny(message=said, interrupt=stops)._to_wire()
        return Answered(_id_of(frame), answer or mapping(frame.get("response")).get("error"))

    def request_in(self, frame: JsonObject) -> Requested:
        if frame.get("type") == "user":
            return Requested(PROMPT, mapping(frame.get("message")).get("content"))
        if frame.get("request_id") == "leave":
            return Requested("close the session")
        if (subtype := _subtype_of(frame)) in ("initialize", "interrupt"):
            return Requested(f"request {subtype}")
        if _is_change_of_key(frame):  # The rest is `env` and `settings`, which are not compared.
            return Requested("use a key of its pool")
        return Requested(f"request {subtype}", frame.get("request"))

    def question_in(self, frame: JsonObject) -> Asked | None:
        return Asked(_id_of(frame), _topic_of(frame["request"])) if "request" in frame else None

    def ends_turn(self, frame: JsonObject) -> bool:
        return frame.get("type") == "result"

    def pair(self, recorded: JsonObject, actual: JsonObject) -> None:
        self._requests[_id_of(recorded)] = recorded, _id_of(actual)
        if isinstance(prompt_id := recorded.get("uuid"), str) and "uuid" in actual:
            self._prompt_ids[prompt_id] = actual["uuid"]

    def to_program(self, frame: JsonObject) -> JsonObject:
        frame = self.with_new_ids(frame)
        if not _is_answer(frame) or _id_of(frame) not in self._requests:
            return frame
        request, new_id = self._requests[_id_of(frame)]
        if _subtype_of(request) == "get_usage":
            self._last_cost = frame
        return _with_id(_as_replayed(request, frame), new_id)

    def with_new_ids(self, frame: JsonObject) -> JsonObject:
        renamed: JsonObject = map_text(frame, lambda text: self._prompt_ids.get(text, text))
        return renamed

    def improvise(self, request: JsonObject, due: JsonObject | None) -> list[JsonObject] | None:
        subtype = _subtype_of(request)
        if subtype == _subtype_of(due or {}):
            return None
        if subtype == "get_usage" and self._last_cost:  # How often a budget asks is its own affair.
            return [_with_id(self._last_cost, _id_of(request))]
        if subtype == "stop_task" and self.file_format == 1:
            return []  # The SDK of that time left an interrupted turn's tasks running.
        return None


def _is_answer(frame: JsonObject) -> bool:
    return frame.get("type") == "control_response"


def _id_of(frame: JsonObject) -> str:
    return str((mapping(frame.get("response")) | frame).get("request_id"))


def _with_id(answer: JsonObject, request_id: str) -> JsonObject:
    return answer | {"response": mapping(answer.get("response")) | {"request_id": request_id}}


def _subtype_of(frame: JsonObject) -> object:
    return mapping(frame.get("request")).get("subtype")


def _is_change_of_key(frame: JsonObject) -> bool:
    env = mapping(mapping(mapping(frame.get("request")).get("settings")).get("env"))
    return "ANTHROPIC_API_KEY" in env and env.get("CLAUDE_CODE_OAUTH_TOKEN") == ""


def _reply_in(frame: JsonObject) -> JsonObject:
    return mapping(mapping(frame.get("response")).get("response"))


def _topic_of(request: object) -> str | None:
    match request:
        case {"message": {"method": "tools/call", "params": {"name": name}}}:
            return f"the result of the tool {name}"
        case {"subtype": "mcp_message"}:  # The handshake of an MCP server.
            return None
        case {"subtype": "can_use_tool", "tool_name": name}:
            return f"the permission decision for {name}"
        case {"subtype": "hook_callback", "input": {"hook_event_name": event}}:
            return f"the output of a {event} hook"
    return "its answer to the CLI"


def _as_replayed(request: JsonObject, answer: JsonObject) -> JsonObject:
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


def through_the_gate(frames: list[JsonObject]) -> list[JsonObject | None]:
    """Rewrite the frames of a format 1 recording as format 2 has them. `None` drops a frame.

    In format 1 the CLI called each hook by itself, those of features too. Now it calls the gate
    once. So of the requests about one occasion the first is kept, and of their answers the last,
    which then has the effect of them all.
    """
    rewritten: list[JsonObject | None] = list(frames)
    answer_at = {_id_of(frame): at for at, frame in enumerate(frames) if _is_answer(frame)}
    for occasion in _occasions(frames):
        first = frames[occasion[0]]
        for at in occasion:
            rewritten[at] = None
        rewritten[occasion[0]] = first | {"request": first["request"] | {"callback_id": GATE}}

        asked = (_id_of(frames[at]) for at in occasion)
        answers = [answer_at[request_id] for request_id in asked if request_id in answer_at]
        if not answers:
            continue
        event = first["request"]["input"]["hook_event_name"]
        bodies = (mapping(frames[at]["response"].get("response")) for at in answers)
        body = write_output(event, combine(event, [check_output(event, each) for each in bodies]))
        for at in answers:
            rewritten[at] = None
        reply = {"subtype": "success", "request_id": _id_of(first), "response": body}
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
