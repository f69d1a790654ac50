"""What a test may know of the program that it runs on."""

from claude_agent import Prices
from claude_agent._backends.acp.names import GEMINI, OPENCODE
from claude_agent.testing import Delay
from tests.contract.features import has
from tests.support.costs import PRICED_ON_BOTH
from tests.support.programs import CONFIG_DIRS

# Where a program differs from the rest in a feature that it has.
HABITS = {
    "knows Claude's prices": ("claude", "pi"),
    "counts only the tokens of a turn's last request": ("opencode",),
    "runs the calls of a reply side by side": ("opencode",),
    "knows only the models that have prices": ("opencode",),
    "speaks to an API that takes a dot in a tool's name": ("gemini",),
    "can swap calls that arrive together": ("codex",),
    "leaves a variable in a server's config as it is": ("codex", "opencode"),
    "takes a steer as a prompt before it is judged": ("claude",),
    "ends each file with a newline": ("codex",),
    "drops the last full stop of a denial": ("codex",),
}
_OWN_NAMES = {"opencode": OPENCODE, "gemini": GEMINI}


class Program:
    def __init__(self, backend, model):
        self._backend = backend
        self._model = model
        self.asked_about = set()
        self.files = {"backend": backend, "config_dir": model.home / CONFIG_DIRS.get(backend, "")}
        """The arguments that lead `list_sessions` and the like to its sessions."""

    def has(self, name):
        self.asked_about.add(name)
        return has(self._backend, name)

    def does(self, habit):
        return self._backend in HABITS[habit]

    def spelling(self, tool):
        """The name under which the model is offered a tool."""
        if (names := _OWN_NAMES.get(self._backend)) is None:
            return tool
        if tool in names.built_in:
            return names.built_in[tool].name
        return names.of_mcp_tool(*tool.split("__")[1:])

    def in_order(self, *calls):
        """One reply, whose calls the program takes up in this order."""
        if not self.does("can swap calls that arrive together"):
            return list(calls)
        return [part for call in calls for part in (Delay(0.2), call)]  # As a real model writes.

    def taking(self, **fields):
        """Those of these options that it has."""
        return {name: value for name, value in fields.items() if self.has(name)}

    def provider(self, model=None, /, **changes):
        """A scripted model as a provider, in a format that the program speaks."""
        usual = self._model.options().provider or self._model.provider()
        return (model or self._model).provider(usual.api).model_copy(update=changes)

    def priced(self):
        """Options under which a million tokens cost $3 as input, and $15 as output."""
        if self.does("knows Claude's prices"):
            return {"model": PRICED_ON_BOTH}
        provider = self.provider(prices=Prices(input=3, output=15))
        return {"model": PRICED_ON_BOTH, "provider": provider}
