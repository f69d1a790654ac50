"""Structured output.

The model gives its answer by calling a tool. The gate has that call checked here, and denies it
with the faults, so the model tries again in the same conversation and no work is done twice.

Newer CLIs end the turn at a valid call even if a Stop hook blocks. The hook's reason then goes to
the model from here, as a continuation of the same turn.
"""

from __future__ import annotations

import json
from functools import lru_cache
from typing import Any

from .._base.calls import call as in_thread
from .._base.cautions import warn
from .._base.errors import Issue, JsonSchemaValidationError, invalid
from .._base.json import JsonObject, dumps
from .._base.shapes import (
    MismatchError,
    Shape,
    rewrite,
    shape_of_format,
    shape_of_type,
    slips_in,
    why_api_rejects,
    with_exact_integers,
)
from .._options.options import Options
from .._protocol.feature import Feature, Host, Proceed, TurnView
from .._protocol.reports import Report
from .._protocol.requests import Answer, Request, StopCheck
from .._protocol.verdicts import Allow, Checkpoint, Deny, Stop, ToolUse
from .._rules.names import OUTPUT_TOOL
from .._types.blocks import ToolUseBlock
from .._types.messages import AssistantMessage, UserMessage
from .._types.result import ResultMessage, TerminationReason

_WRAPPER = "value"
_MOST_STOP_BLOCKS = 8
"""How often a Stop hook may send one turn back to work. The CLI has the same limit."""


class OutputFeature(Feature):
    checkpoints = frozenset({Checkpoint.TOOL, Checkpoint.STOP})

    def __init__(self, output_type: Any, options: Options) -> None:
        self.option = "output_format" if output_type is None else "output_type"
        self._shape = _shape(output_type, options)
        self._wrapped = not _is_plain_object(self._shape.schema)
        self._retries = options.output_retries
        self._max_turns = options.max_turns
        self._hooks_may_change_input = bool(options.hooks.get("PreToolUse"))
        self._is_continuing = False
        """Whether the model is at work again because a Stop hook blocked."""
        self._expecting = False
        """Whether a prompt is being answered. A command, such as `/compact`, has no output."""
        self._reset()

    def _reset(self) -> None:
        self._attempt: ToolUseBlock | None = None
        """The model's latest call of the output tool."""
        self._attempt_was_refused = False
        self._valid: tuple[object, Any] | None = None
        """The last input that was valid, and its value, so that validators need not run twice."""
        self._exact: JsonObject | None = None
        """The last valid input with its large integers whole, if it had any."""
        self._misses = 0
        self._text = ""

    async def open(self, host: Host, options: Options) -> Options:
        if self.option == "output_format":
            for slip in slips_in(self._shape.schema):
                warn(f"In output_format, {slip}")
        self._schema = _wrap(self._shape.schema) if self._wrapped else self._shape.schema
        return options._with(output_format=self._schema)

    async def around_turn(self, turn: TurnView, proceed: Proceed[ResultMessage]) -> ResultMessage:
        if turn.kind == "command":
            return await proceed()
        self._expecting = True
        try:
            result = await self._until_stop_hooks_agree(turn, proceed)
        finally:
            self._expecting = self._is_continuing = False
        if _was_cut_short(result, turn):
            result.termination_reason = TerminationReason.INTERRUPTED
        elif result.success or result._gave_up_on_output or self._out_of_retries:
            await self._add_output(result, turn)
        return result

    async def _until_stop_hooks_agree(
        self, turn: TurnView, proceed: Proceed[ResultMessage]
    ) -> ResultMessage:
        earlier, blocks = ResultMessage(), 0
        while True:
            self._reset()
            result = await proceed()
            result._follow_on_from(earlier)
            result.num_turns += earlier.num_turns
            if turn.stop_block is None or result.structured_output is None:
                return result
            # The CLI has overlooked the block, so the result is `blocked`, and has no output.
            earlier, blocks, result.structured_output = result, blocks + 1, None
            if turn.stopping or turn.error is not None:
                result.termination_reason = TerminationReason.INTERRUPTED
                return result
            if self._max_turns is not None and result.num_turns >= self._max_turns:
                result.termination_reason = TerminationReason.TURN_LIMIT
                return result
            if blocks > _MOST_STOP_BLOCKS:
                return result
            self._is_continuing = True
            turn.continue_with(f"Stop hook feedback:\n{turn.stop_block}")

    async def around_callback(
        self, request: Request, turn: TurnView | None, proceed: Proceed[Answer]
    ) -> Answer:
        # To the CLI a continuation is a new prompt, which no hook has yet blocked.
        if self._is_continuing and isinstance(request, StopCheck) and request.event == "Stop":
            request.input = request.input.model_copy(update={"stop_hook_active": True})
        return await proceed()

    async def before_tool(self, call: ToolUse, turn: TurnView | None) -> Allow | Deny | None:
        if call.name != OUTPUT_TOOL:
            return None
        try:
            await self._validate(call.input)
        except MismatchError as error:
            self._misses += 1
            reason = f"The output is not valid. Call {OUTPUT_TOOL} again, and mend:{error}"
            return Deny(reason, ends_turn=self._out_of_retries)
        exact = with_exact_integers(call.input, self._schema)
        self._exact = None if exact == call.input else exact
        # The CLI checks the call too, and takes no string for an integer. But to fix the input
        # would overrule any hook that changes it, so with hooks the CLI is left to refuse it.
        if self._exact is None or self._hooks_may_change_input:
            return None
        return Allow(exact)

    async def at_stop(self, turn: TurnView | None) -> Stop | None:
        """Some CLIs go on reminding a model that only chats, for as long as it does so."""
        if not self._expecting or (self._valid is not None and not self._attempt_was_refused):
            return None
        self._misses += 1
        return Stop() if self._out_of_retries else None

    def observe(self, report: Report, turn: TurnView | None) -> None:
        if isinstance(report, AssistantMessage):
            self._text = report.text or self._text
            for use in report.tool_uses:
                if use.name == OUTPUT_TOOL:
                    self._attempt, self._attempt_was_refused = use, False
        elif isinstance(report, UserMessage) and self._attempt is not None:
            for outcome in report.tool_results:
                if outcome.tool_use_id == self._attempt.id:
                    self._attempt_was_refused = outcome.is_error

    @property
    def _out_of_retries(self) -> bool:
        return self._misses > self._retries

    async def _add_output(self, result: ResultMessage, turn: TurnView) -> None:
        """Give the result its output, or else fail the turn with what was wrong."""
        given = result.structured_output
        taken_by_cli = given is not None
        if not taken_by_cli and self._attempt is not None:
            given = self._attempt.input
        exact = self._exact
        if exact is not None and self._valid and _as_rounded(given) == _as_rounded(exact):
            given, self._valid = exact, (exact, self._valid[1])
            result.result = dumps(exact)
        try:
            if given is None and result.stop_reason == "max_tokens":
                raise MismatchError([Issue("", "its reply passed the output limit")])
            if given is None:
                raise MismatchError([Issue("", f"the model never called {OUTPUT_TOOL}")])
            output = await self._validate(given)
            if not taken_by_cli and self._attempt_was_refused:
                raise MismatchError([Issue("", f"a guard denied the call of {OUTPUT_TOOL}")])
        except MismatchError as error:
            result.termination_reason = TerminationReason.ERROR
            raw_text = self._text if given is None else dumps(given)
            turn.error = JsonSchemaValidationError(error.issues, raw_text)
        else:
            result.output = output
            result.structured_output = given[_WRAPPER] if self._wrapped else given

    async def _validate(self, given: JsonObject) -> Any:
        if self._valid is None or self._valid[0] != given:
            if self._wrapped and _WRAPPER not in given:
                raise MismatchError([Issue(_WRAPPER, "Field required")])
            value = await in_thread(
                self._run_validators, given[_WRAPPER] if self._wrapped else given
            )
            self._valid = given, value
        return self._valid[1]

    def _run_validators(self, value: object) -> Any:
        try:
            return self._shape.validate(value)
        except MismatchError:
            raise
        except Exception as error:
            raise MismatchError(
                [Issue("", f"a validator raised {type(error).__name__}")]
            ) from error


def _was_cut_short(result: ResultMessage, turn: TurnView) -> bool:
    """An interrupt around the output's call is reported as an error, or as an empty success."""
    if not turn.stopping and turn.error is None:
        return False
    if result.success:
        return turn.stopping and result.structured_output is None
    is_error = result.termination_reason is TerminationReason.ERROR
    return is_error and result.subtype == "error_during_execution" and not result._api_failed


def _as_rounded(value: object) -> object:
    """The value as JavaScript has it."""
    return json.loads(dumps(value), parse_int=float)


def _shape(output_type: Any, options: Options) -> Shape:
    if (schema := options.output_format) is None:
        try:
            return _shape_of_type(output_type)
        except TypeError:  # It cannot be hashed.
            return _shape_of_type.__wrapped__(output_type)
    if output_type is not None:
        raise invalid("output_format", "cannot be used with output_type; choose one")
    return shape_of_format(schema, "output_format")


@lru_cache(maxsize=128)
def _shape_of_type(output_type: Any) -> Shape:
    shape = shape_of_type(output_type, "output_type")
    # A recursive model is described as a reference to itself. It is an object all the same.
    name = shape.schema.get("$ref", "").removeprefix("#/$defs/")
    if root := shape.schema.get("$defs", {}).get(name):
        return Shape({"$defs": shape.schema["$defs"], **root}, shape.validate)
    return shape


def _is_plain_object(schema: JsonObject) -> bool:
    """Whether the API takes this as a tool's input."""
    return schema.get("type") == "object" and why_api_rejects(schema) is None


def _wrap(schema: JsonObject) -> JsonObject:
    """Put a schema inside an object, since a tool's input is always one."""

    def repoint(part: JsonObject) -> JsonObject:
        target = part.get("$ref", "")
        if target == "#" or (target[:2] == "#/" and target.split("/")[1] not in shared):
            part["$ref"] = f"#/properties/{_WRAPPER}{target[1:]}"
        return part

    shared = ("$defs", "definitions")
    inner = rewrite(schema, repoint)
    outer = {key: inner.pop(key) for key in shared if key in inner}
    return outer | {"type": "object", "properties": {_WRAPPER: inner}, "required": [_WRAPPER]}
