"""From users' values to JSON, and from servers' JSON to the shapes that users read."""

from collections.abc import Mapping
from typing import Any

import msgspec
from msgspec import Raw
from pydantic_core import to_json

from nonstick.client.errors import BadReply
from nonstick.protocol.messages import Json, encode

Arguments = Any
"""A mapping, a pydantic model or a dataclass."""


def plain(value: Any, what: str) -> Any:
    """`value` in JSON's own types. Models, dataclasses, dates and enums are converted.

    Bytes go as the UTF-8 text that they hold, which is how pydantic reads them at the other end.
    """
    try:
        text = to_json(value, by_alias=True, fallback=msgspec.to_builtins)
    except (TypeError, ValueError) as error:
        advice = ". Encode binary data with base64.b64encode" * ("invalid utf-8" in str(error))
        raise ValueError(f"{what} cannot be sent as JSON: {error}{advice}") from None
    try:
        return msgspec.json.decode(text)
    except ValueError:
        raise ValueError(f"{what} cannot be sent: JSON has no NaN or infinity") from None


def as_object(arguments: Arguments) -> Json:
    if not isinstance(arguments, dict) and isinstance(arguments, Mapping):
        arguments = dict(arguments)
    values = {} if arguments is None else plain(arguments, "The arguments")
    if not isinstance(values, dict):
        raise TypeError(f"Arguments are a dict or a model, not {type(arguments).__name__}")
    return values


def as_texts(arguments: Arguments) -> dict[str, str]:
    return {
        name: value if isinstance(value, str) else encode(value).decode()
        for name, value in as_object(arguments).items()
        if value is not None
    }


def read[T](sent: Any, shape: type[T]) -> T:
    try:
        if isinstance(sent, Raw):
            return msgspec.json.decode(sent, type=shape)
        return msgspec.convert(sent, shape)
    except (ValueError, RecursionError) as error:
        raise BadReply(f"The server sent a malformed {shape.__name__}: {error}") from None
