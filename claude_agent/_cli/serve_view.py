"""A chat as pieces of HTML, for the page of `serve`. All that the page shows of it is made here.

Each piece has a key, and the page replaces only the pieces that have changed. So a form that is
half filled in, or a call that was unfolded, stays as it is while the rest of the chat moves on.
"""

from __future__ import annotations

import difflib
import html
import re
from collections.abc import Iterator
from functools import lru_cache

from .._api.chats.values import ChatBubble, ChatHistory, ChatText, ChatToolCall
from .._base.json import JsonObject, dumps
from .._types.interaction import Question
from ..events import ApprovalAskedEvent, QuestionAskedEvent, TurnFinishedEvent
from .export_html import _block, _markdown, _text
from .text import dollars, inert, pretty, subject

_ENDINGS = {
    "completed": "",
    "plan_ready": "",
    "awaiting_approval": "",
    "interrupted": "Stopped",
    "turn_limit": "Stopped at the limit of --max-turns",
    "budget_exhausted": "Stopped at the limit of --budget",
}
_DIFF_CLASSES = {"+": "added", "-": "removed", " ": "same"}
_LONGEST_RESULT = 20_000


def view_of(history: ChatHistory | None, folder: str, is_demo: bool) -> JsonObject:
    if history is None:
        return {"status": "new", "title": "New chat", "pieces": [["", _welcome(folder, is_demo)]]}
    return {
        "status": history.status,
        "title": inert(history.title),
        "cost": dollars(history.cost_usd) if history.cost_usd else "",
        "after": history.last_event_id,
        "pieces": list(_pieces(history, folder)),
    }


def _welcome(folder: str, is_demo: bool) -> str:
    if is_demo:
        note = "The model is scripted, and the tools are real. Send any prompt."
    else:
        note = f"The agent works in <code>{_text(folder)}</code>."
    return f'<div class="welcome"><h2>What shall we work on?</h2><p>{note}</p></div>'


def _pieces(history: ChatHistory, folder: str) -> Iterator[tuple[str, str]]:
    open_ids = {request.request_id for request in history.requests}
    last_prompt_id = history.bubbles[-1].prompt_id if history.bubbles else None
    for number, bubble in enumerate(history.bubbles):
        is_running = history.running_prompt_id is not None and bubble.prompt_id == last_prompt_id
        for place, part in enumerate(bubble.parts):
            key = f"{number}.{place}"
            if isinstance(part, ChatText):
                yield key, _prompt(bubble) if bubble.role == "user" else _passage(part)
            elif part.request_id not in open_ids:
                yield key, _call(part, folder, is_running)
        if bubble.ending is not None:
            yield f"{number}.end", _ending(bubble.ending)
    for request in history.requests:
        yield request.request_id, _request(request, folder)
    for number, bubble in enumerate(history.queued, len(history.bubbles)):
        yield f"{number}.0", _prompt(bubble, "prompt queued")


def _prompt(bubble: ChatBubble, classes: str = "prompt") -> str:
    return f'<p class="{classes}" dir="auto">{_text(bubble.text)}</p>'


def _passage(part: ChatText) -> str:
    body, nested = _rendered(part.text), " nested" if part.parent_tool_use_id else ""
    if part.type == "thinking":
        summary = "<summary>Thinking</summary>"
        return f'<details class="prose thinking{nested}">{summary}{body}</details>'
    return f'<div class="prose{nested}" dir="auto">{body}</div>'


@lru_cache(maxsize=512)
def _rendered(markdown: str) -> str:
    # The page's policy forbids inline styles, which is how a table's columns are aligned.
    markup: str = _markdown().render(inert(markdown))
    return re.sub(r'<(th|td) style="text-align:(\w+)">', r'<\1 class="\2">', markup)


def _call(call: ChatToolCall, folder: str, is_running: bool) -> str:
    if call.outcome == "denied":
        state = "denied"
    elif call.outcome == "withdrawn":
        state = "not run"
    elif call.result is None:
        state = "running" if is_running else "no result"
    else:
        state = "failed" if call.is_error else "done"
    match call.tool_input:
        case {"questions": [{"question": str(about)}, *_]} if call.tool_name == "AskUserQuestion":
            pass
        case _:
            about = subject(call.tool_input, folder)
    body = _input(call.tool_name, call.tool_input)
    if call.result:
        result, more = call.result[:_LONGEST_RESULT], len(call.result) - _LONGEST_RESULT
        if more > 0:
            result += f"\n… and {more:,} more characters"
        body += f'<div class="result" tabindex="0">{_block(result)}</div>'
    nested = " nested" if call.parent_tool_use_id else ""
    return (
        f'<details class="call{nested}" data-state="{state}"><summary>'
        f"<b>{_text(call.tool_name)}</b><code>{_text(about[:300])}</code><i>{state}</i>"
        f"</summary>{body}</details>"
    )


def _input(tool_name: str, tool_input: JsonObject) -> str:
    """Every field of a call's input. A person may be about to approve it, so none is left out."""
    fields, diff = dict(tool_input), ""
    old, new = fields.get("old_string"), fields.get("new_string")
    if tool_name == "Edit" and isinstance(old, str) and isinstance(new, str):
        diff = _diff(old.split("\n"), new.split("\n"))
        del fields["old_string"], fields["new_string"]
    elif tool_name == "Write" and isinstance(fields.get("content"), str) and fields["content"]:
        diff = _diff([], fields.pop("content").removesuffix("\n").split("\n"))
    rows = "".join(f"<dt>{_text(k)}</dt><dd>{_block(pretty(v))}</dd>" for k, v in fields.items())
    return (f"<dl>{rows}</dl>" if rows else "") + diff


def _diff(old: list[str], new: list[str]) -> str:
    rows: list[tuple[str, str]] = []
    for change, a, b, c, d in difflib.SequenceMatcher(None, old, new).get_opcodes():
        if change == "equal":
            rows += [(" ", line) for line in old[a:b]]
        else:
            rows += [("-", line) for line in old[a:b]] + [("+", line) for line in new[c:d]]
    lines = (f'<span class="{_DIFF_CLASSES[s]}">{s} {_text(line)}</span>' for s, line in rows)
    return f'<pre class="diff">{"".join(lines)}</pre>'


def _request(request: ApprovalAskedEvent | QuestionAskedEvent, folder: str) -> str:
    if request.type == "approval_asked":
        kind, title = "approval", f"Allow {_text(request.tool_name)}?"
        about = f"<code>{_text(subject(request.tool_input, folder)[:300])}</code>"
        body = f"<h2>{title}{about}</h2>{_input(request.tool_name, request.tool_input)}"
        reason = 'aria-label="Reason to deny" placeholder="If not, why?" autocomplete="off"'
        # Enter in a field presses the form's first button, so that one must not be Allow.
        actions = f'<input name="reason" {reason}><button value="no">Deny</button>'
        actions += '<button class="primary" value="yes">Allow</button>'
    else:
        kind, title = "form", "Questions"
        body = "".join(_question(n, question) for n, question in enumerate(request.questions))
        actions = '<button class="primary" value="answers">Answer</button>'
        actions += '<button value="no">Skip</button>'
    return (
        f'<form class="request {kind}" aria-label="{title}" tabindex="-1" '
        f'data-request="{_text(request.request_id)}">{body}<footer>{actions}</footer></form>'
    )


def _question(number: int, question: Question) -> str:
    kind = "checkbox" if question.multi_select else "radio"
    options = "".join(
        f'<label><input type="{kind}" name="q{number}" data-answer="{_exact(option.label)}">'
        f"<span>{_text(option.label)} <small>{_text(option.description)}</small></span></label>"
        for option in question.options
    )
    other = 'aria-label="Another answer" placeholder="Another answer" autocomplete="off"'
    return (
        f'<fieldset data-question="{_exact(question.question)}">'
        f'<legend>{_text(question.question)}</legend>{options}<input name="other" {other}>'
        "</fieldset>"
    )


def _exact(text: str) -> str:
    """Text that the page must send back unchanged, as JSON, since HTML alters some characters."""
    return html.escape(dumps(text))


def _ending(ending: TurnFinishedEvent) -> str:
    reason, output = ending.termination_reason, ""
    if ending.structured_output is not None:
        output = f'<div class="prose">{_block(pretty(ending.structured_output))}</div>'
    facts = [_ENDINGS.get(reason, ""), dollars(ending.cost_usd) if ending.cost_usd else ""]
    if reason not in _ENDINGS:
        error = ending.error or ending.result or f"The turn ended as {reason}."
        output += f'<p class="error" role="alert">{_text(error)}</p>'
    return f'<div>{output}<p class="ending">{" · ".join(filter(None, facts))}</p></div>'
