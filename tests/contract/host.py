"""A program that makes one query, so that a test can kill it. Its options are pickled, on stdin.

It prints the folders of `_backends/` that are loaded: after the import, and at each tool call.
"""

import pickle
import sys

import anyio

from claude_agent import AssistantMessage, query


def print_backends():
    modules = [
        name.split(".") for name in sys.modules if name.startswith("claude_agent._backends.")
    ]
    print(*sorted({parts[2] for parts in modules} - {"common"}), flush=True)


async def main():
    print_backends()
    options = pickle.load(sys.stdin.buffer).replace()  # That checks them, as making them would.
    async for message in query("Go", options):
        if isinstance(message, AssistantMessage) and message.tool_uses:
            print_backends()


anyio.run(main)
