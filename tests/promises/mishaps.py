"""What may go wrong in a turn, and what may happen between turns. To add either, add a row."""

from collections.abc import Callable
from dataclasses import dataclass

from claude_agent.testing import HttpError, Stop

PLACES = {
    "start": "straight after the prompt is sent",
    "reply": "in the model's reply, before its call or its answer",
    "guard": "while a PreToolUse hook judges the call",
    "callback": "while can_use_tool judges the call",
    "tool": "while the Python tool runs",
    "subagent": "in the first reply to the agent that the call starts",
}
ANYWHERE = tuple(PLACES)
UNDER_WAY = ANYWHERE[1:]


@dataclass(frozen=True)
class Mishap:
    """It strikes once. With neither `act` nor `reply`, a guard in `app.py` looks for its name."""

    weight: float
    places: tuple[str, ...]
    act: Callable | None = None
    """What the user does, given the `Player` and the `Attempt`, while that place is held."""
    reply: Callable | None = None
    """From the parts of the reply that was due, to those that are sent."""
    needs: tuple[str, ...] = ()
    only_at_answer: bool = False


IN_REPLIES = ("reply", "subagent")
MISHAPS = {
    "interrupt": Mishap(4, ANYWHERE, act=lambda player, attempt: player.interrupt(attempt)),
    "cancel": Mishap(3, ANYWHERE, act=lambda player, attempt: player.cancel(attempt)),
    "steer": Mishap(3, ANYWHERE, act=lambda player, attempt: player.steer(attempt)),
    "killed CLI": Mishap(2.5, UNDER_WAY, act=lambda player, attempt: player.kill(attempt)),
    "earlier work ends": Mishap(
        6,
        UNDER_WAY,
        act=lambda player, attempt: player.let_earlier_work_end(attempt),
        needs=("client", "subagents", "background"),
    ),
    "429": Mishap(2.5, IN_REPLIES, reply=lambda parts: [HttpError(429, retry_after=0.01)]),
    "no credit": Mishap(
        1.5,
        ("reply",),
        reply=lambda parts: [HttpError(400, "Your credit balance is too low to access the API.")],
        needs=("keys",),
    ),
    "cut stream": Mishap(2, IN_REPLIES, reply=lambda parts: [*parts, Stop("cut")]),
    "overloaded stream": Mishap(
        1, IN_REPLIES, reply=lambda parts: [*parts, HttpError(529, mid_stream=True)]
    ),
    "max_tokens": Mishap(
        1,
        ("reply",),
        reply=lambda parts: ["To begin: ", Stop("max_tokens")],
        needs=("asks for the rest",),
        only_at_answer=True,
    ),
    "max_tokens, at the last word": Mishap(
        1,
        ("reply",),
        reply=lambda parts: [*parts, Stop("max_tokens")],
        needs=("does not ask for the rest",),
    ),
    "max_tokens, at the answer's last word": Mishap(
        1,
        ("reply",),
        reply=lambda parts: [*parts, Stop("max_tokens")],
        needs=("ends the turn, even in a call",),
        only_at_answer=True,
    ),
    "stall": Mishap(
        8, ("reply",), reply=lambda parts: [*parts, Stop("stall")], needs=("idle timeout",)
    ),
    "guard raises": Mishap(3, ("guard", "callback")),
    "denied answer": Mishap(5, ("guard",), needs=("typed output", "hooks"), only_at_answer=True),
}


@dataclass(frozen=True)
class Interlude:
    """Something that happens to a client between two turns."""

    chance: float
    act: Callable
    """It is given the `Player`."""
    needs: tuple[str, ...] = ()
    forbids: tuple[str, ...] = ()
    """The steps that may not run on this client from then on."""


DENY_WRITE = {"settings": {"permissions": {"deny": ["Write"]}}}
INTERLUDES = {
    "a stricter mode": Interlude(
        0.1, lambda player: player.client.set_permission_mode("dontAsk"), forbids=("write",)
    ),
    "a deny rule in settings": Interlude(
        0.06,
        lambda player: player.client.control_request("apply_flag_settings", DENY_WRITE),
        needs=("can apply_flag_settings",),
        forbids=("write",),
    ),
    "removing the server": Interlude(
        0.15,
        lambda player: player.client.set_mcp_servers({}),
        ("server", "can mcp_set_servers"),
        forbids=("lookup",),
    ),
    "a crash": Interlude(0.08, lambda player: player.crash()),
}
