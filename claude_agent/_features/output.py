"""Structured output.

The model gives its answer by calling a tool. A hook checks that call and denies it with the
faults, so the model tries again in the same conversation and no work is done twice.
"""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from functools import lru_cache
from typing import Any

from .._base.calls import call
from .._base.errors import Issue, JsonSchemaValidationError, invalid
from .._base.json import JsonObject, dumps
from .._base.shapes import MismatchError, Shape, rewrite, shape_of_schema, shape_of_type
from .._options.options import Options
from .._protocol.reports import Event
from .._session.layer import Layer
from .._session.run import Run
from .._session.session import Session
from .._types.hooks import HookMatcher
from .._types.messages import AssistantMessage
from .._types.result import ResultMessage, TerminationReason

TOOL = "StructuredOutput"
_WRAPPER = "value"


class OutputLayer(Layer):
    def __init__(self, output_type: Any, options: Options) -> None:
        self._shape = _shape(output_type, options)
        self._wrapped = not _is_plain_object(self._shape.schema)
        self._retries = options.output_retries
        self._attempt: JsonObject | None = None
        self._accepted: tuple[object, Any] | None = None
        """The last call that passed, and its value. Validators need not run twice."""
        self._rejections = 0
        self._expecting = False
        self._text = ""

    async def open(self, session: Session, options: Options) -> Options:
        schema = _wrap(self._shape.schema) if self._wrapped else self._shape.schema
        hook = HookMatcher(matcher=TOOL, hooks=[self._check])
        options = options._with(output_format=schema)._with_hook("PreToolUse", hook)
        return options._with_hook("Stop", HookMatcher(hooks=[self._on_stop]))

    def observe(self, event: Event) -> None:
        if isinstance(event, AssistantMessage):
            self._text = event.text or self._text
            self._attempt = next(
                (call.input for call in event.tool_uses if call.name == TOOL), self._attempt
            )

    async def around_turn(
        self, run: Run, proceed: Callable[[], Awaitable[ResultMessage]]
    ) -> ResultMessage:
        self._attempt, self._accepted, self._rejections, self._text = None, None, 0, ""
        self._expecting = run.kind != "command"
        try:
            result = await proceed()
        finally:
            self._expecting = False
        gave_up = result.subtype == "error_max_structured_output_retries"
        if run.kind == "command" or not (result.success or gave_up or self._exhausted):
            return result
        given = self._attempt if result.structured_output is None else result.structured_output
        try:
            if given is None:
                raise MismatchError([Issue("", f"the model never called {TOOL}")])
            result.output = await self._validate(given)
            result.structured_output = given[_WRAPPER] if self._wrapped else given
        except MismatchError as error:
            result.termination_reason = TerminationReason.ERROR
            raw_text = self._text if given is None else dumps(given)
            run.error = JsonSchemaValidationError(error.issues, raw_text)
        return result

    @property
    def _exhausted(self) -> bool:
        return self._rejections > self._retries

    async def _check(self, asked: Any) -> JsonObject | None:
        try:
            await self._validate(asked.tool_input)
        except MismatchError as error:
            self._rejections += 1
            reason = f"The output is not valid. Call {TOOL} again, and mend:{error}"
            return {"decision": "block", "reason": reason, "continue": not self._exhausted}
        return None

    async def _on_stop(self, stop: Any) -> JsonObject | None:
        """Some versions remind a model that only chats for as long as it does so."""
        if self._accepted is not None or not self._expecting:
            return None
        self._rejections += 1
        return {"continue": False} if self._exhausted else None

    async def _validate(self, given: JsonObject) -> Any:
        if self._accepted is None or self._accepted[0] != given:
            if self._wrapped and _WRAPPER not in given:
                raise MismatchError([Issue(_WRAPPER, "Field required")])
            value = await call(self._run_validators, given[_WRAPPER] if self._wrapped else given)
            self._accepted = given, value
        return self._accepted[1]

    def _run_validators(self, value: object) -> Any:
        try:
            return self._shape.validate(value)
        except MismatchError:
            raise
        except Exception as error:
            raise MismatchError(
                [Issue("", f"a validator raised {type(error).__name__}")]
            ) from error


def _shape(output_type: Any, options: Options) -> Shape:
    if (schema := options.output_format) is None:
        try:
            return _shape_of_type(output_type)
        except TypeError:  # It cannot be hashed.
            return _shape_of_type.__wrapped__(output_type)
    if output_type is not None:
        raise invalid("output_format", "cannot be used with output_type; choose one")
    if schema.get("type") == "json_schema":
        schema = schema.get("schema")
        if not isinstance(schema, dict):
            raise invalid("output_format", "type 'json_schema' needs a 'schema' object")
    return shape_of_schema(schema, "output_format")


@lru_cache(maxsize=128)
def _shape_of_type(output_type: Any) -> Shape:
    shape = shape_of_type(output_type, "output_type")
    # A recursive model is described as a reference to itself. It is an object all the same.
    name = shape.schema.get("$ref", "").removeprefix("#/$defs/")
    if root := shape.schema.get("$defs", {}).get(name):
        return Shape({"$defs": shape.schema["$defs"], **root}, shape.validate)
    return shape


def _is_plain_object(schema: JsonObject) -> bool:
    """Whether the API takes this as a tool's input. It takes no union at the top."""
    return schema.get("type") == "object" and schema.keys().isdisjoint(("anyOf", "oneOf", "allOf"))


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
