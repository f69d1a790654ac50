"""`query` and `ClaudeSDKClient`, over our own."""

from __future__ import annotations

from types import TracebackType
from typing import Any, Self

from .._api.client import Client
from .._api.query import query as our_query
from .._types.permissions import PermissionMode
from ._errors import CLIConnectionError, translated
from ._inputs import ClaudeAgentOptions
from ._options import translate
from ._prompts import Prompt, contents
from ._streams import Answer, Conversation, Stream
from ._transport import ByteTransport, Transport


def query(
    *, prompt: Prompt, options: ClaudeAgentOptions | None = None, transport: Transport | None = None
) -> Answer:
    """Ask the agent one thing, and iterate over its messages."""
    series = prompt if isinstance(prompt, str) else contents(prompt)
    adapted = ByteTransport(transport) if transport else None
    return Answer(our_query(series, translate(options), transport=adapted))


class ClaudeSDKClient:
    """A conversation whose messages are one stream: what one reader leaves, the next one gets."""

    def __init__(
        self, options: ClaudeAgentOptions | None = None, transport: Transport | None = None
    ) -> None:
        self.options = options or ClaudeAgentOptions()
        self._transport = ByteTransport(transport) if transport else None
        self._connected: Conversation | None = None

    async def connect(self, prompt: Prompt | None = None) -> None:
        await self.disconnect()
        client = Client(translate(self.options), transport=self._transport)
        with translated():
            await client.connect()
        self._connected = Conversation(client)
        if isinstance(prompt, str):
            await self.query(prompt)
        elif prompt is not None:
            self._connected.send_meanwhile(prompt)

    async def disconnect(self) -> None:
        await self.__aexit__(None, None, None)

    async def __aenter__(self) -> Self:
        await self.connect()
        return self

    async def __aexit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        conversation, self._connected = self._connected, None
        if conversation is not None:
            await conversation.client.__aexit__(kind, error, traceback)

    async def query(self, prompt: Prompt, session_id: str = "default") -> None:
        """Queue a prompt. A client has one conversation, whatever `session_id` says."""
        with translated():
            await self._conversation.send(prompt)

    def receive_messages(self) -> Stream:
        return Stream(self._conversation)

    def receive_response(self) -> Stream:
        """The messages up to and including the next result."""
        return Stream(self._conversation, self._conversation.ends_response)

    async def interrupt(self) -> None:
        with translated():
            await self._client.interrupt()

    async def set_permission_mode(self, mode: PermissionMode) -> dict[str, Any]:
        with translated():
            await self._client.set_permission_mode(mode)
        return {"mode": mode}

    async def set_model(self, model: str | None = None) -> None:
        with translated():
            await self._client.set_model(model)

    async def rewind_files(self, user_message_id: str) -> None:
        with translated():
            await self._client.rewind_files(user_message_id)

    async def reconnect_mcp_server(self, server_name: str) -> None:
        with translated():
            await self._client.reconnect_mcp_server(server_name)

    async def toggle_mcp_server(self, server_name: str, enabled: bool) -> None:
        with translated():
            await self._client.toggle_mcp_server(server_name, enabled)

    async def stop_task(self, task_id: str) -> None:
        with translated():
            await self._client.stop_task(task_id)

    async def get_mcp_status(self) -> dict[str, Any]:
        with translated():
            return await self._client.control_request("mcp_status")

    async def get_context_usage(self) -> dict[str, Any]:
        with translated():
            return await self._client.control_request("get_context_usage")

    async def get_server_info(self) -> dict[str, Any]:
        with translated():
            return await self._client.get_server_info()

    @property
    def _client(self) -> Client[Any]:
        return self._conversation.client

    @property
    def _conversation(self) -> Conversation:
        if self._connected is None:
            raise CLIConnectionError("The client is not connected. Call connect() first.")
        return self._connected
