"""What a person can say to a pending call."""

from typing import Any

from .._base.exports import public
from .._base.fields import JsonMapping
from .._base.json import JsonObject, dumps
from .._base.models import Given
from .._base.text import printable
from .approval import PendingApproval


@public
class Approve(Given):
    """Run the call, as it was made or with `updated_input` in place of its whole input."""

    updated_input: JsonMapping | None = None

    def _answer(self, pending: PendingApproval) -> JsonObject:
        if self.updated_input is None:
            return verdict("allow", updatedInput=pending.tool_input)
        changed = dict(self.updated_input)
        note = f"A person changed the input of this call before it ran, to: {dumps(changed)}"
        return verdict("allow", updatedInput=changed, additionalContext=note)


@public
class Reject(Given):
    """Do not run the call. The model reads the reason, and goes on."""

    reason: str

    def __init__(self, reason: str = "") -> None:
        super().__init__(reason=reason)

    def _answer(self, pending: PendingApproval) -> JsonObject:
        return denial(f"A person rejected this call, so it did not run. {self.reason}".strip())


@public
class Respond(Given):
    """Do not run the call, and give the model this text in place of its result."""

    text: str

    def __init__(self, text: str) -> None:
        super().__init__(text=text)

    def _answer(self, pending: PendingApproval) -> JsonObject:
        if pending.tool_name == "AskUserQuestion":
            asked = pending.tool_input.get("questions", ())
            answers = {question["question"]: printable(self.text) for question in asked}
            return verdict("allow", updatedInput=pending.tool_input | {"answers": answers})
        return denial(
            f"A person answered in place of the tool. Use this as its result: {self.text}"
        )


Decision = Approve | Reject | Respond


def verdict(decision: str, **fields: Any) -> JsonObject:
    return {"hookSpecificOutput": {"permissionDecision": decision, **fields}}


def denial(reason: str) -> JsonObject:
    return verdict("deny", permissionDecisionReason=printable(reason))
