"""A batch's checkpoint: which saved answer belongs to which prompt, and what is saved of one.

An answer is found by a digest of its prompt, never by its place in the input. So prompts may be
added, removed and moved between runs, and no prompt can be given the answer to another.
"""

from __future__ import annotations

from collections import Counter
from pathlib import Path
from typing import Any

import anyio
import anyio.to_thread

from .._base.calls import call
from .._base.json import JsonObject, dumps
from .._base.log import log
from .._base.redaction import redact, redact_within
from .._base.shapes import Shape, shape_of_format, shape_of_type
from .._base.text import printable, read_text
from .._options.environment import environment
from .._options.options import Options
from .._options.secrets import model_keys_of, secrets_of
from .._options.values import SystemPromptPreset
from .._types.prompts import Content, to_blocks
from .._types.result import PermissionDenial, ResultMessage, TerminationReason
from .assemble import Plan
from .checkpoint_file import CheckpointFile, Entry, Outcome, digest, digests_of


class Keys:
    """Gives each prompt its key. Equal prompts are numbered, so each has an answer of its own."""

    def __init__(self) -> None:
        self._seen: Counter[str] = Counter()

    def next(self, prompt: Content, id: str | int | None = None, plan: Plan | None = None) -> str:
        """`plan` is the prompt's own, if it has one. Raises `OptionsValidationError`."""
        if isinstance(prompt, str) and id is None and plan is None:
            data = printable(prompt).encode()
        else:
            settings = plan and digests_of(settings_of(plan))
            # No text begins with this byte, so the two kinds of key cannot meet.
            data = b"\xff" + dumps([to_blocks(prompt), id, settings]).encode()
        name = digest(data)
        self._seen[name] += 1
        return f"{name}-{self._seen[name]}"


class Checkpoint:
    """The checkpoint of one run of a batch, whose pool has this plan."""

    def __init__(self, path: Path, plan: Plan) -> None:
        self.keys = Keys()
        self._plan = plan
        self._shape = _shape_of(plan)
        self._file = CheckpointFile(path, settings_of(plan))

    async def open(self) -> None:
        await anyio.to_thread.run_sync(self._file.open)

    def close(self) -> None:
        self._file.close()

    async def restore(self, key: str, plan: Plan) -> ResultMessage | None:
        """The result that an earlier run saved, if there is one and its output is still valid."""
        if (entry := self._file.completed.pop(key, None)) is None:
            return None
        outcome, output = entry.outcome, None
        if (shape := self._shape_for(plan)) is not None:
            try:
                output = await call(shape.validate, outcome.output)
            except Exception as error:  # The type's validators have changed since.
                log.warning("A saved output is no longer valid, so its prompt is run: %s", error)
                return None
        return ResultMessage(
            subtype="success",
            termination_reason=TerminationReason(outcome.status),
            result=outcome.result,
            plan=entry.plan,
            output=output,
            structured_output=outcome.output,
            permission_denials=[PermissionDenial(tool_name=name) for name in outcome.denied],
            cost_usd=outcome.cost_usd,
            session_id=outcome.session_id,
            tokens=entry.tokens,
            num_turns=entry.num_turns,
            duration_ms=entry.duration_ms,
        )

    async def save(
        self, key: str, options: Options, result: ResultMessage | None, error: Exception | None
    ) -> None:
        """Save one attempt, even while the batch is being stopped. Raises `OSError`."""
        env = environment(options)
        entry = Entry(key=key, outcome=Outcome.of(result, error))
        if result is not None:
            entry.tokens, entry.plan = result.tokens, result.plan
            entry.num_turns, entry.duration_ms = result.num_turns, result.duration_ms
        if entry.outcome.error is not None:
            entry.outcome.error = redact(entry.outcome.error, secrets_of(options, env))
        # An answer loses only the model's keys. What else may be a secret could be a plain word.
        line = redact_within(entry.model_dump(exclude_defaults=True), model_keys_of(options, env))
        with anyio.CancelScope(shield=True):
            await anyio.to_thread.run_sync(self._file.add, line, limiter=anyio.CapacityLimiter(1))

    def _shape_for(self, plan: Plan) -> Shape | None:
        return self._shape if plan is self._plan else _shape_of(plan)


def settings_of(plan: Plan) -> JsonObject:
    """What shapes an answer besides its prompt. Limits, keys and guards may change between runs."""
    options, shape = plan.options, _shape_of(plan)
    return {
        "backend": options.backend,
        "model": options.model or (options.provider and options.provider.model),
        "cwd": options.cwd and str(options.cwd),
        "tools": _tool_names(options.tools),
        "system_prompt": _system_prompt(options.system_prompt),
        "append_system_prompt": options.append_system_prompt,
        "schema": options.output_format or (shape and shape.schema),
        "agent": options.agent,
        "resume": options.resume and str(options.resume),
        # A saved plan must not pass for the work, once the batch is run to carry it out.
        "permission_mode": "plan" if options.permission_mode == "plan" else None,
    }


def _shape_of(plan: Plan) -> Shape | None:
    if plan.options.output_format is not None:
        return shape_of_format(plan.options.output_format, "output_format")
    return None if plan.output_type is None else shape_of_type(plan.output_type, "output_type")


def _tool_names(tools: Any) -> list[str] | None:
    if tools is None:
        return None
    listed = tools if isinstance(tools, tuple) else [tools]
    return sorted({it if isinstance(it, str) else getattr(it, "name", "*") for it in listed})


def _system_prompt(prompt: object) -> object:
    if isinstance(prompt, Path):
        return read_text(prompt, "system_prompt").replace("\r\n", "\n")
    if isinstance(prompt, SystemPromptPreset):
        return {"preset": prompt.preset, "append": prompt.append}
    return prompt
