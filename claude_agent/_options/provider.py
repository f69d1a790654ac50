"""`Provider`: an API to reach the model through."""

import re
from typing import Literal

from pydantic import Field, field_validator

from .._base.models import Given

Api = Literal["anthropic", "openai-chat", "openai-responses"]


class Provider(Given):
    """An API for one run to use. None of the CLI's own configuration files is changed."""

    api: Api
    """The wire format: Anthropic's Messages, or OpenAI's Chat Completions or Responses."""
    base_url: str
    """As the vendor's own client takes it: with `/v1` for OpenAI's formats, else without."""
    model: str
    """The model's id there. `Options.model` outranks it."""
    api_key: str | None = Field(default=None, repr=False)
    """Leave it out for a server that needs none. No other key is ever sent in its place."""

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
