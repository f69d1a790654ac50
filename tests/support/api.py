"""Reads the public API from its source, and writes the snapshot and the reference from that.

Run `python -m tests.support.api` to bring both up to date.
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

ROOT = Path(__file__).parents[2]
SNAPSHOT = ROOT / "tests/unit/public_api.txt"
REFERENCE = ROOT / "docs/reference.md"
DOCUMENTED = ("", ".sync", ".events", ".hooks", ".stores", ".testing", ".temporal")
FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)
MADE_BY_THE_SDK = ("Turn", "Batch", "Tool", "Given")
"""Classes whose `__init__` is no part of the API. That of `Given` takes the fields by name."""
ADDED_KEYWORDS = ("checkpoint", "context", "holder", "ordered", "retries", "separator", "strict")
"""Keywords that released functions have gained. In the snapshot each has a line of its own, so
that the line of a released signature never changes."""
PREFACE = """# API reference

Every public name, made from the source by `python -m tests.support.api`. Whatever is not here is
private. [Options](options.md) has a page of its own, and [Migrating](migrating.md) covers
`claude_agent.compat`. A class that lists fields and no constructor takes them by keyword, or is
only ever handed to you. In signatures, `Content` is text, an `Image`, a `Document` or a list of
those, and `Prompt` is that or an async iterable of it.
"""


@cache
def source_of(module):
    return ast.parse(inspect.getsource(importlib.import_module(module))).body


def home_of(value):
    """The module that defines a value. A public class reports the one that exports it."""
    for name, module in list(sys.modules.items()) if inspect.isclass(value) else ():
        if name.startswith("claude_agent") and vars(module).get(value.__name__) is value:
            classes = (node for node in source_of(name) if isinstance(node, ast.ClassDef))
            if any(node.name == value.__name__ for node in classes):
                return name
    return value.__module__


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
        body = nodes_of(base)[0].body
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
    parts, seen = [PREFACE], []
    for module, values in map(exports, DOCUMENTED):
        parts.append(f"## `{module}`\n")
        for name, value in values.items():
            if any(value is other for other in seen):
                continue
            seen.append(value)
            parts.append(entry(name, value, values))
    return "\n".join(parts)


def entry(name, value, values):
    if not ours(value):
        return f"### `{name}`\n\nA type alias, for annotations.\n"
    doc = inspect.cleandoc(value.__doc__ or "")
    if inspect.isfunction(value):
        shapes = "\n".join(signature(node, typed=True) for node in nodes_of(value))
        return f"### `{name}`\n\n```text\n{shapes}\n```\n\n{doc}\n"
    bases = [base for base in value.__mro__[1:] if base in values.values()]
    title = f"### `{name}`" + (f" (`{bases[0].__name__}`)" if bases else "")
    listed = "".join(
        f"- `{text.replace('__init__', name)}`" + (f": {squeeze(about)}\n" if about else "\n")
        for text, about in (members(value, True, bases) if name != "Options" else ())
    )
    about = ast.get_docstring(nodes_of(value)[0])
    return "\n".join(filter(None, [f"{title}\n", about and f"{about}\n", listed]))


def squeeze(text):
    return re.sub(r"\s+", " ", text).strip()


if __name__ == "__main__":
    SNAPSHOT.write_text(snapshot())
    REFERENCE.write_text(reference())
