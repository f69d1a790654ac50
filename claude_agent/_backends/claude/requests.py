"""Claude Code's control requests as typed requests, and our answers as its replies."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING

from ..._base.json import JsonObject, mapping, text_or_none
from ..._base.log import log
from ..._protocol import requests as r
from ..._protocol.hook_requests import hook_request
from ..._protocol.setup import Setup
from ..._types.capabilities import Capabilities
from ..._types.interaction import ElicitationRequest, ElicitationResult, UserDialogRequest
from ..._types.permissions import PermissionResultAllow, PermissionResultDeny
from .replacing import reshape

if TYPE_CHECKING:
    from ...hooks import HookOutput

_NO_RESULT = {"jsonrpc": "2.0", "id": 0, "result": {}}


def decode(request_id: str, body: JsonObject) -> r.Request | None:
    """`None` is for a kind of request that we do not know."""
    match body.get("subtype"):
        case "can_use_tool":
            return r.PermissionAsked.of(request_id, body)
        case "mcp_message":
            message = mapping(body.get("message"))
            meta = mapping(mapping(message.get("params")).get("_meta"))
            call_id = text_or_none(meta.get("claudecode/toolUseId"))
            return r.McpMessage.of(request_id, str(body.get("server_name")), message, call_id)
        case "hook_callback":
            hook_id, call_id = str(body.get("callback_id")), text_or_none(body.get("tool_use_id"))
            request = hook_request(request_id, hook_id, mapping(body.get("input")), call_id)
            if isinstance(request, r.ResultCheck):
                request.reshape = partial(reshape, request.tool, request.output)
            return request
        case "elicitation":
            return r.InputWanted(id=request_id, question=ElicitationRequest._from_wire(body))
        case "request_user_dialog":
            return r.DialogWanted(id=request_id, dialog=UserDialogRequest._from_wire(body))
    return None


def encode(request: r.Request, answer: r.Answer, setup: Setup, can: Capabilities) -> JsonObject:
    if isinstance(answer, r.McpReply):
        # The CLI waits for a reply even to a notification.
        return {"mcp_response": answer.message or _NO_RESULT}
    if isinstance(answer, PermissionResultAllow):
        assert request.call is not None
        if answer.updated_input is None and answer.updated_permissions is None:
            wire: JsonObject = {"behavior": "allow"}  # The usual answer, which needs no serializer.
        else:
            wire = answer._to_wire()
        wire.setdefault("updatedInput", request.call.input)  # Older CLIs run no tool without it.
        if setup.rules and answer.updated_permissions:
            wire["updatedPermissions"][:0] = _removals_of_restored_rules(answer, setup)
        return wire
    if isinstance(answer, PermissionResultDeny | ElicitationResult):
        return answer._to_wire()
    if isinstance(answer, r.DialogReply):
        if answer.result is None:
            return {"behavior": "cancelled"}
        return {"behavior": "completed", "result": answer.result}
    assert isinstance(request, r.HookRequest) and not isinstance(answer, r.TimeUp)
    return _hook_reply(request.event, answer, can)


def _hook_reply(event: str, output: HookOutput, can: Capabilities) -> JsonObject:
    from ...hooks._wire import write_output

    reply = write_output(event, output)
    specific = reply.get("hookSpecificOutput", {})
    decision = specific.get("permissionDecision")
    if decision in ("ask", "defer") and decision not in can:  # It would simply run the call.
        reason = f"A hook answered {decision!r}, which CLI {can.cli_version} does not support."
        log.error("%s The call was denied.", reason)
        specific |= {"permissionDecision": "deny", "permissionDecisionReason": reason}
    return reply


def _removals_of_restored_rules(answer: PermissionResultAllow, setup: Setup) -> list[JsonObject]:
    """A session's rule from an earlier process is now a flag's, and must be removed as one."""
    removals = []
    for update in answer.updated_permissions or ():
        restored = setup.rules.get(update.behavior or "", [])
        if update.type == "removeRules":
            restored = [rule for rule in restored if rule in (update.rules or ())]
        if restored and update.type != "addRules" and update.destination == "session":
            changes = {"type": "removeRules", "rules": restored, "destination": "cliArg"}
            removals.append(update.model_copy(update=changes)._to_wire())
    return removals
