"""A batch's checkpoint: its file, its keys and its rule for retries. No CLI is started."""

import errno
import os
from contextlib import closing
from pathlib import Path

import pytest
from pydantic import BaseModel

from claude_agent import (
    AbortError,
    BatchPrompt,
    Budget,
    BudgetExceededError,
    Document,
    JsonSchemaValidationError,
    Options,
    OptionsValidationError,
    ProcessError,
    SystemPromptPreset,
    TimeoutError,
    tool,
)
from claude_agent._api import checkpoint_file
from claude_agent._api.assemble import Plan
from claude_agent._api.batch_retries import can_afford, may_pass, pause_after
from claude_agent._api.checkpoint import Keys, settings_of
from claude_agent._api.checkpoint_file import VERSION, CheckpointFile
from claude_agent._base.api_errors import api_error

SAMPLE = Path(__file__).parents[1] / "samples" / "batch-progress-v1.jsonl"
SETTINGS = {"backend": "claude"}
PATH = Path("progress")


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(checkpoint_file, "_LOCK_WAIT", 0)


def opened(settings=SETTINGS, restart=False):
    return closing(CheckpointFile(PATH, settings).open(restart=restart))


def line(key, status="completed", **more):
    return {"key": key, "outcome": {"status": status, **more}}


@pytest.mark.parametrize("ending", [b"", b'\n{"key": "torn', b"\r\n\r\n", b"\n\0\0\0"])
def test_progress_survives_a_crash_in_mid_line(ending):
    PATH.write_bytes(
        b"\xef\xbb\xbf" + SAMPLE.read_bytes().rstrip().replace(b"\n", b"\r\n") + ending
    )
    one, two, one_again = map(Keys().next, ["one", "two", "one"])
    with opened() as progress:
        assert list(progress.completed) == [one]
        progress.add(line(two))
    with opened() as progress:
        assert list(progress.completed) == [one, two]
        assert one_again not in progress.completed
        assert progress.earlier_cost_usd == pytest.approx(0.001)
    with opened(restart=True), pytest.raises(OptionsValidationError, match="in use"):
        opened(restart=True)
    with opened() as progress:
        assert progress.completed == {}


def test_a_file_that_is_cut_at_any_byte_keeps_its_whole_lines(monkeypatch):
    monkeypatch.setattr(os, "fsync", lambda descriptor: None)
    with opened() as progress:
        progress.add(line("a", result="Café"))
        progress.add(line("b"))
    data = PATH.read_bytes()
    for size in range(len(data)):
        PATH.write_bytes(data[:size])
        with opened() as progress:
            progress.add(line("c"))
        whole = max(0, data[: size + 1].count(b"\n") - 1)
        with opened() as progress:
            assert list(progress.completed) == [*"ab"[:whole], "c"]


def test_a_line_that_a_full_disk_cut_short_does_not_spoil_the_next(monkeypatch):
    def fill(descriptor, data, write=os.write):
        if data.startswith(b'{"key"'):
            return write(descriptor, data[:5])
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    with opened() as progress:
        with monkeypatch.context() as patch:
            patch.setattr(os, "write", fill)
            with pytest.raises(OSError, match=r"cannot be saved: No space left.*progress"):
                progress.add(line("lost"))
        progress.add(line("kept"))
    with opened() as progress:
        assert list(progress.completed) == ["kept"]


@pytest.mark.parametrize(
    ("text", "said"),
    [
        (f'{{"batch_progress": {VERSION + 1}}}\n', f"format {VERSION + 1}; upgrade"),
        ('{"batch_progress": 1}\n{}\n', "line 2"),
        ('{"batch_progress": 2}\n{"key": "torn\n{}', "line 2"),
        ("My notes", "is not the progress of a batch"),
        ("My notes\nand more", "is not the progress of a batch"),
    ],
)
def test_progress_that_cannot_be_read_is_left_alone(text, said):
    PATH.write_text(text)
    with pytest.raises(OptionsValidationError, match=said):
        opened()
    assert PATH.read_text() == text


def test_a_place_that_cannot_hold_a_checkpoint():
    os.mkfifo("pipe")
    for path, said in [(".", "not a file"), ("pipe", "not a file"), ("no/such", "be written")]:
        with pytest.raises(OptionsValidationError, match=f"checkpoint: {path} .*{said}"):
            CheckpointFile(Path(path), {}).open()


def test_settings_may_change_while_no_prompt_has_completed():
    with opened({"model": "misspelt"}) as progress:
        progress.add(line("failed", "error", cost_usd=0.5))
    with opened({"model": "misspelt"}) as progress:
        assert progress.earlier_cost_usd == 0.5
    with opened({"model": "haiku"}) as progress:
        assert "failed" not in PATH.read_text()
        progress.add(line("key"))
    with pytest.raises(OptionsValidationError, match="another model; delete it"):
        opened({"model": "misspelt"})


def test_each_setting_that_shapes_an_answer_is_noticed():
    @tool
    def look() -> str:
        """Look."""

    class Count(BaseModel):
        n: int

    (file := Path("prompt.md").absolute()).write_text("First")
    changes = [{}, {"model": "a"}, {"tools": []}, {"tools": [look]}, {"tools": ["Read"]}]
    changes += [{"system_prompt": it} for it in ("a", ["a", "b"], file, SystemPromptPreset())]
    changes += [{"cwd": "."}, {"append_system_prompt": "a"}, {"output_format": {"type": "array"}}]
    plans = [*(Plan(Options(**change)) for change in changes), Plan(None, Count), Plan(None, int)]
    seen = [str(checkpoint_file.digests_of(settings_of(plan))) for plan in plans]
    file.write_text("Second")
    seen.append(str(checkpoint_file.digests_of(settings_of(Plan(Options(system_prompt=file))))))

    assert len(set(seen)) == len(seen)
    limited = Options(max_turns=1, budget=Budget(1), env={"A": "b"}, allowed_tools=["Read"])
    assert settings_of(Plan(limited)) == settings_of(Plan(None))


def test_prompts_that_differ_have_different_keys():
    given = [("a",), ("b",), (["a", "b"],), (["a", Document(b"x")],), (["a", Document(b"y")],)]
    given += [("a", 1), ("a", "1"), ("a", 1, Plan(Options(model="m"))), ("a\ud800",)]
    keys = [Keys().next(*arguments) for arguments in given]
    assert len(set(keys)) == len(keys)
    assert keys == [Keys().next(*arguments) for arguments in given]


@pytest.mark.parametrize("fields", [{"id": 1.5}, {"options": {"model": "haiku"}}])
def test_a_bad_batch_prompt_is_refused(fields):
    with pytest.raises(OptionsValidationError, match=f"{next(iter(fields))}: expected"):
        BatchPrompt("Hello", **fields)


def test_only_a_failure_that_may_pass_is_retried():
    passing = [*(api_error(status, "") for status in (429, 500, 529, None)), ProcessError(-9)]
    final = [api_error(status, "") for status in (400, 401, 402, 413)]
    final += [api_error(429, "insufficient_quota"), api_error(None, "", refused=True)]
    final += [AbortError(), TimeoutError(), BudgetExceededError(), ValueError()]
    final += [JsonSchemaValidationError([], "")]
    assert [error for error in passing + final if may_pass(error, None)] == passing
    assert can_afford(Options(max_budget_usd=1.0), 0.9)
    assert not can_afford(Options(max_budget_usd=1.0), 1.0)


def test_the_pause_doubles_up_to_a_limit_and_obeys_the_server():
    error = api_error(429, "")
    for attempts, longest in [(1, 1), (2, 2), (3, 4), (7, 60), (5000, 60)]:
        assert 0.75 * longest <= pause_after(attempts, error) <= longest
    error.retry_after = 90
    assert pause_after(1, error) == 90
