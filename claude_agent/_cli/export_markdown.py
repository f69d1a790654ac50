"""A session as Markdown. Answers keep their layout; no HTML, link or image takes effect."""

from __future__ import annotations

import re

from markdown_it import MarkdownIt

from .._types.history import SessionInfo
from .story import Call, Story, facts_of
from .text import inert, one_line, pretty, subject

# Punctuation that means something anywhere, and then what does so at the start of a line.
_MARKUP = re.compile(r"[\\`*_\[\]<>&#|~$]|^[-+=]|(?<=\d)[.)](?= |$)", re.M)
# Code and escapes are stepped over. So is code that is never closed, or the search for its end
# would begin again at each backtick.
_OPENING = re.compile(
    r"^[ >]*(`{3,}(?=[^`\n]*$)|~{3,})(?s:.*?)(?:\n[ >]*\1|\Z)"  # A fenced block.
    r"|(`+)(?:[^`\n]+\2)?"  # Code within a line.
    r"|\\."
    r"|(<(?=\S)|\](?=[(:]))",  # What a tag or a link cannot do without.
    re.M,
)
_ACTIVE = {"html_block", "html_inline", "image", "link_open"}


def to_markdown(session: SessionInfo, story: Story) -> str:
    blocks = [f"# {_text(one_line(session.summary))}", _text(" · ".join(facts_of(session)))]
    speaker = None
    for item in story:
        kind = "call" if isinstance(item, Call) else item.kind
        if kind != "note" and speaker != (speaker := "You" if kind == "prompt" else "Agent"):
            blocks.append(f"## {speaker}")
        if isinstance(item, Call):
            blocks += _call(item, session.cwd)
        elif kind == "prompt":  # One of several lines is often a pasted log or diff.
            blocks.append(_fenced(item.text) if "\n" in item.text else _text(item.text.strip()))
        elif kind == "answer":
            blocks.append(_answer(item.text))
        else:
            blocks.append(re.sub("(?m)^", "> ", _answer(item.text).expandtabs(4)))
    return "\n\n".join(blocks) + "\n"


def _call(call: Call, cwd: str | None) -> list[str]:
    use, result = call
    title = f"**{_text(one_line(use.name))}** {_text(subject(use.input, cwd)[:100])}"
    blocks = [title.rstrip(), _fenced(pretty(use.input), "json")]
    if result is None:
        return [*blocks, "No result."]
    return [*blocks, "Error:" if result.is_error else "Result:", _fenced(result.text)]


def _answer(text: str) -> str:
    """Its own Markdown, disarmed. Where a parser shows that this has failed, it is fenced."""
    escaped = _OPENING.sub(lambda found: "\\" * bool(found[3]) + found[0], inert(text))
    for parser in (MarkdownIt(), MarkdownIt().enable("table")):
        blocks = parser.parse(f"{escaped}\n\n---")  # A fence left open would swallow the rule.
        kinds = {token.type for block in blocks for token in (block, *(block.children or ()))}
        if kinds & _ACTIVE or blocks[-1].type != "hr":
            return _fenced(text)
    return escaped


def _text(line: str) -> str:
    return _MARKUP.sub(r"\\\g<0>", inert(line))


def _fenced(text: str, language: str = "") -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}{language}\n{inert(text).rstrip()}\n{fence}"
