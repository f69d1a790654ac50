"""A backend with no process behind it."""

from pathlib import Path
from types import SimpleNamespace

from claude_agent import Options, ResultMessage
from claude_agent._api.assemble import Plan
from claude_agent._backends import backend_for
from claude_agent._features.lease import LeaseFeature
from claude_agent._history.files import finish
from claude_agent._session.opening import open_features


class Wired:
    """Checks the options as a session would, and records what the backend sends and emits."""

    def __init__(self, backend, version=None, **fields):
        self.sent, self.events = [], []
        plan = Plan(Options(backend=backend, **fields))
        host = SimpleNamespace(options=plan.options)
        features = [each for each in plan.features() if not isinstance(each, LeaseFeature)]
        setup = finish(open_features(host, features, [], shared=False))
        self.backend = backend_for(backend)(setup, version, self.sent.append, self.events.append)
        self.backend.check()

    def launch(self):
        return self.backend.launch("cli", {"KEPT": "1"}, Path("/scratch"))

    def feed(self, *frames):
        for frame in frames:
            self.backend.receive(frame)

    def ask(self, text="Hi"):
        self.backend.prompt("p1", [{"type": "text", "text": text}], "prompt")

    def of(self, kind=ResultMessage):
        return [event for event in self.events if isinstance(event, kind)]
