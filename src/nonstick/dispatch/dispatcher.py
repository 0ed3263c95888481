"""Routes each request to its feature, and stamps what every result must carry."""

import contextlib
from collections.abc import Awaitable
from typing import Any

from msgspec import Raw

from nonstick import telemetry
from nonstick.calls.call import Call
from nonstick.calls.changes import Changes
from nonstick.calls.rounds import Rounds
from nonstick.calls.runner import Runner
from nonstick.dispatch import apps
from nonstick.dispatch.access import Access
from nonstick.dispatch.completion import Completion
from nonstick.dispatch.extensions import Extension, Method
from nonstick.dispatch.listing import Cache
from nonstick.dispatch.middleware import Middleware, Result, chain, copy_of, refusal
from nonstick.dispatch.prompts import Prompt, Prompts
from nonstick.dispatch.resources import Resource, Resources
from nonstick.dispatch.subscriptions import Subscriptions
from nonstick.dispatch.tasks import Tasks
from nonstick.dispatch.tools import Tool, Tools
from nonstick.dispatch.views import Views
from nonstick.protocol.errors import METHOD_NOT_FOUND, DefinitionError, McpError, ToolError, quote
from nonstick.protocol.messages import SERVER_INFO, Json, Request, encode, without_none
from nonstick.protocol.revisions import OLDER_ONLY, SUPPORTED
from nonstick.settings import Settings
from nonstick.stores.store import Store
lazy from nonstick.dispatch.observing import RequestLog, Tracing
lazy from nonstick.functions.resource_bodies import Contents


class Dispatcher:
    def __init__(
        self,
        identity: Json,
        instructions: str | None,
        store: Store,
        settings: Settings,
        cache: Cache,
        list_changed: bool,
    ) -> None:
        self.settings = settings
        self.store = store
        self.lifespan_context: Any = None
        self.changes = Changes(store, list_changed)
        self.runner = Runner(store, settings, self)
        self.rounds = Rounds(identity["name"], self.runner)
        self.tasks = Tasks(self.runner)
        self.prompts = Prompts(self.rounds, settings, cache)
        self.resources = Resources(self.rounds, settings, cache)
        self.views = Views(identity["name"], self.resources)
        self.tools = Tools(self.rounds, self.tasks, self.views, settings, cache)
        self.completion = Completion(self.rounds, self.prompts, self.resources)
        self.access = Access(self)
        self.subscriptions = Subscriptions(self.runner, self.changes, self.tasks, self.access)
        self._identity = {SERVER_INFO: identity}
        self._encoded_identity = Raw(encode(self._identity))
        self._about = {**without_none(instructions=instructions), **cache.hints()}
        self.extensions: dict[str, Extension] = {}
        self._request_log = RequestLog(identity) if settings.log_requests else None
        self.guards: list[Middleware] = []
        """The server's own checks, which come before the author's middleware."""
        self.middleware: list[Middleware] = []
        self.mounted_middleware: list[Middleware] = []
        self.refresh()

    def refresh(self) -> None:
        """Offer, and advertise, only what can happen with what is now registered."""
        changing = self.changes.lists_change
        lists = {"listChanged": True} if changing else {}
        # A view that came with its tool can be read, but nothing ever announces an update to it.
        authors_own = any(each not in self.views.owners for each in self.resources.listing)
        self.changes.has_resources = changing or bool(authors_own or self.resources.templates)
        self.capabilities: Json = {"tools": lists, "logging": {}}
        methods: dict[str, Method] = {
            "server/discover": self.discover,
            "subscriptions/listen": self.subscriptions.listen,
            "tools/list": self.tools.listing.list,
            "tools/call": self.tools.call,
        }
        if changing or self.prompts.listing:
            self.capabilities["prompts"] = lists
            methods["prompts/list"] = self.prompts.listing.list
            methods["prompts/get"] = self.prompts.get
        if self.changes.has_resources or self.views.owners:
            updates = {"subscribe": True} if self.changes.has_resources else {}
            self.capabilities["resources"] = {**lists, **updates}
            methods["resources/list"] = self.resources.listing.list
            methods["resources/templates/list"] = self.resources.templates.list
            methods["resources/read"] = self.resources.read
        if self.completion.is_offered:
            self.capabilities["completions"] = {}
            methods["completion/complete"] = self.completion.complete
        tasks = [self.tasks.extension] if self.tasks.targets else []
        views = [apps.EXTENSION] if self.views else []
        for extension in [*tasks, *views, *self.extensions.values()]:
            self.capabilities.setdefault("extensions", {})[extension.id] = extension.settings
            methods = {**extension.methods, **methods}
        self._methods = methods
        self.access.refresh()
        self._compose()

    def _compose(self) -> None:
        observers: list[Middleware] = [Tracing(self)] if telemetry.is_on() else []
        if self._request_log is not None:
            observers.append(self._request_log)
        authors = [*self.middleware, *self.mounted_middleware]
        if authors and self.access.is_used:
            authors = [self.access.remember, *authors, self.access.recheck]
        self._layers = [*observers, *self.guards, *authors]
        self._chain = chain(self._layers, self._route) if self._layers else None

    def extend(self, extension: Extension) -> None:
        if extension.id in self.extensions:
            raise DefinitionError(f"The server already has the extension {quote(extension.id)}")
        if taken := self._methods.keys() & extension.methods.keys():
            raise DefinitionError(f"The server already has the method {quote(min(taken))}")
        self.extensions[extension.id] = extension

    def knows(self, method: str) -> bool:
        return method in self._methods or method in OLDER_ONLY

    def subject(self, request: Request) -> Tool | Prompt | Resource | None:
        """What a request calls, reads or completes, if the server has it."""
        method, name = request.method, request.name
        if method == "completion/complete" and isinstance(ref := request.params.ref, dict):
            is_prompt = ref.get("type") == "ref/prompt"
            method, name = (
                ("prompts/get", ref.get("name")) if is_prompt else (method, ref.get("uri"))
            )
        if not isinstance(name, str):
            return None
        if method in ("tools/call", "prompts/get"):
            return (self.tools if method == "tools/call" else self.prompts).listing.items.get(name)
        if method == "completion/complete" and name in self.resources.templates.items:
            return self.resources.templates.items[name]
        if method.startswith(("resources/", "completion/")):
            with contextlib.suppress(ToolError):
                return self.resources.find(name)[0]
        return None

    async def handle(self, request: Request, through: Method | None = None) -> Json:
        if (through := through or self._chain) is None:
            result = await self._method(request)(request)
        else:
            try:
                # A copy, as middleware may answer many requests from one cached result.
                result = copy_of(await through(request))
            except ToolError as error:
                result = refusal(request, error, self.settings.max_error_bytes)
        if "resultType" not in result:
            result["resultType"] = "complete"
        own = result.get("_meta")
        result["_meta"] = self._encoded_identity if own is None else {**own, **self._identity}
        return result

    def handle_with(self, method: Method, request: Request) -> Awaitable[Json]:
        """For a method that a transport has itself, so that middleware sees it too."""
        return self.handle(request, chain(self._layers, method))

    def _method(self, request: Request) -> Method:
        if (method := self._methods.get(request.method)) is None:
            raise McpError(METHOD_NOT_FOUND, f"Unknown method: {quote(request.method)}")
        return method

    async def _route(self, request: Request) -> Json:
        return Result(await self._method(request)(request))

    async def discover(self, _: Request) -> Json:
        return {"supportedVersions": SUPPORTED, "capabilities": self.capabilities, **self._about}

    async def read_resource(self, call: Call, uri: str) -> list[Contents]:
        await self.access.check_read(call.request, uri)
        return await self.resources.read_within(call, uri)
