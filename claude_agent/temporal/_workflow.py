"""The workflow that holds one conversation. It knows ids and outcomes; the store has the rest."""

from __future__ import annotations

import asyncio
from dataclasses import replace
from datetime import timedelta

from temporalio import workflow
from temporalio.common import RetryPolicy
from temporalio.exceptions import ActivityError, ApplicationError, CancelledError

from .._base.errors import OptionsValidationError
from .._types.result import TerminationReason
from ._data import ACTIVITY, Conversation, Decision, TurnOutcome, TurnRequest
from ._oversized import refuse_if_too_big


# The sandbox would import the whole SDK anew for each run. Nothing here touches the outside world.
@workflow.defn(
    name="claude_agent.Conversation",
    sandboxed=False,
    failure_exception_types=[OptionsValidationError],  # Or a bad input is retried for ever.
)
class ConversationWorkflow:
    """Runs turns one at a time, each on any worker. Between turns it holds no process."""

    @workflow.init
    def __init__(self, conversation: Conversation) -> None:
        self._state = replace(conversation, session_id=conversation.session_id or _new_id())
        self._queue = asyncio.Lock()
        self._turn: workflow.ActivityHandle[TurnOutcome] | None = None
        self._closing = False
        self._cancelled = False

    @workflow.run
    async def run(self, conversation: Conversation) -> Conversation:
        """Hold the conversation until `close`, and return where it stands."""
        try:
            await workflow.wait_condition(self._may_end)
        except asyncio.CancelledError:
            self._closing = self._cancelled = True
            self.interrupt()
            await workflow.wait_condition(workflow.all_handlers_finished)
            raise
        if not self._closing:
            workflow.continue_as_new(self._state)
        return self._state

    @workflow.update
    async def ask(self, prompt: str) -> TurnOutcome:
        """Run a prompt, after any that came before it."""
        async with self._queue:
            self._check_prompt(prompt)
            return await self._run_turn(prompt=prompt)

    @workflow.update
    async def decide(self, decision: Decision) -> TurnOutcome:
        """Decide the pending call, and run the rest of its turn."""
        async with self._queue:
            self._check_decision(decision)
            return await self._run_turn(decision=decision)

    @workflow.signal
    def interrupt(self) -> None:
        """Stop the running turn, which then ends as `interrupted`."""
        if self._turn is not None:
            self._turn.cancel()

    @workflow.signal
    def close(self) -> None:
        """End the workflow, once the turns that it has accepted are done."""
        self._closing = True

    @workflow.query
    def state(self) -> Conversation:
        """Where the conversation stands."""
        return self._state

    # What a validator refuses never enters the history.

    @ask.validator
    def _accept_prompt(self, prompt: str) -> None:
        refuse_if_too_big(prompt)
        self._check_open()
        self._check_prompt(prompt)

    @decide.validator
    def _accept_decision(self, decision: Decision) -> None:
        refuse_if_too_big(decision)
        self._check_open()
        self._check_decision(decision)

    def _check_open(self) -> None:
        if self._closing:
            raise _refusal("AbortError", "The conversation is closing.")

    def _check_prompt(self, prompt: str) -> None:
        if not prompt.strip():
            raise _refusal("OptionsValidationError", "The prompt is blank.")
        if (pending := self._state.pending) is not None:
            raise _refusal("ApprovalError", f"A call to {pending.tool_name} must be decided first.")

    def _check_decision(self, decision: Decision) -> None:
        if self._state.pending is None or self._state.pending.tool_use_id != decision.tool_use_id:
            raise _refusal("ApprovalError", "That call is not pending. It may have been decided.")

    def _may_end(self) -> bool:
        due = self._closing or workflow.info().is_continue_as_new_suggested()
        return due and workflow.all_handlers_finished()

    async def _run_turn(
        self, prompt: str | None = None, decision: Decision | None = None
    ) -> TurnOutcome:
        state = self._state
        assert state.session_id is not None
        interrupted = TurnOutcome(state.session_id, TerminationReason.INTERRUPTED)
        if self._cancelled:
            return interrupted
        # A call gets one decision, however its turn ends. If that fails, the next prompt drops it.
        self._state = replace(state, pending=None)
        self._turn = workflow.start_activity(
            ACTIVITY,
            TurnRequest(state.agent, state.session_id, _new_id(), prompt, decision),
            result_type=TurnOutcome,
            heartbeat_timeout=timedelta(seconds=state.heartbeat_timeout),
            start_to_close_timeout=timedelta(seconds=state.attempt_timeout),
            retry_policy=RetryPolicy(maximum_attempts=state.max_attempts),
            # The next turn must not begin while this one may still write to the session.
            cancellation_type=workflow.ActivityCancellationType.WAIT_CANCELLATION_COMPLETED,
        )
        try:
            outcome: TurnOutcome = await self._turn
        except ActivityError as error:
            if not isinstance(error.cause, CancelledError):
                raise
            outcome = interrupted
        finally:
            self._turn = None
        cost = state.cost_usd + outcome.cost_usd
        self._state = replace(state, pending=outcome.pending, cost_usd=cost)
        return outcome


def _new_id() -> str:
    return str(workflow.uuid4())


def _refusal(kind: str, message: str) -> ApplicationError:
    return ApplicationError(message, type=kind, non_retryable=True)
