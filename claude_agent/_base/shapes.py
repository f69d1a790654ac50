"""A JSON Schema together with the check for it, from a Python type or from a raw schema."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from pydantic import PydanticUserError, TypeAdapter, ValidationError

from .errors import Issue, bullets, invalid
from .json import JsonObject, dumps
from .models import issues_of


class MismatchError(Exception):
    """A value from the model does not fit its shape. The text is meant for the model."""

    def __init__(self, issues: Iterable[Issue]) -> None:
        self.issues = list(issues)
        super().__init__(bullets(self.issues[:20]))


@dataclass(frozen=True)
class Shape:
    schema: JsonObject
    validate: Callable[[Any], Any]
    """Takes plain JSON and returns the Python value, or raises `MismatchError`."""


def shape_of_type(annotation: Any, option: str) -> Shape:
    try:
        adapter: TypeAdapter[Any] = TypeAdapter(annotation)
        schema = adapter.json_schema()
    except (PydanticUserError, TypeError, NameError) as error:
        reason = str(error).partition("\n")[0]
        raise invalid(option, f"pydantic cannot describe this type: {reason}") from None

    def validate(value: Any) -> Any:
        try:
            # In JSON mode even a strict model takes a list for a tuple, and text for a date.
            return adapter.validate_json(dumps(value))
        except ValidationError as error:
            raise MismatchError(issues_of(error)) from None

    return Shape(schema, validate)


def shape_of_schema(schema: Mapping[str, Any], option: str) -> Shape:
    import jsonschema
    from referencing import Registry

    document = dict(schema)
    kind = jsonschema.validators.validator_for(document, jsonschema.Draft202012Validator)
    try:
        kind.check_schema(document)
    except jsonschema.SchemaError as error:
        raise invalid(option, f"not a JSON Schema: {error.message}") from None
    _check_references(document, option)
    # An empty registry has no way to fetch anything.
    validator = kind(document, registry=Registry())

    def validate(value: Any) -> Any:
        issues = [
            Issue(".".join(map(str, error.absolute_path)), error.message)
            for error in validator.iter_errors(value)
        ]
        if issues:
            raise MismatchError(issues)
        return value

    return Shape(document, validate)


def shape_of_format(given: Mapping[str, Any], option: str) -> Shape:
    """For `output_format`, which is a schema or `{"type": "json_schema", "schema": ...}`."""
    schema = given.get("schema") if given.get("type") == "json_schema" else given
    if not isinstance(schema, Mapping):
        raise invalid(option, "type 'json_schema' needs a 'schema' object")
    return shape_of_schema(schema, option)


_ONE = (
    "items", "additionalItems", "additionalProperties", "contains", "propertyNames", "not",
    "if", "then", "else", "unevaluatedItems", "unevaluatedProperties",
    "allOf", "anyOf", "oneOf", "prefixItems",
)  # fmt: skip
_NAMED = ("properties", "patternProperties", "dependentSchemas", "$defs", "definitions")


def rewrite(schema: Any, change: Callable[[JsonObject], JsonObject]) -> Any:
    """Copy a schema, passing each subschema through `change`, innermost first."""
    if isinstance(schema, list | tuple):
        return [rewrite(item, change) for item in schema]
    if not isinstance(schema, Mapping):
        return schema
    copy = dict(schema)
    for key, value in schema.items():
        if key in _ONE:
            copy[key] = rewrite(value, change)
        elif key in _NAMED:
            copy[key] = {name: rewrite(item, change) for name, item in value.items()}
    return change(copy)


def _check_references(document: JsonObject, option: str) -> None:
    from referencing import Registry
    from referencing.exceptions import Unresolvable
    from referencing.jsonschema import DRAFT202012

    resolver = Registry().resolver_with_root(DRAFT202012.create_resource(document))

    def check(schema: JsonObject) -> JsonObject:
        try:
            resolver.lookup(schema.get("$ref", "#"))
        except Unresolvable:
            reason = f"$ref {schema['$ref']!r} is not in the schema, and is never fetched"
            raise invalid(option, f"{reason}; put it under $defs") from None
        return schema

    rewrite(document, check)
