"""`/profile`: names for a provider, a model and an effort, kept in the user's settings."""

import re
from collections.abc import MutableMapping
from typing import Any

from oven.wording import table
from oven_app.commands import ManageProfiles
from oven_app.config.editing import Change, edit_settings
from oven_app.errors import ConfigError
from oven_app.models.current import CurrentModel
from oven_app.models.selection import BUILT_IN_PROFILES
from oven_app.models.settings import Profile, Rank, checked_effort, strongest
from oven_app.replies import Reply

USAGE = "Use: /profile list | add NAME MODEL [EFFORT] | remove NAME | default NAME"


def parse(text: str) -> ManageProfiles:
    match text.split():
        case [] | ["list"] | ["default"]:
            return ManageProfiles()
        case ["add", name, model, *effort] if len(effort) < 2:
            return ManageProfiles("add", name, model, *effort)
        case ["remove" | "default" as action, name]:
            return ManageProfiles(action, name)
    raise ConfigError(USAGE)


async def manage(current: CurrentModel, command: ManageProfiles) -> Reply:
    name = command.name.lower()
    if command.action == "list":
        return _listing(current)
    if command.action == "add":
        profile = Profile(command.model, checked_effort(command.effort, "the profile"))
        return Reply(await _add(current, name, profile))
    if command.action == "remove":
        return Reply(await _remove(current, name))
    current.selector.by_profile(name)
    await edit(current, lambda settings: settings.update(profile=name))
    current.selector.default_profile = name
    return Reply(f"New sessions use {name}.{overridden(current)}")


async def edit(current: CurrentModel, change: Change) -> None:
    await edit_settings(current.api.config.user_file, change)


def put(settings: MutableMapping[str, Any], section: str, name: str, **values: str) -> Any:
    """Sets keys of the table [section.name], takes out those given as empty, and returns it."""
    if section not in settings:
        settings[section] = {name: {}}
    entry = settings[section].setdefault(_as_written(settings[section], name), {})
    for key, value in values.items():
        if value:
            entry[key] = value
        else:
            entry.pop(key, None)
    return entry


def overridden(current: CurrentModel) -> str:
    """Says so if something stronger than the user's file will still choose the model."""
    config = current.api.config
    for key in ("profile", "model", "base_url"):
        if Rank.USER < strongest(config, key)[0] < Rank.FLAGS:
            return f" But `{key}` in {config.source_of(key)} comes first while it is set."
    return ""


def _listing(current: CurrentModel) -> Reply:
    selector, rows = current.selector, []
    for name, profile in selector.profiles.items():
        is_built_in = (profile.model, profile.effort) == BUILT_IN_PROFILES.get(name)
        facts = {"default": name == selector.default_profile, "built in": is_built_in}
        marks = [mark for mark, holds in facts.items() if holds]
        effort = f", effort {profile.effort}" if profile.effort else ""
        rows.append((name, profile.model + effort + (f"  ({', '.join(marks)})" if marks else "")))
    return Reply(table(rows), data=dict(selector.profiles))


async def _add(current: CurrentModel, name: str, profile: Profile) -> str:
    if not re.fullmatch(r"[\w.-]+", name):
        raise ConfigError(f"{name!r} cannot name a profile. Use letters, digits and -.")
    if profile.model.split() != [profile.model]:
        raise ConfigError(f"{profile.model!r} must be one word.")
    choice = current.selector.resolve(profile, "the profile")
    model = f"{choice.provider}/{choice.model}"
    await edit(
        current, lambda file: put(file, "profiles", name, model=model, effort=profile.effort)
    )
    current.selector.profiles[name] = Profile(model, profile.effort)
    return f"Saved the profile {name}: {model}. Use it with --profile {name} or /model {name}."


async def _remove(current: CurrentModel, name: str) -> str:
    selector = current.selector

    def remove(settings: MutableMapping[str, Any]) -> None:
        profiles = settings.get("profiles", {})
        if profiles.pop(_as_written(profiles, name), None) is None:
            if name in BUILT_IN_PROFILES:
                raise ConfigError(f"{name} is built in. `add` can give the name another meaning.")
            raise ConfigError(f"Your config.toml has no profile `{name}`. See `oven profile list`.")
        if str(settings.get("profile")).lower() == name and name not in BUILT_IN_PROFILES:
            del settings["profile"]

    await edit(current, remove)
    selector.profiles.pop(name, None)
    if name in BUILT_IN_PROFILES:
        selector.profiles[name] = Profile(*BUILT_IN_PROFILES[name])
    elif selector.default_profile == name:
        selector.default_profile = ""
    return f"Removed the profile {name}. Sessions that began with it keep their model."


def _as_written(entries: MutableMapping[str, Any], name: str) -> str:
    return next((written for written in entries if written.lower() == name), name)
