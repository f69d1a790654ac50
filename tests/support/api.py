"""Reads the public API from its source, and writes the snapshot and the reference from that.

Run `python -m tests.support.api` to bring both up to date, and the keywords of `Options.replace`.
"""

import ast
import copy
import importlib
import inspect
import re
import sys
import textwrap
from functools import cache
from pathlib import Path
from typing import Protocol

from tests.support import option_keywords

ROOT = Path(__file__).parents[2]
SNAPSHOT = ROOT / "tests/unit/public_api.txt"
REFERENCE = ROOT / "docs/reference.md"
DOCUMENTED = (
    "",
    ".sync",
    ".events",
    ".hooks",
    ".notices",
    ".stores",
    ".testing",
    ".temporal",
    ".web",
)
FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)
MADE_BY_THE_SDK = ("Turn", "Batch", "Tool", "Given")
"""Classes whose `__init__` is no part of the API. That of `Given` takes the fields by name."""
ADDED_KEYWORDS = (
    "checkpoint", "context", "holder", "key", "ordered", "retries", "separator", "store", "strict",
)  # fmt: skip
"""Keywords that released functions have gained. In the snapshot each has a line of its own, so
that the line of a released signature never changes."""
SHORTHAND = {
    "Content": "claude_agent._types.prompts",
    "Prompt": "claude_agent._types.prompts",
    "Part": "claude_agent.testing._script",
}
"""Unions that are too long to repeat in each signature. The reference defines them at its top."""
RECEIVED_ONLY = {
    "Issue": "claude_agent._base.errors",
    "PermissionDenial": "claude_agent._types.result",
    "QuestionOption": "claude_agent._types.interaction",
    "RateLimitInfo": "claude_agent._types.messages",
    "SdkMcpServer": "claude_agent._tools.server",
    "SettingsSource": "claude_agent._backends.claude.settings",
    "Tokens": "claude_agent._types.result",
}
"""Classes that are not exported, but whose instances reach the user."""
PLAIN_NAMES = {
    "Reviewer": "Agent",
    "StrictBool": "bool",
    "StrictInt": "int",
}
"""Types that are not aliases, and what a user should take each for."""
PREFACE = """# API reference

Every public name, made from the source by `python -m tests.support.api`. Whatever is not here is
private. `claude_agent.__version__` is the version of the package.

A class that lists fields and no constructor takes them by keyword, or is only ever handed to you.
`OutputT` is your `output_type`. The signatures abbreviate three unions, which you cannot import:
"""
OPTIONS_NOTE = "[Options](options.md) describes each field."
COMPAT_NOTE = """These are the names of the official SDK, with the same meaning.
[Migrating](migrating.md) describes the differences, and `install()`, which makes
`import claude_agent_sdk` give this module.
"""


@cache
def source_of(module):
    return ast.parse(inspect.getsource(importlib.import_module(module))).body


@cache
def home_of(value):
    """The module that defines a value. A public class reports the one that exports it."""
    for name, module in list(sys.modules.items()) if inspect.isclass(value) else ():
        if name.startswith("claude_agent") and vars(module).get(value.__name__) is value:
            classes = (node for node in source_of(name) if isinstance(node, ast.ClassDef))
            if any(node.name == value.__name__ for node in classes):
                return name
    return value.__module__


@cache
def nodes_of(value):
    """The statements that define a class or a function: its overloads, if it has any."""
    body = source_of(home_of(value))
    return overloads_first([n for n in body if getattr(n, "name", None) == value.__name__])


def overloads_first(nodes):
    return [node for node in nodes if "overload" in decorators(node)] or nodes[:1]


def decorators(node):
    return [ast.unparse(decorator) for decorator in node.decorator_list]


def ours(value):
    kind = inspect.isclass(value) or inspect.isfunction(value)
    return kind and value.__module__.startswith("claude_agent") and nodes_of(value)


@cache
def definition_of(name, module):
    """Follow imports to the assignment of a name. Return (node, docstring, module), or None."""
    body = source_of(module)
    for node, following in zip(body, [*body[1:], None], strict=True):
        if isinstance(node, ast.Assign) and ast.unparse(node.targets[0]) == name:
            return node.value, text_of(following), module
    for node in (node for statement in body for node in ast.walk(statement)):
        for alias in node.names if isinstance(node, ast.ImportFrom) and node.level else ():
            if name == (alias.asname or alias.name):
                relative = "." * node.level + (node.module or "")
                origin = importlib.import_module(relative, sys.modules[module].__package__)
                return definition_of(alias.name, origin.__name__)
    return None


class SpeltOut(ast.NodeTransformer):
    """Replaces each private alias or constant with what it stands for, and drops validators."""

    def __init__(self, module):
        self.module = module

    def visit_Subscript(self, node):
        if ast.unparse(node.value) in ("Annotated", "SerializeAsAny"):
            return self.visit(getattr(node.slice, "elts", [node.slice])[0])
        return self.generic_visit(node)

    def visit_arg(self, node):
        if node.annotation and "OptionKeywords" in ast.unparse(node.annotation):
            node.annotation = ast.Name("Any")  # These are the fields of `Options`.
        return self.generic_visit(node)

    def visit_Name(self, node):
        if node.id in PLAIN_NAMES:
            return ast.Name(PLAIN_NAMES[node.id])
        if node.id in SHORTHAND or node.id in public_aliases():
            return node
        value, _, module = definition_of(node.id, self.module) or (None, "", "")
        if value is None or isinstance(value, ast.Call):  # A call makes a type variable.
            return node
        return spelt_out(value, module)

    def visit_BinOp(self, node):
        if not isinstance(node.op, ast.BitOr):
            return node
        # Parsed again, so that a union within a union gets no parentheses.
        sides = (ast.unparse(self.visit(side)) for side in (node.left, node.right))
        return ast.parse(" | ".join(sides), mode="eval").body

    def visit_FunctionDef(self, node):
        """Only the signature is rewritten, since the body is not shown."""
        node.args, node.returns = self.visit(node.args), node.returns and self.visit(node.returns)
        return node

    visit_AsyncFunctionDef = visit_FunctionDef


def spelt_out(node, module):
    return SpeltOut(module).visit(copy.deepcopy(node))


@cache
def public_aliases():
    everything = (item for _, values in map(exports, DOCUMENTED) for item in values.items())
    return {name for name, value in everything if not ours(value)}


def signature(node, typed):
    if "property" in decorators(node) or "cached_property" in "".join(decorators(node)):
        return node.name + (f": {ast.unparse(node.returns)}" if typed else "")
    args = copy.deepcopy(node.args)
    for group in (args.posonlyargs, args.args):
        group[:] = [arg for arg in group if arg.arg not in ("self", "cls")]
    for arg in ast.walk(args) if not typed else ():
        if isinstance(arg, ast.arg):
            arg.annotation = None
    added = ""
    for arg, default in list(zip(args.kwonlyargs, args.kw_defaults, strict=True)):
        if not typed and arg.arg in ADDED_KEYWORDS and default is not None:
            args.kwonlyargs.remove(arg)
            args.kw_defaults.remove(default)
            added += f"\n        and {arg.arg}={ast.unparse(default)}"
    returns = f" -> {ast.unparse(node.returns)}" if typed and node.name != "__init__" else ""
    prefix = "async " if isinstance(node, ast.AsyncFunctionDef) else ""
    listed = re.sub(r"(: [^=]+)=", r"\1 = ", ast.unparse(args))
    return f"{prefix}{node.name}({listed}){returns}{added}"


def members(cls, typed, skip=()):
    """Each public field and method, as (text, docstring), with those of bases not in `skip`."""
    found = {}
    for base in reversed(cls.__mro__):
        if not ours(base) or any(base in other.__mro__ for other in skip):
            continue
        definition = nodes_of(base)[0]
        body = (spelt_out(definition, home_of(base)) if typed else definition).body
        for node, following in zip(body, [*body[1:], None], strict=True):
            if isinstance(node, FUNCTIONS):
                twins = overloads_first([n for n in body if getattr(n, "name", "") == node.name])
                doc = ast.get_docstring(node) or ""
                if node.name != "__init__" or base.__name__ not in MADE_BY_THE_SDK:
                    found[node.name] = [(signature(twin, typed), doc) for twin in twins]
                for name in attributes_set_in(node):
                    found.setdefault(name, [(name, "")])
            elif isinstance(node, ast.AnnAssign | ast.Assign):
                name = ast.unparse(getattr(node, "target", None) or node.targets[0])
                if node.value and ast.unparse(node.value).startswith("_blocking("):
                    found[name] = [blocking(getattr(base, name), typed)]
                elif name not in ("model_config", "_"):
                    found[name] = [(field(name, node, typed), text_of(following))]
    public = (name for name in found if not name.startswith("_") or name == "__init__")
    return [member for name in public for member in found[name]]


def blocking(method, typed):
    """A method of the sync API, which has the signature of the async one that it wraps."""
    (node,) = ast.parse(textwrap.dedent(inspect.getsource(method))).body
    node = spelt_out(node, method.__module__) if typed else node
    return signature(node, typed).removeprefix("async "), ast.get_docstring(node) or ""


def attributes_set_in(node):
    for target in ast.walk(node) if node.name == "__init__" else ():
        stored = isinstance(target, ast.Attribute) and isinstance(target.ctx, ast.Store)
        if stored and ast.unparse(target.value) == "self":
            yield target.attr


def field(name, node, typed):
    kind = f": {ast.unparse(node.annotation)}" if typed and hasattr(node, "annotation") else ""
    return name + kind + (f" = {default}" if (default := default_in(node.value)) else "")


def default_in(value):
    if not isinstance(value, ast.Call) or ast.unparse(value.func).lower() != "field":
        return value and ast.unparse(value)
    given = {keyword.arg: ast.unparse(keyword.value) for keyword in value.keywords}
    return f"{given['default_factory']}()" if "default_factory" in given else given.get("default")


def text_of(node):
    is_text = isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
    return str(node.value.value) if is_text else ""


def exports(suffix):
    module = importlib.import_module(f"claude_agent{suffix}")
    return module.__name__, {name: getattr(module, name) for name in sorted(module.__all__)}


def snapshot():
    lines = []
    for module, values in map(exports, (*DOCUMENTED, ".compat")):
        for name, value in values.items():
            if ours(value) and inspect.isfunction(value):
                shapes = dict.fromkeys(signature(node, typed=False) for node in nodes_of(value))
                lines += [f"{module}.{name}: {shape}" for shape in shapes]
                continue
            bases = [base for base in getattr(value, "__mro__", ())[1:] if base in values.values()]
            lines.append(f"{module}.{name}" + (f"({bases[0].__name__})" if bases else ""))
            if ours(value):
                lines += [f"    {text}" for text, _ in members(value, False, bases)]
    return "\n".join(lines) + "\n"


def reference():
    parts, seen = [PREFACE, shorthand()], []
    for module, values in map(exports, DOCUMENTED):
        parts.append(f"## `{module}`\n")
        for name, value in values.items():
            if not any(value is other for other in seen):
                seen.append(value)
                parts.append(entry(name, value, module, values))
    parts.append("## Types that you only receive\n\nThese are not exported.\n")
    for name, module in RECEIVED_ONLY.items():
        parts.append(class_entry(name, getattr(importlib.import_module(module), name), {}))
    module, values = exports(".compat")
    names = textwrap.fill(", ".join(f"`{name}`" for name in values), 120)
    return "\n".join([*parts, f"## `{module}`\n", COMPAT_NOTE, f"{names}\n"])


def shorthand():
    lines = (alias_text(name, module)[0] for name, module in SHORTHAND.items())
    return "```text\n" + "\n".join(lines) + "\n```\n"


def alias_text(name, module):
    value, about, home = definition_of(name, module)
    return f"{name} = {ast.unparse(spelt_out(value, home))}", about


def entry(name, value, module, values):
    if not ours(value):
        shape, about = alias_text(name, module)
    elif inspect.isfunction(value):
        nodes = (spelt_out(node, value.__module__) for node in nodes_of(value))
        shape = "\n".join(signature(node, typed=True) for node in nodes)
        about = inspect.cleandoc(value.__doc__ or "")
    else:
        return class_entry(name, value, values)
    return f"### `{name}`\n\n```text\n{shape}\n```\n\n{about}\n"


def class_entry(name, cls, values):
    bases = [base for base in cls.__mro__[1:] if base in values.values()]
    title = f"### `{name}`" + (f" (`{bases[0].__name__}`)" if bases else "")
    notes = [ast.get_docstring(nodes_of(cls)[0])]
    shown = members(cls, True, bases)
    if name == "Options":
        notes.append(OPTIONS_NOTE)
        shown = [(text, about) for text, about in shown if method_in(text)]
    if protocols := protocols_of(cls):
        notes.append(f"It implements {', '.join(f'`{each.__name__}`' for each in protocols)}.")
        implemented = {method for each in protocols for method in methods_of(each)}
        shown = [(text, about) for text, about in shown if method_in(text) not in implemented]
    if name in RECEIVED_ONLY:
        shown = [(text, about) for text, about in shown if method_in(text) != "__init__"]
    listed = "".join(
        f"- `{text.replace('__init__', name)}`" + (f": {squeeze(about)}\n" if about else "\n")
        for text, about in shown
    )
    return "\n".join(filter(None, [f"{title}\n", *(f"{n}\n" for n in notes if n), listed]))


def method_in(text):
    """The name of the method that a member's text shows, or None for a field."""
    found = re.match(r"(?:async )?(\w+)\(", text)
    return found and found[1]


@cache
def methods_of(cls):
    return {method_in(text) for text, _ in members(cls, False)} - {None, "__init__"}


@cache
def public_protocols():
    everything = (value for _, values in map(exports, DOCUMENTED) for value in values.values())
    return list(dict.fromkeys(v for v in everything if Protocol in getattr(v, "__bases__", ())))


def protocols_of(cls):
    """The public protocols that a class implements. Its entry does not repeat their methods."""
    if cls in public_protocols():
        return []
    return [each for each in public_protocols() if methods_of(each) <= methods_of(cls)]


def squeeze(text):
    return re.sub(r"\s+", " ", text).strip()


if __name__ == "__main__":
    option_keywords.write()
    SNAPSHOT.write_text(snapshot())
    REFERENCE.write_text(reference())
