"""The places that serve models: presets, the user's providers, and the one at `base_url`."""

import ipaddress
import re
from collections.abc import Mapping
from typing import NamedTuple
from urllib.parse import urlsplit

from attrs import evolve

from oven.providers import Api, Endpoint
from oven.providers.endpoint import is_sendable_header
from oven.providers.presets import PRESETS, Preset
from oven.providers.routes import Route
from oven_app.config.settings import Config
from oven_app.errors import ConfigError
from oven_app.models.settings import ProviderSettings, checked_key, checked_url

SERVER = "server"  # the provider name of the `base_url` setting
_NOTHING_SET = ProviderSettings()


class Cloud(NamedTuple):
    route: Route
    region: str  # empty if it is left to the vendor's own files
    logs_in: bool  # where there is no key


class Site(NamedTuple):
    preset: Preset  # with the user's changes
    settings: ProviderSettings = _NOTHING_SET
    like: Preset | None = None  # the built-in preset that it stems from
    cloud: Cloud | None = None

    @property
    def name(self) -> str:
        return self.preset.name

    @property
    def address(self) -> str:
        return public_url(self.preset.base_url)

    @property
    def host(self) -> str:
        return host_of(self.address)

    @property
    def has_own_address(self) -> bool:
        """Whether the user said where it is."""
        return not self.like or self.preset.base_url != self.like.base_url

    @property
    def is_local(self) -> bool:
        """On this machine or its network, so neither a vendor's prices nor its windows apply."""
        if self.cloud:  # even behind a private address
            return False
        hostname = urlsplit(self.address).hostname or ""
        try:
            return self.preset.local or not ipaddress.ip_address(hostname).is_global
        except ValueError:
            private = "." not in hostname or hostname.endswith((".localhost", ".local"))
            return self.preset.local or private

    @property
    def needs_key(self) -> bool:
        may_do_without = self.preset.local or self.has_own_address or self.cloud
        return bool(self.settings.key_variable or self.preset.signs_in or not may_do_without)

    def model_behind(self, model: str) -> str:
        is_arn = model.startswith("arn:")  # which ends in the id, unless it is an account's own
        return self.settings.deployments.get(model) or (model.split("/")[-1] if is_arn else model)

    @property
    def key_step(self) -> str:
        """What to do about a missing key."""
        return "Run `oven login`" if self.preset.signs_in else f"Set {self.preset.key_variables[0]}"

    def with_headers(self, headers: dict[str, str]) -> "Site":
        return self._replace(settings=evolve(self.settings, headers=headers))

    def endpoint(self, model: str, name: str, key: str = "") -> Endpoint:
        return Endpoint(
            api=self.preset.api,
            base_url=self.preset.base_url,
            model=self.model_behind(model),
            deployment=model,
            name=name,
            key=key,
            headers=self.settings.headers,
            quirks=self.preset.quirks,
        )


def public_url(url: str) -> str:
    """Without the login and the query, either of which may hold a secret."""
    parts = urlsplit(url.strip())
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2].lower()}{parts.path.rstrip('/')}"


def host_of(url: str) -> str:
    """To show. A region that only the first request looks up is a star."""
    return re.sub(r"\{\w+\}", "*", urlsplit(public_url(url)).netloc)


def server_site(base_url: str, api: Api | None) -> Site:
    """At a vendor's own address it is that vendor, with its key variables and its quirks."""
    for preset in PRESETS.values():
        if not preset.local and urlsplit(preset.base_url)[:2] == urlsplit(public_url(base_url))[:2]:
            like = preset.at(base_url, api)
            changed = evolve(like, name=SERVER, base_url=base_url, api=api or like.api)
            return Site(changed, like=like)
    return Site(Preset(name=SERVER, base_url=base_url, api=api or "openai-chat"))


def named_site(name: str, given: ProviderSettings | None, config: Config) -> Site:
    like, given = PRESETS.get(name), given or _NOTHING_SET
    like = like and like.at(given.base_url, given.api)
    source = source_of_table(name, config)
    variable = like.base_url_variable if like else ""
    if given.base_url or not like:
        base_url = checked_url(given.base_url, source)
    elif variable and (url := config.home_host.environ.get(variable, "")).strip():
        base_url = checked_url(url, variable)
    elif (
        like.host_variable
        and (host := config.home_host.environ.get(like.host_variable, "")).strip()
    ):
        base_url = _at_host(like, host.strip())
    elif given is _NOTHING_SET:
        return Site(like, given, like)
    else:
        base_url = like.base_url
    preset = evolve(like or Preset(name=name, base_url=""), base_url=base_url)
    return Site(changed_by(given, preset, source), given, like)


def source_of_table(name: str, config: Config) -> str:
    return f"{config.source_of(f'providers.{name}')}, [providers.{name}]"


def changed_by(given: ProviderSettings, preset: Preset, source: str) -> Preset:
    if preset.name == SERVER or not re.fullmatch(r"[\w.-]+", preset.name):
        raise ConfigError(f"In {source}: choose a name of letters, digits and -, but not {SERVER}.")
    if given.context_window is not None and given.context_window <= 0:
        raise ConfigError(f"In {source}: `context_window` must be above 0.")
    for header, value in given.headers.items():
        checked_key(value, f"{source}, header {header}")
    return evolve(
        preset,
        api=given.api or preset.api,
        default_model=given.model or preset.default_model,
        key_variables=(given.key_variable,) if given.key_variable else preset.key_variables,
    )


def with_variable_headers(site: Site, environ: Mapping[str, str]) -> Site:
    """With the headers that the vendor's variables give. Those in the settings come first."""
    preset, headers = site.preset, dict[str, str]()
    for line in filter(str.strip, environ.get(preset.headers_variable, "").splitlines()):
        name, colon, value = (piece.strip() for piece in line.partition(":"))
        if not (colon and is_sendable_header(name, value)):
            raise ConfigError(f"In {preset.headers_variable}: write each line as `Name: value`.")
        headers[name] = value
    for name, variable in preset.header_variables.items():
        if value := checked_key(environ.get(variable, ""), variable):
            headers[name] = value
    return site.with_headers(headers | site.settings.headers) if headers else site


def _at_host(preset: Preset, host: str) -> str:
    """As Ollama reads its variable: without a scheme, the port is the usual one."""
    usual = urlsplit(preset.base_url)
    if "://" not in host:
        address, slash, path = host.partition("/")
        address = f"[{address}]" if address.count(":") > 1 and "[" not in address else address
        address += "" if re.search(r":\d+$", address) else f":{usual.port}"
        host = f"http://{address}{slash}{path}"
    # The same variable tells the server where to listen, which is often everywhere.
    host = re.sub(r"//(0\.0\.0\.0|\[::\]|(?=:))", "//localhost", host)
    url = host.rstrip("/").removesuffix(usual.path) + usual.path
    return checked_url(url, preset.host_variable)
