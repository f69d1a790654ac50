"""What each shared flag does, on the real CLI."""

import base64
import json
import re
import signal
import subprocess
import sys
import time

import httpx
import psutil
import pytest

from claude_agent.testing import HttpError, Pause, ToolCall
from tests.support.command import Command
from tests.support.databases import new_address
from tests.support.pi import configure, use_pi

PNG = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg=="  # noqa: E501
SERVER = """
import json, sys
for line in sys.stdin:
    asked = json.loads(line)
    result = {"tools": [{"name": "ping", "inputSchema": {"type": "object"}}]}
    if asked.get("method") == "initialize":
        result = {"protocolVersion": asked["params"]["protocolVersion"]}
        result |= {"capabilities": {"tools": {}}, "serverInfo": {"name": "a", "version": "1"}}
    if "id" in asked:
        print(json.dumps({"jsonrpc": "2.0", "id": asked["id"], "result": result}), flush=True)
"""
AGENT = """
from pydantic import BaseModel
from claude_agent import Agent, tool

print("Loading")

class Stock(BaseModel):
    count: int

@tool
def lookup() -> int:
    "Count the stock."
    return 7

clerk = Agent("clerk", instructions="You keep stock.", tools=[lookup], output_type=Stock)
"""


@pytest.fixture
def command(model):
    return Command(model)


def bash(line):
    return ToolCall("Bash", {"command": line})


def save(model, files):
    for name, text in files.items():
        (model.cwd / name).write_text(text)


def test_the_project_the_prompts_the_files_and_the_servers_reach_the_model(model, command):
    server = {"command": sys.executable, "args": ["-c", SERVER], "colour": "red"}
    save(model, {"CLAUDE.md": "Use tabs.", "role.md": "Speak Dutch.", "notes.txt": "Buy milk."})
    save(model, {"mcp.json": json.dumps({"mcpServers": {"mine": server}})})
    (model.cwd / "dot").write_bytes(base64.b64decode(PNG))
    model.add("One.", "Two.")
    assert command("run", "Hi").returncode == 0
    done = command(
        *("run", "Hi", "--project-settings", "--coding-prompt", "--system-prompt-file", "role.md"),
        *("--attach", "dot", "--attach", "notes.txt", "--mcp-config", "mcp.json"),
    )

    plain, full = model.requests
    for text in ("Use tabs.", "Speak Dutch.", "Buy milk.", "image/png", "mcp__mine__ping"):
        assert text in json.dumps(full.body) and text not in json.dumps(plain.body)
    assert len(full.system) > len(plain.system) + 1000
    [warning] = [line for line in done.stderr.splitlines() if "colour" in line]
    assert warning.startswith("claude-agent: warning: --mcp-config: mine.colour has no effect")


@pytest.mark.parametrize(
    "flags",
    [
        ["--allow", "Bash", "--deny", "Bash(touch no:*)"],
        ["--policy", "policy.json", "--allow", "Bash(touch:*)", "--deny", "Bash(touch no:*)"],
        ["--permission-mode", "acceptEdits", "--deny", "Bash(touch no:*)"],
    ],
)
def test_rules_decide_what_runs(model, command, flags):
    save(model, {"policy.json": '{"otherwise": "deny"}'})
    model.add(bash("touch yes"), bash("touch no"), "Done.")
    done = command("run", "Go", *flags)
    assert done.returncode == 0 and "warning" not in done.stderr
    assert (model.cwd / "yes").exists() and not (model.cwd / "no").exists()
    assert "hook error" not in done.stderr


def test_resuming_what_is_neither_an_id_nor_a_title_is_bad_input(model, command):
    done = command("run", "Hi", "--resume", "yesterday")
    assert done.returncode == 2 and "yesterday" in done.stderr and "Check the id" in done.stderr
    assert "claude -p" not in done.stderr and not model.requests


def test_an_agent_brings_its_tools_and_its_type_to_run_and_batch(model, command):
    save(model, {"shop.py": AGENT, "in.txt": "Count"})
    model.add(*[ToolCall("lookup", {}), ToolCall("StructuredOutput", {"count": 7})] * 2)
    assert command("run", "Count", "--agent", "shop:clerk").stdout == '{"count":7}\n'
    row = json.loads(command("batch", "in.txt", "--agent", "shop:clerk").stdout)
    assert row["output"] == {"count": 7}
    assert all("You keep stock." in request.system for request in model.requests)
    assert model.requests[-1].tool_results[0].text == "7"


@pytest.mark.parametrize("kind", ["files", "sqlite", "postgres", "redis"])
def test_a_store_is_written_resumed_and_read(model, command, kind):
    place = new_address(kind, model.home) + "/" * (kind == "files")
    model.add("Noted.", "Teal.")
    done = command("run", "I like teal", "--store", place)
    [session] = re.findall(r"--resume (\S+) --store", done.stderr)
    assert "://" not in done.stderr
    for transcript in model.home.glob(".claude/projects/*/*.jsonl"):
        transcript.unlink()
    resume = ["--continue"] if kind == "files" else ["--resume", session[:8]]
    assert command("run", "Which colour?", "--store", place, *resume).stdout == "Teal.\n"
    assert "I like teal" in model.requests[1]
    assert "Teal." in command("sessions", "show", session, "--store", place).stdout


def test_deleting_from_a_store_tells_of_the_clis_own_copy(model, command):
    model.add("Noted.")
    [session] = re.findall(r"--resume (\S+)", command("run", "Hi", "--store", "a.db").stderr)
    assert "still have a copy" in command("sessions", "delete", session, "--store", "a.db").stderr
    done = command("sessions", "delete", session)
    assert done.returncode == 0 and "a copy" not in done.stderr


def test_a_store_that_cannot_be_opened_costs_nothing(model, command):
    save(model, {"notes.txt": "This is no database. " * 20})
    done = command("run", "Hi", "--store", "notes.txt")
    assert done.returncode == 1 and done.stderr.startswith("claude-agent: --store: ")
    assert model.requests == []


def test_work_is_checked_in_the_workspace_and_kept_until_it_is_applied(model, command):
    flags = ["--allow", "Bash", "--workspace", "fix", "--check", "cat new.txt"]
    model.add("Done.", bash("echo one > new.txt"), "Now it is.")
    done = command("run", "Add it", *flags)
    assert done.returncode == 0 and "workspaces apply fix" in done.stderr
    assert "exited with code 1" in model.requests[1].prompt
    assert "No such file" in model.requests[1].prompt
    assert list(model.cwd.iterdir()) == []

    model.add(bash("echo two >> new.txt"), ["Wait", pause := Pause()])
    with command.start("run", "More", "--continue", *flags):
        pause.reached_sync()
        for args in (["workspaces", "discard", "fix", "--force"], ["run", "Hi", *flags]):
            assert "another command is at work in fix" in command(*args).stderr
    pause.release()  # It has been killed by now.

    assert "+one\n+two\n" in command("workspaces", "diff", "fix").stdout
    assert command("workspaces", "list").stdout.split("\t")[:2] == ["fix", str(model.cwd)]
    assert "1 file would be lost" in command("workspaces", "discard", "fix").stderr
    elsewhere = command("run", "Hi", "--cwd", model.home, *flags)
    assert f"--workspace: fix is a copy of {model.cwd}" in elsewhere.stderr

    save(model, {"new.txt": "mine\n"})
    assert command("workspaces", "apply", "fix").returncode == 1
    (model.cwd / "new.txt").unlink()
    assert command("workspaces", "apply", "fix").returncode == 0
    assert (model.cwd / "new.txt").read_text() == "one\ntwo\n"
    assert command("workspaces", "discard", "fix").returncode == 0
    assert command("workspaces", "diff", "fix").returncode == 2


def test_a_batch_picks_up_in_its_workspace_and_with_its_attachments(model, command):
    save(model, {"in.txt": "a\nb", "guide.txt": "Be kind."})
    args = ["batch", "in.txt", "-j", 1, "--allow", "Bash", "--workspace", "all"]
    args += ["--attach", "guide.txt"]
    model.add(bash("touch a"), "A.")
    model.default = HttpError(400)
    assert command(*args).returncode == 1
    model.add(bash("touch b"), "B.")
    assert "1 prompt would be sent" in command(*args, "--dry-run").stderr
    done = command(*args)
    assert [json.loads(row)["result"] for row in done.stdout.splitlines()] == ["A.", "B."]
    assert "changes to 2 files" in done.stderr
    assert all("Be kind." in json.dumps(request.body) for request in model.requests)

    # The saved answers speak of work that is now gone.
    command("workspaces", "discard", "all", "--force")
    assert "made with another --workspace" in command(*args).stderr


def test_serve_takes_the_shared_flags(model, command):
    model.add(bash("touch made"), "Made.")
    flags = ["--workspace", "web", "--allow", "Bash", "--check", "test -f made"]
    with command.start("serve", *flags, "--store", model.home / "chats.db") as process:
        address, token = process.stdout.readline().decode().split()[1].split("/#token=")
        headers = {"authorization": f"Bearer {token}"}
        with httpx.Client(base_url=address, headers=headers, timeout=90, trust_env=False) as http:
            http.post("/api/chats/a/send", json={"prompt": "Go"}).raise_for_status()
            with http.stream("GET", "/api/chats/a/events") as events:
                last = next(line for line in events.iter_lines() if '"turn_finished"' in line)
        process.send_signal(signal.SIGINT)
        assert b"web has changes to 1 file" in process.communicate()[1]
    assert "completed" in last
    assert not (model.cwd / "made").exists()


def test_a_check_that_keeps_failing_fails_the_command(model, command):
    model.add("Done.", "Really.")
    done = command("run", "Go", "--check", "echo bad max_turns; exit 3", "--check-retries", 1)
    assert (done.returncode, len(model.requests)) == (1, 2)
    assert "exited with code 3. Its output:\nbad max_turns" in done.stderr


def test_a_check_that_cannot_be_run_goes_to_the_agent_only_once(model, command):
    model.default = "Done."
    done = command("run", "Go", "--check", "pytets -q")
    assert (done.returncode, len(model.requests)) == (1, 2)
    assert "misspelt" in done.stderr and "Traceback" not in done.stderr
    assert done.stderr.count("└ failed") == 2


def test_the_agent_may_make_the_script_that_checks_it(model, command):
    steps = "echo true > verify", "chmod +x verify"  # Not found, then not executable, then fine.
    model.add("Done.")
    for step in steps:
        model.add(ToolCall("Bash", {"command": step}), "Done.")
    done = command("run", "Go", "--allow", "Bash", "--check", "./verify")
    assert (done.returncode, len(model.requests)) == (0, 5), done.stderr


def test_each_check_is_shown_after_the_reply_that_it_checks(model, command):
    model.add("word " * 2000 + "end.", "Again.")
    check = "test -e seen || { touch seen; seq 100; exit 1; }"
    with command.start("run", "Go", "--check", check, stderr=subprocess.STDOUT) as process:
        shown = process.communicate()[0].decode()
    assert process.returncode == 0, shown
    failed = f"● Check  {check}\n  └ failed\n    98\n    99\n    100\n"
    assert f"word end.\n\n{failed}\nAgain.\n\n● Check  {check}\n  └ passed\n" in shown


@pytest.mark.parametrize("place", [[], ["--workspace", "fix"]])
def test_a_check_that_hangs_is_stopped_at_the_timeout(model, command, place):
    model.add("Done.")
    flags = ["--check", "echo began; sleep 150", "--check-retries", 0, "--timeout", 8]
    done = command("run", "Go", *flags, *place)
    assert done.returncode == 1
    assert "had not ended after 8 s. Its output:\nbegan" in done.stderr


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL])
def test_a_check_ends_with_the_command(model, command, how):
    subprocess.run(["mkfifo", model.cwd / "pipe"], check=True)
    model.add("Done.")
    with command.start("run", "Go", "--check", "sleep 150 & echo $! > pipe; wait") as process:
        sleeper = psutil.Process(int((model.cwd / "pipe").read_text()))
        process.send_signal(how)
        process.wait()
    while sleeper.is_running() and sleeper.status() != psutil.STATUS_ZOMBIE:
        assert sleeper.create_time() + 60 > time.time()
        psutil.wait_procs([sleeper], timeout=0.1)


def test_a_provider_takes_its_key_from_a_variable(model, command, monkeypatch):
    pi = use_pi(monkeypatch)
    command = Command(model)
    command.env |= {"MY_KEY": "placeholder-mine", "PI_OFFLINE": "1"}
    flags = ["run", "Hi", "--backend", "pi", "--cli-path", pi, "--model", "small"]
    flags += ["--api", "openai-chat", "--base-url", f"{model.url}/v1", "--api-key-env", "MY_KEY"]
    model.add("Hello.", HttpError(401))
    assert command(*flags).stdout == "Hello.\n"
    assert model.requests[0].headers["authorization"] == "Bearer placeholder-mine"
    assert model.requests[0].model == "small"

    done = command(*flags)
    assert done.returncode == 5 and "Set MY_KEY to" in done.stderr
    done = command(*flags, "--permission-mode", "plan")
    assert done.returncode == 2 and "does not support --permission-mode (plan)." in done.stderr


def test_the_sessions_of_another_backend(model, monkeypatch):
    flags = ["--backend", "pi", "--cli-path", use_pi(monkeypatch), "--model", "mine/one"]
    configure(model)
    command = Command(model)
    command.env["PI_OFFLINE"] = "1"
    assert "--continue: there is no session" in command("run", "Hi", "--continue", *flags).stderr
    model.add("Noted.", "Teal.")
    done = command("run", "I like teal", *flags)
    [session] = re.findall(r"--resume (\S+) --backend pi", done.stderr)
    assert command("run", "Which?", "--resume", session[:13], *flags).stdout == "Teal.\n"
    assert "I like teal" in model.requests[1]
    assert "Teal." in command("sessions", "show", session[:13], "--backend", "pi").stdout
    assert command("sessions", "list").stdout == ""

    unreadable = command("sessions", "list", "--backend", "puku")
    assert unreadable.returncode == 2 and "cannot read the sessions" in unreadable.stderr


def test_sessions_are_sought_where_an_agent_keeps_them(model, command):
    env = {"CLAUDE_CONFIG_DIR": str(model.home / "elsewhere")}
    save(model, {"own.py": f"import claude_agent\noptions = claude_agent.Options(env={env})"})
    model.add("Noted.", "Teal.")
    command("run", "I like teal", "--agent", "own:options")
    assert command("run", "Which?", "--continue", "--agent", "own:options").stdout == "Teal.\n"
    assert "I like teal" in model.requests[1]


def test_errors_say_which_variable_or_flag_to_set(model, command):
    del command.env["ANTHROPIC_API_KEY"]
    done = command("run", "Hi")
    assert done.returncode == 5 and "Set ANTHROPIC_API_KEY" in done.stderr
    assert "Options" not in done.stderr
    assert "--cli-path is 'absent'" in command("run", "Hi", "--cli-path", "absent").stderr
