"""Tells `importlib.metadata` of a package that is not on disk.

OpenTelemetry's instrumentors ask it for a version, and do nothing if the package is not found.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from importlib.metadata import Distribution, DistributionFinder
from pathlib import Path
from typing import Any


class _Named(Distribution):
    def __init__(self, name: str, version: str) -> None:
        self._metadata = f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n"

    def read_text(self, filename: str) -> str | None:
        return self._metadata if filename == "METADATA" else None

    def locate_file(self, path: Any) -> Path:
        return Path(__file__).parent / str(path)


class Finder(DistributionFinder):
    """It answers only when asked by name, so a list of what is installed stays true."""

    def __init__(self, name: str, version: str) -> None:
        self._name = _normalized(name)
        self._version = version

    def find_spec(self, *args: object, **kwargs: object) -> None:
        return None

    def find_distributions(
        self, context: DistributionFinder.Context | None = None
    ) -> Iterator[Distribution]:
        if context and context.name and _normalized(context.name) == self._name:
            yield _Named(self._name, self._version)


def _normalized(name: str) -> str:
    return re.sub(r"[-_.]+", "-", name).lower()
