"""`SyncClient`: a `Client` on an event loop in another thread."""

import asyncio
import functools
import os
import threading
from collections.abc import Callable, Coroutine
from typing import Any, Concatenate, Self

from nonstick import loops
from nonstick.client.client import Client
from nonstick.client.inbox import Change
from nonstick.client.listening import Subscription
from nonstick.client.targets import Target
from nonstick.protocol.messages import Json
from nonstick.protocol.replies import Implementation

_starting = threading.Lock()


@functools.cache
def _loop_of(pid: int) -> tuple[asyncio.AbstractEventLoop, threading.Thread]:
    """One for all clients, since a server in this process can be on only one."""
    loop = loops.new_event_loop()
    thread = threading.Thread(target=loop.run_forever, name="nonstick-client", daemon=True)
    thread.start()
    return loop, thread


def _run[T](job: Coroutine[Any, Any, T]) -> T:
    with _starting:
        loop, thread = _loop_of(os.getpid())
    if thread is threading.current_thread():
        job.close()
        raise RuntimeError("A SyncClient cannot be used from a progress, log or async handler")
    future = asyncio.run_coroutine_threadsafe(job, loop)
    try:
        return future.result()
    except BaseException:
        future.cancel()  # Ctrl-C cancels the request.
        raise


def _blocking[**P, T](
    method: Callable[Concatenate[Client, P], Coroutine[Any, Any, T]],
) -> Callable[Concatenate[SyncClient, P], T]:
    @functools.wraps(method)
    def call(self: SyncClient, /, *args: P.args, **kwargs: P.kwargs) -> T:
        return _run(method(self._client, *args, **kwargs))

    return call


def _arguments_of[**P](
    make: Callable[P, Client],
) -> Callable[[Callable[..., None]], Callable[Concatenate[SyncClient, P], None]]:
    """Gives an `__init__` the parameters of `make`, for type checkers and editors."""
    return lambda init: init


def _subscribing[**P](
    method: Callable[Concatenate[Client, P], Subscription],
) -> Callable[Concatenate[SyncClient, P], SyncSubscription]:
    @functools.wraps(method)
    def call(self: SyncClient, /, *args: P.args, **kwargs: P.kwargs) -> SyncSubscription:
        return SyncSubscription(method(self._client, *args, **kwargs))

    return call


class SyncClient:
    """Takes what `Client` takes, and has its methods, without `await`. Threads may share it."""

    protocol_version: str | None
    server_info: Implementation | None
    server_capabilities: Json
    instructions: str | None

    @_arguments_of(Client)
    def __init__(self, target: Target, **options: Any) -> None:
        self._client = Client(target, **options)

    connect = _blocking(Client.connect)
    close = _blocking(Client.close)
    ping = _blocking(Client.ping)
    request = _blocking(Client.request)
    list_tools = _blocking(Client.list_tools)
    list_prompts = _blocking(Client.list_prompts)
    list_resources = _blocking(Client.list_resources)
    list_resource_templates = _blocking(Client.list_resource_templates)
    call_tool = _blocking(Client.call_tool)
    read_resource = _blocking(Client.read_resource)
    get_prompt = _blocking(Client.get_prompt)
    complete = _blocking(Client.complete)
    begin_call = _blocking(Client.begin_call)
    continue_call = _blocking(Client.continue_call)
    start_task = _blocking(Client.start_task)
    get_task = _blocking(Client.get_task)
    wait_task = _blocking(Client.wait_task)
    answer_task = _blocking(Client.answer_task)
    cancel_task = _blocking(Client.cancel_task)
    listen = _subscribing(Client.listen)

    def __getattr__(self, name: str) -> Any:
        """What the server said of itself."""
        if name.startswith("_"):
            raise AttributeError(name)
        return getattr(self._client, name)

    def __enter__(self) -> Self:
        _run(self._client.__aenter__())
        return self

    def __exit__(self, *_: object) -> None:
        _run(self._client.__aexit__())


class SyncSubscription:
    def __init__(self, subscription: Subscription) -> None:
        self._subscription = subscription

    @property
    def granted(self) -> dict[str, Any]:
        return self._subscription.granted

    def __enter__(self) -> Self:
        _run(self._subscription.__aenter__())
        return self

    def __exit__(self, *_: object) -> None:
        _run(self._subscription.__aexit__())

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Change:
        try:
            return _run(self._subscription.__anext__())
        except StopAsyncIteration:
            raise StopIteration from None
