"""Whether time and memory grow faster than the input."""

from functools import partial

from .. import exchanges, inputs
from ..contenders import NONSTICK
from ..lab import Lab
from ..load import Operation, connected
from ..results import CPU, MIB, PEAK

USUAL = {
    "text": (partial(inputs.echo, inputs.PROSE), 10**6),
    "unicode": (partial(inputs.echo, inputs.UNICODE), 10**6),
    "code": (partial(inputs.echo, inputs.CODE), 10**6),
    "models": (partial(inputs.tree, 5), 2500),
    "dict": (inputs.untyped, 10_000),
    "result": (inputs.result, 3 * 10**6),
    "binary": (inputs.binary, 3 * 10**6),
    "progress": (inputs.progress, 700),
}
TOOLS = 500
KINDS = (*USUAL, "tools")


async def grow(lab: Lab) -> None:
    """CPU and peak memory for each kind of input, at one size and at ten times that"""
    for _ in lab.among(NONSTICK):
        for times in (1, 10):
            for kind, (make, size) in USUAL.items():
                with lab.trying(subject := f"{kind} × {times}"):
                    await _request(lab, subject, make(size * times))
            server = await lab.serve(NONSTICK, BENCHMARK_TOOLS=str(TOOLS * times))
            figures = {CPU: server.cpu_seconds() * 1e6, PEAK: server.peak_bytes() / MIB}
            lab.record(f"tools × {times}", figures)


async def _request(lab: Lab, subject: str, operation: Operation) -> None:
    server = await lab.serve(NONSTICK)
    async with connected(server) as connection:
        await exchanges.addition()(connection)
        before = server.resident_bytes()
        for _ in range(1 + lab.plan.rounds):
            cpu = server.cpu_seconds()
            await operation(connection)
            lab.record(subject, {CPU: (server.cpu_seconds() - cpu) * 1e6})
    # A floor, since less than this comes out of memory that the allocator already has.
    lab.record(subject, {PEAK: max(1, (server.peak_bytes() - before) / MIB)})
    server.kill()
