"""Calling back to an owner without keeping it alive.

A part that holds a method of its owner makes a cycle, which only Python's garbage collector can
free. A session has lived long enough to be left for a full collection, and those are rare. So a
server would keep hundreds of ended sessions, each with whatever its user had put in it.
"""

from __future__ import annotations

import weakref
from collections.abc import Callable
from types import MethodType
from typing import Any, TypeVar, cast

Method = TypeVar("Method", bound=Callable[..., None])


def weakly(method: Method) -> Method:
    """The method, for positional arguments. Once its object is gone, a call does nothing."""
    assert isinstance(method, MethodType)
    find_owner, function = weakref.ref(method.__self__), method.__func__

    def call(*args: Any) -> None:  # `weakref.WeakMethod` takes three times as long.
        if (owner := find_owner()) is not None:
            function(owner, *args)

    return cast(Method, call)
