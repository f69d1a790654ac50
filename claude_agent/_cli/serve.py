"""`claude-agent serve`: `chat_app` and a page, for one person on this machine.

Whoever can call the app can run commands as that person. So every call needs a token, which the
page takes from the fragment of its address and sends in a header. It is never a cookie: a browser
would send that to every other server on loopback too.
"""

from __future__ import annotations

import os
import secrets
import socket
from argparse import Namespace
from contextlib import ExitStack
from importlib.resources import files

import anyio
import anyio.to_thread
import uvicorn
from starlette.applications import Starlette
from starlette.middleware import Middleware
from starlette.middleware.trustedhost import TrustedHostMiddleware
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Mount, Route

from .._api.chats.chats import Chats
from .._api.chats.values import ChatNotFoundError
from .._backends import backend_for
from .._base.errors import OptionsValidationError, invalid
from .._options.options import Options
from .._process.locate import find
from .._records.chats import ChatStore
from ..web import chat_app
from ..web._routes import NO_STORE, json_response
from .exits import Exit
from .prepared import prepare
from .serve_demo import demo_options, refuse_flags
from .serve_view import view_of
from .text import inert

_USER = "local"
_FILES = {
    "/": ("index.html", "text/html"),
    "/page.css": ("page.css", "text/css"),
    "/page.js": ("page.js", "text/javascript"),
    "/icon.svg": ("icon.svg", "image/svg+xml"),
}
_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
    "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
)


def main(args: Namespace) -> int:
    if args.attach:
        raise invalid("--attach", "the page sends only text; use it with run, chat or batch")
    if args.demo:
        refuse_flags(args)
    with ExitStack() as stack:
        try:
            listener = stack.enter_context(socket.create_server(("127.0.0.1", args.port)))
        except OSError as error:
            reason = os.strerror(error.errno or 0)
            raise invalid("--port", f"cannot listen on {args.port}: {reason}") from None
        ready = stack.enter_context(prepare(args))
        if ready.output_type is not None:
            raise invalid("--agent", "serve cannot use an output_type; give it an agent with none")
        options = ready.options
        if args.demo:
            options = stack.enter_context(demo_options(options))
        # Say so now if there is no CLI.
        if options.spawn is None:
            find(backend_for(options.backend).program, options.cli_path)
        anyio.run(_serve, args, options, listener)
    return Exit.DONE


async def _serve(args: Namespace, options: Options, listener: socket.socket) -> None:
    token, folder = secrets.token_urlsafe(24), os.path.abspath(options.cwd or ".")
    store = options.session_store
    if not isinstance(store, ChatStore | None):
        raise invalid("session_store", "serve needs an SQLite file, PostgreSQL or Redis")
    # Ctrl-C stops the agent at once, as it does under `run`. `Chats` gives the store to the
    # sessions of a backend that can use one.
    async with Chats(options._with(session_store=None), store=store, drain=0) as chats:
        app = _app(chats, token, folder, is_demo=args.demo)
        print(f"Open http://127.0.0.1:{listener.getsockname()[1]}/#token={token}")
        print(f"Whoever has this link can use the agent in {inert(folder)}. Ctrl-C stops it.")
        if store is None and not args.demo:
            print("The chats end with this command. To keep them, use --store FILE.")
        print(end="", flush=True)
        config = uvicorn.Config(app, log_level="warning", lifespan="off", ws="none")
        await uvicorn.Server(config).serve([listener])


def _app(chats: Chats, token: str, folder: str, *, is_demo: bool) -> Starlette:
    def has_token(request: Request) -> bool:
        given = request.headers.get("authorization", "")
        return secrets.compare_digest(given.encode(), f"Bearer {token}".encode())

    async def identify(request: Request) -> str | None:
        return _USER if has_token(request) else None

    async def view(request: Request) -> Response:
        """What the page shows of one chat. It is the page's own, and no public route."""
        if not has_token(request):
            return json_response({"error": "Sign in first."}, 401)
        try:
            history = await chats.history(f"{_USER}/{request.path_params['chat_id']}")
        except (ChatNotFoundError, OptionsValidationError):
            history = None
        shown = await anyio.to_thread.run_sync(view_of, history, folder, is_demo)
        return json_response(shown)

    api = chat_app(chats, identify=identify, show_errors=True)
    routes = [_file(path, *file) for path, file in _FILES.items()]
    return Starlette(
        routes=[*routes, Route("/view/{chat_id}", view), Mount("/api", api)],
        # Another site can point a name of its own at loopback, and then counts as this origin.
        middleware=[Middleware(TrustedHostMiddleware, allowed_hosts=["127.0.0.1", "localhost"])],
    )


def _file(path: str, name: str, media_type: str) -> Route:
    content = files(__package__).joinpath("serve_page", name).read_bytes()
    headers = {**NO_STORE, "content-security-policy": _POLICY, "referrer-policy": "no-referrer"}

    async def endpoint(request: Request) -> Response:
        return Response(content, headers=headers, media_type=media_type)

    return Route(path, endpoint)
