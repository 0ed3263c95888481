"""Functions that ask. Each appends its effects to the file `run`, for a test to count."""

import asyncio
import contextlib
import enum
import functools
import gc
import os
import time
from datetime import date
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, SecretStr, field_validator

from nonstick import Context, Server, ToolError, get_context, step
from nonstick.calls.call import Call

server = Server("asking")
notes = server.handles("note", str)

FOLDER = Path(os.environ["EFFECTS"])


def note(run, what):
    with (FOLDER / run).open("a") as file:
        file.write(f"{what}\n")


def is_set(run, flag):
    return (FOLDER / f"{run}.{flag}").exists()


async def gate(run, flag):
    """Says that it has got here, and waits for the test."""
    note(f"{run}.at", flag)
    while not is_set(run, flag):
        await asyncio.sleep(0.01)


@step
async def effect(run: str, what: str) -> str:
    note(run, what)
    return what


@step
def sync_effect(run: str, what: str) -> str:
    note(run, what)
    return what


@step
async def gated(run: str, what: str) -> str:
    note(run, what)
    await gate(run, what)
    return what


def both(fn):
    server.add_tool(fn, f"held_{fn.__name__}")
    server.add_tool(fn, f"resumable_{fn.__name__}", resumable=True)
    return fn


def resumable(fn):
    return server.tool(resumable=True)(fn)


# Shapes of questions


@both
async def once(run: str, ctx: Context) -> str:
    await effect(run, "before")
    answer = await ctx.elicit("How many?", int)
    await effect(run, f"{answer.action} {answer.data}")
    return f"{answer.action} {answer.data}"


@both
async def chain(run: str, ctx: Context) -> str:
    said = "start"
    for name in "abc":
        await effect(run, said)
        said = (await ctx.elicit(f"After {said}?", str, key=name)).data
    return await effect(run, said)


@both
async def loop(run: str) -> int:
    count = 0
    while await get_context().confirm("Another?"):
        await effect(run, "again")
        count += 1
    return count


@both
async def together(run: str, ctx: Context) -> str:
    form, sampled, roots = await asyncio.gather(
        ctx.elicit("Name?", str, key="form"),
        ctx.sample("Say hello", key="sample"),
        ctx.list_roots(key="roots"),
    )
    return await effect(run, f"{form.data} {sampled.text} {roots[0].uri}")


@both
async def group(run: str, ctx: Context) -> str:
    async def branch(name):
        return await effect(run, name + (await ctx.elicit(name, str, key=name)).data)

    async def deeper(name):
        return (await asyncio.gather(asyncio.wait_for(branch(name), 60)))[0]

    async with asyncio.TaskGroup() as tasks:
        left, right = tasks.create_task(branch("left")), tasks.create_task(deeper("right"))
    return f"{left.result()} {right.result()}"


@both
async def beside_a_step(run: str, ctx: Context) -> str:
    done, answer = await asyncio.gather(gated(run, "slow"), ctx.elicit("How many?", int))
    return f"{done} {answer.data}"


@both
async def beside_threads(run: str, ctx: Context) -> str:
    steps = [asyncio.to_thread(sync_effect, run, str(number)) for number in range(4)]
    *done, _ = await asyncio.gather(*steps, ctx.confirm("Go on?"))
    return "".join(done)


@both
async def with_finally(run: str, ctx: Context) -> bool:
    try:
        return await ctx.confirm("Go on?")
    finally:
        await effect(run, "finally")


@both
async def returning_exceptions(run: str, ctx: Context) -> str:
    answers = await asyncio.gather(ctx.confirm("A?"), ctx.confirm("B?"), return_exceptions=True)
    note(run, answers)
    return "went on"


@both
async def catching(run: str, ctx: Context) -> str:
    try:
        await ctx.confirm("Go on?")
    except Exception:
        note(run, "caught")
    note(run, "after")
    return "went on"


@both
async def swallowing(run: str, ctx: Context) -> str:
    attempts = [
        lambda: ctx.confirm("Go on?"),
        lambda: effect(run, "step"),
        lambda: asyncio.to_thread(sync_effect, run, "sync step"),
        lambda: notes.create("handle"),
        lambda: ctx.confirm("Really?"),
    ]
    for attempt in attempts:
        with contextlib.suppress(BaseException):
            await attempt()
            note(run, "passed")
    note(f"{run}.at", "end")
    return "went on"


@both
def blocking(run: str, ctx: Context) -> str:
    sync_effect(run, "before")
    try:
        agreed = ctx.run(ctx.confirm("Go on?"))
    except Exception:
        agreed = True
    return sync_effect(run, f"after {agreed}")


class Even(BaseModel):
    number: int

    @field_validator("number")
    @classmethod
    def check(cls, number):
        if number % 2:
            raise ValueError("it must be even")
        return number


@both
async def validated(run: str, ctx: Context) -> str:
    await effect(run, "before")
    return await effect(run, str((await ctx.elicit("Number?", Even)).data.number))


@both
async def slow_ending(run: str, ctx: Context) -> str:
    await effect(run, "before")
    await ctx.confirm("Go on?")
    await gate(run, "start")
    await gated(run, "pay")
    await gate(run, "end")
    return await effect(run, "receipt")


@both
async def reporting(run: str, ctx: Context) -> str:
    await ctx.confirm("Go on?")
    for number in (1, 2, 3):
        await ctx.report_progress(number, 3)
    return "done"


@both
async def visit(run: str, ctx: Context) -> str:
    return (await ctx.elicit_url("Sign in", "https://example.com/in")).action


@both
async def with_fallback(run: str, ctx: Context) -> str:
    return (await ctx.elicit("Name?", str)).data if ctx.can_ask else "anonymous"


@both
async def blocks_the_loop(run: str, ctx: Context) -> str:
    await ctx.confirm("Go on?")
    note(run, "blocking")
    while not is_set(run, "go"):
        time.sleep(0.01)
    return await effect(run, "after")


class Colour(enum.Enum):
    RED = "red"
    BLUE = "blue"


FORMS = {
    "text": str,
    "number": float,
    "flag": bool,
    "enum": Colour,
    "many": list[Literal["a", "b"]],
    "schema": {"type": "object", "properties": {"value": {"type": "integer"}}},
}


@server.tool
async def form(kind: str, ctx: Context) -> str:
    answer = await ctx.elicit("Value?", response_type=FORMS[kind])
    return f"{bool(answer)} {answer.data!r}"


class Nested(BaseModel):
    inner: Even


class Login(BaseModel):
    password: SecretStr


@step
async def asking_step() -> bool:
    return await get_context().confirm("Go on?")


@both
async def misusing(run: str, how: str, ctx: Context) -> str:
    try:
        match how:
            case "nested":
                await ctx.elicit("?", Nested)
            case "secret":
                await ctx.elicit("?", Login)
            case "keyword":
                await ctx.elicit("?", shape=int)
            case "truth":
                bool(ctx.confirm("?"))
            case "attribute":
                str(ctx.elicit("?", int).action)
            case "run":
                ctx.run(ctx.confirm("?"))
            case "step":
                await asking_step()
    except Exception:
        note(run, "caught")
    note(run, "after")
    return "went on"


# Held only


@server.tool
async def transaction(run: str, ctx: Context) -> str:
    @contextlib.asynccontextmanager
    async def begin():
        note(run, "begin")
        try:
            yield os.getpid()
        except BaseException:
            note(run, "rollback")
            raise
        note(run, "commit")

    async with begin() as pid:
        await ctx.confirm("Go on?")
        return str(pid == os.getpid())


@server.tool
async def impatient(run: str, ctx: Context) -> str:
    with contextlib.suppress(TimeoutError):
        await asyncio.wait_for(ctx.confirm("First?"), 0.05)
    note(run, "gave up")
    return (await ctx.elicit("Second?", str)).data


@server.tool(timeout=0.3)
async def overrunning(run: str, ctx: Context) -> None:
    try:
        await asyncio.wait_for(ctx.confirm("Go on?"), 0.05)
    except TimeoutError:
        await asyncio.Event().wait()
    finally:
        note(run, "stopped")


@server.tool
async def slow_start(run: str, ctx: Context) -> bool:
    try:
        await gate(run, "start")
        return await ctx.confirm("Go on?")
    finally:
        note(run, "unwound")


@server.tool
async def too_many(run: str, ctx: Context) -> None:
    try:
        await asyncio.gather(*(ctx.confirm(f"{number}?") for number in range(2000)))
    finally:
        note(run, "unwound")


# Resumable only


@step
async def stubborn(run: str) -> str:
    note(run, "paid")
    with contextlib.suppress(asyncio.CancelledError):
        await gate(run, "never")
    return "paid"


@resumable
async def interrupted(run: str, ctx: Context) -> str:
    await ctx.confirm("Go on?")
    return await effect(run, "receipt for " + await stubborn(run))


@resumable
async def drifting(run: str, times: int, ctx: Context) -> str:
    await effect(run, "before")
    note(f"{run}.runs", "run")
    runs = len((FOLDER / f"{run}.runs").read_text().split())
    await ctx.confirm(f"Pay {min(runs, times + 1)}?")
    return await effect(run, "paid")


@resumable
async def changing(run: str, ctx: Context) -> str:
    if not is_set(run, "removed"):
        await effect(run, "new" if is_set(run, "edited") else "old")
    await ctx.confirm("Go on?")
    note(run, "after")
    return "done"


@resumable
def changing_sync(run: str, ctx: Context) -> str:
    if not is_set(run, "removed"):
        sync_effect(run, "new" if is_set(run, "edited") else "old")
    ctx.run(ctx.confirm("Go on?"))
    note(run, "after")
    return "done"


@resumable
async def slow_branch(run: str, seconds: float, ctx: Context) -> str:
    async def branch():
        await asyncio.sleep(seconds if is_set(run, "slow") else 0)
        return await effect(run, "branch")

    await asyncio.gather(branch(), ctx.confirm("Go on?"))
    return await effect(run, "after")


@step
async def ticket(run: str) -> str:
    note(run, "ticket")
    return get_context().step_key


@step
async def two_tickets(run: str) -> list[str]:
    return [await ticket(run), await ticket(run), get_context().step_key]


@both
async def tickets(run: str, ctx: Context) -> list[str]:
    keys = [*await asyncio.gather(ticket(run), ticket(run)), *await two_tickets(run)]
    await ctx.confirm(" ".join(keys))
    return keys


class OutOfStock(Exception):
    def __init__(self, item, *, left):
        super().__init__(f"{item}: {left} left")
        self.left = left


@step
async def failing(run: str, kind: str) -> None:
    note(run, "tried")
    raise {
        "own": OutOfStock("tea", left=2),
        "key": KeyError("tea"),
        "file": FileNotFoundError(2, "No such file"),
        "tool": ToolError("No tea."),
    }[kind]


@resumable
async def recovering(run: str, kind: str, ctx: Context) -> None:
    try:
        await (failing(run) if kind == "call" else failing(run, kind))
    except Exception as error:
        note(f"{run}.seen", f"{type(error).__name__} {error} {getattr(error, 'left', '')}".strip())
    await ctx.confirm("Go on?")


@step
def dated() -> tuple[date, Even]:
    return ["2026-07-28", {"number": 2}]


def with_connection(fn):
    @functools.wraps(fn)
    def supplied(*args):
        return fn(object(), *args)

    return supplied


@step
@with_connection
def decorated(connection: object, run: str) -> None:
    note(run, "decorated")


@resumable
async def typed(run: str, ctx: Context) -> None:
    decorated(run)
    note(f"{run}.seen", repr(dated()))
    await ctx.confirm("Go on?")


@step
async def unfit(run: str) -> int:
    note(run, "ran")
    return "many"


@resumable
async def mistyped(run: str) -> str:
    with contextlib.suppress(Exception):
        await unfit(run)
    return "went on"


@resumable
async def timing_out(run: str, ctx: Context) -> str:
    with contextlib.suppress(TimeoutError):
        await asyncio.wait_for(gated(run, "slow"), 0.05)
    await ctx.confirm("Go on?")
    return await effect(run, "after")


@step(retry=True)
async def repeatable(run: str) -> str:
    note(f"{run}.keys", get_context().step_key)
    await effect(run, "edited" if is_set(run, "edited") else "inner")
    await gate(run, "outer")
    return "done"


@resumable
async def retrying(run: str, ctx: Context) -> str:
    await ctx.confirm("Go on?")
    return await repeatable(run)


@resumable
async def creating(run: str, ctx: Context) -> str:
    handle = await notes.create("text")
    await ctx.confirm(handle)
    return handle


@both
async def consuming(run: str, ctx: Context) -> str:
    async with notes.consume(await notes.create("text")) as text:
        await ctx.confirm("Go on?")
        return text


@step
async def double(number: int) -> int:
    return 2 * number


@resumable
async def many_steps(count: int, ctx: Context) -> int:
    total = sum([await double(number) for number in range(count)])
    await ctx.confirm("Go on?")
    return total


# Without a record


@server.tool(read_only=True, resumable=True)
async def lookup(ctx: Context) -> str:
    first = await ctx.elicit("First name?", str, key="first")
    last = await ctx.elicit("Last name?", str, key="last")
    return f"{first.data} {last.data}"


@server.tool(single_use=False, resumable=True)
async def late_step(run: str, ctx: Context) -> str:
    await ctx.confirm("Go on?")
    return await effect(run, "after")


for mode in ("held", "resumable"):
    server.add_prompt(once, mode, resumable=mode == "resumable")
    server.add_resource(once, mode + "://{run}", resumable=mode == "resumable")


@server.tool
def plain(ctx: Context) -> str:
    return "plain"


@server.tool
async def out_of_stock(ctx: Context) -> str:
    try:
        return {}["stock"]
    except KeyError as error:
        raise ToolError("Out of stock") from error


@server.tool
async def calls_alive(collect: bool) -> int:
    """Other than this one. From here on, only this tool collects cycles."""
    gc.disable()
    if collect:
        gc.collect()
    return sum(type(thing) is Call for thing in gc.get_objects()) - 1


if __name__ == "__main__":
    server.run()
