"""Each program, asked one question over blocking pipes, with no SDK and no guard.

Each is started with the least that makes it reach the scripted model, and nothing else. It has
the same executable and scratch home as under the SDK, and as short a system prompt.
"""

import json
import secrets
import subprocess
from contextlib import contextmanager
from pathlib import Path

from pydantic_core import from_json, to_json

PROMPT = "Hello"
SYSTEM = "You are a helpful agent."


class Pipes:
    def __init__(self, process):
        self._stdin = process.stdin
        self._frames = map(from_json, process.stdout)

    def send(self, **frame):
        self._stdin.write(to_json(frame) + b"\n")
        self._stdin.flush()

    def until(self, key, value):
        """Read up to the frame that has this field, and return all that were read."""
        read = []
        for frame in self._frames:
            read.append(frame)
            if frame.get(key) == value:
                return read
        raise EOFError(f"The program ended after {read[-3:]}")

    def call(self, method, **params):
        """Make a JSON-RPC call. Return its result, and the frames that came before it."""
        self.send(jsonrpc="2.0", id=method, method=method, params=params)
        *before, reply = self.until("id", method)
        if "error" in reply:
            raise RuntimeError(f"{method} failed: {reply['error']}")
        return reply["result"], before


@contextmanager
def started(options, arguments, **variables):
    """Leaving the block closes the program's input, and waits for it to exit."""
    with subprocess.Popen(
        [options.cli_path, *arguments],
        env={**options.env, **variables},
        cwd=options.cwd,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
    ) as process:
        try:
            yield Pipes(process)
            process.stdin.close()
            process.stdout.read()
        except BaseException:
            process.kill()
            raise


# Each of these gives the answer within its block, while the program still runs.


@contextmanager
def claude(options):
    flags = ["--input-format=stream-json", "--output-format=stream-json", "--verbose"]
    flags += ["--system-prompt=", "--setting-sources=user"]
    with started(options, flags, CLAUDE_CODE_ENTRYPOINT="sdk-py") as pipes:
        pipes.send(type="control_request", request_id="1", request={"subtype": "initialize"})
        pipes.until("type", "control_response")
        pipes.send(type="user", message={"role": "user", "content": PROMPT})
        yield pipes.until("type", "result")[-1]["result"]


@contextmanager
def pi(options):
    provider, folder = options.provider, Path(options.env["PI_CODING_AGENT_DIR"])
    mine = {"baseUrl": provider.base_url, "api": "anthropic-messages", "apiKey": provider.api_key}
    mine["models"] = [{"id": provider.model}]
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "models.json").write_text(json.dumps({"providers": {"mine": mine}}))
    flags = ["--mode", "rpc", "--model", f"mine/{provider.model}", "--system-prompt", SYSTEM]
    flags += ["--no-extensions", "--no-skills", "--no-context-files", "--no-approve"]
    with started(options, flags) as pipes:
        pipes.send(type="prompt", message=PROMPT)
        reply = pipes.until("type", "agent_end")[-1]["messages"][-1]
        yield reply["content"][0]["text"]


@contextmanager
def codex(options):
    provider = options.provider
    mine = f'name="mine",base_url="{provider.base_url}",env_key="KEY",wire_api="responses"'
    settings = ['model_provider="mine"', f"model_providers.mine={{{mine}}}"]
    settings += ["analytics.enabled=false", "feedback.enabled=false", 'web_search="disabled"']
    settings += ["check_for_update_on_startup=false"]
    online = "plugins remote_plugin apps daemon_auto_start daemon_updates api_key_model_discovery"
    settings += [f"features.{name}=false" for name in online.split()]
    flags = ["app-server", *(word for setting in settings for word in ("-c", setting))]
    with started(options, flags, KEY=provider.api_key) as pipes:
        pipes.call("initialize", clientInfo={"name": "bare", "version": "1"})
        pipes.send(method="initialized")
        opened, _ = pipes.call("thread/start", model=provider.model, baseInstructions=SYSTEM)
        prompt = [{"type": "text", "text": PROMPT}]
        pipes.call("turn/start", threadId=opened["thread"]["id"], input=prompt)
        frames = pipes.until("method", "turn/completed")
        deltas = (each for each in frames if each.get("method") == "item/agentMessage/delta")
        yield "".join(delta["params"]["delta"] for delta in deltas)


@contextmanager
def opencode(options):
    provider = options.provider
    mine = {"npm": "@ai-sdk/openai-compatible", "models": {provider.model: {}}}
    mine["options"] = {"baseURL": provider.base_url, "apiKey": provider.api_key}
    config = {
        "model": f"mine/{provider.model}",
        "enabled_providers": ["mine"],
        "provider": {"mine": mine},
        "share": "disabled",
        "snapshot": False,
        "agent": {"build": {"prompt": SYSTEM}, "title": {"disable": True}},
    }
    unwanted = ("AUTOUPDATE", "PROJECT_CONFIG", "CLAUDE_CODE", "EXTERNAL_SKILLS")
    variables = {f"OPENCODE_DISABLE_{name}": "1" for name in unwanted}
    variables["OPENCODE_CONFIG_CONTENT"] = json.dumps(config)
    variables["OPENCODE_SERVER_PASSWORD"] = secrets.token_urlsafe()
    with started(options, ["acp", "--pure"], **variables) as pipes:
        yield _ask_over_acp(pipes, options)


@contextmanager
def gemini(options):
    provider, system = options.provider, Path(options.env["HOME"], "system.md")
    system.write_text(SYSTEM)
    variables = {
        "GEMINI_API_KEY": provider.api_key,
        "GOOGLE_GEMINI_BASE_URL": provider.base_url,
        "GEMINI_SYSTEM_MD": str(system),
        "GEMINI_CLI_NO_RELAUNCH": "1",
    }
    with started(options, ["--acp", f"--model={provider.model}"], **variables) as pipes:
        yield _ask_over_acp(pipes, options)


def _ask_over_acp(pipes, options):
    pipes.call("initialize", protocolVersion=1, clientCapabilities={})
    opened, _ = pipes.call("session/new", cwd=str(options.cwd), mcpServers=[])
    prompt = [{"type": "text", "text": PROMPT}]
    _, frames = pipes.call("session/prompt", sessionId=opened["sessionId"], prompt=prompt)
    updates = (frame["params"]["update"] for frame in frames)
    chunks = (each for each in updates if each["sessionUpdate"] == "agent_message_chunk")
    return "".join(chunk["content"]["text"] for chunk in chunks)
