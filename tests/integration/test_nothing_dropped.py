"""Each tool, result, server and skill reaches the model whole, or a warning names it."""

import contextvars
import json
import sys

import pytest
from mcp import types

from claude_agent import (
    Client,
    Document,
    Image,
    OptionsValidationError,
    PermissionResultAllow,
    Skill,
    tool,
)
from claude_agent.testing import ToolCall
from tests.support.clis import at_least, both_loops
from tests.support.mcp import MCPServer, text_part
from tests.support.surface import DESK, PNG, save, say, sent

LARGE = 1400000000000000123


def hosting(server):
    return {"tools": [], "mcp_servers": {"s": server}, "allowed_tools": ["mcp__s"]}


@both_loops
async def test_server_runs_each_call_in_the_context_of_its_sender(model):
    user, server, seen = contextvars.ContextVar("user"), MCPServer("s"), []

    @server.tool()
    async def in_task() -> None:
        seen.append(user.get())

    @server.tool()
    def in_thread() -> None:
        seen.append(user.get())

    user.set("opener")
    async with Client(model.options(**hosting(server))) as client:
        for name in ("ada", "bob"):
            user.set(name)
            model.add([ToolCall("in_task"), ToolCall("in_thread")], "Done.")
            await say(client)
    assert seen == ["ada", "ada", "bob", "bob"]


@pytest.mark.since("2.0.65")
async def test_server_loses_neither_text_nor_data_nor_digits(model, every_cli):
    server = MCPServer("s")

    @server.tool()
    def page() -> types.CallToolResult:
        text = text_part("THE PAGE")
        return types.CallToolResult(content=[text], structuredContent={"cached": False})

    @server.tool()
    def following(number: int) -> int:
        return number + 1

    calls = [ToolCall("following", {"number": number}) for number in (LARGE, str(LARGE))]
    await sent(model, ToolCall("page"), *calls, **hosting(server))
    both, rounded, exact = (r.tool_results[0].text for r in model.requests if r.tool_results)
    assert "THE PAGE" in both and '{"cached":false}' in both
    assert "as a string" in rounded
    assert str(LARGE + 1) in exact


@pytest.mark.since("2.1.104")
@pytest.mark.parametrize(
    ("hints", "rows"), [({}, 24_000), ({"maxResultSizeChars": 200_000}, 40_000)]
)
async def test_long_result_arrives_whole(model, every_cli, hints, rows):
    dump = tool("dump", annotations=hints)(lambda: "row " * rows + "END")
    assert "END" in (await sent(model, ToolCall("dump"), tools=[dump])).tool_results[0].text


@pytest.mark.since("2.0.65")
async def test_attachments_within_a_result(model, every_cli):
    report = tool("report")(lambda: {"chart": Image(PNG), "notes": Document(b"Sales rose.")})
    request = await sent(model, ToolCall("report"), tools=[report])
    assert "image/png" in request
    assert "Sales rose." in request.tool_results[0].text


async def test_pdf_is_passed_on_with_a_warning(model):
    report = tool("report")(lambda: Document(b"%PDF-1.4\n%%EOF"))
    with pytest.warns(UserWarning, match="report returned a PDF"):
        request = await sent(model, ToolCall("report"), tools=[report])
    assert ".pdf" in request.tool_results[0].text


@pytest.mark.since("2.0.65")
async def test_declared_attachments_reach_the_model(model, every_cli):
    pdf, linked = Document(b"%PDF-1.4\n%%EOF", title="Q3"), Image(f"{model.url}/chart.png")

    @tool
    def report() -> list[str | Image | Document]:
        return ["See these.", pdf, linked, Image(PNG)]

    request = await sent(model, ToolCall("report"), tools=[report])
    said, *attached = request.tool_results[0].content[:4]
    assert said["text"] == "See these."
    assert attached == [pdf._block, linked._block, Image(PNG)._block]


@pytest.mark.since("2.0.65")
async def test_argument_name_that_the_api_rejects(model, every_cli):
    search = tool("search", "Search.", {"properties": {"$top": {"type": "integer"}}})(print)
    if at_least(every_cli, "2.1.358"):
        expected = pytest.warns(UserWarning, match=r"search: the name '\$top'")
    else:
        expected = pytest.raises(OptionsValidationError, match=r"search: the name '\$top'")
    with expected:
        await sent(model, tools=[search])


async def test_tools_of_a_server_are_checked_too(model):
    server = MCPServer("s")

    @server.tool()
    def stock(größe: int) -> int:
        return 3

    server.tool("wordy", description="word " * 1000)(lambda: 1)
    with pytest.warns(UserWarning, match="mcp_servers.s") as caught:
        await sent(model, **hosting(server))
    dropped, cut = (str(warning.message) for warning in caught)
    assert "'größe'" in dropped and "wordy from 5000" in cut


@pytest.mark.since("2.1.104")
async def test_description_is_whole_up_to_the_length_that_is_warned_of(model, every_cli):
    limit = 4096 if at_least(every_cli, "2.1.358") else 2048
    fits, wordy = (tool("t", "END".rjust(n, "x"))(lambda: 1) for n in (limit, limit + 1))
    assert "xEND" in await sent(model, tools=[fits])
    with pytest.warns(UserWarning, match="cuts the description of the tool t"):
        assert "xEND" not in await sent(model, tools=[wordy])


async def test_server_that_cannot_start_is_named(model, every_cli, caplog):
    with pytest.warns(UserWarning, match="mcp_servers.lists"):
        await sent(model, mcp_servers={"lists": {"command": str(model.cwd / "absent")}})
    assert "mcp_servers.lists" in caplog.text


def desk_with(model, change):
    """The desk server, after a line of Python that changes its module, `desk`."""
    script = f"""
import json, runpy, sys, types
desk = types.SimpleNamespace(**runpy.run_path({DESK["args"][0]!r}))
for request in map(json.loads, sys.stdin):
    {change}
    if "id" in request:
        desk.send(id=request["id"], result=desk.answer(request["method"], request.get("params")))
"""
    return {"desk": {"command": sys.executable, "args": [str(save(model.cwd / "s.py", script))]}}


async def test_server_that_dies_during_a_turn_is_named_once(model, every_cli):
    servers = desk_with(model, "assert request['method'] != 'tools/call'")
    calls = ToolCall("whoami"), ToolCall("whoami")
    with pytest.warns(UserWarning, match="mcp_servers.desk: a call could not reach") as caught:
        await sent(model, *calls, mcp_servers=servers, allowed_tools=["mcp__desk"])
    assert len(caught) == 1


async def test_tool_that_the_cli_drops_from_an_external_server_is_named(model):
    schema = {"type": "object", "properties": {"$top": {"type": "integer"}}}
    servers = desk_with(model, f"desk.TOOLS[0]['inputSchema'] = {schema}")
    with pytest.warns(UserWarning, match=r"mcp_servers.desk: .* the tool whoami: .*\$top"):
        assert "mcp__desk__whoami" not in (await sent(model, mcp_servers=servers)).tools


@pytest.mark.since("2.0.65")
async def test_built_in_tool_that_this_cli_lacks_is_named(model, every_cli):
    lacking = "SlashCommand" if at_least(every_cli, "2.1.104") else "CronList"
    with pytest.warns(UserWarning, match=f"does not offer {lacking}") as caught:
        await sent(model, tools=["Read", "Task", "Write", lacking], disallowed_tools=["Write"])
    assert len(caught) == 1


async def test_warning_that_is_made_an_error_names_its_option(model):
    with pytest.raises(OptionsValidationError, match=r"mcp_servers\.lists"):
        await sent(model, mcp_servers={"lists": {"command": str(model.cwd / "absent")}})


async def test_file_that_the_cli_would_load(model):
    servers = {
        "a": {"type": "streamable-http", "url": f"{model.url}/mcp", "description": "Notes"},
        "b.example": {"command": "true", "disabled": False, "autoApprove": []},
    }
    (file := model.cwd / "servers.json").write_text(json.dumps({"mcpServers": servers}))
    async with Client(model.options(mcp_servers=file)) as client:
        assert [server.name for server in await client.mcp_server_status()] == list(servers)


async def test_question_tool_is_offered_or_named(model):
    asking = {"tools": ["AskUserQuestion"], "can_use_tool": lambda *_: PermissionResultAllow()}
    assert (await sent(model, **asking)).tools == ["AskUserQuestion"]
    with pytest.warns(UserWarning, match="does not offer AskUserQuestion"):
        await sent(model, tools=["AskUserQuestion"])


SKILL = "---\nname: review\ndescription: Reviews café menus\n---\nCheck it.\n"


async def test_skill_is_offered_however_its_yaml_is_laid_out(model, tmp_path):
    layouts = ["name:\n  review", "name: >-\n  review", '"name": review', "# Note\nname: review"]
    for number, layout in enumerate(layouts):
        (folder := tmp_path / str(number)).mkdir()
        text = SKILL.replace("name: review", f"{layout}{number}")
        (folder / "SKILL.md").write_text(text.replace("tion: ", "tion: |\n  "), "utf-8")
    request = await sent(model, skills=[tmp_path])
    assert all(f"local:review{number}: Reviews café menus" in request for number in range(4))


@pytest.mark.parametrize(
    ("data", "said"),
    [
        (SKILL.encode("utf-16"), "not UTF-8"),
        (SKILL.encode("cp1252"), "not UTF-8"),
        (f"\n{SKILL}".encode(), "does not start with front matter"),
        (SKILL.replace("\n", "\r").encode(), "does not start with front matter"),
        (SKILL.replace("description", "Description").encode(), "has no `description"),
        (SKILL.replace("tion: ", "tion:").encode(), "has no `description"),
        (SKILL.replace("café", "---").encode(), "reads no further"),
        (SKILL.replace("Reviews", '"Reviews').encode(), "never closed"),
        (SKILL.replace("café", "word " * 400).encode(), "cuts to 1536"),
    ],
    ids=range(9),
)
async def test_skill_that_the_cli_would_misread_is_named(model, tmp_path, data, said):
    (tmp_path / "SKILL.md").write_bytes(data)
    with pytest.raises(UserWarning, match=f"SKILL.md .*{said}"):
        await sent(model, skills=[tmp_path])


@pytest.mark.since("2.1.248")
async def test_skill_is_named_exactly_when_its_yaml_keeps_it_from_the_model(model, every_cli):
    endings = ["\n\ttabbed: 1", "\njust words", '\nopen: "quote', ": a colon", "\ntags: [a, b", ""]
    for number, ending in enumerate(endings):
        text = f"---\ndescription: Reviews menus{ending}\n---\n# Steps\nReviews menus\n"
        save(model.cwd / f"skills/s{number}/SKILL.md", text)
    with pytest.warns(UserWarning, match="not valid YAML") as caught:
        request = await sent(model, skills=[model.cwd / "skills"])
    warned = [any(f"/s{n}/" in str(each.message) for each in caught) for n in range(len(endings))]
    assert warned == [f"local:s{n}: Reviews" not in request for n in range(len(endings))]
    with pytest.raises(OptionsValidationError, match="not valid YAML"):
        await sent(model, skills=[model.cwd / "skills"])


async def test_long_description_of_a_skill_in_code_is_named(model):
    with pytest.raises(UserWarning, match="wordy has a description that the CLI cuts"):
        await sent(model, skills=[Skill(name="wordy", description="word " * 400, prompt="Go")])
