"""Two uvicorn processes on one store."""

import pytest

from claude_agent.testing import Pause, Text, ToolCall
from tests.support.chats import append_to
from tests.support.databases import new_address
from tests.support.web import approve, read_until, send, text_in, uvicorn_worker


@pytest.mark.parametrize("kind", ["postgres", "redis"])
async def test_stream_approval_stop_and_shutdown(model, kind, tmp_path):
    address, words = new_address(kind, tmp_path), [f"{n} " for n in range(400)]
    model.add([Text(*words[:200]), pause := Pause(), Text(*words[200:])], append_to("log"), "Done")
    model.add(["Wait", never := Pause(), ToolCall("free")], ["Half", Pause()], "Back")
    async with uvicorn_worker(model, kind, address) as (owner, first):
        await send(first, "c", "Tell")
        events = await read_until(first, "c", "199 ")

        async with uvicorn_worker(model, kind, address) as (_, second):

            async def more(wanted):
                new = await read_until(second, "c", wanted, after=events[-1]["id"])
                events.extend(new)
                return new

            pause.release()
            await more("turn_finished")
            assert text_in(events) == "".join(words)

            await send(second, "c", "Write")
            request = (await more("approval_asked"))[-1]
            assert [await approve(http, "c", request) for http in (second, first)] == [202, 409]
            assert text_in(await more("turn_finished")) == "Done"

            await send(first, "c", "Wait")
            await never.reached()
            await second.post("/chats/c/interrupt")
            never.release()
            assert (await more("turn_finished"))[-1]["termination_reason"] == "interrupted"

            # Open streams do not keep a worker from ending, and none is taken for a whole answer.
            message = {"role": "user", "parts": [{"type": "text", "text": "Go on"}]}
            async with (
                first.stream("GET", "/chats/c/events") as endless,
                first.stream("POST", "/ai-sdk", json={"id": "c", "messages": [message]}) as reply,
            ):
                await more("Half")
                owner.terminate()
                await endless.aread()
                assert b"can no longer follow" in await reply.aread()
            assert (await more("turn_finished"))[-1]["error_type"] == "AbortError"
            await send(second, "c", "Still there?")
            assert text_in(await more("turn_finished")) == "Back"

    assert [event["id"] for event in events] == list(range(1, len(events) + 1))
    assert (model.cwd / "log").read_text() == "ran\n" and not (model.cwd / "free").exists()
