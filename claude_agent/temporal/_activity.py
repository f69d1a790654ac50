"""The activity that runs one turn: its heartbeat, its options and how it fails."""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable, Callable, Mapping
from typing import Any

from temporalio import activity
from temporalio.exceptions import ApplicationError

from .._api.agent import Agent
from .._base import errors as e
from .._base.calls import call
from .._base.log import log
from .._base.models import suggest
from .._options.options import Options
from .._types.capabilities import UnsupportedCapabilityError
from ._attempt import Attempt
from ._data import ACTIVITY, TurnOutcome, TurnRequest

Definition = Options | Agent[Any]
Source = Definition | Callable[[TurnRequest], Definition | Awaitable[Definition]]

_SET_BY_WORKFLOW = ("resume", "continue_conversation", "session_id")
_FINAL = (
    e.OptionsValidationError,
    UnsupportedCapabilityError,
    e.ApprovalError,
    e.BudgetExceededError,
    e.JsonSchemaValidationError,
)


class AgentActivities:
    """Holds a worker's agents by name. Give `run_turn` to the worker as an activity.

    Each is `Options` or an `Agent` with a `session_store` that all workers share, or a function
    from the `TurnRequest` to one, which may also prepare the working directory.
    """

    def __init__(self, agents: Mapping[str, Source]) -> None:
        if not isinstance(agents, Mapping) or not agents:
            raise e.invalid("agents", "expected a dict of at least one agent, by name")
        self._agents = dict(agents)
        for name, source in self._agents.items():
            if not callable(source):
                _unpack(name, source)

    @activity.defn(name=ACTIVITY)
    async def run_turn(self, request: TurnRequest) -> TurnOutcome:
        """Run a turn, or return its outcome if an earlier attempt has finished it.

        A failure is an `ApplicationError` whose `type` is the name of the error's class.
        """
        heart = asyncio.create_task(_beat())
        try:
            return await Attempt(request, *await self._look_up(request)).run()
        except Exception as error:
            log.exception("Turn %s of session %s failed", request.turn_id, request.session_id)
            raise _for_history(error) from None
        finally:
            heart.cancel()

    async def _look_up(self, request: TurnRequest) -> tuple[Options, Any]:
        name = request.agent
        if (source := self._agents.get(name)) is None:
            raise e.invalid("agent", f"this worker has no {name!r}{suggest(name, self._agents)}")
        return _unpack(name, await call(source, request) if callable(source) else source)


def _unpack(name: str, agent: object) -> tuple[Options, Any]:
    """The options and the output type."""
    options, output_type = (
        (agent.options, agent.output_type) if isinstance(agent, Agent) else (agent, None)
    )
    where = f"agents.{name}"
    if not isinstance(options, Options):
        raise e.invalid(where, f"expected Options or an Agent, not {type(agent).__name__}")
    if options.session_store is None:
        raise e.invalid(where, "needs a session_store that every worker can reach")
    if given := [option for option in _SET_BY_WORKFLOW if getattr(options, option)]:
        raise e.invalid(where, f"cannot have {given[0]}; each request names its session")
    if "session_store_flush" not in options.model_fields_set:
        options = options.replace(session_store_flush="eager")  # So a retry repeats the least.
    return options, output_type


async def _beat() -> None:
    """A heartbeat's reply is also how a cancellation arrives."""
    timeout = activity.info().heartbeat_timeout
    while True:
        activity.heartbeat()
        await asyncio.sleep(min(1.0, timeout.total_seconds() / 4) if timeout else 1.0)


def _for_history(error: Exception) -> ApplicationError:
    """Most errors may quote stderr, an address or a key, so their text stays in the log."""
    if isinstance(error, ApplicationError):  # It was written for the history.
        return error
    kind = type(error).__name__
    status = error.status if isinstance(error, e.APIError) else None
    refused = status is not None and 400 <= status < 500 and status not in (408, 409, 429)
    harmless = isinstance(error, e.ApprovalError | e.BudgetExceededError)
    text = str(error) if harmless else f"The turn failed with {kind}. See the worker's log."
    return ApplicationError(text, type=kind, non_retryable=refused or isinstance(error, _FINAL))
