"""Writes the fields of `Options` as a `TypedDict`, by which a checker reads `**changes`.

Python has no way to derive one from the other. `python -m tests.support.api` runs this too.
"""

import ast
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]
OPTIONS = ROOT / "claude_agent/_options/options.py"
KEYWORDS = OPTIONS.with_name("keywords.py")
HEAD = '''"""The fields of `Options` as keywords, for type checkers.

Do not edit this. `python -m tests.support.api` writes it from `options.py`.
"""

from typing import TypedDict
'''


class WithoutValidators(ast.NodeTransformer):
    def visit_Subscript(self, node):
        if ast.unparse(node.value) == "Annotated":
            return self.visit(node.slice.elts[0])
        return self.generic_visit(node)


def source():
    module = ast.parse(OPTIONS.read_text()).body
    imports = [node for node in module if isinstance(node, ast.Import | ast.ImportFrom)]
    imports = [node for node in imports if getattr(node, "module", None) != KEYWORDS.stem]
    # To import these from options.py, which imports the keywords, would make a circle.
    aliases = [n for n in module if isinstance(n, ast.Assign) and n.targets[0].id[0].isupper()]
    options = next(node for node in module if getattr(node, "name", None) == "Options")
    fields = [
        f"    {node.target.id}: {ast.unparse(WithoutValidators().visit(node.annotation))}"
        for node in options.body
        if isinstance(node, ast.AnnAssign) and not node.target.id.startswith("_")
    ]
    copied = map(ast.unparse, [*imports, *aliases])
    text = "\n".join([HEAD, *copied, "class OptionKeywords(TypedDict, total=False):", *fields])
    return ruff(ruff(text, "check", "--fix-only"), "format")


def ruff(text, *arguments):
    """Its fixes drop the imports that are not needed."""
    command = [sys.executable, "-m", "ruff", *arguments, "--quiet", f"--stdin-filename={KEYWORDS}"]
    return subprocess.check_output(command, input=text, text=True, cwd=ROOT)


def write():
    KEYWORDS.write_text(source())


if __name__ == "__main__":
    write()
