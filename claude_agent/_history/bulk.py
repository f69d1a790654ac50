"""Building very many objects that hold no cycles."""

from __future__ import annotations

import gc
from collections.abc import Callable
from typing import TypeVar

T = TypeVar("T")


def in_bulk(function: Callable[..., T], *args: object) -> T:
    """Call a function that waits for nothing, with the cycle collector paused.

    Otherwise the collector walks a long transcript about ten times as it grows. That doubles the
    time, and each walk stops all threads. Of calls that overlap, the first ends the pause.
    """
    if not gc.isenabled():
        return function(*args)
    gc.disable()
    try:
        return function(*args)
    finally:
        gc.enable()
