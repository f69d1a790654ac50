"""The `TypedDict`s and `Literal`s of `claude_agent_sdk`, with the same keys and values."""

from collections.abc import Iterable
from typing import Any, is_typeddict

from pydantic import GetCoreSchemaHandler
from pydantic_core import CoreSchema


def leave_to_pydantic_as_dicts(values: Iterable[Any]) -> None:
    """Have pydantic take each `TypedDict` among these as a plain dict.

    Otherwise it refuses them on Python 3.11, with every message that holds one, and on later
    versions drops the keys that a newer CLI has added.
    """
    for value in filter(is_typeddict, values):
        value.__get_pydantic_core_schema__ = _plain_dict


def _plain_dict(source: object, handler: GetCoreSchemaHandler) -> CoreSchema:
    return handler.generate_schema(dict[str, Any])
