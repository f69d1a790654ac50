"""The layers of a session that has a store."""

from __future__ import annotations

from .._base.errors import invalid
from .._options.options import Options
from .._session.layer import Layer
from .approvals import ApprovalLayer
from .held import HeldCallLayer
from .mirror import MirrorLayer


def durable_layers(options: Options) -> list[Layer]:
    assert options.session_store is not None
    mirror = MirrorLayer(options.session_store)
    if not getattr(options.session_store, "_recordless", False):
        return [mirror, ApprovalLayer(options, mirror)]
    # No approval can be claimed in such a store, so a deferred call is left to the caller's hooks.
    if options.require_approval:
        raise invalid("require_approval", "needs a session_store that has claim and get_record")
    mirror.deciding = True
    resuming = options.resume or options.continue_conversation
    return [mirror, HeldCallLayer()] if resuming else [mirror]
