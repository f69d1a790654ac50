"""A custom transport as `claude_agent_sdk` has it: lines of text in, parsed frames out."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import AsyncIterator
from typing import Any

from .._base.json import dumps
from .._types.launch import Launch


class Transport(ABC):
    """It starts the CLI itself, so options that become flags or variables do not reach it."""

    @abstractmethod
    async def connect(self) -> None: ...

    @abstractmethod
    async def write(self, data: str) -> None: ...

    @abstractmethod
    def read_messages(self) -> AsyncIterator[dict[str, Any]]: ...

    @abstractmethod
    async def end_input(self) -> None: ...

    @abstractmethod
    async def close(self) -> None: ...

    @abstractmethod
    def is_ready(self) -> bool: ...


class ByteTransport:
    """One of theirs as one of ours."""

    def __init__(self, transport: Transport) -> None:
        self._transport = transport

    async def connect(self, launch: Launch) -> None:
        await self._transport.connect()
        self._frames = self._transport.read_messages()

    async def send(self, data: bytes) -> None:
        for line in data.splitlines(keepends=True):
            await self._transport.write(line.decode())

    async def send_eof(self) -> None:
        await self._transport.end_input()

    async def receive(self) -> bytes:
        frame = await anext(self._frames, None)
        return b"" if frame is None else f"{dumps(frame)}\n".encode()

    async def aclose(self) -> None:
        await self._transport.close()
