"""No SDK: blocking pipes and JSON, with nothing checked. It imports what any typed SDK would."""

import asyncio  # noqa: F401
import os
import subprocess
import time
from contextlib import contextmanager

import anyio  # noqa: F401
from pydantic import BaseModel
from pydantic_core import from_json, to_json

from benchmarks.contestants import CLI, FLOOD

FLAGS = ["--input-format=stream-json", "--output-format=stream-json", "--verbose"]
FLAGS += ["--system-prompt=", "--setting-sources=user"]


class OneModel(BaseModel):
    text: str


class Pipes:
    def __init__(self, process):
        self.frames = map(from_json, process.stdout)
        self._stdin = process.stdin

    def send(self, **frame):
        self._stdin.write(to_json(frame) + b"\n")
        self._stdin.flush()

    def prompt(self, text):
        self.send(type="user", message={"role": "user", "content": text})

    def until(self, kind, reply=None):
        for frame in self.frames:
            if frame["type"] == kind:
                return frame
            if frame["type"] == "control_request":
                body = {"request_id": frame["request_id"], "response": reply(frame["request"])}
                self.send(type="control_response", response={"subtype": "success", **body})
        raise EOFError


@contextmanager
def started(executable):
    env = os.environ | {"CLAUDE_CODE_ENTRYPOINT": "sdk-py"}
    piped = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 1 << 16}
    with subprocess.Popen([executable, *FLAGS], env=env, **piped) as process:
        pipes = Pipes(process)
        pipes.send(type="control_request", request_id="1", request={"subtype": "initialize"})
        pipes.until("control_response")
        yield pipes
        process.stdin.close()
        process.stdout.read()


def hello(pipes):
    pipes.prompt("Hello")
    assert pipes.until("result")["result"] == "Hello."


def flood(prompt, reply=None):
    with started(FLOOD) as pipes:
        pipes.prompt(prompt)
        pipes.until("system", reply)
        began = time.process_time()
        pipes.until("result", reply)
        return time.process_time() - began


async def ask():
    began = time.perf_counter()
    with started(CLI) as pipes:
        hello(pipes)
    return time.perf_counter() - began


async def ask_warm():
    with started(CLI) as pipes:
        time.sleep(0.3)
        began = time.perf_counter()
        hello(pipes)
        return time.perf_counter() - began


async def frames(kind, count):
    return flood(f"{kind} {count}") / count


async def permissions(count, kind="permissions"):
    def allow(request):
        return {"behavior": "allow", "updatedInput": request["input"]}

    return flood(f"{kind} {count}", allow) / count


async def schema_tools(count):
    def add(request):
        message = request["message"]
        text = str(sum(message["params"]["arguments"].values()))
        result = {"content": [{"type": "text", "text": text}]}
        return {"mcp_response": {"jsonrpc": "2.0", "id": message["id"], "result": result}}

    return flood(f"tools {count}", add) / count
