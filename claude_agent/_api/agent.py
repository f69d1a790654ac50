"""`Agent`: options with a name, to run many times or to give to another agent as a tool."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, Generic, TypeVar, Unpack, cast, overload

from pydantic import BaseModel

from .._backends import backend_for
from .._base.errors import AbortError, ClaudeAgentError, ToolError, invalid
from .._base.exports import public
from .._base.json import dumps
from .._base.log import log
from .._options.keywords import OptionKeywords
from .._options.options import Options
from .._options.values import ToolsPreset
from .._protocol.caller import Caller, current_caller
from .._protocol.judging import judging_prompt
from .._protocol.tap import AS_RECORDED
from .._session.turn import TurnState
from .._tools.tool import NAME, Tool
from .._types.prompts import Prompt
from .._types.result import OutputT, ResultMessage
from .assemble import Plan
from .series import as_async_prompt
from .turn import sole_turn

if TYPE_CHECKING:
    from typing_extensions import TypeForm

_Tools = Sequence[str | Tool[..., Any] | ToolsPreset]
T = TypeVar("T")


class Judgement(BaseModel):
    goal_is_met: bool
    feedback: str = ""


@public
class Agent(Generic[OutputT]):
    """An agent that is defined once. It holds no state, and each run is a new conversation.

    It has no tools but those in `tools` and `options`, which give everything else too, such as
    the model and the budget. `description` tells another agent when to call this one.
    """

    @overload
    def __init__(
        self,
        name: str,
        *,
        instructions: str | None = None,
        description: str | None = None,
        tools: _Tools = (),
        output_type: TypeForm[OutputT],
        options: Options | None = None,
    ) -> None: ...
    @overload
    def __init__(
        self: Agent[Any],
        name: str,
        *,
        instructions: str | None = None,
        description: str | None = None,
        tools: _Tools = (),
        output_type: None = None,
        options: Options | None = None,
    ) -> None: ...
    def __init__(
        self,
        name: str,
        *,
        instructions: str | None = None,
        description: str | None = None,
        tools: _Tools = (),
        output_type: Any = None,
        options: Options | None = None,
    ) -> None:
        if not isinstance(name, str) or not NAME.fullmatch(name):
            raise invalid("name", f"expected 1 to 64 of A-Z a-z 0-9 _ -, not {name!r}")
        for argument, text in (("instructions", instructions), ("description", description)):
            if not isinstance(text, str | None):
                raise invalid(argument, f"expected text, not {type(text).__name__}")
        if not isinstance(options, Options | None):
            raise invalid("options", f"expected Options, not {type(options).__name__}")
        self.name = name
        self.description = description
        self.output_type = output_type
        self.options = _equip(options or Options(), instructions, tools)
        """All that a run is given. With `output_type`, they suit `query`, `Client` and `Pool`."""
        Plan(self.options, output_type)  # Bad options, or a bad type, are reported now.

    def __repr__(self) -> str:
        return f"<Agent {self.name}>"

    async def run(
        self, prompt: Prompt, *, context: Any = None, **changes: Unpack[OptionKeywords]
    ) -> ResultMessage[OutputT]:
        """Run to the end, as `query(...).result()` does. `changes` are options for this run.

        The result's `cost_usd` includes the agents that this one called.
        """
        options = self.options.replace(**changes) if changes else self.options
        plan = Plan(options, self.output_type, agent_name=self.name)
        async with sole_turn(plan, TurnState(prompt, context=context)) as turn:
            return await turn.result()

    def run_sync(
        self, prompt: Prompt, *, context: Any = None, **changes: Unpack[OptionKeywords]
    ) -> ResultMessage[OutputT]:
        """`run`, for code that is not async."""
        from .._base.portal import current_portal

        run = partial(self.run, as_async_prompt(prompt), context=context, **changes)
        return current_portal().call(run)

    def as_tool(self, name: str | None = None, description: str | None = None) -> Tool[..., Any]:
        """A tool that gives this agent a task, and returns its answer.

        The agent keeps to its caller's budget as well as its own, has its caller's `context`, and
        stops when its caller does. If it fails, is cut short or says nothing, the call fails.
        """

        async def delegate(task: str) -> str:
            caller = current_caller.get(Caller())
            if caller.is_replay:  # It would ask a real model.
                return AS_RECORDED
            try:
                result = await _run_for(caller, self.name, task, self.options, self.output_type)
            except ClaudeAgentError as error:
                # The text may hold the CLI's stderr, so only the log gets it.
                log.warning("The agent %s failed: %s", self.name, error)
                failed = f"The agent {self.name} failed with {type(error).__name__}."
                raise ToolError(failed) from error
            return self._answer_in(result)

        described = description or self.description or f"Give a task to the agent {self.name}."
        return Tool(delegate, name or self.name, described)

    def as_check(self, goal: str) -> Callable[[ResultMessage[Any]], Awaitable[str | None]]:
        """A function for `Options.check`, in which this agent judges whether `goal` is met.

        It is shown the answer, and may use its own tools. Its cost is part of the turn's, within
        that turn's budget. If it fails, the check has not passed.
        """
        if not isinstance(goal, str) or not goal.strip():
            raise invalid("goal", "expected text that says what the work must achieve")
        instructions = (
            "An agent says that it has finished. Judge whether it has met this goal, and if not, "
            f"tell it what is missing.\n\nThe goal: {goal}"
        )

        async def check(result: ResultMessage[Any]) -> str | None:
            typed = result.structured_output
            answer = {"answer": result.result if typed is None else typed}
            judgement = await self._judge(judging_prompt(instructions, answer), Judgement)
            if judgement.goal_is_met:
                return None
            return f"The goal is not met: {goal}\n{judgement.feedback}"

        return check

    async def _judge(self, task: str, answer_type: type[T]) -> T:
        """Answer for the turn that is asking, in a type that stands in for the agent's own."""
        caller = current_caller.get(Caller())
        if caller.is_replay:
            raise AbortError(f"The agent {self.name} would ask a real model, in a replay.")
        # The task quotes another model, whose `@path` must not attach a file.
        options = self.options.replace(output_format=None, interpret_prompts=False)
        result = await _run_for(caller, self.name, task, options, answer_type)
        result.raise_for_status()
        return cast(T, result.output)

    def _answer_in(self, result: ResultMessage[OutputT]) -> str:
        if not result.success:
            raise ToolError(f"The agent {self.name} did not finish: {result.termination_reason}.")
        if self.output_type is not None or self.options.output_format is not None:
            return dumps(result.structured_output)
        if not (result.result and result.result.strip()):
            raise ToolError(f"The agent {self.name} gave an empty answer.")
        return "\n\n".join([result.result, *result.errors])  # Such as work that was stopped.


async def _run_for(
    called_by: Caller, name: str, task: str, options: Options, output_type: Any
) -> ResultMessage[Any]:
    own = options.budget
    budget = own._within(called_by.budget) if own else called_by.budget
    plan = Plan(options.replace(budget=budget), output_type, called_by=called_by, agent_name=name)
    async with sole_turn(plan, TurnState(task, context=called_by.context)) as turn:
        return await turn.result()


def _equip(options: Options, instructions: str | None, tools: _Tools) -> Options:
    if not isinstance(tools, list | tuple):
        raise invalid("tools", f"expected a list of names and tools, not {type(tools).__name__}")
    if agents := [item for item in tools if isinstance(item, Agent)]:
        raise invalid("tools", f"{agents[0]!r} is not a tool; give its .as_tool()")
    changes: dict[str, Any] = {"tools": [*(options.tools or ()), *tools]}
    if instructions is not None and options.system_prompt is None:
        changes["system_prompt"] = instructions
    elif instructions is not None:
        changes["append_system_prompt"] = options._appending(instructions).append_system_prompt
    # Or the MCP servers in the user's settings would bring their tools.
    can_exclude = "strict_mcp_config" in backend_for(options.backend).capabilities_of(None)
    if can_exclude and "strict_mcp_config" not in options.model_fields_set:
        changes["strict_mcp_config"] = True
    return options.replace(**changes)
