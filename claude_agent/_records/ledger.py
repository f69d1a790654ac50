"""The records of one approval in a store. Each is written once, so none can be taken back.

A process that is killed cannot report its own failure. So whoever holds the claim leaves a sign
of life in each period, and a claim with neither an outcome nor a recent sign has failed.
"""

from __future__ import annotations

import hashlib
import time
import uuid
from collections.abc import Sequence
from contextlib import suppress
from typing import Literal

import anyio

from .._base.errors import ApprovalError, SessionStoreError
from .._base.json import JsonObject
from .records import Records
from .store import SessionStore

ApprovalStatus = Literal["pending", "running", "done", "failed", "abandoned"]

PERIOD = 10.0
_MISSED_PERIODS = 3
_FORMAT = 1
_FORMAT_WITH_CHANGES = 2
"""A request that also has `changes`, or rules with content. A release that would ignore them
refuses this format, so it is written only where there are some."""


class Ledger:
    def __init__(self, store: SessionStore, session_id: str, tool_use_id: str) -> None:
        self.tool_use_id = tool_use_id
        key = digest(tool_use_id)
        self._records = Records(store, session_id, "approval", key, _FORMAT, _FORMAT_WITH_CHANGES)
        self._token = uuid.uuid4().hex

    async def open(self, pending: JsonObject, rules: Sequence[str], changes: JsonObject) -> None:
        request: JsonObject = {"pending": pending, "require_approval": list(rules)}
        if changes or any("(" in rule for rule in rules):
            request |= {"version": _FORMAT_WITH_CHANGES, "changes": changes}
        await self._records.write("request", **request)

    async def request(self) -> JsonObject:
        if (record := await self._records.read("request")) is None:
            raise ApprovalError(
                f"The store has no approval for call {self.tool_use_id} of session "
                f"{self._records.session_id}. Use the store that the session ran with."
            )
        return record

    async def claim(self, decision: str, **details: object) -> bool:
        """Return whether this ledger has the right to decide."""
        claim = {"token": self._token, "at": time.time(), "period": PERIOD, "decision": decision}
        stored = await self._records.write("claim", **claim, **details)
        return bool(stored["token"] == self._token)

    async def is_claimed(self) -> bool:
        return await self._records.read("claim") is not None

    async def show_life(self) -> None:
        while True:
            await anyio.sleep(PERIOD)
            with suppress(SessionStoreError):
                await self._records.write(f"alive/{int(time.time() // PERIOD)}")

    async def close(self, status: ApprovalStatus) -> None:
        await self._records.write("outcome", status=status)

    async def status(self) -> ApprovalStatus:
        await self.request()
        if (claim := await self._records.read("claim")) is None:
            return "pending"
        if claim["decision"] == "abandon":
            return "abandoned"
        if (outcome := await self._records.read("outcome")) is not None:
            return "done" if outcome["status"] == "done" else "failed"
        now, claimed_in = int(time.time() // claim["period"]), claim["at"] // claim["period"]
        for period in range(now, now - _MISSED_PERIODS - 1, -1):
            if period <= claimed_in or await self._records.read(f"alive/{period}"):
                return "running"
        return "failed"


def digest(tool_use_id: str) -> str:
    """A safe name for a call, whose id is the provider's to choose."""
    return hashlib.sha256(tool_use_id.encode(errors="replace")).hexdigest()[:32]
