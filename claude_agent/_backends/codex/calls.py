"""Each tool call, from the gate to its result.

The hook before a call is the one place where every call shows: those that the model makes itself,
and those that its JavaScript makes in code mode. So the call is told to the session from there.

Codex then asks for approval of a command, a patch or an external server's tool. That is a second
line of defence: only what has passed the gate, unchanged, is approved.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from functools import partial

from ..._base.json import JsonObject, mapping
from ..._protocol.verdicts import STOPPED, ToolUse
from ..._rules.names import OUTPUT_TOOL
from ..common import tally
from ..common.flows import Flow
from ..common.guards import Outcome
from . import outputs
from .content import from_mcp, text, text_of
from .hooks import Hook
from .intents import Intent, Other, Patch, Unreadable, intent_of
from .names import Names
from .order import Order
from .support import TOOLS
from .thread import Thread
from .words import WAITS

ITEMS = ("commandExecution", "fileChange", "mcpToolCall")
"""The kinds of item in which Codex tells of a call."""
_BEHIND = (
    "This call has not run, because an earlier one waits for a person's approval. Make it again if "
    "it is still needed."
)
_NOT_RUN = "Codex did not carry out the call, and has told the model why."
_ONE_FILE_AT_A_TIME = (
    "This patch needs a person's approval, which is given for one file at a time. Send a patch for "
    "each file, and in place of a move, add the new file and delete the old one."
)
_STILL_RUNNING = "The command is still running."


class Stage(Enum):
    JUDGING = auto()
    ALLOWED = auto()
    RUNNING = auto()
    RAN = auto()
    """Its output is known, and the hooks have yet to see it."""


@dataclass(eq=False)
class Call:
    id: str
    intent: Intent
    uses: list[ToolUse]
    told: JsonObject
    """Its `tool_name`, `tool_input` and `cwd`, as Codex has told them to the hook."""
    stage: Stage = Stage.JUDGING
    aliases: set[str] = field(default_factory=set)
    """The other ids by which Codex speaks of it."""
    output: list[JsonObject] = field(default_factory=list)
    is_error: bool = False
    outlasts_batch: bool = False
    """For a long command. Its hook comes only when the model asks for the rest of its output."""


class Calls:
    """`interrupt` stops Codex's turn at once."""

    def __init__(self, thread: Thread, names: Names, interrupt: Callable[[], None]) -> None:
        self._thread = thread
        self._names = names
        self._interrupt = interrupt
        self.has_result_hooks = any(map(thread.guards.wants, ("PostToolUse", "PostToolUseFailure")))
        self.held: JsonObject | None = None
        """The `id` of the call that this turn has held, and what Codex has told of it."""
        self._order = Order(thread.flows)
        self._open: dict[str, Call] = {}
        self._items: dict[str, JsonObject] = {}
        """The items that Codex has started and not completed."""
        self._work: set[str] = set()
        """The keys of the flows that are under way."""
        self._when_quiet: Callable[[], None] | None = None
        self.seen: set[str] = set()
        """The ids of this turn's calls."""
        self.batch: list[JsonObject] = []
        """The calls that have had their results since the model was last asked."""

    def find(self, call_id: object) -> Call | None:
        calls = self._open.values()
        return next((call for call in calls if call_id in (call.id, *call.aliases)), None)

    def work(self, flow: Flow[None], key: str) -> None:
        """Run a flow that the model is to wait for."""

        def counted() -> Flow[None]:
            yield from flow
            self._work.discard(key)
            if then := self._when_quiet:
                self._when_quiet = None
                self.when_quiet(then)

        self._work.add(key)
        self._thread.flows.start(counted(), key)

    def when_quiet(self, then: Callable[[], None]) -> None:
        """In code mode, Codex would ask the model again after 30 s, while a person thinks."""
        if self._work or self._order.waiting:
            self._when_quiet = then
        else:
            self._order.clear()
            then()

    # Before a call.

    def before(self, hook: Hook) -> None:
        name, input = str(hook.fields.get("tool_name")), mapping(hook.fields.get("tool_input"))
        call_id, folder = str(hook.call_id), str(hook.fields.get("cwd"))
        if name == "apply_patch" and (first := self._command_behind(input, folder)):
            first.aliases.add(call_id)
            hook.answer()
            return
        objection = None
        try:
            intent = intent_of(name, input, folder, self._names)
        except Unreadable as fault:
            intent, objection = Other(name, input), str(fault)
        call = self.open(call_id, intent, hook.fields)
        blocks = ({"id": use.id, "name": use.name, "input": use.input} for use in call.uses)
        self._thread.speaker.end_reply(*blocks)
        go = partial(self.work, self._answer(hook, call), hook.id)
        if objection is not None:
            self.close(call, [text(objection)], is_error=True)
            hook.deny(objection)
        elif name == "apply_patch":  # It is running alone, or as part of a command.
            go()
        else:
            self._order.enter(call_id, go, is_command=name == "Bash")

    def open(self, call_id: str, intent: Intent, told: JsonObject) -> Call:
        told = {name: told[name] for name in ("tool_name", "tool_input", "cwd")}
        folder = told["cwd"]
        ids = [call_id, *(f"{call_id}-{n}" for n in range(2, len(intent.uses) + 1))]
        uses = [ToolUse(id, *use, folder=folder) for id, use in zip(ids, intent.uses, strict=True)]
        self.seen.add(call_id)
        call = self._open[call_id] = Call(call_id, intent, uses, told)
        return call

    def _command_behind(self, input: JsonObject, folder: str) -> Call | None:
        """The allowed command that does nothing but apply this patch."""
        text = str(input.get("command")).strip()
        for call in self._open.values():
            patch = call.intent
            if not isinstance(patch, Patch) or call.stage is not Stage.ALLOWED or call.aliases:
                continue
            if patch.is_command and (patch.text.strip(), patch.folder) == (text, folder):
                return call
        return None

    def _answer(self, hook: Hook, call: Call) -> Flow[None]:
        outcome = yield from self.judge(call)
        if outcome.objection is not None:
            hook.deny(outcome.objection)
            return
        self._order.note_allowed(call.id)
        hook.answer(
            permissionDecision="allow" if outcome.input else None,
            updatedInput=outcome.input or None,
            additionalContext="\n\n".join(outcome.notes) or None,
        )

    def judge(self, call: Call, when_asked: Callable[[], None] | None = None) -> Flow[Outcome]:
        """Ask the guards. The outcome's `input` is Codex's, and is empty unless it has changed."""
        inputs, notes = [], []
        for use in call.uses:
            outcome = yield from self._ask_guards(use)
            if when_asked is not None:
                when_asked()
            if outcome.is_held and outcome.objection is None:
                return self._hold(call, outcome.input)
            if outcome.objection is not None:
                return self._refuse(call, use, outcome.objection)
            inputs.append(outcome.input)
            notes += outcome.notes
        changed: JsonObject = {}
        if inputs != [use.input for use in call.uses]:
            try:
                changed = call.intent.change(inputs)
            except Unreadable as fault:
                return self._refuse(call, call.uses[0], str(fault))
            call.uses = [replace(u, input=new) for u, new in zip(call.uses, inputs, strict=True)]
        call.stage = Stage.ALLOWED
        return Outcome(input=changed, notes=notes)

    def _ask_guards(self, use: ToolUse) -> Flow[Outcome]:
        thread = self._thread
        if thread.ending is not None:
            return Outcome(objection=_BEHIND if self.held else STOPPED)
        if use.name in TOOLS and use.name not in thread.offered:
            return Outcome(objection=f"No such tool is available: {use.name}.")
        outcome = yield from thread.guards.before_tool(use)
        has_ended_meanwhile = thread.ending is not None
        thread.heed(outcome)
        if outcome.ending == "aborted_tools":
            self._interrupt()
        if outcome.objection is None and (has_ended_meanwhile or outcome.ending):
            return Outcome(objection=outcome.detail or STOPPED)
        return outcome

    def _hold(self, call: Call, input: JsonObject) -> Outcome:
        use = call.uses[0]
        if len(call.uses) > 1:  # The person would be shown one file, and approve them all.
            return self._refuse(call, use, _ONE_FILE_AT_A_TIME)
        self._thread.end(tally.held(use.id, use.name, input))
        self.held = {"id": call.id} | call.told
        self._open.pop(call.id, None)
        self._order.leave(call.id)
        return Outcome(objection=WAITS)

    def _refuse(self, call: Call, use: ToolUse, reason: str) -> Outcome:
        denial = {"tool_name": use.name, "tool_use_id": use.id, "tool_input": use.input}
        self._thread.tally.denials.append(denial)
        self.close(call, [text(reason)], is_error=True)
        return Outcome(objection=reason)

    def approves(self, asked: JsonObject) -> bool:
        """Whether one of Codex's requests for approval is for what the gate has let through."""
        item = self._items.get(str(asked.get("itemId")), {})
        if "changes" in item:
            asked = item
        passed = (call for call in self._open.values() if call.stage is not Stage.JUDGING)
        return self._thread.ending is None and any(call.intent.covers(asked) for call in passed)

    # After a call.

    def on_started(self, item: JsonObject) -> None:
        self._items[item["id"]] = item
        for call in self._calls_behind(item):
            call.stage = Stage.RUNNING

    def on_completed(self, item: JsonObject) -> None:
        self._items.pop(item["id"], None)
        for call in self._calls_behind(item):
            call.output, call.is_error = outputs.of_item(item)
            call.stage = Stage.RAN
            if not self.has_result_hooks:
                self.close(call, call.output, is_error=call.is_error)
            self._order.leave(call.id)

    def _calls_behind(self, item: JsonObject) -> list[Call]:
        """A command such as `cd a && apply_patch` is two calls to the hooks, and one item."""
        call = self._open.get(item["id"])
        if call is None or call.stage is Stage.JUDGING:
            return []
        if "changes" not in item or isinstance(call.intent, Patch):
            return [call]
        patches = (other for other in self._open.values() if other.stage is not Stage.JUDGING)
        return [call, *(other for other in patches if other.intent.covers(item))]

    def after(self, hook: Hook) -> None:
        if (call := self.find(hook.call_id)) is None:
            hook.answer()
        else:
            self.work(self._answer_after(hook, call), hook.id)

    def _answer_after(self, hook: Hook, call: Call) -> Flow[None]:
        response = hook.fields.get("tool_response")
        if not call.output:
            call.output = (
                from_mcp(response) if isinstance(response, dict) else [text(str(response))]
            )
        outcome = yield from self.review(call)
        output = {}
        if outcome.replacement is not None:
            output = {"decision": "block", "reason": text_of(outcome.replacement) or "(withheld)"}
        hook.answer(output, additionalContext="\n\n".join(outcome.notes) or None)

    def review(self, call: Call) -> Flow[Outcome]:
        """Show the hooks a call's output, and give the call its result."""
        together = Outcome()
        if self._thread.is_stopped and self.has_result_hooks:  # They can be asked nothing more.
            self.close(call, [text(STOPPED)], is_error=True)
            call.output = [text(STOPPED)]
            return Outcome(replacement=call.output)
        for use in call.uses:
            error = text_of(call.output) if call.is_error else None
            outcome = yield from self._thread.guards.after_tool(use, call.output, error=error)
            self._thread.heed(outcome)
            together.notes += outcome.notes
            if outcome.replacement is not None:
                call.output = together.replacement = outcome.replacement
        self.close(call, call.output, is_error=call.is_error)
        return together

    def settle(self) -> Flow[list[str]]:
        """Give a result to each call that Codex has finished with, and will call no hook for.

        Returns what the hooks want the model to read.
        """
        notes = []
        for call in list(self._open.values()):
            if call.stage is Stage.ALLOWED:
                call.output, call.is_error = [text(_NOT_RUN)], True
            elif call.stage is Stage.RUNNING:
                call.outlasts_batch = True
            if call.outlasts_batch or call.stage is Stage.JUDGING:
                continue
            notes += (yield from self.review(call)).notes
        return notes

    def close(self, call: Call, output: list[JsonObject], *, is_error: bool) -> None:
        if self._open.pop(call.id, None) is None:
            return
        for use in call.uses:
            self._thread.speaker.tool_result(str(use.id), output, is_error=is_error)
            fields = {"tool_name": use.name, "tool_use_id": use.id, "tool_input": use.input}
            self.batch.append(fields | {"tool_response": output})
            if use.name == OUTPUT_TOOL and not is_error:
                self._thread.tally.output = use.input
        self._order.leave(call.id)

    def abandon(self) -> None:
        """Ask nothing more about any call."""
        self._when_quiet = None
        self._order.clear()
        for key in list(self._work):
            self._thread.flows.withdraw(key)

    def end_turn(self) -> None:
        """Every call gets a result within its turn, although a command may run on."""
        self.abandon()
        for call in list(self._open.values()):
            if self._thread.is_stopped or call.stage in (Stage.JUDGING, Stage.ALLOWED):
                self.close(call, [text(STOPPED)], is_error=True)
            elif call.stage is Stage.RAN:
                self.close(call, [text("The command has ended.")], is_error=call.is_error)
            else:
                self.close(call, [text(_STILL_RUNNING)], is_error=False)
        self.batch = []
