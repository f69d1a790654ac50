"""`claude-agent batch`, as a subprocess with a scratch environment."""

import csv
import json
import re

import pytest

from claude_agent.testing import HttpError, Pause, ToolCall
from tests.support.command import HOSTILE, SHOWN, Command


@pytest.fixture
def command(model):
    model.default = lambda request: request.prompt.upper()
    return Command(model)


def rows(done, *fields):
    return [[row[field] for field in fields] for row in map(json.loads, done.stdout.splitlines())]


def asked(model):
    prompts = {request.prompt for request in model.requests}
    model.requests.clear()
    return prompts


def test_a_second_run_retries_only_what_failed(model, command):
    lines = ['{"id": "a", "prompt": "one"}', "", '{"prompt": "two"}', '"three"']
    (model.cwd / "in.jsonl").write_bytes(("\ufeff" + "\r\n".join(lines)).encode())
    flags = ("batch", "in.jsonl", "-j", "2", "--model", "claude-sonnet-4-5")
    echo = model.default
    model.default = lambda request: HttpError(400) if request.prompt == "two" else echo(request)

    first = command(*flags)
    assert first.returncode == 1
    assert rows(first, "id", "prompt", "status", "result") == [
        ["a", "one", "completed", "ONE"],
        [2, "two", "error", None],
        [3, "three", "completed", "THREE"],
    ]
    assert "✗ 2 of 3 completed · 1 failed · $0.0012" in first.stderr

    model.default = echo
    asked(model)
    second = command(*flags)
    assert (second.returncode, asked(model)) == (0, {"two"})
    assert rows(second, "result") == [["ONE"], ["TWO"], ["THREE"]]
    assert "✓ 3 of 3 completed · $0.0006 · 2 from before, for $0.0012" in second.stderr


def test_ctrl_c_keeps_what_finished_out_of_order(model, command):
    (model.cwd / "in.txt").write_text("slow\nquick\n")
    echo = model.default
    model.default = lambda request: Pause() if request.prompt == "slow" else HOSTILE
    with command.on_terminal("batch", "in.txt") as terminal:
        terminal.expect("1/2")
        terminal.type("\x03")
        assert terminal.wait() == 130
    assert SHOWN in terminal.text
    assert re.search(r"━.*1/2.*\$0\.000[1-9]", terminal.text)
    assert "1 left" in terminal.text
    assert "Traceback" not in terminal.text

    model.default = echo
    asked(model)
    assert rows(command("batch", "in.txt"), "result") == [["SLOW"], [HOSTILE]]
    assert asked(model) == {"slow"}


def test_a_budget_stops_a_batch_from_stdin_with_a_schema(model, command):
    (model.cwd / "schema.json").write_text('{"type": "array"}')
    model.default = lambda request: ToolCall("StructuredOutput", {"value": [request.prompt]})
    flags = ("--schema", "schema.json", "--budget", "0.001", "-j", "1")
    done = command("batch", "-", *flags, stdin="a\nb\nc\nd\n")

    assert done.returncode == 3
    assert rows(done, "output")[0] == [["a"]]
    assert asked(model) == {"a", "b"}
    assert "2 left" in done.stderr
    assert "budget of $0.001 is used up" in done.stderr


def test_a_bad_line_is_reported_before_anything_is_spent(model, command):
    (model.cwd / "in.jsonl").write_text('{"prompt": "fine"}\n\n{"prompt": oops}\n')
    done = command("batch", "in.jsonl")
    assert (done.returncode, done.stdout, model.requests) == (2, "", [])
    assert "in.jsonl, line 3: not JSON" in done.stderr


def test_a_closed_pipe_stops_the_batch_and_loses_nothing(model, command):
    (model.cwd / "in.txt").write_text("a\nb\nc\n")
    with command.start("batch", "in.txt", "-j", "1") as process:
        process.stdout.close()
        assert process.wait() == 141
        assert b"Traceback" not in process.stderr.read()
    assert asked(model) == {"a"}
    assert '"result":"A"' in (model.cwd / "in.txt.progress").read_text()


def test_after_sigkill_and_an_edit_only_what_is_new_or_unfinished_runs(model, command):
    (model.cwd / "in.txt").write_text("kept\ndropped\ncut off\n")
    echo, pause = model.default, Pause()
    model.default = lambda request: pause if request.prompt == "cut off" else echo(request)
    with command.start("batch", "in.txt", "-j", "1") as process:
        pause.reached_sync()
        process.kill()

    (model.cwd / "in.txt").write_text("new\ncut off\nkept\n")
    model.default = echo
    asked(model)
    done = command("batch", "in.txt")
    assert rows(done, "id", "result") == [[1, "NEW"], [2, "CUT OFF"], [3, "KEPT"]]
    assert asked(model) == {"new", "cut off"}


def test_a_failure_that_may_pass_is_retried(model, command):
    model.add(HttpError(529))
    command.env["CLAUDE_CODE_MAX_RETRIES"] = "0"
    done = command("batch", "-", "--retries", "1", stdin="one")
    assert rows(done, "status", "result") == [["completed", "ONE"]]
    assert [request.prompt for request in model.requests] == ["one", "one"]


def test_a_table_goes_in_and_comes_out_with_its_columns(model, command):
    table = 'Reviews;;\r\n;;\r\nID;Review;Stars\r\nr1;"Good;\r\nvery";5\r\nr2;Café;-1\r\n'
    (model.cwd / "in.csv").write_bytes(table.encode("utf-8-sig"))
    model.default = lambda request: f"={request.prompt}"
    done = command("batch", "in.csv", "--template", "Rate {review}", "-o", "out.csv", "-j", "2")

    assert (done.returncode, done.stdout) == (0, "")
    assert "The header is on line 3" in done.stderr
    with (model.cwd / "out.csv").open(encoding="utf-8-sig", newline="") as file:
        written = list(csv.DictReader(file, delimiter=";"))
    assert [[row[name] for name in ("id", "Review", "Stars", "result")] for row in written] == [
        ["r1", "Good;\nvery", "5", "'=Rate Good;\nvery"],
        ["r2", "Café", "-1", "'=Rate Café"],
    ]


def test_a_denied_call_is_reported(model, command):
    model.add(ToolCall("Write", {"file_path": str(model.cwd / "a"), "content": "a"}), "I may not.")
    done = command("batch", "-", stdin="Write it")
    assert rows(done, "status", "denied") == [["completed", ["Write"]]]
    assert "Denied: Write. --allow approves a call" in done.stderr
