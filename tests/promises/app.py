"""The program under test: its options, and tools and guards that record what they are shown."""

import re
from contextvars import ContextVar

from pydantic import BaseModel

from claude_agent import (
    Agent,
    Budget,
    CredentialPool,
    HookMatcher,
    PermissionResultAllow,
    PermissionRuleValue,
    PermissionUpdate,
    Policy,
    Prices,
    ToolContext,
    tool,
)
from claude_agent.hooks import HookOutput, PostToolUseOutput, PreToolUseOutput
from claude_agent.stores import SQLiteSessionStore
from tests.promises.features import FEATURES
from tests.promises.holds import Holds
from tests.promises.mishaps import MISHAPS
from tests.promises.model import ANSWER, PRICE
from tests.promises.record import Sighting
from tests.support.programs import COMPILE_CACHE

USER = ContextVar("user", default=None)
KEYS = ["first-pool-key", "second-pool-key", "third-pool-key"]
CARD = "card 4111-1111"
"""What each Python tool returns, and the redacting hook hides."""


class Answer(BaseModel):
    tag: str
    text: str


class GuardError(Exception):
    """What a guard raises as a mishap."""


class App:
    def __init__(self, record, scripted):
        self._record = record
        self._scripted = scripted
        self._sent_back = set()
        self.store = SQLiteSessionStore(scripted.home / "sessions.db")
        self.budget = Budget(usd=round(record.scenario.replies_in_budget * PRICE, 2))
        self.keys = CredentialPool(KEYS, rest=0.01)
        self.holds = Holds(record, scripted.cwd, self.budget)
        self.output_type = Answer if record.has("typed output") else None

        fields = {"tools": ["Write", "Bash", self.note, self.refund]}
        if not record.has("can_use_tool"):
            fields["allowed_tools"] = ["Bash"]
        for name in record.scenario.features:
            fields = merged(fields, FEATURES[name].options(self))
        if record.has("policy"):
            fields = self.with_policy(fields)
        self.options = self._options(**fields)

    def _options(self, **fields):
        backend = self._record.backend
        options = self._scripted.options(
            backend=self._record.scenario.backend,
            model=backend.model,
            env={"NODE_COMPILE_CACHE": str(COMPILE_CACHE)},
            **fields,
        )
        if backend.knows_the_price:
            return options
        prices = Prices(input=3, output=15)
        return options.replace(provider=options.provider.model_copy(update={"prices": prices}))

    def with_policy(self, fields):
        """A policy in place of `allowed_tools`. With no callback, it holds the refunds too."""
        fields.pop("allowed_tools", None)
        allow, ask = ["note", "mcp__desk", "Agent", "specialist", "refund"], []
        otherwise = "ask"
        if not self._record.has("can_use_tool"):
            allow, otherwise = [*allow, "Bash"], "deny"
            if not self._record.has("chats"):  # A chat would ask at once, and hold nothing.
                ask = fields.pop("require_approval", [])
        policy = Policy(allow=allow, ask=ask, deny=["Bash(tee:*)"], otherwise=otherwise)
        return fields | {"policy": policy}

    # Tools.

    @tool
    async def note(self, ctx: ToolContext[str], tag: str, text: str) -> str:
        """Take a note."""
        return await self._run(tag, text, ctx.value)

    @tool
    async def refund(self, ctx: ToolContext[str], tag: str, text: str) -> str:
        """Refund an order."""
        return await self._run(tag, text, ctx.value)

    def server(self):
        from mcp.server import MCPServer

        desk = MCPServer("desk", log_level="CRITICAL")

        @desk.tool(structured_output=False)
        async def lookup(tag: str, text: str) -> str:
            return await self._run(tag, text, USER.get())

        return desk

    def specialist(self):
        options = self._options()
        return Agent(
            "specialist", description="Helps.", tools=[self.note], options=options
        ).as_tool()

    async def _run(self, tag, text, user):
        call = self._record.calls[tag]
        call.runs.append(self._sighting("tool", call, {"tag": tag, "text": text}, user))
        await self._meet_mishap(call, "tool")
        return CARD

    # Guards.

    def hook(self, event, function):
        return {"hooks": {event: [HookMatcher(hooks=[function])]}}

    async def judge(self, seen, context):
        call = self._record.calls[seen.tool_use_id]
        call.seen.append(self._sighting("hook", call, seen.tool_input, context.value))
        await self._meet_mishap(call, "guard")
        is_denied_answer = call.step == ANSWER and call.reply.prompt.mishap == "denied answer"
        if call.step == "forbidden note" or is_denied_answer:
            call.refused = True
            return PreToolUseOutput(permission_decision="deny", permission_decision_reason="No.")
        return None

    async def rewrite(self, seen):
        if changed := self._rewritten(seen.tool_use_id, seen.tool_input, "a hook"):
            return PreToolUseOutput(updated_input=changed)
        return None

    async def redact(self, seen):
        if not seen.tool_name.startswith("mcp__"):
            return None
        return PostToolUseOutput(updated_tool_output=[{"type": "text", "text": "card ****"}])

    async def ask_for_more(self, seen, context):
        """Send the model back to work, the first time that it stops for each user."""
        if context.value in self._sent_back:
            return None
        self._sent_back.add(context.value)
        self._record.note("the Stop hook blocks")
        return HookOutput(decision="block", reason="Check it once more.")

    async def check(self, result):
        """Fail the first answer to each prompt."""
        name = re.search(r"answer:(p\d+)", result.result)[1]
        when = self._record.note(f"the check has the answer to {name}")
        checks = self._record.checks.setdefault(name, [])
        checks.append(Sighting("check", when, users=(USER.get(),)))
        return "Look again." if len(checks) == 1 else None

    async def permit(self, name, given, context):
        call = self._record.calls[context.tool_use_id]
        call.seen.append(self._sighting("can_use_tool", call, given, context.value))
        await self._meet_mishap(call, "callback")
        if call.step == "lock":
            rules = [PermissionRuleValue(tool_name="Write")]
            update = PermissionUpdate(type="addRules", behavior="deny", rules=rules)
            return PermissionResultAllow(updated_permissions=[update])
        if self._record.has("rewriting callback"):
            return PermissionResultAllow(
                updated_input=self._rewritten(call.tag, given, "a callback")
            )
        return PermissionResultAllow()

    def _rewritten(self, tag, given, by):
        if self._record.calls[tag].step == ANSWER or "text" not in given or by in given["text"]:
            return None
        return given | {"text": f"{given['text']}, changed by {by}"}

    def _sighting(self, by, call, given, user):
        when = self._record.note(f"the {by} has {call} for {user}: {given.get('text', '')}")
        users = (user,) if self._record.has("chats") else (user, USER.get())
        return Sighting(by, when, dict(given), users)

    async def _meet_mishap(self, call, place):
        prompt = call.reply.prompt
        if call.reply.speaker != "main" or not self._record.strikes(prompt, call.index, place):
            return
        if prompt.mishap == "guard raises":
            call.refused = True
            raise GuardError
        if MISHAPS[prompt.mishap].act:
            await self.holds.in_callback(call, before_it_runs=place != "tool")


def merged(one, other):
    if isinstance(one, dict):
        return one | {key: merged(one.get(key), value) for key, value in other.items()}
    return one + other if isinstance(one, list) else other
