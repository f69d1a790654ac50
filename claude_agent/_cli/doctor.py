"""`claude-agent doctor`. It asks the model nothing, and shows no key and no account."""

from __future__ import annotations

import platform
import shutil
import subprocess
import sys
from argparse import Namespace
from typing import Any, NamedTuple

import anyio
from rich.table import Table

from .. import __version__
from .._api.client import Client
from .._backends import backend_for
from .._base.errors import ClaudeAgentError
from .._options.options import Options
from .._process.locate import find
from .._types.capabilities import Capabilities
from .exits import Exit
from .screen import Screen, styled

_GOOD, _WEAK, _BAD = ("✓", "green"), ("!", "yellow"), ("✗", "red")
_INSTALL = "`claude-agent install` gets the tested version; name it in {variable}."
_BRIEF = 8


class _Finding(NamedTuple):
    mark: tuple[str, str]
    topic: str
    fact: str
    remedy: str = ""
    detail: str = ""


def main(args: Namespace) -> int:
    python = f"Python {platform.python_version()} on {platform.system()}"
    findings = [_Finding(_GOOD, "Library", f"claude-agent {__version__}, {python}")]
    findings += anyio.run(_examine, args.backend or "claude", args.verbose)
    if "sandbox" in backend_for(args.backend or "claude").capabilities_of(None):
        findings.append(_sandbox())
    screen, table = Screen(), Table.grid(padding=(0, 2))
    table.add_column(no_wrap=True)
    table.add_column(overflow="fold")
    for mark, topic, fact, remedy, detail in findings:
        notes = [
            (f"\n{text}", style) for text, style in ((detail, "dim"), (remedy, mark[1])) if text
        ]
        if screen.is_terminal:
            table.add_row(styled(mark, " ", (topic, "bold")), styled(fact, *notes))
        else:
            screen.wrapped(mark, f" {topic}: ", styled(fact, *notes).plain.replace("\n", "\n    "))
    screen.print(table, end="")
    return Exit.FAILED if any(finding.mark is _BAD for finding in findings) else Exit.DONE


async def _examine(name: Any, verbose: bool) -> list[_Finding]:
    backend = backend_for(name)
    program, newest = backend.program, backend.capabilities_of(None)
    try:
        findings = [_Finding(_GOOD, "CLI", find(program))]
    except ClaudeAgentError as error:
        return [_Finding(_BAD, "CLI", "not found", str(error))]
    # The user's settings may hold the key, but their hooks and servers have no reason to run.
    quiet: dict[str, Any] = {"settings": {"disableAllHooks": True}, "strict_mcp_config": True}
    options = Options(
        backend=name,
        allow_unguarded="allow_unguarded" in newest,
        **{name: value for name, value in quiet.items() if name in newest},
    )
    try:
        async with Client(options) as client:
            can = client.capabilities
            version = can.cli_version or "unknown"
            tested = f" (tested: {program.pin})" if program.pin not in (None, version) else ""
            findings.append(_Finding(_GOOD, "Version", version + tested))
            remedy = _INSTALL.format(variable=program.variable) if program.package else ""
            findings.append(_capabilities(can, newest, remedy, verbose))
            findings.append(await _login(client))
    except ClaudeAgentError as error:
        findings.append(_Finding(_BAD, "Start", "the CLI did not get ready", str(error)))
    return findings


def _capabilities(can: Capabilities, newest: Capabilities, remedy: str, verbose: bool) -> _Finding:
    def listed(verb: str, names: list[str]) -> str:
        if verbose or len(names) <= _BRIEF:
            return f"{verb} {', '.join(names)}"
        return f"{verb} {', '.join(names[:_BRIEF])}, and more; --verbose lists them"

    # The names of hook events, which are capitalized, come last.
    names = sorted(newest, key=lambda name: name[0].isupper())
    known, lacking = [n for n in names if n in can], [n for n in names if n not in can]
    if not lacking:
        detail = listed("has", known) if verbose else "--verbose lists them"
        return _Finding(_GOOD, "Capabilities", f"all {len(names)}", detail=detail)
    detail = f"{listed('has', known)}\n" * verbose + listed("lacks", lacking)
    return _Finding(_WEAK, "Capabilities", f"{len(known)} of {len(names)}", remedy, detail)


async def _login(client: Client) -> _Finding:
    if "account_info" in client.capabilities:
        account = await client.account_info()
        if (account.model_extra or {}).get("apiProvider", "firstParty") != "firstParty":
            return _Finding(_WEAK, "Login", "left to a cloud provider, and not checked")
        if account.api_key_source not in (None, "none"):
            return _Finding(_GOOD, "Login", "an API key is set (not tried)")
        if account.token_source not in (None, "none") or account.subscription_type:
            return _Finding(_GOOD, "Login", "logged in (not tried)")
    elif "supported_models" not in client.capabilities:
        return _Finding(_WEAK, "Login", "this CLI does not say", "Try `claude-agent run`.")
    elif await client.supported_models():  # These CLIs list only the models they have a key for.
        return _Finding(_GOOD, "Login", "a key or login is set (not tried)")
    remedy = "Set ANTHROPIC_API_KEY, or start the CLI above and type /login."
    return _Finding(_BAD, "Login", "no key or login is set", remedy)


def _sandbox() -> _Finding:
    system = platform.system()
    if system == "Darwin" and shutil.which("sandbox-exec"):
        return _Finding(_GOOD, "Sandbox", "sandbox-exec is installed")
    if system != "Linux":
        remedy = "To confine commands, run the agent in a container or in WSL 2."
        return _Finding(_WEAK, "Sandbox", f"there is none for {sys.platform}", remedy)
    needed = {"bwrap": "bubblewrap", "socat": "socat"}
    if missing := [package for name, package in needed.items() if not shutil.which(name)]:
        remedy = f"Options.sandbox needs it: `apt install {' '.join(missing)}`, or the like."
        return _Finding(_WEAK, "Sandbox", f"missing {' and '.join(missing)}", remedy)
    trial = ["bwrap", "--ro-bind", "/", "/", "--unshare-net", "/bin/sh", "-c", ":"]
    try:
        subprocess.run(trial, capture_output=True, check=True, text=True, timeout=10)
    except (OSError, subprocess.SubprocessError) as error:
        remedy = "Options.sandbox needs user namespaces, which a container may forbid."
        said = str(getattr(error, "stderr", None) or error).strip()
        return _Finding(_WEAK, "Sandbox", "bubblewrap cannot run here", remedy, said)
    return _Finding(_GOOD, "Sandbox", "bubblewrap works, and socat is installed")
