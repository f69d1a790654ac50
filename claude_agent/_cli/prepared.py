"""All that `run`, `chat`, `batch` and `serve` need of their shared flags, opened and closed."""

from __future__ import annotations

import os
import re
import shlex
from argparse import Namespace
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from .._api.assemble import Plan
from .._api.sessions import list_sessions
from .._base.errors import invalid
from .._options.options import Options
from .._types.prompts import Content, Document, Image
from .check_command import CheckCommand
from .flags import attachments_from, options_from
from .own_agent import load_agent
from .saved import Saved, is_url, open_store


@dataclass(frozen=True)
class Prepared:
    options: Options
    output_type: Any
    """That of an `--agent`, or `None`. The schema of `--schema` is in the options."""
    attachments: list[Image | Document]
    place_flags: list[str]
    """The flags without which `--resume` would not find a session, or its workspace."""

    @property
    def is_typed(self) -> bool:
        """Whether the answer is the result's `structured_output`."""
        return self.output_type is not None or self.options.output_format is not None

    @property
    def directory(self) -> str:
        """Where the agent works."""
        return os.path.abspath(self.options.cwd or ".")

    def prompt(self, text: str) -> Content:
        """The text, with the attachments."""
        return [*self.attachments, text] if self.attachments else text

    def resume_flags(self, session_id: str) -> str:
        return " ".join(["--resume", session_id, *self.place_flags])


@contextmanager
def prepare(args: Namespace, *, dry_run: bool = False) -> Iterator[Prepared]:
    """Enter this outside any event loop. With `dry_run`, it makes no store and no workspace."""
    base, output_type = (Options(), None) if args.agent is None else load_agent(args.agent)
    if args.schema and output_type is not None:
        raise invalid("--schema", "the agent has an output type of its own")
    options, attachments = options_from(args, base), attachments_from(args)
    Plan(options, output_type)  # Whatever can be refused now is, before anything is made.
    place_flags = [] if args.backend is None else ["--backend", args.backend]
    with ExitStack() as stack:
        if args.store is not None and not dry_run:
            store = stack.enter_context(open_store(args.store, create=True))
            options = options.replace(session_store=store)
            place_flags += ["--store", "..." if is_url(args.store) else shlex.quote(args.store)]
        options = _with_session_id(args, options)
        if args.workspace is not None:
            options = _in_workspace(args, options, stack, dry_run)
            place_flags += ["--workspace", args.workspace]
        if getattr(args, "latest", False):
            options = _continuing(options)
        yield Prepared(options, output_type, attachments, place_flags)


def _in_workspace(args: Namespace, options: Options, stack: ExitStack, dry_run: bool) -> Options:
    from .workspaces import existing_copy, open_workspace  # It is slow to load.

    original = Path(options.cwd or os.getcwd())
    if dry_run:
        copy = existing_copy(args.workspace, original) or original
    else:
        copy = stack.enter_context(open_workspace(args.workspace, original))
    check = options.check
    if args.check is not None:
        check = CheckCommand(args.check, copy, options.turn_timeout).run
    return options.replace(cwd=copy, check=check)


def _with_session_id(args: Namespace, options: Options) -> Options:
    """For `--resume`, which takes the start of an id too."""
    if (resume := getattr(args, "resume", None)) is None:
        return options
    if (saved := Saved.of(options)) and re.fullmatch("[0-9a-f-]{1,35}", resume):
        resume = saved.find(resume).session_id
    return options.replace(resume=resume)


def _continuing(options: Options) -> Options:
    """For `--continue`. With no session to go on with, the CLI would begin one without a word."""
    if saved := Saved.of(options):
        directory = os.path.abspath(options.cwd or ".")
        if not saved.call(list_sessions, directory, limit=1):
            raise invalid("--continue", f"there is no session in {directory}; leave the flag out")
    return options.replace(continue_conversation=True)
