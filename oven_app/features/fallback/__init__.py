"""`fallback_models`: another model finishes the turn when one stays down or is out of quota."""

from typing import TYPE_CHECKING

from oven.lazy import lazy
from oven_app import ExtensionApi
from oven_app.models.current import CurrentModel

if TYPE_CHECKING:
    from oven_app.features.fallback import taking_over
else:
    taking_over = lazy("oven_app.features.fallback.taking_over")


def register(api: ExtensionApi) -> None:
    if api.service(CurrentModel).selector.settings.fallback_models:
        taking_over.register(api)
