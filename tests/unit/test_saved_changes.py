"""The stored form of a session's changes, and of the approvals that carry it."""

import json
from pathlib import Path

import pytest

from claude_agent import Options, PermissionRuleValue, SessionStoreError
from claude_agent._backends import backend_for
from claude_agent._protocol.setup import Setup
from claude_agent._records.ledger import Ledger, digest
from claude_agent._records.records import Records
from claude_agent._session.changes import Changes
from claude_agent.stores import InMemorySessionStore

SAMPLES = Path(__file__).parents[1] / "samples" / "stores"
NAME = f"approval/{digest('toolu_1')}/request"
FIRST = json.loads(next(SAMPLES.glob("files-1/sessions/sample/records/*request.json")).read_text())
SECOND = json.loads((SAMPLES / "approval-request-2.json").read_text())


@pytest.mark.parametrize("sample", [FIRST, SECOND])
async def test_each_format_is_read_and_written_as_its_sample(sample):
    store = InMemorySessionStore()
    ledger = Ledger(store, "sample", "toolu_1")
    await ledger.open(sample["pending"], sample["require_approval"], sample.get("changes", {}))
    assert await store.get_record("sample", NAME) == await ledger.request() == sample
    assert await ledger.status() == "pending"


async def test_request_is_refused_by_a_release_that_would_misread_it():
    store = InMemorySessionStore()
    await store.claim("sample", NAME, SECOND)
    with pytest.raises(SessionStoreError, match="has format 2"):
        await Records(store, "sample", "approval", digest("toolu_1"), 1).read("request")
    await store.claim("later", NAME, SECOND | {"version": 3})
    with pytest.raises(SessionStoreError, match="has format 3"):
        await Ledger(store, "later", "toolu_1").request()


def test_sample_is_restored_whole():
    changes = Changes()
    changes.restore(SECOND["changes"], Options())
    setup = changes.apply(Setup(Options()))
    assert (setup.options.permission_mode, setup.options.effort) == ("plan", "low")
    assert setup.rules == {"deny": [PermissionRuleValue(tool_name="Write")]}
    assert changes.save(backend_for("claude")) == SECOND["changes"]


@pytest.mark.parametrize("consents", [False, True])
def test_stored_mode_bypasses_permissions_only_with_consent(consents):
    options, changes = Options(allow_dangerously_skip_permissions=consents), Changes()
    changes.restore({"options": {"permission_mode": "bypassPermissions"}}, options)
    mode = changes.apply(Setup(options)).options.permission_mode
    assert (mode == "bypassPermissions") is consents
