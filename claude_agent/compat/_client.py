"""`query` and `ClaudeSDKClient`, over our own."""

from __future__ import annotations

from collections.abc import AsyncIterable, AsyncIterator
from types import TracebackType
from typing import Any, Self, cast

from .._api.assemble import Plan
from .._api.client import Client
from .._api.turn import SoleTurn, sole_turn
from .._session.turn import TurnState
from ._callbacks import Callbacks
from ._dicts.mcp import McpStatusResponse
from ._dicts.messages import ContextUsageResponse, SDKControlSetPermissionModeResponse
from ._dicts.options import PermissionMode
from ._errors import CLIConnectionError, translated
from ._inputs import ClaudeAgentOptions
from ._messages import Message
from ._options import current_mode, translate
from ._prompts import Prompt, as_content
from ._series import Series
from ._streams import Answer, Conversation, Response, Stream
from ._transport import ByteTransport, Transport


def query(
    *, prompt: Prompt, options: ClaudeAgentOptions | None = None, transport: Transport | None = None
) -> Answer:
    """Ask the agent one thing, and iterate over its messages."""
    plan = Plan(translate(options), None, ByteTransport(transport) if transport else None)
    resumes = bool(plan.options.resume or plan.options.continue_conversation)
    if isinstance(prompt, AsyncIterable) or resumes:
        series = Series(prompt, plan, resumes=resumes)
        return Answer(SoleTurn(series, series.open_session), series)
    return Answer(sole_turn(plan, TurnState(as_content(prompt))), None)


class ClaudeSDKClient:
    """A conversation whose messages are one stream: what one reader leaves, the next one gets."""

    def __init__(
        self, options: ClaudeAgentOptions | None = None, transport: Transport | None = None
    ) -> None:
        self.options = options or ClaudeAgentOptions()
        self.__custom_transport = transport
        self.__leaving: tuple[Any, Any, Any] = None, None, None
        """The exception that is ending `async with`, if one is."""
        # Other packages look at these two to tell whether a client is connected, and Braintrust
        # wraps `_query.hook_callbacks`. Every other private name is left to subclasses.
        self._query: Conversation | None = None
        self._transport: object = None

    async def connect(self, prompt: Prompt | None = None) -> None:
        await self.__close()
        hook_callbacks: Callbacks = {}
        given = self.__custom_transport
        transport = ByteTransport(given) if given else None
        client = Client(translate(self.options, hook_callbacks), transport=transport)
        with translated():
            await client.connect()
            self._query, self._transport = Conversation(client, hook_callbacks), given or client
            if isinstance(prompt, str):
                await self._query.send(prompt)
            elif prompt is not None:
                self._query.send_meanwhile(prompt)

    async def disconnect(self) -> None:
        await self.__close()

    async def __aenter__(self) -> Self:
        await self.connect()
        return self

    async def __aexit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        self.__leaving = kind, error, traceback
        try:
            await self.disconnect()
        finally:
            self.__leaving = None, None, None

    async def query(self, prompt: Prompt, session_id: str = "default") -> None:
        """Queue a prompt. A client has one conversation, whatever `session_id` says."""
        with translated():
            await self.__conversation.send(prompt)

    def receive_messages(self) -> AsyncIterator[Message]:
        return Stream(lambda: self.__conversation)

    def receive_response(self) -> AsyncIterator[Message]:
        """What `receive_messages` gives, up to and including the next result."""
        return Response(self.receive_messages(), self.__ended_a_response)

    async def interrupt(self) -> None:
        with translated():
            await self.__client.interrupt()

    async def set_permission_mode(
        self, mode: PermissionMode
    ) -> SDKControlSetPermissionModeResponse:
        mode = current_mode(mode)
        with translated():
            await self.__client.set_permission_mode(mode)
        return {"mode": mode}

    async def set_model(self, model: str | None = None) -> None:
        with translated():
            await self.__client.set_model(model)

    async def rewind_files(self, user_message_id: str) -> None:
        with translated():
            await self.__client.rewind_files(user_message_id)

    async def reconnect_mcp_server(self, server_name: str) -> None:
        with translated():
            await self.__client.reconnect_mcp_server(server_name)

    async def toggle_mcp_server(self, server_name: str, enabled: bool) -> None:
        with translated():
            await self.__client.toggle_mcp_server(server_name, enabled)

    async def stop_task(self, task_id: str) -> None:
        with translated():
            await self.__client.stop_task(task_id)

    async def get_mcp_status(self) -> McpStatusResponse:
        with translated():
            return cast(McpStatusResponse, await self.__client.control_request("mcp_status"))

    async def get_context_usage(self) -> ContextUsageResponse:
        with translated():
            usage = await self.__client.control_request("get_context_usage")
        return cast(ContextUsageResponse, usage)

    async def get_server_info(self) -> dict[str, Any]:
        with translated():
            return await self.__client.get_server_info()

    def __ended_a_response(self) -> bool:
        return self._query is None or self._query.ended_a_response()

    async def __close(self) -> None:
        conversation, self._query, self._transport = self._query, None, None
        if conversation is not None:
            await conversation.client.__aexit__(*self.__leaving)

    @property
    def __client(self) -> Client[Any]:
        return self.__conversation.client

    @property
    def __conversation(self) -> Conversation:
        if self._query is None:
            raise CLIConnectionError("The client is not connected. Call connect() first.")
        return self._query
