"""Writes the table of features in docs/backends.md: `python -m tests.contract.table`."""

import re
from collections import defaultdict

from tests.contract.features import GROUPS, NEVER_SEEN, has
from tests.support.manual import ROOT
from tests.support.programs import REAL

PAGE = ROOT / "docs/backends.md"
TABLE = re.compile(r"^\| Area \|.*\n(\|.*\n)*", re.M)


def table():
    """Within an area, the features that the same programs have share a row."""
    rows = [["Area", "Feature", *REAL.values()], ["---"] * (2 + len(REAL))]
    for area, features in GROUPS.items():
        alike = defaultdict(list)
        for name in (name for name in features if name not in NEVER_SEEN):
            alike[tuple(has(backend, name) for backend in REAL)].append(f"`{name}`")
        for marks in sorted(alike, key=lambda marks: (sum(marks), marks), reverse=True):
            rows.append([area, ", ".join(alike[marks]), *("yes" if m else "no" for m in marks)])
            area = ""
    return "".join(f"| {' | '.join(row)} |\n" for row in rows)


if __name__ == "__main__":
    PAGE.write_text(TABLE.sub(table(), PAGE.read_text()))
