"""A tool call that waits for a person."""

from typing import Any

from pydantic import BaseModel, ConfigDict, field_validator

from .._records.ledger import ApprovalStatus, Ledger
from .._records.store import SessionStore


class PendingApproval(BaseModel):
    """What `resume_approval` needs. Keep it as JSON for as long as the decision takes."""

    model_config = ConfigDict(frozen=True, defer_build=True)

    version: int = 1
    """The version of this format."""
    session_id: str
    tool_use_id: str
    """The call's id. If an earlier held call of the session had it too, `#2` or `#3` follows."""
    tool_name: str
    """As the CLI knows it, so a Python tool is `mcp__local__<name>`."""
    tool_input: dict[str, Any]

    async def status(self, store: SessionStore) -> ApprovalStatus:
        """How far it has got. Raises `ApprovalError` if the store does not know of it."""
        return await Ledger(store, self.session_id, self.tool_use_id).status()

    @field_validator("version")
    @classmethod
    def _is_known(cls, version: int) -> int:
        if version != 1:
            raise ValueError(f"format {version} is not known to this release; upgrade claude-agent")
        return version
