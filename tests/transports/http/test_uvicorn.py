"""Where `nonstick run` departs from what uvicorn does by itself."""

import asyncio
import contextlib
import json
import signal
import socket
from multiprocessing.process import BaseProcess
from urllib.parse import urlsplit

import pytest
import uvicorn
from uvicorn.supervisors import multiprocess

from nonstick import Server
from nonstick.transports.http import closing, heads
from tests.support.serving import serving
from tests.support.wire import Wire
from tests.transports.http.stopping import Stoppable

PING = b'{"jsonrpc":"2.0","id":%d,"method":"ping"}'
OFFER = (
    b"POST /mcp HTTP/1.1\r\nHost: localhost\r\nUpgrade: h2c\r\nHTTP2-Settings: AAMAAABk\r\n"
    b"Connection: Upgrade, HTTP2-Settings"
)


@contextlib.asynccontextmanager
async def connected(**options):
    async with serving(Server("desk"), http=closing.Protocol, **options) as wire:
        reader, writer = await asyncio.open_connection("127.0.0.1", urlsplit(wire.urls[0]).port)
        with contextlib.closing(writer):
            async with asyncio.timeout(30):
                yield reader, writer


async def replies_to(*packets):
    async with connected() as (reader, writer):
        for packet in packets:
            writer.write(packet)
            await asyncio.sleep(0.005)
        return (await reader.read()).split(b"HTTP/1.1 ")[1:]


@pytest.mark.parametrize("in_pieces", [False, True])
async def test_a_request_that_offers_http_2_keeps_its_body(in_pieces):
    size = len(PING % 1)
    packets = [
        OFFER + b"\r\nContent-Length: %d\r\n\r\n" % size,
        PING % 1,
        OFFER + b", close\r\nTransfer-Encoding: chunked\r\n\r\n",
        b"%x\r\n%b\r\n0\r\n\r\n" % (size, PING % 2),
    ]
    replies = await replies_to(*packets if in_pieces else [b"".join(packets)])
    bodies = [json.loads(reply.partition(b"\r\n\r\n")[2]) for reply in replies]
    assert bodies == [{"jsonrpc": "2.0", "id": id, "result": {}} for id in (1, 2)]


@pytest.mark.parametrize("line", [b"CONNECT / HTTP/1.1", b"not HTTP"])
async def test_what_is_no_request_for_us_is_refused(line):
    [reply] = await replies_to(line + b"\r\nHost: localhost\r\n\r\n")
    assert reply.startswith(b"400")


async def test_the_number_of_workers_that_a_host_suggests_is_not_taken_up(tmp_path):
    with Stoppable("run", tmp_path, WEB_CONCURRENCY=2) as server:
        async with Wire(server.url) as wire:
            assert (await wire.call("asked", {"word": "one"})).text == "one"
        assert server.events == ["entered", "answered one"]


def test_a_worker_that_is_added_later_closes_as_the_first_ones_do(monkeypatch):
    monkeypatch.setattr(multiprocess, "Process", multiprocess.Process)  # To have it put back.
    monkeypatch.setattr(signal, "signal", lambda *_: None)
    monkeypatch.setattr(BaseProcess, "start", lambda _: None)
    with socket.socket() as listener:
        supervisor = closing.Supervisor(uvicorn.Config("desk:server", log_config=None), [listener])
        supervisor.init_processes()
        supervisor.handle_ttin()
    assert [type(worker.server) for worker in supervisor.processes] == [closing.Server] * 2


@pytest.mark.parametrize("start", [b"GET /", b"GET / HTTP/1.1\r\nX-Long: "])
async def test_a_head_that_never_ends_is_refused(start, monkeypatch):
    monkeypatch.setattr(heads, "MAX_HEAD_BYTES", 1000)
    async with connected() as (reader, writer):
        writer.write(start)
        reply = asyncio.create_task(reader.readline())
        while not reply.done():
            writer.write(b"a" * 600)
            await asyncio.wait([reply], timeout=0.02)
        assert reply.result().startswith(b"HTTP/1.1 400")


async def test_each_head_is_counted_by_itself(monkeypatch):
    monkeypatch.setattr(heads, "MAX_HEAD_BYTES", 1000)
    pieces = [
        b"GET /healthz HTTP/1.1\r\n",
        b"X-Long: %b\r\n" % (b"a" * 600),
        b"Host: localhost\r\n",
    ]
    replies = await replies_to(*pieces, b"\r\n", *pieces, b"Connection: close\r\n\r\n")
    assert [reply[:3] for reply in replies] == [b"200", b"200"]


@pytest.mark.parametrize("drip", [b"", b"a"])
async def test_a_connection_that_completes_no_head_is_closed(drip):
    async with connected(timeout_keep_alive=0.1) as (reader, writer):
        writer.write(b"GET /" * len(drip))
        closed = asyncio.create_task(reader.read())
        while not closed.done():
            writer.write(drip)
            await asyncio.wait([closed], timeout=0.02)
        with contextlib.suppress(ConnectionError):  # A reset, if the last byte was not read.
            assert closed.result() == b""


async def test_a_body_in_many_pieces_arrives_whole():
    head = b"POST /mcp HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\n"
    chunks = [b"1\r\n%c\r\n" % byte for byte in PING % 7]
    first = head + b"Transfer-Encoding: chunked\r\n\r\n" + chunks[0]
    [reply] = await replies_to(first, b"".join(chunks[1:9]), b"".join(chunks[9:]) + b"0\r\n\r\n")
    assert json.loads(reply.partition(b"\r\n\r\n")[2]) == {"jsonrpc": "2.0", "id": 7, "result": {}}
