"""The two kinds of model: lenient with what a CLI sends, strict with what a caller passes."""

from __future__ import annotations

import reprlib
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from typing import Any, ClassVar, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError
from pydantic.alias_generators import to_camel

from .errors import Issue, OptionsValidationError
from .json import JsonObject, listing
from .log import log

_brief = reprlib.Repr()
_brief.maxstring = 80
_brief.maxother = 160
_brief.maxlevel = 2
_brief.maxlist = _brief.maxdict = 4


class _Model(BaseModel):
    model_config = ConfigDict(defer_build=True)

    def __setstate__(self, state: dict[Any, Any]) -> None:
        """A pickle from an earlier release lacks the newer fields, so they get their defaults."""
        super().__setstate__(state)
        for name, field in type(self).model_fields.items():
            if name not in self.__dict__:
                self.__dict__[name] = field.get_default(call_default_factory=True)


class Received(_Model):
    """Something a CLI sent. Unknown fields are kept, and every known one has a default."""

    model_config = ConfigDict(extra="allow", defer_build=True, protected_namespaces=())

    _shown: ClassVar[tuple[str, ...]] = ()
    """The fields in the `repr`; by default, the known ones that were sent."""

    @classmethod
    def _from_wire(cls, data: JsonObject) -> Self:
        """Never fails: a field of the wrong type is moved to the extra field `unparsed`."""
        try:
            parsed: Self = validator_of(cls)(data)
            return parsed
        except ValidationError as error:
            wrong = {issue["loc"][0] for issue in error.errors() if issue["loc"]}
        kept = {key: value for key, value in data.items() if key not in wrong}
        unparsed = {k: v for k, v in data.items() if k in wrong and v is not None}
        if unparsed:
            log.warning("%s came with unreadable fields: %s", cls.__name__, sorted(unparsed))
            kept["unparsed"] = unparsed
        return cls.model_validate(kept)

    @classmethod
    def _each_from_wire(cls, items: object) -> list[Self]:
        return [cls._from_wire(item) for item in listing(items) if isinstance(item, dict)]

    def _add_extra(self, name: str, value: object) -> None:
        if self.__pydantic_extra__ is not None:
            self.__pydantic_extra__[name] = value

    def __repr__(self) -> str:
        sent = (name for name in type(self).model_fields if name in self.model_fields_set)
        values = ((name, getattr(self, name)) for name in self._shown or sent)
        fields = ", ".join(f"{k}={_brief.repr(v)}" for k, v in values if v is not None)
        return f"{type(self).__name__}({fields})"

    __str__ = __repr__


@cache
def validator_of(model: type[Received]) -> Callable[[JsonObject], Any]:
    """Looked up once, since every attribute of a model's class is slow to reach."""
    return model.__pydantic_validator__.validate_python


class CamelReceived(Received):
    """Something a CLI sent with camelCase keys."""

    model_config = ConfigDict(alias_generator=to_camel, populate_by_name=True)


class CallbackContext(Received):
    """The base of what a callback is told besides its input."""

    value: Any = Field(default=None, exclude=True)
    """What was given as `context=` with the prompt that caused this."""

    def _with_value(self, value: object) -> Self:
        self.__dict__["value"] = value  # Not marked as set, so that the `repr` never shows it.
        return self


class Given(_Model):
    """Something a caller passes: immutable, and checked when built.

    Raises `OptionsValidationError`, which never repeats a value, since it may be a secret.
    """

    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        defer_build=True,
        arbitrary_types_allowed=True,
        protected_namespaces=(),
    )

    def __init__(self, /, *unnamed: object, **fields: Any) -> None:
        if unnamed:
            names = ", ".join(f"{name}=" for name in list(type(self).model_fields)[:4])
            raise TypeError(f"{type(self).__name__} takes its fields by name, such as {names}")
        try:
            super().__init__(**fields)
        except ValidationError as error:
            raise OptionsValidationError(issues_of(error, type(self).model_fields)) from None


class CamelGiven(Given):
    """Something a caller passes that goes on the wire in camelCase. Both spellings are read."""

    model_config = ConfigDict(alias_generator=to_camel, populate_by_name=True)

    def _to_wire(self) -> JsonObject:
        dump = self.__pydantic_serializer__.to_python
        wire: JsonObject = dump(self, mode="json", by_alias=True, exclude_none=True)
        return wire


def suggest(word: str, known: Iterable[str]) -> str:
    """Return "; did you mean ...?", or nothing when no known word is close."""
    import difflib

    folded = {name.lower(): name for name in known}
    close = difflib.get_close_matches(word.lower(), folded, n=1)
    return f"; did you mean {folded[close[0]]!r}?" if close else ""


def issues_of(error: ValidationError, fields: Iterable[str] = ()) -> Iterator[Issue]:
    """Restate pydantic's findings. `fields` are the names that a misspelt key may have meant."""
    for found in error.errors(include_url=False):
        path = ".".join(str(part) for part in found["loc"] if part != "[key]")
        context = found.get("ctx", {})
        if isinstance(inner := context.get("error"), OptionsValidationError):
            for issue in inner.issues:
                yield Issue(f"{path}.{issue.path}".strip("."), issue.message)
        elif found["type"] == "extra_forbidden":
            yield Issue(path, "unknown name" + suggest(str(found["loc"][-1]), fields))
        elif found["type"] == "sequence_str":
            yield Issue(path, "expected a list, not a string; put it in brackets")
        elif found["type"] == "literal_error" and isinstance(found["input"], str):
            choices = str(context["expected"]).split("'")[1::2]
            yield Issue(path, found["msg"] + suggest(found["input"], choices))
        else:
            yield Issue(path, found["msg"].removeprefix("Value error, "))
