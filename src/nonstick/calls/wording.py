"""Arguments as text in a question: fit for a person, and the same on every replica."""

import dataclasses
import string
from enum import Enum
from typing import Any

from pydantic import BaseModel

# These write Python's own notation, which is for programmers.
_INHERITED: tuple[object, ...] = (object.__str__, Enum.__str__, BaseModel.__str__)


class Wording(string.Formatter):
    """`str.format`, except for a field that has neither a format nor a conversion of its own."""

    def format_field(self, value: Any, format_spec: str) -> str:
        return format(value, format_spec) if format_spec else _text(value)


def _text(value: Any) -> str:
    if type(value).__str__ not in _INHERITED:
        return format(value)
    if isinstance(value, Enum):
        return value.value if isinstance(value.value, str) else value.name or str(value.value)
    if isinstance(value, (set, frozenset)):
        # Their order differs between processes, and an answer belongs to its question's text.
        return f"[{', '.join(sorted(map(_member, value)))}]"
    if isinstance(value, (list, tuple)):
        return f"[{', '.join(map(_member, value))}]"
    if (fields := _fields(value)) is not None:
        return f"{{{', '.join(f'{_text(name)}: {_member(item)}' for name, item in fields)}}}"
    return format(value)


def _member(value: Any) -> str:
    """Text is quoted, so that one member cannot read as two."""
    return repr(_text(value)) if isinstance(value, str) else _text(value)


def _fields(value: Any) -> list[tuple[Any, Any]] | None:
    if isinstance(value, BaseModel):
        return list(value.__repr_args__())
    if dataclasses.is_dataclass(value):
        return [(f.name, getattr(value, f.name)) for f in dataclasses.fields(value) if f.repr]
    return list(value.items()) if isinstance(value, dict) else None
