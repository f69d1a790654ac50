"""Long-term memory: named notes that outlive a session."""

from collections.abc import Mapping
from typing import Protocol, runtime_checkable

from pydantic import StrictBool

from .._base.fields import Limit
from .._base.models import Given


@runtime_checkable
class MemoryStore(Protocol):
    """Where notes are kept. Several runs may use one store at once."""

    async def load(self) -> Mapping[str, str]:
        """Return each note's text by its name, the most recently written last."""

    async def write(self, name: str, text: str) -> None:
        """Keep a note, in place of any that has this name."""

    async def delete(self, name: str) -> None:
        """Remove a note, if there is one."""


class Memory(Given):
    """For `Options.memory`: puts a summary of a store's notes in the system prompt."""

    store: MemoryStore
    read: StrictBool = False
    """Offer `memory_read`, for what the summary leaves out."""
    write: StrictBool = False
    """Offer `memory_write` and `memory_delete`."""
    summary_chars: Limit = 4000
    """The most characters of notes in the system prompt. The newest come first."""

    @property
    def _tool_names(self) -> list[str]:
        names = ["memory_read"] if self.read else []
        return [*names, "memory_write", "memory_delete"] if self.write else names
