"""Makes `import claude_agent_sdk` give this layer."""

from __future__ import annotations

import sys
from importlib import import_module
from importlib.machinery import ModuleSpec
from importlib.util import module_from_spec

from .._base.errors import ClaudeAgentError
from ._version import __version__

NAME = "claude_agent_sdk"

_LAYER = "claude_agent.compat"
_SUBMODULES = ("client", "query", "types", "_errors", "_version")


def install() -> None:
    """Make `import claude_agent_sdk` give this layer, in the whole process.

    Call it before anything imports that name, or it raises `ClaudeSDKError`. The official package
    need not be installed. A second call does nothing.
    """
    if (present := sys.modules.get(NAME)) is not None:
        if getattr(present, "install", None) is install:
            return
        raise ClaudeAgentError(
            f"{NAME} has already been imported, so whatever imported it would keep using the "
            "official SDK. Call claude_agent.compat.install() before those imports."
        )
    from ._distribution import Finder  # `importlib.metadata` is slow to load.

    # It is a module of its own because packages look up a version by the module's `__name__`.
    package = module_from_spec(ModuleSpec(NAME, None, is_package=True))
    for name in _SUBMODULES:
        sys.modules[f"{NAME}.{name}"] = vars(package)[name] = import_module(f"{_LAYER}.{name}")
    layer = import_module(_LAYER)
    vars(package).update({name: getattr(layer, name) for name in layer.__all__})
    vars(package).update(__all__=list(layer.__all__), __version__=__version__)
    package.__doc__, package.__file__ = layer.__doc__, layer.__file__  # As for a diagnostic line.
    sys.modules[NAME] = package
    sys.meta_path.insert(0, Finder(NAME, __version__))
