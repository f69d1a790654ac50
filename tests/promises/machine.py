"""What a scenario has on the machine: the CLI's processes, its files, and the store."""

import json
import tempfile
from contextlib import suppress
from pathlib import Path

import psutil

from claude_agent import SessionNotFoundError, get_session_messages
from claude_agent.stores import History
from tests.promises.record import Sighting
from tests.support.faults import Leftovers, alive, but_watchdogs, eventually
from tests.support.programs import CONFIG_DIRS


class Machine:
    def __init__(self, record, scripted, store):
        self._record = record
        self._store = store
        self._config_dir = scripted.home / CONFIG_DIRS[record.scenario.backend]
        self._folder = scripted.cwd
        self._leftovers = Leftovers(Path(tempfile.gettempdir()))

    async def kill_clis(self, session_id=None):
        """Kill the CLIs that this scenario has started, or only that of one session."""
        if session_id is not None:
            await eventually(lambda: self._clis(session_id))
        self._record.kills.append(self._record.note("the CLI is killed"))
        for cli in self._clis(session_id):
            with suppress(psutil.NoSuchProcess):
                cli.kill()

    def _clis(self, session_id):
        clis = but_watchdogs(alive(*self._leftovers.children()))
        return [cli for cli in clis if session_id is None or session_id in self._about(cli)]

    def _about(self, cli):
        """Claude Code names its session in a file."""
        with suppress(FileNotFoundError):
            return (self._config_dir / "sessions" / f"{cli.pid}.json").read_text()
        return ""

    async def record_what_is_left(self):
        record, store = self._record, self._store
        with suppress(AssertionError):
            await self._leftovers.gone()
        record.left_over = list(map(str, self._leftovers.children() + self._leftovers.files()))
        for call in record.calls.values():
            if (self._folder / call.tag).exists():
                lines = (self._folder / call.tag).read_text().splitlines()
                call.runs += [Sighting("file", record.note(f"{call} left a line")) for _ in lines]
        for session_id in {a.result.session_id for a in record.attempts if a.result} - {None}:
            with suppress(SessionNotFoundError):
                messages = await self._history(session_id)
                record.histories[session_id] = json.dumps([each.message for each in messages])
            if record.has("store"):
                for subpath in ["", *await store.list_subpaths(session_id)]:
                    record.stored += json.dumps(await store.load(session_id, subpath))

    async def _history(self, session_id):
        if self._record.has("store"):
            return await History(self._store).get_session_messages(session_id)
        backend = self._record.scenario.backend
        return get_session_messages(session_id, config_dir=self._config_dir, backend=backend)
