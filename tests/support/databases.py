"""Real PostgreSQL and Redis servers, on loopback and in a temporary folder.

`postgres()` and `redis()` give the one server of this test process. Where it is not installed
they skip the test.
"""

import atexit
import glob
import os
import shutil
import signal
import socket
import subprocess
import tempfile
import time
import uuid
from functools import cache
from pathlib import Path

from tests.support import needs
from tests.support.store_host import open_store as open_store

DURABLE = ["files", "sqlite", "postgres", "redis"]


def new_address(kind, folder):
    """Where an empty store of this kind can be opened, by this process or another."""
    if kind in ("postgres", "redis"):
        return (postgres() if kind == "postgres" else redis()).new_url()
    return str(Path(folder) / f"{kind}-{uuid.uuid4().hex}")


class Server:
    stop_signal = signal.SIGKILL

    def __init__(self):
        self.folder = Path(tempfile.mkdtemp(prefix="database-"))
        self.as_user = {}
        self.process = None
        with socket.socket() as probe:
            probe.bind(("127.0.0.1", 0))
            self.port = probe.getsockname()[1]
        atexit.register(self._remove)

    def start(self):
        log = self.folder / "log"
        with log.open("wb") as output:
            self.process = subprocess.Popen(
                self.command, cwd=self.folder, stdout=output, stderr=output, **self.as_user
            )
        deadline = time.monotonic() + 60
        while self.ready not in log.read_text().lower():
            assert self.process.poll() is None and time.monotonic() < deadline, log.read_text()
            time.sleep(0.02)

    def crash(self):
        """End the server with no chance to tidy up. `start` brings it back."""
        self.process.send_signal(self.stop_signal)
        self.process.wait(60)

    def _remove(self):
        if self.process is not None:
            self.crash()
        shutil.rmtree(self.folder, ignore_errors=True)


class Postgres(Server):
    stop_signal = signal.SIGQUIT  # As abrupt as SIGKILL, but it takes the workers along.
    ready = "ready to accept connections"

    def __init__(self, initdb):
        super().__init__()
        if os.geteuid() == 0:  # It refuses to run as root.
            self.as_user = {"user": "nobody", "extra_groups": []}
            shutil.chown(self.folder, "nobody")
        data = self.folder / "data"
        subprocess.run(
            [initdb, "-D", data, "-Utest", "-Atrust", "-EUTF8", "--no-locale", "--no-sync"],
            cwd=self.folder,
            check=True,
            capture_output=True,
            **self.as_user,
        )
        self.command = [Path(initdb).resolve().with_name("postgres"), "-D", data, "-F"]
        self.command += ["-h", "127.0.0.1", "-p", str(self.port), "-k", self.folder]
        self.url = f"postgresql://test@127.0.0.1:{self.port}/postgres"
        self.start()

    def new_url(self):
        import psycopg

        schema = f"test_{uuid.uuid4().hex}"
        with psycopg.connect(self.url) as connection:
            connection.execute(f"CREATE SCHEMA {schema}")
        return f"{self.url}?options=-csearch_path%3D{schema}"


class Redis(Server):
    ready = "ready to accept connections"

    def __init__(self, program):
        super().__init__()
        self.command = [program, "--bind", "127.0.0.1", "--port", str(self.port), "--save", ""]
        self.command += ["--appendonly", "yes", "--appendfsync", "always", "--databases", "1000"]
        self._databases = iter(range(1000))
        self.start()

    def new_url(self):
        return f"redis://127.0.0.1:{self.port}/{next(self._databases)}"


@cache
def postgres():
    debian = sorted(glob.glob("/usr/lib/postgresql/*/bin/initdb"))
    return Postgres(needs.found(shutil.which("initdb") or (debian and debian[-1]), needs.POSTGRES))


@cache
def redis():
    return Redis(needs.found(shutil.which("redis-server"), needs.REDIS))
