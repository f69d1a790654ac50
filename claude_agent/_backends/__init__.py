"""One folder for each CLI. Nothing outside this package tests a backend's name."""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING, Any

from .._base.errors import invalid
from .._options.options import BACKEND_CHECKS, Options

if TYPE_CHECKING:
    from .._protocol.backend import Backend
    from .._protocol.recording import Frames

_CLASSES = {
    "claude": "claude.backend.ClaudeBackend",
    "pi": "pi.backend.PiBackend",
    "pig": "pig.backend.PigBackend",
    "puku": "puku.backend.PukuBackend",
    "codex": "codex.backend.CodexBackend",
    "opencode": "acp.opencode.OpencodeBackend",
    "gemini": "acp.gemini.GeminiBackend",
    "acp": "acp.backend.AcpBackend",
}
_RECORDABLE = {
    "claude": "claude.recording.ClaudeFrames",
    "pi": "pi.recording.PiFrames",
    "codex": "codex.recording.CodexFrames",
}
NAMES = tuple(_CLASSES)
DEFAULT = "claude"


def backend_for(name: str) -> type[Backend]:
    """Each backend is loaded when it is first used."""
    backend: type[Backend] = _load(_CLASSES[name])
    return backend


def frames_for(name: str) -> type[Frames]:
    """Raises `OptionsValidationError` for a backend whose frames a replay cannot follow."""
    if name not in _RECORDABLE:
        others = ", ".join(_RECORDABLE)
        raise invalid("backend", f"{name} cannot be recorded or replayed. These can: {others}")
    frames: type[Frames] = _load(_RECORDABLE[name])
    return frames


def _load(path: str) -> Any:
    module, _, name = path.rpartition(".")
    return getattr(import_module(f"{__name__}.{module}"), name)


def _check_new_options(options: Options) -> None:
    """Raise or warn for what is wrong on the chosen backend, whichever version it proves to be."""
    if options.backend == "claude":
        from .claude.checks import check_options

        check_options(options)
    elif options.credentials is not None and options.provider is None:
        raise invalid("credentials", f"needs provider on {options.backend}, to say whose keys")


BACKEND_CHECKS.append(_check_new_options)
