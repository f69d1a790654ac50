"""Tool calls that wait for a person, for as long as it takes and in any process."""

from .._types.approval import PendingApproval
from .decisions import Approve, Reject, Respond
from .resume import resume_approval

__all__ = ["Approve", "PendingApproval", "Reject", "Respond", "resume_approval"]
