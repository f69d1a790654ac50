"""One attempt at a turn, which an earlier attempt may have begun or even finished.

Two records in the session's store tell which. `begun` holds the transcript's length before the
first attempt, and `outcome` how the turn ended. Each is written once. A worker may die after the
turn's end and before `outcome` is written, so without that record the transcript is read too.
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
from .._api.sessions import delete_session, import_session_to_store
from .._api.turn import Turn
from .._backends import backend_for
from .._backends.claude.settings import resolve_settings
from .._base.calls import call
from .._base.errors import APIError, OptionsValidationError, SessionNotFoundError, TimeoutError
from .._base.json import JsonObject, mapping
from .._features.output import OutputFeature
from .._history.transcript import Transcript
from .._options.environment import config_dir_of
from .._options.options import Options
from .._records.lease import StoreLease
from .._records.ledger import Ledger
from .._records.records import Records
from .._records.retrying import Retrying
from .._records.store import has_leases
from .._session.turn import TurnState
from .._types.approval import PendingApproval
from .._types.decisions import Approve, Reject, Respond
from .._types.result import ResultMessage, TerminationReason
from ..stores import History
from ._data import Decision, PendingCall, TurnOutcome, TurnRequest
from ._ending import ending_of, is_prompt, is_stop_hook_summary, text_of

_FORMAT = 1
_GO_ON = (
    "A fault outside this conversation cut it off; nobody asked you to stop. Go on with the task "
    "from where it stands. Do not repeat a tool call that has its result. A call that has none, "
    "or is reported as cut short or not run, may have taken effect all the same: check first."
)
_INTERRUPTED = "[Request interrupted"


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

    async def _wait_for_other_writers(self) -> None:
        """An earlier attempt may still be running, and its transcript would then be out of date.

        Having had the lease also fences off an attempt that has only stalled.
        """
        if has_leases(self._store):
            lease = StoreLease(self._store)
            await lease.take(self._session_id)
            await lease.release()

    async def _play(self) -> TurnOutcome:
        await self._wait_for_other_writers()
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
        elif begun is None or not any(map(is_prompt, transcript.nodes[begun["length"] :])):
            await self._records.write("begun", length=len(transcript.nodes))
            return await self._ask(str(self._request.prompt), transcript)

        # An earlier attempt has got some way. It may have stopped at a call, and not told of it.
        if held := await History(self._store).get_pending_approval(self._session_id):
            reason = TerminationReason.AWAITING_APPROVAL
            return TurnOutcome(self._session_id, reason, pending=_call_of(held))
        assert begun is not None
        if (result := await self._stored_result(transcript, begun["length"])) is not None:
            return self._outcome(result)
        return await self._ask(_GO_ON + _reminder(decision), transcript)

    async def _stored_result(self, transcript: Transcript, start: int) -> ResultMessage | None:
        """The turn's result, if the transcript shows that an earlier attempt reached its end."""
        nodes = transcript.nodes[start:]
        own_prompts = 0 if self._request.prompt is None else 1
        if sum(map(_begins_a_turn, nodes)) > own_prompts:  # The last reply answers another.
            return None
        result = ending_of(nodes, has_stop_hooks=await self._has_stop_hooks(transcript))
        if result is not None and result.stop_reason == "refusal":
            raise _refused(APIError)
        if result is None or not result.success:
            return result
        if self._options.check is not None:  # A transcript does not show whether that has passed.
            return None
        if self._output_type is None and self._options.output_format is None:
            return result
        return await self._with_output(result)

    async def _has_stop_hooks(self, transcript: Transcript) -> bool:
        # A plugin's hooks show only in what they have left in the transcript.
        if self._options.hooks.get("Stop") or any(map(is_stop_hook_summary, transcript.nodes)):
            return True
        if "settings" not in backend_for(self._options.backend).capabilities_of(None):
            return False
        try:
            settings = await call(resolve_settings, self._options)
        except OptionsValidationError:
            return True
        return bool(mapping(settings.effective.get("hooks")).get("Stop"))

    async def _with_output(self, stored: ResultMessage) -> ResultMessage | None:
        """Validate and unwrap the output, as for a result that the CLI has just given."""

        async def proceed() -> ResultMessage:
            return stored

        feature = OutputFeature(self._output_type, self._options)
        result = await feature.around_turn(TurnState(_GO_ON), proceed)
        return result if result.success else None

    async def _ask(self, prompt: str, transcript: Transcript) -> TurnOutcome:
        if transcript.nodes:
            options = self._options.replace(resume=self._session_id)
        else:
            options = self._options.replace(session_id=self._session_id)
        return await self._finish(query(prompt, options, output_type=self._output_type))

    async def _finish(self, turn: Turn[Any]) -> TurnOutcome:
        try:
            result = await turn.result()
        except TimeoutError as error:
            if turn._state.result is None:  # The CLI did not answer, and another may.
                raise
            # A limit of the user's stopped it. A retry would tell the model to go on.
            said = "The turn ran past turn_timeout or idle_timeout, and was stopped."
            raise ApplicationError(said, type=type(error).__name__, non_retryable=True) from None
        except APIError as error:
            # A refusal comes with HTTP 200, so the error has no status that marks it as final.
            if turn._state.result is not None and turn._state.result.stop_reason == "refusal":
                raise _refused(type(error)) from error
            raise
        finally:
            await turn.aclose()  # Even if cancelled: the next turn needs the whole transcript.
        return self._outcome(result)

    def _outcome(self, result: ResultMessage) -> TurnOutcome:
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
        backend = self._options.backend
        if (format := backend_for(backend).transcripts()) is None:
            return stored  # The session refuses the store, by name.
        config_dir = config_dir_of(self._options, cwd, format.variable, format.folder)
        local: dict[str, Any] = {"directory": cwd, "config_dir": config_dir, "backend": backend}
        with suppress(SessionNotFoundError):
            await import_session_to_store(self._session_id, self._store, **local)
            stored = Transcript(await Retrying(self._store).load(self._session_id))
            if not stored.nodes:  # It holds no conversation.
                await call(delete_session, self._session_id, **local)
        return stored

    async def _pending(self, tool_use_id: str) -> PendingApproval:
        request = await Ledger(self._store, self._session_id, tool_use_id).request()
        return PendingApproval(**request["pending"])


def _begins_a_turn(node: JsonObject) -> bool:
    """Whether this is a prompt, and not a note from the CLI or from a retry."""
    is_note = node.get("isCompactSummary") or text_of(node).startswith((_GO_ON, _INTERRUPTED))
    return is_prompt(node) and not is_note


def _refused(kind: type[APIError]) -> ApplicationError:
    return ApplicationError("The model refused to answer.", type=kind.__name__, non_retryable=True)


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
