"""Features that wrap a session. Each loads only when its options ask for it."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from .._errors import invalid
from .._options.options import Options
from .._session.layer import Layer


def layers_for(options: Options, output_type: Any = None) -> Sequence[Layer]:
    """The layers for one session, outermost first."""
    if not isinstance(options, Options):
        raise invalid("options", f"expected Options, not {type(options).__name__}")
    layers: list[Layer] = []
    if output_type is not None or options.output_format is not None:
        from .output import OutputLayer

        layers.append(OutputLayer(output_type, options))
    return layers
