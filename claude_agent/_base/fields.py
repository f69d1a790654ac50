"""The types of fields that many models share. Each checks a value, and gives it one shape."""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Mapping
from typing import Annotated, Any, NoReturn, TypeVar

from pydantic import AfterValidator, Field, GetPydanticSchema
from pydantic_core import core_schema

from .json import dumps

K = TypeVar("K")


V = TypeVar("V")


class FrozenDict(dict[K, V]):
    """A dict that cannot be changed, and can still be pickled and written as JSON."""

    def _refuse(self, *args: object, **kwargs: object) -> NoReturn:
        raise TypeError("Options cannot be changed; derive new ones with options.replace(...)")

    __setitem__ = __delitem__ = __ior__ = clear = pop = popitem = setdefault = update = _refuse

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (dict(self),)


SESSION_ID = re.compile(r"[A-Za-z0-9][A-Za-z0-9_-]{0,127}")


def checked_by(check: Callable[[Any], object]) -> GetPydanticSchema:
    """As pydantic's `PlainValidator`, which spends time on a schema for the type as well."""
    return GetPydanticSchema(lambda *_: core_schema.no_info_plain_validator_function(check))


def check_word(text: str) -> str:
    if not text.strip() or "\0" in text:
        raise ValueError("must not be blank, or hold a NUL character")
    return text


def check_json_object(value: object) -> Mapping[str, Any]:
    if not isinstance(value, Mapping):
        raise ValueError(f"expected a dict, not {type(value).__name__}")
    try:
        return FrozenDict(json.loads(dumps(dict(value))))
    except (TypeError, ValueError) as error:
        raise ValueError(f"must be plain JSON: {error}") from None


Word = Annotated[str, AfterValidator(check_word)]


Count = Annotated[int, Field(strict=True, ge=0)]


Limit = Annotated[int, Field(strict=True, gt=0)]


Dollars = Annotated[float, Field(strict=True, gt=0, allow_inf_nan=False)]


JsonMapping = Annotated[Mapping[str, Any], checked_by(check_json_object)]
Seconds = Annotated[float, Field(gt=0, strict=True, allow_inf_nan=False)]
