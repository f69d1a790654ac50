"""What the parts of the backend share: one thread of Codex's, and the means to speak of it."""

from __future__ import annotations

from collections.abc import Callable

from ..._base.json import JsonObject
from ..._protocol.reports import Report
from ..._protocol.setup import Setup
from ..._types.capabilities import Capabilities
from ..._types.permissions import PermissionRuleValue, PermissionUpdate
from ..._types.result import TerminationReason
from ..common import tally
from ..common.flows import Flows
from ..common.guards import Guards, Outcome
from ..common.searches import SearchPermissions
from ..common.speaker import Speaker
from .rpc import Rpc
from .settings import cwd_of
from .support import built_ins, sandbox_of


class Thread:
    def __init__(
        self,
        setup: Setup,
        can: Capabilities,
        send: Callable[[JsonObject], None],
        emit: Callable[[Report], None],
    ) -> None:
        self.setup = setup
        self.options = setup.options
        self.send = send
        self.emit = emit
        self.rpc = Rpc(send)
        self.flows = Flows(emit)
        self.tally = tally.Tally()
        self.speaker = Speaker(setup, self.tally, emit)
        tools = built_ins(self.options)
        self.permissions = SearchPermissions.for_tools_of(setup, tools)
        self.guards = Guards(setup, can, self.flows, self._facts, self.permissions)
        self.cwd = cwd_of(self.options)
        self.offered = list(filter(self.permissions.offers, tools))
        """The built-in tools that may be called."""
        self.skills: dict[str, JsonObject] = {}
        """Those on offer, as Codex lists them, by the names that the model knows."""
        self.about_codex: JsonObject = {}
        """Its answer to `initialize`, and its `version`."""
        self.id = ""
        """Codex's. It is the session's too, except for a copy that `seeding.py` has renamed."""
        self.path: str | None = None
        """Of the file in which Codex keeps it, if it does."""
        self.first_model = ""
        self.is_resumed = False
        self.sandbox: JsonObject = {}
        """The policy that its commands run under."""
        self.own_process: str | None = None
        """The id of a command that the backend is running through Codex, outside Codex's turns."""
        self.ending: JsonObject | None = None
        """How the turn is to end, once that is settled. No tool and no request starts after it."""
        sandbox = sandbox_of(self.options)
        if sandbox is not None and sandbox.auto_allow_bash_if_sandboxed is not False:
            rules = [PermissionRuleValue(tool_name="Bash")]
            update = PermissionUpdate(type="addRules", behavior="allow", rules=rules)
            self.permissions.update(update)

    @property
    def is_stopped(self) -> bool:
        """Whether the turn is to end because it was interrupted."""
        return (self.ending or {}).get("termination_reason") is TerminationReason.INTERRUPTED

    def end(self, ending: JsonObject) -> None:
        """Settle how the turn ends, unless that is settled already."""
        self.ending = self.ending or ending

    def heed(self, outcome: Outcome) -> None:
        if outcome.ending is not None:
            self.end(tally.cut_short(outcome.ending, outcome.detail))

    def _facts(self) -> JsonObject:
        return {"session_id": self.speaker.session_id, "transcript_path": self.path or ""}
