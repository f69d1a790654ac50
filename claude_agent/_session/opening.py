"""From the user's options to a `Setup`, by way of each feature."""

from __future__ import annotations

from collections.abc import Sequence

from .._options.mcp import hosted
from .._options.options import Options
from .._options.resolve import host_tools, read_files, servers_of
from .._protocol.feature import Feature, Host
from .._protocol.setup import Setup, needs_of
from .._protocol.verdicts import Checkpoint

_CAPABILITY_OF = {
    Checkpoint.TOOL: "tool_gate",
    Checkpoint.MODEL: "model_gate",
    Checkpoint.STOP: "tool_gate",
}


async def open_features(
    host: Host, features: Sequence[Feature], opened: list[Feature], *, shared: bool
) -> Setup:
    """Let each feature change the options. Each is added to `opened` first, to be closed later.

    `shared` says that the session may serve several turns, and so several users.
    """
    options: Options = read_files(host.options)
    # Each capability, and the option that a refusal names. For the user's own, that is the same.
    needs = {capability: capability for capability in needs_of(options)}
    checkpoints: set[Checkpoint] = set()
    for feature in features:
        opened.append(feature)
        before, options = options, await feature.open(host, options)
        checkpoints |= feature.checkpoints
        # Whatever the CLI now needs for this feature's sake is refused in this feature's name.
        wanted = list(feature.needs)
        if feature.needs_checkpoints:
            wanted += (_CAPABILITY_OF[each] for each in feature.checkpoints)
        if options is not before:
            wanted += needs_of(options)
        for capability in wanted:
            needs.setdefault(capability, feature.option)

    for feature in features:
        await feature.before_launch(options)
    options = host_tools(options)
    if shared and hosted(servers_of(options)):
        # A request to run a Python tool does not say which subagent makes the call. A request
        # to the gate does, so every call is sent there first, to learn whose work it is.
        checkpoints.add(Checkpoint.TOOL)
    return Setup(options, needs, frozenset(checkpoints), single=not shared)
