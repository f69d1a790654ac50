"""Hands the CLI skills that are defined in code or kept in folders, as one private plugin.

A CLI that has no plugins gets the `Path` of each skill's folder in `skills` instead. The folder has
the skill's name, and the model is to know it as `local:<name>`.
"""

from __future__ import annotations

import os
import re
import shutil
import tempfile
import textwrap
from collections.abc import Iterator
from pathlib import Path

from .._base.calls import call
from .._base.cautions import warn, warn_of_option
from .._base.errors import OptionsValidationError, invalid
from .._base.json import listing, mapping
from .._base.text import printable, read_text
from .._options.options import Options
from .._options.skills import Skill
from .._options.values import ToolsPreset
from .._protocol.feature import Feature, Host, TurnView
from .._protocol.reports import Ready, Report

_PLUGIN = "local"
_FILE = "SKILL.md"
_FRONT_MATTER = re.compile(r"---\s*\n(.*?)---", re.S)
_QUOTED = re.compile(r"""(["'])(.*)\1(?:\s+#.*)?""")
_LONGEST_DESCRIPTION = 1536
"""The CLI shows the model no more of one."""


class SkillsFeature(Feature):
    option = "skills"

    def __init__(self) -> None:
        self._scratch: Path | None = None
        self._unconfirmed: dict[str, tuple[Path, str]] = {}
        """The file and text of each skill that looks right, by the name of its command."""

    async def open(self, host: Host, options: Options) -> Options:
        given = options.skills or ()
        names = [skill for skill in given if isinstance(skill, str)]
        offered: list[str | Path] = [*names]
        if own := [skill for skill in given if not isinstance(skill, str)]:
            found = await call(_by_name, own)
            self._host, self._unconfirmed = host, await call(_sound_files, found)
            self._scratch = Path(tempfile.mkdtemp(prefix="claude-agent-skills-"))
            plugin = self._scratch / _PLUGIN
            _write(found, plugin / "skills")
            names += [f"{_PLUGIN}:{name}" for name in found]
            if "plugins" in host.backend.capabilities_of(None):
                options, offered = options._with(plugins=(*options.plugins, plugin)), [*names]
            else:
                offered += (plugin / "skills" / name for name in found)
        tools = options.tools
        if isinstance(tools, tuple) and "Skill" not in tools and ToolsPreset() not in tools:
            tools = (*tools, "Skill")
        approved = (*options.allowed_tools, *(f"Skill({name})" for name in names))
        return options._with(skills=tuple(offered), tools=tools, allowed_tools=approved)

    def observe(self, report: Report, turn: TurnView | None) -> None:
        """The CLI mends some bad YAML and not other, so only it can tell which it has read."""
        if not isinstance(report, Ready):
            return
        for command in map(mapping, listing(report.info.get("commands"))):
            skill = self._unconfirmed.pop(str(command.get("name")), None)
            if skill and _is_from_body(str(command.get("description")), skill[1]):
                fault = "has front matter that is not valid YAML, so the model is not offered it"
                try:
                    warn_of_option("skills", f"{skill[0]} {fault}")
                except OptionsValidationError as error:
                    self._host.fail(error)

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
            if isinstance(skill, Path):
                if fault := _fault_in(skill / _FILE):
                    warn(f"skills: {skill / _FILE} {fault}.")
            elif fault := _fault_in_length(skill.description):
                warn(f"skills: {name} {fault}.")
    return found


def _sound_files(skills: dict[str, Skill | Path]) -> dict[str, tuple[Path, str]]:
    files = {name: skill / _FILE for name, skill in skills.items() if isinstance(skill, Path)}
    sound = ((name, file) for name, file in files.items() if _fault_in(file) is None)
    return {f"{_PLUGIN}:{name}": (file, _read(file)) for name, file in sound}


def _is_from_body(shown: str, text: str) -> bool:
    """A CLI that cannot parse the front matter describes the skill by the start of its body."""
    front = _FRONT_MATTER.match(text)
    if front is None or not _field(front[1], "description"):
        return False
    start = " ".join(shown.removeprefix(f"({_PLUGIN}) ").removesuffix("...").split())
    body = " ".join(text[front.end() :].split())
    return start in body and not _unquoted(_field(front[1], "description")).startswith(start)


def _name_of(folder: Path) -> str:
    """What the CLI calls the skill in a folder."""
    front = _FRONT_MATTER.match(_read(folder / _FILE))
    name = _unquoted(_field(front[1], "name")) if front else ""
    return re.sub(r"[^A-Za-z0-9_-]", "-", name or folder.name)


def _fault_in(file: Path) -> str | None:
    """Why the model would not be offered this skill as it was written. The CLI does not say."""
    text = _read(file)
    try:
        is_utf8 = "\0" not in file.read_bytes().decode()
    except UnicodeDecodeError:
        is_utf8 = False
    if not is_utf8:
        return "is not UTF-8, so the CLI misreads it. Save it as UTF-8"
    hidden = "so the model is not offered the skill"
    if not (front := _FRONT_MATTER.match(text)):
        return f"does not start with front matter between two lines of ---, {hidden}"
    fields = front[1]
    if _unquoted(_field(fields, "disable-model-invocation")) == "true":
        return None
    if fields.rpartition("\n")[2].strip() and _field(fields, "description"):
        return "has --- within its front matter, and the CLI reads no further"
    description = _field(fields, "description") or _field(fields, "when_to_use")
    if not _unquoted(description):
        return f"has no `description: ...` in its front matter, {hidden}"
    if description[0] in "\"'" and description.count(description[0]) == 1:
        return f"has a description whose quote is never closed, {hidden}"
    if description[0] + description[-1] in ("[]", "{}"):
        return f"has a description that is not text, {hidden}. Put it in quotes"
    return _fault_in_length(_unquoted(description))


def _fault_in_length(description: str) -> str | None:
    if len(description) <= _LONGEST_DESCRIPTION:
        return None
    return f"has a description that the CLI cuts to {_LONGEST_DESCRIPTION} characters. Shorten it"


def _read(file: Path) -> str:
    return read_text(file, "skills", errors="replace").replace("\r\n", "\n")


def _field(front_matter: str, key: str) -> str:
    """A top-level value of the YAML, as one line. It may go on over indented lines."""
    pattern = rf"""^(["']?){key}\1 *:(?=\s)(?: +[>|][+-]?(?=\s))?(.*(?:\n+[ \t].*)*)"""
    found = re.search(pattern, textwrap.dedent(front_matter), re.M)
    lines = (line.strip() for line in found[2].splitlines()) if found else ()
    return " ".join(line for line in lines if line and not line.startswith("#"))


def _unquoted(value: str) -> str:
    quoted = _QUOTED.fullmatch(value)
    return quoted[2] if quoted else re.sub(r"\s#.*", "", value).strip()


def _folders_in(root: Path) -> Iterator[Path]:
    seen = set()
    for folder, inner, files in os.walk(root, followlinks=True):
        real = os.path.realpath(folder)
        inner[:] = [] if real in seen or _FILE in files else sorted(inner)
        if _FILE in files and real not in seen:
            yield Path(folder)
        elif _FILE not in files:
            for file in files:
                if file.lower() == _FILE.lower():
                    warn(f"skills: {Path(folder, file)} is not loaded. Rename it to {_FILE}.")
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
