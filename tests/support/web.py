"""`chat_app` on a real server on loopback, in this process or as a worker process of its own."""

import asyncio
import json
import os
import socket
import sys
from contextlib import aclosing, asynccontextmanager, nullcontext
from pathlib import Path

import anyio
import httpx
import uvicorn

from claude_agent import Chats
from claude_agent.testing import ToolCall
from claude_agent.web import chat_app
from tests.support.chat_worker import chats_on, fields_of
from tests.support.store_host import open_store


def user_of(request):
    return request.headers.get("x-user")


def client_for(listener):
    url = f"http://127.0.0.1:{listener.getsockname()[1]}"
    return httpx.AsyncClient(base_url=url, headers={"x-user": "ada"}, timeout=None, trust_env=False)


def server_for(app):
    return uvicorn.Server(uvicorn.Config(app, log_config=None, ws="none"))


@asynccontextmanager
async def serving(app):
    """Give an HTTP client for the app, signed in as ada."""
    server = server_for(app)
    server.capture_signals = nullcontext
    with socket.create_server(("127.0.0.1", 0)) as listener:
        running = asyncio.create_task(server.serve([listener]))
        try:
            async with client_for(listener) as http:
                yield http
        finally:
            server.should_exit = True
            await running


def serving_chats(options, limits=None, **settings):
    chats = Chats(options, drain=0, **limits or {})
    return serving(chat_app(chats, identify=user_of, **settings))


@asynccontextmanager
async def uvicorn_worker(model, kind, address):
    """Give the process, once it serves, and a client for it."""
    fields = fields_of(model)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        job = json.dumps([fields, kind, address, listener.fileno()])
        process = await anyio.open_process(
            [sys.executable, "-m", __name__, job],
            stderr=None,
            env=os.environ | {"TMPDIR": fields["env"]["TMPDIR"]},  # For what a kill leaves behind.
            cwd=Path(__file__).parents[2],
            pass_fds=[listener.fileno()],
        )
        http = client_for(listener)
    async with process, http:
        try:
            await http.get("/chats")
            yield process, http
        finally:
            if process.returncode is None:
                process.kill()


async def read_until(http, chat_id, wanted, after=None):
    """The chat's events, up to the first that has this text in its JSON."""
    events, headers = [], {} if after is None else {"last-event-id": str(after)}
    async with (
        http.stream("GET", f"/chats/{chat_id}/events", headers=headers) as response,
        aclosing(response.aiter_lines()) as lines,
    ):
        assert response.status_code == 200
        async for line in lines:
            if line.startswith("id: "):
                event_id = int(line[4:])
            elif line.startswith("data: "):
                events.append(json.loads(line[6:]))
                assert events[-1]["id"] == event_id
                if wanted in line:
                    return events
    raise AssertionError(f"no {wanted} in {events}")


async def send(http, chat_id, prompt, **more):
    response = await http.post(f"/chats/{chat_id}/send", json={"prompt": prompt, **more})
    assert response.status_code == 202, response.text
    return response.json()["prompt_id"]


async def approve(http, chat_id, request):
    answer = {"request_id": request["request_id"], "approved": True}
    return (await http.post(f"/chats/{chat_id}/answer", json=answer)).status_code


def text_in(events):
    return "".join(event["text"] for event in events if event["type"] == "text")


def question_call(*questions, several=False):
    options = [{"label": label, "description": f"Choice {label}"} for label in ("A", "B")]
    form = [
        {"question": question, "header": "Pick", "multiSelect": several, "options": options}
        for question in questions
    ]
    return ToolCall("AskUserQuestion", {"questions": form})


async def _work(fields, kind, address, descriptor):
    async with open_store(kind, address) as store:
        app = chat_app(chats_on(fields, store), identify=user_of)
        await server_for(app).serve([socket.socket(fileno=descriptor)])


if __name__ == "__main__":
    anyio.run(_work, *json.loads(sys.argv[1]))
