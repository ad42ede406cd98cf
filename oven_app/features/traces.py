"""The setting `tracing`: OpenTelemetry spans for the program's global provider."""

from typing import TYPE_CHECKING

from oven.frozen import frozen
from oven.lazy import lazy
from oven_app import ExtensionApi

if TYPE_CHECKING:
    from oven_app import tracing
else:
    tracing = lazy("oven_app.tracing")


@frozen
class TracingSettings:
    tracing: bool = False


def register(api: ExtensionApi) -> None:
    if api.config.read(TracingSettings).tracing:
        tracing.tracing()(api)
