"""A step's arguments, result and exception, in the forms that a journal keeps."""

import contextlib
import dataclasses
import inspect
import sys
from collections.abc import Callable, Iterator, Mapping
from datetime import date
from enum import Enum
from functools import cached_property, partial
from numbers import Number
from typing import Any
from uuid import UUID

import msgspec
from msgspec import Raw
from pydantic import BaseModel
from pydantic_core import to_jsonable_python

from nonstick.functions import signatures
from nonstick.functions.signatures import signature_of
from nonstick.protocol.errors import clip
from nonstick.protocol.messages import Json
lazy from nonstick.calls.codec import Codec
lazy from nonstick.calls.questions import digest

_MAX_MESSAGE_BYTES = 8192
_SIMPLE = (str, Number, UUID, date, Enum)


def fingerprint(arguments: object) -> tuple[str, list[object]]:
    """A digest, the same in every process for equal data; and what it counts by type alone."""
    opaque: list[object] = []
    return digest(_plain(arguments, set(), opaque)), opaque


class Likenesses:
    """Tells objects of one type apart by their simple attributes, as a run first saw them.

    It is only a hint, since those of a connection differ from run to run.
    """

    def __init__(self) -> None:
        self._seen: dict[int, tuple[object, list[str]]] = {}

    def of(self, objects: list[object]) -> str | None:
        for value in objects:
            if id(value) not in self._seen:
                # The object is kept, or another could take its id.
                self._seen[id(value)] = value, _simple_attributes(value)
        return digest([self._seen[id(value)][1] for value in objects]) if objects else None


def captured_by(fn: Callable[..., Any]) -> list[object]:
    """What a step works on besides its arguments: bound values, and a closure's variables."""
    found: list[object] = []
    for layer in signatures.layers(fn):
        if isinstance(layer, partial):
            found += [*layer.args, *layer.keywords.values()]
        elif inspect.ismethod(layer):
            found.append(layer.__self__)
        elif inspect.isfunction(layer):
            found += layer.__defaults__ or ()
            for cell in layer.__closure__ or ():
                with contextlib.suppress(ValueError):  # It has no value yet.
                    found.append(cell.cell_contents)
    return found


def _simple_attributes(value: object) -> list[str]:
    if isinstance(value, _SIMPLE):
        return [ascii(value)]
    slots = (getattr(kind, "__slots__", ()) for kind in type(value).__mro__)
    attributes: dict[Any, Any] = {
        name: getattr(value, name, None) for names in slots for name in names
    }
    attributes.update(getattr(value, "__dict__", {}))
    if isinstance(value, dict):
        attributes.update(value)
    elif isinstance(value, tuple):
        attributes.update(enumerate(value))
    return sorted(ascii(item) for item in attributes.items() if isinstance(item[1], _SIMPLE))


def _plain(value: Any, parents: set[int], opaque: list[object]) -> Any:
    if isinstance(value, str):
        return value.encode(errors="backslashreplace").decode()
    if value is None or type(value) in (bool, int):
        return value
    # An iterator would be used up by looking at it.
    if id(value) in parents or isinstance(value, Iterator | type):
        return _type_name(value)
    inner = parents | {id(value)}
    if isinstance(value, BaseModel):
        value = dict(value)
    elif dataclasses.is_dataclass(value):
        value = {
            field.name: getattr(value, field.name, None) for field in dataclasses.fields(value)
        }
    if isinstance(value, Mapping):
        return {"map": sorted(digest(_plain(item, inner, opaque)) for item in list(value.items()))}
    if isinstance(value, set | frozenset):
        return {"set": sorted(digest(_plain(item, inner, opaque)) for item in value)}
    if isinstance(value, list | tuple):
        return [_plain(item, inner, opaque) for item in value]

    def by_type(unknown: object) -> str:
        opaque.append(unknown)
        return _type_name(unknown)

    return to_jsonable_python(value, bytes_mode="hex", inf_nan_mode="strings", fallback=by_type)


def _type_name(value: object) -> str:
    return f"<{(value if isinstance(value, type) else type(value)).__qualname__}>"


class Unfit(Exception):
    """A step's result cannot go into a journal, or come out of it."""


class Results:
    """Passes a step's results through its return annotation."""

    def __init__(self, fn: Callable[..., Any]) -> None:
        self.fn = fn
        self._resolve = signatures.resolver(fn, {})

    @cached_property
    def _codec(self) -> Codec:
        # Resolved at first use, when a class that is defined below the step exists.
        annotation = signature_of(self.fn).return_annotation
        return Codec(Any if annotation is inspect.Signature.empty else self._resolve(annotation))

    def prepare(self) -> None:
        """Find a type that cannot be journalled before the step has its effect."""
        try:
            self._codec  # noqa: B018
        except Exception as error:
            raise self._unfit("its return annotation", error) from error

    def encode(self, value: Any) -> Raw:
        try:
            return Raw(self._codec.encode(value))
        except Exception as error:
            raise self._unfit(f"it ran, but its result ({type(value).__name__})", error) from error

    def decode(self, data: Raw) -> Any:
        try:
            return self._codec.decode(bytes(data))
        except ValueError as error:
            raise self._unfit("the replay diverged: its earlier result", error) from error

    def _unfit(self, what: str, error: Exception) -> Unfit:
        name = signatures.name_of(self.fn)
        return Unfit(
            f"Step `{name}`: {what} does not fit a journal ({type(error).__name__}). "
            "A step returns what its annotation says, in a type that pydantic can store."
        )


def describe_error(error: Exception) -> Json:
    attributes = {name: value for name, value in vars(error).items() if _is_json(value)}
    # An OSError keeps its file names apart from `args`, and is built from all of them.
    args = list(error.__reduce__()[1] if isinstance(error, OSError) else error.args)
    members = error.exceptions if isinstance(error, ExceptionGroup) else ()
    return ({"group": [*map(describe_error, members)]} if members else {}) | {
        "classes": [[kind.__module__, kind.__qualname__] for kind in type(error).__mro__],
        "message": clip(str(error), _MAX_MESSAGE_BYTES),
        "args": args if _is_json(args) else None,
        "attributes": attributes,
    }


def _is_json(value: object) -> bool:
    try:
        return bool(msgspec.json.decode(msgspec.json.encode(value)) == value)
    except TypeError, ValueError, RecursionError:
        return False


def rebuild_error(described: Json) -> Exception:
    """The most specific of the exception's classes that can be made to say the same."""
    message = described["message"]
    if "group" in described:
        return ExceptionGroup(
            message.rpartition(" (")[0], [*map(rebuild_error, described["group"])]
        )
    arguments = [args for args in (described["args"], [message]) if args is not None]
    for kind in _loaded_classes(described["classes"]):
        for args in arguments:
            for make in (kind, lambda *args, kind=kind: kind.__new__(kind, *args)):
                with contextlib.suppress(Exception):
                    error: Exception = make(*args)
                    error.args = tuple(args)
                    vars(error).update(described["attributes"])
                    if str(error) == message:
                        return error
        if kind is KeyError:
            return KeyError(message)  # Its text is the repr of a key that was not JSON.
    return Exception(message)


def _loaded_classes(names: list[list[str]]) -> Iterator[type[Exception]]:
    """Stored names never cause an import, nor a call to anything but an exception class."""
    for module, qualified in names:
        found: Any = sys.modules.get(module)
        for part in qualified.split("."):
            found = getattr(found, part, None)
        if isinstance(found, type) and issubclass(found, Exception):
            yield found
