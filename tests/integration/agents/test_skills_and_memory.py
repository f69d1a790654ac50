"""Skills and long-term memory, on the real CLI."""

import subprocess
import sys
import tempfile

import pytest

from claude_agent import FileMemoryStore, Memory, OptionsValidationError, Skill, query
from claude_agent.testing import ToolCall

REMEMBER = """
import sys
from claude_agent import FileMemoryStore, Memory, sync
from claude_agent.testing import ScriptedModel, ToolCall

note = ToolCall("memory_write", {"name": "drink", "text": "Takes tea, with no milk."})
with ScriptedModel([note, "Noted."]) as model:
    memory = Memory(store=FileMemoryStore(sys.argv[1]), write=True)
    sync.query("Remember how I take my tea", model.options(memory=memory)).result()
    assert "Bash" in model.requests[0].tools
"""


def memory_tools(request):
    return {name.removeprefix("mcp__local__") for name in request.tools if "memory_" in name}


async def test_fact_from_one_process_reaches_the_model_in_another(model, tmp_path):
    path = tmp_path / "memory.json"
    subprocess.run([sys.executable, "-c", REMEMBER, path], check=True)
    model.add("Tea.")
    memory = Memory(store=FileMemoryStore(path))
    options = model.options(memory=memory, append_system_prompt="Be brief.")
    await query("What do I drink?", options).result()

    [request] = model.requests
    assert "Takes tea, with no milk." in request.system
    assert "Be brief." in request.system
    assert memory_tools(request) == set()


async def test_read_tool_gives_what_the_summary_leaves_out(model, tmp_path):
    store = FileMemoryStore(tmp_path / "memory.json")
    await store.write("plan", "a" * 500 + " THE END")
    reads = [ToolCall("memory_read", given) for given in ({"name": "plan"}, {"name": "plna"}, {})]
    model.add(*reads, "Done.")
    memory = Memory(store=store, read=True, summary_chars=300)
    await query("Hi", model.options(tools=[], memory=memory)).result()

    assert memory_tools(model.requests[0]) == {"memory_read"}
    assert "THE END" not in model.requests[0].system
    whole, misspelt, names = (request.tool_results[0] for request in model.requests[1:])
    assert "THE END" in whole.text
    assert misspelt.is_error
    assert "did you mean 'plan'" in misspelt.text
    assert '["plan"]' in names.text


async def test_write_tools_can_forget(model, tmp_path):
    store = FileMemoryStore(tmp_path / "memory.json")
    await store.write("old", "Wrong.")
    model.add(ToolCall("memory_delete", {"name": "old"}), "Done.")
    await query("Forget", model.options(tools=[], memory=Memory(store=store, write=True))).result()

    assert memory_tools(model.requests[0]) == {"memory_write", "memory_delete"}
    assert await store.load() == {}


async def test_resumed_session_sees_the_notes_as_they_are_now(model, tmp_path):
    notes = FileMemoryStore(tmp_path / "memory.json")
    await notes.write("city", "Lives in Oslo.")
    model.add(ToolCall("memory_write", {"name": "city", "text": "Moved."}), "Noted.", "Hello.")
    options = model.options(tools=[], memory=Memory(store=notes, write=True))
    first = await query("I have moved", options).result()
    await query("Hi", options.replace(resume=first.session_id)).result()

    assert "Oslo" in model.requests[0].system
    assert "Moved." in model.requests[-1].system
    assert "Oslo" not in model.requests[-1].system


async def test_memory_tools_do_not_displace_a_server_named_local(model, tmp_path):
    memory = Memory(store=FileMemoryStore(tmp_path / "memory.json"), read=True)
    with pytest.raises(OptionsValidationError, match="mcp_servers"):
        model.options(memory=memory, mcp_servers={"local": {"command": "true"}})


async def test_skills_from_code_and_folders_are_loaded_and_used(model, tmp_path, monkeypatch):
    (scratch := tmp_path / "tmp").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(scratch))
    (folder := tmp_path / "catalog" / "prose" / "haiku").mkdir(parents=True)
    as_windows_saves_it = "\ufeff---\r\ndescription: Writes a haiku\r\n---\r\nCount syllables.\r\n"
    (folder / "SKILL.md").write_bytes(as_windows_saves_it.encode())
    review = Skill(
        name="review",
        description='Reviews code --- "strictly": yes',
        prompt="Check $ARGUMENTS for injection.",
        allowed_tools=["Write"],
    )
    report = model.cwd / "report.txt"
    model.add(
        ToolCall("Skill", {"skill": "local:review", "args": "app.py"}),
        ToolCall("Write", {"file_path": str(report), "content": "Clean."}),
        ToolCall("Skill", {"skill": "local:haiku"}),
        "Done.",
    )
    options = model.options(tools=["Write"], skills=[review, tmp_path / "catalog"])
    await query("Review app.py", options).result()

    first, *_, last = model.requests
    assert 'local:review: Reviews code --- "strictly": yes' in first
    assert "local:haiku: Writes a haiku" in first
    assert "for injection" not in first
    assert "Check app.py for injection." in last
    assert "Count syllables." in last
    assert report.read_text() == "Clean."
    assert list(scratch.iterdir()) == []
    assert (folder / "SKILL.md").exists()


async def test_folder_goes_by_the_name_that_the_cli_gives_it(model, tmp_path):
    fronts = {"v1.2 (old)": "", "a": "name: plain # Note\n", "b": 'name: "In quotes"\n'}
    for folder, front in fronts.items():
        (tmp_path / folder).mkdir()
        text = f"---\n{front}description: A skill\n---\nname: body\nText of {folder}.\n"
        (tmp_path / folder / "SKILL.md").write_text(text, newline="\r\n")
    names = ["v1-2--old-", "plain", "In-quotes"]
    model.add([ToolCall("Skill", {"skill": f"local:{name}"}) for name in names], "Done.")
    await query("Hi", model.options(tools=[], skills=[tmp_path])).result()
    assert [folder for folder in fronts if f"Text of {folder}." not in model.requests[-1]] == []


async def test_missing_folder_and_clashing_names_are_refused(model, tmp_path):
    twins = [Skill(name="same", description="One", prompt=text) for text in ("A", "B")]
    for skills, said in [([tmp_path / "nowhere"], "SKILL.md"), (twins, "two skills are named")]:
        with pytest.raises(OptionsValidationError, match=said):
            await query("Hi", model.options(skills=skills)).result()
