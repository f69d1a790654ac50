"""Skills. Codex finds them and reads their front matter, and our `Skill` tool hands them out."""

from __future__ import annotations

import os
import re
from pathlib import Path

from ..._base.cautions import warn_of_option
from ..._base.errors import invalid
from ..._base.json import JsonObject
from ..._options.options import Options
from . import files
from .rpc import Call, Refused, Steps, rows

_FRONT_MATTER = re.compile(r"\A\s*---\s*\n(.*?)\n---\s*", re.DOTALL)
_NOT_ACTED_ON = re.compile(r"^(allowed-tools|disable-model-invocation)\s*:|(?<!\S)!`", re.MULTILINE)


def registering(options: Options) -> list[Call]:
    """The calls that make Codex list the caller's own skills. It saves nothing of them."""
    roots = sorted({str(folder.parent) for folder in _folders(options)})
    return [("skills/extraRoots/set", {"extraRoots": roots})] if roots else []


def on_offer(options: Options, listed: JsonObject) -> dict[str, JsonObject]:
    """`listed` is the result of `skills/list`."""
    own = {os.path.realpath(folder / "SKILL.md"): folder for folder in _folders(options)}
    # Codex finds a project's skills whether or not it trusts the project.
    is_trusted = "project" in options.setting_sources
    skills = {}
    for skill in _all_in(listed):
        may_be_used = skill["enabled"] and (is_trusted or skill["scope"] != "repo")
        if folder := own.pop(skill["path"], None):
            skills[f"local:{folder.name}"] = skill
        elif may_be_used and (options.skills is None or skill["name"] in options.skills):
            skills[skill["name"]] = skill
    for path in own:
        warn_of_option("skills", f"Codex cannot read {path}, so the model is not offered it")
    for name in options.skills or ():
        if isinstance(name, str) and name not in skills:
            raise invalid("skills", f"Codex has no skill named {name}")
    return skills


def all_turned_off(listed: JsonObject) -> list[JsonObject]:
    """The value of `skills.config`. Otherwise `$name` in a prompt would load one, past the gate."""
    return [{"path": skill["path"], "enabled": False} for skill in _all_in(listed)]


def described(skills: dict[str, JsonObject]) -> str:
    return "".join(f"\n- {name}: {skill['description']}" for name, skill in skills.items())


def load(options: Options, skills: dict[str, JsonObject], input: JsonObject) -> Steps[str]:
    """What the model is to read. Raises `Refused`."""
    if (skill := skills.get(input["skill"])) is None:
        raise Refused(f"There is no skill named {input['skill']}.")
    written = (yield from files.read(options, skill["path"])).decode("utf-8-sig", "replace")
    for what in dict.fromkeys(key or "shell command" for key in _NOT_ACTED_ON.findall(written)):
        warn_of_option("skills", f"on Codex, the {what} of {input['skill']} has no effect")
    body, args = _FRONT_MATTER.sub("", written), input.get("args") or ""
    parts = [f"The skill's files are in {os.path.dirname(skill['path'])}"]
    parts.append(body.replace("$ARGUMENTS", args))
    if args and "$ARGUMENTS" not in body:
        parts.append(f"Arguments: {args}")
    return "\n\n".join(parts)


def _folders(options: Options) -> list[Path]:
    return [skill for skill in options.skills or () if isinstance(skill, Path)]


def _all_in(listed: JsonObject) -> list[JsonObject]:
    return [skill for place in rows(listed) for skill in rows(place, "skills")]
