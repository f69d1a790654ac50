"""What `Pool.map` adds to a plain batch: any order, retries, options and a checkpoint."""

import errno
import itertools
import json
import os
import shutil
import threading
from collections import Counter
from datetime import date
from pathlib import Path

import anyio
import pytest
from pydantic import BaseModel, field_validator

from claude_agent import (
    AbortError,
    APIError,
    BatchPrompt,
    Budget,
    Options,
    OptionsValidationError,
    Pool,
    TimeoutError,
    ToolContext,
    sync,
    tool,
)
from claude_agent._api import batch as _batch
from claude_agent._api import checkpoint_file
from claude_agent.testing import HttpError, Pause, ToolCall
from tests.support.clis import both_loops
from tests.support.command import Command
from tests.support.faults import Leftovers, but_watchdogs, echo, eventually

SAMPLES = Path(__file__).parents[1] / "samples"


@pytest.fixture
def path(tmp_path):
    return tmp_path / "checkpoint.jsonl"


@pytest.fixture
def no_pause(monkeypatch):
    monkeypatch.setattr(_batch, "pause_after", lambda attempts, error: 0)


def asked(model):
    """How often each prompt has been begun since this was last called."""
    prompts = Counter(request.prompt for request in model.requests if not request.tool_results)
    model.requests.clear()
    return prompts


def saved(path):
    """The outcomes in the whole lines of a checkpoint."""
    lines = path.read_text().split("\n")[1:-1] if path.exists() else []
    return [json.loads(line)["outcome"] for line in lines]


@tool
def whoami(ctx: ToolContext[str]) -> str:
    """Name the user."""
    return str(ctx.value)


async def test_unordered_items_pass_a_slow_one_however_many_they_are(model):
    slow = Pause()
    model.default = lambda request: [slow, "late"] if request.prompt == "slow" else echo(request)
    # Empty prompts fail with no process. There are more of them than may wait for a reader.
    prompts = ["slow", *[""] * 20, "quick"]
    items = []
    async with Pool(model.options(), size=1, max_running=2) as pool:
        async for item in pool.map(prompts, ordered=False):
            items.append(item)
            if item.prompt == "quick":
                slow.release()

    assert [item.index for item in items] == [*range(1, 22), 0]
    assert [item.result.result for item in items[-2:]] == ["re: quick", "late"]


async def test_an_unordered_endless_input_is_read_only_a_little_ahead(model, path):
    taken = itertools.count()
    async with Pool(model.options(), size=1) as pool:
        batch = pool.map(("" for _ in taken), ordered=False, checkpoint=path)
        await anext(batch)
        await eventually(lambda: len(batch._work.items) == 4)
        await batch.aclose()
    assert next(taken) == 5


async def test_bad_arguments_of_map_are_named(model):
    async with Pool(model.options(), size=1) as pool:
        with pytest.raises(OptionsValidationError) as raised:
            pool.map([], ordered="no", checkpoint=5, retries=-1)
    assert [issue.path for issue in raised.value.issues] == ["ordered", "checkpoint", "retries"]


async def test_retries_count_every_attempt_and_leave_final_failures_alone(model, path, no_pause):
    flaky = iter([HttpError(529), "Recovered."])

    def script(request):
        if request.prompt == "flaky":
            return next(flaky) if request.tool_results else ToolCall("whoami")
        return {"down": HttpError(500), "invalid": HttpError(400), "slow": Pause()}[request.prompt]

    model.default, reports = script, []
    slow = BatchPrompt("slow", id="slow", options=Options(turn_timeout=0.01))
    async with Pool(model.options(tools=[whoami], max_retries=0)) as pool:
        prompts = ["flaky", "down", "invalid", slow]
        items = await pool.map(prompts, retries=1, checkpoint=path, on_progress=reports.append)

    assert [item.attempts for item in items] == [2, 2, 1, 1]
    assert [type(item.error) for item in items] == [type(None), APIError, APIError, TimeoutError]
    begun = asked(model)
    assert (begun["flaky"], begun["down"]) == (2, 2)
    # The failed attempt paid for one reply, and the good one for two.
    assert items[0].cost_usd == pytest.approx(1.5 * items[0].result.cost_usd)
    assert (reports[-1].done, reports[-1].failed) == (4, 3)
    assert reports[-1].cost_usd == pytest.approx(items[0].cost_usd)
    assert sum(it.get("cost_usd", 0) for it in saved(path)) == pytest.approx(items[0].cost_usd)


async def test_a_prompt_whose_process_dies_is_retried(model, tmp_path, no_pause):
    leftovers, pause = Leftovers(tmp_path), Pause()
    model.add(pause, "Second time.")

    async def kill(process):
        await pause.reached()
        process.kill()

    async with Pool(model.options(), size=1) as pool, anyio.create_task_group() as tasks:
        tasks.start_soon(kill, *but_watchdogs(leftovers.children()))
        (item,) = await pool.map(["Go"], retries=1)
    assert (item.attempts, item.result.result) == (2, "Second time.")


async def test_no_retry_follows_a_budget_that_was_spent_meanwhile(model, monkeypatch):
    budget = Budget(1)
    monkeypatch.setattr(_batch, "pause_after", lambda attempts, error: budget._charge(1) or 0)
    model.default = HttpError(500)
    async with Pool(model.options(budget=budget, max_retries=0), size=1) as pool:
        (item,) = await pool.map(["Go"], retries=3)
    assert (item.attempts, item.error.kind, len(model.requests)) == (1, "server", 1)


@both_loops
async def test_no_retry_follows_a_stop_and_the_cost_is_kept(model, monkeypatch):
    waiting = anyio.Event()
    monkeypatch.setattr(_batch, "pause_after", lambda attempts, error: waiting.set() or 600)
    model.add(ToolCall("whoami"), HttpError(500))

    async def stop():
        await waiting.wait()
        await batch.aclose()

    async with Pool(model.options(tools=[whoami], max_retries=0), size=1) as pool:
        batch = pool.map(["Go", "never"], retries=3, ordered=False)
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(stop)
            item = await anext(batch)
        with pytest.raises(AbortError):
            await anext(batch)
    assert (item.attempts, asked(model)) == (1, {"Go": 1})
    assert item.cost_usd > 0


async def test_each_prompt_has_its_own_options_and_context_and_keeps_its_answer(model, path):
    def script(request):
        if not request.tool_results:
            return ToolCall("whoami")
        return f"{request.tool_results[0].text}, {'briefly' in request.system}"

    model.default = script
    ada = BatchPrompt("Who?", id=1, context="Ada", options=Options(system_prompt="Say it briefly."))
    bo = BatchPrompt("Who?", id=2, context="Bo")
    shared = BatchPrompt("Who?", id=3, options=Options(continue_conversation=True))
    async with Pool(model.options(tools=[whoami]), size=1) as pool:
        first = await pool.map(
            [ada, bo, BatchPrompt("Who?", context="Cy"), shared], checkpoint=path
        )
        second = await pool.map([bo, ada], checkpoint=path)

    assert [item.result.result for item in first[:2]] == ["Ada, True", "Bo, False"]
    assert [item.error.issues[0].path for item in first[2:]] == ["id", "continue_conversation"]
    assert [(item.id, item.context, item.prompt, item.result.result) for item in second] == [
        (2, "Bo", "Who?", "Bo, False"),
        (1, "Ada", "Who?", "Ada, True"),
    ]
    assert asked(model) == {"Who?": 2}


class Visit(BaseModel):
    place: str
    day: date

    @field_validator("place")
    @classmethod
    def is_open(cls, place):
        assert place not in CLOSED
        return place


CLOSED = set()


@both_loops
async def test_a_checkpoint_restores_typed_output_to_a_changed_input(model, path, monkeypatch):
    days = itertools.count(1)

    def script(request):
        place = "Quito" if request.prompt in CLOSED else request.prompt
        visit = {"place": place, "day": f"2030-01-{next(days):02}"}
        return "Done." if request.tool_results else ToolCall("StructuredOutput", visit)

    model.default, reports = script, []
    async with Pool(model.options(tools=[]), size=1, output_type=Visit) as pool:
        first = await pool.map(["Oslo", "Lima"], checkpoint=str(path))
        asked(model)
        monkeypatch.setitem(globals(), "CLOSED", {"Lima"})
        prompts = ["Lima", "Oslo", "Oslo"]
        second = await pool.map(prompts, checkpoint=path, on_progress=reports.append)

    assert asked(model) == {"Lima": 1, "Oslo": 1}
    assert [item.restored for item in second] == [False, True, False]
    before, after = first[0], second[1]
    assert after.output == before.output == Visit(place="Oslo", day=date(2030, 1, 1))
    assert second[2].output.day > after.output.day
    for name in ("result", "structured_output", "cost_usd", "tokens", "session_id", "num_turns"):
        assert getattr(after.result, name) == getattr(before.result, name)
    assert (after.attempts, after.cost_usd, after.result.success) == (0, 0, True)
    assert reports[-1].done == 3
    assert reports[-1].cost_usd == pytest.approx(second[0].cost_usd + second[2].cost_usd)


async def test_the_samples_of_both_formats_open(model, path, monkeypatch):
    monkeypatch.chdir(model.cwd)
    model.default = echo
    shutil.copy(SAMPLES / "batch-progress-v1.jsonl", path)
    async with Pool(model.options(cwd=None), size=1) as pool:
        await pool.map(["two"], checkpoint=path)
        items = await pool.map(["one", "two"], checkpoint=path)
        shutil.copy(SAMPLES / "batch-progress-v2.jsonl", path)
        with pytest.raises(OptionsValidationError, match="another tools and schema; delete it"):
            await pool.map(["one"], checkpoint=path)
    assert [(item.restored, item.result.result) for item in items] == [
        (True, "ONE"),
        (True, "re: two"),
    ]
    assert items[0].result.permission_denials[0].tool_name == "Write"

    options = model.options(cwd=None, tools=[], output_format={"type": "array"})
    async with Pool(options, size=1) as pool:
        (item,) = await pool.map(["one"], checkpoint=path)
    assert (item.output, item.result.tokens.input) == (["one"], 100)
    assert asked(model) == {"two": 1}


async def test_a_checkpoint_holds_no_secret(model, path):
    key, token = "sk-test-0123456789", "token-0123456789"
    secret_call = ToolCall("Write", {"file_path": str(model.cwd / "a"), "content": "confidential"})
    model.add(secret_call, f"The key is {key}.")
    model.default = HttpError(400, f"Bad {token}")
    env = {"ANTHROPIC_API_KEY": key, "SHOP_TOKEN": token}
    async with Pool(model.options(env=env, system_prompt="confidential"), size=1) as pool:
        prompts = [BatchPrompt("confidential", id="confidential", context="confidential"), "Fail"]
        await pool.map(prompts, checkpoint=path)

    done, failed = saved(path)
    assert (done["result"], done["denied"]) == ("The key is ***.", ["Write"])
    assert "Bad ***" in failed["error"]
    assert "confidential" not in path.read_text()
    assert path.stat().st_mode & 0o077 == 0


async def test_a_checkpoint_serves_one_batch_at_a_time(model, path, monkeypatch):
    pause = Pause()
    model.add("Kept.", pause, "Again.")
    async with Pool(model.options(), size=1) as pool:
        first = pool.map(["kept", "held"], checkpoint=path)
        await anext(first)
        await pause.reached()
        monkeypatch.setattr(checkpoint_file, "_LOCK_WAIT", 0)
        with pytest.raises(OptionsValidationError, match="in use by another batch"):
            await pool.map(["other"], checkpoint=path)
        monkeypatch.setattr(checkpoint_file, "_LOCK_WAIT", 60)
        del first
        items = await pool.map(["kept", "held"], checkpoint=path)
    assert [item.result.result for item in items] == ["Kept.", "Again."]
    assert asked(model) == {"kept": 1, "held": 2}


@both_loops
async def test_a_full_disk_ends_the_batch_and_loses_no_answer(model, path, monkeypatch):
    def write(descriptor, data, real=os.write):
        if bytes(data).startswith(b'{"key"'):
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        return real(descriptor, data)

    monkeypatch.setattr(os, "write", write)
    slow = Pause()
    model.default = lambda request: [slow, "late"] if request.prompt == "slow" else echo(request)
    async with Pool(model.options(), size=1, max_running=2) as pool:
        batch = pool.map(["slow", "quick", "never"], checkpoint=path, ordered=False)
        assert (await anext(batch)).result.result == "re: quick"
        slow.release()
        assert (await anext(batch)).result.result == "late"
        with pytest.raises(OSError, match="progress cannot be saved: No space left"):
            await anext(batch)
    assert asked(model) == {"slow": 1, "quick": 1}


def test_the_sync_pool(model, path, tmp_path):
    leftovers, threads, reports = Leftovers(tmp_path), set(), []

    def prompts():
        threads.add(threading.current_thread().name)
        yield "one"

    model.default = echo
    with sync.Pool(model.options(), size=1) as pool:
        assert pool.warm == 1
        assert pool.query("Hello").result().result == "re: Hello"
        (first,) = pool.map(prompts(), checkpoint=path)
        (second,) = pool.map(["one"], checkpoint=path, on_progress=reports.append)
        with pytest.raises(OptionsValidationError, match="prompts"):
            pool.map("one prompt")
        closed = pool.map(["never"])
        closed.close()
        with pytest.raises(AbortError):
            next(closed)

    assert (first.result.result, second.result.result) == ("re: one", "re: one")
    assert asked(model) == {"Hello": 1, "one": 1}
    assert [(report.done, report.total) for report in reports] == [(1, 1)]
    assert "claude_agent.sync" not in threads
    assert leftovers.children() == []


PROGRAM = """
import json, sys
from claude_agent import sync
with sync.Pool(size=3) as pool:
    prompts = open("in.txt").read().splitlines()
    items = list(pool.map(prompts, ordered=False, checkpoint="in.txt.progress"))
for item in sorted(items, key=lambda item: item.index):
    print(json.dumps({"result": item.result.result}))
"""


async def test_a_batch_of_40_that_is_killed_pays_again_only_for_what_was_running(model):
    prompts = [f"item {number}" for number in range(40)]
    (model.cwd / "in.txt").write_text("\n".join(prompts))
    progress, command = model.cwd / "in.txt.progress", Command(model)
    model.default = lambda request: Pause() if request.prompt == "item 2" else echo(request)
    with command.start(python=("-c", PROGRAM)) as process:
        await eventually(lambda: len(saved(progress)) >= 25, 600)
        process.kill()
        process.wait()
    finished = {outcome["result"].removeprefix("re: ") for outcome in saved(progress)}

    model.default = echo
    done = command(python=("-c", PROGRAM))
    results = [json.loads(line)["result"] for line in done.stdout.splitlines()]
    assert results == [f"re: {prompt}" for prompt in prompts]
    twice = {prompt for prompt, times in asked(model).items() if times > 1}
    assert "item 2" in twice
    assert len(twice) <= 3
    assert not twice & finished
