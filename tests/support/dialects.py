"""A dialect with no process behind it."""

from pathlib import Path

from claude_agent import Options, ResultMessage
from claude_agent._backends import dialect_for
from claude_agent._options.resolve import resolve


class Wired:
    """Checks the options as a session would, and records what the dialect sends and emits."""

    def __init__(self, backend, version=None, **fields):
        self.sent, self.events = [], []
        given = Options(backend=backend, **fields)
        options = resolve(given)
        self.dialect = dialect_for(backend)(options, version, self.sent.append, self.events.append)
        self.dialect.check(given)
        self.dialect.check(options)

    def launch(self):
        return self.dialect.launch("cli", {"KEPT": "1"}, Path("/scratch"))

    def feed(self, *frames):
        for frame in frames:
            self.dialect.receive(frame)

    def ask(self, text="Hi"):
        self.dialect.prompt("p1", [{"type": "text", "text": text}], "prompt")

    def of(self, kind=ResultMessage):
        return [event for event in self.events if isinstance(event, kind)]
