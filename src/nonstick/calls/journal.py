"""What a call has been told and has done, so that a replay sees the same and repeats nothing."""

import concurrent.futures
import threading
from collections import deque
from collections.abc import Iterable
from typing import Any, NamedTuple

from msgspec import Raw, Struct

from nonstick.protocol.capabilities import ELICIT
from nonstick.protocol.messages import Json
from nonstick.protocol.principals import Principal
lazy from nonstick.calls.questions import Question


class Slot(Struct, frozen=True, omit_defaults=True):
    """Which question an answer belongs to."""

    key: str
    """On the wire. A call never uses one twice."""
    digest: str
    label: str | None = None
    root: bool = True
    """Asked by the function's own task, and not by a concurrent branch."""
    replaces: str | None = None
    """The key under which this question was answered when it read differently."""


class Posed(Struct, frozen=True):
    slot: Slot
    method: str
    params: Json


class Answer(Struct, frozen=True, omit_defaults=True, tag="answer"):
    slot: Slot
    round: int
    response: Any
    principal: Principal | None = None
    """Who gave it to a held call, which goes on with those scopes and claims."""


class Started(Struct, frozen=True, omit_defaults=True, tag="started"):
    key: str
    root: bool
    likeness: str | None = None
    """Of its arguments that are not data. It chooses among steps whose keys differ by number."""


class Finished(Struct, frozen=True, omit_defaults=True, tag="finished"):
    key: str
    result: Raw = Raw()
    error: Json | None = None
    cancelled: bool = False
    """By the function itself: at a timeout of its own, or because another branch failed."""


class Invocation(Struct, frozen=True, tag="invocation"):
    """What a worker needs in place of the request. Headers, and so tokens, are left out."""

    arguments: Raw
    principal: Principal | None
    is_local: bool = False
    """It did not come over HTTP."""


Entry = Answer | Started | Finished | Invocation


class Recalled[T](NamedTuple):
    value: T
    fresh: bool
    """It is the last thing in the journal, so whatever follows it is new."""


class Rejected(NamedTuple):
    """An answer that the question's type did not accept."""

    slot: Slot
    reason: str


class Drifting(Exception):
    """A question has read differently on two replays in a row."""


class Journal:
    """Replay looks entries up by content, as concurrent branches reach them in any order."""

    def __init__(self, entries: Iterable[Entry] = (), offered: Json | None = None) -> None:
        self.unsaved: list[Entry] = []
        """Entries that the store does not have yet."""
        self.invocation: Invocation | None = None
        self.running_steps: set[str] = set()
        self.finished_steps: set[str] = set()
        """Those that this run has carried out."""
        self.has_consumed = False
        """Whether a handle was used up outside a step, which no replay could do again."""
        self.lock = threading.RLock()
        """Sync steps come from other threads."""
        self._offered = offered or {}
        self._keys: set[str] = set()
        self._answers: dict[str, deque[Answer]] = {}
        self._fresh: set[str] = set()
        self._steps: dict[str, Started | Finished] = {}
        self._occurrences: dict[str, int] = {}
        self._alike: dict[tuple[str, str], deque[str]] = {}
        self._given_out: set[str] = set()
        self._catching_up: concurrent.futures.Future[None] | None = None
        self._unvisited: dict[str, Answer | Started] = {}
        # Steps inside a step are visited only if that one is tried again.
        self._unvisited_inside: dict[str, set[str]] = {}
        self._load(entries)

    def _load(self, entries: Iterable[Entry]) -> None:
        last_round = 0
        for entry in entries:
            if isinstance(entry, Invocation):
                self.invocation = entry
            elif isinstance(entry, Answer):
                if entry.round != last_round:
                    self._fresh.clear()
                last_round = entry.round
                self._load_answer(entry)
            else:
                self._fresh.clear()
                self._load_step(entry)

    def _load_step(self, entry: Started | Finished) -> None:
        self._steps[entry.key] = entry
        if isinstance(entry, Started):
            if entry.likeness is not None:
                stem = entry.key.rpartition(":")[0]
                self._alike.setdefault((stem, entry.likeness), deque()).append(entry.key)
            if outer := _outer_step(entry.key):
                self._unvisited_inside.setdefault(outer, set()).add(entry.key)
            else:
                self._unvisited[entry.key] = entry

    def _load_answer(self, answer: Answer) -> None:
        slot = answer.slot
        self._keys.add(slot.key)
        self._answers.setdefault(slot.digest, deque()).append(answer)
        self._unvisited[_answer_key(slot.key)] = answer
        if slot.replaces is None:
            self._fresh.add(slot.key)
        elif isinstance(old := self._unvisited.pop(_answer_key(slot.replaces), None), Answer):
            self._answers[old.slot.digest].remove(old)

    # Answers

    def recall[T](self, question: Question[T]) -> Recalled[T] | Rejected | None:
        """Use up the answer to this question, if there is one."""
        answers = self._answers.get(question.digest)
        if not answers and question.label in self._offered:
            answers = deque([self._accept_offer(question)])
        rejected = None
        while answers:
            answer = answers.popleft()
            self._visit(_answer_key(answer.slot.key))
            try:
                return Recalled(question.parse(answer.response), answer.slot.key in self._fresh)
            except ValueError as problem:
                rejected = Rejected(answer.slot, str(problem))
        return rejected

    def _accept_offer(self, question: Question[Any]) -> Answer:
        """An answer that came without a state has only its key to say what it is for."""
        assert question.label is not None
        slot = Slot(self._new_key(question.label), question.digest, question.label)
        answer = Answer(slot, 0, self._offered.pop(question.label))
        self.unsaved.append(answer)
        return answer

    def pose(self, question: Question[Any], root: bool, rejected: Rejected | None) -> Posed:
        """Give a question that has no answer its key."""
        params = question.params
        if rejected is not None:
            replaces = rejected.slot.replaces
            if question.method == ELICIT:
                params = {**params, "message": f"{params['message']}\n\n({rejected.reason})"}
        elif (old := self._answer_left_over(question)) is not None:
            if old.replaces is not None:
                raise Drifting
            replaces = old.key
            self._visit(_answer_key(old.key))
        else:
            replaces = None
        slot = Slot(self._new_key(question.label), question.digest, question.label, root, replaces)
        return Posed(slot, question.method, params)

    def _answer_left_over(self, question: Question[Any]) -> Slot | None:
        if self.caught_up:
            return None
        slots = (
            entry.slot for entry in list(self._unvisited.values()) if isinstance(entry, Answer)
        )
        return next((slot for slot in slots if slot.label == question.label), None)

    def _new_key(self, label: str | None) -> str:
        key, number = label, len(self._keys)
        while key is None or key in self._keys:
            number += 1
            key = f"{label or 'question'}-{number}"
        self._keys.add(key)
        return key

    # Steps

    def step_key(self, stem: str, likeness: str | None = None) -> str:
        """That of an earlier step with the same likeness, or else the stem's next occurrence."""
        with self.lock:
            alike = self._alike.get((stem, likeness)) if likeness else None
            while True:
                if alike:
                    key = alike.popleft()
                else:
                    key = self._next_key(stem)
                    self._occurrences[stem] = self._occurrences.get(stem, 0) + 1
                if key not in self._given_out:
                    break
            if self._alike:
                self._given_out.add(key)
            return key

    def _next_key(self, stem: str) -> str:
        return f"{stem}:{self._occurrences.get(stem, 0) + 1}"

    def step_ahead(self, stem: str) -> Finished | Started | None:
        """What is known of the stem's next occurrence, which the replay has yet to reach."""
        return self._steps.get(self._next_key(stem))

    def recall_step(self, key: str) -> Finished | Started | None:
        """The step's result; or its start, if that is all that is known of it."""
        self._visit(key)
        self._unvisited_inside.get(_outer_step(key), set()).discard(key)
        return self._steps.pop(key, None)

    def skipped_beside(self, key: str) -> str | None:
        """A step that an earlier try of the step around `key` ran, and this try has not."""
        skipped = min(self._unvisited_inside.get(_outer_step(key), ()), default=None)
        return skipped and _describe_step(skipped)

    # Handles that a step has consumed

    def note_consumed(self, key: str, value: bytes) -> None:
        self.unsaved.append(Finished(key, Raw(value)))

    def consumed_ahead(self, key: str) -> Raw | None:
        """The handle's last value, for a replay that still has entries to reach."""
        known = None if self.caught_up else self._steps.get(key)
        return known.result if isinstance(known, Finished) else None

    # Whether the replay has kept to the journal

    @property
    def caught_up(self) -> bool:
        return not self._unvisited

    def catching_up(self) -> concurrent.futures.Future[None]:
        """Done once every entry has been reached. Threads and tasks can both wait for it."""
        with self.lock:
            if self._catching_up is None:
                self._catching_up = concurrent.futures.Future()
                self._catching_up.set_running_or_notify_cancel()
                if self.caught_up:
                    self._catching_up.set_result(None)
            return self._catching_up

    def _visit(self, key: str) -> None:
        with self.lock:
            was_last = self._unvisited.pop(key, None) is not None and not self._unvisited
            if was_last and self._catching_up is not None:
                self._catching_up.set_result(None)

    def skipped_by_root(self) -> bool:
        """Whether the function's own task has passed over an entry of its own."""
        return any(
            entry.slot.root if isinstance(entry, Answer) else entry.root
            for entry in list(self._unvisited.values())
        )

    def first_skipped(self, *, steps_only: bool = False) -> str | None:
        for entry in list(self._unvisited.values()):
            if isinstance(entry, Started):
                return _describe_step(entry.key)
            if not steps_only:
                return f"question `{entry.slot.key}`"
        return None


def step_stem(outer: str | None, name: str, arguments_digest: str) -> str:
    """A step's key, without its occurrence."""
    return f"{outer}/{name}:{arguments_digest}" if outer else f"{name}:{arguments_digest}"


def _outer_step(key: str) -> str:
    return key.rpartition("/")[0]


def _describe_step(key: str) -> str:
    return f"step `{key.rpartition('/')[2].partition(':')[0]}` with the same arguments"


def _answer_key(key: str) -> str:
    return "?" + key
