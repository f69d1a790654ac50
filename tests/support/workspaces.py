"""Scratch repositories, and what is in them."""

import os
import subprocess

ENV = {
    "PATH": os.environ["PATH"],
    "GIT_CONFIG_NOSYSTEM": "1",
    "GIT_AUTHOR_NAME": "test",
    "GIT_AUTHOR_EMAIL": "test@example.com",
    "GIT_COMMITTER_NAME": "test",
    "GIT_COMMITTER_EMAIL": "test@example.com",
}
LINES = "".join(f"line {number}\n" for number in range(1, 21))


def sh(folder, script, stdin=None):
    command = ["bash", "-ec", script]
    done = subprocess.run(command, cwd=folder, env=ENV, input=stdin, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def make_repository(folder):
    (folder / "src").mkdir(parents=True)
    (folder / "a.txt").write_text(LINES)
    (folder / "src/b.txt").write_text("b\n")
    (folder / "data.bin").write_bytes(bytes(range(256)))
    (folder / ".gitignore").write_text("*.log\n/build/\n")
    sh(folder, "git init -q -b main; git add .; git commit -qm start")
    return folder


def contents(top, *, git=False):
    """Each path under a folder, with its mode and its bytes or target."""
    found = {}
    for parent, folders, files in os.walk(top):
        for name in folders + files:
            path = top / parent / name
            if not git and ".git" in path.relative_to(top).parts:
                continue
            if path.is_symlink():
                value = os.readlink(path)
            else:
                value = path.read_bytes() if path.is_file() else None
            found[str(path.relative_to(top))] = (path.lstat().st_mode, value)
    return found
