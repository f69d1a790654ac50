"""Two processes on one store. The other one owns the chats, and this one is the second worker."""

import signal

import anyio
import pytest

from claude_agent import ApprovalError, Approve, Chats
from claude_agent.testing import Pause, Text, ToolCall
from tests.support import databases
from tests.support.chat_worker import chats_on, fields_of, worker
from tests.support.chats import append_to, asked, said, say, text_of, turn_of, until
from tests.support.databases import new_address, open_store


def scripted(replies):
    return lambda request: "Done" if request.tool_results else replies.get(request.prompt, "Yes")


async def exists(path):
    while not await anyio.Path(path).exists():
        await anyio.sleep(0.05)


@pytest.mark.parametrize("kind", ["sqlite", "postgres", "redis"])
async def test_stream_approval_and_stop_cross_workers(model, kind, tmp_path):
    address, words, pause = new_address(kind, tmp_path), [f"{n} " for n in range(400)], Pause()
    story = [Text(*words[:200]), pause, Text(*words[200:])]
    wait = ["Wait", never := Pause(), ToolCall("free")]
    model.default = scripted({"Tell": story, "Write": append_to("log"), "Wait": wait})
    async with worker(model, kind, address) as other, open_store(kind, address) as store:
        prompt_id = await other.call("send", "c", "Tell")
        begun = await other.call("read", "c", "199 ")

        async with chats_on(fields_of(model), store) as chats:
            owner = (await store.get_chat("c")).state["owner"]
            pause.release()
            rest = [e async for e in chats.follow("c", begun[-1]["id"], prompt_id=prompt_id)]
            ids = [event["id"] for event in begun] + [event.id for event in rest]
            assert ids == list(range(1, len(ids) + 1)) and len(ids) < len(words)
            assert "".join(e.get("text", "") for e in begun) + text_of(rest) == "".join(words)

            request = await asked(chats, "c", await chats.send("c", "Write"))
            events = await turn_of(
                chats, "c", await chats.answer("c", request.request_id, Approve())
            )
            assert (text_of(events), (model.cwd / "log").read_text()) == ("Done", "ran\n")

            prompt_id = await chats.send("c", "Wait")
            await never.reached()
            await chats.interrupt("c")
            never.release()
            assert (await turn_of(chats, "c", prompt_id))[-1].termination_reason == "interrupted"
            assert (await store.get_chat("c")).state["owner"] == owner

            await chats.delete("c")
            assert await chats.list() == await store.list_sessions() == []
    assert not (model.cwd / "free").exists()


@pytest.mark.parametrize("kind", ["postgres", "redis"])
@pytest.mark.parametrize("blow", [signal.SIGKILL, signal.SIGSTOP], ids=["killed", "stopped"])
async def test_chats_of_a_lost_worker_go_on(model, kind, blow, tmp_path, record_property):
    address, pause = new_address(kind, tmp_path), Pause()
    model.default = scripted(
        {
            "Stream": ["Half", pause, " and more", ToolCall("free")],
            "Live": ToolCall("Bash", {"command": "echo ran >> live; tail -f /dev/null"}),
            "Durable": ToolCall("refund"),
            "Late": append_to("late"),
        }
    )
    async with worker(model, kind, address) as other, open_store(kind, address) as store:
        await other.call("send", "stream", "The heron")
        cut = {name: await other.call("send", name, name.title()) for name in ("stream", "live")}
        cut["late"] = await other.call("send", "late", "Late")
        await other.call("send", "durable", "Durable")
        await other.call("read", "stream", "Half")
        requests = {}
        for name in ("live", "late", "durable"):
            requests[name] = (await other.call("read", name, "approval_asked"))[-1]["request_id"]
        cut["durable"] = await other.call("approve", "durable", requests["durable"])
        await exists(model.cwd / "refund")

        async with chats_on(fields_of(model), store) as chats:
            await chats.answer("live", requests["live"], Approve())
            await exists(model.cwd / "live")
            queued = await chats.send("stream", "Which bird?")
            other.process.send_signal(blow)
            struck = anyio.current_time()
            # A stopped worker wakes to find an approved call, and a reply with another call.
            await chats.answer("late", requests["late"], Approve())
            pause.release()

            assert text_of(await turn_of(chats, "stream", queued)) == "Yes"
            record_property("seconds_to_go_on", anyio.current_time() - struck)
            assert "The heron" in model.requests[-1]
            for name, prompt_id in cut.items():
                last = (await turn_of(chats, name, prompt_id))[-1]
                assert (last.termination_reason, last.error_type) == (
                    "error",
                    "SessionConflictError",
                )
            before = [await chats.history(name) for name in cut]
            asked_before = len(model.requests)

            if blow == signal.SIGSTOP:
                other.process.send_signal(signal.SIGCONT)
                await other.call("send", "new", "Hello")
                await other.call("read", "new", "turn_finished")
                await other.process.stdin.aclose()
                assert await other.process.wait() == 0
                assert [request.prompt for request in model.requests[asked_before:]] == ["Hello"]

            assert [await chats.history(name) for name in cut] == before
            texts = [text for _, text in said(before[0])]
            assert texts == ["The heron", "Yes", "Stream", "Half", "Which bird?", "Yes"]
            for name, request_id in requests.items():
                with pytest.raises(ApprovalError):
                    await chats.answer(name, request_id, Approve())
                assert (await say(chats, name, "Go on"))[-1].termination_reason == "completed"

    logs = {path.name: path.read_text() for path in model.cwd.iterdir() if path.is_file()}
    assert logs == {"live": "ran\n", "refund": "ran\n"}


@pytest.mark.parametrize("kind", ["postgres", "redis"])
async def test_turn_and_follower_outlast_a_crash_of_the_database(model, kind, tmp_path):
    server, address = getattr(databases, kind)(), new_address(kind, tmp_path)
    model.add(["Before", pause := Pause(), " and after", written := Pause()], "Again")
    async with open_store(kind, address) as store, Chats(model.options(), store=store) as chats:
        events = chats.follow("c", prompt_id=await chats.send("c", "Tell"))
        read = await until(events, "text")
        await anyio.to_thread.run_sync(server.crash)
        try:
            pause.release()
            await written.reached()
            written.release()
        finally:
            await anyio.to_thread.run_sync(server.start)
        read += [event async for event in events]

        assert (text_of(read), read[-1].termination_reason) == ("Before and after", "completed")
        assert text_of(await say(chats, "c", "More")) == "Again"
