"""The two histograms of the GenAI conventions."""

from __future__ import annotations

import inspect

from opentelemetry import metrics

from ..._base.json import JsonObject
from ..._base.version import __version__

_DIMENSIONS = (
    "gen_ai.operation.name", "gen_ai.provider.name", "gen_ai.agent.name", "gen_ai.request.model",
    "gen_ai.response.model", "server.address", "server.port", "error.type",
)  # fmt: skip
"""The attributes of a span that go with its measurements. An id would make a series for each."""
_TOKEN_BUCKETS = [4.0**power for power in range(14)]
_SECOND_BUCKETS = [0.01 * 2**power for power in range(14)]


def current_metrics() -> Metrics | None:
    """None until the program has set a meter provider. The API's own providers record nothing."""
    provider = metrics.get_meter_provider()
    if type(provider).__module__.startswith("opentelemetry.metrics"):
        return None
    return Metrics(provider.get_meter("claude_agent", __version__))


class Metrics:
    def __init__(self, meter: metrics.Meter) -> None:
        self._tokens = _histogram(meter, "gen_ai.client.token.usage", "{token}", _TOKEN_BUCKETS)
        self._seconds = _histogram(meter, "gen_ai.client.operation.duration", "s", _SECOND_BUCKETS)

    def record_tokens(self, attributes: JsonObject) -> None:
        for kind in ("input", "output"):
            count = attributes[f"gen_ai.usage.{kind}_tokens"]
            self._tokens.record(count, _dimensions(attributes) | {"gen_ai.token.type": kind})

    def record_duration(self, seconds: float, attributes: JsonObject) -> None:
        self._seconds.record(seconds, _dimensions(attributes))


def _histogram(
    meter: metrics.Meter, name: str, unit: str, buckets: list[float]
) -> metrics.Histogram:
    # OpenTelemetry takes advice on buckets from 1.30 on.
    parameters = inspect.signature(meter.create_histogram).parameters
    if "explicit_bucket_boundaries_advisory" in parameters:
        return meter.create_histogram(name, unit, explicit_bucket_boundaries_advisory=buckets)
    return meter.create_histogram(name, unit)


def _dimensions(attributes: JsonObject) -> JsonObject:
    return {name: attributes[name] for name in _DIMENSIONS if attributes.get(name) is not None}
