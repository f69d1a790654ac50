"""`Chats` over HTTP, as an ASGI app. It needs the extra `web`.

The app keeps nothing between requests, so any worker can take any of them.

_app.py       the app, and the status of each error
_access.py    who is asking, which chats are theirs, and how much they may send
_bodies.py    the prompts and answers that clients send
_routes.py    our own routes, which are the methods of `Chats`
_runs.py      a turn as the other two protocols see it: a response that ends at each request
_ai_sdk.py    the routes for the Vercel AI SDK, and `_ai_sdk_stream.py`, its chunks
_ag_ui.py     the route for AG-UI, and its events
"""

from ._app import chat_app

__all__ = ["chat_app"]
