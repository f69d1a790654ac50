"""`Workspace`: its life, and the thread that each of its calls runs in."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from types import TracebackType
from typing import Self, TypeVar

import anyio
import anyio.to_thread

from ..._base.exports import public
from ..._base.log import log
from ..._base.paths import StrPath, check_path
from . import merging, opening, writing
from .errors import WorkspaceError
from .job import Job
from .record import Record, remove
from .snapshots import Snapshot, take_snapshot

T = TypeVar("T")


@public
class Workspace:
    """A private copy of a repository or folder, for an agent to work in. It needs git.

    `async with` makes the copy, under `directory` or in the temporary folder, and removes it at
    the end unless it is kept. Every failure is a `WorkspaceError`.
    """

    def __init__(self, repo: StrPath, *, directory: StrPath | None = None) -> None:
        self._folder = check_path(repo, "repo")
        self._directory = None if directory is None else check_path(directory, "directory")
        self._reopens = False
        self._entered = False
        self._kept = False
        self._record: Record | None = None

    @classmethod
    def reopen(cls, location: StrPath) -> Self:
        """The workspace whose `keep` returned `location`, for `async with`. It is still kept."""
        space = cls(check_path(location, "location"))
        space._reopens = True
        return space

    @property
    def path(self) -> Path:
        """The copy. Give it to the agent as `Options.cwd`."""
        return self._opened().copy

    async def diff(self) -> str:
        """What has changed in the copy since it was made or last applied, as a git patch."""
        return await self._with_snapshot(Snapshot.patch)

    async def changed_files(self) -> list[str]:
        """The files of `diff`, sorted and relative to `path`. A rename gives both names."""
        return await self._with_snapshot(Snapshot.names)

    async def apply(self) -> None:
        """Make the changes of `diff` in the original's files. Its git index is left alone.

        Either all are made or none, also on an error or a cancellation. If the original has
        changed in the same places, the `WorkspaceError` has those files as its `paths`.
        """
        await Job().run(partial(_apply, record=self._opened()), "Nothing was applied")

    def keep(self) -> str:
        """Leave the workspace on disk when the block ends. Returns its location, for `reopen`."""
        location = str(self._opened().home)
        self._kept = True
        return location

    def discard(self) -> None:
        """Undo `keep`: remove the workspace when the block ends."""
        self._opened()
        self._kept = False

    async def __aenter__(self) -> Self:
        if self._entered:
            raise WorkspaceError("This workspace is already open. Make another for a second copy.")
        self._entered = True
        self._kept = self._reopens
        try:
            self._record = await (self._load() if self._reopens else self._create())
        except BaseException:
            self._entered = False
            raise
        return self

    async def __aexit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        record, self._record, self._entered = self._record, None, False
        if record and not self._kept:
            await _remove(record.home)

    def __repr__(self) -> str:
        if self._record is None:
            return f"<Workspace {self._folder}, not open>"
        return f"<Workspace of {self._record.original} at {self._record.copy}>"

    def _opened(self) -> Record:
        if self._record is None:
            raise WorkspaceError("This workspace is not open. Use it inside its `with` block.")
        return self._record

    async def _load(self) -> Record:
        failure = f"The workspace at {self._folder} could not be opened"
        return await Job().run(lambda _: Record.load(self._folder.resolve()), failure)

    async def _create(self) -> Record:
        home: Path | None = None

        def create(job: Job) -> Record:
            nonlocal home
            home = opening.make_home(self._folder, self._directory)
            return opening.create(job, self._folder, home)

        try:
            return await Job().run(create, f"{self._folder} could not be copied")
        except BaseException:
            if home:
                await _remove(home)
            raise

    async def _with_snapshot(self, read: Callable[[Snapshot], T]) -> T:
        record = self._opened()

        def work(job: Job) -> T:
            with take_snapshot(job, record) as snapshot:
                return read(snapshot)

        return await Job().run(work, f"The changes in {record.copy} could not be read")


def _apply(job: Job, record: Record) -> None:
    with take_snapshot(job, record) as snapshot, job.lock(record.original):
        if changes := snapshot.changes():
            writing.write(job, record, merging.plan(job, record, changes), snapshot.become_base)


async def _remove(home: Path) -> None:
    """A failure is only logged, so that it cannot hide the result or the error of the block."""
    with anyio.CancelScope(shield=True):
        try:
            await anyio.to_thread.run_sync(remove, home)
        except OSError as error:
            log.warning("The workspace at %s could not be removed: %s", home, error)
