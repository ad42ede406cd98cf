"""An observer: an OpenTelemetry span for each turn and tool call.

It needs `opentelemetry-sdk`, and exports to ~/.oven/spans.jsonl. For a collector, put
`OTLPSpanExporter()` in the place of the console exporter.
"""

import time

from opentelemetry import trace
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor, ConsoleSpanExporter

from oven_app import CallEnded, Event, ExtensionApi, TurnEnded, TurnStarted


def register(api: ExtensionApi) -> None:
    api.config.home.mkdir(0o700, parents=True, exist_ok=True)
    file = (api.config.home / "spans.jsonl").open("a")
    exporter = ConsoleSpanExporter(out=file, formatter=lambda span: span.to_json(None) + "\n")
    provider = TracerProvider(shutdown_on_exit=False)
    provider.add_span_processor(BatchSpanProcessor(exporter))  # exports on a thread of its own
    tracer = provider.get_tracer("oven")
    turn = trace.INVALID_SPAN

    def record(event: Event) -> None:
        nonlocal turn
        match event:
            case TurnStarted():
                turn = tracer.start_span("turn", attributes={"model": api.state.model})
            case CallEnded(call=call, result=result, seconds=seconds):
                began = time.time_ns() - int(seconds * 1e9)
                parent = trace.set_span_in_context(turn)
                span = tracer.start_span(call.name, parent, start_time=began)
                span.set_status(trace.StatusCode.ERROR if result.is_error else trace.StatusCode.OK)
                span.end()
            case TurnEnded(result=result):
                tokens = {"tokens.in": result.usage.prompt, "tokens.out": result.usage.output}
                turn.set_attributes({"status": result.status, **tokens})
                turn.end()

    api.observe(record, TurnStarted, CallEnded, TurnEnded)
    api.on_close(provider.shutdown)
    api.on_close(file.close)
