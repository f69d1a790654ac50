"""Hands the CLI skills that are defined in code or kept in folders, as one private plugin."""

from __future__ import annotations

import os
import re
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path

from .._base.calls import call
from .._base.errors import invalid
from .._base.text import printable, read_text
from .._options.options import Options
from .._options.skills import Skill
from .._options.values import ToolsPreset
from .._protocol.feature import Feature, Host

_PLUGIN = "local"
_FILE = "SKILL.md"
_FRONT_MATTER = re.compile(r"---\s*\n(.*?)---", re.S)
_NAME = re.compile(r"""^name:[ \t]*(["']?)([^\s#].*?)\1(?:[ \t]+#.*)?[ \t]*$""", re.M)


class SkillsFeature(Feature):
    option = "skills"

    def __init__(self) -> None:
        self._scratch: Path | None = None

    async def open(self, host: Host, options: Options) -> Options:
        given = options.skills or ()
        names = [skill for skill in given if isinstance(skill, str)]
        if own := [skill for skill in given if not isinstance(skill, str)]:
            found = await call(_by_name, own)
            self._scratch = Path(tempfile.mkdtemp(prefix="claude-agent-skills-"))
            plugin = self._scratch / _PLUGIN
            _write(found, plugin / "skills")
            names += [f"{_PLUGIN}:{name}" for name in found]
            options = options._with(plugins=(*options.plugins, plugin))
        tools = options.tools
        if isinstance(tools, tuple) and "Skill" not in tools and ToolsPreset() not in tools:
            tools = (*tools, "Skill")
        approved = (*options.allowed_tools, *(f"Skill({name})" for name in names))
        return options._with(skills=tuple(names), tools=tools, allowed_tools=approved)

    async def aclose(self) -> None:
        if self._scratch is not None:
            shutil.rmtree(self._scratch, ignore_errors=True)


def _by_name(given: list[Skill | Path]) -> dict[str, Skill | Path]:
    found: dict[str, Skill | Path] = {}
    for item in given:
        skills = [item] if isinstance(item, Skill) else list(_folders_in(item))
        if not skills:
            raise invalid("skills", f"{item} is not a folder with a {_FILE} in it or below it")
        for skill in skills:
            name = skill.name if isinstance(skill, Skill) else _name_of(skill)
            if found.setdefault(name, skill) != skill:
                raise invalid("skills", f"two skills are named {name!r}; rename one")
    return found


def _name_of(folder: Path) -> str:
    """What the CLI calls the skill in a folder."""
    text = read_text(folder / _FILE, "skills", errors="replace").replace("\r\n", "\n")
    named = (front := _FRONT_MATTER.match(text)) and _NAME.search(front[1])
    return re.sub(r"[^A-Za-z0-9_-]", "-", named[2] if named else folder.name)


def _folders_in(root: Path) -> Iterator[Path]:
    seen = set()
    for folder, inner, files in os.walk(root, followlinks=True):
        real = os.path.realpath(folder)
        inner[:] = [] if real in seen or _FILE in files else sorted(inner)
        if _FILE in files and real not in seen:
            yield Path(folder)
        seen.add(real)


def _write(skills: dict[str, Skill | Path], target: Path) -> None:
    target.mkdir(parents=True)
    for name, skill in skills.items():
        if isinstance(skill, Skill):
            (target / name).mkdir()
            (target / name / _FILE).write_text(printable(skill._to_markdown()), "utf-8")
        else:
            try:
                (target / name).symlink_to(skill, target_is_directory=True)
            except OSError:  # Windows lets few users make links.
                shutil.copytree(skill, target / name)
