"""Uvicorn, changed to stop listening without dropping a request that is already on its way.

A proxy cannot tell a dropped request from one that has run, so it cannot send it elsewhere. Only a
refused connection is safe for it.
"""

import asyncio
import contextlib
import socket
import sys
from functools import cached_property
from typing import Any, cast

import uvicorn
from uvicorn.config import STARTUP_FAILURE
from uvicorn.supervisors import multiprocess

from nonstick.transports.http.batched_writes import BatchingProtocol
from nonstick.transports.http.bodies import BodyProtocol
from nonstick.transports.http.heads import HeadProtocol

# How long an idle connection is kept for a request that may be about to arrive on it.
LAST_REQUEST_SECONDS = 0.5


class Protocol(BatchingProtocol, BodyProtocol, HeadProtocol):
    def shutdown(self) -> None:
        self.retire(LAST_REQUEST_SECONDS)
        self.loop.call_later(LAST_REQUEST_SECONDS, super().shutdown)


class Server(uvicorn.Server):
    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        self.servers.append(cast(Any, _Backlog(self)))
        await super().shutdown(sockets)


class _Backlog:
    """The connections that the system has taken, and would reset when the listener closes."""

    def __init__(self, server: uvicorn.Server) -> None:
        self._server = server
        self._listeners = [each.dup() for listener in server.servers for each in listener.sockets]

    def close(self) -> None:
        waiting = []
        for listener in self._listeners:
            with listener, contextlib.suppress(OSError):  # There are no more.
                listener.setblocking(False)
                while True:
                    waiting.append(listener.accept()[0])
        tasks = self._server.server_state.tasks
        for connection in waiting:
            tasks.add(task := asyncio.create_task(self._serve(connection)))
            task.add_done_callback(tasks.discard)

    async def _serve(self, connection: socket.socket) -> None:
        server = self._server
        protocol = Protocol(server.config, server.server_state, server.lifespan.state)
        await asyncio.get_running_loop().connect_accepted_socket(lambda: protocol, connection)
        protocol.shutdown()

    async def wait_closed(self) -> None:
        """Uvicorn waits for the connections itself."""


class _Worker(multiprocess.Process):
    @cached_property
    def server(self) -> uvicorn.Server:
        return Server(self.config)


class Supervisor(multiprocess.Multiprocess):
    def __init__(self, config: uvicorn.Config, sockets: list[socket.socket]) -> None:
        super().__init__(config, sockets)
        # Uvicorn names this class wherever it starts, replaces or adds a worker, and has no hook.
        multiprocess.Process = _Worker  # type: ignore[misc]

    def terminate_all(self) -> None:
        # Left open, it would take connections throughout the drain that no worker will serve.
        for listener in self.sockets:
            listener.close()
        super().terminate_all()


def run(config: uvicorn.Config) -> None:
    with contextlib.suppress(KeyboardInterrupt):
        if config.workers == 1:
            Server(config).run()
            return
        supervisor = Supervisor(config, [config.bind_socket()])
        supervisor.run()
        if any(process.exitcode == STARTUP_FAILURE for process in supervisor.processes):
            sys.exit(STARTUP_FAILURE)
