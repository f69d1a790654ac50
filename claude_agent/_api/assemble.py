"""Features that wrap a session. Each loads only when its options ask for it."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from typing import Any

from .._base.errors import invalid
from .._options.options import Options
from .._session.layer import Layer


def layers_for(options: Options, output_type: Any = None) -> Sequence[Layer]:
    """The layers for one session, outermost first."""
    if not isinstance(options, Options):
        raise invalid("options", f"expected Options, not {type(options).__name__}")
    layers: list[Layer] = []
    if "opentelemetry.trace" in sys.modules:  # Whoever traces has imported it.
        from .._features.tracing import tracing_layers

        layers += tracing_layers(options)
    # No tool is an agent until `Agent` is imported. One that comes later still keeps the budget.
    if "claude_agent._api.agent" in sys.modules or options.budget is not None:
        from .._features.delegation import DelegationLayer

        layers.append(DelegationLayer(options.budget))
    if options.budget is not None:
        from .._features.budget import BudgetLayer

        layers.append(BudgetLayer(options.budget))
    if options.memory is not None:
        from .._features.memory import MemoryLayer

        layers.append(MemoryLayer(options.memory))
    if options.skills:
        from .._features.skills import SkillsLayer

        layers.append(SkillsLayer())
    if options.session_store is not None:
        from .._features.durable import durable_layers

        layers += durable_layers(options)
    elif options.backend == "claude" and (options.resume or options.continue_conversation):
        from .._features.held import HeldCallLayer

        layers.append(HeldCallLayer())
    if options.credentials is not None:
        from .._features.credentials import CredentialsLayer

        layers.append(CredentialsLayer(options.credentials))
    if output_type is not None or options.output_format is not None:
        from .._features.output import OutputLayer

        layers.append(OutputLayer(output_type, options))
    return layers
