import asyncio
import signal
import socket

import pytest
import uvicorn

from nonstick import Server
from nonstick.transports.http import closing
from tests.support.wire import Wire
from tests.transports.http.stopping import WAYS, Stoppable, listen, status_of, until


@pytest.mark.parametrize("way", WAYS)
async def test_listeners_are_ended_and_a_running_call_is_answered(way, tmp_path):
    processes = 2 if way == "workers" else 1
    with Stoppable(way, tmp_path) as server:
        async with Wire(server.url) as wire:
            listener = await listen(wire)
            call = asyncio.create_task(wire.call("wait", {"name": "a"}))
            await until(lambda: len(server.events) == processes + 1)
            server.signal(signal.SIGTERM)
            assert "result" in await listener
            server.signal(signal.SIGTERM)  # As from a supervisor that signals the whole group.
            if way == "mounted":
                refused = await wire.call("wait", {"name": "b"})
                assert (refused.status, refused.headers["Retry-After"]) == (503, "1")
            else:  # New connections are refused, and not left waiting.
                await until(lambda: not server.is_ready())
            server.release("a")
            assert (await call).text == "a"
        # Uvicorn's own command ends by raising the signal again.
        assert await server.exit_status() == (0 if way in ("run", "workers") else -signal.SIGTERM)
    assert sorted(server.events) == ["entered"] * processes + ["left"] * processes + ["waiting a"]


@pytest.mark.load
async def test_a_thousand_listeners_and_the_last_requests(tmp_path):
    resource = pytest.importorskip("resource")
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, 4096), hard))
    with Stoppable("run", tmp_path, NONSTICK_LAME_DUCK_SECONDS=2) as server:
        async with Wire(server.url) as wire:
            listeners = await asyncio.gather(*(listen(wire) for _ in range(1000)))
            ready = server.url.replace("/mcp", "/readyz")
            assert await status_of(wire, ready) == 200
            call = asyncio.create_task(wire.call("wait", {"name": "a"}))
            await until(lambda: "waiting a" in server.events)
            server.signal(signal.SIGTERM)
            await listeners[0]
            assert await status_of(wire, ready) in (503, None)
            assert all("result" in last for last in await asyncio.gather(*listeners))
            server.release("a")
            assert (await call).text == "a"
        assert await server.exit_status() == 0


async def test_connections_that_wait_to_be_accepted_are_served():
    config = uvicorn.Config(Server("desk"), port=0, http=closing.Protocol, log_config=None)
    config.load()
    http = closing.Server(config)
    http.lifespan = config.lifespan_class(config)
    await http.startup()
    # The loop does not turn between these connections and the closing of the listener.
    address = http.servers[0].sockets[0].getsockname()
    waiting = [socket.create_connection(address, 30) for _ in range(20)]
    for connection in waiting:
        connection.sendall(b"GET /healthz HTTP/1.1\r\nHost: localhost\r\n\r\n")
    await http.shutdown()
    for connection in waiting:
        with connection:
            assert connection.recv(1000).startswith(b"HTTP/1.1 200")


@pytest.mark.parametrize("way", ["run", "workers"])
async def test_a_lifespan_that_fails_stops_the_command(way, tmp_path):
    server = Stoppable(way, tmp_path, BROKEN=1)
    server.launch()
    try:
        assert await asyncio.to_thread(server.process.wait, 60) != 0
    finally:
        server.__exit__()
    assert "no database" in server.log
