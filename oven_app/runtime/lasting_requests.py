"""Keeps a turn that waits for the user in its session, and takes it up again after a restart.

A step that asks nothing writes nothing here. Once it has asked, the start of each of its calls is
on disk before the call runs, so a later process can tell which ones it may run. Opening a session
runs nothing: it only shows the request.
"""

from typing import TYPE_CHECKING

import trio
from attrs import evolve

from oven import Answer, Approval, Mode, Question, Request, ToolCall, ToolResult
from oven.asking import Ask
from oven.gate import NARROWEST_FIRST
from oven.history import cancelled, interrupted
from oven.progress import Progress
from oven_app.commands import Prompt, Respond, Resume
from oven_app.errors import CommandError
from oven_app.runtime.user_requests import answer_of, new_request_id, not_waiting
from oven_app.sessions.waiting import (
    CallReached,
    Exchange,
    TurnKept,
    Unfinished,
    WaitEnded,
    Waiting,
    unfinished_step,
)

if TYPE_CHECKING:
    from oven_app.runtime.parts import Runtime
    from oven_app.runtime.turn import Turn


class LastingRequests(Progress):
    def __init__(self, runtime: "Runtime") -> None:
        self.outlast_cancelled_waits = False  # a cancelled `prompt` or `run` keeps its request
        self._closing: trio.CancelScope | None = None  # of a turn that stops and keeps its request
        self._runtime = runtime
        self._start_step()

    def _start_step(self) -> None:
        self._has_asked = False
        self._running: set[str] = set()
        self._reached: dict[str, ToolResult | None] = {}
        self._answered: dict[str, list[Exchange]] = {}  # by call
        self._taken_up: Unfinished | None = None
        self._replays: list[Exchange] = []  # the answers that its waiting call has got

    # While a turn runs

    async def ask(self, ask: Ask, request: Request, call_id: str = "") -> Answer:
        runtime = self._runtime
        if not (turn := runtime.turn):
            return await ask(request)
        request = runtime.masked(request)
        if not (answer := self._replay(request, call_id)):
            request = evolve(request, id=self._id_for(request, call_id))
            await self._save(turn, request, call_id)
            answer = await ask(request)
        if not call_id:
            runtime.session.append(WaitEnded())
            self._start_step()
        elif not (isinstance(request, Question) and request.secret):
            masked = evolve(answer, text=runtime.mask(answer.text))
            self._answered.setdefault(call_id, []).append(Exchange(request, masked))
        return answer

    def was_refused(self, call: ToolCall) -> bool:
        return self._refusal(call.id) is not None

    def known_result(self, call: ToolCall) -> ToolResult | None:
        return _known_result(self._taken_up, call) if self._taken_up else None

    async def begins(self, call: ToolCall) -> None:
        if self._closing:  # it is left for the next process
            await trio.sleep_forever()
        self._running.add(call.id)
        self._reach(call.id, None)
        if self._has_asked:
            with trio.CancelScope(shield=True):  # it counts as begun, so it had better begin
                await self._runtime.session.sync()

    def ended(self, call: ToolCall) -> None:
        turn = self._runtime.turn
        if turn and self._has_asked and call.id in self._running and self._waiting_step():
            self._runtime.session.append(TurnKept(dict(turn.kept)))
        self._running.discard(call.id)
        if self._closing and not self._running:
            self._closing.cancel()

    def done_early(self, result: ToolResult) -> None:
        self._reach(result.call_id, result)

    def leaves_calls_open(self) -> bool:
        self._start_step()
        return self.outlives_the_app

    def close(self, turn: trio.CancelScope, patience: float) -> None:
        """Stop the turn. Calls that were approved, or run beside a request, may finish first."""
        self._closing = turn
        if patience > 0 and self._running and self._has_asked:
            turn.relative_deadline = patience
        else:
            turn.cancel()

    def turn_has_ended(self) -> None:
        """If `close` stopped it and the app stays open, its request is shown as after a restart."""
        if self._closing:
            self._closing = None
            self.show()

    @property
    def outlives_the_app(self) -> bool:
        return bool(self._closing and self._waiting_step())

    def _reach(self, call_id: str, result: ToolResult | None) -> None:
        if self._has_asked:
            self._runtime.session.append(CallReached(call_id, result))
        else:
            self._reached[call_id] = result

    async def _save(self, turn: "Turn", request: Request, call_id: str) -> None:
        session, gate = self._runtime.session, self._runtime.agent.gate
        for reached, result in self._reached.items():
            session.append(CallReached(reached, result))
        self._has_asked, self._reached = True, {}
        session.append(
            Waiting(
                session.id,
                request,
                call_id,
                tuple(self._answered.get(call_id, ())),
                self._runtime.mask(turn.prompt.text),
                turn.text,
                turn.steps,
                turn.usage,
                tuple(turn.denials),
                gate.mode,
                gate.plan_approved,
                dict(turn.kept),
            )
        )
        await session.sync()

    def _id_for(self, request: Request, call_id: str) -> int:
        """The same request keeps its id, which a front end may have stored."""
        waiting = self._taken_up.waiting if self._taken_up else None
        if waiting and waiting.call_id == call_id and _is_same(waiting.request, request):
            is_answered = any(
                each.request == waiting.request for each in self._answered.get(call_id, ())
            )
            if not is_answered:
                return waiting.request.id
        return new_request_id()

    def _replay(self, request: Request, call_id: str) -> Answer | None:
        """A yes holds only for exactly what was shown. A no holds whatever has changed."""
        if not self._taken_up or self._taken_up.waiting.call_id != call_id:
            return None
        same = (each for each in self._replays if _is_same(each.request, request))
        if found := next(same, None) or self._refusal(call_id):
            self._replays.remove(found)
        return found.answer if found else None

    def _refusal(self, call_id: str) -> Exchange | None:
        for each in self._replays:
            if isinstance(shown := each.request, Approval) and shown.call_id == call_id:
                return None if each.answer.allow else each
        return None

    # Between turns

    def show(self) -> None:
        """Show the request that the session waits with, if there is one."""
        step = self._waiting_step()
        request = evolve(step.waiting.request, restored=True) if step else None
        self._runtime.user_requests.restore(request)

    def narrow_mode(self) -> None:
        """A turn that could change nothing does not gain that right by a restart."""
        gate, step = self._runtime.agent.gate, self._waiting_step()
        if step and (mode := step.waiting.mode) in (Mode.ASK, Mode.PLAN):
            gate.mode = min(mode, gate.mode, key=NARROWEST_FIRST.index)
            self._runtime.update_state(mode=gate.mode)

    def prompt_for(self, resume: Resume) -> Prompt:
        """Checks that the turn can go on, and takes its request out of view."""
        if not self._runtime.agent.ask:
            raise CommandError(
                "This app takes no answers. Open it with `attended=True` or `on_request`."
            )
        self._runtime.user_requests.restore(None)
        try:
            return Prompt(self._step_for(resume.answer).waiting.prompt, schema=resume.schema)
        except CommandError:
            self.show()
            raise

    def take_up(self, turn: "Turn", response: Respond | None) -> list[ToolCall]:
        """Makes `turn` the one that waited. Returns the calls that it has yet to finish."""
        step, gate = self._step_for(response), self._runtime.agent.gate
        waiting = step.waiting
        turn.text, turn.steps, turn.usage = waiting.text, waiting.steps, waiting.usage
        turn.denials, turn.kept = list(waiting.denials), dict(waiting.kept)
        gate.plan_approved = waiting.plan_approved and gate.mode is Mode.PLAN
        self._start_step()
        self._taken_up, self._has_asked, self._replays = step, True, list(waiting.earlier)
        if response:
            self._replays.append(Exchange(waiting.request, answer_of(response)))
        return step.calls

    def give_up(self) -> None:
        """End what waits. Results that were kept enter the history, and nothing more runs."""
        runtime = self._runtime
        self._start_step()
        if step := unfinished_step(runtime.session.timeline.branch):
            for call in step.calls:
                runtime.agent.history.append(_known_result(step, call) or cancelled(call.id))
            if not step.waiting.call_id:
                runtime.session.append(WaitEnded())
        runtime.user_requests.restore(None)

    def _waiting_step(self) -> Unfinished | None:
        session = self._runtime.session
        step = unfinished_step(session.timeline.branch)
        return step if step and step.still_waits and step.waiting.session_id == session.id else None

    def _step_for(self, response: Respond | None) -> Unfinished:
        step = self._waiting_step()
        if response and not (step and step.waiting.request.id == response.id):
            raise not_waiting(response)
        if not step:
            raise CommandError("No turn of this session waits for an answer. Send a prompt.")
        return step


def _known_result(step: Unfinished, call: ToolCall) -> ToolResult | None:
    return (step.reached[call.id] or interrupted(call.id)) if call.id in step.reached else None


def _is_same(one: Request, other: Request) -> bool:
    return evolve(one, id=0) == evolve(other, id=0)
