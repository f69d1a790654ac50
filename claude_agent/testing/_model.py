"""`ScriptedModel`: a model that says what it is told to, and a CLI that can reach nothing else."""

from __future__ import annotations

import shutil
import tempfile
import threading
from collections import deque
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, Self

from .._backends import backend_for
from .._base.api_errors import SCRIPT_RAISED, SCRIPT_RAN_OUT
from .._base.errors import invalid
from .._options.options import Options
from .._options.provider import Api, Provider
from . import _acp_tools, _codex
from ._request import ModelRequest
from ._script import HttpError, Part, Reply, Step, Stop, ToolCall, Usage
from ._server import Server
from ._strict import first_fault

# Older CLIs ask a small model to do chores, such as finding the prefix of a shell command.
_CHORES = (
    "Your task is to process Bash commands",
    "Extract any file paths that this command",
    "Analyze if this message indicates a new conversation topic",
    "Summarize this coding conversation",
)
_KEY = "placeholder-key"
# Models that pi has prices for, so that a turn has a cost.
_MODELS = {
    "anthropic": "claude-sonnet-4-6",
    "openai-chat": "gpt-5",
    "openai-responses": "gpt-5",
    "gemini": "gemini-2.5-pro",
}


class ScriptedModel:
    """Serves the model's API on loopback, within `with` or `async with`.

    Each request takes the next step of `script`: text, one part such as a `ToolCall`, a list of
    parts, or a function from the request to any of those. A function in place of the list
    answers every request. A request past the end of the script fails with HTTP 400. An error
    that a function raises, such as a failed assertion, is raised again on leaving the block.

    With `strict`, a request that the real API would reject gets HTTP 400, and takes no step.
    """

    def __init__(
        self, script: Iterable[Step] | Callable[[ModelRequest], Reply] = (), *, strict: bool = False
    ) -> None:
        self.strict = strict
        self.requests: list[ModelRequest] = []
        """Each request that took a step, in order."""
        self.default: Step = HttpError(400, SCRIPT_RAN_OUT)
        """The step to take once the script has run out."""
        self._steps: deque[Step] = deque()
        self._lock = threading.Lock()
        self._failure: BaseException | None = None
        self._running: tuple[Server, Path] | None = None
        if callable(script):
            self.default = script
        else:
            self.add(*([script] if isinstance(script, Part) else script))

    def add(self, *steps: Step) -> None:
        """Add steps to the end of the script."""
        for step in steps:
            if not callable(step):
                _parts(step)
        self._steps.extend(steps)

    @property
    def url(self) -> str:
        return f"http://127.0.0.1:{self._started()[0].server_port}"

    @property
    def home(self) -> Path:
        """The CLI's scratch home."""
        return self._started()[1] / "home"

    @property
    def cwd(self) -> Path:
        """The agent's scratch working directory."""
        return self._started()[1] / "work"

    def provider(self, api: Api = "anthropic") -> Provider:
        """This model as a provider, in one of the wire formats that it serves."""
        url = f"{self.url}/v1" if api.startswith("openai") else self.url
        return Provider(api=api, base_url=url, model=_MODELS.get(api, "any"), api_key=_KEY)

    def options(self, **fields: Any) -> Options:
        """Options for a CLI that talks to this model, and uses nothing of the user's own.

        It gets a scratch home, no inherited environment, a placeholder key and no non-essential
        traffic. `fields` are added; an `env` among them is merged in. On any
        backend but Claude Code, the `provider` is this model unless another is given.
        """
        name = fields.get("backend", "claude")
        backend = backend_for(Options(backend=name).backend)  # `Options` checks the name.
        if (isolation := backend.isolation(self.home, self.url, _KEY)) is None:
            raise invalid("backend", f"a ScriptedModel cannot stand in for the model of {name}")
        if not backend.takes_api_key:
            fields.setdefault("provider", self.provider(backend.usual_api))
        env = {
            "HOME": str(self.home),
            "USERPROFILE": str(self.home),
            "TMPDIR": str(self._started()[1] / "tmp"),
            **isolation,
        }
        env |= fields.pop("env", {})
        return Options(**{"cwd": self.cwd, "inherit_env": False, **fields}, env=env)

    def __enter__(self) -> Self:
        root = Path(tempfile.mkdtemp(prefix="scripted-")).resolve()
        for name in ("home", "work", "tmp"):
            (root / name).mkdir()
        self._running = Server(self._reply), root
        return self

    def __exit__(self, *exc_info: object) -> None:
        server, root = self._started()
        server.stop()
        shutil.rmtree(root, ignore_errors=True)
        self._running = None
        if self._failure is not None:
            raise self._failure

    async def __aenter__(self) -> Self:
        return self.__enter__()

    async def __aexit__(self, *exc_info: object) -> None:
        self.__exit__()

    def _started(self) -> tuple[Server, Path]:
        if self._running is None:
            raise invalid("ScriptedModel", "it is not running; use it in a `with` block")
        return self._running

    def _reply(self, request: ModelRequest) -> list[Part]:
        if self.strict and (fault := first_fault(request)):
            return [HttpError(400, fault)]
        if not request.tools and (
            request.prompt == "Warmup" or any(chore in request.system for chore in _CHORES)
        ):
            return ["none", Usage(0, 0)]
        with self._lock:
            self.requests.append(request)
            step = self._steps.popleft() if self._steps else self.default
        try:
            parts = _parts(step(request) if callable(step) else step)
            if Stop("pause_turn") in parts and not request._is_anthropic:
                raise invalid("script", "only Anthropic's format has the stop reason pause_turn")
            restated = _codex.restated if request._is_from_codex else _acp_tools.restated
            return [restated(p, request) if isinstance(p, ToolCall) else p for p in parts]
        except BaseException as error:  # pytest's own failures are not Exceptions.
            self._failure = self._failure or error
            return [HttpError(400, f"{SCRIPT_RAISED} {error!r}")]


def _parts(reply: object) -> list[Part]:
    parts: list[Any] = list(reply) if isinstance(reply, list | tuple) else [reply]
    for part in parts:
        if not isinstance(part, Part):
            raise invalid("script", f"expected text or a part such as ToolCall, not {part!r}")
    _check_ending(parts)
    return parts


def _check_ending(parts: list[Part]) -> None:
    """Refuse a reply in which some part could have no effect."""
    played = [part for part in parts if not isinstance(part, Usage)]
    if not any(map(_ends_stream, played)):
        return
    if any(_ends_stream(part) or isinstance(part, HttpError) for part in played[:-1]):
        raise invalid("script", "a reply has one Stop or HttpError, as its last part")


def _ends_stream(part: Part) -> bool:
    return isinstance(part, Stop) or (isinstance(part, HttpError) and part.mid_stream)
