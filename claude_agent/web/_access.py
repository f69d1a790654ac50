"""Who is asking, which chats are theirs, and how much they may send.

A client never names a chat of the store. It gives an id of its own, and the user's id is put
before it. So there is no record of owners to check, and no way to spell another user's chat.
"""

from __future__ import annotations

import re
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import TypeVar
from urllib.parse import quote

from pydantic import BaseModel
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response

from .._api.chats.chats import Chats
from .._api.chats.values import ChatHistory, ChatNotFoundError
from .._base.calls import call
from .._base.errors import JSONDecodeError, invalid
from .._base.fields import Limit
from .._base.json import loads
from .._base.models import Given
from .._types.prompts import Content
from ..events import TurnFinishedEvent
from ._bodies import parse

B = TypeVar("B", bound=BaseModel)
Identify = Callable[[Request], str | Awaitable[str | None] | None]

_CHAT_ID = re.compile(r"[\w-][\w.:-]{0,127}", re.ASCII)


class Settings(Given):
    origins: list[str]
    max_body: Limit
    show_errors: bool


@dataclass(frozen=True)
class Visit:
    """One request, from a user who has been identified."""

    request: Request
    chats: Chats
    user: str
    settings: Settings

    @property
    def prefix(self) -> str:
        """What the ids of this user's chats begin with. Chats are stored under it for good."""
        return quote(self.user, safe="@") + "/"

    def key(self, chat_id: str | None = None) -> str:
        """The id in `Chats` of this chat, or of the one in the path."""
        if chat_id is None:
            chat_id = self.request.path_params["chat_id"]
        if not _CHAT_ID.fullmatch(chat_id):
            raise invalid(
                "chat_id", "expected 1 to 128 of A-Z a-z 0-9 _ - . :, and no . or : first"
            )
        return self.prefix + chat_id

    async def body(self, model: type[B]) -> B:
        most, data = self.settings.max_body, bytearray()
        too_large = HTTPException(413, f"A request's body can be {most:,} bytes at most.")
        if int(self.request.headers.get("content-length", 0)) > most:
            raise too_large
        async for piece in self.request.stream():
            data += piece
            if len(data) > most:
                raise too_large
        try:
            value = loads(bytes(data))
        except JSONDecodeError as error:
            raise invalid("body", f"it is not JSON: {error}") from None
        return parse(model, value, "body")

    async def send(self, key: str, prompt: Content, *, in_place_of_answer: bool = False) -> str:
        return await self.chats._send(key, prompt, self.user, in_place_of_answer=in_place_of_answer)

    async def history_if_any(self, key: str) -> ChatHistory | None:
        try:
            return await self.chats.history(key)
        except ChatNotFoundError:
            return None

    def shown(self, ending: TurnFinishedEvent) -> TurnFinishedEvent:
        """An error's text can hold paths, addresses and the CLI's stderr."""
        if self.settings.show_errors or ending.error is None:
            return ending
        return ending.model_copy(update={"error": None, "result": None})


Handler = Callable[[Visit], Awaitable[Response]]


async def user_of(request: Request, identify: Identify, settings: Settings) -> str:
    # A browser sends its cookies along with a request that another site's page makes. The scheme
    # is not compared, because a proxy that ends TLS changes it.
    origin = request.headers.get("origin")
    is_own = origin is None or origin.partition("://")[2] == request.headers.get("host")
    if not is_own and origin not in settings.origins:
        raise HTTPException(403, "Pages of this origin may not use these chats.")
    user = await call(identify, request)
    if user is None or user == "":
        raise HTTPException(401, "Sign in first.")
    if not isinstance(user, str):
        raise TypeError(f"identify must return text or None, not {type(user).__name__}.")
    return user
