"""Which model to talk to: providers, keys, profiles and the context window."""

from collections.abc import Callable
from importlib import import_module
from typing import Any

from oven_app.commands import SetModel
from oven_app.extensions.api import ExtensionApi
from oven_app.features.models.current import CurrentModel
from oven_app.features.models.window_checks import WindowChecks


def register(api: ExtensionApi) -> None:
    current = CurrentModel(api)
    checks = WindowChecks(current)

    def later(module: str, function: str) -> Callable[..., Any]:
        """Most runs need none of the commands, so their code is not loaded at the start."""

        def run(*arguments: str) -> Any:
            return getattr(import_module(f"{__name__}.{module}"), function)(current, *arguments)

        return run

    api.on_history(current.on_history, order=-1000)
    api.after_reply(checks.check_for_cuts)
    api.before_request(checks.check_size)
    api.after_turn(checks.check_size)
    api.add_command(SetModel, current.set_model)
    api.add_to_report("doctor", later("reports", "doctor_rows"), order=-50)
    api.add_to_report("status", later("reports", "status_rows"), order=-50)

    add = api.add_slash_command
    complete = later("listing", "complete")
    add(
        "model",
        "Change the model",
        later("listing", "pick"),
        usage="[name] [effort]",
        complete=complete,
    )
    add(
        "effort",
        "Change how much the model thinks",
        later("listing", "pick_effort"),
        usage="[level]",
    )
    add("models", "List providers and their models", later("listing", "show"), usage="[provider]")
    add("profile", "Manage profiles", later("profiles", "manage"), usage="list|add|remove|default")
    add("setup", "Set up a provider and its key", later("setup", "set_up"), exclusive=True)
