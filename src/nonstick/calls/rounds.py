"""The first front: multi round-trip requests. Turns a call's endings into results, and back."""

import asyncio
import time
from typing import Any

import msgspec
from msgspec.structs import replace

from nonstick.calls.call import Call
from nonstick.calls.journal import Answer, Journal, Posed
from nonstick.calls.ledger import new_id
from nonstick.calls.outcomes import CallFailed, Ending, Pause, Superseded
from nonstick.calls.record import Record, Task
from nonstick.calls.reports import NoClient
from nonstick.calls.runner import Runner
from nonstick.calls.seal import RoundState, Sealer, refuse
from nonstick.calls.target import Target
from nonstick.protocol import capabilities
from nonstick.protocol.errors import OVERLOADED, McpError, NonstickError
from nonstick.protocol.messages import Json, Request, object_param, read_arguments
from nonstick.protocol.principals import owner
lazy from nonstick.calls import tasks
lazy from nonstick.calls.answering import Answering, Incomplete
lazy from nonstick.calls.questions import canonical, digest

# Numbers stay as they were written: a float could not hold every one of them.
_decode_arguments = msgspec.json.Decoder(float_hook=msgspec.Raw).decode


class Rounds:
    def __init__(self, server_name: str, runner: Runner) -> None:
        self._server_name = server_name
        self._runner = runner
        self._settings = runner.settings
        self._sealer = Sealer(runner.settings, runner.store)
        self.running: set[Call] = set()
        self.conversations: set[asyncio.Future[CallFailed]] = set()
        """Of older clients, whose requests stay open between rounds. A result ends one."""
        self.capacity = runner.settings.max_concurrent_calls

    def close(self) -> None:
        """Refuse new calls. Answers are still let in."""
        self.capacity = 0

    async def serve(
        self, request: Request, target: Target, arguments: bytes, task: Task | None = None
    ) -> Json:
        """One round: a result, questions, or a task. Raises the call's failure."""
        params = request.params
        state = None
        if params.request_state is not None:
            state = await self.open_state(request)
            request.call_id = state.call
            if state.rewritten != _rewritten(request):
                raise refuse("middleware changed the arguments, and not as in the first round")
        elif len(self.running) >= self.capacity:
            busy = f"running {self.capacity} calls (NONSTICK_MAX_CONCURRENT_CALLS)"
            reason = f"This replica is {busy if self.capacity else 'stopping'}. Try again."
            raise McpError(OVERLOADED, reason)
        call = Call(self._runner, target, request, arguments)
        if task is not None:
            call.becomes = task
        ending: Ending | Incomplete
        self.running.add(call)
        try:
            if state is not None:
                ending = await self._resume(call, state)
            else:
                if params.input_responses is not None and not target.single_use:
                    call.journal = Journal(offered=_responses(request))
                self._runner.start(call)
                ending = await call
        finally:
            self.running.discard(call)
        if type(ending) is dict:
            return ending
        try:
            return await self._reply(call, ending, state)
        except BaseException:
            if state is None:
                # No client has a state with which to answer it, so it must not stay held.
                call.interrupt(CallFailed("The question could not be sent."))
            raise
        finally:
            if call.is_waiting:
                # The channel would keep the connection's buffers alive for as long as it is held.
                call.request = replace(call.request, channel=NoClient())

    async def open_state(self, request: Request) -> RoundState:
        return await self._sealer.open(request.params.request_state, self._binding(request))

    async def _resume(self, call: Call, state: RoundState) -> Ending | Incomplete:
        sent = {**state.given, **_responses(call.request)}
        responses = {slot.key: _bare(sent[slot.key]) for slot in state.asked if slot.key in sent}
        answer_digest = digest(state.salt, responses)
        call.id, call.round = state.call, state.round
        if state.answers is not None:
            # The token holds everything. The replay itself finds what is missing or invalid.
            entries = state.answers + [
                Answer(slot, state.round, responses[slot.key])
                for slot in state.asked
                if isinstance(responses.get(slot.key), dict)
            ]
            call.journal = Journal(entries)
            call.journal.unsaved += entries
            call.answer_digest = answer_digest
            self._runner.start(call)
            ending = await call
            if not isinstance(ending, Superseded):
                return ending
            # It needed a record after all, and an earlier copy of this answer has made one.
        return await Answering(call, state.round, responses, answer_digest).ending()

    async def _reply(
        self, call: Call, ending: Ending | Incomplete, state: RoundState | None
    ) -> Json:
        if isinstance(ending, NonstickError):
            raise ending
        call.request.call_id = call.id
        if isinstance(ending, Record):
            return tasks.created(call.id, ending, call.request, self._settings)
        binding = self._binding(call.request)
        if isinstance(ending, Incomplete):
            assert state is not None
            token = await self._sealer.seal(replace(state, given=ending.valid), binding)
            if len(token) <= self._settings.max_state_bytes:
                return _input_required(call.request, ending.missing, token)
            token = await self._sealer.seal(replace(state, given={}), binding)
            return _input_required(call.request, ending.questions, token)
        if not isinstance(ending, Pause):
            raise CallFailed(f"The record of `{call.target.name}` was lost: outcome unknown.")
        new_state = RoundState(
            call.id,
            new_id() if state is None else state.salt,
            ending.round,
            time.time() + self._settings.question_seconds,
            tuple(posed.slot for posed in ending.questions),
            answers=ending.answers,
            trace=call.request.trace,
            rewritten=_rewritten(call.request),
        )
        token = await self._sealer.seal(new_state, binding)
        if len(token) > (limit := self._settings.max_state_bytes):
            reason = f"Too many questions at once for {limit} bytes (NONSTICK_MAX_STATE_BYTES)."
            raise CallFailed(reason)
        return _input_required(call.request, ending.questions, token)

    def _binding(self, request: Request) -> bytes:
        params = request.params
        subject = params.uri if request.method == "resources/read" else params.name
        who = owner(request.principal)
        values = read_arguments(request.as_sent or params, _decode_arguments)
        return canonical((self._server_name, who, request.method, subject, values))


def _rewritten(request: Request) -> str | None:
    """An answer is consent to the arguments that the function was given, whoever wrote them."""
    if request.as_sent is None:
        return None
    return digest(read_arguments(request.params, _decode_arguments))


def _responses(request: Request) -> Json:
    responses = request.params.input_responses
    return {} if responses is None else object_param(responses, "inputResponses")


def _bare(response: Any) -> Any:
    """Without what may differ between two copies of one answer."""
    if not isinstance(response, dict):
        return response
    return {
        name: value for name, value in response.items() if value is not None and name != "_meta"
    }


def _input_required(request: Request, questions: tuple[Posed, ...], token: str) -> Json:
    for posed in questions:
        need = capabilities.need_of(posed.method, posed.params)
        if not capabilities.declares(request.capabilities, need):
            raise capabilities.missing(need)
    return {
        "resultType": "input_required",
        "inputRequests": tasks.input_requests(questions),
        "requestState": token,
    }
