"""Tool names. A rule with a misspelt name guards nothing, so the likely slips are refused."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from typing import Annotated

from pydantic import AfterValidator

LOCAL_SERVER = "local"
LOCAL_PREFIX = f"mcp__{LOCAL_SERVER}__"
OUTPUT_TOOL = "StructuredOutput"
"""The model gives typed output by calling this."""
QUESTION_TOOL = "AskUserQuestion"
PLAN_TOOL = "ExitPlanMode"
SUBAGENT_TOOLS = ("Agent", "Task")

BUILT_IN = (
    "Agent", "AskUserQuestion", "Bash", "BashOutput", "CronCreate", "CronDelete", "CronList",
    "Edit", "EnterPlanMode", "EnterWorktree", "ExitPlanMode", "ExitWorktree", "Glob", "Grep",
    "KillShell", "ListAgents", "Monitor", "NotebookEdit", "PowerShell", "Read", "ScheduleWakeup",
    "SendMessage", "Skill", "SlashCommand", "StructuredOutput", "Task", "TaskCreate", "TaskGet",
    "TaskList", "TaskOutput", "TaskStop", "TaskUpdate", "TodoWrite", "ToolSearch", "WebFetch",
    "WebSearch", "Workflow", "Write",
)  # fmt: skip

_RULE = re.compile(r"[\w*][\w*.-]*(\(.*\))?", re.DOTALL)
_RULE_IN_MATCHER = re.compile(r"(?:^|[|,])[\s^]*([\w-]+)\\?\((?!\?)([^()]*)\)[\s$]*(?=$|[|,])")


def name_in(rule: str) -> str:
    """The tool that a rule such as `Bash(git:*)` is about."""
    return rule.partition("(")[0]


def rule_parts(rule: str) -> tuple[str, str | None]:
    """`Bash(git:*)` as its tool and its content. A rule for the whole tool has no content."""
    name, _, content = rule.removesuffix(")").partition("(")
    return name, None if content in ("", "*") else content


def as_the_cli_spells(name: str) -> str:
    """An MCP server may name a tool `a.b` or `a/b`. The CLI knows it as `a_b`. Wildcards stay."""
    return re.sub(r"[^A-Za-z0-9_*?\[\]!-]", "_", name)


def case_slip(name: str, local: Iterable[str] = ()) -> str | None:
    """Say so if a name is unknown, and differs from a known one only by case."""
    known = [*BUILT_IN, *(form for tool in local for form in (tool, LOCAL_PREFIX + tool))]
    meant = [other for other in known if other.lower() == name.lower()]
    if meant and name not in meant:
        return f"no tool is named {name!r}; did you mean {meant[0]!r}?"
    return None


def rule_as_matcher(matcher: str) -> str | None:
    """Say so if a hook's matcher holds a rule, such as `Bash(git:*)`, which matches no tool.

    `Web(Fetch|Search)` and `Bash(.*)` have the same shape, and are sound regular expressions.
    """
    for found in _RULE_IN_MATCHER.finditer(matcher):
        name, content = found[1], found[2]
        fits_no_name = re.search(r"[ :/~]", content)
        is_command_or_file = name in BUILT_IN and re.match(r"\.?[a-z]|\*|[\w-]+\.\w", content)
        if fits_no_name or is_command_or_file:
            return (
                f"{name}({content}) is a permission rule, but a matcher sees only the tool's "
                f"name. Match {name!r}, and check the input in the hook"
            )
    return None


def well_formed(rules: Sequence[str]) -> Sequence[str]:
    for rule in rules:
        if not _RULE.fullmatch(rule) or "\0" in rule:
            raise ValueError(f"{rule!r} is not one tool name, or one rule such as 'Bash(git:*)'")
    parts = (rule.partition("(") for rule in rules)
    return tuple(as_the_cli_spells(name) + bracket + rest for name, bracket, rest in parts)


ToolRules = Annotated[Sequence[str], AfterValidator(well_formed)]
