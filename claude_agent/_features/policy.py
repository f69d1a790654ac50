"""Holds every call to a `Policy`: its rules first, then its reviewer, then `otherwise`.

A call that is to be asked about goes to whoever can answer: a callback in this process, or else a
person who decides later through the store. With neither, it is denied.
"""

from __future__ import annotations

import os
from typing import Literal

from pydantic import BaseModel

from .._base.calls import call_within
from .._base.cautions import warn_of_option
from .._base.errors import ClaudeAgentError
from .._base.log import log
from .._options.environment import home_of
from .._options.options import Options
from .._options.policy import Policy, Reviewer
from .._protocol.feature import Feature, Host, TurnView
from .._protocol.judging import judging_prompt
from .._protocol.verdicts import Allow, Ask, Checkpoint, Deny, ToolUse, Verdict
from .._rules.names import LOCAL_PREFIX, OUTPUT_TOOL, PLAN_TOOL, QUESTION_TOOL

Decision = Literal["allow", "ask", "deny"]

_TO_REVIEWER = (
    "An agent that works alone wants to make a tool call that no rule covers. Answer allow if it "
    "is plainly safe, deny if it is plainly harmful, and unsure if a person should decide. Give "
    "your reason in one sentence."
)
_NO_ACTIONS = (QUESTION_TOOL, PLAN_TOOL)
"""To call these is to ask a person already. Only a deny rule has a say in that."""


class Review(BaseModel):
    decision: Literal["allow", "deny", "unsure"]
    reason: str


class PolicyFeature(Feature):
    option = "policy"
    checkpoints = frozenset({Checkpoint.TOOL})

    def __init__(self, policy: Policy) -> None:
        self._policy = policy

    async def open(self, host: Host, options: Options) -> Options:
        self._host = host
        self._rules = self._policy._rules()
        self._root = str(options.cwd or os.getcwd())
        self._home = str(home_of(options))
        self._has_callback = options._has_someone_to_ask
        may_ask = bool(self._policy.ask) or self._policy.otherwise == "ask"
        if may_ask and not self._has_callback and host.approvals is not None:
            self.needs = frozenset({"require_approval"})
        if host.options.allowed_tools:
            warn_of_option("allowed_tools", "the policy decides; put these in its allow list")
        return options

    async def before_tool(self, call: ToolUse, turn: TurnView | None) -> Verdict | None:
        if call.name == OUTPUT_TOOL or self._host.backend.writes_plan(call):
            return None  # These are the model's answer, and no action.
        ruling = self._rules.judge(
            call.name, call.input, root=self._root, cwd=call.folder or None, home=self._home
        )
        decision, reason = ruling.decision, ruling.reason
        approvals = self._host.approvals
        is_decided = approvals is not None and approvals.is_decided(call)
        if decision != "deny" and (is_decided or call.name in _NO_ACTIONS):
            return None
        # What the rules could not read may hide a denied command, so no reviewer may let it pass.
        if decision is None and ruling.understood and self._policy.reviewer is not None:
            decision, reason = await self._review(self._policy.reviewer, call)
        decision = decision or self._policy.otherwise

        verdict = self._verdict(decision, reason, call, turn)
        if isinstance(verdict, Deny):
            decision, reason = "deny", verdict.reason
        if turn is not None:
            turn.narrator.policy_decision(call, decision, reason)
        return verdict

    def _verdict(
        self, decision: Decision, reason: str, call: ToolUse, turn: TurnView | None
    ) -> Verdict | None:
        if decision == "deny":
            return Deny(reason)
        if decision == "allow":
            # `Allow` would take the call out of plan mode, which permits no change.
            return None if call.mode == "plan" else Allow()
        if call.mode == "dontAsk":
            return Deny(f"{reason} In this mode nobody is asked, so it did not run.")
        if self._has_callback:
            return Ask()
        if self._host.approvals is not None:
            return self._host.approvals.hold(call, turn)
        return Deny(f"{reason} There is nobody to ask, so it did not run.")

    async def _review(self, reviewer: Reviewer, call: ToolUse) -> tuple[Decision | None, str]:
        about = {
            "tool": call.name.removeprefix(LOCAL_PREFIX),
            "input": call.input,
            "project_folder": self._root,
            "shell_folder": call.folder or self._root,
        }
        task, seconds = judging_prompt(_TO_REVIEWER, about), self._host.options.callback_timeout
        try:
            review: Review = await call_within(seconds, reviewer._judge, task, Review)
        except (ClaudeAgentError, TimeoutError) as error:
            # Its text may hold the CLI's stderr, so only the log gets that.
            log.warning("The reviewer %s failed: %r", reviewer.name, error)
            return None, f"No rule covers it, and the reviewer failed with {type(error).__name__}."
        if review.decision == "unsure":
            return None, f"No rule covers it, and the reviewer is unsure: {review.reason}"
        return review.decision, f"The reviewer says {review.decision}: {review.reason}"
