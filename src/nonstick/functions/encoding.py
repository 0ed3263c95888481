"""Python values to JSON, under one policy: what JSON cannot say is an error that names the field.

Bytes become standard base64. No message here ever shows a value.
"""

import dataclasses
import re
from base64 import b64encode
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from copy import copy
from functools import cache, cached_property, lru_cache, partial
from pathlib import PurePath
from typing import Any, Literal, get_type_hints

import msgspec
from pydantic.fields import FieldInfo
from pydantic_core import (
    PydanticSerializationUnexpectedValue,
    SchemaSerializer,
    from_json,
    to_jsonable_python,
)

from nonstick.functions.core import Node, bare_container, rewrite
from nonstick.functions.problems import shorten, show
from nonstick.functions.standard_types import SCALARS
from nonstick.protocol.errors import ToolError
from nonstick.protocol.outlines import outline

# Pydantic would write null. We have it write NaN, which the syntax check below then catches.
_CONFIG: Any = {"ser_json_inf_nan": "constants"}
_ARRAYS = (list, tuple, set, frozenset, deque)
_FAILURES = (ValueError, TypeError, RecursionError, msgspec.DecodeError)
_MISTYPED_FIELD = re.compile(r"may not be as expected \[(?:field_name='(\w+)')?")
# A value that contains itself has no deepest bad field.
_MAX_PATH = 16


class Encoder:
    """Writes values of one core schema."""

    def __init__(self, core: Node, published: object = None, *, is_validated: bool = False) -> None:
        """`is_validated`: every part of a value is known to be of its type."""
        self._published = published
        # Pydantic takes ten times as long to read "error" as to write a small value.
        self._on_mistype: Literal["error", True] = is_validated or "error"
        schema: Any = rewrite(core, _outgoing)
        self._serializer = SchemaSerializer(schema, _CONFIG, _use_prebuilt=False)

    @cached_property
    def _check(self) -> Callable[[bytes], object]:
        """Of the syntax, and of required fields: pydantic writes a model that lacks some."""
        return msgspec.json.Decoder(outline(self._published, leaves=False)).decode

    def encode(self, value: Any) -> bytes:
        try:
            return self._write(value)
        except msgspec.ValidationError as error:
            raise invalid_result((), str(error)) from error
        except _FAILURES as error:
            raise _explain(value, error) from error

    def _write(self, value: Any) -> bytes:
        text = self._serializer.to_json(value, by_alias=True, warnings=self._on_mistype)
        self._check(text)
        return text

    def _simplify(self, value: Any) -> Any:
        return self._serializer.to_python(value, mode="json", by_alias=True, warnings="error")


def to_json(value: Any) -> bytes:
    """Encode a value that has no annotation."""
    return _untyped().encode(value)


def to_plain(value: Any) -> Any:
    """The same value, as dicts, lists and scalars that are sure to encode."""
    return from_json(to_json(value))


def invalid_result(path: tuple[object, ...], reason: str) -> ToolError:
    return ToolError(f"The result cannot be sent. {show(('result', *path))}: {shorten(reason)}.")


def to_text(value: str) -> str:
    """The same text, as an exact `str` that is sure to encode."""
    value = str.__str__(value)
    if not value.isascii():  # Known in constant time.
        try:
            # Unlike `str.encode`, this leaves its UTF-8 in the string for the reply to use.
            msgspec.msgpack.encode(value)
        except UnicodeEncodeError as error:
            raise _explain(value, error) from None
    return value


@cache
def _untyped() -> Encoder:
    return Encoder({"type": "any"})


def _outgoing(node: Node, prepared: bool) -> Node:
    kind = node["type"]
    if kind in ("model", "dataclass", "typed-dict"):
        node["config"] = node.get("config", {}) | _CONFIG
        if node["config"].get("extra_fields_behavior") == "allow" and kind != "dataclass":
            fields = node.get("schema", node)
            fields.setdefault("extras_schema", _outgoing({"type": "any"}, prepared))
    # Left to infer a type, pydantic would use each model's own policy, and run generators.
    if node.get("serialization", node)["type"] == "any":
        node["serialization"] = _written_by(_to_builtins)
    if "serialization" in node:
        return node
    if kind == "bytes":
        node["serialization"] = _written_by(_to_base64)
    elif bare := bare_container(node, _outgoing({"type": "any"}, prepared)):
        convert = partial(_container_to_builtins, dict if kind == "dict" else list)
        node["serialization"] = _written_by(convert) | {"return_schema": bare}
    return node


def _written_by(function: Callable[[Any], Any]) -> Node:
    return {"type": "function-plain", "function": function}


def _to_base64(value: Any) -> Any:
    if not isinstance(value, (bytes, bytearray)):
        raise PydanticSerializationUnexpectedValue("Expected bytes")
    return b64encode(value).decode()


def _container_to_builtins(kind: type, value: Any) -> Any:
    """Pydantic judges a value of another kind: it may be a default, or suit another member."""
    return _to_builtins(value) if isinstance(value, kind) else value


def _to_builtins(value: Any) -> Any:
    """Walked here, because msgspec would show the excluded fields of a dataclass."""
    if type(value) in SCALARS:
        return value
    if isinstance(value, dict):
        return {
            key if type(key) is str else _convert(key): (
                item if type(item) in SCALARS else _to_builtins(item)
            )
            for key, item in value.items()
        }
    if isinstance(value, _ARRAYS):
        return [item if type(item) in SCALARS else _to_builtins(item) for item in value]
    return _convert(value)


def _convert(value: Any) -> Any:
    kind: Any = type(value)
    return _converter_for(kind)(value)


@lru_cache(maxsize=512)
def _converter_for(kind: Any) -> Callable[[Any], Any]:
    if dataclasses.is_dataclass(kind) and "__pydantic_core_schema__" not in vars(kind):
        names = _shown_fields(kind)
        return lambda value: _to_builtins({name: getattr(value, name) for name in names})
    if hasattr(kind, "__pydantic_core_schema__"):
        return Encoder(dict(kind.__pydantic_core_schema__))._simplify
    if issubclass(kind, msgspec.Struct):
        return _struct_to_builtins
    return partial(msgspec.to_builtins, enc_hook=_convert_unknown)


def _struct_to_builtins(struct: msgspec.Struct) -> Any:
    """Its own options decide the shape, but its fields may hold dataclasses."""
    opened = copy(struct)
    for name in struct.__struct_fields__:
        if (value := getattr(struct, name)) is not msgspec.UNSET:
            msgspec.structs.force_setattr(opened, name, _to_builtins(value))
    return msgspec.to_builtins(opened)


def _shown_fields(dataclass: Any) -> list[str]:
    try:
        hints = get_type_hints(dataclass, include_extras=True)
    except NameError:
        hints = {}

    def is_excluded(field: dataclasses.Field[Any]) -> bool:
        hint = hints.get(field.name, field.type)
        if isinstance(hint, str) and "exclude=True" in hint:
            return True  # It names a class that is out of reach.
        marks = (field.default, *getattr(hint, "__metadata__", ()))
        return any(isinstance(mark, FieldInfo) and mark.exclude for mark in marks)

    return [field.name for field in dataclasses.fields(dataclass) if not is_excluded(field)]


def _convert_unknown(value: Any) -> Any:
    if isinstance(value, deque) or hasattr(type(value), "__pydantic_core_schema__"):
        return _to_builtins(value)  # Inside something that msgspec has opened.
    if isinstance(value, Mapping):
        return _to_builtins(dict(value))
    if isinstance(value, PurePath):
        return str(value)
    if isinstance(value, Iterator):
        raise TypeError("an iterator has no JSON form")
    return to_jsonable_python(value)


def _explain(value: Any, error: Exception) -> ToolError:
    path: list[object] = []
    while len(path) < _MAX_PATH and (culprit := next(_bad_children(value), None)):
        step, value, error = culprit
        path.append(step)
    if mistyped := _MISTYPED_FIELD.search(str(error)):
        return invalid_result((*path, *filter(None, mistyped.groups())), "not of its declared type")
    if isinstance(value, float):
        reason = "NaN and infinity have no JSON form"
    elif isinstance(value, str):
        reason = "the text is not valid Unicode"
    else:
        reason = f"this {type(value).__name__} has no JSON form"
    return invalid_result(tuple(path), reason)


def _bad_children(value: Any) -> Iterator[tuple[object, Any, Exception]]:
    children: Any = ()
    if isinstance(value, Mapping):
        children = value.items()
    elif isinstance(value, _ARRAYS):
        children = enumerate(value)
    elif hasattr(type(value), "model_computed_fields"):
        names = [name for name, field in type(value).model_fields.items() if not field.exclude]
        names += [*(value.model_extra or ()), *type(value).model_computed_fields]
        children = ((name, _attribute(value, name)) for name in names)
    elif dataclasses.is_dataclass(type(value)):
        kind: Any = type(value)
        children = ((name, _attribute(value, name)) for name in _shown_fields(kind))
    for step, child in children:
        try:
            _untyped()._write(child)
        except _FAILURES as error:
            yield step, child, error


def _attribute(value: Any, name: str) -> Any:
    try:
        return getattr(value, name)
    except Exception as error:  # A computed field that fails is the bad child.
        return error
