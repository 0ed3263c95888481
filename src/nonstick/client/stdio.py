"""A server in a child process, a message to a line."""

import asyncio
import atexit
import codecs
import contextlib
import io
import os
import re
import shutil
import signal
import subprocess
import sys
from collections.abc import Mapping, Sequence
from typing import TextIO, cast

from nonstick.client.channel import Channel
from nonstick.client.errors import ClientError, ConnectionFailed, ReplyTooLarge
from nonstick.client.transport import MAX_REPLY_BYTES, Receiver

# The time that a server gets to exit after its input ends, and again after SIGTERM.
EXIT_SECONDS = 2.0
# After it has exited, the time for its last output to be read.
LAST_OUTPUT_SECONDS = 0.5
_QUOTED_STDERR = 1000

# What a program needs to run. The rest of the environment may hold secrets that are not its own.
_INHERITED = re.compile(
    "HOME|LOGNAME|PATH|SHELL|TERM|USER|LANG|LC_.*|TZ|TMPDIR|XDG_.*|PYTHONPATH|VIRTUAL_ENV"
    "|APPDATA|LOCALAPPDATA|HOMEDRIVE|HOMEPATH|PATHEXT|COMSPEC|PROGRAMFILES|SYSTEMDRIVE|SYSTEMROOT"
    "|PROCESSOR_ARCHITECTURE|TEMP|TMP|USERNAME|USERPROFILE"
)


class StdioTransport(Channel):
    def __init__(
        self,
        command: Sequence[str | os.PathLike[str]],
        *,
        env: Mapping[str, str] | None = None,
        cwd: str | os.PathLike[str] | None = None,
        stderr: TextIO | None = None,
        max_reply_bytes: int = MAX_REPLY_BYTES,
    ) -> None:
        super().__init__()
        self.command = [os.fspath(word) for word in command]
        self.stderr = stderr
        self.max_reply_bytes = max_reply_bytes
        self._env = env or {}
        self._cwd = cwd
        self._child: _Child | None = None

    async def open(self, receiver: Receiver) -> None:
        await self.close()
        self._receiver = receiver
        env = {name: value for name, value in os.environ.items() if _INHERITED.fullmatch(name)}
        env.update(self._env)
        program, *arguments = self.command
        if not os.path.dirname(program):
            # Windows would not find `npx.cmd` by itself.
            program = shutil.which(program, path=env.get("PATH")) or program
        child = _Child(self)
        try:
            await asyncio.get_running_loop().subprocess_exec(
                lambda: child, program, *arguments, env=env, cwd=self._cwd, start_new_session=True
            )
        except OSError as error:
            raise ConnectionFailed(f"Cannot start `{program}`: {error}", sent=False) from None
        self._child = child
        self._write = None if child.gone.done() else child.write

    async def close(self) -> None:
        self._write = None
        if self._child is not None:
            await self._child.stop()
            self._child = None


class _Child(asyncio.SubprocessProtocol):
    """It leads a process group, so that what it starts ends with it."""

    def __init__(self, owner: StdioTransport) -> None:
        self._owner = owner
        self._loop = asyncio.get_running_loop()
        self._pieces: list[bytes] = []
        self._size = 0
        self._decode_stderr = codecs.getincrementaldecoder("utf-8")("replace").decode
        self._last_words = ""
        self._failure: ClientError | None = None
        self._exited = False
        self._parent = os.getpid()
        self.gone: asyncio.Future[None] = self._loop.create_future()

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._process = cast(asyncio.SubprocessTransport, transport)
        self._stdin = cast(asyncio.WriteTransport, self._process.get_pipe_transport(0))
        atexit.register(self._end_group)

    def write(self, message: bytes) -> None:
        if not self._stdin.is_closing():
            self._stdin.write(message + b"\n")

    def pipe_data_received(self, fd: int, data: bytes) -> None:
        if fd == 2:
            text = self._decode_stderr(data)
            self._last_words = (self._last_words + text)[-_QUOTED_STDERR:]
            with contextlib.suppress(OSError, ValueError):  # Nobody is reading.
                print(text, end="", file=self._owner.stderr or sys.stderr, flush=True)
        elif self._failure is None:
            self._take_output(data)

    def _take_output(self, data: bytes) -> None:
        # Unlike `split`, this does not look at the bytes one at a time.
        for piece in io.BytesIO(data):
            self._pieces.append(piece)
            self._size += len(piece)
            if self._size - piece.endswith(b"\n") > self._owner.max_reply_bytes:
                # There is no telling whose reply this is, or whether it will ever end.
                self._failure = ReplyTooLarge.over(self._owner.max_reply_bytes)
                return self._end_group()
            if piece.endswith(b"\n"):
                line, self._pieces, self._size = b"".join(self._pieces), [], 0
                if not line.isspace():
                    self._owner.deliver(line)
        return None

    def pipe_connection_lost(self, fd: int, exc: Exception | None) -> None:
        if fd == 1:
            self._loop.call_later(EXIT_SECONDS, self._end_group)

    def process_exited(self) -> None:
        self._end_group()
        self._exited = True
        atexit.unregister(self._end_group)
        # A process that has left the group may be holding the pipes open.
        self._loop.call_later(LAST_OUTPUT_SECONDS, self.connection_lost, None)

    def connection_lost(self, exc: Exception | None) -> None:
        if self.gone.done():
            return
        self._process.close()
        self.gone.set_result(None)
        name, status = self._owner.command[0], self._process.get_returncode()
        said = f" Its last output:\n{self._last_words.strip()}" if self._last_words else ""
        exited = ConnectionFailed(f"The server (`{name}`) exited with status {status}.{said}")
        self._owner.lose(self._failure or exited)

    async def stop(self) -> None:
        try:
            self._stdin.close()
            for force in (False, True):
                await asyncio.wait([self.gone], timeout=EXIT_SECONDS)
                self._end_group(force)
            await asyncio.wait([self.gone], timeout=EXIT_SECONDS)
        finally:
            self._end_group()

    def _end_group(self, force: bool = True) -> None:
        # Once it has exited its id may be another's, and a fork's exit must not end it.
        if self._exited or os.getpid() != self._parent:
            return
        pid = self._process.get_pid()
        with contextlib.suppress(OSError):
            if sys.platform == "win32":
                subprocess.run(["taskkill", "/T", "/F", "/PID", str(pid)], capture_output=True)
            else:
                os.killpg(pid, signal.SIGKILL if force else signal.SIGTERM)
