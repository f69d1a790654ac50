"""`resume_approval()`: the rest of a turn that stopped for a person."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, overload

from .._base.errors import invalid
from .._options.options import Options
from .._records.store import check_id, keeps_records
from .._session.turn import AT_LAUNCH, TurnState
from .._types.approval import PendingApproval
from .._types.decisions import Decision
from .._types.result import OutputT
from .assemble import Plan
from .turn import Turn, sole_turn

if TYPE_CHECKING:
    from typing_extensions import TypeForm


@overload
def resume_approval(
    pending: PendingApproval,
    decision: Decision,
    options: Options,
    *,
    output_type: TypeForm[OutputT],
    context: Any = None,
) -> Turn[OutputT]: ...
@overload
def resume_approval(
    pending: PendingApproval,
    decision: Decision,
    options: Options,
    *,
    output_type: None = None,
    context: Any = None,
) -> Turn[Any]: ...
def resume_approval(
    pending: PendingApproval,
    decision: Decision,
    options: Options,
    *,
    output_type: Any = None,
    context: Any = None,
) -> Turn[Any]:
    """Decide a pending call, and go on with its turn. `options` need the same store and tools.

    The approval is claimed when the turn is first used. That raises `ApprovalError` if it is
    unknown or has been claimed before, even by a process that then died.
    """
    if not isinstance(pending, PendingApproval):
        raise invalid("pending", f"expected a PendingApproval, not {type(pending).__name__}")
    if not isinstance(decision, Decision):
        raise invalid("decision", "expected Approve(), Reject(reason) or Respond(text)")
    if not isinstance(options, Options) or options.session_store is None:
        raise invalid("options", "expected Options with the session_store that holds the approval")
    if not keeps_records(options.session_store):
        raise invalid("options", "needs a session_store that has claim and get_record")
    resuming = options._resuming(check_id(pending.session_id))
    plan = Plan(resuming, output_type, decided=(pending, decision))
    return sole_turn(plan, TurnState(AT_LAUNCH, context=context))
