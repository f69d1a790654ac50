"""A session as one HTML page. It has no script, and its policy forbids it to fetch anything."""

from __future__ import annotations

import html
import re
from collections.abc import Mapping, Sequence
from functools import cache
from importlib.resources import files
from typing import Any

from markdown_it import MarkdownIt
from markdown_it.token import Token

from .._types.history import SessionInfo
from .story import Call, Passage, Story, facts_of, when
from .text import count, inert, one_line, pretty, subject

_PAGE = """<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy"
  content="default-src 'none'; style-src 'unsafe-inline'; img-src data:">
<title>{title}</title>
<style>
{style}</style>
</head>
<body>
<header><h1 dir="auto">{title}</h1><p>{facts}</p></header>
<main>
{items}
</main>
</body>
</html>
"""
_PICTURE = re.compile(r"data:image/(png|jpeg|gif|webp);base64,[A-Za-z0-9+/=]+")


def to_html(session: SessionInfo, story: Story) -> str:
    cwd = session.cwd
    calls = count(sum(isinstance(item, Call) for item in story), "tool call")
    return _PAGE.format(
        title=_text(one_line(session.summary)),
        style=files(__package__).joinpath("export.css").read_text("utf-8"),
        facts="".join(f"<span>{_text(fact)}</span> " for fact in (*facts_of(session), calls)),
        items="\n".join(_call(i, cwd) if isinstance(i, Call) else _passage(i) for i in story),
    )


def _passage(passage: Passage) -> str:
    if passage.image is not None and (picture := _picture(passage.image.source)):
        return picture
    if passage.kind == "prompt":  # It is often a pasted log or diff, and no Markdown.
        time = when(passage.time) if passage.time else ""
        body = f"<h2>You <time>{time}</time></h2><p>{_text(passage.text)}</p>"
    else:
        body = _markdown().render(inert(passage.text))
    if passage.kind == "thinking":
        return f'<details class="thinking"><summary>Thinking</summary>{body}</details>'
    return f'<section class="{passage.kind}" dir="auto">{body}</section>'


def _call(call: Call, cwd: str | None) -> str:
    use, result = call
    state = "no result" if result is None else "failed" if result.is_error else ""
    rows = [(name, _block(pretty(value))) for name, value in use.input.items()]
    body = "".join(f"<dt>{_text(name)}</dt><dd>{value}</dd>" for name, value in rows)
    body = f"<dl>{body}</dl>" if body else ""
    if result is not None:
        parts = result.content if isinstance(result.content, list) else []
        pictures = "".join(_picture(part.get("source")) for part in parts)
        body += f'<div class="result">{_block(result.text)}{pictures}</div>'
    return (
        f'<details class="call{" failed" * bool(state)}"{" open" * bool(state)}><summary>'
        f"<b>{_text(use.name)}</b><code>{_text(subject(use.input, cwd)[:300])}</code>"
        f"<i>{state}</i></summary>{body}</details>"
    )


def _picture(source: Any) -> str:
    """An image that is in the transcript itself. One at a URL is never fetched."""
    if not isinstance(source, Mapping):
        return ""
    address = f"data:{source.get('media_type')};base64,{source.get('data')}"
    return f'<img alt="An image" src="{address}">' if _PICTURE.fullmatch(address) else ""


@cache
def _markdown() -> MarkdownIt:
    """Renders layout and emphasis. HTML, links and images stay the text that they were."""

    def emphasis(renderer: Any, tokens: Sequence[Token], index: int, *more: Any) -> Any:
        markup = tokens[index].markup  # Underscores are more often a name, as in __init__.py.
        return markup if "_" in markup else renderer.renderToken(tokens, index, *more)

    parser = MarkdownIt("js-default", {"breaks": True})
    parser.disable(["link", "image", "autolink", "reference", "entity"])
    for rule in ("em_open", "em_close", "strong_open", "strong_close"):
        parser.add_render_rule(rule, emphasis)
    return parser


def _block(text: str) -> str:
    return f"<pre>\n{_text(text.rstrip())}</pre>"  # A parser drops the first newline.


def _text(text: str) -> str:
    return html.escape(inert(text))
