"""Questions that the model, an MCP server or the CLI puts to the user."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from typing import Any, Literal

from pydantic import Field

from .._base.models import CamelGiven, CamelReceived, Received


class QuestionOption(CamelReceived):
    """One of the answers that a `Question` offers."""

    label: str = ""
    description: str = ""


class Question(CamelReceived):
    """One question of an `AskUserQuestion` call."""

    question: str = ""
    header: str = ""
    options: list[QuestionOption] = Field(default_factory=list)
    multi_select: bool = False


class ElicitationRequest(Received):
    """An external MCP server wants input from the user."""

    mcp_server_name: str = ""
    message: str = ""
    mode: str | None = None
    url: str | None = None
    requested_schema: dict[str, Any] | None = None


class ElicitationResult(CamelGiven):
    """The answer to an `ElicitationRequest`. `content` holds the values of an accepted form."""

    action: Literal["accept", "decline", "cancel"]
    content: dict[str, Any] | None = None


class UserDialogRequest(Received):
    """The CLI wants to show a dialog. Its handler in `Options.on_user_dialog` gets this."""

    dialog_kind: str = ""
    payload: dict[str, Any] = Field(default_factory=dict)


Answer = str | Sequence[str]
OnQuestion = Callable[[Question], Answer | Awaitable[Answer]]
OnElicitation = Callable[[ElicitationRequest], ElicitationResult | Awaitable[ElicitationResult]]
OnUserDialog = Mapping[str, Callable[[UserDialogRequest], Any]]


def questions_in(form: dict[str, Any]) -> list[Question]:
    """The questions in the input of an `AskUserQuestion` call."""
    return [Question._from_wire(asked) for asked in form.get("questions", ())]


def with_answers(form: dict[str, Any], answers: dict[str, str]) -> dict[str, Any]:
    """The input that makes such a call return these answers, which are keyed by question."""
    return form | {"answers": answers}
