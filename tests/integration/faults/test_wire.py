"""Whatever comes down the pipe: messages are delivered, or the error has a type."""

import json
import logging
import tracemalloc

import anyio
import psutil
import pytest

from claude_agent import (
    AssistantMessage,
    CLIConnectionError,
    Client,
    Image,
    ProcessError,
    ProtocolError,
    TimeoutError,
    UnknownBlock,
    UnknownMessage,
    query,
)
from claude_agent.testing import ToolCall
from tests.support.clis import both_loops
from tests.support.faults import alive, answer, eventually, fake_options, png

MB = 1_000_000


async def heard(code, **fields):
    """The messages, before the result, of a turn in which the stand-in runs `code`."""
    *messages, result = [m async for m in query(f"{code}\nfinish()", fake_options(**fields))]
    assert result.success
    return messages


async def heard_as(data):
    return await heard(f"raw({data!r})")


def saying(text):
    return b'{"type":"assistant","message":{"content":[{"type":"text","text":"%s"}]}}' % text


@pytest.fixture
def peak_memory():
    tracemalloc.start()
    yield lambda: tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()


async def test_long_lines():
    messages = await heard(f"say('x' * {5 * MB}); say('y' * {50 * MB})")
    assert [len(message.text) for message in messages] == [5 * MB, 50 * MB]


async def test_large_image_in_both_directions(model):
    (path := model.cwd / "noise.png").write_bytes(png(700))
    model.add(ToolCall("Read", {"file_path": str(path)}), "Noise.")
    *messages, result = [m async for m in query(["Compare", Image(path)], model.options())]

    assert result.result == "Noise."
    assert max(len(message.model_dump_json()) for message in messages) > MB
    assert model.requests[1].tool_results[0].content[0]["type"] == "image"


@pytest.mark.parametrize(
    ("flood", "limit"),
    [("raw(b'x' * 65536)", "max_buffer_size"), ("deltas(100)", "max_backlog_size")],
)
async def test_endless_output_fails_at_its_limit(leftovers, peak_memory, flood, limit):
    async with Client(fake_options(**{limit: MB})) as client:
        turn = await client.query(f"while True: {flood}")
        await leftovers.gone()
        assert peak_memory() < 10 * MB
        with pytest.raises(ProtocolError, match=limit):
            await turn.result()


async def test_reader_that_keeps_up_has_no_backlog():
    async with Client(fake_options(max_backlog_size=MB)) as client:
        for _ in range(10):
            assert await answer(client, "deltas(500); finish()") == "Done."


async def test_lines_that_are_no_frames_are_skipped(caplog):
    caplog.set_level(logging.INFO)
    junk = [b"Warning: hush", b"[1]", b'"text"', b"null", b"{oops", b"\0\xff", b'{"a":1}{"b":2}']
    messages = await heard_as(b"\n".join([*junk, b"", b" \r", saying(b"Hi"), b""]))

    assert [message.text for message in messages] == ["Hi"]
    assert len(caplog.records) == len(junk)
    assert "hush" not in caplog.text


async def test_line_ends_marks_and_broken_characters():
    lines = {
        saying(b"CRLF") + b"\r": "CRLF",
        b"\xef\xbb\xbf" + saying(b"BOM"): "BOM",
        saying("a\u2028b\u2029c\x85d".encode()): "a\u2028b\u2029c\x85d",
        saying(b"a\xffb"): "a\ufffdb",
        saying(b"a\xed\xa0\x80b"): "a\ufffd\ufffd\ufffdb",
        saying(rb"a\ud83db"): "a\ufffdb",
        saying(rb"\ude00\ud83d\ude00\\ud83d"): "\ufffd😀\\ud83d",
    }
    messages = await heard_as(b"\n".join([*lines, b""]))

    assert [message.text for message in messages] == list(lines.values())
    for message in messages:
        assert json.loads(message.model_dump_json())["content"][0]["text"] == message.text


async def test_character_split_across_reads():
    first, second = saying("é😀".encode()).split(b"\x98")
    async with Client(fake_options()) as client:
        # The stand-in stops halfway, until it is sent something more.
        turn = await client.query(
            f"raw(assistant('Ready') + {first!r}); sys.stdin.buffer.readline()\n"
            f"raw(b'\\x98' + {second!r} + b'\\n')"
        )
        await anext(turn)
        with pytest.raises(TimeoutError):
            await client.control_request("go_on", timeout=0.001)
        assert (await anext(turn)).text == "é😀"


async def test_deep_nesting():
    nest = """raw(b'{"type":"deep","a":' + b'[' * %d + b']' * %d + b'}\\n')\n"""
    deep, after = await heard(nest % (300, 300) + nest % (100_000, 100_000) + "say('After')")

    assert str(deep.model_extra["a"]) == "[" * 300 + "]" * 300
    assert repr(deep) == "UnknownMessage(type='deep')"
    assert after.text == "After"


async def test_unknown_and_incomplete_frames():
    frames = [
        {"type": "hologram", "depth": 3},
        {"type": "assistant", "mood": "new", "message": {"content": [{"type": "smell", "of": 1}]}},
        {"type": "assistant"},
        {"type": "assistant", "message": None},
        {"type": "assistant", "message": {"content": None, "model": None}},
        {"type": "assistant", "message": {"content": [{"type": "text"}, None], "model": 5}},
        {"type": "user", "message": {"content": [{"type": "tool_result", "content": None}]}},
        {"type": "system"},
        {"type": "system", "subtype": "task_started", "task_id": None},
        {"type": "stream_event", "event": None},
        {"type": ["assistant"]},
        {},
    ]
    messages = await heard_as("".join(f"{json.dumps(frame)}\n" for frame in frames).encode())

    assert len(messages) == len(frames)
    unknown, novel, *_ = messages
    assert (type(unknown), unknown.depth) == (UnknownMessage, 3)
    assert (type(novel.content[0]), novel.content[0].of, novel.mood) == (UnknownBlock, 1, "new")
    assert [m.text for m in messages[2:6] if isinstance(m, AssistantMessage)] == [""] * 4


async def test_unknown_request_is_declined():
    ask = "send(type='control_request', request_id='r', request={'subtype': 'read_minds'})"
    (reply,) = await heard(f"{ask}; say(sys.stdin.buffer.readline().decode())")
    assert json.loads(reply.text)["response"]["subtype"] == "error"


async def test_newer_version_is_accepted():
    async with Client(fake_options(env={"FAKE_VERSION": "9.0.0"}, effort="low")) as client:
        assert client.capabilities.cli_version == "9.0.0"
        assert await answer(client, "finish()") == "Done."


@pytest.mark.parametrize("asked", [False, True])
async def test_50_mb_on_stderr(capfd, peak_memory, asked):
    sizes = []
    fields = {"stderr": lambda line: sizes.append(len(line))} if asked else {}
    await heard(f"sys.stderr.write('x' * {50 * MB}); sys.stderr.flush()", **fields)

    assert peak_memory() < 5 * MB
    assert capfd.readouterr() == ("", "")
    await eventually(lambda: sum(sizes) == (50 * MB if asked else 0))


@both_loops
@pytest.mark.parametrize(
    ("ending", "code"),
    [
        ("os._exit(0)", 0),
        ('raw(b\'{"type":"assis\'); os._exit(3)', 3),
        ("os.kill(os.getpid(), 9)", -9),
        ("os.close(1); hang()", None),
    ],
)
async def test_exit_fails_every_waiter(leftovers, ending, code):
    failures = []

    async def fails(waiting):
        with pytest.raises(ProcessError, match="Out of luck") as failure:
            await waiting()
        failures.append(failure.value.exit_code)

    async def read_everything():
        async for _ in client.receive_messages():
            pass

    async with Client(fake_options()) as client:
        running = await client.query(
            f"say('Hi'); sys.stdin.buffer.readline(); os.write(2, b'Out of luck'); {ending}"
        )
        queued = await client.query("finish()")
        await anext(running)
        async with anyio.create_task_group() as tasks:
            for waiting in (running.result, queued.result, read_everything):
                tasks.start_soon(fails, waiting)
            await anyio.wait_all_tasks_blocked()
            await fails(client.mcp_server_status)
        await leftovers.gone()
    assert failures == [code] * 4


async def test_exit_while_a_child_holds_the_pipes():
    # With no environment the child has no mark, so it is not ended along with the CLI.
    turn = query(
        "import subprocess\n"
        "child = subprocess.Popen(['sleep', '999'], start_new_session=True, env={})\n"
        "say(str(child.pid)); os._exit(1)",
        fake_options(),
    )
    child = psutil.Process(int((await anext(turn)).text))
    try:
        with pytest.raises(ProcessError, match="code 1"):
            await turn.result()
        assert alive(child)
    finally:
        child.kill()


async def test_result_before_an_exit_is_delivered():
    result = await query("finish('Whole.'); os._exit(1)", fake_options()).result()
    assert result.result == "Whole."


@pytest.mark.parametrize(
    ("start", "kind", "said"),
    [("sys.exit('No licence')", ProcessError, "No licence"), ("hang()", TimeoutError, "initial")],
)
async def test_cli_that_never_greets(leftovers, start, kind, said):
    fields = {"control_timeout": 0.05} if kind is TimeoutError else {}
    with pytest.raises(kind, match=said):
        await Client(fake_options(env={"FAKE_AT_START": start}, **fields)).connect()
    await leftovers.gone()


async def test_control_reply_that_is_missing_late_or_doubled():
    async with Client(fake_options()) as client:
        await answer(client, "replies.update(mute=0, twice=2); finish()")
        with pytest.raises(TimeoutError, match="mute"):
            await client.control_request("mute", timeout=0.01)
        await client.query("reply(unanswered[0], subtype='late'); finish()")

        for subtype in ("twice", "once", "twice", "once"):
            assert (await client.control_request(subtype))["subtype"] == subtype


async def test_every_call_after_a_fatal_error_names_it():
    async with Client(fake_options()) as client:
        await answer(client, "finish(session_id='abc')")
        with pytest.raises(ProcessError):
            await answer(client, "os._exit(7)")

        for call in (
            lambda: client.query("finish()"),
            lambda: client.command("/compact"),
            lambda: client.steer("More"),
            lambda: client.set_model("other"),
            client.interrupt,
            client.supported_models,
            client.receive_response,
            client.receive_messages,
        ):
            with pytest.raises(CLIConnectionError, match=r"ProcessError.*code 7"):
                await call()

        await client.connect()
        assert "--resume=abc" in await answer(client, "finish(' '.join(sys.argv))")
