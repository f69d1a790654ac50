"""A chat back end in FastAPI: many users, streamed answers, and approvals in a later request.

The application is the part above the line. Give it a PostgreSQL or Redis store, and it runs on any
number of workers. It serves `useChat` at /agent/ai-sdk and AG-UI at /agent/ag-ui; see docs/web.md.

Run this file for a demonstration; it needs the extra `web`, fastapi and httpx. To serve a real
model: `uvicorn --factory fastapi_chat:create_app`.
"""

import asyncio
import json
import socket
from contextlib import asynccontextmanager

import httpx
import uvicorn
from fastapi import FastAPI, Request

from claude_agent import Chats, Options, ToolContext, tool
from claude_agent.stores import InMemorySessionStore
from claude_agent.testing import ScriptedModel, ToolCall
from claude_agent.web import chat_app


@tool
def refund(ctx: ToolContext[str], order_id: str) -> str:
    """Refund an order."""
    return f"Order {order_id} is refunded to {ctx.value}."


def user_of(request: Request) -> str | None:
    return request.headers.get("x-user")  # Anyone can send this. Use your own login instead.


def create_app(options: Options | None = None) -> FastAPI:
    options = (options or Options()).replace(
        tools=[refund], require_approval=["refund"], session_store=InMemorySessionStore()
    )
    chats = Chats(options)

    @asynccontextmanager
    async def lifespan(app: FastAPI):
        async with chats:
            yield

    app = FastAPI(lifespan=lifespan)
    app.mount("/agent", chat_app(chats, identify=user_of))
    return app


# ---- The demonstration: a scripted model, a server on loopback, and a user who approves. ----


async def talk(http: httpx.AsyncClient) -> None:
    await http.post("/send", json={"prompt": "Refund A12"})
    async with http.stream("GET", "/events") as events:
        async for line in events.aiter_lines():
            if line.startswith("data: "):
                print(event := json.loads(line.removeprefix("data: ")))
                if event["type"] == "approval_asked":
                    answer = {"request_id": event["request_id"], "approved": True}
                    await http.post("/answer", json=answer)
                elif event.get("termination_reason") not in (None, "awaiting_approval"):
                    return


async def main() -> None:
    script = [ToolCall("refund", {"order_id": "A12"}), lambda asked: asked.tool_results[0].text]
    with ScriptedModel(script) as model, socket.create_server(("127.0.0.1", 0)) as listener:
        server = uvicorn.Server(uvicorn.Config(create_app(model.options()), log_level="warning"))
        serving = asyncio.create_task(server.serve([listener]))
        url = f"http://127.0.0.1:{listener.getsockname()[1]}/agent/chats/first"
        async with httpx.AsyncClient(
            base_url=url, headers={"x-user": "ada"}, timeout=None, trust_env=False
        ) as http:
            await talk(http)
        server.should_exit = True
        await serving


if __name__ == "__main__":
    asyncio.run(main())
