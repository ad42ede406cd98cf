"""Which model to talk to: providers, keys, profiles and the context window."""

from typing import TYPE_CHECKING

from oven.lazy import lazy
from oven_app.commands import Choice, Reply, SetModel
from oven_app.extensions.api import ExtensionApi
from oven_app.models.current import CurrentModel
from oven_app.models.window_checks import WindowChecks
from oven_app.stages import AfterReply, OnHistory
from oven_app.state import Row

if TYPE_CHECKING:
    from oven_app.models import listing, profiles, reports, setup
else:
    listing = lazy("oven_app.models.listing")
    profiles = lazy("oven_app.models.profiles")
    reports = lazy("oven_app.models.reports")
    setup = lazy("oven_app.models.setup")


def register(api: ExtensionApi) -> None:
    current = CurrentModel(api)
    checks = WindowChecks(current)

    api.provide(current)
    api.provide(current.prices)
    api.on_history(current.on_history, stage=OnHistory.MODEL)
    api.after_reply(current.prices.price_reply, stage=AfterReply.PRICE)
    api.after_reply(checks.check_for_cuts)
    api.before_request(checks.check_size)
    api.after_turn(checks.check_size)
    api.add_command(SetModel, current.set_model)
    _add_reports(api, current)
    _add_commands(api, current)


def _add_reports(api: ExtensionApi, current: CurrentModel) -> None:
    def doctor() -> list[Row]:
        return reports.doctor_rows(current)

    def status() -> list[Row]:
        return reports.status_rows(current)

    api.add_to_report("doctor", doctor)
    api.add_to_report("status", status)


def _add_commands(api: ExtensionApi, current: CurrentModel) -> None:
    """Most runs need none of them, so each imports its code when it is used."""

    async def model(name: str) -> SetModel | Reply:
        return await listing.pick(current, name)

    def complete(typed: str) -> list[Choice]:
        return listing.complete(current, typed)

    def effort(level: str) -> SetModel | Reply:
        return listing.pick_effort(current, level)

    async def models(provider: str) -> Reply:
        return await listing.show(current, provider)

    async def profile(arguments: str) -> Reply | str:
        return await profiles.manage(current, arguments)

    async def set_up(_: str) -> str:
        return await setup.set_up(current)

    add = api.add_slash_command
    add("model", "Change the model", model, usage="[name] [effort]", complete=complete)
    add("effort", "Change how much the model thinks", effort, usage="[level]")
    add("models", "List providers and their models", models, usage="[provider]")
    add("profile", "Manage profiles", profile, usage="list|add|remove|default")
    add("setup", "Set up a provider and its key", set_up, exclusive=True)
