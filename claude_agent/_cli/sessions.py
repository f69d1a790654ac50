"""`claude-agent sessions`: the transcripts that Claude Code keeps. Nothing here changes them."""

from __future__ import annotations

import os
import sys
from argparse import Namespace

from .._api.sessions import get_session_info, get_session_messages, list_sessions, search_sessions
from .._base.errors import SessionNotFoundError, invalid
from .._base.json import dumps
from .._types.history import SessionInfo
from .exits import Exit
from .export_html import to_html
from .export_markdown import to_markdown
from .screen import Screen, styled
from .story import Call, Passage, facts_of, story_of, when
from .text import one_line
from .transcript import Transcript

_SHORT_ID = 8


def listing(args: Namespace) -> int:
    screen, sessions = Screen(), list_sessions(_directory(args), limit=args.limit)
    for session in sessions:
        if args.json:
            print(dumps(session.model_dump(mode="json")))
        else:
            _heading(screen, session, with_place=args.all)
    if not sessions:
        _nothing("No sessions", args)
    return Exit.DONE


def search(args: Namespace) -> int:
    screen, matches = Screen(), search_sessions(args.text, _directory(args), limit=args.limit)
    previous = None
    for match in matches:
        session, message = match.session, match.message
        if args.json:
            found = {"uuid": message.uuid, "type": message.type, "excerpt": match.excerpt}
            print(dumps({"session_id": session.session_id} | found))
        elif not screen.is_terminal:
            print(session.session_id, message.type, one_line(match.excerpt), sep="\t")
        else:
            if session.session_id != previous:
                screen.line(previous is not None)
                _heading(screen, session, with_place=args.all)
            excerpt = styled(("you: " if message.type == "user" else "agent: ", "dim"))
            said = styled(one_line(match.excerpt))
            said.highlight_words([one_line(args.text)], "bold yellow", case_sensitive=False)
            screen.indented(excerpt + said, 2)
        previous = session.session_id
    if not matches:
        _nothing("No match", args)
    return Exit.DONE if matches else Exit.FAILED


def show(args: Namespace) -> int:
    session, screen = find(args.id), Screen()
    transcript = Transcript(screen, screen, session.cwd or os.getcwd(), full=args.full)
    transcript.begin("heading")
    screen.clipped((one_line(session.summary), "bold"))
    screen.wrapped((" · ".join(facts_of(session)), "dim"))
    for item in story_of(get_session_messages(session.session_id)):
        match item:
            case Call():
                transcript.call(item.use)
                if item.result is not None:
                    transcript.result(item.result)
            case Passage(kind="prompt"):
                transcript.prompt(item.text)
            case Passage(kind="answer"):
                transcript.text(item.text)
                transcript.end_text()
            case Passage() if item.kind == "note" or args.full:
                transcript.begin(item.kind)
                screen.wrapped((item.text, "dim italic"))
    return Exit.DONE


def export(args: Namespace) -> int:
    session = find(args.id)
    named_markdown = args.output and args.output.suffix.lower() in (".md", ".markdown")
    markdown = args.format == "markdown" or (args.format is None and named_markdown)
    story = story_of(get_session_messages(session.session_id))
    data = (to_markdown if markdown else to_html)(session, story).encode()
    if args.output is None:
        sys.stdout.buffer.write(data)
    else:
        args.output.write_bytes(data)
        Screen(stderr=True).wrapped(("✓ ", "green"), f"Wrote {args.output}")
    return Exit.DONE


def find(start: str) -> SessionInfo:
    """The one session whose id begins so, in any directory."""
    if len(start) == 36 and (session := get_session_info(start)):
        return session
    found = {s.session_id: s for s in reversed(list_sessions()) if s.session_id.startswith(start)}
    if not start or not found:
        remedy = "`claude-agent sessions list --all` shows those that there are."
        raise SessionNotFoundError(f"No session's id starts with {start!r}. {remedy}")
    if len(found) > 1:
        raise invalid("ID", f"{len(found)} sessions start with {start!r}; give more of the id")
    return found.popitem()[1]


def _directory(args: Namespace) -> str | None:
    return None if args.all else os.path.abspath(args.cwd or ".")


def _heading(screen: Screen, session: SessionInfo, *, with_place: bool) -> None:
    summary, place = one_line(session.summary), one_line(session.cwd or "")
    time = session.last_modified
    if not screen.is_terminal:
        print(session.session_id, time.isoformat(timespec="seconds"), summary, place, sep="\t")
        return
    screen.clipped(
        (session.session_id[:_SHORT_ID], "cyan"),
        (f"  {when(time)}  ", "dim"),
        (f"{os.path.basename(place)}  " if with_place else "", "blue"),
        (f"#{one_line(session.tag)} " if session.tag else "", "magenta"),
        summary,
    )


def _nothing(what: str, args: Namespace) -> None:
    where = "" if args.all else f" in {_directory(args)}. --all looks in every directory"
    Screen(stderr=True).wrapped(f"{what}{where}.")
