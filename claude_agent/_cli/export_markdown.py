"""A session as Markdown. Whatever was said is escaped or fenced, so it renders as it was typed."""

from __future__ import annotations

import re

from .._types.history import SessionInfo
from .story import Call, Story, facts_of, sections
from .text import inert, one_line, pretty, subject

# Punctuation that means something anywhere, and then what does so at the start of a line.
_MARKUP = re.compile(r"[\\`*_\[\]<>&#|~$]|^[-+=]|(?<=\d)[.)](?= |$)", re.M)


def to_markdown(session: SessionInfo, story: Story) -> str:
    blocks = [f"# {_text(one_line(session.summary))}", _text(" · ".join(facts_of(session)))]
    speaker = None
    for item in story:
        kind = "call" if isinstance(item, Call) else item.kind
        if kind != "note" and speaker != (speaker := "You" if kind == "prompt" else "Agent"):
            blocks.append(f"## {speaker}")
        if isinstance(item, Call):
            blocks += _call(item)
        elif kind in ("thinking", "note"):
            blocks.append(re.sub("(?m)^", "> ", _text(item.text)))
        else:
            blocks += (_fenced(part) if code else _text(part) for code, part in sections(item.text))
    return "\n\n".join(blocks) + "\n"


def _call(call: Call) -> list[str]:
    use, result = call
    title = _text(one_line(f"{use.name} {subject(use.input)[:100]}"))
    blocks = [f"### {title}", _fenced(pretty(use.input), "json")]
    if result is None:
        return [*blocks, "No result."]
    return [*blocks, "Error:" if result.is_error else "Result:", _fenced(result.text)]


def _text(text: str) -> str:
    text = _MARKUP.sub(r"\\\g<0>", inert(text))
    text = re.sub(r"(?m)^[ \t]+", lambda indent: "&nbsp;" * len(indent[0].expandtabs(4)), text)
    return re.sub(r"(?<=[^\n])\n(?=[^\n])", "  \n", text)  # Keep its line breaks.


def _fenced(text: str, language: str = "") -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}{language}\n{inert(text).rstrip()}\n{fence}"
