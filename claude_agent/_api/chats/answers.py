"""Requests that wait for a person: checking an answer, and giving it to the call that waits."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import anyio

from ..._base.errors import ApprovalError, invalid
from ..._base.json import JsonObject
from ..._base.text import printable
from ..._protocol.decisions import meaning_of
from ..._protocol.feature import Outcome
from ..._protocol.verdicts import Allow
from ..._rules.names import LOCAL_PREFIX
from ..._types.approval import PendingApproval
from ..._types.decisions import Approve, Decision, Reject, Respond
from ..._types.interaction import with_answers
from ..._types.permissions import PermissionResult, PermissionResultAllow, PermissionResultDeny
from .state import Answer, Edit, Job

Reply = Decision | Mapping[str, str | Sequence[str]]
"""A decision, or the answer to each question of a form, by the question's text."""

NOBODY_TO_ASK = PermissionResultDeny(
    message="This call needs a person's permission, and its turn has ended, so it did not run."
)
NO_ANSWER = PermissionResultDeny(message="Nobody answered in time.", interrupt=True)
_DECISIONS: dict[str, tuple[type[Decision], Outcome]] = {
    "Approve": (Approve, "allowed"),
    "Reject": (Reject, "denied"),
    "Respond": (Respond, "answered"),
}


def record_answer(edit: Edit, request_id: str, reply: Reply) -> str:
    """Return the id of the prompt whose turn goes on with it."""
    state = edit.state
    request = state.requests.get(request_id)
    is_stopped = state.running is not None and state.running.is_stopped
    if request is None or request.answer is not None or is_stopped:
        raise ApprovalError(
            f"The request {request_id!r} is not open. It has been answered or withdrawn, or is "
            "not of this chat."
        )
    request.answer = _answer_to(request.event, reply)
    if state.running is not None:
        return state.running.prompt_id
    # The turn that held the call has ended. A new one carries on, ahead of any prompt.
    state.queue.insert(0, job := Job(decides=request, context=request.context))
    del state.requests[request_id]
    return job.prompt_id


def decision_in(answer: Answer, tool_input: JsonObject) -> Decision:
    if answer.kind == "Form":
        return Approve(updated_input=with_answers(tool_input, answer.arguments))
    return _DECISIONS[answer.kind][0](**answer.arguments)


def _answer_to(event: JsonObject, reply: Reply) -> Answer:
    is_form = event["type"] == "question_asked"
    if is_form and isinstance(reply, Mapping):
        return Answer(kind="Form", arguments=_filled_in(event, reply), outcome="answered")
    for kind, (cls, outcome) in _DECISIONS.items():
        if isinstance(reply, cls) and not (is_form and cls is Approve):
            return Answer(kind=kind, arguments=reply.model_dump(), outcome=outcome)
    first = "a dict with the answer to each question" if is_form else "Approve()"
    raise invalid("answer", f"expected {first}, Reject(reason) or Respond(text)")


def _filled_in(event: JsonObject, form: Mapping[str, str | Sequence[str]]) -> JsonObject:
    asked = [question["question"] for question in event["questions"]]
    if form.keys() != set(asked):
        raise invalid("answer", f"expected exactly these questions as its keys: {asked}")
    answers = {}
    for question, answer in form.items():
        labels: Sequence[Any] = answer if isinstance(answer, list | tuple) else [answer]
        if not all(isinstance(label, str) for label in labels):
            raise invalid("answer", f"expected text or a list of texts for {question!r}")
        answers[question] = printable(", ".join(labels))
    return answers


class WaitingCall:
    """A call that the CLI has asked `can_use_tool` about."""

    def __init__(self, tool_use_id: str | None, name: str, tool_input: JsonObject) -> None:
        self.outcome: Outcome = "withdrawn"
        self._call = PendingApproval(
            session_id="", tool_use_id=tool_use_id or "", tool_name=name, tool_input=tool_input
        )
        self._result: PermissionResult = NO_ANSWER
        self._settled = anyio.Event()
        self._waiting = anyio.CancelScope()

    def is_asked_by(self, event: JsonObject) -> bool:
        """Some providers repeat their ids, so what the person will be shown is compared too."""
        call = self._call
        return bool(
            event["tool_use_id"] == call.tool_use_id
            and event["tool_name"] == call.tool_name.removeprefix(LOCAL_PREFIX)
            and event.get("tool_input", call.tool_input) == call.tool_input
        )

    async def wait(self, seconds: float) -> PermissionResult:
        self.limit_wait(seconds)
        try:
            with self._waiting:
                await self._settled.wait()
            return self._result
        finally:
            self._settled.set()

    def limit_wait(self, seconds: float) -> None:
        self._waiting.deadline = min(self._waiting.deadline, anyio.current_time() + seconds)

    def answer(self, answer: Answer) -> None:
        if self._settled.is_set():
            return
        verdict, _ = meaning_of(decision_in(answer, self._call.tool_input), self._call)
        if isinstance(verdict, Allow):
            self._result = PermissionResultAllow(updated_input=verdict.input)
        else:
            self._result = PermissionResultDeny(message=verdict.reason)
        self.outcome = answer.outcome
        self._settled.set()

    def withdraw(self) -> None:
        if not self._settled.is_set():
            self._result = NOBODY_TO_ASK
            self._settled.set()
