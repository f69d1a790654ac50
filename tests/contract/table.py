"""Writes the tables of features in docs/backends.md: `python -m tests.contract.table`."""

import re
from collections import defaultdict

from tests.contract.features import FEATURES, GROUPS, NEVER_SEEN, has
from tests.support.manual import ROOT
from tests.support.programs import REAL

PAGE = ROOT / "docs/backends.md"
NOT_RUN = {"pig": "pig", "puku": "puku-cli"}


def of_the_real_programs():
    """Within an area, the features that the same programs have share a row."""
    rows = [["Area", "Feature", *REAL.values()], ["---"] * (2 + len(REAL))]
    for area, features in GROUPS.items():
        alike = defaultdict(list)
        for name in (name for name in features if name not in NEVER_SEEN):
            alike[tuple(has(backend, name) for backend in REAL)].append(f"`{name}`")
        for marks in sorted(alike, key=lambda marks: (sum(marks), marks), reverse=True):
            rows.append([area, ", ".join(alike[marks]), *("yes" if m else "no" for m in marks)])
            area = ""
    return rows


def of_the_others():
    rows = [["Not run", "Features"], ["---", "---"]]
    for backend, program in NOT_RUN.items():
        rows.append([program, ", ".join(f"`{name}`" for name in FEATURES if has(backend, name))])
    return rows


def updated(page):
    """Each table replaces the one that has the same first heading."""
    for rows in (of_the_real_programs(), of_the_others()):
        table = "".join(f"| {' | '.join(row)} |\n" for row in rows)
        page, count = re.subn(rf"^\| {rows[0][0]} \|.*\n(\|.*\n)*", table, page, flags=re.M)
        assert count == 1, f"The page needs one table headed {rows[0][0]}."
    return page


if __name__ == "__main__":
    PAGE.write_text(updated(PAGE.read_text()))
