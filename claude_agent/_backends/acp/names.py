"""What opencode and Gemini CLI call the tools that every backend shows under the same names."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

from ..._rules.names import as_the_cli_spells


class BuiltIn(NamedTuple):
    name: str
    fields: Mapping[str, str] = {}
    """The program's name for each of our fields that it spells differently."""
    required: Mapping[str, str] = {}
    """The fields that only this program requires, with a value that a script can send."""


class Names(NamedTuple):
    built_in: Mapping[str, BuiltIn]
    """By our name."""
    mcp_prefix: str

    def of_mcp_tool(self, server: str, tool: str) -> str:
        return as_the_cli_spells(f"{self.mcp_prefix}{server}_{tool}")

    def ours(self, name: str) -> str | None:
        """Our name for one of the program's built-in tools, if we have one."""
        return next((ours for ours, tool in self.built_in.items() if tool.name == name), None)


_PATH = {"file_path": "filePath"}
_CHANGE = {"old_string": "oldString", "new_string": "newString", "replace_all": "replaceAll"}

OPENCODE = Names(
    {
        "Bash": BuiltIn("bash"),
        "Read": BuiltIn("read", _PATH),
        "Write": BuiltIn("write", _PATH),
        "Edit": BuiltIn("edit", _PATH | _CHANGE),
        "Glob": BuiltIn("glob"),
        "Grep": BuiltIn("grep", {"glob": "include"}),
        "WebFetch": BuiltIn("webfetch"),
        "TodoWrite": BuiltIn("todowrite"),
    },
    mcp_prefix="",
)
GEMINI = Names(
    {
        "Bash": BuiltIn("run_shell_command"),
        "Read": BuiltIn("read_file"),
        "Write": BuiltIn("write_file"),
        "Edit": BuiltIn("replace", {"replace_all": "allow_multiple"}, {"instruction": "Edit it."}),
        "Glob": BuiltIn("glob", {"path": "dir_path"}),
        "Grep": BuiltIn("grep_search", {"path": "dir_path", "glob": "include_pattern"}),
        "WebFetch": BuiltIn("web_fetch"),
        "WebSearch": BuiltIn("google_web_search"),
    },
    mcp_prefix="mcp_",
)
