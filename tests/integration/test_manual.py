"""Every example, and every Python block of the manual, runs as a file on the scripted model.

A comment right above a block gives its script: `<!-- script: ToolCall(...), "text" -->`.
A block under `<!-- needs: ... -->`, or an example that starts with `# needs: ...`, calls for a
server, a project or another CLI, and has a test of its own.
"""

import inspect
import json
import os
import re
import shutil
import socket
import subprocess
import sys
from functools import cache

import httpx
import pytest

import claude_agent
from claude_agent import sync, testing
from claude_agent.testing import ToolCall
from tests.support import api
from tests.support.clis import at_least
from tests.support.manual import BLOCK, ROOT, environment, first_block, paste, python

PAGES = [*sorted(ROOT.glob("*.md")), *sorted(ROOT.glob("docs/*.md"))]
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))


def blocks():
    for page in PAGES:
        for number, found in enumerate(BLOCK.finditer(page.read_text()), 1):
            if found[1] != "needs":
                yield pytest.param(found[2] or "", found[3], id=f"{page.name}-{number}")


def examples():
    for path in sorted(ROOT.glob("examples/*.py")):
        if not path.read_text().startswith("# needs:"):
            yield pytest.param(path, id=path.name)


@pytest.mark.parametrize(("script", "source"), list(blocks()))
def test_block_runs(model, script, source):
    steps = eval(f"[{script}]", {name: getattr(testing, name) for name in testing.__all__})
    model.add(*steps)
    model.default = "OK"
    done = python(model, paste(model, source))
    assert done.returncode == 0, done.stderr
    # A tool or hook that raises is only logged, and a `main` that is not awaited only warns.
    assert not re.search("Traceback|Warning", done.stderr), done.stderr
    assert len(model.requests) >= len(steps)


@pytest.mark.parametrize("path", list(examples()))
def test_example_runs(model, path):
    done = python(model, path)
    assert done.returncode == 0, done.stderr
    assert done.stdout


def test_images_guide_sends_the_folders_images(model):
    shutil.copy(ROOT / "docs/serve.png", model.cwd)
    model.add("A chat page.")
    done = python(model, paste(model, first_block("images.md")))
    assert done.stdout == "serve.png A chat page.\n", done.stderr
    assert "image/png" in model.requests[0]


def failing_project(model):
    test = "from cart import total\n\ndef test_total():\n    assert total([1, 2]) == 3\n"
    (model.cwd / "tests").mkdir()
    (model.cwd / "tests/test_cart.py").write_text(test)
    (model.cwd / "cart.py").write_text("def total(prices): return 0\n")
    model.add(
        ToolCall("Bash", {"command": "echo > tests/test_cart.py"}),
        "Done.",
        ToolCall("Bash", {"command": "echo 'def total(prices): return sum(prices)' > cart.py"}),
        "It now adds up the prices.",
    )


def assert_only_the_code_was_repaired(model):
    assert "assert 0 == 3" in model.requests[2]
    patch = (model.cwd / "fix.patch").read_text()
    assert re.findall(r"^\+.*", patch, re.M) == [
        "+++ b/cart.py",
        "+def total(prices): return sum(prices)",
    ]


def test_ci_guide_repairs_the_code_and_not_the_test(model):
    failing_project(model)
    program = paste(model, first_block("ci-agent.md"))
    done = python(model, program, PYTEST_DISABLE_PLUGIN_AUTOLOAD="1")
    assert done.returncode == 0, done.stderr
    assert_only_the_code_was_repaired(model)


def test_ci_guide_does_the_same_from_a_shell(model):
    failing_project(model)
    guide = (ROOT / "docs/ci-agent.md").read_text()
    recipe = re.search(r"^```sh\n(.*?)^```", guide, re.M | re.S)[1]
    env = environment(model, PYTEST_DISABLE_PLUGIN_AUTOLOAD="1")
    env["PATH"] = os.pathsep.join([os.path.dirname(sys.executable), env["PATH"]])
    done = subprocess.run(
        ["sh", "-ec", recipe], env=env, cwd=model.cwd, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    assert_only_the_code_was_repaired(model)


def test_chat_guide_refunds_after_an_approval(model):
    model.add(ToolCall("refund", {"order_id": "A12"}), lambda asked: asked.tool_results[0].text)
    folder = paste(model, first_block("chat-service.md")).parent
    with socket.create_server(("127.0.0.1", 0)) as listener:
        fd, port = listener.fileno(), listener.getsockname()[1]
        command = [sys.executable, "-m", "uvicorn", "pasted:app", f"--app-dir={folder}"]
        server = subprocess.Popen(
            [*command, f"--fd={fd}"], pass_fds=[fd], env=environment(model), cwd=model.cwd
        )
    chat = f"http://127.0.0.1:{port}/chats/first"
    client = httpx.Client(base_url=chat, headers={"x-user": "ada"}, timeout=120, trust_env=False)
    try:
        client.post("/send", json={"prompt": "Refund A12"}).raise_for_status()
        with client.stream("GET", "/events") as stream:
            lines = (line for line in stream.iter_lines() if line.startswith("data: "))
            events = (json.loads(line.removeprefix("data: ")) for line in lines)
            asked = next(event for event in events if event["type"] == "approval_asked")
            answer = {"request_id": asked["request_id"], "approved": True}
            client.post("/answer", json=answer).raise_for_status()
            endings = (event for event in events if event["type"] == "turn_finished")
            last = next(e for e in endings if e["termination_reason"] != "awaiting_approval")
    finally:
        client.close()
        server.terminate()
        server.wait()
    assert last["result"].startswith("Order A12 is refunded to ada.")


def test_resume_needs_the_same_directory_only_on_old_versions(every_cli, model):
    model.add("Noted.", "Heron.")
    first = sync.query("The password is heron.", model.options()).result()
    elsewhere = sync.query("What is it?", model.options(resume=first.session_id, cwd=model.home))
    if at_least(every_cli, "2.1.248"):
        assert elsewhere.result().session_id == first.session_id
        assert "password is heron" in model.requests[1]
    else:
        with pytest.raises(claude_agent.SessionNotFoundError):
            elsewhere.result()


def test_control_methods_have_the_arguments_in_their_table():
    table = (ROOT / "docs/conversations.md").read_text().split("## Control methods")[1]
    calls = re.findall(r"^\| `(\w+)\((\w.*?)\)`", table, re.M)
    assert calls
    for method, arguments in calls:
        listed = re.findall(r"(?:^|, )(\w+)", arguments)
        actual = list(inspect.signature(getattr(claude_agent.Client, method)).parameters)
        assert listed == actual[1 : len(listed) + 1]


def prose_of(page):
    return re.sub(r"^```.*?^```", "", page.read_text(), flags=re.M | re.S)


@cache
def anchors_of(page):
    """As GitHub makes them from the headings."""
    headings = re.findall(r"^#+ (.*)", prose_of(page), re.M)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@each_page
def test_links_lead_somewhere(page):
    broken = []
    for link in re.findall(r"\]\((?!https?:)([^)\s]+)", prose_of(page)):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        if not target.exists() or (anchor and anchor not in anchors_of(target)):
            broken.append(link)
    assert broken == []


def test_pages_that_the_code_names_exist():
    sources = [*ROOT.glob("claude_agent/**/*.py"), *ROOT.glob("examples/*.py")]
    named = {page for file in sources for page in re.findall(r"docs/[\w-]+\.md", file.read_text())}
    assert named
    assert [page for page in named if not (ROOT / page).exists()] == []


def test_index_lists_every_page():
    index = ROOT / "docs/README.md"
    linked = set(re.findall(r"\]\(([\w-]+\.md)", index.read_text()))
    assert {page.name for page in ROOT.glob("docs/*.md")} - linked == {index.name}


@each_page
def test_no_page_installs_the_package_by_name(page):
    """It is not on PyPI, so that command would install whatever a stranger has put there."""
    by_name = r"""(?:install|add) +['"]?claude[-_]agent(?![-\w]|(?:\[[\w,]+\])? @)"""
    assert re.findall(by_name, page.read_text()) == []


def test_tree_of_errors_is_true():
    tree = re.search(
        r"```text\n(ClaudeAgentError.*?)```", (ROOT / "docs/errors.md").read_text(), re.S
    )
    drawn, ancestors = {}, []
    for indent, name in re.findall(r"^(\W*)(\w+)", tree[1], re.M):
        ancestors[len(indent) // 4 :] = [name]
        drawn[name] = ancestors[-2] if indent else "Exception"
    errors = {
        name: value.__bases__[0].__name__
        for _, values in map(api.exports, api.DOCUMENTED)
        for name, value in values.items()
        if isinstance(value, type) and issubclass(value, claude_agent.ClaudeAgentError)
    }
    assert drawn == errors
