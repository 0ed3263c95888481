"""A server on stdio, as a desktop host runs it."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from statistics import median

from .. import exchanges, inputs
from ..contenders import FRAMEWORKS, Contender
from ..lab import Lab
from ..load import CONNECTIONS, PATIENCE
from ..messages import Json, Request, call, expect, last_message, text_of
from ..process import Process
from ..results import CPU, FIRST_REPLY, ROUND_TRIP
from ..servers.common import TOOLS

SIZES = {"1 tool": 1, f"{TOOLS} tools": TOOLS}

Check = Callable[[Json], bool]


async def start(lab: Lab) -> None:
    """From process start to the reply to `tools/list`, with 1 tool and with 104"""
    for number in range(1 + lab.plan.rounds):
        for contender in lab.among(*FRAMEWORKS):
            for label, tools in SIZES.items():
                if lab.gives_turn(name := f"{contender.name}, {label}", number):
                    with lab.trying(name), _session(lab, contender, tools) as (_, seconds):
                        if number:  # The first start may have to compile its modules.
                            lab.record(name, {FIRST_REPLY: seconds * 1e3})


async def one_at_a_time(lab: Lab) -> None:
    """`add` over stdio, one call at a time"""
    _calls(lab, exchanges.ADD, exchanges.is_sum)


async def concurrent(lab: Lab) -> None:
    """`add` over stdio, 32 calls at a time"""
    _calls(lab, exchanges.ADD, exchanges.is_sum, CONNECTIONS)


async def echo(lab: Lab) -> None:
    """256 KB of text in and out, over stdio"""
    text = inputs.PROSE * (256 * 1024 // len(inputs.PROSE))
    _calls(lab, call("echo", {"text": text}), lambda result: text_of(result) == text)


async def large(lab: Lab) -> None:
    """A result of 10 MB, over stdio"""
    _calls(lab, call("produce", {"size": 10**7}), lambda result: text_of(result) == "x" * 10**7)


def _calls(lab: Lab, request: Request, check: Check, at_once: int = 1) -> None:
    for contender in lab.among(*FRAMEWORKS):
        with lab.trying(contender.name), _session(lab, contender, TOOLS) as (server, _):
            run = partial(_round, server, request, check, at_once)
            run(lab.plan.warm_up(contender.name))
            for _ in range(lab.plan.rounds):
                lab.record(contender.name, run(lab.plan.seconds))


def _round(
    server: Process, request: Request, check: Check, at_once: int, seconds: float
) -> dict[str, float]:
    cpu, end, trips = server.cpu_seconds(), time.perf_counter() + seconds, []
    while time.perf_counter() < end:
        results, trip = _send(server, request, at_once)
        trips.append(trip)
        for result in results:
            expect(result, check)
    cpu = server.cpu_seconds() - cpu
    return {ROUND_TRIP: median(trips) * 1e6, CPU: cpu / len(trips) / at_once * 1e6}


@contextmanager
def _session(lab: Lab, contender: Contender, tools: int) -> Iterator[tuple[Process, float]]:
    """A server that has listed its tools, and the seconds that it took to."""
    command = contender.stdio()
    started = time.perf_counter()
    server = lab.spawn(contender, command, BENCHMARK_TOOLS=str(tools))
    watchdog = threading.Timer(PATIENCE, server.popen.kill)
    watchdog.start()
    try:
        [listed], _ = _send(server, Request("tools/list", {}), 1)
        seconds = time.perf_counter() - started
        expect(listed, lambda result: len(result["tools"]) == tools)
        yield server, seconds
    finally:
        watchdog.cancel()
        server.kill()


def _send(server: Process, request: Request, copies: int) -> tuple[list[Json], float]:
    """The results, and the seconds from writing the first request to reading the last reply."""
    bodies = dict(request.numbered() for _ in range(copies))
    started = time.perf_counter()
    server.popen.stdin.write(b"\n".join([*bodies.values(), b""]))
    server.popen.stdin.flush()
    lines = [server.popen.stdout.readline() for _ in bodies]
    seconds = time.perf_counter() - started
    if not all(lines):
        raise server.failure("did not reply")
    replies = [
        expect(
            last_message(line), lambda reply: bodies.pop(b"%d" % reply["id"]) and reply["result"]
        )
        for line in lines
    ]
    return [reply["result"] for reply in replies], seconds
