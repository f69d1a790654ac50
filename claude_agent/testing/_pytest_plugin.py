"""The `scripted_model` fixture. pytest loads this by itself once the package is installed."""

from __future__ import annotations

from collections.abc import Iterator

import pytest

from ._model import ScriptedModel


@pytest.fixture
def scripted_model() -> Iterator[ScriptedModel]:
    """A running `ScriptedModel` with an empty script. Give it steps with `add`."""
    with ScriptedModel() as model:
        yield model
