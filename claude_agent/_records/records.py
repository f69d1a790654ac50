"""Records that belong together in a session's store. Each is written once, with its format."""

from __future__ import annotations

from dataclasses import dataclass

from .._base.json import JsonObject
from .retrying import Retrying
from .store import SessionStore, check_format


@dataclass(frozen=True)
class Records:
    store: SessionStore
    session_id: str
    kind: str
    key: str
    version: int
    """The format that is written, unless a record names its own."""
    newest: int | None = None
    """The latest format that can be read, if that is a later one."""

    async def write(self, part: str, **fields: object) -> JsonObject:
        """Return the record that is stored, which is an earlier one if there was one."""
        record = {"version": self.version, **fields}
        return await Retrying(self.store).claim(self.session_id, self._name(part), record)

    async def read(self, part: str) -> JsonObject | None:
        record = await Retrying(self.store).get_record(self.session_id, self._name(part))
        if record is not None and record.get("version") != self.version:
            newest = self.newest or self.version
            check_format(record.get("version"), newest, f"The record of this {self.kind}")
        return record

    def _name(self, part: str) -> str:
        return f"{self.kind}/{self.key}/{part}"
