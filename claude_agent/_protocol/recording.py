"""What a recorder and a replayer need to know of one CLI's frames.

They see three kinds. The program makes *requests*, prompts among them, and a replay expects those
in the recorded order. The CLI asks *questions*. The program's *answers* may come in any order,
since callbacks run side by side, so each is matched to its question by id.
"""

from __future__ import annotations

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from .._base.json import JsonObject
from .._types.launch import Launch

PROMPT = "send a prompt"
_PROTOCOL_WORD = re.compile(r"[a-z_]+")


class Requested(NamedTuple):
    action: str
    """What the program does by it, such as `PROMPT` or "request set_model"."""
    substance: object = None
    """What it says for the program, without what the SDK adds. A replay compares this."""


class Asked(NamedTuple):
    id: str
    topic: str | None
    """What its answer is, in words. `None` if only the SDK has a say in it."""


class Answered(NamedTuple):
    id: str
    substance: object
    is_withdrawal: bool = False
    """Whether the turn was stopped before the program had answered."""


class Piece(NamedTuple):
    """Streamed text, at `holder[key]`. A secret can be split among the pieces of one stream."""

    stream: str
    holder: JsonObject
    key: str


class Frames(ABC):
    """Serves one process."""

    def __init__(self, launch: Launch, *, file_format: int) -> None:
        self.file_format = file_format
        self.places: dict[str, str] = {}
        """Texts that differ in each run, beside the folders, by the mark that stands for each."""

    # To record. Only `pieces_in` is given frames that have been through `to_file`.

    def to_file(self, frame: JsonObject) -> JsonObject | None:
        """A frame of either side in the form that is kept, or `None` to leave it out."""
        return frame

    def configuration_in(self, frame: JsonObject) -> JsonObject:
        """Any settings that a frame tells of. They are searched for secrets, by their names."""
        return {}

    def login_in(self, frame: JsonObject) -> Iterator[str]:
        """The texts that say whose login the CLI uses."""
        return iter(())

    @abstractmethod
    def pieces_in(self, frame: JsonObject) -> Iterator[Piece]: ...

    # To replay. These take frames in the form that is kept.

    @abstractmethod
    def answer_in(self, frame: JsonObject) -> Answered | None:
        """For a frame of the program's. `None` means that it is a request."""

    @abstractmethod
    def request_in(self, frame: JsonObject) -> Requested: ...

    @abstractmethod
    def question_in(self, frame: JsonObject) -> Asked | None:
        """For a frame of the CLI's."""

    @abstractmethod
    def ends_turn(self, frame: JsonObject) -> bool: ...

    @abstractmethod
    def pair(self, recorded: JsonObject, actual: JsonObject) -> None:
        """Learn the ids that a recorded request has in this run."""

    @abstractmethod
    def to_program(self, frame: JsonObject) -> JsonObject:
        """A recorded frame of the CLI's as it would be on the wire, with the ids of this run."""

    def with_new_ids(self, frame: JsonObject) -> JsonObject:
        """A recorded frame of the program's as it should be in this run."""
        return frame

    def improvise(self, request: JsonObject, due: JsonObject | None) -> list[JsonObject] | None:
        """The replies to a request that the SDK makes more often than it did in the recording.

        `due` is the next recorded request. `None` means that this one is to be compared with it.
        """
        return None


def fill(value: Any, replacements: dict[str, str]) -> Any:
    """Copy JSON with each of these texts replaced, wherever it stands in a string."""

    def change(text: str) -> str:
        for old, new in replacements.items():
            text = text.replace(old, new)
        return text

    return map_text(value, change)


def map_text(value: Any, change: Callable[[str], str]) -> Any:
    """Copy JSON with each string changed, but for the words that the protocol is made of."""
    if isinstance(value, str):
        return change(value)
    if isinstance(value, list):
        return [map_text(item, change) for item in value]
    if not isinstance(value, dict):
        return value
    return {
        key if _is_word(key) else change(key): (
            item if key in ("type", "subtype") and _is_word(item) else map_text(item, change)
        )
        for key, item in value.items()
    }


def _is_word(value: object) -> bool:
    return isinstance(value, str) and _PROTOCOL_WORD.fullmatch(value) is not None
