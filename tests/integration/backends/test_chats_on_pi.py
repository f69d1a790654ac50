"""pi has no transcripts for a store, so its chats go on from its own files."""

from claude_agent import Approve, Chats
from tests.support.chats import append_to, asked, say, text_of, turn_of


async def test_chat_asks_a_person_and_goes_on_in_a_new_process(model):
    model.add(append_to("log"), "Done", "A heron")
    async with Chats(model.options(), max_idle=0) as chats:
        request = await asked(chats, "c", await chats.send("c", "Remember the heron"))
        events = await turn_of(chats, "c", await chats.answer("c", request.request_id, Approve()))
        assert (text_of(events), (model.cwd / "log").read_text()) == ("Done", "ran\n")
        assert text_of(await say(chats, "c", "Which bird?")) == "A heron"
        await chats.delete("c")
    assert "Remember the heron" in model.requests[-1]
