"""What one CLI can do."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Self

from .._base.errors import ClaudeAgentError

UPGRADE = "Upgrade it (`claude-agent install`), or do without that feature."


@dataclass(frozen=True, repr=False)
class Capabilities:
    """A set of names: control requests by their wire subtype, and options by their field."""

    cli_version: str | None
    _names: frozenset[str]
    _lacking: frozenset[str] = frozenset()
    _answers_unknown: bool = False
    """Whether a request that it has never heard of gets an error, and not silence."""
    _refused: frozenset[str] = frozenset()
    """Names that the CLI itself has called unsupported. No declaration brings them back."""

    def __contains__(self, name: object) -> bool:
        return name in self._names

    def __iter__(self) -> Iterator[str]:
        return iter(sorted(self._names))

    def __len__(self) -> int:
        return len(self._names)

    def __repr__(self) -> str:
        return f"<Capabilities of CLI {self.cli_version or '(version unknown)'}: {len(self)} names>"

    def _permits(self, name: str) -> bool:
        """Whether a request is known to work, or is unknown and safe to try."""
        unknown = name not in self._lacking and name not in self._refused
        return name in self._names or (self._answers_unknown and unknown)

    def _with(self, names: Iterable[str]) -> Self:
        return replace(self, _names=self._names.union(names) - self._refused)

    def _without(self, names: Iterable[str]) -> Self:
        gone = frozenset(names)
        return replace(self, _names=self._names - gone, _refused=self._refused | gone)


class UnsupportedCapabilityError(ClaudeAgentError):
    """This CLI cannot do what was asked. Nothing was sent to it."""

    def __init__(self, feature: str, capabilities: Capabilities, remedy: str | None = None) -> None:
        version = f" (version {capabilities.cli_version})" if capabilities.cli_version else ""
        remedy = remedy or UPGRADE
        super().__init__(f"This CLI{version} does not support {feature!r}. {remedy}")
        self.feature = feature
        self.capabilities = capabilities
