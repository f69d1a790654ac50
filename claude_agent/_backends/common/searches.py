"""The shared rules, with what a backend's own `Glob`, `Grep` and `Skill` need of them."""

from __future__ import annotations

import os

from ..._base.json import JsonObject
from ..._protocol.setup import Setup
from ..._rules.matching import grants_tool
from ..._rules.paths import Site
from .permissions import TOOLS, Permissions, Verdict

SEARCHES = ("Glob", "Grep")


class SearchPermissions(Permissions):
    _of_skills: SearchPermissions | None = None
    """Only the allow rules of the skills that this turn has loaded."""

    @classmethod
    def for_tools_of(cls, setup: Setup, tools: list[str]) -> SearchPermissions:
        permissions = cls.of(setup)
        permissions.narrowed = (*TOOLS, *tools)
        permissions._compile()
        return permissions

    def grant_for_turn(self, rules: list[str]) -> bool:
        """Raises for a malformed rule, and then grants none."""
        earlier = self._of_skills._rules["allow"] if self._of_skills else []
        self._of_skills = SearchPermissions(
            "default", {"allow": [*earlier, *rules]}, self._directories
        )
        return True

    def end_turn(self) -> None:
        self._of_skills = None

    def guarded(self, search: JsonObject) -> list[bool]:
        """For each file that a search has found, whether a rule keeps it from the model."""
        return [bool(self._rulings(search, places)) for places in search["places"]]

    def judge(self, call: JsonObject) -> Verdict:
        return super().judge(_as_search(call))

    def forbids(self, call: JsonObject) -> bool:
        return super().forbids(_as_search(call))

    def _objections(self, call: JsonObject) -> set[str]:
        if call["tool_name"] not in SEARCHES:
            return super()._objections(call)
        # A folder that holds guarded files leaves no doubt, since the search leaves them out.
        return (super()._objections(call) | self._rulings(call, call["places"])) - {"doubt"}

    def _rulings(self, search: JsonObject, paths: list[str]) -> set[str]:
        """What the rules about paths have against these."""
        tool, where = search["tool_name"], {"root": search["cwd"], "home": search["home"]}
        rulings = [self._guards.judge(tool, {"path": path}, **where) for path in set(paths)]
        return {one.decision or "doubt" for one in rulings if one.decision or not one.understood}

    def _allows(self, call: JsonObject, input: JsonObject, in_doubt: bool) -> bool:
        tool, site = call["tool_name"], Site(call["cwd"], None, call["home"])

        def is_granted(input: JsonObject) -> bool:
            ruling = self._grants.judge(tool, input, root=site.root, home=site.home)
            return ruling.decision == "allow"

        if self._of_skills is not None and self._of_skills._allows(call, input, in_doubt):
            return True
        if tool in SEARCHES:
            return grants_tool(self._names["allow"], tool) or all(
                is_granted({"path": path}) or self._allows_file("Read", path, site)
                for path in call["places"]
            )
        return (tool == "Skill" and is_granted(input)) or super()._allows(call, input, in_doubt)


def _as_search(call: JsonObject) -> JsonObject:
    """A search stays within its `path`, whatever its pattern, so only that is judged."""
    if call["tool_name"] not in SEARCHES:
        return call
    path = call["input"]["path"]
    real = call.get("real") or os.path.realpath(path)
    return call | {"input": {"path": path}, "places": [path, real], "real": None}
