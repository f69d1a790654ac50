"""`Pool` and its batches, on the real CLI."""

import gc
import itertools
import math
import re
from dataclasses import replace

import anyio
import pytest
from pydantic import BaseModel

from claude_agent import (
    AbortError,
    APIError,
    CLIConnectionError,
    JsonSchemaValidationError,
    OptionsValidationError,
    Pool,
    ProcessError,
)
from claude_agent._api import batch as _batch
from claude_agent._api import pool as _pool
from claude_agent.testing import HttpError, Pause, ToolCall
from tests.support.clis import both_loops, cli
from tests.support.faults import Leftovers, alive, echo, eventually, fake_options


@pytest.fixture
def leftovers(tmp_path):
    return Leftovers(tmp_path)


def clis(leftovers):
    """The running children that are not watchdogs."""
    return {child for child in alive(*leftovers.children()) if not named(child, "sh")}


def named(process, name):
    try:
        return process.name() == name
    except Exception:  # It has just ended.
        return True


def holding(**pauses):
    """A model that echoes, after a pause for the prompts named."""
    return lambda request: [*filter(None, [pauses.get(request.prompt)]), echo(request)]


async def outcome(turn):
    try:
        return await turn.result()
    except AbortError as error:
        return error


@both_loops
async def test_each_prompt_gets_a_warm_process_of_its_own(model, leftovers):
    model.default = echo
    async with Pool(model.options(), size=1) as pool:
        assert pool.warm == 1
        (waiting,) = clis(leftovers)
        first = await pool.query("apples").result()
        await eventually(lambda: not alive(waiting) and pool.warm == 1)
        second = await pool.query("pears").result()

    assert (first.result, second.result) == ("re: apples", "re: pears")
    assert first.session_id != second.session_id
    assert "apples" not in model.requests[1]
    assert leftovers.children() == []


async def test_dead_and_stale_processes_are_replaced(model, leftovers):
    model.default = echo
    async with Pool(model.options(), size=1) as pool:
        (killed,) = clis(leftovers)
        killed.kill()
        await eventually(lambda: clis(leftovers) - {killed} and pool.warm == 1)
        assert (await pool.query("Hello").result()).result == "re: Hello"

    async with Pool(model.options(), size=1, max_idle=0.2):
        (stale,) = clis(leftovers)
        await eventually(lambda: not alive(stale) and clis(leftovers))
    assert leftovers.children() == []


async def test_a_process_that_is_stale_before_the_rest_are_warm_does_not_fail_the_pool(model):
    async with Pool(model.options(), size=3, max_idle=0.001) as pool:
        assert pool.warm == 3


@both_loops
async def test_prompts_wait_for_a_slot_and_can_give_up_waiting(model, leftovers):
    pause = Pause()
    model.default = holding(first=pause)
    outcomes = {}

    async def read(name):
        outcomes[name] = await outcome(turns[name])

    async with Pool(model.options(), size=2, max_running=1) as pool:
        turns = {name: pool.query(name) for name in ("first", "closed", "interrupted", "last")}
        async with turns["first"], anyio.create_task_group() as tasks:
            for name in turns:
                tasks.start_soon(read, name)
            await pause.reached()
            await turns["closed"].aclose()
            await turns["interrupted"].interrupt()
            await eventually(lambda: len(outcomes) == 2 and pool.warm == 2)
            assert len(model.requests) == 1
            pause.release()

    assert isinstance(outcomes["closed"], AbortError)
    assert outcomes["interrupted"].termination_reason == "interrupted"
    assert outcomes["last"].result == "re: last"
    assert [request.prompt for request in model.requests] == ["first", "last"]


async def test_a_dropped_turn_frees_its_slot(model):
    model.default = holding(dropped=Pause())
    async with Pool(model.options(), size=1) as pool:
        await anext(pool.query("dropped"))
        gc.collect()
        assert (await pool.query("next").result()).result == "re: next"


@both_loops
async def test_closing_stops_turns_that_run_and_turns_that_wait(model, leftovers):
    pause = Pause()
    model.default = holding(running=pause)
    outcomes = []

    async def ask(prompt):
        outcomes.append(await outcome(pool.query(prompt)))

    async with anyio.create_task_group() as tasks, Pool(model.options(), size=1) as pool:
        tasks.start_soon(ask, "running")
        await pause.reached()
        tasks.start_soon(ask, "waiting")
        await anyio.lowlevel.checkpoint()
        await anyio.lowlevel.checkpoint()

    assert [type(error) for error in outcomes] == [AbortError, AbortError]
    assert len(model.requests) == 1
    assert leftovers.children() == []
    with pytest.raises(CLIConnectionError, match="not open"):
        pool.query("late")


@both_loops
async def test_cancelling_while_it_warms_leaves_nothing(model, leftovers):
    async def enter():
        async with Pool(model.options()):
            await anyio.sleep_forever()

    async with anyio.create_task_group() as tasks:
        tasks.start_soon(enter)
        await eventually(leftovers.children)
        tasks.cancel_scope.cancel()
    await leftovers.gone()


async def test_a_cli_that_cannot_start_is_reported_and_tried_ever_less_often(
    model, leftovers, monkeypatch, caplog
):
    broken = True

    def spawn(launch):
        return replace(launch, argv=["sh", "-c", "echo no >&2; exit 3"]) if broken else launch

    with pytest.raises(ProcessError, match="code 3"):
        async with Pool(model.options(cli_path=cli(), spawn=spawn)):
            pytest.fail("It opened.")
    assert leftovers.children() == []

    def pauses():
        return re.findall(r"replaced in (\S+) s", caplog.text)

    monkeypatch.setattr(_pool, "_FIRST_PAUSE", 0.01)
    monkeypatch.setattr(_pool, "_LONGEST_PAUSE", 0.05)
    model.default, broken = echo, False
    async with Pool(model.options(cli_path=cli(), spawn=spawn), size=1) as pool:
        broken = True
        clis(leftovers).pop().kill()
        await eventually(lambda: len(pauses()) >= 6)
        assert pauses()[:6] == ["0", "0.01", "0.02", "0.04", "0.05", "0.05"]
        with pytest.raises(ProcessError, match="code 3"):
            await pool.query("Hello").result()
        broken = False
        await eventually(lambda: pool.warm == 1)
        assert (await pool.query("Hello").result()).success


@pytest.mark.parametrize(
    ("fields", "arguments", "path"),
    [
        ({}, {"size": 0}, "size"),
        ({}, {"max_running": 0}, "max_running"),
        ({}, {"max_idle": float("nan")}, "max_idle"),
        ({}, {"output_type": object()}, "output_type"),
        ({"session_id": "0c1f7a52-6f4e-4a55-9a41-0c1f7a526f4e"}, {}, "session_id"),
        ({"continue_conversation": True}, {}, "continue_conversation"),
    ],
)
def test_bad_arguments_are_named(fields, arguments, path):
    with pytest.raises(OptionsValidationError) as raised:
        Pool(fake_options(**fields), **arguments)
    assert [issue.path for issue in raised.value.issues] == [path]


class Count(BaseModel):
    n: int


@both_loops
async def test_map_keeps_order_and_every_result(model):
    slow, reports = Pause(), []

    def script(request):
        if request.tool_results:
            return "Done."
        if request.prompt == "refused":
            return HttpError(400)
        call = ToolCall("StructuredOutput", {"n": {"slow": 1, "quick": 2}.get(request.prompt)})
        return [slow, call] if request.prompt == "slow" else call

    def report(progress):
        reports.append(progress)
        if progress.done == 4:  # All the others have overtaken the first.
            slow.release()
        raise ValueError("A broken progress bar must not lose the results.")

    model.default = script
    prompts = ["slow", "refused", " ", "nonsense", "quick"]
    async with Pool(model.options(tools=[], output_retries=0), output_type=Count) as pool:
        items = await pool.map(prompts, on_progress=report)

    assert [(item.index, item.prompt) for item in items] == list(enumerate(prompts))
    assert (items[0].output, items[4].output) == (Count(n=1), Count(n=2))
    failures = [APIError, OptionsValidationError, JsonSchemaValidationError]
    for item, kind in zip(items[1:4], failures, strict=True):
        with pytest.raises(kind):
            _ = item.output
    assert [(p.done, p.total) for p in reports] == [(n, 5) for n in range(1, 6)]
    assert reports[-1].failed == 3
    assert items[3].result.cost_usd > 0
    assert reports[-1].cost_usd == pytest.approx(sum(i.result.cost_usd for i in items if i.result))


async def test_map_reads_an_endless_input_only_a_little_ahead(model):
    pause, taken, closed = Pause(), [], anyio.Event()
    model.default = holding(first=pause)

    async def prompts():
        try:
            # Empty prompts fail with no process, so the batch could run through any number.
            for prompt in itertools.chain(["first"], itertools.repeat("")):
                taken.append(prompt)
                yield prompt
        finally:
            closed.set()

    async def release():
        await pause.reached()
        assert len(taken) == 8
        pause.release()

    async with Pool(model.options(), size=1, max_running=2) as pool:
        batch = pool.map(prompts())
        await anyio.sleep(0)
        assert taken == []
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(release)
            assert (await anext(batch)).result.result == "re: first"
        del batch
        gc.collect()
        await closed.wait()
    assert len(taken) <= 9


async def test_an_input_that_fails_loses_no_result(model):
    def prompts():
        yield "one"
        raise OSError("The disk is gone.")

    model.default = echo
    async with Pool(model.options(), size=1) as pool:
        with pytest.raises(OptionsValidationError, match="prompts"):
            pool.map("one prompt")
        batch = pool.map(prompts())
        with pytest.raises(OSError, match="disk"):
            await batch
        assert (await anext(batch)).result.result == "re: one"
        with pytest.raises(OSError, match="disk"):
            await anext(batch)


@both_loops
async def test_cancelling_the_reader_of_a_batch_stops_it(model, leftovers):
    pause = Pause()
    model.default = holding(held=pause)
    async with Pool(model.options(), size=1) as pool:
        (running,) = clis(leftovers)
        batch = pool.map(["held", "never"])

        async def read():
            await batch

        async with anyio.create_task_group() as tasks:
            tasks.start_soon(read)
            await pause.reached()
            tasks.cancel_scope.cancel()
        await eventually(lambda: not alive(running))
        assert isinstance((await anext(batch)).error, AbortError)
        with pytest.raises(AbortError):
            await anext(batch)

    assert [request.prompt for request in model.requests] == ["held"]
    assert leftovers.children() == []


@both_loops
async def test_on_progress_can_stop_its_batch(model, monkeypatch):
    monkeypatch.setattr(_batch, "wait_limit", lambda error: math.inf)  # A wait would never end.

    async def stop(progress):
        await batch.aclose()

    model.default = echo
    async with Pool(model.options(), size=1) as pool:
        batch = pool.map(["done", "never"], on_progress=stop)
        assert (await anext(batch)).result.result == "re: done"
        with pytest.raises(AbortError):
            await anext(batch)
    assert len(model.requests) == 1


async def test_closing_the_pool_stops_a_batch(model, leftovers):
    pause = Pause()
    model.default = holding(held=pause)
    async with Pool(model.options(), size=1) as pool:
        batch = pool.map(["done", "held", "never"])
        assert (await anext(batch)).error is None
        await pause.reached()

    assert leftovers.children() == []
    with pytest.raises(AbortError):
        await batch
    assert len(model.requests) == 2
