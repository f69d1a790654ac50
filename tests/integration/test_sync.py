"""`claude_agent.sync`, on the real CLI."""

import contextvars
import os
import pickle
import signal
import subprocess
import sys
import textwrap
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import anyio
import psutil
import pytest
from pydantic import BaseModel

from claude_agent import (
    AbortError,
    ApprovalError,
    Approve,
    HookMatcher,
    PermissionResultAllow,
    ResultMessage,
    sync,
    tool,
)
from claude_agent.stores import InMemorySessionStore
from claude_agent.testing import Pause, Text, ToolCall
from tests.support.clis import both_loops
from tests.support.faults import alive, echo, eventually, write

user = contextvars.ContextVar("user")


def test_conversation(model):
    pause = Pause()
    model.add(Text("One ", "two"))
    model.default = echo
    with sync.Client(model.options(include_partial_messages=True)) as client:
        feed = client.receive_messages()
        assert list(client.query("Count").text()) == ["One ", "two"]
        client.set_model(model="claude-haiku-4-5")
        client.query("Again")
        *_, result = client.receive_response()
        model.add(["Slowly", pause])
        turn = client.query("Go on")
        pause.reached_sync()
        turn.interrupt()
        assert turn.result().termination_reason == "interrupted"
        assert "interrupt" in client.capabilities

    assert (result.result, result.session_id) == ("re: Again", client.session_id)
    assert model.requests[-1].model == "claude-haiku-4-5"
    assert sum(isinstance(message, ResultMessage) for message in feed) == 3


def test_typed_output(model):
    class Total(BaseModel):
        amount: int

    model.add(ToolCall("StructuredOutput", {"amount": 4}))
    model.default = "Done."
    assert sync.query("Sum", model.options(), output_type=Total).result().output == Total(amount=4)


def test_a_generator_is_a_series_of_prompts(model):
    model.default = echo
    turn = sync.query((word for word in ["one", ["two", "three"]]), model.options())

    assert list(turn.text()) == ["re: one", "re: three"]
    assert "two" in model.requests[1]


@both_loops
async def test_inside_a_running_loop(model):
    model.add("Four.")
    assert sync.query("2 + 2?", model.options()).result().result == "Four."


def test_eight_threads_get_their_own_answers(model):
    model.default = echo
    together = threading.Barrier(8)

    def ask(number):
        together.wait()
        alone = sync.query(f"alone {number}", model.options()).result()
        return alone.result, client.query(f"shared {number}").result().result

    with sync.Client(model.options()) as client, ThreadPoolExecutor(8) as threads:
        answers = list(threads.map(ask, range(8)))

    assert answers == [(f"re: alone {n}", f"re: shared {n}") for n in range(8)]


def test_callbacks_see_the_senders_context_and_may_call_the_client(model):
    seen = []

    def allow(name, arguments, context):
        seen.append((user.get(), client.get_context_usage().max_tokens > 0))
        return PermissionResultAllow()

    def ask(name):
        user.set(name)
        model.add(write(model.cwd / name), "Done.")
        client.query("Write it").result()

    with sync.Client(model.options(can_use_tool=allow, permission_mode="default")) as client:
        for name in ("ada", "bo"):
            contextvars.Context().run(ask, name)

    assert seen == [("ada", True), ("bo", True)]
    assert (model.cwd / "bo").read_text() == "from the model"


@pytest.mark.parametrize("kind", ["sync", "async"])
def test_a_callback_may_close_the_client(model, kind):
    def close(call):
        client.disconnect()

    async def aclose(call):
        client.disconnect()

    model.add(write(model.cwd / "never"))
    hooks = {"PreToolUse": [HookMatcher(hooks=[close if kind == "sync" else aclose])]}
    options = model.options(hooks=hooks, allowed_tools=["Write"])
    with sync.Client(options) as client, pytest.raises(AbortError):
        client.query("Write it").result()

    assert not (model.cwd / "never").exists()


def test_an_async_tool_may_run_a_query_but_not_wait_for_its_own_client(model):
    @tool
    async def delegate() -> str:
        with pytest.raises(Exception, match="plain `def`"):
            client.get_server_info()
        return sync.query("Inner", model.options()).result().result

    model.add(ToolCall("delegate"), echo, lambda request: request.tool_results[0].text)
    with sync.Client(model.options(tools=[delegate])) as client:
        assert client.query("Outer").result().result.startswith("re: Inner")


def test_break_ends_the_cli(model):
    model.add(["Half", pause := Pause()])
    before = set(psutil.Process().children())
    for _ in sync.query("Go", model.options()):
        pause.reached_sync()
        children = set(psutil.Process().children()) - before
        break

    assert children
    anyio.run(eventually, lambda: not alive(*children))


@contextmanager
def script(model, body):
    """A plain script, with warnings as errors. It has `sync` and `options`."""
    (file := model.home / "options.pickle").write_bytes(pickle.dumps(model.options()))
    head = (
        "import os, pickle, pathlib; from claude_agent import sync\n"
        f"options = pickle.loads(pathlib.Path({str(file)!r}).read_bytes())\n"
        "import signal; signal.signal(signal.SIGINT, signal.default_int_handler)\n"
    )
    argv = [sys.executable, "-W", "error", "-c", head + textwrap.dedent(body)]
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen(argv, text=True, **pipes) as process:
        try:
            yield process
        finally:
            process.kill()


@pytest.mark.parametrize(
    "body",
    [
        "turn = sync.query('Go', options); turn.result()",
        "with sync.Client(options) as client: client.query('Go').result()",
        "for message in sync.query('Go', options): signal.pause()",
    ],
    ids=["query", "client", "loop body"],
)
def test_ctrl_c_leaves_no_child(model, body):
    model.add(["Half", pause := Pause()])
    with script(model, body) as process:
        pause.reached_sync()
        children = psutil.Process(process.pid).children(recursive=True)
        process.send_signal(signal.SIGINT)
        _, errors = process.communicate(timeout=60)

    assert errors.rstrip().endswith("KeyboardInterrupt") and errors.count("Traceback") == 1
    assert children and not alive(*children)


def test_handles_held_at_exit_neither_hang_nor_leak(model):
    model.add(["Half", first := Pause()], ["Half", second := Pause()])
    body = """
        def stream():
            with sync.query("Go", options) as turn:
                yield from turn

        held = stream()
        next(held)
        client = sync.Client(options)
        client.connect()
        turn = client.query("Go")
        input()
    """
    with script(model, body) as process:
        first.reached_sync()
        second.reached_sync()
        children = psutil.Process(process.pid).children(recursive=True)
        _, errors = process.communicate("\n", timeout=60)

    assert (process.returncode, errors) == (0, "")
    assert children and not alive(*children)


@pytest.mark.skipif(not hasattr(os, "fork"), reason="fork (POSIX)")
def test_a_forked_child_gets_a_loop_of_its_own(model):
    model.default = echo
    body = """
        import warnings; warnings.filterwarnings("ignore", ".*multi-threaded")
        with sync.Client(options) as client:
            if os.fork() == 0:
                try:
                    client.query("stale")
                except Exception as error:
                    print("before a fork" in str(error))
                print(sync.query("child", options).result().result, flush=True)
                os._exit(0)
            os.wait()
            print(client.query("parent").result().result)
    """
    with script(model, body) as process:
        assert process.communicate(timeout=60) == ("True\nre: child\nre: parent\n", "")


def test_approval_is_resumed_once(model):
    model.add(write(path := model.cwd / "note"), "Written.")
    options = model.options(require_approval=["Write"], session_store=InMemorySessionStore())
    pending = sync.query("Go", options).result().pending
    assert not path.exists()

    assert sync.resume_approval(pending, Approve(), options).result().result == "Written."
    assert path.read_text() == "from the model"
    with pytest.raises(ApprovalError, match="already been decided"):
        sync.resume_approval(pending, Approve(), options).result()
