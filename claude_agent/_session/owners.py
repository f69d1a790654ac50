"""Which turn caused a message or a request. Its context, its output and its stop follow that.

Usually it is the turn that is being answered. But a subagent or a command can run on in the
background while later turns come and go, and when it ends, the CLI *wakes*: it begins a turn of
its own to tell the model. All of that is still the work of the turn that started the task. So
each tool call and each task is entered here under its turn when it is first seen.
"""

from __future__ import annotations

from dataclasses import dataclass

from .._protocol.requests import Request, ToolCheck
from .._protocol.verdicts import ToolUse
from .._types.messages import (
    AssistantMessage,
    Message,
    StreamEvent,
    TaskMessage,
    TaskNotificationMessage,
    TaskStartedMessage,
    UserMessage,
)
from .._types.result import ResultMessage
from .turn import TurnState

CONVERSATION = (AssistantMessage, UserMessage, StreamEvent, ResultMessage)
"""What is said in a turn. Other messages are the CLI's notices, and may come at any time."""


@dataclass(slots=True)
class Task:
    """A subagent or a command that is running."""

    id: str
    turn: TurnState | None
    call_id: str | None
    description: str
    is_subagent: bool = False


class Owners:
    """Each method takes `answering`: the turn whose prompt the CLI is answering now, if any."""

    def __init__(self) -> None:
        self._calls: dict[str, tuple[TurnState | None, ToolUse]] = {}
        """The calls that have no result yet, by id."""
        self._tasks: dict[str | None, Task] = {}
        """The live tasks, by their own ids and by those of the calls that started them."""
        self._due_to_wake: set[TurnState | None] = set()
        """The turns whose background tasks have ended since the CLI last woke."""
        self._awake_for: set[TurnState | None] = set()
        """The same, for the wake that is under way."""

    def of_message(self, message: Message, answering: TurnState | None) -> TurnState | None:
        """Return a message's turn, and enter or remove the calls and tasks that it tells of."""
        if isinstance(message, TaskMessage):
            return self._of_task_message(message, answering)
        parent_id = message.parent_tool_use_id
        turn = answering
        if task := self._tasks.get(parent_id):
            turn = task.turn
        elif turn is None and isinstance(message, CONVERSATION):
            turn = self._note_wake(otherwise=None)

        if isinstance(message, AssistantMessage):
            for use in message.tool_uses:
                self._calls[use.id] = (
                    turn,
                    ToolUse(use.id, use.name, use.input, parent_id=parent_id),
                )
        elif isinstance(message, UserMessage):
            for result in message.tool_results:
                self._calls.pop(result.tool_use_id, None)
        elif isinstance(message, ResultMessage):
            if message._only_files_a_notice:
                self._due_to_wake |= self._awake_for
            self._awake_for.clear()
            self._forget_calls_under(None)
        return turn

    def of_request(
        self, request: Request, answering: TurnState | None, otherwise: TurnState | None
    ) -> TurnState | None:
        """Return a request's turn, or `otherwise` if nothing points to one.

        This also fills in the `id` and the `parent_id` of the request's call.
        """
        call = request.call
        if call is not None and call.id is None:
            call.id = request.tool_use_id = self._guess_id(call)
        task = self._tasks.get(request.agent_id)
        known = self._calls.get(request.tool_use_id or "")
        parent_id = None
        if task is not None:
            turn, parent_id = task.turn, task.call_id
        elif known is not None:
            turn, parent_id = known[0], known[1].parent_id
        else:
            turn = answering or self._note_wake(otherwise)

        if call is not None:
            call.parent_id = parent_id
            # The request has overtaken the model's message. A later request to run the tool
            # names no subagent, and can be traced only through this entry. And a held call has
            # no message at all in the process that runs it.
            is_main_call = (
                isinstance(request, ToolCheck) and not call.in_skill and not call.agent_id
            )
            if (task is not None or is_main_call) and known is None and call.id:
                self._calls[call.id] = turn, call
        return turn

    @property
    def open_calls(self) -> set[str]:
        return {call_id for call_id, (_, call) in self._calls.items() if call.parent_id is None}

    @property
    def has_background_task(self) -> bool:
        return bool(self._background())

    @property
    def is_wake_due(self) -> bool:
        return bool(self._due_to_wake)

    def background_of(self, turn: TurnState) -> list[Task]:
        """A turn's live tasks that no call is waiting for."""
        return [task for task in self._background() if task.turn is turn]

    def forget_background(self) -> list[Task]:
        """Return every task in the background, and treat them all as ended."""
        tasks, self._tasks = self._background(), {}
        return tasks

    def can_spare_others(self, turn: TurnState) -> bool:
        """Whether other turns have work that an interrupt of this one can and should leave alone.

        An interrupt ends either all subagents in the background or none. Ending one by itself
        wakes the model, and so does sparing a task that has ended and has yet to be told of. If
        this turn has either, its stop comes first, and takes the work of the others with it.
        """
        at_work = self.turns_with_more_to_say
        return bool(at_work) and turn not in at_work

    @property
    def turns_with_more_to_say(self) -> set[TurnState | None]:
        """Those with a subagent in the background, or a wake that is due or under way."""
        with_subagents = {task.turn for task in self._background() if task.is_subagent}
        return with_subagents | self._due_to_wake | self._awake_for

    def _background(self) -> list[Task]:
        tasks = (task for key, task in self._tasks.items() if key == task.id)
        return [task for task in tasks if task.call_id not in self._calls]

    def on_subagent_started(self, task_id: str) -> None:
        if task := self._tasks.get(task_id):
            task.is_subagent = True

    def on_prompt_started(self) -> None:
        self._awake_for.clear()

    def on_idle(self) -> None:
        """No wake is due after all: the CLI told the model of those tasks within another turn."""
        self._due_to_wake.clear()

    def _of_task_message(
        self, message: TaskMessage, answering: TurnState | None
    ) -> TurnState | None:
        call_id = message.tool_use_id
        task = self._tasks.get(message.task_id)
        if isinstance(message, TaskStartedMessage):
            starter = self._starter_of(message, answering)
            task = Task(message.task_id, starter, call_id, message.description)
            self._tasks |= dict.fromkeys(filter(None, (message.task_id, call_id)), task)
        elif isinstance(message, TaskNotificationMessage) and task is not None:
            del self._tasks[message.task_id]
            if task.call_id:
                self._tasks.pop(task.call_id, None)
                self._forget_calls_under(task.call_id)
            # A task in the foreground ends before its call does, and wakes nobody.
            if task.call_id not in self._calls:
                self._due_to_wake.add(task.turn)
        return answering if task is None else task.turn

    def _starter_of(
        self, message: TaskStartedMessage, answering: TurnState | None
    ) -> TurnState | None:
        if parent := self._tasks.get(message.parent_task_id):
            return parent.turn
        if known := self._calls.get(message.tool_use_id or ""):
            return known[0]
        return answering

    def _note_wake(self, otherwise: TurnState | None) -> TurnState | None:
        """The CLI is at work with no prompt of ours. Return the turn that is behind that.

        A task that has ended is the usual cause. A live command can wake the CLI too, by printing
        a line. If tasks of several turns could be the cause, the work belongs to none of them: a
        tool that has no context is better than one that has another user's.
        """
        if not self._awake_for:
            self._awake_for, self._due_to_wake = self._due_to_wake, set()
        commands = (task for task in self._tasks.values() if not task.is_subagent)
        causes = self._awake_for or {task.turn for task in commands}
        if len(causes) > 1:
            return None
        return next(iter(causes), otherwise)

    def _guess_id(self, call: ToolUse) -> str | None:
        """For an old CLI, which does not say: an open call of that tool, with that input if any."""
        named = [other for _, other in self._calls.values() if other.name == call.name]
        alike = [other for other in named if other.input == call.input]
        return next((other.id for other in alike or named), None)

    def _forget_calls_under(self, parent_id: str | None) -> None:
        """An agent has finished, so its calls that are still open will never get a result."""
        self._calls = {
            call_id: (turn, call)
            for call_id, (turn, call) in self._calls.items()
            if call.parent_id != parent_id
        }
