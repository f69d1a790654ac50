"""The preset for Gemini CLI."""

from __future__ import annotations

import re
from collections.abc import Mapping
from pathlib import Path

from ..._base.errors import ClaudeAgentError, ProcessError
from ..._base.json import JsonObject, mapping
from ..._process.program import Program, fault_of_node
from ..._protocol.backend import PromptKind
from ..._protocol.setup import Setup
from ..._rules.names import as_the_cli_spells
from ..._types.capabilities import Capabilities
from ..._types.launch import Launch
from ..._types.result import Tokens
from ..common import tally
from . import decode, gemini_config, support
from .backend import AcpBackend
from .calls import Call, Calls
from .names import GEMINI

# It tells of a retry as a thought. A thought of the model's always begins with `**`.
_RETRY = re.compile(r"\[Retry (\d+)/(\d+)\] (.*)\. Retrying in (\d+)s\.\.\.", re.DOTALL)


class GeminiCalls(Calls):
    """A call's id is `<tool>__<the model's id>`. Its input has to be read off its description."""

    def hosted_tool(self, call: Call) -> tuple[str, str] | None:
        if named := _mcp_tool(call):
            return named if named in self.hosted else None
        if call.is_pending:  # The request for permission is about to name the tool.
            return None
        theirs = as_the_cli_spells(_parts_of(call.wire_id)[0])
        return next((each for each in self.hosted if GEMINI.of_mcp_tool(*each) == theirs), None)

    def id_of(self, call: Call) -> str:
        return _parts_of(call.wire_id)[1]

    def name_and_input(self, call: Call) -> tuple[str, JsonObject]:
        theirs = _parts_of(call.wire_id)[0]
        name, described = GEMINI.ours(theirs), {"title": call.title}
        if named := _mcp_tool(call):
            return as_the_cli_spells("mcp__{}__{}".format(*named)), described
        if name == "Bash":
            return name, {"command": call.title}
        if name in ("Edit", "Write") and call.diffs:
            return self.change_in(call.diffs[0], is_whole=name == "Write")
        if name in ("Read", "Edit", "Write") and call.paths:
            return name, {"file_path": self.absolute(call.paths[0])}
        return name or theirs, described


def _parts_of(wire_id: str) -> tuple[str, str]:
    """The tool and the model's id. Only an MCP tool can have `__` in its own name."""
    split = wire_id.rpartition if wire_id.startswith(GEMINI.mcp_prefix) else wire_id.partition
    tool, _, call_id = split("__")
    return (tool, call_id) if tool and call_id else ("other", wire_id)


def _mcp_tool(call: Call) -> tuple[str, str] | None:
    named = mapping(mapping(mapping(call.fields.get("_meta")).get("gemini-cli")).get("mcp"))
    return (str(named.get("server_name")), str(named.get("tool_name"))) if named else None


class GeminiBackend(AcpBackend):
    program = Program(
        name="gemini",
        variable="CLAUDE_AGENT_GEMINI",
        minimum="0.72.0",
        package="@google/gemini-cli",
        installer="claude-agent install --backend gemini",
        pin="0.72.0",
        node="20.0.0",
        places=("~/.local/bin", "~/.npm-global/bin", "/usr/local/bin", "/opt/homebrew/bin"),
    )
    vendor = "gcp.gemini"
    usual_api = "gemini"
    exit_grace = 1.0  # It does not exit by itself while it has a stdio server.
    names = GEMINI
    calls_type = GeminiCalls
    command_signs = ("/", "$")
    lists_commands = True

    _replies = 0
    """The model's replies in this turn. Each brings a `usage_update` at its end."""
    _has_text = False
    """Whether the present try has brought any."""
    _failure: str | None = None
    """Why the last try failed, until a later one has brought a whole text or a call."""

    @classmethod
    def capabilities_of(cls, version: str | None) -> Capabilities:
        return Capabilities(version, support.of_preset(GEMINI, "max_retries"))

    @classmethod
    def isolation(cls, home: Path, url: str, key: str) -> dict[str, str] | None:
        return gemini_config.isolation(home)

    @classmethod
    def prepare(cls, setup: Setup, *, local: bool) -> Setup:
        gemini_config.check_machine(setup.options, cls.capabilities_of(None), local=local)
        return setup

    def check(self) -> None:
        super().check()
        gemini_config.check_values(self.options, self.require)

    def launch(self, executable: str, env: Mapping[str, str], scratch: Path) -> Launch:
        flags, variables, files = gemini_config.build(self.options, self.first_model, scratch)
        argv = [executable, "--acp", *flags, *self.extra_flags()]
        return Launch(argv=argv, env={**env, **variables}, cwd=Path(self.cwd), files=files)

    def explain(self, error: ProcessError) -> ClaudeAgentError:
        return fault_of_node(self.program, error) or error

    def prompt(self, prompt_id: str, blocks: list[JsonObject], kind: PromptKind) -> None:
        self._replies, self._has_text, self._failure = 0, False, None
        super().prompt(prompt_id, blocks, kind)

    def adapt_result(self, result: JsonObject) -> JsonObject:
        """Without this field, it fails a result whose text is JSON but no object, such as `5`."""
        return {"structuredContent": {}} | result

    def on_chunk(self, kind: str, text: str, update: JsonObject) -> None:
        if kind == "text":
            self._has_text |= bool(text)
            super().on_chunk(kind, text, update)
        elif found := _RETRY.fullmatch(text):
            attempt, tries, said, seconds = found.groups()
            self._on_retry(int(attempt), int(tries), said, int(seconds))
        elif mapping(update.get("_meta")).get("retry"):
            self.speaker.discard_reply()
        else:
            super().on_chunk(kind, text.removeprefix("****\n"), update)  # An empty heading.

    def _on_retry(self, attempt: int, tries: int, said: str, seconds: int) -> None:
        found = re.search(r'"code": ?([45]\d\d)\b', said)
        status = int(found[1]) if found else None
        self._failure, self._has_text = decode.innermost(said), False
        limit = self.options.max_retries
        most = tries - 1 if limit is None else min(limit, tries - 1)
        if attempt > most:
            self.stop(self._failed(self._failure, status))
        else:
            more = {"error_status": status, "max_retries": most, "retry_delay_ms": seconds * 1000}
            self.speaker.retry(attempt, self._failure, **more)

    def _failed(self, failure: str, status: int | None) -> JsonObject:
        if failure.endswith("_BLOCKED"):  # Such as SAFETY_BLOCKED.
            self.tally.stop_reason = "refusal"
        return tally.api_failed(failure, status)

    def on_call(self, update: JsonObject) -> None:
        self._failure, self._has_text = None, False
        super().on_call(update)

    def on_usage(self, update: JsonObject) -> None:
        self._replies += 1
        if self._has_text:
            self._failure = None

    def tokens_in(self, usage: JsonObject) -> Tokens:
        tokens = super().tokens_in(usage)
        return tokens.model_copy(update={"input": max(tokens.input - tokens.cache_read, 0)})

    def ending_of(self, result: JsonObject) -> JsonObject:
        self.tally.replies = self._replies
        match result.get("stopReason"):
            case "end_turn" if self._failure is not None:
                # When its retries of an empty or broken reply run out, it calls that a success.
                return self._failed(self._failure, None)
            case "max_tokens":
                return tally.api_failed("The prompt does not fit in the context window.", None)
        return super().ending_of(result)

    def failure_of(self, error: JsonObject) -> JsonObject:
        if (code := error.get("code")) in range(400, 600):
            return tally.api_failed(decode.text_of(error), code)
        return super().failure_of(error)
