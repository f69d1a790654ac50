"""A program for the official SDK sees the same things when only its import is changed."""

import json

import pytest

from tests.support.compat import SAMPLES, SCENES, observe

OFFICIAL = json.loads((SAMPLES / "observed.json").read_text())


@pytest.mark.parametrize("scene", SCENES)
def test_it_observes_what_the_official_sdk_gave(scene):
    assert observe(scene, "claude_agent.compat") == OFFICIAL[scene]
