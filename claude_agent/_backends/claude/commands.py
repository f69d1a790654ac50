"""What the CLI's own commands change. It reports that only in the text of its reply."""

from __future__ import annotations

import re
from typing import get_args

from ..._options.values import Effort
from ..._protocol.reports import EffortChanged, ModelChanged

_EFFORT_SET = re.compile(r"(?:Set effort level|Effort level set) to (\w+)")


def change_made_by(command: str, reply: str) -> ModelChanged | EffortChanged | None:
    """A command that is turned down also ends in success, so its reply has to confirm it."""
    match command.split():
        case ["/model", model] if reply.startswith("Set model to"):
            return ModelChanged(model)  # The reply has only a name for display.
        case ["/effort", _] if found := _EFFORT_SET.match(reply):
            return EffortChanged(found[1] if found[1] in get_args(Effort) else None)
    return None
