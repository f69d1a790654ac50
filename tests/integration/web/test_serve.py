"""`claude-agent serve`, and its page in a real Chromium."""

import re
import shutil
import signal
import socket
from contextlib import contextmanager

import httpx
import pytest
from playwright.sync_api import expect, sync_playwright

from claude_agent.testing import HttpError, Pause, Thinking, ToolCall
from tests.support import needs
from tests.support.command import HOSTILE, SHOWN, Command
from tests.support.web import question_call

MARKUP = "<img src=x onerror=alert(1)> ![a](x.png) [b](javascript:alert(1))"


@pytest.fixture
def command(model):
    return Command(model)


@contextmanager
def serve(command, *flags):
    """Give the link that it prints. Ctrl-C must then end it quietly."""
    with command.start("serve", *flags) as process:
        lines = (line.decode() for line in process.stdout)
        yield next(line.split()[1] for line in lines if line.startswith("Open "))
        process.send_signal(signal.SIGINT)
        assert (process.communicate()[1].decode(), process.returncode) == ("", 130)


@pytest.fixture
def page():
    """It fails the test on a script's error, a breach of the policy, or a request to elsewhere."""
    chromium = needs.found(shutil.which("chromium"), needs.CHROMIUM)
    expect.set_options(timeout=90_000)
    faults = []
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=chromium).new_page()
        page.set_default_timeout(90_000)
        page.on("pageerror", lambda error: faults.append(error))
        page.on("console", lambda line: "Policy" in line.text and faults.append(line.text))
        page.on("request", lambda r: r.url.startswith("http://127.0.0.1:") or faults.append(r.url))
        yield page
    assert faults == []


def say(page, prompt):
    page.get_by_label("Prompt").fill(prompt)
    page.keyboard.press("Enter")
    expect(page.get_by_label("Prompt")).to_have_value("")


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def test_send_reload_approve_stop_and_reopen(model, command, page):
    notes = model.cwd / "notes.txt"
    write = ToolCall("Write", {"file_path": str(notes), "content": "one\ntwo\n"})
    model.add(["Once **upon** ", pause := Pause(), "a time.", write], "Saved.")
    model.add(["Counting", never := Pause(), ToolCall("Bash", {"command": "touch late"})])
    model.add(["Other", Pause()])
    chat, flags = page.get_by_label("Conversation"), ("--store", model.home / "chats.db")
    with serve(command, *flags) as link:
        page.goto(link)
        say(page, "Tell a story")
        expect(chat.locator("strong")).to_have_text("upon")
        assert "token" not in page.url

        page.reload()
        expect(chat.locator(".prose")).to_have_text("Once upon")
        pause.release()
        expect(chat.locator(".request .added")).to_have_text(["+ one", "+ two"])
        expect(chat.locator(".prose")).to_have_text("Once upon a time.")
        assert not notes.exists()
        page.keyboard.press("Shift+Tab")
        expect(button(page, "Allow")).to_be_focused()
        page.keyboard.press("Enter")
        expect(chat).to_contain_text("Saved.")
        expect(page.locator("#cost")).to_have_text(re.compile(r"\$0\.0*[1-9]"))
        assert notes.read_text() == "one\ntwo\n"

        say(page, "Count")
        expect(chat).to_contain_text("Counting")
        button(page, "Stop").click()
        expect(chat).to_contain_text("Stopped")
        never.release()
        before = chat.inner_text()

        button(page, "New chat").click()
        expect(chat).to_contain_text("What shall we work on?")
        say(page, "Something else")
        expect(chat).to_contain_text("Other")
        page.keyboard.press("Escape")
        expect(chat).to_contain_text("Stopped")

    expect(page.get_by_role("alert")).to_contain_text("cannot be reached")
    with serve(command, *flags) as link:
        page.goto(link)
        expect(page.get_by_role("link")).to_have_text(["Something else", "Tell a story"])
        page.get_by_role("link", name="Tell a story").click()
        expect(chat).to_have_text(before, use_inner_text=True)
        page.once("dialog", lambda dialog: dialog.accept())
        button(page, "Delete").click()
        expect(page.get_by_role("link")).to_have_text(["Something else"])
    assert not (model.cwd / "late").exists()


def test_what_others_wrote_stays_text_on_a_phone(model, command, page):
    question = f'Which "one"\r\n{MARKUP}?'
    table = "| a |\n|--:|\n| 1 |"
    model.add([Thinking(MARKUP), f"{HOSTILE} {MARKUP}\n\n{table}\n\n{'x' * 300}"])
    model.add(question_call(question, several=True))
    model.add(ToolCall("Bash", {"command": f"echo '{MARKUP}' | tee out", "description": MARKUP}))
    model.add(ToolCall("Bash", {"command": "touch denied"}))
    model.default = HttpError(400, MARKUP)
    page.set_viewport_size({"width": 360, "height": 640})
    chat = page.get_by_label("Conversation")
    with serve(command) as link:
        page.goto(link)
        say(page, MARKUP)
        expect(chat.locator("div.prose")).to_contain_text(f"{SHOWN} {MARKUP}")
        say(page, "Ask me")
        button(page, "Answer").click()
        expect(page.get_by_role("alert")).to_contain_text("Answer this first")
        page.get_by_label("Choice B").check()
        page.get_by_label("Another answer").fill("<C>")
        page.keyboard.press("Enter")

        button(page, "Allow").click()
        expect(chat.locator(".request")).to_contain_text("touch denied")
        assert "B, <C>" in model.requests[2].tool_results[0].text
        page.get_by_label("Reason to deny").fill("Not today")
        page.keyboard.press("Enter")
        expect(chat.locator(".error")).to_contain_text(MARKUP)
        assert "Not today" in model.requests[-1] and not (model.cwd / "denied").exists()

        expect(chat.locator(".result").nth(1)).to_have_text(MARKUP)
        button(page, "Chats").click()
        expect(page.get_by_role("link")).to_have_text([MARKUP])
        assert page.locator("body :is(img, script), main a").count() == 0
        for part in (page.locator("html"), chat):
            assert part.evaluate("node => node.scrollWidth") <= 360


def test_demo_needs_no_key(model, command, page):
    command.env = {name: command.env[name] for name in ("PATH", "CLAUDE_AGENT_CLI", "HOME")}
    with serve(command, "--demo") as link:
        page.goto(link)
        say(page, "Fix it")
        page.get_by_label("To cents").check()
        button(page, "Answer").click()
        expect(page.locator(".request .removed")).to_contain_text("subtotal - discount")
        expect(page.locator(".request .added")).to_contain_text("round(")
        button(page, "Allow").click()
        expect(page.get_by_role("table")).to_contain_text("3.75")


def test_only_the_token_and_a_loopback_name_get_in(command):
    with serve(command) as link:
        url, token = link.split("/#token=")
        with httpx.Client(base_url=url, trust_env=False, timeout=None) as http:
            assert "default-src 'none'" in http.get("/").headers["content-security-policy"]
            signed = {"authorization": f"Bearer {token}"}
            for path in ("/api/chats", "/view/c"):
                assert http.get(path, headers=signed).status_code == 200
                assert http.get(path).status_code == 401
                assert http.get(path, headers={"authorization": b"Bearer \xe9"}).status_code == 401
                assert http.get(path, headers=signed | {"host": "a.example"}).status_code == 400
            foreign = signed | {"origin": "http://a.example"}
            assert http.post("/api/chats/c/interrupt", headers=foreign).status_code == 403


def test_bad_flags_are_refused_by_name(model, command):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        for flags in (["--port", taken.getsockname()[1]], ["--cwd", model.cwd, "--demo"]):
            done = command("serve", *flags)
            assert done.returncode == 2 and flags[0] in done.stderr
