"""pig speaks pi's RPC but cannot load the SDK's extension, so every call simply runs.

This follows pig's documentation. It has not been run against the program.
"""

from __future__ import annotations

from collections.abc import Mapping
from functools import partial
from pathlib import Path

from ..._base.errors import invalid
from ..._base.json import JsonObject, mapping
from ..._process.program import Program, version_key
from ..._protocol.reports import Reply
from ..._types.capabilities import Capabilities
from ..._types.launch import Launch
from ..pi import support
from ..pi.rpc import RpcBackend
from . import flags

_CHANGE_SESSION = ("fork", "clone", "new_session", "switch_session")
_OLDEST = support.PIG | {"effort", "thinking", "disallowed_tools", "tools.Grep", "tools.Glob"}
# Early versions take any flag that they do not know, and ignore it. So these are offered only from
# the version whose manual lists them.
_MANUAL_VERSION = "2.0.18"
_IN_THE_MANUAL = frozenset({
    "system_prompt", "append_system_prompt", "session_id", "fork_session", "title",
    "setting_sources", "tools.none", "skills", *_CHANGE_SESSION,
})  # fmt: skip


class PigBackend(RpcBackend):
    program = Program(
        name="pig",
        variable="CLAUDE_AGENT_PIG",
        minimum="0.6.0",
        places=("~/.config/composer/vendor/bin", "~/.composer/vendor/bin"),
    )
    vendor = "pig"

    @classmethod
    def capabilities_of(cls, version: str | None) -> Capabilities:
        if version and version_key(version) < version_key(_MANUAL_VERSION):
            return Capabilities(version, _OLDEST)
        return Capabilities(version, _OLDEST | _IN_THE_MANUAL)

    def require(self, capability: str, remedy: str | None = None) -> None:
        # Skills come with a tool and with rules that allow it, and pig has no use for either.
        if capability in ("tools.Skill", "allowed_tools") and self._is_for_skills(capability):
            return
        if capability in _IN_THE_MANUAL:
            remedy = f"That needs pig {_MANUAL_VERSION} or later."
        super().require(capability, remedy)

    def _is_for_skills(self, capability: str) -> bool:
        if capability == "allowed_tools":
            return self.setup.option_behind(capability) == "skills"
        return bool(self.options.skills)

    def check(self) -> None:
        super().check()
        options = self.options
        for rule in options.disallowed_tools:
            if rule not in flags.TOOLS:
                remedy = f"It can only leave out a whole tool: {', '.join(flags.TOOLS)}."
                self.require(f"disallowed_tools.{rule}", remedy)
        support.check_values(options, self.require)
        if not flags.offered_tools(options):
            self.require("tools.none")
        if any(isinstance(skill, str) for skill in options.skills or ()):
            self.require("skills.names", "Give each skill as a folder or as a Skill.")
        if options.skills and "Read" not in flags.offered_tools(options):
            self.require("skills.unreadable", "The model opens a skill with Read. Offer it that.")
        if options.fork_session and options.continue_conversation:
            self.require("fork_session.continue", "Name the session to fork, with `resume`.")
        if not options.allow_unguarded:
            remedy = "pig runs every tool call unasked. To accept that, set allow_unguarded=True."
            self.require("guards", remedy)

    def launch(self, executable: str, env: Mapping[str, str], scratch: Path) -> Launch:
        return flags.build(self.options, self.capabilities, executable, env, scratch)

    def on_state(self, state: JsonObject) -> None:
        options = self.options
        if options.session_id and state.get("messageCount") and not options.fork_session:
            raise invalid(
                "session_id", "pig already has that session; to go on with it, use resume"
            )
        if options.effort and state.get("thinkingLevel") == "off":
            model = mapping(state.get("model")).get("id")
            self.require("effort.no_thinking", f"{model} does not think.")
        super().on_state(state)

    def _request(self, request_id: str, subtype: str, body: JsonObject) -> None:
        if subtype in _CHANGE_SESSION:
            self.call(subtype, body, partial(self._on_session_changed, request_id))
        else:
            super()._request(request_id, subtype, body)

    def _on_session_changed(self, request_id: str, data: JsonObject, error: str | None) -> None:
        """The reply does not name the new session, so it is held back until pig has said."""

        def on_state(state: JsonObject, state_error: str | None) -> None:
            self.session_id = state.get("sessionId", self.session_id)
            self.emit(Reply(request_id, data, error or state_error))

        self.call("get_state", then=on_state)
