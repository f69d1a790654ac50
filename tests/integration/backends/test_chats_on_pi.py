"""A chat on pi lives in the store, so any worker can go on with it."""

import shutil

from claude_agent import Approve, Chats
from claude_agent.stores import History, InMemorySessionStore
from tests.support.chats import append_to, asked, say, text_of, turn_of


async def test_chat_asks_a_person_and_goes_on_in_another_worker(model):
    model.add(append_to("log"), "Done", "A heron")
    store = InMemorySessionStore()
    async with Chats(model.options(), store=store, max_idle=0) as chats:
        request = await asked(chats, "c", await chats.send("c", "Remember the heron"))
        events = await turn_of(chats, "c", await chats.answer("c", request.request_id, Approve()))
        assert (text_of(events), (model.cwd / "log").read_text()) == ("Done", "ran\n")
    assert not list(model.home.glob(".pi/agent/sessions/*/*"))
    shutil.rmtree(model.home / ".pi")

    async with Chats(model.options(), store=store) as chats:
        assert text_of(await say(chats, "c", "Which bird?")) == "A heron"
        await chats.delete("c")
    assert "Remember the heron" in model.requests[-1]
    assert await History(store).list_sessions() == []
