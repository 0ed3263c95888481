"""Awaitables that are safe in the hands of someone who forgets to await them."""

from collections.abc import Callable, Coroutine, Generator
from functools import cached_property
from typing import Any


class Deferred[T](Coroutine[Any, Any, T]):
    """A coroutine that is made at first use, so that dropping it raises no warning.

    An ordinary coroutine is true, which would let `if ctx.confirm(...):` pass for consent.
    """

    def __init__(
        self, make: Callable[[], Coroutine[Any, Any, T]], misused: Callable[[], bool] = bool
    ) -> None:
        self._make = make
        self._misused = misused

    @cached_property
    def _coroutine(self) -> Coroutine[Any, Any, T]:
        return self._make()

    def __await__(self) -> Generator[Any, None, T]:
        return self._coroutine.__await__()

    def send(self, value: Any) -> Any:
        return self._coroutine.send(value)

    def throw(self, *error: Any) -> Any:
        return self._coroutine.throw(*error)

    def close(self) -> None:
        self._coroutine.close()

    def __bool__(self) -> bool:
        return self._misused()

    @property
    def action(self) -> bool:
        """An `AttributeError` here would be caught by code that then goes ahead unanswered."""
        return self._misused()

    data = action
