"""The app, and the status of each error."""

from __future__ import annotations

import re
from collections.abc import AsyncIterator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager

from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.middleware.cors import CORSMiddleware
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.routing import Route

from .._api.chats.chats import Chats
from .._api.chats.values import ChatNotFoundError, ChatQueueFullError, ChatsClosedError
from .._base.calls import accepts
from .._base.errors import (
    AbortError,
    ApprovalError,
    OptionsValidationError,
    SessionStoreError,
    invalid,
)
from .._base.log import log
from ..events import EventsExpiredError
from . import _ag_ui, _ai_sdk, _routes
from ._access import Handler, Identify, Settings, Visit, user_of
from ._routes import json_response

_ROUTES: list[tuple[str, str, Handler]] = [
    ("GET", "/chats", _routes.list_chats),
    ("GET", "/chats/{chat_id}", _routes.history),
    ("DELETE", "/chats/{chat_id}", _routes.delete),
    ("GET", "/chats/{chat_id}/events", _routes.follow),
    ("POST", "/chats/{chat_id}/send", _routes.send),
    ("POST", "/chats/{chat_id}/steer", _routes.steer),
    ("POST", "/chats/{chat_id}/answer", _routes.answer),
    ("POST", "/chats/{chat_id}/interrupt", _routes.interrupt),
    ("POST", "/ai-sdk", _ai_sdk.submit),
    ("GET", "/ai-sdk/{chat_id}", _ai_sdk.messages),
    ("GET", "/ai-sdk/{chat_id}/stream", _ai_sdk.resume),
    ("POST", "/ag-ui", _ag_ui.run),
]

# The errors' own texts are written for developers, and some name the store's address.
_REFUSALS: dict[type[Exception], tuple[int, str]] = {
    ClientDisconnect: (400, "The request's body was cut short."),
    ChatNotFoundError: (404, "You have no such chat."),
    ApprovalError: (409, "That request is not open. It has been answered or withdrawn."),
    AbortError: (409, "No turn is running. Send a prompt."),
    EventsExpiredError: (410, "Those events are no longer kept. Read the chat's history."),
    ChatQueueFullError: (429, "Too many prompts are waiting in this chat. Let a turn end first."),
    ChatsClosedError: (503, "The chats are not open on this server. Try again."),
    SessionStoreError: (503, "The chats cannot be reached. Try again."),
}
_ORIGIN = re.compile(r"[a-z][a-z0-9+.-]*://[^/*\sA-Z]+")


def chat_app(
    chats: Chats,
    *,
    identify: Identify,
    origins: Sequence[str] = (),
    max_body: int = 8_388_608,
    show_errors: bool = False,
) -> Starlette:
    """An ASGI app that serves `chats`. Each user reaches only their own.

    `identify(request)`, sync or async, gives the user's id, or `None` to refuse. That id is the
    `context` of the user's prompts. `origins` are the other sites whose pages may call the app.
    `show_errors` lets users read why a turn failed.

    Served by itself, the app opens and closes `chats`. If you mount it, do so in your lifespan.
    """
    if not isinstance(chats, Chats):
        raise invalid("chats", f"expected Chats, not {type(chats).__name__}")
    if not callable(identify) or not accepts(identify, 1):
        raise invalid("identify", "expected a function of the request")
    if not all(isinstance(origin, str) and _ORIGIN.fullmatch(origin) for origin in origins):
        raise invalid("origins", "expected a list such as ['https://example.com'], with no path")
    settings = Settings(origins=list(origins), max_body=max_body, show_errors=show_errors)

    def route(method: str, path: str, handler: Handler) -> Route:
        async def endpoint(request: Request) -> Response:
            user = await user_of(request, identify, settings)
            return await handler(Visit(request, chats, user, settings))

        return Route(path, endpoint, methods=[method])

    @asynccontextmanager
    async def lifespan(app: Starlette) -> AsyncIterator[None]:
        async with AsyncExitStack() as stack:
            try:
                await chats.list(limit=1)
            except ChatsClosedError:  # Otherwise whoever has opened them closes them.
                await stack.enter_async_context(chats)
            yield

    cors = Middleware(
        CORSMiddleware,
        allow_origins=settings.origins,
        allow_methods=["GET", "POST", "DELETE"],
        allow_headers=["*"],
        allow_credentials=True,
    )
    return Starlette(
        routes=[route(*row) for row in _ROUTES],
        middleware=[cors] if origins else [],
        exception_handlers=dict.fromkeys(
            (HTTPException, OptionsValidationError, *_REFUSALS), _refuse
        ),
        lifespan=lifespan,
    )


async def _refuse(request: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException):
        return json_response({"error": error.detail}, error.status_code, error.headers)
    if isinstance(error, OptionsValidationError):
        if any(issue.path == "context" for issue in error.issues):
            raise error  # The chats' `context_type` does not take a user's id: no client's fault.
        return json_response({"error": "; ".join(map(str, error.issues))}, 400)
    status, text = next(row for kind, row in _REFUSALS.items() if isinstance(error, kind))
    if status == 503:
        log.warning("A request for %r was refused: %s", request.url.path, error)
    return json_response({"error": text}, status)
