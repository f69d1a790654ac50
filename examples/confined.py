# needs: Linux with bubblewrap (apt install bubblewrap)
"""Confine the whole CLI, with its tools and all that they start, to a workspace."""

import os
import shutil
from dataclasses import replace
from functools import partial
from pathlib import Path

import anyio

from claude_agent import Launch, Workspace, query
from claude_agent.testing import ScriptedModel, ToolCall

SYSTEM = ["/usr", "/bin", "/sbin", "/lib", "/lib64", "/etc", "/run/systemd/resolve"]


def confine(launch: Launch, *, home: Path, readable: list[Path]) -> Launch:
    """The CLI may write to its working folder, `home` and a /tmp of its own, and nowhere else."""
    found = shutil.which(launch.argv[0])
    if found is None or launch.cwd is None:
        raise ValueError("Set Options.cli_path to the CLI, and Options.cwd to the folder.")
    cli = Path(found).resolve()

    # The network stays open, since the CLI must reach its model.
    bwrap = ["bwrap", "--unshare-all", "--share-net", "--cap-drop", "ALL"]
    bwrap += ["--die-with-parent", "--new-session"]
    bwrap += ["--proc", "/proc", "--dev", "/dev", "--tmpfs", "/tmp"]
    for path in [*SYSTEM, cli, *readable, *{file.parent for file in launch.files}]:
        bwrap += ["--ro-bind-try", str(path), str(path)]
    for path in [launch.cwd, home]:
        bwrap += ["--bind", str(path), str(path)]
    bwrap += ["--remount-ro", "/", "--chdir", str(launch.cwd)]
    env = {**launch.env, "HOME": str(home), "TMPDIR": "/tmp"}
    return replace(launch, argv=[*bwrap, "--", str(cli), *launch.argv[1:]], env=env)


async def main() -> None:
    with ScriptedModel() as model:
        project = model.cwd
        async with Workspace(project) as space:
            model.add(ToolCall("Bash", {"command": "echo hello > inside.txt"}))
            model.add(ToolCall("Bash", {"command": f"echo hello > {project}/outside.txt"}))
            model.add("I could write only in my own folder.")

            options = model.options(
                cwd=space.path,
                cli_path=os.environ.get("CLAUDE_AGENT_CLI", "claude"),
                spawn=partial(confine, home=model.home, readable=[project]),
                allowed_tools=["Bash"],
            )
            print((await query("Write two files", options).result()).result)
            print("In the workspace:", await space.changed_files())
            print("In the project:", os.listdir(project))


if __name__ == "__main__":
    anyio.run(main)
