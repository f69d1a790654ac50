"""One attempt at a turn, which an earlier attempt may have begun or even finished.

Two records in the session's store tell which. `begun` holds the transcript's length before the
first attempt, and `outcome` how the turn ended. Each is written once.
"""

from __future__ import annotations

import os
from contextlib import suppress
from dataclasses import asdict
from functools import partial
from typing import Any

from temporalio.exceptions import ApplicationError

from .._api.approvals import resume_approval
from .._api.query import query
from .._api.turn import Turn
from .._base.calls import call
from .._base.errors import SessionNotFoundError, TimeoutError
from .._base.json import JsonObject
from .._history.local import delete_session
from .._history.transcript import Transcript
from .._history.transfer import import_session_to_store
from .._options.environment import config_dir_of
from .._options.options import Options
from .._records.ledger import Ledger
from .._records.records import Records
from .._records.retrying import Retrying
from .._types.approval import PendingApproval
from .._types.decisions import Approve, Reject, Respond
from .._types.result import TerminationReason
from ..stores import History
from ._data import Decision, PendingCall, TurnOutcome, TurnRequest

_FORMAT = 1
_GO_ON = (
    "A fault outside this conversation cut it off; nobody asked you to stop. Go on with the task "
    "from where it stands. Do not repeat a tool call that has its result. A call that has none, "
    "or is reported as cut short or not run, may have taken effect all the same: check first."
)


class Attempt:
    def __init__(self, request: TurnRequest, options: Options, output_type: Any) -> None:
        assert options.session_store is not None
        self._request = request
        self._session_id = request.session_id
        self._options = options
        self._output_type = output_type
        self._store = options.session_store
        self._records = Records(self._store, self._session_id, "turn", request.turn_id, _FORMAT)

    async def run(self) -> TurnOutcome:
        if (record := await self._records.read("outcome")) is None:
            record = await self._records.write("outcome", outcome=asdict(await self._play()))
        fields = record["outcome"]
        pending = fields["pending"] and PendingCall(**fields["pending"])
        reason = TerminationReason(fields["termination_reason"])
        return TurnOutcome(**fields | {"termination_reason": reason, "pending": pending})

    async def _play(self) -> TurnOutcome:
        transcript, begun = await self._transcript(), await self._records.read("begun")
        decision = self._request.decision
        if decision is not None:
            pending = await self._pending(decision.tool_use_id)
            undecided = await pending.status(self._store) == "pending"
            if undecided:
                await self._records.write("begun", length=len(transcript.nodes))
            if undecided or begun is None:  # If another has decided it, this says so.
                resume = partial(resume_approval, output_type=self._output_type)
                return await self._finish(resume(pending, _verdict(decision), self._options))
        elif begun is None or not _has_prompt(transcript.nodes[begun["length"] :]):
            await self._records.write("begun", length=len(transcript.nodes))
            return await self._ask(str(self._request.prompt), transcript)

        # An earlier attempt has got some way. It may have stopped at a call, and not told of it.
        if held := await History(self._store).get_pending_approval(self._session_id):
            reason = TerminationReason.AWAITING_APPROVAL
            return TurnOutcome(self._session_id, reason, pending=_call_of(held))
        return await self._ask(_GO_ON + _reminder(decision), transcript)

    async def _ask(self, prompt: str, transcript: Transcript) -> TurnOutcome:
        session = {"resume" if transcript.nodes else "session_id": self._session_id}
        options = self._options.replace(**session)
        return await self._finish(query(prompt, options, output_type=self._output_type))

    async def _finish(self, turn: Turn[Any]) -> TurnOutcome:
        try:
            result = await turn.result()
        except TimeoutError as error:
            if turn._state.result is None:  # The CLI did not answer, and another may.
                raise
            # `turn_timeout` stopped it. A retry would tell the model to go on.
            said = "The turn ran past turn_timeout, and was stopped."
            raise ApplicationError(said, type=type(error).__name__, non_retryable=True) from None
        finally:
            await turn.aclose()  # Even if cancelled: the next turn needs the whole transcript.
        return TurnOutcome(
            self._session_id,
            result.termination_reason,
            result=result.result,
            structured_output=result.structured_output,
            cost_usd=result.cost_usd,
            pending=_call_of(result.pending) if result.pending else None,
        )

    async def _transcript(self) -> Transcript:
        if (stored := Transcript(await Retrying(self._store).load(self._session_id))).nodes:
            return stored
        # A first attempt that died on this machine may have left a file that the store never
        # got. The CLI would refuse to begin a session with that id again.
        cwd = self._options.cwd or os.getcwd()
        local: dict[str, Any] = {"directory": cwd, "config_dir": config_dir_of(self._options, cwd)}
        with suppress(SessionNotFoundError):
            await import_session_to_store(self._session_id, self._store, **local)
            stored = Transcript(await Retrying(self._store).load(self._session_id))
            if not stored.nodes:  # It holds no conversation.
                await call(delete_session, self._session_id, **local)
        return stored

    async def _pending(self, tool_use_id: str) -> PendingApproval:
        request = await Ledger(self._store, self._session_id, tool_use_id).request()
        return PendingApproval(**request["pending"])


def _has_prompt(nodes: list[JsonObject]) -> bool:
    said = (node for node in nodes if node.get("type") == "user" and not node.get("isMeta"))
    return any("toolUseResult" not in node for node in said)


def _call_of(pending: PendingApproval) -> PendingCall:
    return PendingCall(pending.tool_use_id, pending.tool_name, pending.tool_input)


def _verdict(decision: Decision) -> Approve | Reject | Respond:
    if decision.action == "approve":
        return Approve(updated_input=decision.updated_input)
    return Reject(decision.text) if decision.action == "reject" else Respond(decision.text)


def _reminder(decision: Decision | None) -> str:
    """What was decided, since the transcript may have lost it."""
    if decision is None:
        return ""
    said = {
        "approve": "approved the call that was waiting, so it may have run.",
        "reject": "rejected the call that was waiting, so it did not run.",
        "respond": "answered in place of the call that was waiting. Use this as its result:",
    }
    return f"\nA person {said[decision.action]} {decision.text}".rstrip()
