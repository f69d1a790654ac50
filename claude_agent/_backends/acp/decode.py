"""What an agent says of itself and of a session, and its errors. Nothing here sends anything."""

from __future__ import annotations

from dataclasses import dataclass, field

from ..._base.errors import JSONDecodeError
from ..._base.json import JsonObject, listing, loads, mapping, text_or_none
from ..._types.result import Tokens

VERSION = 1
NEEDS_LOGIN, NO_SUCH_METHOD = -32000, -32601


def lacking(greeting: JsonObject) -> list[str]:
    """Our names for what the reply to `initialize` does not declare."""
    can = mapping(greeting.get("agentCapabilities"))
    servers = mapping(can.get("mcpCapabilities"))
    declared = {
        "resume": can.get("loadSession") is True or declares(greeting, "resume"),
        "fork_session": declares(greeting, "fork"),
        "images": mapping(can.get("promptCapabilities")).get("image") is True,
        "python_tools": servers.get("http") is True,
        "mcp_servers.http": servers.get("http") is True,
        "mcp_servers.sse": servers.get("sse") is True,
    }
    return [name for name, is_declared in declared.items() if not is_declared]


def declares(greeting: JsonObject, method: str) -> bool:
    """Whether the agent has `session/<method>`."""
    can = mapping(mapping(greeting.get("agentCapabilities")).get("sessionCapabilities"))
    return isinstance(can.get(method), dict)


@dataclass
class Models:
    """The models of a session. The protocol has had two ways to list and choose them."""

    current: str = ""
    offered: list[JsonObject] = field(default_factory=list)
    config_id: str | None = None
    """The id of the config option that chooses one, if that is the way."""

    @classmethod
    def of(cls, session: JsonObject) -> Models | None:
        for option in map(mapping, listing(session.get("configOptions"))):
            if option.get("category") == "model":
                groups = map(mapping, listing(option.get("options")))
                choices = [one for each in groups for one in listing(each.get("options")) or [each]]
                offered = [_model(mapping(choice), "value") for choice in choices]
                return cls(str(option.get("currentValue")), offered, str(option.get("id")))
        if models := mapping(session.get("models")):
            choices = listing(models.get("availableModels"))
            offered = [_model(mapping(choice), "modelId") for choice in choices]
            return cls(str(models.get("currentModelId")), offered)
        return None

    def choosing(self, model: str) -> tuple[str, JsonObject]:
        if self.config_id is None:
            return "session/set_model", {"modelId": model}
        return "session/set_config_option", {"configId": self.config_id, "value": model}


def _model(choice: JsonObject, key: str) -> JsonObject:
    about = {"displayName": choice.get("name"), "description": choice.get("description")}
    return {"value": choice.get(key)} | {name: text for name, text in about.items() if text}


def text_of(error: JsonObject) -> str:
    """The words of a JSON-RPC error, which may wrap those of the model's API."""
    details = text_or_none(mapping(error.get("data")).get("details"))
    return innermost(details or str(error.get("message")).removeprefix("Internal error: "))


def innermost(text: str) -> str:
    try:
        return (
            text_or_none(mapping(mapping(loads(text.encode())).get("error")).get("message")) or text
        )
    except JSONDecodeError:
        return text


def tokens_in(usage: JsonObject) -> Tokens:
    def count(name: str) -> int:
        return value if isinstance(value := usage.get(name), int) else 0

    return Tokens(
        input=count("inputTokens"),
        output=count("outputTokens") + count("thoughtTokens"),
        cache_read=count("cachedReadTokens"),
        cache_write=count("cachedWriteTokens"),
    )
