"""The paged lists of tools, prompts, resources and templates, each page encoded once."""

from collections.abc import Awaitable, Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, Protocol, TypedDict

from msgspec import Raw

from nonstick.functions.encoding import to_plain
from nonstick.protocol import revisions
from nonstick.protocol.challenges import Scopes
from nonstick.protocol.errors import INVALID_PARAMS, DefinitionError, McpError, ToolError, quote
from nonstick.protocol.messages import Json, Request, encode, without_none
lazy from nonstick.calls.questions import digest

Icons = Sequence[Mapping[str, Any]]


@dataclass(frozen=True)
class Cache:
    """How long clients may keep a result. A public one may be shown to anybody."""

    seconds: float = 0
    scope: Literal["private", "public"] = "private"

    def __post_init__(self) -> None:
        if not 0 <= self.seconds < float("inf") or self.scope not in ("private", "public"):
            raise DefinitionError(f"{self} needs finite seconds, and a private or public scope")

    def hints(self) -> Json:
        return {"ttlMs": round(self.seconds * 1000), "cacheScope": self.scope}


class CommonOptions(TypedDict, total=False):
    """What tools, prompts and resources all take."""

    title: str | None
    description: str | None
    icons: Icons | None
    meta: Mapping[str, Any] | None
    resumable: bool
    scopes: Scopes


def describe(owner: str, meta: Mapping[str, Any] | None, **fields: Any) -> Json:
    """A definition as it is listed. What cannot be sent fails now, and not at the first request."""
    try:
        definition: Json = to_plain(without_none(**fields, _meta=meta))
    except ToolError as error:
        raise DefinitionError(f"{owner} cannot be listed: {error}") from None
    if not all(isinstance(icon, dict) and "src" in icon for icon in definition.get("icons", ())):
        raise DefinitionError(f'{owner}: icons is a list of objects like {{"src": "https://…"}}')
    return definition


class Listed(Protocol):
    definition: Json
    scopes: frozenset[str]


class Listing[T: Listed]:
    """In the order of registration, which is the same on every replica."""

    def __init__(self, field: str, noun: str, page_size: int, cache: Cache) -> None:
        self.items: dict[str, T] = {}
        self.has_scopes = False
        self.shows: Callable[[Request, T], Awaitable[bool]] | None = None
        """Set when the list depends on who asks."""
        self._field = field
        self._noun = noun
        self._page_size = page_size
        self._hints = cache.hints()
        self._pages: dict[tuple[str, str | None], Json] = {}

    def __iter__(self) -> Iterator[T]:
        return iter(self.items.values())

    def __bool__(self) -> bool:
        return bool(self.items)

    def add(self, key: str, item: T) -> None:
        if key in self.items:
            raise DefinitionError(f"There is already a {self._noun} {quote(key)}")
        self.items[key] = item
        self.has_scopes |= bool(item.scopes)
        self._pages = {}

    def remove(self, key: str) -> None:
        if self.items.pop(key, None) is None:
            raise DefinitionError(f"There is no {self._noun} {quote(key)}")
        self._pages = {}

    def find(self, key: object) -> T:
        if type(key) is not str:
            raise McpError(INVALID_PARAMS, "`name` must be a string")
        if (item := self.items.get(key)) is None:
            raise self.unknown(key)
        return item

    def unknown(self, key: str) -> McpError:
        return McpError(INVALID_PARAMS, f"Unknown {self._noun}: {quote(key)}")

    async def list(self, request: Request) -> Json:
        cursor = request.params.cursor
        if cursor is not None and type(cursor) is not str:
            raise McpError(INVALID_PARAMS, "`cursor` must be a string")
        # Some clients start with an empty cursor.
        place = request.version, cursor or None
        if (shows := self.shows) is not None:
            items = self.items.copy()
            shown = {key: item for key, item in items.items() if await shows(request, item)}
            return {**self._page(shown, *place), **self._hints, "cacheScope": "private"}
        if (page := self._pages.get(place)) is None:
            page = self._pages[place] = self._page(self.items, *place)
        return {**page, **self._hints}

    def _page(self, items: Mapping[str, T], version: str, cursor: str | None) -> Json:
        # A cursor names the page's first item, so it holds on any replica and across deploys.
        keys = list(items)
        start: int | None = 0
        if cursor is not None:
            start = next((index for index, key in enumerate(keys) if digest(key) == cursor), None)
        if start is None:
            raise McpError(INVALID_PARAMS, "Unknown cursor. List again from the start.")
        end = start + self._page_size
        shown = [revisions.definition(items[key].definition, version) for key in keys[start:end]]
        page: Json = {self._field: Raw(encode(shown))}
        if end < len(keys):
            page["nextCursor"] = digest(keys[end])
        return page
