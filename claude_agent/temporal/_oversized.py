"""Keeps an update that is too big for Temporal from blocking its workflow for good.

A worker's answer to an update quotes the request, whether it accepts or rejects it. If that is
over the server's limit, the workflow task fails, the server delivers the update again, and nothing
behind it ever runs. The way out is to give no answer, for then the server rejects the update.

A workflow cannot learn the limit, nor what a payload codec does to a size. So a large update gets
one try, and is left unanswered if it comes back. Only validators call this module. They do not run
on replay and leave nothing in the history, so they may use what this process remembers.
"""

from __future__ import annotations

from collections import deque
from typing import Any

from temporalio import workflow
from temporalio.exceptions import ApplicationError

from .._base.log import log

_LARGE = 256 * 1024
"""Bytes. It is well under Temporal's default limit of 2 MiB, since a server may set a lower one."""

_FATAL = range(2**21 - 4096, 2**21 + 1)
"""Sizes that fit the default limit, but overflow a gRPC message of 4 MiB when sent twice: in the
answer and as the activity's input. The server terminates the workflow for that, so none gets a try.
"""

_tried: deque[tuple[str, str]] = deque(maxlen=1024)
"""The workflow id and update id of the large updates that this process has seen."""


def refuse_if_too_big(argument: object) -> None:
    """Raise from a validator if the current update has failed a task, or would end the workflow."""
    update = workflow.current_update_info()
    (payload,) = workflow.payload_converter().to_payloads([argument])
    size = payload.ByteSize()
    if update is None or size < _LARGE:
        return
    message = f"The update takes {size:,} bytes, which is too big for Temporal. Shorten it."
    key = workflow.info().workflow_id, update.id
    if key in _tried:
        log.error("Dropped an update of workflow %s. %s", key[0], message)
        _withdraw_answer()
    else:
        _tried.append(key)
        if size not in _FATAL:
            return
    raise ApplicationError(message, type="OptionsValidationError", non_retryable=True)


def _withdraw_answer() -> None:
    """temporalio has no public way to do this. It queues an empty answer before it validates."""
    try:
        runtime: Any = workflow._Runtime.current()
        commands = runtime._current_completion.successful.commands
        if commands[-1].WhichOneof("variant") == "update_response":
            del commands[-1]
    except (AttributeError, IndexError):
        log.exception("This version of temporalio cannot leave an update unanswered")
