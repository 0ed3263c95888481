"""A server with one of everything that the console shows."""

import asyncio
import hashlib
import io
import math
import wave
from typing import Annotated, Literal

from pydantic import BaseModel, Field

from nonstick import (
    Audio,
    Context,
    Image,
    Message,
    ResourceLink,
    Server,
    ToolError,
    ToolResult,
    View,
)

MARKUP = '<img src=x onerror="alert(1)"><b>bold</b></textarea><script>alert(2)</script>'
CHART = """<svg xmlns="http://www.w3.org/2000/svg" width="240" height="90"><script>alert(3)</script>
<path d="M10 80V50h40v30m20 0V30h40v50m20 0V45h40v35m20 0V10h40v70" fill="teal"/></svg>"""

server = Server("showcase", version="2.1", instructions=MARKUP, list_changed=True)
visits = {}


class Address(BaseModel):
    street: str
    floor: int | None = None


@server.tool
def order(
    item: Annotated[str, Field(description="What to send")],
    count: Annotated[int, Field(ge=1)],
    size: Literal["small", "large"],
    to: Address,
    urgent: bool = False,
    notes: list[str] | None = None,
    extras: dict[str, int] | None = None,
) -> dict:
    """Place an order, and get back what was understood."""
    return {**locals(), "to": to.model_dump()}


@server.tool
def echo(text: str) -> str:
    """Say it back."""
    print("echoing", text)
    return text


@server.tool
def rows(text: str | None = None) -> ToolResult:
    return ToolResult(text, structured_content=[{"id": 2**63 - 1, "paid": True}])


@server.tool
def digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()


@server.tool
def visit(name: str) -> int:
    """Count in a module-level dict."""
    visits[name] = visits.get(name, 0) + 1
    return visits[name]


@server.tool(read_only=True)
def media() -> list[str | Image | Audio | ResourceLink]:
    """A picture, a sound and a link."""
    sound = io.BytesIO()
    with wave.open(sound, "wb") as file:
        file.setparams((1, 1, 8000, 0, "NONE", ""))
        file.writeframes(bytes(128 + int(60 * math.sin(tick / 3)) for tick in range(8000)))
    return [
        "Sales by quarter",
        Image(data=CHART.encode(), format="svg"),
        Audio(data=sound.getvalue(), format="wav"),
        ResourceLink("javascript:alert(4)", "Data"),
    ]


@server.tool
async def restock(ctx: Context) -> str:
    """Report progress, and go on until cancelled."""
    await ctx.warning("The shelf is empty")
    await ctx.report_progress(1, 4, "Counting")
    await ctx.notify_resource_updated("shop://stock")
    try:
        await asyncio.Event().wait()
    finally:
        print("restock has stopped")


class Release(BaseModel):
    channel: Literal["beta", "stable"] = Field(title="Channel")
    announce: bool = Field(True, title="Announce it")


@server.tool(task=True)
async def publish(ctx: Context) -> str:
    """A task that asks on its way."""
    await ctx.report_progress(1, 2, "Built")
    answer = await ctx.elicit("Where should it go?", Release)
    return f"Published to {answer.data.channel}" if answer else f"Not published: {answer.action}"


@server.tool(confirm="Throw it all away?")
def discard() -> str:
    return "Gone."


@server.tool
async def held(ctx: Context) -> str:
    """Wait on one replica for an answer."""
    return (await ctx.elicit("Your name?", str)).action


@server.tool
async def borrow(ctx: Context) -> str:
    """Ask for a page to be visited, for the model, and for roots."""
    visited = await ctx.elicit_url("Sign the form.", "https://forms.example/sign")
    reply = await ctx.sample("Say hello.", max_tokens=5)
    roots = await ctx.list_roots()
    return f"{visited.action}, {reply.text}, {roots[0].uri}"


@server.tool(title=MARKUP, description=MARKUP)
async def markup(ctx: Context, text: Annotated[str, Field(description=MARKUP)] = MARKUP) -> dict:
    await ctx.warning(MARKUP)
    await ctx.report_progress(1, 2, MARKUP)
    if not await ctx.elicit(MARKUP, [MARKUP, "plain"]):
        raise ToolError(MARKUP)
    return {MARKUP: MARKUP}


@server.tool(ui=View("<!doctype html><p>A view", connect_domains=["https://tiles.example"]))
def map_view() -> str:
    """An app that does nothing by itself."""
    return "A view."


@server.tool(ui=View(visibility="app"))
def for_apps() -> str:
    return "An app called."


@server.tool(ui=View(visibility="model"))
def for_models() -> str:
    return "A model called."


@server.resource("shop://stock")
def stock() -> list[dict]:
    """What is on the shelves."""
    return [{"item": "pan", "left": 3}, {"item": MARKUP, "left": 0}]


@server.resource("shop://items/{name}")
def item(name: str) -> str:
    return f"All about {name}"


@server.prompt(name=MARKUP)
def markup_prompt() -> str:
    return MARKUP


@server.prompt
def review(topic: str) -> list[Message]:
    """Ask for a review."""
    return [Message(f"Review {topic}."), Message("Gladly.", role="assistant")]


@server.completion
def complete(ref, argument, context) -> list[str]:
    return [word for word in ("pans", "pots") if word.startswith(argument.value)]
