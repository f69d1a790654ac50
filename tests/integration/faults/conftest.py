import tempfile

import pytest

from tests.support.faults import Leftovers


@pytest.fixture
def leftovers(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    return Leftovers(tmp_path)
