"""Public classes report their public module, so a traceback or a pickle names no private one.

A class is then looked up in a module that lacks the imports of its own. So a module that defines
a public class with fields must not use `from __future__ import annotations`: `get_type_hints`
could not resolve such annotations.
"""

import sys
from importlib import import_module
from types import ModuleType
from typing import TypeVar

C = TypeVar("C", bound=type)

_PACKAGE = "claude_agent"

# Pickles from release 0.1.0 name the private module that each class was in. This is where to look
# for the classes of those modules that have since gone.
_MOVED = {
    "_agents.agent": "",
    "_agents.budget": "",
    "_agents.credentials": "",
    "_agents.memory": "",
    "_agents.skills": "",
    "_approvals.decisions": "",
    "_batch": "",
    "_client": "",
    "_errors": "._base.errors",
    "_pool": "",
    "_settings": "._backends.claude.settings",
    "_transport.base": "",
    "_turn": "",
    "_types.provider": "",
    "stores._history": ".stores",
    "stores._protocol": ".stores",
}


def publish(module_name: str) -> None:
    """Have each class that a module exports, and has loaded, report that module."""
    names = vars(sys.modules[module_name])
    for name in names["__all__"]:
        value = names.get(name)
        if not isinstance(value, type) or value.__name__ != name:
            continue
        if value.__module__.startswith(_PACKAGE) and "._" in value.__module__:
            value.__module__ = module_name


def public(cls: C) -> C:
    """`publish`, for a class that the package exports but loads only on first use."""
    cls.__module__ = _PACKAGE
    return cls


class _MovedModule(ModuleType):
    def __getattr__(self, name: str) -> object:
        place = _MOVED.get(self.__name__.removeprefix(f"{_PACKAGE}."))
        if place is None or name.startswith("__"):
            raise AttributeError(name)
        package = sys.modules[_PACKAGE]
        if name in package.__all__:
            return getattr(package, name)
        return getattr(import_module(_PACKAGE + place), name)


def register_moved_modules() -> None:
    """Let `pickle` import the modules that have gone, and the folders that they were in."""
    for name in (*_MOVED, "_agents", "_approvals", "_transport"):
        sys.modules[f"{_PACKAGE}.{name}"] = _MovedModule(f"{_PACKAGE}.{name}")
