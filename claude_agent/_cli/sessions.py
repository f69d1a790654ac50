"""`claude-agent sessions`: the sessions in the CLI's own files, or in a store."""

from __future__ import annotations

import os
import sys
from argparse import Namespace
from collections.abc import Callable
from contextlib import suppress

from .._api.sessions import (
    delete_session,
    fork_session,
    get_session_info,
    get_session_messages,
    list_sessions,
    rename_session,
    search_sessions,
    tag_session,
)
from .._backends import DEFAULT
from .._base.errors import ClaudeAgentError, invalid
from .._base.json import dumps
from .._types.history import SessionInfo
from .exits import Exit
from .export_html import to_html
from .export_markdown import to_markdown
from .saved import Saved, open_store
from .screen import Screen, styled
from .story import facts_of, story_of, when
from .text import one_line, short_id
from .transcript import Transcript

_SHORT_ID = 8
_FORMATS = {".html": "html", ".htm": "html", ".md": "markdown", ".markdown": "markdown"}


def _action(act: Callable[[Namespace, Saved], int]) -> Callable[[Namespace], int]:
    """Give an action the sessions that the flags point to."""

    def run(args: Namespace) -> int:
        if args.store is None:
            return act(args, Saved(backend=args.backend or DEFAULT))
        with open_store(args.store, create=False) as store:
            return act(args, Saved(store))

    return run


@_action
def listing(args: Namespace, saved: Saved) -> int:
    screen, sessions = Screen(), saved.call(list_sessions, _directory(args), limit=args.limit)
    for session in sessions:
        if args.json:
            print(dumps(session.model_dump(mode="json")))
        else:
            _heading(screen, session, with_place=args.all)
    if not sessions:
        _nothing("No sessions", args)
    return Exit.DONE


@_action
def search(args: Namespace, saved: Saved) -> int:
    screen, text = Screen(), _not_blank(args.text, "TEXT")
    matches = saved.call(search_sessions, text, _directory(args), limit=args.limit)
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


@_action
def show(args: Namespace, saved: Saved) -> int:
    session, screen = saved.find(args.id), Screen()
    transcript = Transcript(screen, screen, session.cwd or os.getcwd(), full=args.full)
    transcript.begin("heading")
    screen.clipped((one_line(session.summary), "bold"))
    screen.wrapped((" · ".join(facts_of(session)), "dim"))
    transcript.story(story_of(saved.call(get_session_messages, session.session_id)))
    return Exit.DONE


@_action
def export(args: Namespace, saved: Saved) -> int:
    kind = args.format or "html"
    if args.output is not None and args.format is None:
        kind = _FORMATS.get(args.output.suffix.lower())
        if kind is None:
            remedy = f"end it in one of {', '.join(_FORMATS)}, or give --format"
            raise invalid("--output", f"the name {args.output} does not say which format; {remedy}")
    session = saved.find(args.id)
    story = story_of(saved.call(get_session_messages, session.session_id))
    data = (to_markdown if kind == "markdown" else to_html)(session, story).encode()
    if args.output is None:
        sys.stdout.buffer.write(data)
        return Exit.DONE
    args.output.write_bytes(data)
    return _done(f"Wrote {args.output}")


@_action
def rename(args: Namespace, saved: Saved) -> int:
    session_id = saved.find(args.id).session_id
    saved.call(rename_session, session_id, _not_blank(args.title, "TITLE"))
    return _done(f"Renamed {session_id}")


@_action
def tag(args: Namespace, saved: Saved) -> int:
    session_id = saved.find(args.id).session_id
    saved.call(tag_session, session_id, None if args.remove else _not_blank(args.tag, "TAG"))
    return _done(f"Removed the tag of {session_id}" if args.remove else f"Tagged {session_id}")


@_action
def fork(args: Namespace, saved: Saved) -> int:
    title = None if args.title is None else _not_blank(args.title, "--title")
    print(saved.call(fork_session, saved.find(args.id).session_id, title=title))
    return Exit.DONE


@_action
def delete(args: Namespace, saved: Saved) -> int:
    session = saved.find(args.id)
    # A slip of one or two characters could match a session that was never meant.
    if len(args.id) < _SHORT_ID and args.id != session.session_id:
        raise invalid("ID", f"to delete, give at least {_SHORT_ID} characters of the id")
    saved.call(delete_session, session.session_id)
    _done(f"Deleted {session.session_id}: {one_line(session.summary)}")
    if args.store is not None and _is_in_the_clis_files(session.session_id):
        remedy = "To delete that too, run this again without --store."
        Screen(stderr=True).wrapped(f"  Claude Code's own files still have a copy. {remedy}")
    return Exit.DONE


def _is_in_the_clis_files(session_id: str) -> bool:
    # A store allows ids that no file could have, and the files may be another user's.
    with suppress(ClaudeAgentError):
        return get_session_info(session_id) is not None
    return False


def _not_blank(text: str, argument: str) -> str:
    if not text.strip():
        raise invalid(argument, "expected text that is not blank")
    return text


def _done(text: str) -> Exit:
    Screen(stderr=True).wrapped(("✓ ", "green"), text)
    return Exit.DONE


def _directory(args: Namespace) -> str | None:
    return None if args.all else os.path.abspath(args.cwd or ".")


def _heading(screen: Screen, session: SessionInfo, *, with_place: bool) -> None:
    summary, place = one_line(session.summary), one_line(session.cwd or "")
    time = session.last_modified
    if not screen.is_terminal:
        print(session.session_id, time.isoformat(timespec="seconds"), summary, place, sep="\t")
        return
    screen.clipped(
        (short_id(session.session_id), "cyan"),
        (f"  {when(time)}  ", "dim"),
        (f"{os.path.basename(place)}  " if with_place else "", "blue"),
        (f"#{one_line(session.tag)} " if session.tag else "", "magenta"),
        summary,
    )


def _nothing(what: str, args: Namespace) -> None:
    where = "" if args.all else f" in {_directory(args)}. --all looks in every directory"
    Screen(stderr=True).wrapped(f"{what}{where}.")
