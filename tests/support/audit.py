"""A program with several hooks on one call, a budget and typed output, to record and replay."""

from claude_agent import Budget, HookMatcher, query, tool
from claude_agent.testing import ToolCall


def script():
    yield ToolCall("total", {"account": "a1"})
    yield ToolCall("total", {"account": "secret"})
    yield ToolCall("StructuredOutput", {"value": "many"})
    yield ToolCall("StructuredOutput", {"value": 12})


class Audit:
    def __init__(self):
        self.seen = []
        self.forbidden = "secret"
        self.budget = Budget(usd=5)

    def fields(self):
        @tool
        def total(account: str) -> int:
            """Add up an account."""
            self.seen.append(account)
            return 12

        def screen(call):
            if call.tool_input["account"] == self.forbidden:
                return {"decision": "block", "reason": "Not that one."}
            return None

        def remark(call):
            return {"hookSpecificOutput": {"additionalContext": "In euros."}}

        hooks = {
            "PreToolUse": [HookMatcher(matcher="total", hooks=[screen, remark])],
            "PostToolUse": [HookMatcher(matcher="total", hooks=[lambda call: None])],
            "UserPromptSubmit": [HookMatcher(hooks=[remark])],
        }
        return {"tools": [total], "hooks": hooks, "budget": self.budget}

    async def run(self, options, transport):
        return (
            await query("Add up", options, output_type=int, transport=transport).result()
        ).output
