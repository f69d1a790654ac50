"""What a verdict on a line of five commands costs. Prints Markdown, and exits with 1 on a miss."""

import sys
import tempfile
import time
from statistics import median

from claude_agent._rules import READ_ONLY_COMMANDS
from claude_agent._rules.rules import Rules

TARGET = 300e-6
RULES = Rules(
    allow=["Read(./**)", "Edit(./**)", "Bash(pytest:*)", *READ_ONLY_COMMANDS],
    ask=["Bash(git commit:*)"],
    deny=["Bash(git push:*)", "Bash(rm -rf:*)", "Edit(!./**)"],
)
LINES = {
    "Plain": "git status --short && git diff --stat && ls src{} && pytest -q | tail -n 20",
    "With cd, quotes and a redirection": (
        "cd src && git status --short | sort; pytest -q 2>&1 | grep -v 'a b' > out{}.txt"
    ),
}


def seconds_for(line, root):
    started = time.perf_counter()
    ruling = RULES.judge("Bash", {"command": line}, root=root)
    elapsed = time.perf_counter() - started
    assert ruling.decision == "allow", ruling
    return elapsed


def main():
    print(f"| Line of five commands | Median, µs (target {TARGET * 1e6:.0f}) |\n|---|---|")
    medians = []
    with tempfile.TemporaryDirectory() as root:
        for name, line in LINES.items():  # No line is judged twice.
            medians.append(median(seconds_for(line.format(n), root) for n in range(2000)))
            print(f"| {name} | {medians[-1] * 1e6:.0f} |")
    return int(max(medians) > TARGET)


if __name__ == "__main__":
    sys.exit(main())
