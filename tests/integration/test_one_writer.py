"""One writer for each conversation, on the real CLI, in a store and in the CLI's own files."""

import signal
import uuid

import anyio
import pytest

from claude_agent import (
    ApprovalError,
    Approve,
    Client,
    OptionsValidationError,
    SessionConflictError,
    ToolContext,
    get_session_messages,
    query,
    resume_approval,
    tool,
)
from claude_agent._history.file_lease import FileLease
from claude_agent._records import lease
from claude_agent.stores import History, InMemorySessionStore
from claude_agent.testing import Pause, ToolCall
from tests.support.clis import both_loops
from tests.support.databases import DURABLE, new_address, open_store
from tests.support.store_host import host, outcome, start


@pytest.fixture(params=["store", "no store"])
def options(request, model):
    model.default = "OK"
    return model.options(session_store=InMemorySessionStore() if request.param == "store" else None)


@pytest.fixture
def someone_waits(monkeypatch):
    """An async function that returns once a session has found the lease taken."""
    refusals = []
    for kind in (FileLease, lease.StoreLease):

        async def acquire(*args, original=kind._acquire):
            if not (is_taken := await original(*args)):
                refusals.append(args)
            return is_taken

        monkeypatch.setattr(kind, "_acquire", acquire)

    async def wait():
        refusals.clear()
        while not refusals:
            await anyio.sleep(0.02)

    return wait


async def ask(client, prompt):
    return await (await client.query(prompt)).result()


async def resuming(options):
    return options.replace(resume=(await query("heron", options).result()).session_id)


async def prompts(model, options, session_id=None):
    session_id = session_id or options.resume
    if options.session_store is None:
        messages = get_session_messages(session_id, config_dir=model.home / ".claude")
    else:
        messages = await History(options.session_store).get_session_messages(session_id)
    return [message.text for message in messages if message.type == "user" and message.text]


@both_loops
@pytest.mark.parametrize("continues", [False, True], ids=["resume", "continue"])
async def test_second_query_waits_and_sees_the_first(model, options, someone_waits, continues):
    resumed = await resuming(options)
    both = options.replace(continue_conversation=True) if continues else resumed
    model.add([pause := Pause(), "Noted."])
    async with anyio.create_task_group() as tasks:
        tasks.start_soon(query("egret", both).result)
        await pause.reached()
        tasks.start_soon(query("stork", both).result)
        await someone_waits()
        pause.release()

    assert "Noted." in model.requests[-1]
    assert await prompts(model, resumed) == ["heron", "egret", "stork"]


@pytest.mark.since("2.1.104")
async def test_client_waits_for_a_new_clients_first_turn(model, options, someone_waits, every_cli):
    async def second(session_id):
        async with Client(options.replace(resume=session_id)) as other:
            await ask(other, "egret")

    model.add([pause := Pause(), "Noted."])
    async with Client(options) as client:
        await client.query("heron")
        await pause.reached()
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(second, client.session_id)
            await someone_waits()
            pause.release()
        assert "Noted." in model.requests[-1]

        with pytest.raises(SessionConflictError, match="gone on elsewhere"):
            await ask(client, "stork")
        await client.connect()
        await ask(client, "stork")
        session_id = (await ask(client, "crane")).session_id

    assert await prompts(model, options, session_id) == ["heron", "egret", "stork", "crane"]


async def test_wait_is_bounded_and_can_be_cancelled_and_a_fork_does_not_wait(
    model, options, someone_waits, monkeypatch
):
    options = await resuming(options)
    model.add([pause := Pause(), "Noted."])
    async with anyio.create_task_group() as tasks:
        tasks.start_soon(query("egret", options).result)
        await pause.reached()
        async with anyio.create_task_group() as cancelled:
            cancelled.start_soon(query("cancelled", options).result)
            await someone_waits()
            cancelled.cancel_scope.cancel()
        monkeypatch.setattr(lease, "WAIT_LIMIT", 0)
        with pytest.raises(SessionConflictError, match="Another writer has been running"):
            await query("refused", options).result()
        assert (await query("fork", options.replace(fork_session=True)).result()).success
        pause.release()
    await query("stork", options).result()

    assert await prompts(model, options) == ["heron", "egret", "stork"]


async def test_second_creator_of_an_id_is_refused(model, options, someone_waits):
    async def second():
        with pytest.raises(OptionsValidationError, match="use resume"):
            await query("egret", options).result()

    options = options.replace(session_id=str(uuid.uuid4()))
    model.add([pause := Pause(), "Noted."])
    async with Client(options) as early:
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(query("heron", options).result)
            await pause.reached()
            tasks.start_soon(second)
            await someone_waits()
            pause.release()
        with pytest.raises(SessionConflictError, match="gone on elsewhere"):
            await ask(early, "stork")

    assert await prompts(model, options, options.session_id) == ["heron"]


async def test_tool_that_resumes_its_own_session_is_refused(model, options):
    @tool
    async def recurse(context: ToolContext) -> str:
        """Ask this conversation."""
        with pytest.raises(SessionConflictError) as caught:
            await query("inner", options.replace(resume=context.session_id)).result()
        return str(caught.value)

    options = await resuming(options)
    model.add(ToolCall("recurse", {}))
    await query("egret", options.replace(tools=[recurse])).result()

    assert "A tool or callback cannot resume" in model.requests[-1]


async def test_turn_that_the_cli_begins_comes_before_a_waiting_one(model, options, someone_waits):
    gate = model.home / "gate"
    wait = {"command": f"until [ -e {gate} ]; do sleep 0.05; done", "run_in_background": True}
    model.add(ToolCall("Bash", wait), "Started.", "The task has ended.")
    async with Client(options.replace(allowed_tools=["Bash"])) as client:
        session_id = (await ask(client, "heron")).session_id
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(query("egret", options.replace(resume=session_id)).result)
            await someone_waits()
            gate.touch()
        await client.mcp_server_status()  # Its session is still open.

    assert "egret" in model.requests[-1] and "The task has ended." in model.requests[-1]


async def test_prompt_waits_for_an_approved_call_but_a_decision_does_not(model, someone_waits):
    options = model.options(session_store=InMemorySessionStore(), require_approval=["Bash"])
    model.add(ToolCall("Bash", {"command": "true"}), [pause := Pause(), "It ran."], "OK")
    pending = (await query("heron", options).result()).pending
    async with anyio.create_task_group() as tasks:
        tasks.start_soon(resume_approval(pending, Approve(), options).result)
        await pause.reached()
        with pytest.raises(ApprovalError, match="by another caller"):
            await resume_approval(pending, Approve(), options).result()
        tasks.start_soon(query("egret", options.replace(resume=pending.session_id)).result)
        await someone_waits()
        pause.release()

    assert "egret" in model.requests[-1] and "It ran." in model.requests[-1]


async def test_turn_that_an_outage_let_run_displaces_no_other(model):
    class Switched(InMemorySessionStore):
        down = False

        async def _run(self, function, *args):
            if self.down:
                raise ConnectionError("down")
            return await super()._run(function, *args)

    options = model.options(session_store=(store := Switched()))
    model.add("OK", "OK", [pause := Pause(), "Out of date."])
    async with Client(options) as client:
        session_id = (await ask(client, "heron")).session_id
        await query("egret", options.replace(resume=session_id)).result()
        store.down = True
        turn = await client.query("stork")
        await pause.reached()
        store.down = False
        pause.release()
        with pytest.raises(SessionConflictError, match="taken over"):
            await turn.result()

    assert await prompts(model, options, session_id) == ["heron", "egret"]


async def test_store_without_leases_works_as_before(model):
    class OlderSubclass(InMemorySessionStore):
        async def append(self, session_id, entries, *, batch_id, subpath="", directory=""):
            await super().append(session_id, entries, batch_id=batch_id, subpath=subpath)

    model.default = "OK"
    options = await resuming(model.options(session_store=OlderSubclass()))
    await query("egret", options).result()

    assert await prompts(model, options) == ["heron", "egret"]


@pytest.mark.parametrize("kind", [None, *DURABLE])
async def test_killed_holder_loses_the_lease(model, kind, tmp_path, someone_waits):
    address = kind and new_address(kind, tmp_path)
    store = kind and open_store(kind, address)
    model.add("OK", [pause := Pause(), "Never seen."], "Taken over.")
    options = await resuming(model.options(session_store=store))
    job = {"prompt": "egret", "options": {"resume": options.resume}, "seconds": 3}
    with host(model, kind, address, **job) as process:
        start(process)
        await pause.reached()
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(query("stork", options).result)
            await someone_waits()
            process.kill()

    assert (await prompts(model, options))[-1] == "stork"


async def between_renewals(store, session_id):
    """A holder that is stopped in the midst of a write would keep a local store locked."""
    earlier = store._get_lease(session_id)
    while store._get_lease(session_id) == earlier:
        await anyio.sleep(0.02)
    with pytest.raises(SessionConflictError):  # This waits for the store's lock.
        await store.append(session_id, [{}], batch_id="probe", holder="probe")


@pytest.mark.parametrize(
    ("kind", "next_step"),
    [
        *((kind, "tool") for kind in ("postgres", "redis")),
        *((kind, "answer") for kind in DURABLE),
    ],
)
async def test_stalled_holder_is_fenced_off(model, kind, next_step, tmp_path):
    address = new_address(kind, tmp_path)
    step = ToolCall("Bash", {"command": "touch ran"}) if next_step == "tool" else "Too late."
    model.add("OK", [pause := Pause(), step], "Taken over.")
    async with open_store(kind, address) as store:
        options = await resuming(model.options(session_store=store))
        fields = {"resume": options.resume, "allowed_tools": ["Bash"]}
        with host(model, kind, address, prompt="egret", options=fields) as process:
            start(process)
            await pause.reached()
            await between_renewals(store, options.resume)
            process.send_signal(signal.SIGSTOP)
            pause.release()  # Its CLI has not been stopped.
            assert (await query("stork", options).result()).result == "Taken over."
            stored = await store.load(options.resume)
            process.send_signal(signal.SIGCONT)
            while "error" not in (said := outcome(process)):
                pass
            assert process.wait() == 0

        assert "taken over" in said["error"]
        assert await store.load(options.resume) == stored
        assert await prompts(model, options) == ["heron", "stork"]
    assert len(model.requests) == 3 and not (model.cwd / "ran").exists()
