"""Builds each run's result from pi's messages."""

from __future__ import annotations

from ..._base.json import JsonObject, mapping
from ..common import tally
from . import decode

_REFUSALS = ("refusal", "sensitive", "content_filter", "incomplete.content_filter")
"""The APIs' own stop reasons for a refusal. pi's reason for each is `error`."""


class PiTally(tally.Tally):
    def begin(self) -> None:
        super().begin()
        self.ending: JsonObject = {}
        """How the extension has ended the run, if it has."""
        self._last: JsonObject = {}

    @property
    def refused(self) -> bool:
        """Whether the last reply was a refusal."""
        return self._last.get("rawStopReason") in _REFUSALS

    def count(self, usage: object) -> None:
        cost = mapping(mapping(usage).get("cost")).get("total")
        self.spend(decode.tokens(usage), cost if isinstance(cost, int | float) else 0)

    def reply(self, message: JsonObject) -> None:
        self.model = str(message.get("model") or self.model)
        self.count(message.get("usage"))
        self.replies += message.get("stopReason") not in ("error", "aborted")
        self.text = "".join(str(block.get("text", "")) for block in decode.blocks(message))
        self.stop_reason = decode.STOPS.get(str(message.get("stopReason")))
        self._last = message

    def outcome(self, *, aborted: bool, error: str | None) -> JsonObject:
        """How the run has ended. `error` is for one that pi would not begin."""
        stop = self._last.get("stopReason")
        if self.ending:
            return self.ending
        if aborted or stop == "aborted":
            return tally.cut_short()
        if error is not None and decode.status_in(error) is None:
            return tally.failed(error)
        if error is None and stop != "error":
            return tally.completed()
        error = error or str(self._last.get("errorMessage"))
        if self.refused:  # The text is then the model's explanation, and holds no status.
            return tally.api_failed(error, None) | {"stop_reason": "refusal"}
        return tally.api_failed(error, decode.status_in(error))
