"""Holds calls for a person, and lets one through once its approval has been claimed."""

from __future__ import annotations

import difflib
from collections.abc import Awaitable, Callable
from fnmatch import fnmatchcase
from typing import Any

import anyio

from .._base.errors import ApprovalError, SessionStoreError, invalid
from .._base.json import JsonObject
from .._base.log import log
from .._options.options import Options
from .._options.resolve import python_tools
from .._protocol.reports import Request
from .._records.ledger import ApprovalStatus, Ledger
from .._rules.names import BUILT_IN, LOCAL_PREFIX
from .._session.run import Run
from .._session.session import Session
from .._types.approval import PendingApproval
from .._types.decisions import Decision, denial
from .._types.hooks import HookMatcher
from .._types.result import ResultMessage, TerminationReason
from .held import DEFER, HeldCallLayer, checked_for_held_call, mark, refused_by_old_clis
from .mirror import MirrorLayer

_SAME_TOOL = {"Agent": "Task", "Task": "Agent"}
_CANNOT_WAIT = (
    "This call needs a person's approval, which only the main conversation can wait for while "
    "it answers a prompt. It did not run. Report that, so that it can be made from there."
)
_NOT_TAKEN_UP = (
    "The CLI did not take up the call, so it did not run and the approval has failed. Resume the "
    "session with a new prompt, and with the tools that it had."
)
_CLAIMED: dict[ApprovalStatus, str] = {
    "running": "is being carried out by another caller",
    "done": "has already been decided",
    "abandoned": "was dropped, because the session went on without it",
    "failed": (
        "failed after it was claimed, so its tool may or may not have run. It is never tried "
        "again: check the effect, then resume the session with a new prompt"
    ),
}


class ApprovalLayer(HeldCallLayer):
    def __init__(self, options: Options, mirror: MirrorLayer) -> None:
        if rule := next((rule for rule in options.require_approval if "(" in rule), None):
            raise invalid("require_approval", f"takes names of tools, and no rule such as {rule!r}")
        assert options.session_store is not None
        self._decided: tuple[PendingApproval, Decision] | None = None
        self._store = options.session_store
        self._rules = list(options.require_approval)
        self._mirror = mirror
        self._answers: dict[str, JsonObject] = {}
        """The claimed decision, until the CLI asks for it."""
        self._approved: tuple[str, JsonObject] | None = None
        """The id and the input of the call that was let through."""
        self._claimed: Ledger | None = None
        self._showing_life = anyio.CancelScope()
        self._waiting: Ledger | None = None
        """The approval that a new prompt would abandon."""
        self._seen_pending = False
        """Whether this session's conversation dates from before anyone claimed that approval."""

    def carry_out(self, pending: PendingApproval, decision: Decision) -> None:
        """Before `open`, make this the session that claims an approval."""
        self._decided = pending, decision
        self._mirror.deciding = True

    async def open(self, session: Session, options: Options) -> Options:
        self._session = session
        _refuse_near_misses(options)
        if self._decided is not None:
            await self._claim(*self._decided, options)
        elif self._mirror.deferred is not None:
            self._waiting = Ledger(self._store, *self._mirror.deferred)
            self._seen_pending = not await self._waiting.is_claimed()
        self.starting = self._decided is not None or options.fork_session
        if self.starting or self._rules:
            options = options._with_hook("PreToolUse", HookMatcher(hooks=[self._guard]))
        if self._needs_approval("Bash"):
            options = options._with_hook("PreSkillShellCommand", HookMatcher(hooks=[_refuse]))
        if self._decided is not None:
            return refused_by_old_clis(options)
        return await checked_for_held_call(options) if options.fork_session else options

    async def around_turn(
        self, run: Run, proceed: Callable[[], Awaitable[ResultMessage]]
    ) -> ResultMessage:
        if self._waiting is not None and not run.stopping:
            if not await self._waiting.claim("abandon") and self._seen_pending:
                raise ApprovalError(
                    "The pending call was decided elsewhere, so this client's conversation is "
                    "out of date. Go on in a new client, with Options(resume=session_id)."
                )
            self._waiting = None
        if self._answers:
            self._session.tasks.start_soon(self._expect_call)
        result = await proceed()
        if result.termination_reason is TerminationReason.AWAITING_APPROVAL:
            await self._hold(result)
        if self._claimed is not None:
            stopped = result.termination_reason is TerminationReason.INTERRUPTED
            if self._answers and not stopped and run.error is None:
                run.error = ApprovalError(_NOT_TAKEN_UP)
            await self._mirror.flush_for(run)  # Whoever sees "done" may go on from the transcript.
            await self._settle("failed" if self._answers or stopped else "done")
        return result

    async def around_request(
        self, request: Request, proceed: Callable[[], Awaitable[JsonObject]]
    ) -> JsonObject:
        answer = await proceed()
        if self._approved is not None and request.subtype == "hook_callback":
            # The CLI takes the input of whichever hook answers last. Only the person's may run.
            call_id, approved = self._approved
            specific = answer.get("hookSpecificOutput", {})
            if "updatedInput" in specific and request.body.get("tool_use_id") == call_id:
                return answer | {"hookSpecificOutput": specific | {"updatedInput": approved}}
        return answer

    async def aclose(self) -> None:
        with anyio.move_on_after(5):
            await self._settle("failed")

    async def _guard(self, call: Any) -> JsonObject | None:
        if self.starting:  # Only a call that an earlier process deferred comes this early.
            return self._answers.pop(call.tool_use_id, DEFER)
        if not self._needs_approval(call.tool_name):
            return None
        if call.agent_id or self._session.turns.current is None:
            return denial(_CANNOT_WAIT)
        if self._session.options.spawn is None:
            mark(call)
        return DEFER

    def _needs_approval(self, tool: str) -> bool:
        if tool == "StructuredOutput":  # The answer itself, which a pattern does not mean.
            return tool in self._rules
        names = [tool, _SAME_TOOL.get(tool, tool)]
        if tool.startswith("mcp__"):  # A rule may name the server, or the tool without it.
            parts = tool.split("__")
            for cut in range(2, len(parts)):
                names += "__".join(parts[:cut]), "__".join(parts[cut:])
        return any(fnmatchcase(name, rule) for name in names for rule in self._rules)

    async def _hold(self, result: ResultMessage) -> None:
        call = result.deferred_tool_use or {}
        pending = PendingApproval(
            session_id=str(result.session_id),
            tool_use_id=call["id"],
            tool_name=call["name"],
            tool_input=call["input"],
        )
        self._waiting = Ledger(self._store, pending.session_id, pending.tool_use_id)
        self._seen_pending = True
        await self._waiting.open(pending.model_dump(), self._rules)
        await self._mirror.flush()
        result.pending = pending

    async def _claim(self, pending: PendingApproval, decision: Decision, options: Options) -> None:
        ledger = Ledger(self._store, pending.session_id, pending.tool_use_id)
        request = await ledger.request()
        if request["pending"] != pending.model_dump():
            raise ApprovalError(
                "This is not the call that awaits approval. Pass it unchanged; to run it with "
                "another input, use Approve(updated_input=...)."
            )
        offered = [LOCAL_PREFIX + tool.name for tool in python_tools(options)]
        if pending.tool_name.startswith(LOCAL_PREFIX) and pending.tool_name not in offered:
            raise invalid("tools", f"must hold {pending.tool_name}, whose call is pending")
        answer = decision._answer(pending)
        current = self._mirror.deferred == (pending.session_id, pending.tool_use_id)
        kind = type(decision).__name__.lower()
        if not current:  # The CLI may have gone on by itself, which claims nothing.
            await ledger.claim("abandon")
        if not current or not await ledger.claim(kind, **decision.model_dump()):
            reason = _CLAIMED[await ledger.status()]
            raise ApprovalError(f"The approval of this {pending.tool_name} call {reason}.")
        self._claimed, self._answers = ledger, {pending.tool_use_id: answer}
        if (approved := answer["hookSpecificOutput"].get("updatedInput")) is not None:
            self._approved = pending.tool_use_id, approved
        # The turn goes on under the rules that it began with, whatever the new options say.
        self._rules = list(dict.fromkeys([*self._rules, *request["require_approval"]]))
        self._session.tasks.start_soon(self._show_life, ledger)

    async def _expect_call(self) -> None:
        """A CLI that finds no deferred call says nothing, and would wait for a prompt for ever."""
        await anyio.sleep(self._session.options.control_timeout)
        if self._answers:
            self._session.turns.fail(ApprovalError(_NOT_TAKEN_UP))

    async def _show_life(self, ledger: Ledger) -> None:
        with self._showing_life:
            await ledger.show_life()

    async def _settle(self, status: ApprovalStatus) -> None:
        ledger, self._claimed = self._claimed, None
        if ledger is not None:
            try:
                await ledger.close(status)
            except SessionStoreError:
                log.exception("The outcome of an approval was not stored, so it counts as failed")
            self._showing_life.cancel()


def _refuse_near_misses(options: Options) -> None:
    """A misspelt name guards nothing. The names of a server's tools are not known yet."""
    known = [*BUILT_IN, *(tool.name for tool in python_tools(options))]
    for rule in options.require_approval:
        name = rule.removeprefix(LOCAL_PREFIX)
        if name in known or "*" in name or (options.mcp_servers and name == rule):
            continue
        if close := difflib.get_close_matches(name, known, n=1, cutoff=0.8):
            message = f"no tool is named {rule!r}; did you mean {close[0]!r}?"
            raise invalid("require_approval", message)


async def _refuse(call: Any) -> JsonObject:
    return denial("A skill's shell command cannot wait for the approval that Bash needs.")
