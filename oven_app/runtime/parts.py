"""The parts of one app, and the few operations that touch several of them."""

import logging
from collections.abc import Callable
from functools import lru_cache
from typing import Any

import trio
from attrs import evolve

from oven import Agent, AssistantMessage, Gate, Mode, ModelRequest, OvenError, Provider
from oven.asking import Answer, Approval, Request
from oven.continuing import whole_answer
from oven.events import CallDenied, Emit, Event, Notice, Replied
from oven.host import Host
from oven.jsontext import dumps
from oven.messages import NOTHING_SPENT, UserMessage
from oven.timeouts import Timeout
from oven.wording import count, some_of
from oven_app.config.settings import Config
from oven_app.errors import ConfigError
from oven_app.events import Asked, HistoryChanged
from oven_app.replies import Denial
from oven_app.runtime.bus import Bus
from oven_app.runtime.lasting_requests import LastingRequests
from oven_app.runtime.mailbox import Mailbox
from oven_app.runtime.masking import text_masker
from oven_app.runtime.queue import InputQueue
from oven_app.runtime.registry import Registry
from oven_app.runtime.turn import Turn
from oven_app.runtime.user_requests import OnRequest, UserRequests
from oven_app.runtime.watch import Watch
from oven_app.sessions.memory import MemoryStore
from oven_app.sessions.records import Header, Spent
from oven_app.sessions.session import Session
from oven_app.sessions.store import Store
from oven_app.state import AppState

# Without a handler, logging would print tracebacks on standard error.
for _package in ("oven", "oven_app"):
    logging.getLogger(_package).addHandler(logging.NullHandler())

MAX_WARNINGS = 50
INPUT_HOOK_SECONDS = 10
_REMEMBERED_TEXTS, _REMEMBERED_CHARS = 16, 100_000

NO_MODEL = """\
No model is set up. Do one of these:
  run `oven` and follow /setup
  run `oven login`, to use a ChatGPT plan
  export a vendor's key, such as ANTHROPIC_API_KEY or OPENAI_API_KEY (`oven models` lists them)
  export OVEN_BASE_URL=http://localhost:8080/v1 OVEN_MODEL=<name> OVEN_API_KEY=<key, if any>"""


class NoProvider:
    """Stands in while no model can be used, so that the app opens and can be set up."""

    model = ""

    def __init__(self, reason: str = NO_MODEL) -> None:
        self.reason = reason

    async def complete(self, request: ModelRequest, emit: Emit) -> AssistantMessage:
        raise ConfigError(self.reason)

    async def aclose(self) -> None:
        """There is no connection to close."""


class Runtime:
    def __init__(
        self,
        config: Config,
        host: Host,
        store: Store,
        nursery: trio.Nursery,
        *,
        provider: Provider | None,
        on_request: OnRequest | None,
        attended: bool,
    ) -> None:
        workspace = str(config.workspace)
        self.config, self.host, self.store, self.nursery = config, host, store, nursery
        self.has_front_end = attended
        self.bus = Bus()
        self.mailbox = Mailbox()
        self.registry = Registry()
        self.state = Watch(
            AppState(workspace, Mode.AGENT, model=provider.model if provider else "")
        )
        self.queue = InputQueue(lambda queue: self.update_state(queue=queue))
        self.user_requests = UserRequests(self._show_request, on_request)
        self.session = Session.create(MemoryStore(), workspace)  # until one is opened
        self.turn: Turn | None = None
        self.spent_after_turn = NOTHING_SPENT  # such as on the summary that follows it
        self.shared: dict[str, Any] = {}
        self._own_providers: list[Provider] = []
        self._masked_secrets: set[str] | None = None
        self._mask: Callable[[str], str] = str
        self.agent = Agent(
            provider=provider or NoProvider(),
            host=host,
            workspace=workspace,
            tools=self.registry.tools,
            gate=Gate(),
            hooks=self.registry.agent_hooks(),
            emit=self.emitter(""),
            ask=self._ask if attended or on_request else None,
        )
        self.agent.progress = self.lasting_requests = LastingRequests(self)

    def update_state(self, **fields: Any) -> None:
        state = self.state.value
        if not fields.items() <= vars(state).items():
            self.state.set(AppState(**vars(state) | fields))

    def warn(self, text: str) -> None:
        if text not in (warnings := self.state.value.warnings):
            self.update_state(warnings=(*warnings, text)[-MAX_WARNINGS:])
            self.bus.publish(Notice(text, "warning"))

    def mask(self, text: str) -> str:
        return text and self.masker()(text)

    def masker(self) -> Callable[[str], str]:
        """For the secrets known now. Parts of the system prompt come at every step, unchanged."""
        if (secrets := self.registry.secret_values()) != self._masked_secrets:
            anew = text_masker(secrets).mask
            remembering = lru_cache(_REMEMBERED_TEXTS)(anew)
            self._masked_secrets = secrets
            self._mask = lambda text: (remembering if len(text) <= _REMEMBERED_CHARS else anew)(
                text
            )
        return self._mask

    def masked(self, request: Request) -> Request:
        if isinstance(request, Approval):
            return evolve(request, subject=self.mask(request.subject), diff=self.mask(request.diff))
        return request

    def use_provider(self, provider: Provider) -> None:
        self._own_providers.append(provider)
        self.agent.provider = provider
        self.update_state(model=provider.model)

    def emitter(self, agent_id: str) -> Emit:
        def emit(event: Event) -> None:
            if type(event) is Replied:
                self._count(event.message, is_main=not agent_id)
            elif type(event) is CallDenied and self.turn:
                self.turn.denials.append(Denial(event.call.name, event.subject, event.reason))
            self.bus.publish(event, agent_id)

        return emit

    async def accept_input(self, message: UserMessage) -> bool:
        """Add the user's words to the history, unless an input hook takes them."""
        if not self.turn:
            self.lasting_requests.give_up()
        accepted: UserMessage | None = message
        # Shielded, so that a quick cancel neither loses the words nor saves them half handled.
        with trio.CancelScope(shield=True), Timeout(INPUT_HOOK_SECONDS) as patience:
            for handle in self.registry.on_input:
                accepted = accepted and await handle(accepted)
        if patience.expired:
            raise OvenError(f"An input handler took over {INPUT_HOOK_SECONDS} s; nothing was sent.")
        if accepted:
            self.agent.history.append(accepted)
            self.publish_session()
        return accepted is not None

    async def open_session(self, session_id: str | None) -> None:
        """The open session stays if the other cannot be opened."""
        workspace = self.agent.workspace
        if session_id is None:
            session = Session.create(self.store, workspace)
        elif session_id == self.session.id:
            return
        else:
            session = await trio.to_thread.run_sync(
                Session.resume, self.store, session_id, workspace
            )
        await self.use_session(session)

    async def use_session(self, session: Session) -> None:
        workspace = self.agent.workspace
        self.session.close()
        self.session = session
        self.agent.history, self.agent.cache_key = session.history, session.id
        if damaged := session.damaged:
            lines = count(len(damaged), "damaged line")
            self.warn(f"Session {session.id}: skipped {lines} ({some_of(damaged, 5)}).")
        # As text, since a session file keeps only what is valid of a folder's name.
        if (header := session.latest(Header)) and dumps(header.workspace) != dumps(workspace):
            self.warn(
                f"Session {session.id} began in {header.workspace}; it goes on in this folder."
            )
        self.lasting_requests.narrow_mode()
        await self.history_changed("session")

    async def history_changed(self, cause: str) -> None:
        self.publish_session()
        # The change has happened, so its features must follow even if the caller is cancelled.
        with trio.CancelScope(shield=True):
            for follow in self.registry.on_history:
                await follow(cause)
        self.bus.publish(HistoryChanged(cause))
        if not self.turn:
            self.lasting_requests.show()

    def publish_session(self) -> None:
        session = self.session
        saved = session.is_written and not isinstance(self.store, MemoryStore)
        self.update_state(session_id=session.id, saved=saved, usage=session.timeline.spent)

    async def aclose(self) -> None:
        for provider in self._own_providers:
            await provider.aclose()
        self.session.close()
        self.mailbox.close()
        self.bus.close()
        self.state.close()

    def _count(self, reply: AssistantMessage, *, is_main: bool) -> None:
        if self.turn:
            self.turn.usage += reply.usage
            self.turn.steps += reply.was_requested
            if is_main:
                self.turn.text = whole_answer(self.agent.history.messages).text or self.turn.text
        else:
            self.spent_after_turn += reply.usage
        if not is_main:
            self.session.append(Spent(self.session.timeline.spent + reply.usage))
        self.publish_session()

    async def _ask(self, request: Request) -> Answer:
        return await self.user_requests.ask(self.masked(request))

    def _show_request(self, request: Request | None) -> None:
        self.update_state(request=request)
        if request:
            self.bus.publish(Asked(request))
