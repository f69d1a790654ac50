"""The one error of workspaces."""

from collections.abc import Iterable

from ..._base.errors import ClaudeAgentError
from ..._base.exports import public

_NAMED_IN_TEXT = 20


@public
class WorkspaceError(ClaudeAgentError):
    """A workspace could not be opened, compared or applied."""

    def __init__(self, message: str, *, paths: Iterable[str] = ()) -> None:
        self.paths = sorted(paths)
        """The files for which `apply` was refused, relative to the folder. Otherwise empty."""
        lines = [message, *(f"  - {path!r}" for path in self.paths[:_NAMED_IN_TEXT])]
        if len(self.paths) > _NAMED_IN_TEXT:
            lines.append(f"  and {len(self.paths) - _NAMED_IN_TEXT} more")
        super().__init__("\n".join(lines))


def conflict(paths: Iterable[str]) -> WorkspaceError:
    return WorkspaceError(
        "Nothing was applied, because the original has changed in the same places as the copy. "
        "Make these files agree, or start again in a new workspace:",
        paths=paths,
    )
