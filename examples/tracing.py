"""Trace a turn with OpenTelemetry, and print its spans as a tree. It needs opentelemetry-sdk."""

import anyio
from opentelemetry import trace
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

from claude_agent import query, tool
from claude_agent.testing import ScriptedModel, ToolCall

exporter = InMemorySpanExporter()  # In production, an OTLP exporter and a BatchSpanProcessor.
provider = TracerProvider()
provider.add_span_processor(SimpleSpanProcessor(exporter))
trace.set_tracer_provider(provider)
tracer = trace.get_tracer("shop")


@tool
def lookup(order_id: str) -> str:
    """Find an order by its id."""
    with tracer.start_as_current_span("SELECT orders"):
        return f"{order_id} is paid"


async def main() -> None:
    with ScriptedModel([ToolCall("lookup", {"order_id": "A12"}), "It is paid."]) as model:
        options = model.options(tools=[lookup])
        with tracer.start_as_current_span("POST /support"):
            await query("Is A12 paid?", options).result()


def show(parent: int | None = None, depth: int = 0) -> None:
    for span in sorted(exporter.get_finished_spans(), key=lambda span: span.start_time):
        if (span.parent and span.parent.span_id) == parent:
            facts = [f"{k}={v}" for k, v in span.attributes.items() if k.startswith("claude_agent")]
            print("  " * depth + span.name, *facts)
            show(span.context.span_id, depth + 1)


anyio.run(main)
show()
