"""The session functions, on generated transcripts and arguments, for files and for stores."""

import asyncio
import dataclasses
import inspect
import json
import os
import random
import re
import sys
import uuid
from pathlib import Path

import claude_agent_sdk as sdk

PROMPTS = [
    "hello",
    "  two\nlines  and spaces ",
    "long " * 60,
    "<command-name>/review</command-name>\n<command-args>12</command-args>",
    "<local-command-stdout>ok</local-command-stdout>",
    "[Request interrupted by user]",
    "<ide_selection>x</ide_selection>",
    [{"type": "text", "text": " "}, {"type": "text", "text": "in blocks é"}],
]
LABELS = [
    {"type": "custom-title", "customTitle": "Named"},
    {"type": "ai-title", "aiTitle": "Guessed"},
    {"type": "last-prompt", "lastPrompt": "latest"},
    {"type": "summary", "summary": "In short"},
    {"type": "tag", "tag": "kept"},
    {"type": "tag", "tag": ""},
]
NUMBERS = {"limit": [None, 0, 1, 2, 99, -1], "offset": [0, 0, 1, 99, -1, -2]}
TEXTS = ["New", "  padded ", "", " ", "a\u200bb \uff21", "\u200b", "two\nlines"]
UNKNOWN = "00000000-0000-4000-8000-000000000000"
ON_FILES = {
    "list_sessions": "limit offset",
    "get_session_info": "session_id",
    "get_session_messages": "session_id limit offset",
    "list_subagents": "session_id",
    "get_subagent_messages": "session_id agent_id limit offset",
    "rename_session": "session_id title",
    "tag_session": "session_id tag",
    "fork_session": "session_id up_to_message_id title",
    "delete_session": "session_id",
}


def new_id(draw):
    return str(uuid.UUID(int=draw.getrandbits(128), version=4))


def transcript(draw, session, cwd, **more):
    entries, parent = [], None

    def add(kind, **fields):
        nonlocal parent
        stamp = f"2026-01-01T00:00:{len(entries):02}.000Z"
        known = {"sessionId": session, "cwd": cwd, "gitBranch": "main", "timestamp": stamp}
        links = {"parentUuid": parent, "uuid": new_id(draw)}
        entries.append({"type": kind} | known | links | more | fields)
        parent = links["uuid"]

    for _ in range(draw.randint(1, 3)):
        add("user", message={"role": "user", "content": draw.choice(PROMPTS)})
        if not more and draw.random() < 0.2:
            add("user", message={"role": "user", "content": "a note"}, isMeta=True)
        before = parent
        for _ in range(draw.choice([1, 1, 2])):  # A second reply is a branch.
            parent = before
            add("assistant", message={"id": new_id(draw), "content": "a reply"})
        if draw.random() < 0.2:
            add("system", subtype="compact_boundary", parentUuid=None, logicalParentUuid=parent)
            add("user", message={"content": "So far"}, isCompactSummary=True)
        if draw.random() < 0.4:
            entries.append(draw.choice(LABELS) | {"sessionId": session})
    return entries


def save(path, entries):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(json.dumps(each, separators=(",", ":")) + "\n" for each in entries))


def plain(value):
    if isinstance(value, sdk.SDKSessionInfo):  # A change adds bytes and moments of its own.
        timed = {"last_modified": value.last_modified > 0, "file_size": bool(value.file_size)}
        return list((vars(value) | timed | {"created_at": bool(value.created_at)}).values())
    if dataclasses.is_dataclass(value):
        return list(vars(value).values())
    return [plain(item) for item in value] if isinstance(value, list) else value


async def outcome(store, name, **arguments):
    if store is not None:
        name += "_from_store" if name.startswith(("get", "list")) else "_via_store"
        arguments["session_store"] = store
    try:
        value = getattr(sdk, name)(**arguments)
        return await value if inspect.isawaitable(value) else value
    except (ValueError, FileNotFoundError) as error:
        return "ValueError" if isinstance(error, ValueError) else "FileNotFoundError"


async def scenario(seed):
    draw, cwd = random.Random(seed), str(Path(f"p{seed}").absolute())
    Path(cwd).mkdir()
    os.chdir(cwd)
    os.environ["CLAUDE_CONFIG_DIR"] = f"{cwd}/config"
    folder = Path(cwd, "config", "projects", sdk.project_key_for_directory(cwd))
    sessions, ids, store = [new_id(draw) for _ in range(3)], [], sdk.InMemorySessionStore()
    for at, session in enumerate(sessions):
        save(path := folder / f"{session}.jsonl", entries := transcript(draw, session, cwd))
        os.utime(path, (at + 1, at + 1))
        ids += [entry["uuid"] for entry in entries if "uuid" in entry][1:3]
        agent = folder / session / draw.choice(["subagents", "subagents/deep"]) / "agent-a1.jsonl"
        save(agent, transcript(draw, session, cwd, isSidechain=True))
        save(agent.with_suffix(".meta.json"), [{"toolUseId": "call"}])
        await sdk.import_session_to_store(session, store, batch_size=draw.choice([-1, 0, 2, 500]))
    key = {"project_key": folder.name, "session_id": sessions[0]}
    seen = {"fold": sdk.fold_session_summary(None, key, await store.load(key))}

    def with_only(*methods):
        names = ("append", "load", "delete", "list_subkeys", *methods)
        return type("Store", (), {name: staticmethod(getattr(store, name)) for name in names})()

    place = [None, store, None, with_only("list_sessions"), with_only("list_session_summaries")]
    place = place[seed % 5]
    choices = NUMBERS | {
        "session_id": [*sessions, *sessions, UNKNOWN, "", "../x", "no-uuid"],
        "agent_id": ["a1", "a1", "a1", "", "b", "../a"],
        "title": TEXTS,
        "tag": [None, *TEXTS],
        "up_to_message_id": [None, None, None, "", "x", *ids],
        "directory": [None, "", ".", cwd, f"{cwd}/", "elsewhere"],
    }
    for step, name in enumerate(sorted(draw.choices([*ON_FILES], k=9), key=[*ON_FILES].index)):
        given = {key: draw.choice(choices[key]) for key in (*ON_FILES[name].split(), "directory")}
        result = await outcome(place, name, **given)
        if isinstance(result, sdk.ForkSessionResult):
            given["session_id"], result = result.session_id, "forked"
        if not name.startswith(("get", "list")):
            about = {key: given[key] for key in ("session_id", "directory")}
            reads = ("get_session_info", "get_session_messages", "list_subagents")
            result = [result, *[await outcome(place, read, **about) for read in reads]]
        seen[f"{step} {name}"] = [given, plain(result)]
    os.chdir("..")
    return seen, cwd


async def main(count):
    seen = {}
    for seed in range(count):
        steps, cwd = await scenario(seed)
        for step, value in steps.items():
            # Each uuid becomes its place in the order of appearance, since a fork's are random.
            text = json.dumps(value).replace(cwd, "CWD")
            for at, found in enumerate(dict.fromkeys(re.findall(r"\w{8}-[\w-]{27}", text))):
                text = text.replace(found, f"#{at}")
            seen[f"{seed} {step}"] = json.loads(text)
    return seen


print(json.dumps(asyncio.run(main(int(sys.argv[1]) if sys.argv[1:] else 10))))
