"""The kinds of question, each with the way to read its answer."""

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING, Any, Literal

import msgspec

from nonstick.functions.content import Block, to_block
from nonstick.protocol.capabilities import ELICIT, LIST_ROOTS, SAMPLE
from nonstick.protocol.errors import DefinitionError, quote
from nonstick.protocol.messages import Json
lazy from nonstick.functions.forms import Form, fits

_ACTIONS = ("accept", "decline", "cancel")
canonical = msgspec.json.Encoder(order="sorted").encode


def digest(*parts: object) -> str:
    """The same for equal JSON, whatever its spacing or the order of its keys."""
    return hashlib.blake2b(canonical(parts), digest_size=16).hexdigest()


@dataclass(frozen=True, slots=True)
class Elicited[T]:
    """The user's reply. `data` is None unless `action` is "accept"."""

    action: Literal["accept", "decline", "cancel"]
    data: T | None

    def __bool__(self) -> bool:
        """A box that was left unticked is no yes, though its form was accepted."""
        return self.action == "accept" and self.data is not False


if TYPE_CHECKING:
    # The two cases of an `Elicited`, so that a test of `action` tells a checker what `data` is.

    @dataclass(frozen=True)
    class _Accepted[T](Elicited[T]):
        action: Literal["accept"]
        data: T

    @dataclass(frozen=True)
    class _Refused[T](Elicited[T]):
        action: Literal["decline", "cancel"]
        data: None

        def __bool__(self) -> Literal[False]: ...

    type Reply[T] = _Accepted[T] | _Refused[T]
else:
    Reply = Elicited


@dataclass(frozen=True, slots=True)
class Sampled:
    """What the client's model wrote. `content` holds the blocks as they were sent."""

    content: list[Json]
    model: str
    role: str
    stop_reason: str | None

    @property
    def text(self) -> str:
        return "".join(str(block.get("text", "")) for block in self.content)


@dataclass(frozen=True, slots=True)
class Root:
    uri: str
    name: str | None = None


class Question[T]:
    """What to ask, and how to read the reply. `label` is the key that the author chose."""

    __slots__ = ("_read", "digest", "label", "method", "params")

    def __init__(self, method: str, params: Json, label: str | None, read: Callable[[Json], T]):
        self.method = method
        self.params = params
        self.label = label
        self.digest = digest(method, params, label)
        self._read = read

    def parse(self, response: object) -> T:
        """Raises ValueError for a response that is no answer to this question."""
        return self._read(_well_formed(self.method, response))

    def __str__(self) -> str:
        return quote(self.label or self.params.get("message") or self.method)


def is_answer(method: str, params: Json, response: object, shape: Form | None) -> bool:
    """Without the question's own form, only as much is checked as its schema says."""
    try:
        reply = _well_formed(method, response)
        if reply.get("action") != "accept" or "requestedSchema" not in params:
            return True
        if shape is None:
            return fits(params["requestedSchema"], reply.get("content"))
        shape.parse(reply.get("content"))
    except ValueError:
        return False
    return True


class _Sample(msgspec.Struct, rename="camel"):
    content: Json | list[Json]
    model: str = ""
    role: str = "assistant"
    stop_reason: str | None = None


class _Roots(msgspec.Struct):
    roots: list[Root]


def _well_formed(method: str, response: object) -> Json:
    if not isinstance(response, dict):
        raise ValueError("an answer must be an object")
    if method != ELICIT:
        msgspec.convert(response, _Sample if method == SAMPLE else _Roots)
    elif response.get("action") not in _ACTIONS:
        raise ValueError("`action` must be accept, decline or cancel")
    return response


def form(message: str, shape: Form, label: str | None) -> Question[Elicited[Any]]:
    def read(response: Json) -> Elicited[Any]:
        accepted = response["action"] == "accept"
        return Elicited(
            response["action"], shape.parse(response.get("content")) if accepted else None
        )

    params = {"mode": "form", "message": _text(message), "requestedSchema": shape.schema}
    return Question(ELICIT, params, label, read)


def url(message: str, address: str, label: str | None) -> Question[Elicited[None]]:
    if not address.lower().startswith(("https://", "http://")):
        raise DefinitionError(f"elicit_url needs an http or https URL, not {quote(address)}")
    params = {"mode": "url", "message": _text(message), "url": address}
    return Question(ELICIT, params, label, lambda response: Elicited(response["action"], None))


def sample(
    messages: str | Sequence[str | Block | Json], options: Json, label: str | None
) -> Question[Sampled]:
    def read(response: Json) -> Sampled:
        reply = msgspec.convert(response, _Sample)
        blocks = reply.content if isinstance(reply.content, list) else [reply.content]
        return Sampled(blocks, reply.model, reply.role, reply.stop_reason)

    turns = [_turn(item) for item in ([messages] if isinstance(messages, str) else messages)]
    return Question(SAMPLE, {"messages": turns, **options}, label, read)


def _turn(item: str | Block | Json) -> Json:
    turn = item if isinstance(item, dict) else {"role": "user", "content": item}
    content = turn["content"]
    return {**turn, "content": content if isinstance(content, dict | list) else to_block(content)}


def roots(label: str | None) -> Question[list[Root]]:
    return Question(LIST_ROOTS, {}, label, lambda response: msgspec.convert(response, _Roots).roots)


def _text(message: object) -> str:
    if not isinstance(message, str):
        raise DefinitionError(f"a question must be text, not {type(message).__name__}")
    return message


@cache
def consent_form() -> Form:
    # Some clients cannot show a form without fields. Accepting is the consent; the box can veto it.
    return Form(_Consent)


def consented(reply: Elicited[Any]) -> bool:
    return reply.data is not None and bool(reply.data.confirm)


@dataclass
class _Consent:
    confirm: bool = True
