"""Annotations made of Python's own types alone. What pydantic makes of one never changes.

An author's class is different: it can be rebuilt, and its hooks can answer anew each time.
"""

from collections.abc import Callable
from datetime import date, datetime
from functools import lru_cache
from types import NoneType
from typing import Any, Literal, Union, get_args, get_origin

from nonstick.functions.repair import is_finite

SCALARS = frozenset((str, int, float, bool, NoneType))
_WHOLE = (*SCALARS, None, Any, list, dict, bytes, date, datetime)
_CONTAINERS = (Union, list, dict, set)


def is_standard(annotation: Any) -> bool:
    if annotation in _WHOLE:
        return True
    origin, parts = get_origin(annotation), get_args(annotation)
    if origin is Literal:
        return all(type(part) in SCALARS for part in parts)
    return origin in _CONTAINERS and all(map(is_standard, parts))


def is_own_json(value: Any) -> bool:
    """Whether a default is one of the usual few, which need no conversion."""
    return not value if type(value) in (list, dict) else type(value) in SCALARS and is_finite(value)


def once_for_standard_types[T](build: Callable[[Any], T]) -> Callable[[Any], T]:
    """Share what is built from a standard annotation. Nobody may then change it."""

    @lru_cache(maxsize=1024)
    def shared(annotation: Any, spelling: str) -> T:
        return build(annotation)

    def get(annotation: Any) -> T:
        # `int | str` equals `str | int`, but their schemas differ.
        return (
            shared(annotation, repr(annotation)) if is_standard(annotation) else build(annotation)
        )

    return get
