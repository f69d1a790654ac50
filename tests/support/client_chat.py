"""A chat back end with no `Chats`: a client for each user, and approvals in a later request.

It needs no lock or queue. A client answers its prompts in order, `connect()` does nothing when
the CLI is running and resumes it after a crash, and leaving a turn's block stops that turn.
"""

import asyncio
import socket
from collections import defaultdict
from collections.abc import AsyncIterable, AsyncIterator
from contextlib import asynccontextmanager
from typing import Annotated

import httpx
import uvicorn
from fastapi import Body, Depends, FastAPI, HTTPException

from claude_agent import (
    AssistantMessage,
    ClaudeAgentError,
    Client,
    Options,
    PermissionResultAllow,
    PermissionResultDeny,
    StreamEvent,
    Turn,
    tool,
)


@tool
def refund(order_id: str) -> str:
    """Refund an order."""
    return f"Order {order_id} is refunded."


class Chat:
    """One user's conversation, and that user's decisions by the id of the tool call."""

    def __init__(self, options: Options) -> None:
        self.decisions: dict[str, asyncio.Future[bool]] = defaultdict(asyncio.Future)
        self.client = Client(
            options.replace(
                tools=[refund],
                can_use_tool=self.ask,
                ask_every_tool=True,
                include_partial_messages=True,
            )
        )

    async def ask(self, name, arguments, context):
        # If the turn is stopped, this is cancelled, and the future with it.
        if await self.decisions[context.tool_use_id]:
            return PermissionResultAllow()
        return PermissionResultDeny(message="The user declined.")


def create_app(options: Options | None = None) -> FastAPI:
    chats: dict[str, Chat] = defaultdict(lambda: Chat(options or Options()))

    @asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        yield
        await asyncio.gather(*(chat.client.disconnect() for chat in chats.values()))

    async def begin_turn(
        user: str, text: Annotated[str, Body(embed=True, pattern=r"\S")]
    ) -> AsyncIterator[Turn]:
        """A dependency, so that the turn ends with its request, even if the caller hangs up."""
        client = chats[user].client
        await client.connect()
        async with await client.query(text) as turn:
            yield turn

    app = FastAPI(lifespan=lifespan)

    @app.post("/{user}/messages")
    async def send(user: str, turn: Annotated[Turn, Depends(begin_turn)]) -> AsyncIterable[dict]:
        """Stream the answer as JSON lines."""
        decisions, asked = chats[user].decisions, []
        try:
            async for message in turn:
                if isinstance(message, StreamEvent) and message.text:
                    yield {"text": message.text}
                elif isinstance(message, AssistantMessage):
                    for call in message.tool_uses:
                        decisions.setdefault(call.id, asyncio.Future())
                        asked.append(call.id)
                        yield {"approval": call.id, "tool": call.name, "input": call.input}
        except ClaudeAgentError as error:
            yield {"error": type(error).__name__}
        finally:
            for call_id in asked:
                decisions.pop(call_id, None)

    @app.post("/{user}/approvals/{call_id}")
    async def decide(user: str, call_id: str, allow: Annotated[bool, Body(embed=True)]) -> None:
        decision = chats[user].decisions.get(call_id)
        if decision is None or decision.done():
            raise HTTPException(404, "No such call awaits approval.")
        decision.set_result(allow)

    return app


@asynccontextmanager
async def serving(app: FastAPI) -> AsyncIterator[httpx.AsyncClient]:
    """Run the app on a free loopback port, and give an HTTP client for it."""
    server = uvicorn.Server(uvicorn.Config(app, log_config=None, ws="none"))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        running = asyncio.create_task(server.serve([listener]))
        try:
            async with httpx.AsyncClient(base_url=url, timeout=None, trust_env=False) as http:
                yield http
        finally:
            server.should_exit = True
            await running
