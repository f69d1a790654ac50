"""The types in a tool's schema as `claude_agent_sdk` reads them, restated for pydantic."""

from __future__ import annotations

from types import UnionType
from typing import Annotated, Any, NotRequired, Required, Union, get_args, get_origin

from pydantic import Field
from typing_extensions import TypedDict, get_type_hints, is_typeddict


def for_pydantic(hint: Any, within: tuple[Any, ...] = ()) -> Any:
    """Text in `Annotated` is a description, and `typing.TypedDict` works on Python 3.11 too."""
    if is_typeddict(hint):
        return dict if hint in within else _typed_dict(hint, (*within, hint))
    origin: Any = get_origin(hint)
    if origin is Annotated:
        kind, *notes = get_args(hint)
        notes = [Field(description=note) if isinstance(note, str) else note for note in notes]
        return origin[for_pydantic(kind, within), *notes]
    if origin in (Required, NotRequired):
        return origin[for_pydantic(get_args(hint)[0], within)]
    if origin in (list, dict, Union, UnionType):
        origin = Union if origin is UnionType else origin
        kinds = tuple(for_pydantic(kind, within) for kind in get_args(hint))
        return origin[kinds] if kinds else hint
    return hint


def _typed_dict(given: Any, within: tuple[Any, ...]) -> Any:
    fields = {}
    for name, hint in get_type_hints(given, include_extras=True).items():
        fields[name] = for_pydantic(hint, within)
        origin: Any = get_origin(hint)
        if name in given.__optional_keys__ and origin not in (Required, NotRequired):
            fields[name] = NotRequired[fields[name]]
    make: Any = TypedDict
    return make(given.__name__, fields)
