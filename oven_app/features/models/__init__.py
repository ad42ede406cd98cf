"""Which model to talk to: providers, keys, profiles and the context window."""

from oven_app.commands import Choice, Reply, SetModel
from oven_app.extensions.api import ExtensionApi
from oven_app.features.models.current import CurrentModel
from oven_app.features.models.window_checks import WindowChecks
from oven_app.state import Row


def register(api: ExtensionApi) -> None:
    current = CurrentModel(api)
    checks = WindowChecks(current)

    api.on_history(current.on_history, order=-1000)
    api.after_reply(checks.check_for_cuts)
    api.before_request(checks.check_size)
    api.after_turn(checks.check_size)
    api.add_command(SetModel, current.set_model)
    _add_reports(api, current)
    _add_commands(api, current)


def _add_reports(api: ExtensionApi, current: CurrentModel) -> None:
    def doctor() -> list[Row]:
        from oven_app.features.models.reports import doctor_rows

        return doctor_rows(current)

    def status() -> list[Row]:
        from oven_app.features.models.reports import status_rows

        return status_rows(current)

    api.add_to_report("doctor", doctor, order=-50)
    api.add_to_report("status", status, order=-50)


def _add_commands(api: ExtensionApi, current: CurrentModel) -> None:
    """Most runs need none of them, so each imports its code when it is used."""

    async def model(name: str) -> SetModel | Reply:
        from oven_app.features.models.listing import pick

        return await pick(current, name)

    def complete(typed: str) -> list[Choice]:
        from oven_app.features.models.listing import complete

        return complete(current, typed)

    def effort(level: str) -> SetModel | Reply:
        from oven_app.features.models.listing import pick_effort

        return pick_effort(current, level)

    async def models(provider: str) -> Reply:
        from oven_app.features.models.listing import show

        return await show(current, provider)

    async def profile(arguments: str) -> Reply | str:
        from oven_app.features.models.profiles import manage

        return await manage(current, arguments)

    async def setup(_: str) -> str:
        from oven_app.features.models.setup import set_up

        return await set_up(current)

    add = api.add_slash_command
    add("model", "Change the model", model, usage="[name] [effort]", complete=complete)
    add("effort", "Change how much the model thinks", effort, usage="[level]")
    add("models", "List providers and their models", models, usage="[provider]")
    add("profile", "Manage profiles", profile, usage="list|add|remove|default")
    add("setup", "Set up a provider and its key", setup, exclusive=True)
