"""One folder for each CLI. Nothing outside this package tests a backend's name."""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING

from .._base.errors import invalid
from .._options.options import BACKEND_CHECKS, Options

if TYPE_CHECKING:
    from .._protocol.backend import Backend

_CLASSES = {
    "claude": "ClaudeBackend",
    "pi": "PiBackend",
    "pig": "PigBackend",
    "puku": "PukuBackend",
}


def backend_for(name: str) -> type[Backend]:
    """Each backend is loaded when it is first used."""
    backend: type[Backend] = getattr(import_module(f"{__name__}.{name}.backend"), _CLASSES[name])
    return backend


def _check_new_options(options: Options) -> None:
    """Raise or warn for what is wrong on the chosen backend, whichever version it proves to be."""
    if options.backend == "claude":
        from .claude.checks import check_options

        check_options(options)
    elif options.credentials is not None and options.provider is None:
        raise invalid("credentials", f"needs provider on {options.backend}, to say whose keys")


BACKEND_CHECKS.append(_check_new_options)
