"""A tool's `input_schema`, as the JSON Schema that `claude_agent_sdk` would make of it.

That SDK calls every type that it does not know a string. Here pydantic describes such a type, such
as a `Literal` or a model, if it can.
"""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import is_dataclass
from types import NoneType, UnionType
from typing import Annotated, Any, NotRequired, Required, Union, get_args, get_origin

from pydantic import BaseModel
from typing_extensions import ReadOnly, get_type_hints, is_typeddict

from .._base.cautions import warn
from .._base.errors import OptionsValidationError
from .._base.json import JsonObject
from .._base.shapes import shape_of_type

_JSON_TYPES = {
    str: "string",
    int: "integer",
    float: "number",
    bool: "boolean",
    list: "array",
    dict: "object",
}
_QUALIFIERS = (Required, NotRequired, ReadOnly)


def schema_of(given: Any, tool: str) -> JsonObject:
    """`given` is a JSON Schema, a dict of types by field, a `TypedDict` or a model."""
    if isinstance(given, Mapping) and _is_json_schema(given):
        return {"type": "object", **given}
    writer = _Writer(tool)
    if isinstance(given, Mapping):
        properties = {name: writer.describe(hint) for name, hint in given.items()}
        schema: JsonObject = {"type": "object", "properties": properties, "required": list(given)}
    elif is_typeddict(given):
        schema = writer.fields_of(given)
    elif isinstance(given, type) and (issubclass(given, BaseModel) or is_dataclass(given)):
        return shape_of_type(given, f"tool {tool}").schema
    else:
        schema = {"type": "object", "properties": {}}
    return schema | ({"$defs": writer.definitions} if writer.definitions else {})


def _is_json_schema(given: Mapping[str, Any]) -> bool:
    return given.get("type") == "object" or isinstance(given.get("properties"), Mapping)


class _Writer:
    def __init__(self, tool: str) -> None:
        self.definitions: JsonObject = {}
        self._tool = tool
        self._open: list[type] = []
        """The `TypedDict`s that are being described, the outermost first."""

    def describe(self, hint: Any) -> JsonObject:
        origin, arguments = get_origin(hint), get_args(hint)
        if origin in _QUALIFIERS:
            return self.describe(arguments[0])
        if origin is Annotated:
            return self._annotated(hint)
        if origin in (Union, UnionType):
            choices = [self.describe(each) for each in arguments if each is not NoneType]
            return choices[0] if len(choices) == 1 else {"anyOf": choices}
        if origin is list and arguments:
            return {"type": "array", "items": self.describe(arguments[0])}
        if is_typeddict(hint):
            return self._nested(hint)
        if isinstance(kind := origin or hint, type) and kind in _JSON_TYPES:
            return {"type": _JSON_TYPES[kind]}
        if isinstance(hint, Mapping):
            warn(
                f"A field of the tool {self._tool} is given a JSON Schema in place of a type, so "
                "it is a string, as in the official SDK. Give the whole tool a JSON Schema."
            )
            return {"type": "string"}
        return self._by_pydantic(hint) or {"type": "string"}

    def fields_of(self, kind: Any) -> JsonObject:
        hints = get_type_hints(kind, include_extras=True)
        self._open.append(kind)
        properties = {name: self.describe(hint) for name, hint in hints.items()}
        self._open.pop()
        required = [
            name for name in hints if _is_required(hints[name], name in kind.__required_keys__)
        ]
        schema: JsonObject = {"type": "object", "properties": properties}
        if required:
            schema["required"] = sorted(required)
        if kind.__name__ in self.definitions:
            self.definitions[kind.__name__] = schema
        return schema

    def _nested(self, kind: type) -> JsonObject:
        if kind not in self._open:
            return self.fields_of(kind)
        self.definitions.setdefault(kind.__name__, {})  # It holds itself. `fields_of` fills this.
        return {"$ref": f"#/$defs/{kind.__name__}"}

    def _annotated(self, hint: Any) -> JsonObject:
        kind, *notes = get_args(hint)
        texts = [note for note in notes if isinstance(note, str)]
        has_constraints = len(texts) < len(notes)
        schema = (self._by_pydantic(hint) if has_constraints else None) or self.describe(kind)
        return schema | ({"description": texts[0]} if texts else {})

    def _by_pydantic(self, hint: Any) -> JsonObject | None:
        if isinstance(hint, str):  # Such as "string". Pydantic would take it for a type's name.
            return None
        with suppress(OptionsValidationError):
            schema = dict(shape_of_type(hint, self._tool).schema)
            self.definitions |= schema.pop("$defs", {})
            return schema
        return None


def _is_required(hint: Any, otherwise: bool) -> bool:
    """`__required_keys__` is blind to a qualifier within a postponed annotation."""
    origin = get_origin(hint)
    if origin in (Annotated, ReadOnly):
        return _is_required(get_args(hint)[0], otherwise)
    return origin is Required or (origin is not NotRequired and otherwise)
