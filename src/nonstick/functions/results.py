"""From a function's return annotation to its output schema, and from its value to a result."""

from collections.abc import AsyncIterable, Callable, Iterable, Sequence
from functools import cached_property
from inspect import Signature
from types import NoneType
from typing import Any, Never, NoReturn, get_args, get_origin

from msgspec import Raw
from pydantic import EncodedBytes, EncodedStr
from pydantic_core import ValidationError, from_json

from nonstick.functions.constraints import constraint_check
from nonstick.functions.content import Block, ToolResult, to_block
from nonstick.functions.core import Node, core_schema_of, exact, rewrite, validator_for
from nonstick.functions.encoding import Encoder, invalid_result, to_json, to_plain
from nonstick.functions.problems import details, locate, reason_for
from nonstick.functions.repair import Schema
from nonstick.functions.schemas import json_schema
from nonstick.functions.signatures import members
from nonstick.functions.standard_types import once_for_standard_types
from nonstick.protocol.errors import DefinitionError, ToolError

__all__ = ["Output", "output_for", "to_json"]

_UNTYPED = (Signature.empty, Any, object, NoReturn, Never)
# Pydantic's messages for other errors may quote the value.
_DISCREET = ("_type", "_than", "_equal", "_short", "_long", "missing", "literal_error", "enum")


class Output:
    """How one function's results are checked and encoded."""

    def __init__(self, return_annotation: Any) -> None:
        kinds = list(members(return_annotation))
        if any(map(_is_stream, kinds)):
            raise DefinitionError("a result cannot be a generator or iterator; return a list")
        untyped = any(kind in _UNTYPED for kind in kinds)
        prose = all(kind in (str, NoneType) for kind in kinds) or any(map(_is_content, kinds))
        self._lists_blocks = any(get_origin(kind) and _is_content(kind) for kind in kinds)
        self.schema: Schema | None = None
        self._encoder: Encoder | None = None
        try:
            core = core_schema_of(Any if untyped else return_annotation)
            self._validate = validator_for(rewrite(core, _returned)).validate_python
            if not untyped and not prose:
                self.schema = json_schema(core, "serialization")
                is_validated = _is_wholly_validated(return_annotation)
                self._encoder = Encoder(core, self.schema, is_validated=is_validated)
        except Exception as error:
            message = f"the return type {return_annotation!r} has no JSON form: {reason_for(error)}"
            raise DefinitionError(message) from error

    def encode(self, value: Any) -> dict[str, Any]:
        """A `tools/call` result, or a ToolError that names the field that cannot be sent."""
        if isinstance(value, ToolResult):
            return self._whole(value)
        try:
            value = self._validate(value, by_name=True)
        except ValidationError as error:
            raise _refusal(error, value) from error
        if self._encoder:
            return _structured(self._within_constraints(self._encoder.encode(value)))
        if isinstance(value, (str, Block)):
            return {"content": [to_block(value)]}
        if value is None:
            return {"content": []}
        if isinstance(value, (list, tuple)) and (
            self._lists_blocks or any(isinstance(item, Block) for item in value)
        ):
            return {"content": [_block(item) for item in value]}
        return _structured(to_json(value))

    @cached_property
    def _check(self) -> Callable[[bytes], object] | None:
        return constraint_check(self.schema or {})

    def _within_constraints(self, text: bytes) -> bytes:
        try:
            if self._check is not None:
                self._check(text)
        except ValidationError as error:
            # Pydantic writes deeper JSON than it can read.
            if details(error)[0]["type"] != "json_invalid":
                raise _refusal(error, from_json(text)) from error
        return text

    def _whole(self, whole: ToolResult) -> dict[str, Any]:
        result: dict[str, Any] = {"content": []}
        if self._encoder and not whole.is_error:
            result = self.encode(whole.structured_content)
        elif whole.structured_content is not None:
            result = _structured(to_json(whole.structured_content))
        if whole.content is not None:
            items = whole.content if isinstance(whole.content, list | tuple) else [whole.content]
            result["content"] = [_block(item) for item in items]
        if whole.is_error:
            result["isError"] = True
        if whole.meta:
            result["_meta"] = to_plain(whole.meta)
        return result


output_for = once_for_standard_types(Output)


def _refusal(error: ValidationError, value: Any) -> ToolError:
    found = max(details(error), key=lambda found: len(found["loc"]))
    discreet = found["type"].endswith((*_DISCREET, "finite_number", "is_instance_of"))
    reason = found["msg"] if discreet else f"not of its declared type ({found['type']})"
    return invalid_result(locate(found, value), reason)


def _structured(text: bytes) -> dict[str, Any]:
    return {"content": [{"type": "text", "text": text.decode()}], "structuredContent": Raw(text)}


def _block(item: Any) -> dict[str, Any]:
    return to_block(item if isinstance(item, (str, Block)) else to_json(item).decode())


def _returned(node: Node, prepared: bool) -> Node:
    if node["type"] == "generator":
        raise DefinitionError("it holds an iterator")
    if node["type"] == "function-after":
        # A `Base64Bytes` result is plain bytes already: decoding it again would corrupt it.
        owner = getattr(node["function"]["function"], "__self__", None)
        if isinstance(owner, EncodedBytes | EncodedStr):
            node["function"] = {"type": "no-info", "function": lambda value: value}
    if node["type"] in ("str", "bytes") and not prepared:
        node["strict"] = True
    # Nothing checked a standard dataclass when it was made. One with a `__post_init__` is left to
    # the serializer, which checks types alone, because revalidation would run that again.
    if node["type"] == "dataclass" and "__pydantic_validator__" not in vars(node["cls"]):
        fields = node["schema"].get("fields", ())
        if not node.get("post_init") and all(
            f.get("init", True) and not f.get("init_only") for f in fields
        ):
            node["revalidate_instances"] = "always"
    return exact(node, prepared)


def _is_wholly_validated(kind: Any) -> bool:
    """Validation does not look inside `Any`, or the instance of a model."""
    if get_origin(kind) in (list, dict) and get_args(kind):
        return all(map(_is_wholly_validated, get_args(kind)))
    return kind in (str, int, float, bool)


def _is_content(kind: Any) -> bool:
    if get_origin(kind) in (list, tuple, Sequence):
        return any(_is_block(member) for item in get_args(kind) for member in members(item))
    return _is_block(kind)


def _is_block(kind: Any) -> bool:
    return isinstance(kind, type) and issubclass(kind, Block | ToolResult)


def _is_stream(kind: Any) -> bool:
    origin = get_origin(kind) or kind
    return origin in (Iterable, AsyncIterable) or any(
        hasattr(origin, method) for method in ("__next__", "__anext__")
    )
