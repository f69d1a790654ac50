"""pig speaks pi's RPC but cannot load the SDK's extension, so every call simply runs.

This follows pig's documentation. It has not been run against the program.
"""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path

from ..._process.program import Program
from ..._types.capabilities import Capabilities
from ..._types.launch import Launch
from ..pi import launch, support
from ..pi.rpc import RpcBackend


class PigBackend(RpcBackend):
    program = Program(
        name="pig",
        variable="CLAUDE_AGENT_PIG",
        minimum="0.6.0",
        places=("~/.config/composer/vendor/bin", "~/.composer/vendor/bin"),
    )
    vendor = "pig"

    @classmethod
    def capabilities_of(cls, version: str | None) -> Capabilities:
        return Capabilities(version, support.PIG)

    def check(self) -> None:
        super().check()
        options = self.options
        support.check_values(options, self.require)
        if not support.built_ins(options):  # Its --no-tools is about custom tools.
            self.require("tools.none", "Name at least one tool.")
        if not options.allow_unguarded:
            remedy = "pig runs every tool call unasked. To accept that, set allow_unguarded=True."
            self.require("guards", remedy)

    def launch(self, executable: str, env: Mapping[str, str], scratch: Path) -> Launch:
        options = self.options
        tools = ",".join(support.built_ins(options)).lower()
        return Launch(
            argv=launch.command(executable, options, iter([("tools", tools)])),
            env=env,
            cwd=Path(options.cwd) if options.cwd else None,
        )
