"""`claude-agent doctor`. It shows no key and no account, and needs no extra.

Only with `--live` does it ask the model anything.
"""

from __future__ import annotations

import platform
import shutil
import subprocess
import sys
from argparse import Namespace
from typing import Any

import anyio

from .. import __version__
from .._api.client import Client
from .._backends import backend_for
from .._base.errors import ClaudeAgentError
from .._options.options import Options
from .._process.locate import find
from .._types.capabilities import Capabilities
from .doctor_live import try_the_model
from .doctor_report import Finding, Mark, Report
from .exits import Exit
from .flags import model_options
from .text import count
from .wording import explain, how_to_log_in

_INSTALL = "`{installer}` gets the tested version; name it in {variable}."
_BRIEF = 8


def main(args: Namespace) -> int:
    options = _quiet(Options(**model_options(args, Options())))
    report = Report()
    python = f"Python {platform.python_version()} on {platform.system()}"
    report.add(Finding(Mark.GOOD, "Library", f"claude-agent {__version__}, {python}"))
    can = anyio.run(_examine, options, args, report)
    if "sandbox" in backend_for(options.backend).capabilities_of(None):
        report.add(_sandbox())
    if args.live:
        if can is not None and not report.has_failed:
            anyio.run(try_the_model, options, can, args, report)
        else:
            report.add(Finding(Mark.WEAK, "Live", "not tried; fix what is marked above first"))
    return Exit.FAILED if report.has_failed else Exit.DONE


def _quiet(options: Options) -> Options:
    """The user's settings may hold the key, but their hooks and servers have no reason to run."""
    can = backend_for(options.backend).capabilities_of(None)
    wanted: dict[str, Any] = {
        "settings": {"disableAllHooks": True},
        "strict_mcp_config": True,
        "allow_unguarded": True,
    }
    return options.replace(**{name: value for name, value in wanted.items() if name in can})


async def _examine(options: Options, args: Namespace, report: Report) -> Capabilities | None:
    """Returns what the CLI can do, if it starts."""
    backend = backend_for(options.backend)
    program, newest = backend.program, backend.capabilities_of(None)
    try:
        report.add(Finding(Mark.GOOD, "CLI", find(program, options.cli_path)))
    except ClaudeAgentError as error:
        report.add(Finding(Mark.BAD, "CLI", "not found", explain(error, args)))
        return None
    try:
        async with Client(options) as client:
            can = client.capabilities
            version = can.cli_version or "unknown"
            tested = f" (tested: {program.pin})" if program.pin not in (None, version) else ""
            report.add(Finding(Mark.GOOD, "Version", version + tested))
            remedy = _INSTALL.format(installer=program.installer, variable=program.variable)
            report.add(_capabilities(can, newest, remedy if program.package else "", args.verbose))
            report.add(await _login(client, args))
            return can
    except ClaudeAgentError as error:
        report.add(Finding(Mark.BAD, "Start", "the CLI did not get ready", explain(error, args)))
        return None


def _capabilities(can: Capabilities, newest: Capabilities, remedy: str, verbose: bool) -> Finding:
    def listed(verb: str, names: list[str]) -> str:
        if verbose or len(names) <= _BRIEF:
            return f"{verb} {', '.join(names)}"
        return f"{verb} {', '.join(names[:_BRIEF])}, and more; --verbose lists them"

    # The names of hook events, which are capitalized, come last.
    names = sorted(newest, key=lambda name: name[0].isupper())
    known, lacking = [n for n in names if n in can], [n for n in names if n not in can]
    if not lacking:
        detail = listed("has", known) if verbose else "--verbose lists them"
        return Finding(Mark.GOOD, "Capabilities", f"all {len(names)}", detail=detail)
    detail = f"{listed('has', known)}\n" * verbose + listed("lacks", lacking)
    return Finding(Mark.WEAK, "Capabilities", f"{len(known)} of {len(names)}", remedy, detail)


async def _login(client: Client, args: Namespace) -> Finding:
    if args.base_url is not None:
        key = f"the key in {args.api_key_env}" if args.api_key_env else "no key"
        return Finding(Mark.GOOD, "Login", f"{key} goes to --base-url (not tried)")
    if "account_info" in client.capabilities:
        account = await client.account_info()
        if (account.model_extra or {}).get("apiProvider", "firstParty") != "firstParty":
            return Finding(Mark.WEAK, "Login", "left to a cloud provider, and not checked")
        if account.api_key_source not in (None, "none"):
            return Finding(Mark.GOOD, "Login", "an API key is set (not tried)")
        if account.token_source not in (None, "none") or account.subscription_type:
            return Finding(Mark.GOOD, "Login", "logged in (not tried)")
    elif "supported_models" not in client.capabilities:
        return Finding(Mark.WEAK, "Login", "this CLI does not say", "--live tries it.")
    elif models := await client.supported_models():
        # Some CLIs list only the models that they have a key for, but not all do.
        return Finding(Mark.GOOD, "Login", f"it offers {count(len(models), 'model')} (not tried)")
    return Finding(Mark.BAD, "Login", "no key or login is set", how_to_log_in(args))


def _sandbox() -> Finding:
    system = platform.system()
    if system == "Darwin" and shutil.which("sandbox-exec"):
        return Finding(Mark.GOOD, "Sandbox", "sandbox-exec is installed")
    if system != "Linux":
        remedy = "To confine commands, run the agent in a container or in WSL 2."
        return Finding(Mark.WEAK, "Sandbox", f"there is none for {sys.platform}", remedy)
    needed = {"bwrap": "bubblewrap", "socat": "socat"}
    if missing := [package for name, package in needed.items() if not shutil.which(name)]:
        remedy = f"Options.sandbox needs it: `apt install {' '.join(missing)}`, or the like."
        return Finding(Mark.WEAK, "Sandbox", f"missing {' and '.join(missing)}", remedy)
    trial = ["bwrap", "--ro-bind", "/", "/", "--unshare-net", "/bin/sh", "-c", ":"]
    try:
        subprocess.run(trial, capture_output=True, check=True, text=True, timeout=10)
    except (OSError, subprocess.SubprocessError) as error:
        remedy = "Options.sandbox needs user namespaces, which a container may forbid."
        said = str(getattr(error, "stderr", None) or error).strip()
        return Finding(Mark.WEAK, "Sandbox", "bubblewrap cannot run here", remedy, said)
    return Finding(Mark.GOOD, "Sandbox", "bubblewrap works, and socat is installed")
