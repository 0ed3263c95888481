"""Every target. A subject is a server, or a variant of one that its workload names."""

from dataclasses import dataclass

from .results import (
    CLAIM,
    CPU,
    EACH,
    FIND,
    FIRST_REPLY,
    GROWTH,
    IDLE_CPU,
    IDLE_MEMORY,
    LATENCY,
    LONGEST_FRAME,
    PEAK,
    POLL,
    RATE,
    READING,
    READING_CPU,
    RESUME,
    ROUND_TRIP,
    SAVE_TO_LIVE,
    SIGNAL_TO_EXIT,
    TO_EXIT,
    WAKE_UPS,
)
from .stores import STORES
from .workloads import commands, console, stdio, tenfold

FLAT_MIB = 1
"""What counts as no growth: the allocator takes memory a mebibyte at a time."""
NO_SLOWER = 1.25
"""What counts as no slower, given the spread of medians that include a write to disk."""
TENFOLD = 15
"""What counts as ten times: large buffers outgrow the caches. Quadratic growth would be 100."""


@dataclass(frozen=True)
class Lead:
    """How many times better Nonstick's figure must be than `mcp`'s, and than the best peer's."""

    workload: str
    over_mcp: float | None = None
    over_best: float | None = 2
    metric: str = CPU
    variant: str = ""


@dataclass(frozen=True)
class Target:
    """A bound on one subject's figure, or on its ratio to the figure of another, `over`."""

    workload: str
    metric: str
    subject: str = "nonstick"
    over: str | None = None
    at_least: float | None = None
    at_most: float | None = None

    def margin(self, value: float) -> float:
        """Negative if the target is missed."""
        return self.at_most - value if self.at_least is None else value - self.at_least


TARGETS: list[Lead | Target] = [
    Lead("call", 8),
    Target("call", CPU, over="floor", at_most=1.5),
    *(Lead(name, 5) for name in ("sync", "older", "rows", "resource", "prompt")),
    *map(Lead, ("call-1", "call-1000", "deep", "unicode", "code", "large", "binary", "progress")),
    *map(Lead, ("dict", "dict-1000", "list-10", "list-5000", "in-process")),
    Lead("echo", 2),
    Lead("list", 30),
    Lead("ask", 4),
    Lead("ask-once", 1.5, None),  # No peer has single use.
    *(
        Lead(name, None, None, RATE, store)
        for name in ("ask-stores", "handles")
        for store in STORES
    ),
    Lead("stdio", 5, None, ROUND_TRIP),
    *map(Lead, ("stdio-32", "stdio-echo", "stdio-large")),
    *(Lead("start", 3, None, FIRST_REPLY, size) for size in stdio.SIZES),
    *(Lead("commands", metric=TO_EXIT, variant=verb) for verb in commands.SHARED),
    *(Lead("commands", None, None, TO_EXIT, verb) for verb in commands.OURS),
    *(
        Target("tenfold", metric, f"{kind} × 10", over=f"{kind} × 1", at_most=TENFOLD)
        for metric in (CPU, PEAK)
        for kind in tenfold.KINDS
    ),
    Target("context", CPU, "with Context", over="without", at_most=1.15),
    Target("middleware", CPU, "with middleware", over="without", at_most=1.05),
    Target("workers", CPU, "two workers", over="one worker", at_most=1.15),
    Target("shutdown", SIGNAL_TO_EXIT, at_most=6),
    Target("auth", CPU, "with a token", over="without", at_most=1.2),
    Target("auth", CPU, "with a token and scopes", over="without", at_most=1.2),
    Target("memory", IDLE_MEMORY, over="mcp", at_most=0.6),
    Target("memory", GROWTH, at_most=FLAT_MIB),
    Target("handshakes", GROWTH, at_most=FLAT_MIB),
    Target("listen", EACH, at_most=25.6),  # 25 KiB
    Target("held-answer", LATENCY, at_most=25),
    Target("held-memory", EACH, at_most=15),
    # "Does not poll": uvicorn's own timer wakes the floor ten times a second.
    Target("idle", WAKE_UPS, over="floor", at_most=1.2),
    *(
        Target("templates", FIND, f"{shape}, 1,000", over=f"{shape}, 10", at_most=3)
        for shape in ("x://partN/{id}", "x://{id}/partN")
    ),
    Lead("client-http", 5),
    Lead("client-stdio", 3),
    *(
        Target(
            "client-large",
            CPU,
            f"nonstick, {way}, 10 MB",
            f"nonstick, {way}, 1 MB",
            at_most=TENFOLD,
        )
        for way in ("JSON", "SSE", "stdio")
    ),
    Lead("task-rate", None, 3, RATE, "Redis"),
    Lead("task-get", None, 3, CPU, "Redis"),
    *(Target("task-start", CLAIM, f"nonstick, {store}", at_most=25) for store in STORES),
    *(Target("task-start", IDLE_CPU, f"nonstick, {store}", at_most=1) for store in STORES),
    *(
        Target("task-scale", metric, f"{store}, many", over=f"{store}, few", at_most=NO_SLOWER)
        for metric in (CLAIM, POLL)
        for store in STORES
    ),
    *(Target("task-resume", RESUME, f"nonstick, {store}", at_most=15) for store in STORES),
    Target("check", READING, "100,000 lines", at_most=10),
    Target("check", READING_CPU, "1,000,000 lines", over="100,000 lines", at_most=NO_SLOWER),
    *(Target("reload", SAVE_TO_LIVE, size, at_most=2) for size in console.SIZES),
    *(Target("console", LONGEST_FRAME, step, at_most=200) for step in console.STEPS),
]
