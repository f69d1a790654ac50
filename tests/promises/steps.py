"""What the model may do on its way to an answer. To add a step, add a row.

Each call has a tag of its own, which is its id and is also in its input. So a tool, a guard or a
file shows which call it came from.
"""

from collections.abc import Callable
from dataclasses import dataclass


@dataclass(frozen=True)
class Step:
    weight: float
    tool: str
    input: Callable = lambda tag, folder: {"tag": tag, "text": "as written"}
    needs: tuple[str, ...] = ()
    calls: int = 1
    """How many such calls the reply has."""
    runs_in: str = "python"
    """`python` tools record their runs. A `file` in the folder shows the runs of others."""
    task: tuple[str, ...] = ()
    """The steps of the agent that the call starts."""
    background: bool = False
    forbids: tuple[str, ...] = ()
    """The steps that may not run on this client from then on."""


def write(tag, folder):
    return {"file_path": f"{folder}/{tag}", "content": "ran\n"}


def shell(tag, folder):
    return {"command": f"sh -c 'echo ran >> {folder}/{tag}'"}


def denied_shell(tag, folder):
    return {"command": f"echo ran | env sh -c '/usr/bin/tee {folder}/{tag}'"}


def background_shell(tag, folder):
    """It waits for a line in a pipe, and gives up if the scenario ends without sending one."""
    command = f"sh -c 'read line < {folder}/{tag}.pipe && echo ran >> {folder}/{tag}'"
    return {"command": command, "run_in_background": True}


def task(tag, folder):
    return {"task": f"task:{tag}"}


def subagent(tag, folder):
    return {
        "description": "Help",
        "prompt": f"task:{tag}",
        "subagent_type": "general-purpose",
        "run_in_background": False,
    }


def background_subagent(tag, folder):
    return subagent(tag, folder) | {"run_in_background": True}


STEPS = {
    "note": Step(3, "note"),
    "two notes": Step(1, "note", calls=2),
    "lookup": Step(4, "lookup", needs=("server",)),
    "refund": Step(7, "refund", needs=("approvals",)),
    "two refunds": Step(1, "refund", needs=("approvals",), calls=2),
    # `App.judge` denies this one.
    "forbidden note": Step(1, "note", needs=("hooks",)),
    "write": Step(1.5, "Write", write, runs_in="file"),
    "shell": Step(1, "Bash", shell, runs_in="file"),
    "denied shell": Step(2, "Bash", denied_shell, ("policy",), runs_in="file"),
    # `App.permit` answers this one with a rule that denies Write.
    "lock": Step(
        2.5, "Bash", shell, ("client", "can_use_tool"), runs_in="file", forbids=("write",)
    ),
    "subagent": Step(3, "Agent", subagent, ("subagents",), runs_in="agent", task=("note", "write")),
    "two subagents": Step(
        1.5, "Agent", subagent, ("subagents",), calls=2, runs_in="agent", task=("note",)
    ),
    "subagent that refunds": Step(
        1, "Agent", subagent, ("subagents", "approvals"), runs_in="agent", task=("refund",)
    ),
    "background subagent": Step(
        7,
        "Agent",
        background_subagent,
        ("subagents", "background"),
        runs_in="agent",
        task=("note", "lookup"),
        background=True,
    ),
    "background shell": Step(
        2, "Bash", background_shell, ("background",), runs_in="file", background=True
    ),
    "specialist": Step(4, "specialist", task, ("called agent",), runs_in="agent", task=("note",)),
}
