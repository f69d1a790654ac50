"""Approvals and the model's questions, as menus."""

from __future__ import annotations

from typing import Any

import anyio

from ..._types.interaction import Question, questions_in, with_answers
from ..._types.permissions import PermissionResult, PermissionResultAllow, PermissionResultDeny
from ..approve import REFUSED, Approver, Choice
from ..grants import Grants
from .menu import Item, Menu
from .terminal import Terminal
from .view import TurnView

_LONGEST_REMINDER = 120
_STOPPED = PermissionResultDeny(message="The user has stopped the turn.", interrupt=True)


class MenuApprover(Approver):
    def __init__(self, terminal: Terminal, view: TurnView, grants: Grants) -> None:
        super().__init__(view.transcript, grants, anyio.Lock())
        self._terminal = terminal
        self._view = view

    async def _ask(self, about: str, choices: list[Choice]) -> Choice | PermissionResultDeny:
        items = [Item(word.capitalize(), meaning, word[0]) for word, meaning in choices]
        placeholder = "Type a letter, or say what to do instead"
        menu = Menu("", items, placeholder, cursor=None, is_request=True)
        if len(about) > _LONGEST_REMINDER:
            about = f"{about[:_LONGEST_REMINDER]}…"
        menu.reminder = f"Further up: allow {about}?"
        if (answer := await self._terminal.choose(menu)) is None:
            return _STOPPED
        if answer.picked:
            return choices[answer.picked[0]]
        return PermissionResultDeny(message=f"{REFUSED.message} They said: {answer.text}")

    async def _answer(self, form: dict[str, Any], call_id: str | None) -> PermissionResult:
        answers = {}
        for question in questions_in(form):
            if (answer := await self._answer_one(question)) is None:
                return _STOPPED
            answers[question.question] = answer
        self._view.show_as_result(call_id, "\n".join(answers.values()))
        return PermissionResultAllow(updated_input=with_answers(form, answers))

    async def _answer_one(self, question: Question) -> str | None:
        options = enumerate(question.options, 1)
        items = [Item(option.label, option.description, str(n)) for n, option in options]
        menu = Menu(
            question.question,
            items,
            "Type a number, or an answer of your own",
            is_request=True,
            takes_several=question.multi_select,
        )
        if (answer := await self._terminal.choose(menu)) is None:
            return None
        return answer.text or ", ".join(items[place].label for place in answer.picked)
