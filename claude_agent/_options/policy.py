"""`Policy`: rules that decide each tool call of an agent that works alone."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, Protocol, Self, TypeVar

from pydantic import AfterValidator

from .._base.errors import Issue, OptionsValidationError, invalid
from .._base.fields import checked_by
from .._base.json import read_object
from .._base.models import Given
from .._base.paths import StrPath
from .._rules import READ_ONLY_COMMANDS
from .._rules.names import name_in
from .settings import keep_every_guard

if TYPE_CHECKING:
    from .._rules.rules import Rules

T = TypeVar("T")

_FORMAT = 1
_LOOKING = (
    "Read(./**)",
    *READ_ONLY_COMMANDS,
    # These only keep the model's own notes, or start work whose calls the policy sees in turn.
    "Agent", "TaskCreate", "TaskGet", "TaskList", "TaskOutput", "TaskStop", "TaskUpdate",
    "TodoWrite", "ToolSearch",
)  # fmt: skip
_RUNS_LATER = tuple(f"Edit(./**/{name}/**)" for name in (".git", ".claude", ".pi"))
"""Hooks and settings. A write there turns a harmless command, such as `git status`, into any."""
_TEST_COMMANDS = (
    "pytest", "python -m pytest", "python3 -m pytest", ".venv/bin/pytest",
    ".venv/bin/python -m pytest", "npm test", "npm run test", "cargo test", "go test",
)  # fmt: skip


class Reviewer(Protocol):
    """An `Agent`, which this tier cannot import."""

    name: str

    async def _judge(self, task: str, answer_type: type[T]) -> T: ...


def _an_agent(value: object) -> object:
    if not hasattr(value, "_judge"):
        raise ValueError(f"expected an Agent, not {type(value).__name__}")
    return value


def _readable(rules: Sequence[str]) -> Sequence[str]:
    from .._rules.rules import Rules

    Rules(deny=rules)
    return tuple(rules)


_RuleList = Annotated[Sequence[str], AfterValidator(_readable)]


class Policy(Given):
    """Decides every tool call. Deny overrides ask, which overrides allow.

    Rules read the text of a call. They do not confine a program that they have let run.
    """

    allow: _RuleList = ()
    """Rules such as `Edit(./**)` or `Bash(pytest:*)`. They must cover all that a call does."""
    ask: _RuleList = ()
    deny: _RuleList = ()
    otherwise: Literal["ask", "deny"] = "ask"
    """What becomes of a call that no rule covers, and that no reviewer has decided."""
    reviewer: Annotated[Reviewer, checked_by(_an_agent)] | None = None
    """An `Agent` that judges the calls that no rule covers."""

    @classmethod
    def read_only(
        cls,
        *,
        allow: Sequence[str] = (),
        ask: Sequence[str] = (),
        deny: Sequence[str] = (),
        otherwise: Literal["ask", "deny"] = "deny",
        reviewer: Reviewer | None = None,
    ) -> Self:
        """Read the working directory, and change no file. The rules given are added."""
        own = cls(allow=allow, ask=ask, deny=deny, otherwise=otherwise, reviewer=reviewer)
        return own._looking()._adding(deny=["Edit"])

    @classmethod
    def coding(
        cls,
        commands: Sequence[str] = _TEST_COMMANDS,
        *,
        allow: Sequence[str] = (),
        ask: Sequence[str] = (),
        deny: Sequence[str] = (),
        otherwise: Literal["ask", "deny"] = "ask",
        reviewer: Reviewer | None = None,
    ) -> Self:
        """Read and edit the working directory, and run `commands` with any arguments.

        An edit outside that directory is denied. The rules given are added.
        """
        is_list = isinstance(commands, list | tuple)
        if not is_list or not all(isinstance(each, str) and each.strip() for each in commands):
            raise invalid("commands", "expected a list such as ['pytest', 'npm test']")
        own = cls(allow=allow, ask=ask, deny=deny, otherwise=otherwise, reviewer=reviewer)
        return own._looking()._adding(
            allow=["Edit(./**)", *(f"Bash({each.strip()}:*)" for each in ["mkdir", *commands])],
            ask=_RUNS_LATER,
            deny=["Edit(!./**)"],
        )

    @classmethod
    def load(cls, path: StrPath, *, reviewer: Reviewer | None = None) -> Self:
        """Read a JSON file that `save` or a person wrote. Raises `OptionsValidationError`."""
        fields = read_object(Path(path), "policy", keep_every_guard)
        if (version := fields.pop("version", _FORMAT)) != _FORMAT:
            raise invalid("policy", f"{path} has format {version!r}; upgrade claude_agent")
        if "reviewer" in fields:
            raise invalid("policy", f"{path}: a reviewer is code; give it to Policy.load")
        try:
            return cls(**fields, reviewer=reviewer)
        except OptionsValidationError as error:
            issues = (Issue("policy", f"{path}: {issue}") for issue in error.issues)
            raise OptionsValidationError(issues) from None

    def save(self, path: StrPath) -> None:
        """Write the rules and `otherwise` as JSON. A reviewer is code, and is given to `load`."""
        fields = {"version": _FORMAT, **self.model_dump(exclude={"reviewer"})}
        Path(path).write_text(json.dumps(fields, indent=2) + "\n", encoding="utf-8")

    def _looking(self) -> Self:
        # `cat` and its like could read anywhere. But an ask rule would override the caller's own
        # rule for reading another folder, so whoever gives one decides this too.
        reads_elsewhere = any(name_in(rule) == "Read" for rule in self.allow)
        return self._adding(allow=_LOOKING, ask=[] if reads_elsewhere else ["Read(!./**)"])

    def _adding(self, **rules: Sequence[str]) -> Self:
        joined: dict[str, Any] = {
            kind: (*more, *getattr(self, kind)) for kind, more in rules.items()
        }
        return type(self)(**dict(self) | joined)

    def _rules(self) -> "Rules":
        from .._rules.rules import Rules

        return Rules(allow=self.allow, ask=self.ask, deny=self.deny)
