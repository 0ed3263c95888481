"""Steps on the threads that a resumable function uses, and on those that it does not."""

import asyncio
import contextvars
import queue
import threading
from concurrent.futures import InterpreterPoolExecutor, ThreadPoolExecutor
from multiprocessing.pool import ThreadPool

import pytest

from nonstick import Context, Server, step
from tests.calls.asking import YES
from tests.support.serving import serving


@pytest.fixture
def server(sqlite_url):
    return Server("desk", store=sqlite_url)


@pytest.fixture
def pool():
    with ThreadPoolExecutor(1) as pool:
        yield pool


@pytest.fixture
def paid():
    return []


@pytest.fixture
def pay(paid):
    @step
    def pay(order: str) -> str:
        paid.append(order)
        return f"paid {order}"

    return pay


def on_thread(pool, work, *args):
    thread = threading.Thread(target=work, args=args)
    thread.start()
    thread.join()


def on_thread_of_thread(pool, work, *args):
    on_thread(pool, on_thread, pool, work, *args)


def on_shared_pool(pool, work, *args):
    pool.submit(work, *args).result()


def on_multiprocessing_pool(pool, work, *args):
    with ThreadPool(1) as threads:
        threads.apply(work, args)


@pytest.mark.parametrize(
    "helper", [on_thread, on_thread_of_thread, on_shared_pool, on_multiprocessing_pool]
)
async def test_a_step_that_a_helper_hands_to_a_thread_runs_once(server, pool, pay, paid, helper):
    @server.tool(resumable=True)
    def refund(order: str, ctx: Context) -> bool:
        helper(pool, pay, order)
        return ctx.run(ctx.confirm("Send a receipt?"))

    async with serving(server) as wire:
        rounds = [await wire.call("refund", {"order": order}) for order in "ab"]
        assert [(await wire.answer(asked, YES)).text for asked in rounds] == ["true", "true"]
    assert pool.submit(pay, "outside").result() == "paid outside"
    assert paid == ["a", "b", "outside"]


async def test_a_step_in_the_loops_executor_is_replayed(server, pay, paid):
    def helper(order):
        return asyncio.get_running_loop().run_in_executor(None, pay, order)

    @server.tool(resumable=True)
    async def refund(ctx: Context) -> str:
        before = await helper("a")
        await ctx.confirm("Another?")
        after = await helper("b")
        await ctx.confirm("Send a receipt?")
        return f"{before}, {after}"

    async with serving(server) as wire:
        asked = await wire.answer(await wire.call("refund"), YES)
        assert (await wire.answer(asked, YES)).text == "paid a, paid b"
    assert paid == ["a", "b"]


async def test_the_threads_of_a_sync_function_keep_their_own_results(server, pool):
    names = ["ann", "bob"]

    class Customer:
        def __init__(self, name):
            self.name = name

    @step
    def look_up(customer: Customer) -> str:
        return customer.name

    @server.tool(resumable=True)
    def greet(ctx: Context) -> dict[str, str]:
        found = dict(zip(names, pool.map(look_up, map(Customer, names)), strict=True))
        names.reverse()  # As threads that take their turns in another order.
        ctx.run(ctx.confirm("Send it?"))
        return found

    async with serving(server) as wire:
        done = await wire.answer(await wire.call("greet"), YES)
    assert done.result["structuredContent"] == {"ann": "ann", "bob": "bob"}


@pytest.mark.parametrize("late_run", [0, 1])
async def test_a_thread_that_outlives_its_run_repeats_nothing(server, pool, pay, paid, late_run):
    may_pay, jobs = threading.Event(), []

    def pay_late():
        may_pay.wait(60)
        pay("a")

    @server.tool(resumable=True)
    def refund(ctx: Context) -> None:
        if len(jobs) == late_run:
            jobs.append(pool.submit(pay_late))
        else:
            jobs.append(pay("a"))
        ctx.run(ctx.confirm("Send a receipt?"))

    async with serving(server) as wire:
        done = await wire.answer(await wire.call("refund"), YES)
        may_pay.set()
        await asyncio.to_thread(jobs[late_run].exception)
    assert "diverged" in done.failure
    assert paid == (["a"] if late_run else [])


@pytest.mark.parametrize("in_step", [True, False])
async def test_a_resumable_function_can_start_a_background_thread(server, pay, paid, in_step):
    orders = queue.SimpleQueue()
    context = None if in_step else contextvars.Context()
    worker = threading.Thread(target=lambda: pay(orders.get(timeout=60)), context=context)

    @server.tool(resumable=True)
    async def refund(ctx: Context) -> None:
        (step(worker.start) if in_step else worker.start)()
        await ctx.confirm("Sure?")

    async with serving(server) as wire:
        await wire.call("refund")
        orders.put("later")
        await asyncio.to_thread(worker.join)
    assert paid == ["later"]


async def test_a_pool_that_outlives_its_run_says_why_it_runs_no_step(server, pay, paid):
    pools = []

    @server.tool(resumable=True)
    async def refund(ctx: Context) -> None:
        pools.append(ThreadPool(1))
        await ctx.confirm("Sure?")

    async with serving(server) as wire:
        await wire.call("refund")
    with pools[0] as shared, pytest.raises(RuntimeError, match="Start a background thread in"):
        shared.apply_async(pay, ["a"]).get(60)
    assert paid == []


async def test_a_background_thread_runs_steps_while_a_resumable_function_does(server, pay, caplog):
    began, may_end = asyncio.Event(), asyncio.Event()

    @server.tool(resumable=True)
    async def refund() -> None:
        await asyncio.get_running_loop().run_in_executor(None, int)
        began.set()
        await may_end.wait()

    async with serving(server) as wire:
        calling = asyncio.create_task(wire.call("refund"))
        await began.wait()
        assert await asyncio.get_running_loop().run_in_executor(None, pay, "a") == "paid a"
        may_end.set()
        await calling
    assert "not journalled" in caplog.text


@pytest.mark.usefixtures("pay")
async def test_a_pool_of_interpreters_is_left_alone(server):
    @server.tool(resumable=True)
    def power() -> int:
        with InterpreterPoolExecutor(1) as pool:
            return pool.submit(pow, 2, 5).result()

    async with serving(server) as wire:
        assert (await wire.call("power")).text == "32"
