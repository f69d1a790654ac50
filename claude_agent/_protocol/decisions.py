"""A person's decision on a call, as the gate's verdict."""

from __future__ import annotations

from .._base.json import dumps
from .._base.text import printable
from .._rules.names import QUESTION_TOOL
from .._types.approval import PendingApproval
from .._types.decisions import Approve, Decision, Reject
from .._types.interaction import questions_in, with_answers
from .feature import Outcome
from .verdicts import Allow, Deny


def meaning_of(decision: Decision, pending: PendingApproval) -> tuple[Allow | Deny, Outcome]:
    if isinstance(decision, Approve):
        if decision.updated_input is None:
            return Allow(pending.tool_input), "allowed"
        changed = dict(decision.updated_input)
        note = f"A person changed the input of this call before it ran, to: {dumps(changed)}"
        return Allow(changed, note), "allowed"
    if isinstance(decision, Reject):
        reason = f"A person rejected this call, so it did not run. {decision.reason}"
        return Deny(printable(reason.strip())), "denied"
    text = printable(decision.text)
    if pending.tool_name == QUESTION_TOOL:
        answers = {asked.question: text for asked in questions_in(pending.tool_input)}
        return Allow(with_answers(pending.tool_input, answers)), "answered"
    return Deny(
        f"A person answered in place of the tool. Use this as its result: {text}"
    ), "answered"
