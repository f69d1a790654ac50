"""`--agent module:name`: the user's own `Agent` or `Options`."""

from __future__ import annotations

import os
import sys
import traceback
from contextlib import redirect_stdout
from importlib import import_module
from operator import attrgetter
from pathlib import Path
from typing import Any

from .._api.agent import Agent
from .._base.errors import invalid
from .._options.options import Options


def load_agent(target: str) -> tuple[Options, Any]:
    """Its options and its output type. Raises `OptionsValidationError`."""
    source, _, name = target.rpartition(":")
    if not source or not name:
        raise invalid("--agent", f"expected MODULE:NAME, as in agents:reviewer, not {target!r}")
    # The current directory is searched first, as it is under `python -m`.
    folder, module_name = os.getcwd(), source
    if source.endswith(".py"):
        if not (path := Path(source).absolute()).is_file():
            raise invalid("--agent", f"there is no file {source}")
        folder, module_name = str(path.parent), path.stem
    sys.path.insert(0, folder)
    try:
        with redirect_stdout(sys.stderr):  # stdout is for the answer.
            module = import_module(module_name)
    except (Exception, SystemExit) as error:
        raise invalid("--agent", _import_failure(source, module_name, error)) from None
    try:
        found = attrgetter(name)(module)
    except AttributeError:
        agents = [key for key, value in vars(module).items() if isinstance(value, Agent | Options)]
        known = f"; it has {', '.join(agents)}" if agents else ""
        place = getattr(module, "__file__", None) or source  # Another may have the same name.
        raise invalid("--agent", f"{place} has no {name!r}{known}") from None
    if isinstance(found, Agent):
        return found.options, found.output_type
    if isinstance(found, Options):
        return found, None
    raise invalid("--agent", f"{target} is not an Agent or Options, but {type(found).__name__}")


def _import_failure(source: str, module_name: str, error: BaseException) -> str:
    if isinstance(error, ModuleNotFoundError) and f"{module_name}.".startswith(f"{error.name}."):
        return f"there is no module {source!r}, in this directory or installed"
    frames = traceback.extract_tb(error.__traceback__)
    places = [f" in {f.filename}, line {f.lineno}" for f in frames if f.name == "<module>"]
    place = places[-1] if places else ""
    return f"importing {source} raised {type(error).__name__}{place}: {error}"
