"""A CLI as a program to find and install, and the order of its versions."""

from __future__ import annotations

import re
from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class Program:
    """How to find and install a CLI."""

    name: str
    """The name of its executable."""
    variable: str
    """The environment variable that can give its path."""
    minimum: str
    package: str | None = None
    """Its npm package."""
    installer: str | None = None
    """The command that installs that package."""
    pin: str | None = None
    """The version that the SDK is tested on."""
    places: tuple[str, ...] = ()
    """Folders to look in besides PATH."""


def version_key(version: str) -> tuple[int, ...]:
    return tuple(int(number) for number in re.findall(r"\d{1,9}", version)[:3])
