"""Puts each successful result to the user's `check`, and sends failed work back to the model.

The feedback is a continuation of the same turn. So the model keeps all that it knows, the gate can
stop it as it stops any prompt, and the caller gets one result with the cost of every attempt.
"""

from __future__ import annotations

from .._base.calls import call_within
from .._base.errors import BudgetExceededError
from .._base.log import log
from .._base.text import printable
from .._options.options import Options
from .._protocol.feature import Feature, Proceed, TurnView
from .._types.result import Check, ResultMessage, TerminationReason

_FEEDBACK = "Your work did not pass its check. Mend what it reports, and then answer again.\n\n"


class UnmendableError(Exception):
    """A check of the SDK's own has failed in a way that another attempt would not mend."""


class CheckFeature(Feature):
    option = "check"

    def __init__(self, check: Check, options: Options) -> None:
        self._check = check
        self._options = options

    async def around_turn(self, turn: TurnView, proceed: Proceed[ResultMessage]) -> ResultMessage:
        result = await proceed()
        retries = self._options.check_retries
        while result.success and turn.kind != "command":
            try:
                feedback = await self._run_check(result, turn)
            except BudgetExceededError:  # A judge had nothing left to spend.
                return _failed(result, TerminationReason.BUDGET_EXHAUSTED, "It was not checked.")
            except UnmendableError as error:
                return _failed(result, TerminationReason.CHECK_FAILED, str(error))
            except Exception as error:  # The model could not mend this, so it is not asked to.
                log.exception("The check failed, so the turn is no success")
                raised = f"The check raised {type(error).__name__}: {error}".removesuffix(": ")
                return _failed(result, TerminationReason.CHECK_FAILED, raised)
            if feedback is None:
                break
            if turn.stopping or turn.error is not None:
                return _failed(result, TerminationReason.INTERRUPTED, feedback)
            if not retries:
                return _failed(result, TerminationReason.CHECK_FAILED, feedback)
            if (most := self._options.max_turns) is not None and result.num_turns >= most:
                return _failed(result, TerminationReason.TURN_LIMIT, feedback)

            retries -= 1
            turn.continue_with(_FEEDBACK + printable(feedback))
            earlier, result = result, await proceed()
            _add_attempt(result, earlier)
        return result

    async def _run_check(self, result: ResultMessage, turn: TurnView) -> str | None:
        feedback: object = "The turn was stopped before its check had ended."
        with turn.until_stopped():
            if not turn.stopping:
                # It gets a copy, so that it cannot declare a success by changing the result.
                shown = result.model_copy()
                feedback = await call_within(self._options.callback_timeout, self._check, shown)
        if not isinstance(feedback, str | None):
            raise TypeError(f"a check returns None or text, not {type(feedback).__name__}")
        return feedback


def _add_attempt(result: ResultMessage, earlier: ResultMessage) -> None:
    """The caller gets only the last result, so that must tell of the earlier attempts too."""
    result._follow_on_from(earlier)
    result.num_turns += earlier.num_turns
    result.duration_ms += earlier.duration_ms


def _failed(result: ResultMessage, reason: TerminationReason, why: str) -> ResultMessage:
    result.termination_reason = reason
    result.output = result.structured_output = result.plan = None
    result.errors = [why, *result.errors]
    return result
