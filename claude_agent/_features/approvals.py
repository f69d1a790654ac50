"""Holds calls for a person, and lets one through once its approval has been claimed.

Holding a call ends the turn, with the call marked as pending in the transcript. This feature then
writes a request to the store. To carry out a decision, a later session claims that request, which
only one can do, and resumes the transcript. The CLI asks the gate about the call again as it
starts, and this time gets the person's decision.

The feature wraps the store's, so a turn's transcript is stored before its approval is recorded as
pending or as done. Whoever sees either can go on from the transcript.
"""

from __future__ import annotations

import copy
import difflib
import os

import anyio

from .._base.calls import call_within
from .._base.errors import ApprovalError, SessionStoreError, invalid
from .._base.json import JsonObject
from .._base.log import log
from .._base.shapes import MismatchError, with_exact_integers
from .._history.held import mark
from .._history.transcript import held_call, is_approval_of
from .._options.mcp import hosted
from .._options.options import Options
from .._options.resolve import python_tools, servers_of
from .._protocol.decisions import meaning_of
from .._protocol.feature import Feature, Host, Outcome, Proceed, TurnView
from .._protocol.reports import Report
from .._protocol.verdicts import Allow, Checkpoint, Deny, Hold, ToolUse, Verdict
from .._records.ledger import ApprovalStatus, Ledger
from .._records.retrying import Retrying
from .._records.store import SessionStore
from .._rules.matching import names_tool
from .._rules.names import BUILT_IN, LOCAL_PREFIX, OUTPUT_TOOL, QUESTION_TOOL, name_in, rule_parts
from .._rules.rules import Rules
from .._rules.shell import entering_folder
from .._tools.server import SdkMcpServer
from .._types.approval import PendingApproval
from .._types.decisions import Decision
from .._types.messages import SystemMessage
from .._types.result import ResultMessage, TerminationReason

_A_FUNCTION = "(function)"
"""Stands for the functions in `require_approval` in a stored request, which cannot hold them."""
_CANNOT_WAIT = (
    "This call needs a person's approval, which only the main conversation can wait for while "
    "it answers a prompt. It did not run. Report that, so that it can be made from there."
)
_NOT_TAKEN_UP = (
    "The CLI did not take up the call, so it did not run and the approval has failed. Resume the "
    "session with a new prompt, and with the tools that it had."
)
_WHY_UNAVAILABLE: dict[ApprovalStatus, str] = {
    "running": "is being carried out by another caller",
    "done": "has already been decided",
    "abandoned": "was dropped, because the session went on without it",
    "failed": (
        "failed after it was claimed, so its tool may or may not have run. It is never tried "
        "again: check the effect, then resume the session with a new prompt"
    ),
}


class _Claim:
    """An approval that this session has won the right to carry out."""

    def __init__(self, ledger: Ledger, verdict: Allow | Deny, outcome: Outcome) -> None:
        self.ledger = ledger
        self.verdict = verdict
        self.outcome = outcome
        self.taken_up = False
        """Whether the CLI has asked about the call."""
        self.heartbeat = anyio.CancelScope()


class ApprovalsFeature(Feature):
    """`decided` makes this the session that carries out a decision.

    In a replay no CLI has a transcript, so no call is marked beside one.
    """

    option = "require_approval"

    def __init__(
        self,
        store: SessionStore,
        options: Options,
        decided: tuple[PendingApproval, Decision] | None,
        *,
        is_replay: bool = False,
    ) -> None:
        _refuse_near_misses(options)
        self._is_replay = is_replay
        self._store = store
        self._functions = [item for item in options.require_approval if callable(item)]
        self._use_patterns([item for item in options.require_approval if isinstance(item, str)])
        self._decided = decided
        self._claim: _Claim | None = None
        self._starting = decided is not None
        """Whether the CLI has yet to get past the held call that it begins with."""
        self._root = ""
        """The folder that the shell starts in, which is where it is at the first call."""
        self._held_inputs: dict[str | None, JsonObject] = {}
        """The input of each call that this turn has held, as all the guards have left it."""
        self._pending_ledger: Ledger | None = None
        """The approval that the conversation stands at, and that a new prompt would abandon."""
        self._loaded_before_claim = False
        """Whether this session's conversation dates from before anyone claimed that approval."""

    async def open(self, host: Host, options: Options) -> Options:
        self._host = host
        host.approvals = self
        if options.policy is not None:
            # A policy may hold a call. Only the first call tells which folder the shell starts in.
            self.checkpoints = frozenset({Checkpoint.TOOL})
        if self._patterns or self._functions or self._decided is not None:
            self.checkpoints = frozenset({Checkpoint.TOOL})
            self.needs = frozenset({"require_approval"})
        if self._decided is not None:
            # Whoever has claimed it may hold the session's lease, which is not worth waiting for.
            pending = self._decided[0]
            ledger = Ledger(self._store, pending.session_id, pending.tool_use_id)
            if await ledger.is_claimed():
                raise await _unavailable(pending, ledger)
            if pending.tool_name == QUESTION_TOOL:
                # With no `on_question`, the CLI has that tool only if this option names it.
                return options._with(require_approval=(*options.require_approval, QUESTION_TOOL))
        return options

    async def before_launch(self, options: Options) -> None:
        """By now the store's feature has loaded the session, and has set `held_call`."""
        if self._decided is not None:
            await self._claim_approval(*self._decided, options)
        elif self._host.held_call is not None:
            self._pending_ledger = Ledger(self._store, *self._host.held_call)
            self._loaded_before_claim = not await self._pending_ledger.is_claimed()

    async def around_turn(self, turn: TurnView, proceed: Proceed[ResultMessage]) -> ResultMessage:
        if self._pending_ledger is not None and not turn.stopping:
            await self._abandon(self._pending_ledger)
        if self._claim is not None:
            self._host.spawn(self._fail_if_never_asked)
        self._held_inputs.clear()
        result = await proceed()
        if result.termination_reason is TerminationReason.AWAITING_APPROVAL:
            await self._record_pending(result, turn)
        if self._claim is not None:
            stopped = result.termination_reason is TerminationReason.INTERRUPTED
            if not self._claim.taken_up and not stopped and turn.error is None:
                turn.error = ApprovalError(_NOT_TAKEN_UP)
            await self._settle("done" if self._claim.taken_up and not stopped else "failed")
        return result

    async def before_tool(self, call: ToolUse, turn: TurnView | None) -> Verdict | None:
        self._root = self._root or call.folder
        if self._starting and not call.in_skill:
            # The CLI asks as it starts, and must not go on before it has the session's changes.
            await self._host.ready()
            return self._verdict_at_start(call, turn)
        if not await self._needs_approval(call):
            return None
        return self.hold(call, turn)

    def is_decided(self, call: ToolUse) -> bool:
        return self._starting and not call.in_skill

    def hold(self, call: ToolUse, turn: TurnView | None) -> Verdict:
        if call.in_skill:
            return Deny("A skill's shell command cannot wait for the approval that Bash needs.")
        if call.agent_id or turn is None or turn.finished:
            return Deny(_CANNOT_WAIT)
        if (schema := _hosted_schema(call.name, self._host.options)) is not None:
            try:
                with_exact_integers(call.input, schema)
            except MismatchError as error:  # The tool would refuse it, but only once approved.
                return Deny(f"Invalid arguments for {call.name}:{error}")
        runs_here = self._host.options.spawn is None and not self._is_replay
        if self._host.backend.keeps_transcripts and runs_here:
            mark(call.transcript, call.id)
        # The process that runs it has a new shell. The person sees the `cd` that makes up for that.
        self._held_inputs[call.id] = entering_folder(call.name, call.input, call.folder, self._root)
        return Hold()

    def observe(self, report: Report, turn: TurnView | None) -> None:
        if isinstance(report, SystemMessage) and report._opens_turn:
            self._starting = False

    async def aclose(self) -> None:
        with anyio.move_on_after(5):
            await self._settle("failed")

    # Which calls are held.

    def _use_patterns(self, patterns: list[str]) -> None:
        # A bare name means that tool alone. To the engine, `Edit` would mean `Write` too.
        self._patterns = list(dict.fromkeys(patterns))
        self._names = [name_in(rule) for rule in patterns if rule_parts(rule)[1] is None]
        self._rules = Rules(ask=[rule for rule in patterns if rule_parts(rule)[1] is not None])

    async def _needs_approval(self, call: ToolUse) -> bool:
        """If this raises, the gate denies the call."""
        if names_tool(self._names, call.name):
            return True
        options = self._host.options
        if len(self._names) < len(self._patterns):
            root, home = os.fspath(options.cwd or self._root), options.env.get("HOME")
            ruling = self._rules.judge(call.name, call.input, root=root, cwd=call.folder, home=home)
            if ruling.decision or not ruling.understood:
                return True
        for function in self._functions if call.name != OUTPUT_TOOL else ():
            name, arguments = call.name.removeprefix(LOCAL_PREFIX), copy.deepcopy(call.input)
            answer = await call_within(options.callback_timeout, function, name, arguments)
            if not isinstance(answer, bool):
                raise TypeError(f"A function in require_approval returned {answer!r}, not a bool.")
            if answer:
                return True
        return False

    # Holding a call.

    async def _record_pending(self, result: ResultMessage, turn: TurnView) -> None:
        call = result.deferred_tool_use or {}
        # The CLI reports the model's own input, even if a hook has changed it.
        call["input"] = self._held_inputs.get(call["id"], call["input"])
        if isinstance(turn.error, SessionStoreError):
            return  # Without its transcript, no decision could be carried out.
        session_id = str(result.session_id)
        try:
            pending = PendingApproval(
                session_id=session_id,
                tool_use_id=await self._stored_approval_id(session_id) or call["id"],
                tool_name=call["name"],
                tool_input=call["input"],
            )
            self._pending_ledger = Ledger(self._store, session_id, pending.tool_use_id)
            self._loaded_before_claim = True
            changes = self._host.save_changes()
            patterns = [*self._patterns, _A_FUNCTION] if self._functions else self._patterns
            await self._pending_ledger.open(pending.model_dump(), patterns, changes)
        except SessionStoreError as error:
            turn.error = turn.error or error
            return
        result.pending = pending
        turn.narrator.approval_asked(ToolUse(call["id"], call["name"], call["input"]))

    async def _stored_approval_id(self, session_id: str) -> str | None:
        """Whoever decides will work the id out from the store, so it is done the same way here."""
        entries = await Retrying(self._store).load_packed(session_id)
        held = await anyio.to_thread.run_sync(held_call, entries)
        return held.approval_id if held else None

    async def _abandon(self, pending: Ledger) -> None:
        if not await pending.claim("abandon") and self._loaded_before_claim:
            raise ApprovalError(
                "The pending call was decided elsewhere, so this client's conversation is "
                "out of date. Go on in a new client, with Options(resume=session_id)."
            )
        self._pending_ledger = None

    # Carrying out a decision.

    async def _claim_approval(
        self, pending: PendingApproval, decision: Decision, options: Options
    ) -> None:
        """A claim can never be taken back, so all that can be checked is checked before it."""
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
        if _A_FUNCTION in request["require_approval"] and not self._functions:
            raise invalid("require_approval", "must have the function that the turn began with")
        claim = _Claim(ledger, *meaning_of(decision, pending))
        self._host.restore_changes(request.get("changes", {}))

        is_current = self._host.held_call == (pending.session_id, pending.tool_use_id)
        if not is_current:  # The CLI may have gone on by itself, which claims nothing.
            await ledger.claim("abandon")
        kind = type(decision).__name__.lower()
        if not is_current or not await ledger.claim(kind, **decision.model_dump()):
            raise await _unavailable(pending, ledger)
        self._claim = claim
        # The turn goes on under the patterns that it began with, whatever the new options say.
        stored = (pattern for pattern in request["require_approval"] if pattern != _A_FUNCTION)
        self._use_patterns([*self._patterns, *stored])
        self._host.spawn(self._send_heartbeats)

    def _verdict_at_start(self, call: ToolUse, turn: TurnView | None) -> Verdict:
        """Only a call that an earlier process held comes before the first turn opens."""
        claim = self._claim
        if claim is None or not is_approval_of(claim.ledger.tool_use_id, call.id):
            return Hold()
        if not claim.taken_up and turn is not None:
            turn.narrator.answered(call, str(call.id), claim.outcome)
        claim.taken_up = True
        return claim.verdict

    async def _fail_if_never_asked(self) -> None:
        """A CLI that finds no held call says nothing, and would wait for a prompt for ever."""
        await anyio.sleep(self._host.options.control_timeout)
        if self._claim is not None and not self._claim.taken_up:
            self._host.fail(ApprovalError(_NOT_TAKEN_UP))

    async def _send_heartbeats(self) -> None:
        if self._claim is not None:
            with self._claim.heartbeat:
                await self._claim.ledger.show_life()

    async def _settle(self, status: ApprovalStatus) -> None:
        claim, self._claim = self._claim, None
        if claim is not None:
            try:
                await claim.ledger.close(status)
            except SessionStoreError:
                log.exception("The outcome of an approval was not stored, so it counts as failed")
            claim.heartbeat.cancel()


async def _unavailable(pending: PendingApproval, ledger: Ledger) -> ApprovalError:
    reason = _WHY_UNAVAILABLE[await ledger.status()]
    return ApprovalError(f"The approval of this {pending.tool_name} call {reason}.")


def _hosted_schema(tool: str, options: Options) -> JsonObject | None:
    """The schema of a tool in this process, which is empty if only its server knows it."""
    for name, server in hosted(servers_of(options)).items():
        if tool.startswith(prefix := f"mcp__{name}__"):
            for own in server.tools if isinstance(server, SdkMcpServer) else ():
                if prefix + own.name == tool:
                    return own.input_schema
            return {}
    return None


def _refuse_near_misses(options: Options) -> None:
    """A misspelt name guards nothing. The names of a server's tools are not known yet.

    `Options` cannot check this when it is built, since an `Agent` may still add the tool.
    """
    known = [*BUILT_IN, *(tool.name for tool in python_tools(options))]
    known += options.memory._tool_names if options.memory else ()
    for pattern in options.require_approval:
        if not isinstance(pattern, str) or "(" in pattern:
            continue
        name = pattern.removeprefix(LOCAL_PREFIX)
        if name in known or "*" in name or (options.mcp_servers and name == pattern):
            continue
        if close := difflib.get_close_matches(name, known, n=1, cutoff=0.8):
            message = f"no tool is named {pattern!r}; did you mean {close[0]!r}?"
            raise invalid("require_approval", message)
