"""`@tool`: a function, with the name, description and schema that the model sees."""

from __future__ import annotations

import functools
import inspect
import re
import sys
from collections.abc import Callable, Mapping
from types import SimpleNamespace, UnionType
from typing import Annotated, Any, Generic, Union, get_args, get_origin, get_type_hints, overload

from pydantic import BaseModel, ConfigDict, Field, PydanticUserError, create_model
from pydantic.fields import FieldInfo
from typing_extensions import ParamSpec, TypeVar

from .._base.calls import call
from .._base.cautions import warn
from .._base.errors import ToolError, invalid
from .._base.json import JsonObject
from .._base.log import log
from .._base.shapes import MismatchError, Shape, shape_of_schema, shape_of_type, slips_in
from .context import ToolContext, current_call
from .results import failure, to_result

P = ParamSpec("P", default=...)
R = TypeVar("R", default=Any)

NAME = re.compile(r"[A-Za-z0-9_-]{1,64}")
# The name at the head of an annotation, past its module and any `Optional[` or `Annotated[`.
_CONTEXT_AS_WRITTEN = re.compile(r"(?:['\"]|None \| |\w+\.|Optional\[|Annotated\[)*(\w+)")

# Left to itself, Claude Code moves a result of half the usual limit to a file, which the model may
# have no tool to read. It takes no limit above the highest.
USUAL_LIMIT, _HIGHEST_LIMIT = 100_000, 500_000
LIMIT_IN_META = "anthropic/maxResultSizeChars"
_LIMIT_KEYS = ("maxResultSizeChars", "max_result_size_chars")


class Tool(Generic[P, R]):
    """A function that the model can call. Make one with `@tool`; it stays callable."""

    def __init__(
        self,
        function: Callable[P, R],
        name: str | None = None,
        description: str | None = None,
        schema: Mapping[str, Any] | type | None = None,
        annotations: Mapping[str, Any] | BaseModel | None = None,
    ) -> None:
        functools.update_wrapper(self, function, updated=())
        self._function: Callable[..., Any] = function
        self.name: str = name or getattr(function, "__name__", "")
        self.description = description or inspect.getdoc(function) or ""
        self._schema = schema
        self._annotations = annotations
        if not NAME.fullmatch(self.name):
            raise invalid("tool", f"the name {self.name!r} must be 1 to 64 of A-Z a-z 0-9 _ -")
        if inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function):
            raise invalid(f"tool {self.name}", "it must return its result, and cannot yield")

    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> R:
        returned: R = self._function(*args, **kwargs)
        return returned

    def __get__(self, instance: object, owner: type | None = None) -> Tool[..., R]:
        """Bind a tool that is a method."""
        if instance is None:
            return self
        bound = self._function.__get__(instance, owner)
        return Tool(bound, self.name, self.description, self._schema, self._annotations)

    def __repr__(self) -> str:
        return f"<Tool {self.name}>"

    @property
    def input_schema(self) -> dict[str, Any]:
        """The JSON Schema of the arguments."""
        return self._shape.schema

    @functools.cached_property
    def _context_parameters(self) -> list[str]:
        # Each annotation is read alone, since with a `schema` the others need not be types.
        try:
            parameters = inspect.signature(self._function).parameters
        except ValueError:  # Some built-in functions have no signature.
            return []
        scope = _scope_of(self._function)
        return [name for name, one in parameters.items() if _is_context(one.annotation, scope)]

    @functools.cached_property
    def _declares_attachments(self) -> bool:
        """Whether its return annotation names `Image` or `Document`. It is not evaluated."""
        try:
            returns = inspect.signature(self._function).return_annotation
        except ValueError:
            return False
        return re.search(r"\b(Image|Document)\b", str(returns)) is not None

    @functools.cached_property
    def _shape(self) -> Shape:
        where = f"tool {self.name}"
        if self._schema is None:
            fields = _parameters(self._function, where, self._context_parameters)
            return _shape_of_fields(fields, where)
        if not isinstance(self._schema, Mapping):
            return shape_of_type(self._schema, where)
        schema = dict(self._schema)
        if not any(isinstance(value, str | dict | list) for value in schema.values()):
            return _shape_of_fields({name: (kind, ...) for name, kind in schema.items()}, where)
        if "properties" not in schema and schema.get("type") != "object":
            raise invalid(where, "a JSON Schema for arguments is {'type': 'object', ...}")
        shape = shape_of_schema({"type": "object", **schema}, where)
        for slip in slips_in(shape.schema):
            warn(f"In the schema of the tool {self.name}, {slip}")
        return shape

    @functools.cached_property
    def _hints(self) -> JsonObject:
        if isinstance(hints := self._annotations, BaseModel):
            return hints.model_dump(mode="json", by_alias=True, exclude_none=True)
        return dict(hints or {})

    @functools.cached_property
    def _result_limit(self) -> int:
        """How many characters of a result the CLI is to give the model."""
        given = (self._hints.get(key) for key in _LIMIT_KEYS)
        limit = next(filter(None, given), USUAL_LIMIT)
        if not isinstance(limit, int | float) or limit < 1:
            raise invalid(f"tool {self.name}", "maxResultSizeChars must be a positive number")
        return int(min(limit, _HIGHEST_LIMIT))

    def _listing(self) -> JsonObject:
        listing = {
            "name": self.name,
            "description": self.description,
            "inputSchema": {"type": "object", **self.input_schema},
            "_meta": {
                # Otherwise the CLI hides the tool behind its search tool.
                "anthropic/alwaysLoad": True,
                LIMIT_IN_META: self._result_limit,
            },
        }
        hints = {key: value for key, value in self._hints.items() if key not in _LIMIT_KEYS}
        return listing | ({"annotations": hints} if hints else {})

    async def _run(self, arguments: object) -> JsonObject:
        """Call the function for the model, and return an MCP result whatever happens."""
        try:
            checked = self._shape.validate(arguments)
            given = {name: current_call.get()() for name in self._context_parameters}
            if self._schema is None:
                returned = await call(self._function, **checked, **given)
            elif given:  # The context may come first, so the arguments go by name too.
                names = inspect.signature(self._function).parameters
                if first := next((name for name in names if name not in given), None):
                    given[first] = checked
                returned = await call(self._function, **given)
            else:
                returned = await call(self._function, checked)
            result = to_result(returned)
            self._log_if_too_long(result)
            return result
        except MismatchError as error:
            return failure(f"Invalid arguments for {self.name}:{error}")
        except ToolError as error:
            return failure(str(error))
        except Exception as error:
            # The text may hold a secret, so only the log gets it.
            log.exception("The tool %s raised", self.name)
            return failure(f"The tool {self.name} failed with {type(error).__name__}.")

    def _log_if_too_long(self, result: JsonObject) -> None:
        size = 0
        for part in result["content"]:
            size += len(part.get("text", ""))
        if size > self._result_limit:
            log.warning(
                "The tool %s returned %d characters, over its maxResultSizeChars of %d. "
                "The model gets only their start, and perhaps a file to read",
                self.name,
                size,
                self._result_limit,
            )


@overload
def tool(name: Callable[P, R], /) -> Tool[P, R]: ...
@overload
def tool(
    name: str | None = None,
    description: str | None = None,
    schema: Mapping[str, Any] | type | None = None,
    *,
    annotations: Mapping[str, Any] | BaseModel | None = None,
) -> Callable[[Callable[P, R]], Tool[P, R]]: ...
def tool(
    name: Callable[..., Any] | str | None = None,
    description: str | None = None,
    schema: Mapping[str, Any] | type | None = None,
    *,
    annotations: Mapping[str, Any] | BaseModel | None = None,
) -> Any:
    """Make a function, sync or async, into a tool.

    The name, description and schema come from the function's name, docstring and signature.
    Given a `schema` (a JSON Schema, a dict of types, or a TypedDict), the function takes one
    dict of arguments instead. `annotations` are MCP's hints, such as `{"readOnlyHint": True}`.
    A parameter of type `ToolContext` is filled in by the SDK, and is no part of the schema.
    """
    if callable(name):
        return Tool(name)
    return lambda function: Tool(function, name, description, schema, annotations)


def _parameters(
    function: Callable[..., Any], where: str, left_out: list[str]
) -> dict[str, tuple[Any, Any]]:
    # A context's annotation is not evaluated: its type may be known to the type checker alone.
    every = inspect.signature(function).parameters
    parameters = {name: one for name, one in every.items() if name not in left_out}
    written = {name: p.annotation for name, p in parameters.items() if p.annotation is not p.empty}
    try:
        holder = SimpleNamespace(__annotations__=written)
        hints = get_type_hints(holder, _scope_of(function), include_extras=True)
    except (NameError, TypeError) as error:
        raise invalid(where, f"its annotations cannot be resolved: {error}") from None
    fields = {}
    for name, parameter in parameters.items():
        if parameter.kind not in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY):
            raise invalid(where, f"the model cannot pass {name!r} by name; make it a plain one")
        default = ... if parameter.default is parameter.empty else parameter.default
        fields[name] = (hints.get(name, Any), default)
    return fields


def _scope_of(function: Callable[..., Any]) -> dict[str, Any]:
    """The names that the function's postponed annotations can refer to."""
    while isinstance(function, functools.partial):
        function = function.func
    function = inspect.unwrap(function)
    scope = dict(getattr(function, "__globals__", {}))
    for base in reversed(getattr(function, "__mro__", ())):  # A class, such as a dataclass.
        scope |= getattr(sys.modules.get(base.__module__), "__dict__", {})
    return scope | {kind.__name__: kind for kind in getattr(function, "__type_params__", ())}


def _is_context(annotation: Any, scope: Mapping[str, Any]) -> bool:
    if isinstance(annotation, str):
        # A postponed annotation is not evaluated: the `User` of `ToolContext[User]` may be local.
        written = _CONTEXT_AS_WRITTEN.match(annotation)
        name = written[1] if written else ""
        return name == "ToolContext" or scope.get(name) is ToolContext
    origin = get_origin(annotation)
    if origin in (Annotated, Union, UnionType):
        return any(_is_context(part, scope) for part in get_args(annotation))
    return (origin or annotation) is ToolContext


def _shape_of_fields(fields: Mapping[str, tuple[Any, Any]], where: str) -> Shape:
    # Numbered fields with aliases, since a model cannot have one called `json` or `_id`.
    numbered: dict[str, Any] = {}
    for index, (name, (kind, default)) in enumerate(fields.items()):
        field = default if isinstance(default, FieldInfo) else Field(default)
        numbered[f"f{index}"] = (Annotated[kind, field], Field(alias=name))
    try:
        model = create_model("Arguments", __config__=ConfigDict(extra="forbid"), **numbered)
    except PydanticUserError as error:
        reason = str(error).partition("\n")[0]
        raise invalid(where, f"pydantic cannot describe its arguments: {reason}") from None
    shape = shape_of_type(model, where)
    del shape.schema["title"]
    return Shape(
        shape.schema,
        lambda value: dict(zip(fields, vars(shape.validate(value)).values(), strict=True)),
    )
