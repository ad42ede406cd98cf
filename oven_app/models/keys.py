"""Which key goes to which site. No key goes anywhere that the user did not give it for."""

import os
import re
from contextlib import aclosing
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple
from urllib.parse import urlsplit

from attrs import evolve

from oven.host import LocalHost
from oven.host.programs import search_path
from oven.lazy import lazy
from oven.providers.endpoint import Credentials, Endpoint
from oven.timeouts import Timeout
from oven_app.config.settings import read_toml
from oven_app.errors import ConfigError
from oven_app.extensions.api import ExtensionApi
from oven_app.models.settings import ModelSettings, Rank, checked_key, strongest
from oven_app.models.sites import SERVER, Cloud, Site, public_url
from oven_app.safety.secrets import KnownKeys
from oven_app.secret_variables import SECRET_WORDS
from oven_app.storage.files import decode_text

if TYPE_CHECKING:
    from oven_app.config import editing
    from oven_app.models import cloud_logins
    from oven_app.models.chatgpt import credentials
    from oven_app.models.chatgpt.store import Logins
else:
    credentials = lazy("oven_app.models.chatgpt.credentials")
    editing = lazy("oven_app.config.editing")
    cloud_logins = lazy("oven_app.models.cloud_logins")

COMMAND_SECONDS = 60
MAX_KEY_BYTES = 16_384


class Key(NamedTuple):
    source: str
    value: str = ""
    command: str = ""  # prints the value
    credentials: Credentials | None = None  # a login, in place of a value

    def __repr__(self) -> str:
        return f"<key from {self.source}>"

    @property
    def description(self) -> str:
        return f"with {self.source}" if self.credentials else f"key from {self.source}"


class Keys:
    def __init__(self, api: ExtensionApi, settings: ModelSettings) -> None:
        self._api, self._here = api, api.config.home_host
        self._hide = api.service(KnownKeys).add
        self._stored: dict[str, str] = {}  # by address, so that a redirected provider gets none
        # Masked, but not kept from commands as keys are: `aws` and `gcloud` need theirs.
        self._cloud_secrets = api.shared("cloud secrets", KnownKeys)
        api.add_secrets(lambda: self._cloud_secrets.real)
        self.logins_path = api.config.home / "logins" / "chatgpt.json"
        self._saved: credentials.SavedLogins | None = None
        # Asked anew each time, as any oven may have renewed them.
        api.add_secrets(lambda: logins.secrets() if (logins := self._logins()) else ())
        source = api.config.source_of("api_key") or ""
        self._general = Key(source, self.guard(settings.api_key, source))
        for provider in settings.providers.values():
            self._hide(provider.api_key, self._here.environ.get(provider.key_variable, ""))
            self._hide_in(provider.headers)

    def _hide_in(self, headers: dict[str, str]) -> None:
        for name, value in headers.items():
            if re.search(f"AUTH|{SECRET_WORDS}", name, re.IGNORECASE):
                self._hide(value.split(" ")[-1])

    @property
    def path(self) -> Path:
        return self._api.config.home / "credentials.toml"

    async def load(self) -> None:
        try:
            stored = await read_toml(self._here, self.path)
            self._stored = {url: str(key) for url, key in stored.items()}
        except ConfigError as error:
            self._api.warn(f"The saved keys cannot be read. {error}")
        self._hide(*self._stored.values())
        if self._logins() and self._saved and self._saved.problem:
            self._api.warn(self._saved.problem)

    def _logins(self) -> "Logins | None":
        if not self._saved and os.path.exists(self.logins_path):
            self._saved = credentials.SavedLogins(self.logins_path, self._hide)
        return self._saved.now() if self._saved else None

    def _sign_in(self, site: Site) -> Key | None:
        logins = self._logins()
        if not (self._saved and logins and (account := logins.signed_in(site.address))):
            return None
        source = f"the ChatGPT sign-in of {account.email}"
        return Key(source, credentials=self._saved.credentials(site.address))

    async def store(self, site: Site, key: str) -> None:
        await editing.edit_settings(self.path, lambda keys: keys.update({site.address: key}))
        self._stored[site.address] = key

    def own(self, site: Site) -> Key | None:
        """A key that was given for this site by name."""
        if site.preset.signs_in:
            return self._sign_in(site)
        table = f"[providers.{site.name}]"
        if site.settings.key_command:
            return Key(f"the key_command of {table}", command=site.settings.key_command)
        if site.settings.api_key:
            return Key(table, site.settings.api_key)
        for variable in site.preset.key_variables:
            if value := self._here.environ.get(variable, "").strip():
                return Key(variable, value)
        stored = self._stored_for(site)
        return Key(str(self.path), stored) if stored else None

    def _stored_for(self, site: Site) -> str:
        addresses = [site.address]
        if not site.has_own_address and (twin := site.preset.over_chat):
            addresses.append(twin.base_url)
        if site.cloud and site.preset.key_variables:  # each of its formats has another path
            origin = site.address.split("/")[:3]
            addresses += (each for each in self._stored if each.split("/")[:3] == origin)
        return next(filter(None, map(self._stored.get, addresses)), "")

    def find(self, site: Site) -> Key | None:
        self._hide(urlsplit(site.preset.base_url).password or "")
        self._hide_in(site.settings.headers)
        key = self.own(site) if site.preset.signs_in else self._choose(site)
        if not key and site.cloud and site.cloud.logs_in and not site.needs_key:
            login = self.login(site, site.cloud)
            return Key(login.source, credentials=login)
        return key and key._replace(value=self.guard(key.value, key.source))

    def guard(self, key: str, source: str) -> str:
        """The key, checked, and from now on masked wherever it shows up."""
        self._hide(key)
        return checked_key(key, source)

    def lacking(self, site: Site, key: Key | None) -> str:
        """What a cloud still needs, such as its library or its region."""
        has_key = bool(key and not key.credentials)
        return cloud_logins.lacking(site, site.cloud, has_key=has_key) if site.cloud else ""

    async def applied(self, key: Key | None, site: Site, endpoint: Endpoint) -> Endpoint:
        """The site's endpoint, ready for requests."""
        if site.cloud:
            endpoint = await self.login(site, site.cloud).locate(site, endpoint)
        credentials = key.credentials if key else None
        return evolve(endpoint, key=await self.value_of(key), credentials=credentials)

    async def value_of(self, key: Key | None) -> str:
        if not key or not key.command:
            return key.value if key else ""
        environ, output = self._here.environ, b""
        # Not in the workspace, where a project's files could stand in for the command's own.
        folder, script = environ.get("HOME", "/"), f"exec 2>/dev/null\n{key.command}"
        workspace = self._api.config.workspace
        if not Path(folder).is_relative_to(workspace):  # else the user's own programs are in it
            environ = {**environ, "PATH": search_path(environ, str(workspace))}
        problem = f"took over {COMMAND_SECONDS} s"
        with Timeout(COMMAND_SECONDS):
            # A host of its own, so that closing it ends whatever the command left running.
            async with (
                aclosing(LocalHost()) as host,
                host.spawn(["sh", "-c", script], cwd=folder, env=environ) as process,
            ):
                while len(output) <= MAX_KEY_BYTES and (piece := await process.read()):
                    output += piece
                if len(output) > MAX_KEY_BYTES:
                    problem = "printed too much"
                elif code := await process.wait():
                    problem = f"exited with {code}"
                else:
                    problem = "" if output.strip() else "printed nothing"
        if problem:
            raise ConfigError(f"No key: {key.source} {problem}. Run it yourself to see why.")
        return self.guard(decode_text(output), f"the output of {key.source}")

    def login(self, site: Site, cloud: Cloud) -> "cloud_logins.CloudLogin":
        """One for each account, so that a change of model or effort fetches no new token."""
        profile, hide = site.settings.aws_profile, self._cloud_secrets.add
        return self._api.shared(
            f"login {cloud.route.scope} {cloud.region} {profile}",
            lambda: cloud_logins.CloudLogin(cloud, profile, hide),
        )

    def _choose(self, site: Site) -> Key | None:
        """`api_key` names no provider, so it belongs to what the settings beside it name."""
        own, config = self.own(site), self._api.config
        if not self._general.value:
            return own
        key_rank, _ = strongest(config, "api_key")
        for up_to in (key_rank, Rank.FLAGS):
            if base_url := strongest(config, "base_url", up_to)[1]:
                is_owner = site.name == SERVER and site.address == public_url(base_url)
                return self._general if is_owner else own
            model_rank, model = strongest(config, "model", up_to)
            if "/" in model:
                if site.name != model.partition("/")[0].strip().lower():
                    return own
                return self._general if model_rank == key_rank else own or self._general
        return own
