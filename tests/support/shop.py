"""The program whose session is in tests/samples/recording-v1.jsonl."""

from claude_agent import Client, HookMatcher, PermissionResultAllow, tool
from claude_agent.testing import ToolCall


def script(cwd):
    receipt = {"file_path": str(cwd / "receipt.txt"), "content": "A12: paid"}
    return ToolCall("lookup", {"order_id": "A12"}), ToolCall("Write", receipt), "Paid.", "Bye."


class Shop:
    def __init__(self):
        self.status, self.decision, self.verdict = "paid", PermissionResultAllow(), None
        self.prompts = ["Is A12 paid?", "Thanks"]
        self.seen = []

    @tool
    def lookup(self, order_id: str) -> str:
        """Find an order."""
        self.seen.append(order_id)
        return self.status

    def decide(self, name, arguments, context):
        self.seen.append(arguments["file_path"])
        return self.decision

    def fields(self):
        hook = HookMatcher(matcher="Write", hooks=[lambda call: self.verdict])
        return {
            "tools": [self.lookup, "Write"],
            "can_use_tool": self.decide,
            "hooks": {"PreToolUse": [hook]},
        }

    async def run(self, options, transport):
        async with Client(options, transport=transport) as client:
            return [(await (await client.query(text)).result()).result for text in self.prompts]
