"""`claude-agent batch`. Each outcome is saved as it comes, and printed in the file's order."""

from __future__ import annotations

import sys
from argparse import Namespace
from collections import deque
from pathlib import Path

import anyio
from rich import progress as bars

from .._api.pool import Pool
from .._base.errors import AuthenticationError, BudgetExceededError, ClaudeAgentError
from .._base.json import dumps
from .._options.options import Options
from .._types.result import TerminationReason
from .batch_input import Job, read_jobs
from .batch_progress import Outcome, Progress, keys_of, open_progress
from .exits import Exit, exit_for
from .flags import options_from
from .screen import Screen
from .text import denied, dollars, one_line


def main(args: Namespace) -> int:
    options, jobs = options_from(args), read_jobs(args.file)
    path = args.progress
    if path is None and str(args.file) != "-" and args.file.is_file():
        path = Path(f"{args.file}.progress")
    settings = {
        "backend": options.backend,
        "model": options.model,
        "cwd": options.cwd and str(options.cwd),
        "tools": args.tools,
        "system-prompt": options.system_prompt,
        "schema": options.output_format and dict(options.output_format),
    }
    with open_progress(path, settings, restart=args.restart) as progress:
        batch = _Batch(jobs, progress)
        try:
            return anyio.run(batch.play, options, args.jobs)
        finally:
            batch.sum_up(resumable=path is not None)


class _Batch:
    def __init__(self, jobs: list[Job], progress: Progress) -> None:
        self._jobs = dict(zip(keys_of(job.prompt for job in jobs), jobs, strict=True))
        self._progress = progress
        self._outcomes = {key: it for key, it in progress.completed.items() if key in self._jobs}
        self._earlier = len(self._outcomes)
        self._waiting = deque(key for key in self._jobs if key not in self._outcomes)
        self._unprinted = deque(self._jobs)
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

    async def play(self, options: Options, width: int) -> Exit:
        try:
            self._print_ready()
            if width := min(width, len(self._waiting)):
                if self._screen.is_interactive:
                    self._bar.live.start()
                async with Pool(options, size=width) as pool, anyio.create_task_group() as tasks:
                    for _ in range(width):
                        tasks.start_soon(self._work, pool)
        except* OSError as errors:
            raise errors.exceptions[0] from None
        finally:
            self._bar.live.stop()
            self._unprinted = deque(key for key in self._unprinted if key in self._outcomes)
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
            before = dollars(self._progress.earlier_cost_usd)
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
        if sys.stdout.isatty() and completed and resumable:
            self._screen.wrapped(
                ("  For the saved answers in full, run it again with > answers.jsonl", "dim")
            )

    async def _work(self, pool: Pool) -> None:
        # Not `pool.map`: it holds back what finishes out of order, and Ctrl-C would lose that.
        while self._waiting and self._halt is None:
            key = self._waiting.popleft()
            if (outcome := await self._answer(pool, self._jobs[key].prompt)) is None:
                return
            self._progress.add(key, outcome)
            self._outcomes[key] = outcome
            self._spent += outcome.cost_usd
            self._failed += outcome.error is not None
            failures = f" · {self._failed:,} failed" * bool(self._failed)
            self._bar.update(self._task, advance=1, description=dollars(self._spent) + failures)
            self._print_ready()

    async def _answer(self, pool: Pool, prompt: str) -> Outcome | None:
        """`None` if the batch has to halt before this prompt is tried."""
        turn, failure = pool.query(prompt), None
        try:
            (await turn.result()).raise_for_status()
        except ClaudeAgentError as error:
            failure = error
        result = turn._state.result
        if isinstance(failure, AuthenticationError | BudgetExceededError) or (
            failure is not None and exit_for(failure) is Exit.BAD_INPUT
        ):
            self._halt = self._halt or failure
            if result is None:
                return None
        if result is None:
            return Outcome(status=TerminationReason.ERROR, error=str(failure))
        late = failure is not None and result.success  # The error came after the result.
        return Outcome(
            status=TerminationReason.ERROR if late else result.termination_reason,
            result=None if failure else result.result,
            output=None if failure else result.structured_output,
            error=None if failure is None else str(failure),
            denied=sorted({denial.tool_name for denial in result.permission_denials}),
            cost_usd=result.cost_usd,
            session_id=result.session_id,
        )

    def _print_ready(self) -> None:
        while self._unprinted and self._unprinted[0] in self._outcomes:
            key = self._unprinted.popleft()
            job, outcome = self._jobs[key], self._outcomes[key]
            if not sys.stdout.isatty():
                print(dumps(job._asdict() | outcome.model_dump()), flush=True)
                continue
            answer = outcome.result or "" if outcome.output is None else dumps(outcome.output)
            # The bar's own screen keeps the bar below what is printed.
            (self._screen if self._screen.is_terminal else Screen()).clipped(
                ("✗ ", "red") if outcome.error else ("✓ ", "green"),
                (one_line(str(job.id)).ljust(self._id_width) + "  ", "dim"),
                (one_line(outcome.error), "red") if outcome.error else one_line(answer),
            )
