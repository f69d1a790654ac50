"""`claude-agent batch`. Each outcome is saved as it comes, and printed in the file's order."""

from __future__ import annotations

import sys
from argparse import Namespace
from collections import deque
from collections.abc import AsyncIterator, Callable
from contextlib import ExitStack, aclosing, closing
from functools import partial
from pathlib import Path
from typing import NamedTuple

import anyio
from rich import progress as bars

from .._api.assemble import Plan
from .._api.batch import BatchItem
from .._api.checkpoint import Keys, settings_of
from .._api.checkpoint_file import CheckpointFile, Outcome, Wording
from .._api.pool import Pool
from .._base.errors import AuthenticationError, BudgetExceededError
from .._base.json import dumps
from .._types.prompts import Content
from .batch_input import Job, read_input
from .batch_output import OutputFile, Rows, check_output
from .exits import Exit, exit_for
from .prepared import Prepared, prepare
from .screen import Screen
from .text import count, denied, dollars, one_line
from .wording import explain, flag_of


def main(args: Namespace) -> int:
    given = read_input(args.file, args.template, args.format)
    path = args.progress
    if path is None and str(args.file) != "-" and args.file.is_file():
        path = Path(f"{args.file}.progress")
    if args.output is not None:
        read = [args.file, args.schema, args.policy, args.system_prompt_file]
        named = [*args.attach, *args.mcp_config, args.store]
        check_output(args.output, [path, *read, *map(Path, filter(None, named))])
    if given.header is not None and not given.header.is_first:
        said = f"The header is on line {given.header.line}. What is above it is left out."
        Screen(stderr=True).wrapped((said, "dim"))
    with ExitStack() as stack:
        ready = stack.enter_context(prepare(args, dry_run=args.dry_run))
        if args.dry_run:
            return _dry_run(given.jobs, _read_progress(path, given.jobs, ready, args))
        # In this order, so that neither file loses anything if the other is refused.
        output = args.output and stack.enter_context(closing(OutputFile(args.output, given)))
        earlier = _read_progress(path, given.jobs, ready, args)
        batch = _Batch(given.jobs, path, earlier, output, partial(explain, args=args))
        try:
            return anyio.run(batch.play, ready, args.jobs, args.retries)
        finally:
            batch.sum_up(resumable=path is not None)


class _Earlier(NamedTuple):
    outcomes: dict[int, Outcome]
    """Those of the prompts that have completed, by their place in the input."""
    cost_usd: float


def _read_progress(
    path: Path | None, jobs: list[Job], ready: Prepared, args: Namespace
) -> _Earlier:
    """Look before the pool opens, since a batch with nothing left to do needs no CLI."""
    if path is None:
        return _Earlier({}, 0.0)
    wording = Wording("--progress", partial(_flag_of_setting, args), "--restart forgets them")
    file = CheckpointFile(path, settings_of(Plan(ready.options, ready.output_type)), wording)
    if args.dry_run:
        file.peek(restart=args.restart)
    else:
        file.open(restart=args.restart).close()
    keys = Keys()
    entries = (file.completed.get(keys.next(ready.prompt(job.prompt))) for job in jobs)
    outcomes = {index: entry.outcome for index, entry in enumerate(entries) if entry}
    return _Earlier(outcomes, file.earlier_cost_usd)


def _flag_of_setting(args: Namespace, name: str) -> str:
    if name == "cwd" and args.workspace:
        return "--workspace"
    return flag_of("output_format" if name == "schema" else name, args)


def _dry_run(jobs: list[Job], earlier: _Earlier) -> Exit:
    """Print the prompts that would be sent."""
    rows, screen = Rows(jobs), Screen()
    waiting = [job for index, job in enumerate(jobs) if index not in earlier.outcomes]
    for job in waiting:
        if sys.stdout.isatty():
            screen.wrapped((f"{one_line(str(job.id))}  ", "dim"), job.prompt)
        else:
            print(dumps(rows.of(job)))
    said = f"{count(len(waiting), 'prompt')} would be sent"
    if earlier.outcomes:
        said += f" · {len(earlier.outcomes):,} from before"
    Screen(stderr=True).wrapped(said)
    return Exit.DONE


def _halts_the_batch(error: Exception) -> bool:
    """Whether every further prompt would fail in the same way."""
    is_bad_input = exit_for(error) is Exit.BAD_INPUT
    return is_bad_input or isinstance(error, AuthenticationError | BudgetExceededError)


class _Batch:
    def __init__(
        self,
        jobs: list[Job],
        path: Path | None,
        earlier: _Earlier,
        output: OutputFile | None,
        explain: Callable[[Exception], str],
    ) -> None:
        self._explain = explain
        self._jobs = jobs
        self._rows = Rows(jobs)
        self._output = output
        self._path = path
        self._outcomes = dict(earlier.outcomes)
        self._earlier = len(earlier.outcomes)
        self._earlier_cost_usd = earlier.cost_usd
        self._unprinted = deque(range(len(jobs)))
        self._id_width = min(24, max(len(one_line(str(job.id))) for job in jobs))
        self._failed, self._spent = 0, 0.0
        self._halt: Exception | None = None
        """What would fail every further prompt as well."""
        self._screen = Screen(stderr=True)
        self._bar = bars.Progress(
            bars.SpinnerColumn(style="cyan"),
            bars.BarColumn(complete_style="cyan"),
            bars.MofNCompleteColumn(),
            bars.TextColumn("· {task.description} ·", markup=False),
            bars.TimeRemainingColumn(compact=True),
            bars.TextColumn("left"),
            console=self._screen,
            transient=True,
            redirect_stdout=False,
            redirect_stderr=False,
        )
        self._task = self._bar.add_task(dollars(0), total=len(jobs), completed=self._earlier)

    async def play(self, ready: Prepared, width: int, retries: int) -> Exit:
        if self._output is not None:
            self._output.begin(self._rows.fields)
        try:
            self._print_ready()
            if width := min(width, len(self._jobs) - self._earlier):
                if self._screen.is_interactive:
                    self._bar.live.start()
                await self._run(ready, width, retries)
        finally:
            self._bar.live.stop()
            self._unprinted = deque(index for index in self._unprinted if index in self._outcomes)
            self._print_ready()
        if self._halt is not None:
            raise self._halt
        return Exit.FAILED if self._failed else Exit.DONE

    def sum_up(self, *, resumable: bool) -> None:
        completed, total = len(self._outcomes) - self._failed, len(self._jobs)
        facts = [f"{self._failed:,} failed"] * bool(self._failed)
        if left := total - len(self._outcomes):
            facts.append(f"{left:,} left")
        facts.append(dollars(self._spent))
        if self._earlier:
            before = dollars(self._earlier_cost_usd)
            facts.append(f"{self._earlier:,} from before, for {before}")
        mark, style = ("✓", "green") if completed == total else ("✗", "red")
        if sys.stdout.isatty() and self._outcomes:
            self._screen.print()
        said = f"{mark} {completed:,} of {total:,} completed"
        self._screen.wrapped((said, style), ("".join(f" · {fact}" for fact in facts), "dim"))
        if tools := [tool for outcome in self._outcomes.values() for tool in outcome.denied]:
            again = " --restart runs completed prompts again." * resumable
            self._screen.wrapped((denied(tools) + again, "yellow"))
        if completed < total and resumable:
            self._screen.wrapped(("  The same command runs the rest.", "dim"))
        if sys.stdout.isatty() and completed and resumable and self._output is None:
            self._screen.wrapped(
                ("  For the saved answers in full, run it again with -o answers.jsonl", "dim")
            )

    async def _run(self, ready: Prepared, width: int, retries: int) -> None:
        room = anyio.Semaphore(width)

        async def prompts() -> AsyncIterator[Content]:
            # A prompt begins only once the outcome before it has been seen, which may halt all.
            for job in self._jobs:
                await room.acquire()
                if self._halt is not None:
                    return
                yield ready.prompt(job.prompt)

        async with Pool(ready.options, size=width, output_type=ready.output_type) as pool:
            batch = pool.map(prompts(), ordered=False, checkpoint=self._path, retries=retries)
            async with aclosing(batch):
                async for item in batch:
                    if item.index not in self._outcomes:
                        self._take(item)
                    room.release()

    def _take(self, item: BatchItem) -> None:
        self._spent += item.cost_usd
        if item.error is not None and _halts_the_batch(item.error):
            self._halt = self._halt or item.error
            if item.result is None:  # It was never sent, so it is left and has not failed.
                return
        outcome = self._outcomes[item.index] = Outcome.of(item.result, item.error)
        if outcome.error is not None and item.error is not None:
            outcome.error = outcome.error.replace(str(item.error), self._explain(item.error))
        self._failed += item.error is not None
        failures = f" · {self._failed:,} failed" * bool(self._failed)
        self._bar.update(self._task, advance=1, description=dollars(self._spent) + failures)
        self._print_ready()

    def _print_ready(self) -> None:
        while self._unprinted and self._unprinted[0] in self._outcomes:
            index = self._unprinted.popleft()
            job, outcome = self._jobs[index], self._outcomes[index]
            if self._output is not None:
                self._output.write(self._rows.of(job, outcome))
            elif not sys.stdout.isatty():
                print(dumps(self._rows.of(job, outcome)), flush=True)
            if not sys.stdout.isatty():
                continue
            answer = outcome.result or "" if outcome.output is None else dumps(outcome.output)
            # The bar's own screen keeps the bar below what is printed.
            (self._screen if self._screen.is_terminal else Screen()).clipped(
                ("✗ ", "red") if outcome.error else ("✓ ", "green"),
                (one_line(str(job.id)).ljust(self._id_width) + "  ", "dim"),
                (one_line(outcome.error), "red") if outcome.error else one_line(answer),
            )
