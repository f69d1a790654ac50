"""The loopback endpoint lets in only its own CLI, and never breaks a line of that CLI's output."""

import json
import math
from contextlib import asynccontextmanager

import anyio
import pytest

from claude_agent._protocol.endpoint import posted_in, response_to
from claude_agent._protocol.framing import encode
from claude_agent._session.endpoint import EndpointTransport
from tests.support.clis import both_loops

pytestmark = both_loops
PING = {"jsonrpc": "2.0", "id": 1, "method": "ping"}


class Cli:
    def __init__(self):
        self.input = []
        self.output, self._chunks = anyio.create_memory_object_stream(math.inf)

    async def connect(self, launch):
        pass

    async def send(self, data):
        self.input.append(data)

    async def receive(self):
        return await self._chunks.receive()

    async def aclose(self):
        self.output.close()
        self._chunks.close()


@asynccontextmanager
async def serving(cli):
    async with anyio.create_task_group() as tasks:
        endpoint = EndpointTransport(cli, tasks, limit=1000)
        await endpoint.connect(None)
        yield endpoint
        await endpoint.aclose()


async def post(endpoint, body, *, method="POST", secret=None):
    authorization = endpoint.address.authorization if secret is None else secret
    head = f"{method} /my%20tools HTTP/1.1\r\nHost: x\r\nAuthorization: {authorization}\r\n"
    stream = await anyio.connect_tcp("127.0.0.1", endpoint.address.port)
    await stream.send(f"{head}Content-Length: {len(body)}\r\n\r\n{body}".encode())
    return stream


async def response_on(stream):
    async with stream:
        return b"".join([chunk async for chunk in stream])


async def test_request_becomes_a_frame_and_its_answer_never_reaches_stdin():
    async with serving(cli := Cli()) as endpoint:
        stream = await post(endpoint, json.dumps(PING))
        posted = posted_in(json.loads(await endpoint.receive()))
        await endpoint.send(encode(response_to(posted, {"id": 1})) + b'{"for":"cli"}\n')
        assert b'data: {"id":1}\n\n' in await response_on(stream)
    assert (posted.server, posted.message, cli.input) == ("my tools", PING, [b'{"for":"cli"}\n'])


@pytest.mark.parametrize(
    ("status", "body", "how"),
    [
        (403, "{}", {"secret": "Bearer wrong"}),
        (405, "{}", {"method": "GET"}),
        (400, "[]", {}),
        (400, "{", {}),
        (413, " " * 1001, {}),
    ],
)
async def test_refused_request_is_not_passed_on(status, body, how):
    async with serving(cli := Cli()) as endpoint:
        response = await response_on(await post(endpoint, body, **how))
        await cli.output.send(b"{}\n")
        assert (response[9:12], await endpoint.receive()) == (b"%d" % status, b"{}\n")


async def test_frame_waits_for_the_end_of_a_line():
    async with serving(cli := Cli()) as endpoint:
        await cli.output.send(b'{"a":')
        output = await endpoint.receive()
        await response_on(await post(endpoint, '{"method": "note"}'))
        await cli.output.send(b'1}\n{"b":2}\n')
        first, ours, last = map(json.loads, (output + await endpoint.receive()).splitlines())
    assert (first, posted_in(ours).message, last) == ({"a": 1}, {"method": "note"}, {"b": 2})


async def test_hanging_up_withdraws_the_request():
    async with serving(Cli()) as endpoint:
        async with await post(endpoint, json.dumps(PING)):
            posted = posted_in(json.loads(await endpoint.receive()))
        assert posted_in(json.loads(await endpoint.receive())) == posted._replace(message=None)


async def test_port_is_closed_with_the_process():
    async with serving(Cli()) as endpoint:
        pass
    with pytest.raises(OSError, match="connection attempts failed"):
        await anyio.connect_tcp("127.0.0.1", endpoint.address.port)
