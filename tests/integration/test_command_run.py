"""`claude-agent run`, `demo` and `doctor`, as subprocesses with a scratch environment."""

import json
import os
import re
import subprocess

import pytest

from claude_agent.testing import HttpError, Pause, Text, ToolCall
from tests.support.clis import PINNED
from tests.support.command import HOSTILE, SHOWN, Command
from tests.support.pi import configure, use_pi

WITHOUT_RICH = (
    "-c",
    "import runpy, sys; sys.modules.update(rich=None, markdown_it=None); "
    "runpy.run_module('claude_agent')",
)
COLOUR = re.compile(r"\x1b\[(\d+;)*[39]\d[;m]")


@pytest.fixture
def command(model):
    return Command(model)


def write(path, content="text"):
    return ToolCall("Write", {"file_path": str(path), "content": content})


def test_the_summary_does_not_promise_that_allow_overrides_a_deny_rule(model, command):
    model.add(write(model.cwd / "a.txt"), "I may not.")
    done = command("run", "Write it", "--allow", "Write", "--deny", "Edit(./a.txt)")

    assert not (model.cwd / "a.txt").exists()
    assert re.search(r"Denied: Write\. .* unless a rule denies it", done.stderr), done.stderr


def test_the_answer_goes_to_stdout_and_the_work_to_stderr(model, command):
    echo = ToolCall("Bash", {"command": "seq 9"})
    model.add(["Counting.", echo], write(model.cwd / "a.txt"), HOSTILE, "Nine.")
    done = command("run", "Count these", stdin="\ufeffone\ntwo\n")

    assert (done.returncode, done.stdout) == (0, f"Counting.\n{SHOWN}\n")
    assert model.requests[0].prompt == "Count these\n\none\ntwo"
    assert "● Bash  seq 9\n  └ 1\n    2\n    3\n    … 6 more lines\n" in done.stderr
    assert re.search(r"✓ completed · 2 tool calls · [\d.]+ s · \$0\.00\d\d\n", done.stderr)
    assert "Denied: Write" in done.stderr
    assert not (model.cwd / "a.txt").exists()
    assert "\x1b" not in done.stderr

    session = re.search(r"--resume (\S+)", done.stderr)[1]
    again = command("run", "--json", "--resume", session[:8], stdin="How many?")
    *_, said, result = map(json.loads, again.stdout.splitlines())
    assert (said["type"], said["content"][0]["text"]) == ("assistant", "Nine.")
    assert (result["session_id"], result["termination_reason"]) == (session, "completed")
    assert "Count these" in model.requests[-1]
    assert again.stderr == ""

    model.add("Still nine.")
    assert f"--resume {session}" in command("run", "--continue", "Sure?").stderr


def test_schema_from_a_file_that_windows_saved(model, command):
    schema = {"type": "object", "properties": {"n": {"type": "integer"}}, "required": ["n"]}
    text = "\ufeff\r\n" + json.dumps(schema, indent=1).replace("\n", "\r\n")
    (model.cwd / "schema.json").write_bytes(text.encode())
    model.add(["Thinking.", ToolCall("StructuredOutput", {"n": "x"})])
    model.add(ToolCall("StructuredOutput", {"n": 4}))
    done = command("run", "Add", "--schema", "schema.json")
    assert (done.returncode, done.stdout) == (0, '{"n":4}\n')


@pytest.mark.parametrize(
    ("flags", "reply", "code", "said"),
    [
        (["--max-turns", "1"], ToolCall("Bash", {"command": "true"}), 3, "✗ turn limit"),
        (["--timeout", "0.2"], Pause(), 3, "took over 0.2 s"),
        ([], HttpError(401), 5, "Authentication failed"),
        ([], HttpError(400, f"Bad {HOSTILE}"), 1, "The model's API failed"),
        (["--resume", "00000000-0000-4000-8000-000000000000"], "Hi", 2, "No conversation found"),
        (["--continue"], "Hi", 2, "--continue: there is no session"),
    ],
)
def test_the_exit_code_tells_the_outcome(model, command, flags, reply, code, said):
    model.default = reply
    command.env["CLAUDE_CODE_MAX_RETRIES"] = "0"
    done = command("run", "Go", "--model", "claude-sonnet-4-5", *flags)
    assert done.returncode == code
    assert said in done.stderr
    assert "Traceback" not in done.stderr
    assert "\x1b" not in done.stderr


def test_a_hook_of_the_users_that_ends_the_turn(model, command):
    hook = {"type": "command", "command": """echo '{"continue": false}'"""}
    model.add(ToolCall("Bash", {"command": "true"}))
    (model.home / ".claude").mkdir()
    settings = {"hooks": {"PostToolUse": [{"hooks": [hook]}]}}
    (model.home / ".claude" / "settings.json").write_text(json.dumps(settings))
    done = command("run", "Go")
    assert (done.returncode, len(model.requests)) == (4, 1)
    assert "A hook ended the turn" in done.stderr


def test_approvals_on_a_terminal(model, command):
    paths = [model.cwd / name for name in ("yes", "default", "always", "unasked")]
    model.add(write(paths[0], HOSTILE), *map(write, paths[1:]), HOSTILE)
    # The prompt is piped in, so the answers have to come from the terminal itself.
    with (
        subprocess.Popen(["echo", "Write four"], stdout=subprocess.PIPE) as echo,
        command.on_terminal("run", stdin=echo.stdout) as terminal,
    ):
        for answer in ("y\n", "\n", "a\n"):
            terminal.expect("[n]")
            terminal.type(answer)
        assert terminal.wait() == 0

    assert [path.exists() for path in paths] == [True, False, True, True]
    assert terminal.text.count("Allow Write?") == 3
    assert terminal.text.count(SHOWN) == 2
    assert not re.search("\x1b]|\x1b\\[2J|\x9b|\u202e", terminal.text)
    assert COLOUR.search(terminal.text)


def test_ctrl_c_at_a_question_and_no_color(model, command):
    model.add(write(model.cwd / "a"))
    with command.on_terminal("run", "Write", NO_COLOR="1") as terminal:
        terminal.expect("[n]")
        terminal.type("\x03")
        assert terminal.wait() == 130

    assert "interrupted" in terminal.text
    assert "--resume" in terminal.text
    assert "Traceback" not in terminal.text
    assert not COLOUR.search(terminal.text)
    assert "\x1b[?25l" not in terminal.text  # It would hide the cursor.
    assert not (model.cwd / "a").exists()


def test_text_streams_and_a_closed_pipe_stops_the_agent(model, command):
    pause = Pause()
    model.add([Text("First\n"), pause, Text("Second\n"), Pause()])
    with command.start("run", "Go") as process:
        assert process.stdout.readline() == b"First\n"
        process.stdout.close()
        pause.release()
        assert process.wait() == 141
        assert process.stderr.read().strip() == b""


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="/dev/full (Linux)")
def test_a_full_disk_is_named(model, command):
    model.add("Hello.")
    with open("/dev/full", "wb") as full, command.start("run", "Hi", stdout=full) as process:
        assert process.wait() == 1
        assert process.stderr.read().endswith(b"claude-agent: [Errno 28] No space left on device\n")


def test_a_background_subagent_reads_as_one_live_and_afterwards(model, command):
    def reply(request):
        if any(message["role"] == "assistant" for message in request.messages):
            return "Done."
        task = {"subagent_type": "general-purpose", "description": "Count", "prompt": "Count"}
        return "Nine files." if request.prompt == "Count" else ToolCall("Agent", task)

    model.default = reply
    done = command("run", "Delegate")
    assert "● Agent  Count\n  └ running in the background\n" in done.stderr

    shown = command("sessions", "show", done.stderr.split()[-1]).stdout
    assert re.findall("▌ (.*)", shown) == ["Delegate"]
    assert "<task-notification>" not in shown


def test_demo_needs_no_rich_and_says_that_the_model_is_scripted(command):
    done = command("demo", python=WITHOUT_RICH)
    assert done.returncode == 0, done.stderr
    for said in (
        "The model is scripted",
        "lookup_order('A12')",
        "Write 'receipt.txt': allowed",
        "Write '.env': denied",
        "nothing was charged",
        "Files written: receipt.txt\n",
    ):
        assert said in done.stdout


@pytest.mark.parametrize("args", [["run", "Hi"], ["sessions", "list"]])
def test_without_rich_the_remedy_is_named(command, args):
    done = command(*args, python=WITHOUT_RICH)
    assert done.returncode == 1
    assert "pip install rich" in done.stderr


@pytest.mark.parametrize(("verb", "extra"), [("serve", "web"), ("chat", "cli")])
def test_a_package_of_both_extras_is_sought_in_the_verbs_own(command, verb, extra):
    script = "import runpy, sys; sys.modules.update(markdown_it=None); "
    script += "runpy.run_module('claude_agent')"
    assert f"{verb} needs the extra [{extra}]" in command(verb, python=("-c", script)).stderr


def test_doctor_reports_a_key_without_showing_it(every_cli, model, command):
    hook = {"type": "command", "command": f"touch {model.cwd / 'hooked'}"}
    (model.home / ".claude").mkdir()
    settings = {"hooks": {"SessionStart": [{"hooks": [hook]}]}}
    (model.home / ".claude" / "settings.json").write_text(json.dumps(settings))
    done = command("doctor", "--verbose")

    assert done.returncode == 0, done.stdout
    assert f"✓ CLI: {command.env['CLAUDE_AGENT_CLI']}\n✓ Version: {every_cli}" in done.stdout
    assert ("lacks" in done.stdout) == (every_cli != PINNED)
    assert " interrupt," in done.stdout
    assert "✓ Login: an API key is set" in done.stdout
    assert "placeholder" not in done.stdout + done.stderr
    assert model.requests == []
    assert not (model.cwd / "hooked").exists()


def test_doctor_names_each_remedy(model, command):
    del command.env["ANTHROPIC_API_KEY"]
    done = command("doctor")
    assert done.returncode == 1
    assert "✗ Login: no key or login is set\n    Set ANTHROPIC_API_KEY" in done.stdout

    command.env |= {"PATH": str(model.cwd), "CLAUDE_AGENT_CLI": str(model.cwd / "absent")}
    done = command("doctor")
    assert done.returncode == 1
    assert "✗ CLI: not found" in done.stdout
    assert "claude-agent install" in done.stdout
    assert "! Sandbox" in done.stdout


def test_another_backend_in_an_ascii_locale(model, monkeypatch):
    executable = use_pi(monkeypatch)
    configure(model)
    command = Command(model)
    command.env |= {"CLAUDE_AGENT_PI": executable, "PI_OFFLINE": "1"}
    command.env |= {"LC_ALL": "C", "PYTHONUTF8": "0"}
    model.add("Café.")
    done = command("run", "Hi", "--backend", "pi", "--model", "mine/one")
    assert (done.returncode, done.stdout) == (0, "Caf?.\n"), done.stderr
    assert model.requests[0].model == "one"


def test_model_without_a_price_is_given_none(model, command):
    model.add("OK")
    summary = command("run", "--model", "llama3", "Go").stderr
    assert "price unknown" in summary and "$" not in summary
