"""Who serves the model, by the names of the GenAI conventions."""

from __future__ import annotations

from urllib.parse import urlsplit

from ..._base.json import JsonObject, listing, mapping
from ..._options.provider import Provider

_BY_DOMAIN = {
    "anthropic.com": "anthropic",
    "openai.com": "openai",
    "openai.azure.com": "azure.ai.openai",
    "services.ai.azure.com": "azure.ai.inference",
    "generativelanguage.googleapis.com": "gcp.gemini",
    "cohere.com": "cohere",
    "deepseek.com": "deepseek",
    "groq.com": "groq",
    "mistral.ai": "mistral_ai",
    "perplexity.ai": "perplexity",
    "x.ai": "x_ai",
}
_BY_FORMAT = {"gemini": "gcp.gemini"}
_BY_CATALOGUE = {
    "amazon-bedrock": "aws.bedrock",
    "azure-openai-responses": "azure.ai.openai",
    "google": "gcp.gemini",
    "google-vertex": "gcp.vertex_ai",
    "mistral": "mistral_ai",
    "xai": "x_ai",
}
_BY_CLOUD = {"bedrock": "aws.bedrock", "vertex": "gcp.vertex_ai", "foundry": "azure.ai.inference"}


def of_provider(provider: Provider) -> JsonObject:
    """A server that we do not know is named for the format it speaks, as the conventions ask."""
    try:
        url = urlsplit(provider.base_url)
        host, port = url.hostname or "", url.port or (443 if url.scheme == "https" else 80)
    except ValueError:  # The CLI will report the bad URL.
        host, port = "", None
    spoken = provider.api.partition("-")[0]
    known = (name for domain, name in _BY_DOMAIN.items() if f".{host}".endswith(f".{domain}"))
    return {
        "gen_ai.provider.name": next(known, _BY_FORMAT.get(spoken, spoken)),
        "server.address": host,
        "server.port": port,
    }


def of_cli(info: JsonObject, model: str | None, vendor: str) -> JsonObject:
    """For a CLI that uses its own configuration. `info` is what it said of itself at launch.

    One that serves the models of several providers lists each as `provider/id`.
    """
    cloud = str(mapping(info.get("account")).get("apiProvider"))
    if cloud in _BY_CLOUD:
        return {"gen_ai.provider.name": _BY_CLOUD[cloud]}
    listed = (
        str(mapping(each).get("value")).partition("/") for each in listing(info.get("models"))
    )
    offering = {provider for provider, _, name in listed if name and name == model}
    name = offering.pop() if len(offering) == 1 else vendor
    return {"gen_ai.provider.name": _BY_CATALOGUE.get(name, name)}
