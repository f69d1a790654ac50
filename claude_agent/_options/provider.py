"""`Provider`: an API to reach the model through."""

import re
from collections.abc import Mapping
from typing import Literal

from pydantic import Field, field_validator

from .._base.fields import FrozenDict
from .._base.models import Given
from .prices import Prices, listed_prices

Api = Literal["anthropic", "openai-chat", "openai-responses", "gemini"]


class Provider(Given):
    """An API for one run to use. None of the CLI's own configuration files is changed."""

    api: Api
    """The wire format: Anthropic's Messages, OpenAI's Chat Completions or Responses, or Gemini."""
    base_url: str
    """As the vendor's own client takes it: with `/v1` for OpenAI's formats, else without."""
    model: str
    """The model's id there. `Options.model` outranks it."""
    api_key: str | None = Field(default=None, repr=False)
    """Leave it out for a server that needs none. No other key is ever sent in its place."""
    headers: Mapping[str, str] = Field(default={}, validate_default=True, repr=False)
    """More HTTP headers for each request. Their values are treated as secrets."""
    prices: Prices | Mapping[str, Prices] | None = None
    """For every model there, or by model id. They override any that the CLI knows."""

    def __hash__(self) -> int:
        return hash((self.api, self.base_url, self.model))

    @field_validator("headers")
    @classmethod
    def _are_headers(cls, headers: Mapping[str, str]) -> Mapping[str, str]:
        for name, value in headers.items():
            if not re.fullmatch(r"[A-Za-z0-9_-]+", name):
                raise ValueError("a header's name has only letters, digits, - and _")
            if not re.fullmatch(r"[!-~]([ -~]*[!-~])?", value):
                raise ValueError(f"{name} must be one line of ASCII, with no space at either end")
        return FrozenDict(headers)

    @field_validator("prices", mode="plain")
    @classmethod
    def _are_prices(cls, given: object) -> Prices | Mapping[str, Prices] | None:
        if given is None:
            return None
        if isinstance(given, Mapping) and given.keys().isdisjoint(Prices.model_fields):
            return FrozenDict({str(model): _as_prices(each) for model, each in given.items()})
        return _as_prices(given)

    @field_validator("base_url")
    @classmethod
    def _is_url(cls, url: str) -> str:
        if not re.fullmatch(r"https?://[^\s/@\0]+(/[^\s?#\0]*)?", url):
            raise ValueError("expected an http(s) URL, with no password or query in it")
        return url.rstrip("/")

    @field_validator("model", "api_key")
    @classmethod
    def _is_one_line(cls, text: str | None) -> str | None:
        if (text is not None and not (text := text.strip()).isprintable()) or text == "":
            raise ValueError("must be one line of text, and not blank")
        return text

    @property
    def _key(self) -> str:
        """A CLI that is given no key falls back on the user's, so there always is one."""
        return self.api_key or "no-key"


def given_prices(provider: Provider | None, model: str) -> Prices | None:
    """The caller's own prices for a model."""
    prices = provider.prices if provider else None
    return prices.get(model) if isinstance(prices, Mapping) else prices


def prices_of(provider: Provider | None, model: str) -> Prices | None:
    """The prices of a model that the CLI does not price."""
    return given_prices(provider, model) or listed_prices(model)


def _as_prices(given: object) -> Prices:
    if isinstance(given, Mapping):
        return Prices(**given)
    if not isinstance(given, Prices):
        raise ValueError("expected Prices(input=..., output=...), or a dict of them by model id")
    return given
