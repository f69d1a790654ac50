"""One process remembers a fact, and another uses it with a skill. Runs with no key."""

import subprocess
import sys
import tempfile
from pathlib import Path

from claude_agent import FileMemoryStore, Memory, Skill, sync
from claude_agent.testing import ModelRequest, ScriptedModel, ToolCall


def remember(path: Path) -> None:
    note = ToolCall("memory_write", {"name": "diet", "text": "The user is vegetarian."})
    with ScriptedModel([note, "I will remember."]) as model:
        memory = Memory(store=FileMemoryStore(path), write=True)
        options = model.options(tools=[], memory=memory)
        print(sync.query("I am vegetarian", options).result().result)


def answer(request: ModelRequest) -> str:
    dish = "Lentil soup" if "vegetarian" in request.system else "Steak"
    return f"{dish}, in 20 minutes." if "how long it takes" in request else f"{dish}."


def plan_dinner(path: Path) -> None:
    menu = Skill(name="menu", description="Plans a meal", prompt="Say how long it takes.")
    with ScriptedModel([ToolCall("Skill", {"skill": "local:menu"}), answer]) as model:
        memory = Memory(store=FileMemoryStore(path))
        options = model.options(tools=[], memory=memory, skills=[menu])
        print(sync.query("What is for dinner?", options).result().result)


if sys.argv[1:]:
    remember(Path(sys.argv[1]))
else:
    with tempfile.TemporaryDirectory() as folder:
        notes = Path(folder, "memory.json")
        subprocess.run([sys.executable, __file__, notes], check=True)
        plan_dinner(notes)
