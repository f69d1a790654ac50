"""A JSON Schema together with the check for it, from a Python type or from a raw schema."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from pydantic import PydanticUserError, TypeAdapter, ValidationError

from .errors import Issue, bullets, invalid
from .json import JsonObject, dumps, listing, mapping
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
        text = dumps(value)
        if _MAY_BE_LARGE.search(text):
            text = dumps(with_exact_integers(value, schema))
        try:
            # In JSON mode even a strict model takes a list for a tuple, and text for a date.
            return adapter.validate_json(text)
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
        value = with_exact_integers(value, document)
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
    unknown = [key for key in schema if not _is_keyword(key)]
    if unknown and _CHECKING.isdisjoint(schema):
        remedy = "write it as {'type': 'object', 'properties': {...}}"
        for key in ("schema", "json_schema", "parameters", "input_schema"):
            if isinstance(schema.get(key), Mapping):
                remedy = f"pass what is under {key!r}"
        reason = f"{unknown[0]!r} is no keyword of JSON Schema, so any answer would fit"
        raise invalid(option, f"{reason}; {remedy}")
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


_CHECKING = frozenset({
    *_ONE, "properties", "patternProperties", "dependentSchemas", "dependentRequired",
    "dependencies", "$ref", "$dynamicRef", "$recursiveRef", "type", "enum", "const", "required",
    "minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf",
    "minLength", "maxLength", "pattern", "minItems", "maxItems", "uniqueItems",
    "minContains", "maxContains", "minProperties", "maxProperties",
})  # fmt: skip
_DESCRIBING = frozenset({
    "title", "description", "default", "examples", "format", "definitions", "deprecated",
    "readOnly", "writeOnly", "contentEncoding", "contentMediaType", "contentSchema",
    "example", "discriminator",  # OpenAPI adds these.
})  # fmt: skip


def _is_keyword(key: str) -> bool:
    return key in _CHECKING or key in _DESCRIBING or str(key).startswith(("$", "x-"))


def slips_in(schema: JsonObject) -> list[str]:
    """Describe each key that looks meant to check something, and that JSON Schema ignores."""
    from difflib import get_close_matches

    by_lower_case = {keyword.lower(): keyword for keyword in _CHECKING}
    slips = []

    def check(part: JsonObject) -> JsonObject:
        for key, value in part.items():
            if _is_keyword(key):
                continue
            if close := get_close_matches(str(key).lower(), by_lower_case, 1, 0.85):
                slips.append(f"{key!r} checks nothing; did you mean {by_lower_case[close[0]]!r}?")
            elif "type" in mapping(value) and "properties" not in part:
                slips.append(f"{key!r} checks nothing; put it under 'properties'")
        return part

    rewrite(schema, check)
    return slips


_API_KEY_NAME = re.compile(r"[A-Za-z0-9_.-]{1,64}")


def why_api_rejects(schema: JsonObject) -> str | None:
    """What keeps Anthropic's API from taking the schema of an object as a tool's input."""
    for keyword in ("anyOf", "oneOf", "allOf"):
        if keyword in schema:
            return f"its schema has {keyword} at the top"
    for name in mapping(schema.get("properties")):
        if not _API_KEY_NAME.fullmatch(name):
            return f"the name {name!r} is not 1 to 64 of A-Z a-z 0-9 _ . -"
    return None


# A CLI reads the model's JSON in JavaScript, which rounds integers from 2**53 up. The digits are
# gone before we see them, so such a number is refused, and the model is asked for a string.
_FIRST_ROUNDED = 2**53
_MAY_BE_LARGE = re.compile(r"[0-9](?:[0-9]{15}|e\+)")
_DIGITS = re.compile(r"-?[0-9]{16,4000}")
_ROUNDED = "an integer this large is rounded on the way; give its digits as a string, in quotes"


def with_exact_integers(value: Any, schema: JsonObject) -> Any:
    """Read the large integers that came as strings. Raises `MismatchError` for rounded ones."""
    if not _MAY_BE_LARGE.search(dumps(value)):
        return value
    issues = []

    def visit(item: Any, schemas: list[Any], path: tuple[str | int, ...]) -> Any:
        choices = [choice for each in schemas for choice in _choices(each, schema)]
        if isinstance(item, dict):
            return {key: visit(item[key], _within(choices, key), (*path, key)) for key in item}
        if isinstance(item, list):
            return [visit(each, _within(choices, at), (*path, at)) for at, each in enumerate(item)]
        types = {name for choice in choices for name in _types_of(choice)} - {"null"}
        if isinstance(item, str):
            is_integer = "integer" in types and "string" not in types and _DIGITS.fullmatch(item)
            return int(item) if is_integer else item
        if isinstance(item, int | float) and abs(item) >= _FIRST_ROUNDED:
            # Nobody expects every digit of a float. JavaScript writes one from 1e21 up.
            is_float = types == {"number"} or (isinstance(item, float) and types != {"integer"})
            if not is_float:
                issues.append(Issue(".".join(map(str, path)), _ROUNDED))
        return item

    exact = visit(value, [schema], ())
    if issues:
        raise MismatchError(issues)
    return exact


def _choices(schema: Any, root: JsonObject, followed: tuple[str, ...] = ()) -> Iterator[JsonObject]:
    """A schema, and all that it refers to or combines."""
    if not isinstance(schema, dict):
        return
    yield schema
    reference = schema.get("$ref")
    if isinstance(reference, str) and reference not in followed:
        target = root
        for step in reference.split("/")[1:]:
            target = mapping(target.get(step))
        yield from _choices(target, root, (*followed, reference))
    for keyword in ("anyOf", "oneOf", "allOf"):
        for branch in listing(schema.get(keyword)):
            yield from _choices(branch, root, followed)


def _within(schemas: list[JsonObject], key: str | int) -> list[Any]:
    """The schemas of one property of an object, or of one item of an array."""
    found = []
    for schema in schemas:
        if isinstance(key, str):
            properties = mapping(schema.get("properties"))
            found.append(properties.get(key, schema.get("additionalProperties")))
        else:
            positions = listing(schema.get("prefixItems"))
            found.append(positions[key] if key < len(positions) else schema.get("items"))
    return found


def _types_of(schema: JsonObject) -> list[object]:
    declared = schema.get("type")
    return [declared] if isinstance(declared, str) else listing(declared)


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
