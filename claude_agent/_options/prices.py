"""What a model costs, where its CLI does not say."""

from functools import cache
from typing import Annotated

from pydantic import Field

from .._base.models import Given
from .._types.result import Tokens

_Rate = Annotated[float, Field(strict=True, ge=0, allow_inf_nan=False)]
_MILLION = 1_000_000


class Prices(Given):
    """US dollars for a million tokens of each kind in `result.tokens`."""

    input: _Rate
    """For input that is neither read from the cache nor written to it."""
    output: _Rate
    """For replies, with their thinking."""
    cache_read: _Rate | None = None
    """By default, the price of `input`."""
    cache_write: _Rate | None = None
    """By default, the price of `input`."""

    @property
    def _rates(self) -> dict[str, float]:
        return {kind: self.input if rate is None else rate for kind, rate in self}

    def _cost_of(self, tokens: Tokens) -> float:
        return float(sum(getattr(tokens, k) * rate for k, rate in self._rates.items()) / _MILLION)


@cache
def listed_prices(model: str) -> Prices | None:
    """The vendor's base prices, if genai-prices is installed and knows the model."""
    try:
        from genai_prices import Usage, calc_price
    except ImportError:
        return None
    sample = 1000  # Few enough tokens for no surcharge on long prompts to apply.

    def rate(*counted: str) -> float:
        usage = Usage(**dict.fromkeys(counted, sample))
        return float(calc_price(usage, model).total_price * _MILLION / sample)

    try:
        return Prices(
            input=rate("input_tokens"),
            output=rate("output_tokens"),
            cache_read=rate("input_tokens", "cache_read_tokens"),
            cache_write=rate("input_tokens", "cache_write_tokens"),
        )
    except LookupError:
        return None
