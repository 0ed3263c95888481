"""The functions that every framework serves unchanged."""

import os
import time
from collections.abc import Sequence
from typing import Any, Literal

from pydantic import BaseModel

TOOLS = int(os.environ.get("BENCHMARK_TOOLS", "104"))


class Filter(BaseModel):
    status: Literal["open", "closed"]
    tags: list[str]


class Search(BaseModel):
    text: str
    filter: Filter
    limit: int = 10


class Row(BaseModel):
    id: int
    title: str
    status: str
    score: float
    tags: list[str]


class Page(BaseModel):
    rows: list[Row]


class Branch(BaseModel):
    name: str
    branches: list[Branch]


# Made once, so that the figure is the framework's work and not the tool's.
ROWS = [
    Row(id=n, title=f"Ticket {n}", status="open", score=n / 4, tags=["billing", "urgent"])
    for n in range(50)
]


async def add(a: int, b: int) -> int:
    """Add two numbers."""
    return a + b


def add_sync(a: int, b: int) -> int:
    """Add two numbers in a thread."""
    return a + b


async def search(query: Search) -> Page:
    """Find tickets."""
    return Page(rows=ROWS[: query.limit])


async def echo(text: str) -> str:
    """Repeat the text."""
    return text


async def mirror(tree: Branch) -> Branch:
    """Repeat the tree."""
    return tree


async def relay(data: dict[str, Any]) -> dict[str, Any]:
    """Repeat the data."""
    return data


async def produce(size: int) -> str:
    """Return so many characters."""
    return "x" * size


async def zeros(size: int) -> bytes:
    """So many bytes."""
    return bytes(size)


async def filler(query: str, limit: int = 10, exact: bool = False) -> int:
    """Count the records that match a query, up to a limit."""
    return limit


async def ticket(number: str) -> str:
    """Show a ticket."""
    return f"Ticket {number}"


async def review(topic: str) -> str:
    """Ask for a review."""
    return f"Review {topic}"


async def started_at() -> float:
    """Tell when this began to run, on a clock that all processes share."""
    return time.monotonic()


def register(server: Any, own: Sequence[tuple[str, Any, dict]] = (), **text_only: Any) -> None:
    """`own` has the name, function and options of tools that a framework spells in its own way.

    `text_only` stops a framework from sending a string twice, as text and as structure.
    """
    tools = [(each.__name__, each, {}) for each in (add, add_sync, search, mirror, relay)]
    tools += [(each.__name__, each, text_only) for each in (echo, produce)]
    tools += [*own, *((f"filler_{number}", filler, {}) for number in range(TOOLS))]
    for name, function, options in tools[:TOOLS]:
        server.tool(name=name, **options)(function)
    server.resource("tickets://{number}")(ticket)
    server.resource("zeros://{size}", mime_type="application/octet-stream")(zeros)
    server.prompt()(review)


def with_context(context: type) -> list[tuple[str, Any, dict]]:
    """The tools that differ only in the class of their context."""

    async def add_with_context(a: int, b: int, ctx: context) -> int:
        """Add two numbers."""
        return a + b

    async def count(total: int, ctx: context) -> int:
        """Report each number up to the total."""
        for done in range(1, total + 1):
            await ctx.report_progress(done, total)
        return total

    return [(each.__name__, each, {}) for each in (add_with_context, count)]
