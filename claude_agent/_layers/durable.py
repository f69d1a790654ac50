"""The layers of a session that has a store."""

from __future__ import annotations

from .._options.options import Options
from .._session.layer import Layer
from .approvals import ApprovalLayer
from .mirror import MirrorLayer


def durable_layers(options: Options) -> list[Layer]:
    assert options.session_store is not None
    mirror = MirrorLayer(options.session_store)
    return [mirror, ApprovalLayer(options, mirror)]
