"""The prompts and answers that clients send, in whichever protocol."""

from __future__ import annotations

from typing import TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError
from pydantic.alias_generators import to_camel

from .._api.chats.answers import Reply
from .._base.errors import Issue, OptionsValidationError, invalid
from .._types.decisions import Approve, Reject
from .._types.prompts import Document, Image

B = TypeVar("B", bound=BaseModel)
_MOST_ISSUES = 5


class OurBody(BaseModel):
    model_config = ConfigDict(strict=True, extra="forbid")


class TheirBody(BaseModel):
    """A body of another protocol, which has more fields than those that are read."""

    model_config = ConfigDict(strict=True, alias_generator=to_camel)


class Answer(OurBody):
    """What a client may say to a request.

    It cannot change a call's input or make up its result, as `Chats.answer` can. Either would
    let a user do more than the agent had proposed.
    """

    approved: bool | None = None
    reason: str = ""
    answers: dict[str, str | list[str]] | None = None

    def reply(self) -> Reply:
        if (self.approved is None) == (self.answers is None):
            raise invalid("answer", "expected either approved or answers")
        if self.answers is not None:
            return self.answers
        return Approve() if self.approved else Reject(self.reason)


def parse(model: type[B], value: object, path: str) -> B:
    try:
        return model.model_validate(value)
    except ValidationError as error:
        faults = error.errors(include_input=False)[:_MOST_ISSUES]
        for fault in faults:
            if fault["type"] == "model_type":  # Its own text names a private class.
                fault["msg"] = "Input should be an object"
        issues = (Issue(".".join(map(str, (path, *f["loc"]))), f["msg"]) for f in faults)
        raise OptionsValidationError(issues) from None


def attachment(url: str, name: str | None = None) -> Image | Document:
    """`Image` and `Document` also read paths and take addresses, which no client may give."""
    if not url.startswith("data:"):
        raise invalid("file", "expected a data: URL")
    return Image(url) if url.startswith("data:image/") else Document(url, title=name)
