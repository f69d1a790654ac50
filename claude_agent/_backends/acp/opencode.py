"""The preset for opencode."""

from __future__ import annotations

import re
import shlex
from collections.abc import Mapping
from functools import partial
from pathlib import Path

from ..._base.json import JsonObject, listing, mapping
from ..._process.program import Program
from ..._types.capabilities import Capabilities
from ..._types.launch import Launch
from ..._types.messages import CompactBoundaryMessage
from ..common import tally
from . import content, decode, opencode_config, support
from .backend import AcpBackend
from .calls import Call, Calls
from .names import OPENCODE
from .opencode_config import PROVIDER

_MOST_LISTED = 100
# opencode passes on the words of an API's error, and drops its status.
_STATUS_WORDS = {
    401: r"unauthori[sz]ed|authentication|(invalid|incorrect|missing).{0,12}api.?key|key not valid",
    429: r"rate.?limit|too many requests|resource.{0,12}exhausted",
}


class OpencodeCalls(Calls):
    """A call's first title is its tool's name. Its input comes when it stops being pending."""

    def hosted_tool(self, call: Call) -> tuple[str, str] | None:
        named = (each for each in self.hosted if OPENCODE.of_mcp_tool(*each) == call.title)
        return next(named, None)

    def name_and_input(self, call: Call) -> tuple[str, JsonObject]:
        if name := OPENCODE.ours(call.title):
            return name, self._input_of(name, call.raw_input)
        for server in sorted(self.external_servers, key=len, reverse=True):
            if call.title.startswith(prefix := OPENCODE.of_mcp_tool(server, "")):
                return f"mcp__{prefix[:-1]}__{call.title.removeprefix(prefix)}", call.raw_input
        return call.title or "other", call.raw_input

    def _input_of(self, name: str, given: JsonObject) -> JsonObject:
        ours = {theirs: field for field, theirs in OPENCODE.built_in[name].fields.items()}
        input = {ours.get(field, field): value for field, value in given.items()}
        if "file_path" in input:
            input["file_path"] = self.absolute(input["file_path"])
        if name == "Bash":
            # A rule reads the paths in a command as relative to the session's folder.
            folder = self.absolute(input.pop("workdir", None) or self.cwd)
            input.pop("cwd", None)
            if folder != self.cwd:
                input["command"] = f"cd {shlex.quote(folder)} && {input.get('command')}"
        return input

    def can_be_judged(self, call: Call) -> bool:
        is_about_no_call = call.wire_id.startswith("per_")
        return is_about_no_call or not call.is_pending

    def take_request(self, call: Call, described: JsonObject) -> None:
        """A request says less than the updates do, and in other words."""

    def has_failed(self, call: Call) -> bool:
        metadata = mapping(mapping(call.fields.get("rawOutput")).get("metadata"))
        is_invalid = call.fields.get("title") == "Invalid Tool"
        return super().has_failed(call) or is_invalid or metadata.get("exit", 0) != 0


class OpencodeBackend(AcpBackend):
    program = Program(
        name="opencode",
        variable="CLAUDE_AGENT_OPENCODE",
        minimum="1.19.5",
        package="opencode-ai",
        # The baseline build also runs on a processor without AVX2.
        builds=("opencode-*-baseline*/bin", "opencode-*-*/bin"),
        installer="claude-agent install --backend opencode",
        pin="1.19.5",
        places=("~/.opencode/bin", "~/.local/bin", "/usr/local/bin", "/opt/homebrew/bin"),
    )
    vendor = "opencode"
    names = OPENCODE
    calls_type = OpencodeCalls
    lists_commands = True
    holds_refusals = True

    @classmethod
    def capabilities_of(cls, version: str | None) -> Capabilities:
        return Capabilities(
            version, support.of_preset(OPENCODE, "fork_session", "max_output_tokens")
        )

    @classmethod
    def isolation(cls, home: Path, url: str, key: str) -> dict[str, str] | None:
        return opencode_config.isolation(home, url)

    def launch(self, executable: str, env: Mapping[str, str], scratch: Path) -> Launch:
        variables, files = opencode_config.build(self.options, env, scratch)
        # A plugin could alter a call after it was permitted, so `--pure` loads none.
        flags = ["--pure", "--hostname=127.0.0.1", "--mdns=false", *self.extra_flags()]
        argv = [executable, "acp", *flags]
        return Launch(argv=argv, env={**env, **variables}, cwd=Path(self.cwd), files=files)

    def model_id(self, name: str) -> str:
        return f"{PROVIDER}/{name}" if self.options.provider else name

    def model_name(self, model_id: str) -> str:
        return model_id.removeprefix(f"{PROVIDER}/")

    def open_session(self) -> None:
        """It would also resume a session of another folder, and work there instead of in `cwd`."""
        proceed = super().open_session

        def on_listed(result: JsonObject, error: JsonObject | None) -> None:
            ids = [mapping(each).get("sessionId") for each in listing(result.get("sessions"))]
            if error is None and self.options.resume not in ids and len(ids) < _MOST_LISTED:
                raise self.no_session(f"It has none of that id in {self.cwd}.")
            proceed()

        if self.options.resume:
            self.peer.call("session/list", {"cwd": self.cwd}, on_listed)
        else:
            proceed()

    def on_session_open(self) -> None:
        finish = super().on_session_open
        if not self.options.resume:
            finish()
            return
        # Its cost is the session's total, so we need the total so far. It reports that after any
        # prompt, and meets a command that it does not know by doing nothing else.
        nothing = {"prompt": [content.text("/claude-agent-does-nothing")]}
        self.call("session/prompt", nothing, lambda result, error: finish())

    def has_command(self, name: str) -> bool:
        return name == "/compact" or super().has_command(name)

    def cancel(self) -> None:
        self._cancel_until_ended(self.ending)

    def _cancel_until_ended(self, ending: object, *reply: object) -> None:
        """opencode ignores a cancel that comes while it is still taking up the prompt.

        So it is sent again after each round trip through opencode's server, until the turn ends.
        """
        if self.is_running and self.ending is ending:
            super().cancel()
            again = partial(self._cancel_until_ended, ending)
            self.peer.call("session/list", {"cwd": self.cwd}, again)

    def on_other_request(self, frame: JsonObject) -> None:
        if frame["method"] == "fs/write_text_file":  # It writes the file itself as well.
            self.peer.respond(frame["id"], {})
        else:
            super().on_other_request(frame)

    def withheld_tools(self) -> set[str]:
        withheld = super().withheld_tools()
        # It gives some models this tool in place of those two.
        return withheld | {"apply_patch"} if withheld & {"Edit", "Write"} else withheld

    def ending_of(self, result: JsonObject) -> JsonObject:
        if self.command == "/compact" and self.ending is None:
            if not self.tally.replies:  # It reports a success even if the request has failed.
                return tally.failed("The model gave no summary, so nothing was compacted.")
            self.speaker.discard_reply()  # The summary is no answer.
            notice = {"type": "system", "subtype": "compact_boundary"}
            self.speaker.say(
                CompactBoundaryMessage, notice | {"compact_metadata": {"trigger": "manual"}}
            )
        return super().ending_of(result)

    def failure_of(self, error: JsonObject) -> JsonObject:
        name, text = mapping(error.get("data")).get("errorName"), decode.text_of(error)
        if name == "ContextOverflowError":
            return tally.api_failed(f"The context window is full: {text}", None)
        if name not in ("APIError", "UnknownError"):
            return super().failure_of(error)
        statuses = (code for code, words in _STATUS_WORDS.items() if re.search(words, text, re.I))
        return tally.api_failed(text, next(statuses, None))
