"""What every kind of span does with its attributes."""

from __future__ import annotations

from contextlib import AbstractContextManager

from opentelemetry import trace
from opentelemetry.trace import Span, SpanKind, StatusCode

from ..._base.json import JsonObject, dumps
from ..._types.result import Tokens


class Spans:
    """Makes spans, and keeps text out of them unless `shows_content`."""

    def __init__(self, tracer: trace.Tracer) -> None:
        self._tracer = tracer
        self.shows_content = False

    @property
    def are_recorded(self) -> bool:
        return not isinstance(self._tracer, trace.NoOpTracer)

    def start(
        self,
        name: str,
        parent: Span,
        attributes: JsonObject,
        began: int | None = None,
        kind: SpanKind = SpanKind.INTERNAL,
    ) -> Span:
        context = trace.set_span_in_context(parent)
        return self._tracer.start_span(name, context, kind, known(attributes), start_time=began)

    def reveal(self, span: Span, attribute: str, content: object) -> None:
        if self.shows_content and span.is_recording():
            span.set_attribute(attribute, content if isinstance(content, str) else dumps(content))

    def fail(self, span: Span, kind: str, detail: object = None) -> None:
        span.set_attribute("error.type", kind)
        # The text of an error may quote the prompt or the answer.
        description = str(detail) if self.shows_content and detail is not None else None
        span.set_status(StatusCode.ERROR, description)


def current(span: Span) -> AbstractContextManager[Span]:
    return trace.use_span(span, record_exception=False, set_status_on_exception=False)


def known(attributes: JsonObject) -> JsonObject:
    return {name: value for name, value in attributes.items() if value is not None}


def usage(tokens: Tokens) -> JsonObject:
    return {
        # The conventions count cached tokens as input. The model's API does not.
        "gen_ai.usage.input_tokens": tokens.input + tokens.cache_read + tokens.cache_write,
        "gen_ai.usage.output_tokens": tokens.output,
        "gen_ai.usage.cache_read.input_tokens": tokens.cache_read,
        "gen_ai.usage.cache_creation.input_tokens": tokens.cache_write,
    }
