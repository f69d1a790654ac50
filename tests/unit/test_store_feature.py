"""The store's feature against a stand-in for the session: how it keeps from losing a turn."""

import json
from contextlib import asynccontextmanager
from dataclasses import replace

import pytest

from claude_agent import (
    AssistantMessage,
    Options,
    OptionsValidationError,
    ResultMessage,
    SessionNotFoundError,
    SessionStoreError,
)
from claude_agent._features import store as store_feature
from claude_agent._features.store import StoreFeature
from claude_agent._protocol.reports import Transcribed
from claude_agent._records import retrying
from claude_agent.stores import History, InMemorySessionStore
from tests.support.host import hosting


class Watched(InMemorySessionStore):
    down, loads, size = False, 0, None

    async def _run(self, function, *args):
        if self.down:
            raise ConnectionError("down")
        return await super()._run(function, *args)

    def _load(self, *args):
        self.loads += 1
        return super()._load(*args)

    def _describe(self, session_id):
        stored = super()._describe(session_id)
        return stored if self.size is None else replace(stored, size=self.size)


def said(uuid, kind="user"):
    return {"type": kind, "uuid": uuid, "sessionId": "s", "message": {"content": uuid}}


@pytest.fixture
async def store(monkeypatch):
    monkeypatch.setattr(retrying, "PATIENCE", 0)
    await (store := Watched()).append("s", [said("one")], batch_id="first")
    return store


@asynccontextmanager
async def resumed(store):
    async with hosting(StoreFeature(store, keeps_held_call=False), Options(resume="s")) as host:
        yield host


def writing(host, entry):
    async def exchange():
        with host.options.resume.open("a") as file:
            file.write(json.dumps(entry) + "\n")
        host.tell(Transcribed("s", "", [entry], str(host.options.resume)))
        return ResultMessage()

    return exchange


async def stored_ids(store):
    return [entry["uuid"] for entry in await store.load("s")]


async def test_only_writer_does_not_read_the_transcript_again(store):
    async with resumed(store) as host:
        for uuid in ("two", "três", "four"):
            await host.play(writing(host, said(uuid)))
    assert store.loads == 1


@pytest.mark.parametrize("size", [None, 0], ids=["exact size", "no size"])
async def test_new_message_from_elsewhere_is_refused_but_a_title_is_not(store, size):
    store.size = size
    async with resumed(store) as host:
        await History(store).rename_session("s", "Birds")
        await host.play(writing(host, said("two")))
        await store.append("s", [said("theirs")], batch_id="other")
        with pytest.raises(SessionStoreError, match="was not sent") as caught:
            await host.play()
        assert host.failure is caught.value


async def test_check_that_an_outage_prevented_follows_the_turn(store):
    async with resumed(store) as host:
        await store.append("s", [said("theirs")], batch_id="other")
        store.down = True

        async def exchange():
            store.down = False
            return await writing(host, said("two"))()

        await host.play(exchange)
        assert "shows as a branch" in str(host.turn.error)


@pytest.mark.parametrize("written", [True, False])
async def test_reply_that_the_cli_did_not_write_is_reported(store, monkeypatch, written):
    monkeypatch.setattr(store_feature, "_REPORT_LIMIT", 0)
    async with resumed(store) as host:

        async def exchange():
            host.tell(AssistantMessage(uuid="reply", content=[]))
            return await writing(host, said("reply" if written else "prompt", "assistant"))()

        await host.play(exchange)
        assert isinstance(host.turn.error, SessionStoreError) != written


@pytest.fixture
async def cut_short(store, monkeypatch, tmp_path):
    """A store that was down for the turn "two", and until that session had ended."""
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    with pytest.RaisesGroup(SessionStoreError):
        async with resumed(store) as host:
            store.down = True
            await host.play(writing(host, said("two")))
    store.down = False
    return store


async def test_resuming_first_stores_what_an_outage_kept_out(cut_short):
    async with resumed(cut_short) as host:
        assert "two" in host.options.resume.read_text()
    assert await stored_ids(cut_short) == ["one", "two"]


async def test_what_an_outage_kept_out_does_not_displace_later_turns(cut_short):
    await cut_short.append("s", [said("theirs")], batch_id="other")
    async with resumed(cut_short):
        assert await stored_ids(cut_short) == ["one", "theirs"]


async def test_what_an_outage_kept_out_does_not_revive_a_deleted_session(cut_short):
    await cut_short.delete("s")
    with pytest.RaisesGroup(SessionNotFoundError):
        async with resumed(cut_short):
            pass


def test_unpersisted_session_is_refused_where_its_files_are_out_of_reach():
    with pytest.raises(OptionsValidationError, match="persist_session=False"):
        Options(session_store=Watched(), persist_session=False, spawn=lambda launch: launch)


async def test_copy_names_no_leaf_that_the_cli_would_resume_at(store):
    hint = {"type": "last-prompt", "leafUuid": "one", "sessionId": "s"}
    await store.append("s", [hint, said("two")], batch_id="second")
    async with resumed(store) as host:
        copied = map(json.loads, host.options.resume.read_text().splitlines())
        assert list(copied) == [said("one"), said("two")]
    assert hint in await store.load("s")
