"""Settings files for tests."""

import json

import pytest


def save(path, settings):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(settings if isinstance(settings, bytes) else json.dumps(settings).encode())
    return path


@pytest.fixture(autouse=True)
def managed(tmp_path, monkeypatch):
    """A scratch folder in place of the machine's own for managed settings."""
    (folder := tmp_path / "managed").mkdir()
    monkeypatch.setattr("claude_agent._backends.claude.settings._MANAGED_FOLDER", folder)
    return folder
