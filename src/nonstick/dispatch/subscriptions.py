"""`subscriptions/listen`: changes on any replica, for a client that listens on this one."""

import asyncio
import contextlib
import time
from collections.abc import Callable, Collection, Iterator
from functools import partial

import msgspec
from msgspec import Struct

from nonstick.calls.changes import LISTS, Changes, list_topic, resource_topic
from nonstick.calls.ledger import topic
from nonstick.calls.runner import Runner
from nonstick.dispatch.access import Access
from nonstick.dispatch.tasks import Tasks
from nonstick.protocol import capabilities
from nonstick.protocol.errors import (
    INTERNAL_ERROR,
    INVALID_PARAMS,
    OVERLOADED,
    McpError,
    StoreError,
)
from nonstick.protocol.messages import SUBSCRIPTION_ID, Json, Request
from nonstick.protocol.principals import Principal
from nonstick.stores.topics import Alarm, Callback, Subscription
lazy from nonstick.calls import tasks

# Task changes are announced; reading them again this often only covers a lost announcement.
TASK_BACKSTOP_SECONDS = 10.0
# What is watched stays in memory or in the store. Web servers allow URIs of this length too.
MAX_URI_LENGTH = 8192

Send = Callable[[str, Json], bool]


class _Filter(Struct, rename="camel"):
    tools_list_changed: bool | None = None
    prompts_list_changed: bool | None = None
    resources_list_changed: bool | None = None
    resource_subscriptions: list[str] | None = None
    task_ids: list[str] | None = None


class Listener:
    """One open stream. Its owner waits on `alarm`, and leaves once `ended` is set."""

    __slots__ = ("_runner", "_watches", "alarm", "ended", "overflowed", "send")

    def __init__(self, runner: Runner, send: Send) -> None:
        self._runner = runner
        self._watches: dict[str, Subscription] = {}
        self.send = send
        self.alarm = Alarm()
        self.ended = False
        self.overflowed = False

    def watch(self, name: str, callback: Callback) -> None:
        if name not in self._watches:
            self._watches[name] = self._runner.store.topics.subscribe(name, callback)

    def watch_list(self, kind: str) -> None:
        self.watch(
            list_topic(kind), lambda _: self.notify(f"notifications/{kind}/list_changed", {})
        )

    def watch_resource(self, uri: str) -> None:
        method = "notifications/resources/updated"
        self.watch(resource_topic(uri), lambda _: self.notify(method, {"uri": uri}))

    def unwatch_resource(self, uri: str) -> None:
        if watch := self._watches.pop(resource_topic(uri), None):
            watch.close()

    def notify(self, method: str, params: Json) -> None:
        if not self.ended and not self.send(method, params):
            # Ending the stream tells a slow reader to fetch again. Dropping a change would not.
            self.overflowed = True
            self.end()

    def end(self) -> None:
        self.ended = True
        self.alarm.ring()

    def close(self) -> None:
        for watch in self._watches.values():
            watch.close()


class Subscriptions:
    def __init__(self, runner: Runner, changes: Changes, tasks: Tasks, access: Access) -> None:
        self._access = access
        self._runner = runner
        self._changes = changes
        self._tasks = tasks
        self._listeners: set[Listener] = set()

    @contextlib.contextmanager
    def listener(self, send: Send, principal: Principal | None) -> Iterator[Listener]:
        """It ends when the token of its `principal` expires."""
        if len(self._listeners) >= (limit := self._runner.settings.max_listen_streams):
            reason = (
                f"This replica has its limit of {limit} listeners (NONSTICK_MAX_LISTEN_STREAMS)."
            )
            raise McpError(OVERLOADED, reason)
        listener = Listener(self._runner, send)
        listener.ended = self._runner.draining
        self._listeners.add(listener)
        expiry = None
        if principal is not None and principal.expires_at is not None:
            seconds = principal.expires_at - time.time()
            expiry = asyncio.get_running_loop().call_later(seconds, listener.end)
        try:
            yield listener
        finally:
            if expiry is not None:
                expiry.cancel()
            self._listeners.discard(listener)
            listener.close()

    def end_all(self) -> None:
        for listener in self._listeners:
            listener.end()

    async def listen(self, request: Request) -> Json:
        tag = {SUBSCRIPTION_ID: request.id}
        granted = await self._grant(request)

        def send(method: str, params: Json) -> bool:
            return request.channel.notify(method, {**params, "_meta": tag})

        with self.listener(send, request.principal) as listener:
            if granted:
                await self._runner.store.listen()
            # Nothing awaits from here to the acknowledgement, so it is first and misses nothing.
            for kind in LISTS:
                if f"{kind}ListChanged" in granted:
                    listener.watch_list(kind)
            for uri in granted.get("resourceSubscriptions", ()):
                listener.watch_resource(uri)
            send("notifications/subscriptions/acknowledged", {"notifications": granted})
            if "taskIds" in granted:
                await self._follow_tasks(request, listener, granted["taskIds"])
            while granted and not listener.ended:
                await listener.alarm.wait(None)
        if listener.overflowed:
            reason = "The client reads too slowly (NONSTICK_MAX_STREAM_BUFFER_BYTES). Listen again."
            raise McpError(INTERNAL_ERROR, reason)
        return {"_meta": tag}

    async def _grant(self, request: Request) -> Json:
        try:
            asked = msgspec.convert(request.params.notifications, _Filter)
        except msgspec.ValidationError as error:
            raise McpError(INVALID_PARAMS, f"Malformed `notifications`: {error}") from None
        uris = list(dict.fromkeys(asked.resource_subscriptions or ()))
        task_ids = list(dict.fromkeys(asked.task_ids or ()))
        self.check_size(uris + task_ids)
        if task_ids and not capabilities.declares(request.capabilities, "tasks"):
            raise capabilities.missing("tasks")
        granted: Json = {
            f"{kind}ListChanged": True
            for kind in LISTS
            if self._changes.lists_change and getattr(asked, f"{kind}_list_changed")
        }
        uris = await self._access.watchable(request, uris, request)
        if uris and self._changes.has_resources:
            granted["resourceSubscriptions"] = uris
        if self._tasks.targets and (
            known := [name for name in task_ids if await self._tasks.find(request, name)]
        ):
            granted["taskIds"] = known
        return granted

    def check_size(self, watched: Collection[str]) -> None:
        if any(len(name) > MAX_URI_LENGTH for name in watched):
            raise McpError(INVALID_PARAMS, f"A URI to watch has over {MAX_URI_LENGTH} characters.")
        if len(watched) > (limit := self._runner.settings.max_subscriptions):
            reason = f"A client can watch at most {limit} things (NONSTICK_MAX_SUBSCRIPTIONS)."
            raise McpError(INVALID_PARAMS, reason)

    async def _follow_tasks(self, request: Request, listener: Listener, ids: list[str]) -> None:
        """Send each task as it is now, and again when it changes, until all have ended."""
        shown: dict[str, Json | None] = dict.fromkeys(ids)
        changed: set[str] = set()

        def mark(task_id: str, _: bytes = b"") -> None:
            changed.add(task_id)
            listener.alarm.ring()

        for task_id in ids:
            listener.watch(topic(task_id), partial(mark, task_id))
        while shown and not listener.ended:
            due = [task_id for task_id in shown if not changed or task_id in changed]
            changed.clear()
            for task_id in due:
                try:
                    stored = await self._tasks.find(request, task_id)
                except StoreError:
                    break
                view = stored and tasks.view(task_id, stored.record, self._runner.settings)
                if view and view != shown[task_id]:
                    listener.notify("notifications/tasks", view)
                    shown[task_id] = view
                if stored is None or stored.record.outcome is not None:
                    del shown[task_id]
            if shown:
                await listener.alarm.wait(TASK_BACKSTOP_SECONDS)
