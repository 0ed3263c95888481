"""The server that the tests of both transports talk to."""

import asyncio
import logging
import math
import os
import subprocess
import sys
import threading
from collections import defaultdict
from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, Field

from nonstick import Context, McpError, Server

server = Server("edge", version="1.2", instructions="Be brief.")
flags = defaultdict(asyncio.Event)
meeting = threading.Barrier(5)


def mirrored(name):
    return Field(json_schema_extra={"x-mcp-header": name})


class Place(BaseModel):
    zone: Annotated[str, mirrored("Zone")]


@server.tool
async def add(a: int, b: int) -> int:
    return a + b


@server.tool
async def echo(value: Any) -> Any:
    return value


@server.tool
async def route(
    region: Annotated[str | None, mirrored("Region")] = None,
    shard: Annotated[int | None, mirrored("Shard")] = None,
    dry: Annotated[bool | None, mirrored("Dry")] = None,
    place: Place | None = None,
) -> str:
    return "routed"


@server.tool(confirm="Sure?", read_only=True)
async def guarded(value: Any = None) -> str:
    return "done"


@server.tool
async def unsendable(kind: str) -> Any:
    if kind == "data":
        raise McpError(-31000, "Refused", object())
    return {"field": {"object": object(), "nan": math.nan, "surrogate": "\ud800"}[kind]}


@server.tool
async def grind(reports: int, pipe: str, ctx: Context) -> str:
    for done in range(1, reports + 1):
        await ctx.report_progress(done)
    return Path(pipe).read_text()  # Blocks the event loop, as a long computation would.


@server.tool
async def wait(flag: str, ctx: Context) -> str:
    await ctx.report_progress(1, 2, "line\nbreak")
    flags[f"{flag} began"].set()
    try:
        await flags[flag].wait()
    except asyncio.CancelledError:
        flags[f"{flag} cancelled"].set()
        raise
    await ctx.report_progress(2, 2)
    return flag


@server.tool
async def release(flag: str) -> str:
    flags[flag].set()
    return "released"


@server.tool
def meet() -> int:
    return meeting.wait(60)


@server.tool
def block() -> None:
    threading.Event().wait()


@server.tool
def make_noise() -> str:
    print("noise from print")
    os.write(1, b"noise from os.write\n")
    child = "import sys; print('noise from a child', repr(sys.stdin.read()))"
    subprocess.run([sys.executable, "-S", "-c", child], check=True)
    return f"read {sys.stdin.read()!r}"


@server.tool
async def footprint() -> dict[str, Any]:
    root = logging.getLogger()
    return {"handlers": len(root.handlers), "level": root.level, "modules": list(sys.modules)}


if __name__ == "__main__":
    server.run()
else:
    print("noise at import")
