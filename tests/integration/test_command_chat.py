"""`claude-agent chat` in a pseudo-terminal, on the real CLIs."""

import re
import signal
import subprocess
import termios

import psutil
import pytest

from claude_agent.testing import HttpError, Pause, Stop, Text, ToolCall
from tests.support.clis import cli
from tests.support.command import HOSTILE, SHOWN, Command
from tests.support.pi import configure, use_pi
from tests.support.screen import CTRL_C, CTRL_D, DOWN, ENTER, ESCAPE, UP, on_screen, pasted

ASKS = "this once"


@pytest.fixture
def command(model):
    return Command(model)


def write(path, content="text"):
    return ToolCall("Write", {"file_path": str(path), "content": content})


def bash(line, **more):
    return ToolCall("Bash", {"command": line, **more})


def clis_of(chat):
    children = psutil.Process(chat.process.pid).children()
    return [child for child in children if "stream-json" in child.cmdline()]


@pytest.mark.parametrize("backend", ["claude", "pi"])
def test_a_prompt_an_approval_a_steer_an_interrupt_and_a_resume(model, monkeypatch, backend):
    flags, env = [], {}
    if backend == "pi":
        env = {"CLAUDE_AGENT_PI": use_pi(monkeypatch), "PI_OFFLINE": "1"}
        flags = ["--backend", "pi", "--model", "mine/one"]
        configure(model)
    command, pause = Command(model), Pause()
    model.add(["I'll **write** it.", write(model.cwd / "boat.txt", "Tern\n")])
    model.add([Text("Half a "), pause, Text("thought."), bash("echo checked")], "Short, then.")
    model.add([Text("A long story "), Pause()], "It is Tern.")

    with on_screen(command, "chat", *flags, **env) as chat:
        chat.see("/help")
        chat.send("Name my boat")
        chat.see(ASKS)
        assert "I'll write it." in chat.text
        assert "+ Tern" in chat.text
        assert not (model.cwd / "boat.txt").exists()
        chat.send("y")

        chat.see("Half a")
        chat.send("Keep it short")
        chat.see("▌ Keep it short")
        pause.release()
        chat.see("✓ 2 tool calls")
        assert (model.cwd / "boat.txt").read_text() == "Tern\n"
        assert "Keep it short" in model.requests[2]
        assert re.search(r"(?s)Half a thought\..*▌ Keep it short.*Short, then\.", chat.text)

        chat.send("Tell a story")
        chat.see("A long story")
        chat.type(ESCAPE)
        chat.see("■ stopped")
        chat.type(CTRL_D)
        assert chat.wait() == 0
        assert chat.text.count("A long story") == 1
        session = re.search(r"--resume (\S+)", chat.text)[1]

    with on_screen(command, "chat", *flags, "--resume", **env) as chat:
        chat.see("Resume which session?")
        chat.type("zebra")
        chat.see("Nothing matches")
        chat.send("\x15boat")
        chat.see("▌ Tell a story")
        chat.see(f"Resumed {session}")
        chat.send("What is it called?")
        chat.see("It is Tern.")
        assert "Name my boat" in model.requests[-1]
        chat.send("/quit")
        assert chat.wait() == 0
    assert len(model.requests) == 5


def test_each_answer_to_an_approval(model, command):
    names = ["src/rule", "src/covered", "no", "reason", "always", "unasked", "stopped"]
    paths = [model.cwd / name for name in names]
    model.add(*map(write, paths[:-1]), "Done.", write(paths[-1]))
    with on_screen(command, "chat", "Write") as chat:

        def answer(name, *keys):
            chat.see(f"./{name} ")
            chat.until(lambda: ASKS in chat.text.partition(f"./{name} ")[2])
            chat.type(*keys)

        chat.see(ASKS)
        assert re.search(r"(?s)Edit\(\./src/\*\*\).*every call of Write", chat.text)
        answer("src/rule", ENTER, DOWN, DOWN, ENTER)  # Enter alone chooses nothing.
        answer("no", "n", ENTER)
        answer("reason", "ask me later", ENTER)
        answer("always", "a", ENTER)
        chat.see("✓ 6 tool calls")
        assert "They said: ask me later" in model.requests[4]
        assert chat.text.count("Allow Write?") == 4

        chat.send("/allowed")
        chat.see("take it back")
        chat.send("Write")
        chat.see("Write is no longer allowed")
        chat.send("Again")
        answer("stopped", ESCAPE)
        chat.see("■ stopped")
    assert [path.exists() for path in paths] == [True, True, False, False, True, True, False]
    assert len(model.requests) == 8


def test_a_message_that_is_being_typed_answers_no_approval(model, command):
    pause = Pause()
    model.add([Text("Wait "), pause, write(model.cwd / "a")], "Fine.")
    with on_screen(command, "chat", "Write") as chat:
        chat.see("Wait")
        chat.type("y")
        chat.see("> y")
        pause.release()
        chat.see("Send or clear your message")
        chat.type(ENTER)
        chat.see("Type a letter")
        chat.send("n")
        chat.see("✓")
        assert "▌ y\n" in chat.text
    assert not (model.cwd / "a").exists()


def test_questions_and_hostile_text(model, command):
    def question(text, several=False):
        options = [{"label": label, "description": HOSTILE} for label in ("Red", "Blue", HOSTILE)]
        return {"question": text, "header": "H", "multiSelect": several, "options": options}

    form = [question(f"One {HOSTILE}?"), question("Several?", True), question("Own?")]
    printf = bash(r"echo -e '\033]0;title\007\033[2J'", description=HOSTILE)
    model.add(ToolCall("AskUserQuestion", {"questions": form}), printf)
    model.add(write(model.cwd / "\x1b[2J", HOSTILE), [HOSTILE, Text(" Done "), Pause()])
    with on_screen(command, "chat", "Ask", "--allow", "Bash", columns=120) as chat:
        chat.see("Type a number")
        chat.send("2")
        chat.see("Space ticks")
        chat.type(" ", DOWN, " ", ENTER)
        chat.see("Own?")
        chat.send("Green")
        chat.see(ASKS)
        chat.send("y")
        chat.see(f"{SHOWN} Done")
        chat.type(CTRL_D)  # In mid-turn.
        assert chat.wait() == 0
    assert re.findall(r'="(.*?)"', model.requests[1].tool_results[0].text) == [
        "Blue",
        "Red, Blue",
        "Green",
    ]
    assert not re.search("\x1b]|\x1b\\[2J|\x07|\x9b|\u202e", chat.raw.decode())


def test_input_history_and_ctrl_c(model, command):
    model.default = "OK."
    history = model.home / ".local" / "state" / "claude-agent" / "chat-history"
    with on_screen(command, "chat") as chat:
        chat.see("Type a message")
        chat.type("one\\", ENTER, "two", ESCAPE + ENTER, "three\n", pasted("/four\r\nfive\r"))
        chat.send("six")
        chat.see("✓")
        assert model.requests[0].prompt == (message := "one\ntwo\nthree\n/four\nfive\nsix")

        chat.send("/hlep")
        chat.see("There is no /hlep; did you mean 'help'?")
        chat.type(CTRL_C)
        chat.see_no("/hlep")
        chat.send("/help")
        chat.see("Ctrl-D")
        chat.send("/cost")
        chat.see("for 1 turn")
        chat.type(CTRL_C)
        chat.see("Press Ctrl-C again")
        chat.type(CTRL_C)
        assert chat.wait() == 130
    assert (history.stat().st_mode & 0o777, history.parent.stat().st_mode & 0o777) == (0o600, 0o700)

    with on_screen(command, "chat", "--continue", NO_COLOR="1") as chat:
        chat.see("▌ six")
        chat.type(UP, UP, UP)
        chat.see("> one")
        chat.type(ENTER)
        chat.see("✓")
        assert model.requests[1].prompt == message
        assert len(model.requests[1].messages) > len(model.requests[0].messages)

        # Typed faster than they can be done, these must still take effect in order.
        chat.type("/new", ENTER, "/model claude-haiku-4-5", ENTER, "/etc/hosts is a file", ENTER)
        chat.see("✓", times=2)
        assert "six" not in model.requests[-1]
        assert model.requests[-1].model == "claude-haiku-4-5"
    assert not re.search(r"\x1b\[(\d+;)*[39]\d[;m]", chat.raw.decode())


def test_the_mode_the_model_and_a_compaction(model, command):
    pause = Pause()
    model.add([Text("Wait "), pause, write(model.cwd / "a")], "Written.", "The gist.")
    model.default = "Fine."
    with on_screen(command, "chat", "Write") as chat:
        chat.see("Wait")
        chat.send("/mode nonsense")
        chat.see("✗")
        chat.send("/mode acceptEdits")  # In mid-turn.
        chat.see("The mode is now acceptEdits")
        pause.release()
        chat.see("✓ 1 tool call")
        assert (model.cwd / "a").exists()

        chat.send("/compact boats")
        chat.see("✓", times=2)
        assert "boats" in model.requests[2]
        chat.send("/model")
        chat.see("Which model?")
        chat.send("haiku")
        chat.see("The model is now")
        chat.send("Next")
        chat.see("Fine.")
    assert "haiku" in model.requests[-1].model
    assert "The gist." in model.requests[-1]


def test_the_chat_goes_on_after_errors_and_the_death_of_the_cli(model, command):
    model.default = HttpError(400, "No such luck")
    with on_screen(command, "chat", "One") as chat:
        chat.see("No such luck")
        model.add([Text("Void "), Stop("cut")], "Whole.", [Text("Dying "), Pause()], "Back.")
        chat.send("Two")
        chat.see("✓")
        assert "▌ Two\n\nWhole.\n" in chat.text

        chat.send("Three")
        chat.see("Dying")
        clis_of(chat)[0].kill()
        chat.see("killed by signal 9")
        chat.send("Four")
        chat.see("✓", times=2)
        assert "Whole." in model.requests[-1]
        assert chat.text.count("killed by signal 9") == 1

        clis_of(chat)[0].kill()  # With no turn running.
        chat.see("killed by signal 9", times=2)
        chat.process.send_signal(signal.SIGTERM)
        assert chat.wait() == 130
        assert termios.tcgetattr(chat.device)[3] & termios.ECHO


def test_what_the_model_does_when_a_background_command_ends_is_shown(model, command):
    waits = bash("until [ -e go ]; do sleep 0.1; done", run_in_background=True)
    model.add(waits, "Started.", ["It has ended.", write(model.cwd / "a")], "Noted.")
    with on_screen(command, "chat", "Go", "--allow", "Bash") as chat:
        chat.see("✓")
        (model.cwd / "go").touch()
        chat.see(ASKS)
        chat.send("y")
        chat.see("Noted.")
        assert [chat.text.count(text) for text in ("Started.", "It has ended.")] == [1, 1]
    assert (model.cwd / "a").exists()


def test_a_subagents_request_says_what_it_is_about_when_output_has_followed(model, command):
    pause, task = Pause(), {"subagent_type": "general-purpose", "description": "Mark"}

    def reply(request):
        if request.prompt == "Mark it":
            return "Marked." if request.tool_results else bash("touch mark")
        if not any(message["role"] == "assistant" for message in request.messages):
            return ToolCall("Agent", task | {"prompt": "Mark it"})
        return [pause, "Meanwhile.\n\n", "More."]

    model.default = reply
    with on_screen(command, "chat", "Delegate") as chat:
        chat.see(ASKS)
        assert "    ● Bash  touch mark\n      ╭─ Allow Bash?" in chat.text
        pause.release()
        chat.see("Further up: allow Bash touch mark?")
        chat.send("y")
        chat.see("✓")
    assert (model.cwd / "mark").exists()


def test_a_cli_that_cannot_be_steered_says_so(model, command):
    command.env["CLAUDE_AGENT_CLI"], pause = cli("2.0.1"), Pause()
    model.add([Text("First "), pause], [Text("Second "), Pause()])
    with on_screen(command, "chat", "One") as chat:
        chat.see("This CLI cannot be steered")
        chat.send("Two")
        chat.see("next: Two")
        pause.release()
        chat.see("Second")
        chat.send("Three")
        chat.see("next: Three")
        chat.type(CTRL_C)
        chat.see("■ stopped")
        chat.see("> Three")


def test_the_demo_in_a_narrow_terminal_that_is_resized(model, command):
    with on_screen(command, "chat", "--demo", "Fix it", columns=24, rows=10) as chat:
        chat.see("Type a number")
        chat.send("1")
        chat.see("Type a letter")
        chat.resize(80, 24)
        chat.see("always allow Edit(./prices.py)\n")
        chat.send("y")
        chat.see("Fixed. total now takes the discount as a percentage.")
        chat.type(CTRL_D)
        assert chat.wait() == 0
    assert model.requests == []
    assert not (model.home / ".local" / "state").exists()


def test_what_stops_a_chat_from_starting(model, command):
    done = command("chat", stdin="Hello")
    assert done.returncode == 2
    assert "claude-agent run" in done.stderr

    with on_screen(command, "chat", CLAUDE_AGENT_CLI=str(model.cwd / "absent")) as chat:
        assert chat.wait() == 1
        assert "CLAUDE_AGENT_CLI" in chat.text


def test_run_and_sessions_show_draw_what_a_chat_does(model, command):
    model.add(write(model.cwd / "a", "Tern"), "| Boat |\n|---|\n| **Tern** |\n\n- one\n- two")
    drawn = "● Write  a\n  └ 1 line written\n    + Tern\n\nBoat\n────\nTern\n\n • one\n • two\n"
    with on_screen(command, "run", "Go", "--allow", "Write") as run:
        assert run.wait() == 0
        assert run.text.startswith(drawn)
    with on_screen(command, "sessions", "show", run.text.split()[-1]) as show:
        assert show.wait() == 0
        assert show.text.endswith(f"▌ Go\n\n{drawn}")


def test_the_shared_flags_work_in_a_chat(model, command):
    (model.cwd / "notes.txt").write_text("The boat is Tern.")
    (model.cwd / "policy.json").write_text('{"allow": ["Edit(./ok)"], "deny": ["Bash(rm:*)"]}')
    subprocess.run(["git", "init", "-q"], cwd=model.cwd, env=command.env, check=True)
    flags = ["--store", model.home / "chats.db", "--workspace", "try", "--policy", "policy.json"]
    model.add(bash("rm notes.txt"), "Done?", write("ok"), write("asked"), "Done.", "Yes.")
    more = ["--attach", "notes.txt", "--check", "test -e ok"]
    with on_screen(command, "chat", "Go", *flags, *more, columns=200) as chat:
        chat.see(ASKS)
        assert "The rule Bash(rm:*) denies" in chat.text
        assert "Edit(./asked)" in chat.text
        chat.send("y")
        chat.see("✓")
        chat.send("Sure?")
        chat.see("✓", times=2)
        chat.type(CTRL_D)
        assert chat.wait() == 0
    assert re.search(r"To resume: --resume \S+ --store \S+ --workspace try", chat.text)
    assert str(model.requests[-1].messages).count("The boat is Tern.") == 1
    assert not (model.cwd / "ok").exists()

    with on_screen(command, "chat", "--resume", *flags) as chat:
        chat.see("Resume which session?")
        chat.type(ENTER)
        chat.see("▌ Sure?")


OWN_AGENT = """
from pydantic import BaseModel
from claude_agent import Agent, Options, PermissionResultDeny, tool

class Boat(BaseModel):
    name: str

@tool
def shout() -> str:
    "Shout."
    print("noise \\x1b[2J")
    return "ok"

def refuse(name, arguments, context):
    return PermissionResultDeny(message="The agent's own guard says no.")

agent = Agent("own", tools=[shout, "Write"], output_type=Boat, options=Options(can_use_tool=refuse))
"""


@pytest.mark.parametrize("verb", ["chat", "run"])
def test_an_agent_of_ones_own_keeps_its_guard_and_its_output_type(model, command, verb):
    (model.cwd / "own.py").write_text(OWN_AGENT)
    model.add(write(model.cwd / "a"), ToolCall("StructuredOutput", {"name": "Tern"}))
    with on_screen(command, verb, "Go", "--agent", "own:agent") as shown:
        shown.see("✓")
        assert "The agent's own guard says no." in shown.text
        assert '"name": "Tern"' in shown.text
        if verb == "chat":
            model.add(ToolCall("shout"), ToolCall("StructuredOutput", {"name": "Auk"}))
            shown.send("Shout")
            shown.see("noise \\x1b[2J")


def test_run_prints_a_plan_that_nobody_can_approve(model, command):
    def write_plan(request):
        return write(re.search(r"/\S+/plans/\S+\.md", str(request.messages))[0], "Sail north.")

    model.add(write_plan, ToolCall("ExitPlanMode"))
    done = command("run", "Plan", "--permission-mode", "plan")
    assert (done.returncode, done.stdout) == (0, "Sail north.\n")
    assert "✓ plan ready" in done.stderr
