"""`Server`: the decorators and methods that authors use."""

import contextlib
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any, Literal, TypeForm, Unpack, overload

from nonstick import loops
from nonstick.dispatch.dispatcher import Dispatcher
from nonstick.dispatch.extensions import Extension
from nonstick.dispatch.listing import Cache, Icons, describe
from nonstick.dispatch.middleware import Middleware
from nonstick.dispatch.prompts import Prompt, PromptOptions
from nonstick.dispatch.resources import Resource, ResourceOptions
from nonstick.dispatch.rules import Rule
from nonstick.dispatch.tools import Tool, ToolOptions
from nonstick.parts import Lifespan, Parts, enter_lifespan
from nonstick.protocol.errors import DefinitionError
from nonstick.protocol.principals import Principal
from nonstick.settings import Settings
from nonstick.stores.store import Store
from nonstick.transports.http.types import App, Receive, Scope, Send
lazy from nonstick.auth import Auth
lazy from nonstick.calls.handles import Handles
lazy from nonstick.dispatch.files import Folder, guess_type, read_file
lazy from nonstick.functions.resource_bodies import Contents
lazy from nonstick.transports import stdio
lazy from nonstick.transports.http.beside import Beside
lazy from nonstick.transports.http.serve import serve
lazy from nonstick.transports.in_process import SignedIn, Write
lazy from nonstick.transports.pipes import claim_pipes


class Server:
    """An MCP server. It is an ASGI app, and `run()` serves it over stdio."""

    def __init__(
        self,
        name: str,
        *,
        version: str = "0.0.0",
        instructions: str | None = None,
        title: str | None = None,
        icons: Icons | None = None,
        lifespan: Lifespan | None = None,
        store: str | None = None,
        auth: Auth | None = None,
        cache: Cache | None = None,
        list_changed: bool = False,
        middleware: Iterable[Middleware] = (),
        settings: Settings | Mapping[str, Any] | None = None,
    ) -> None:
        if not isinstance(name, str) or not name.strip():
            raise DefinitionError("A server needs a name")
        self.name = name
        self.settings = settings if isinstance(settings, Settings) else Settings(**settings or {})
        identity = describe(name, None, name=name, version=str(version), title=title, icons=icons)
        state = Store(store, name, self.settings)
        self._dispatcher = Dispatcher(
            identity, instructions, state, self.settings, cache or Cache(), list_changed
        )
        self.parts = Parts(
            name, self._dispatcher, lifespan and partial(enter_lifespan, lifespan, self), auth
        )
        """The way in for Nonstick's own commands and test kit. It may change in any release."""
        for layer in middleware:
            self.add_middleware(layer)

    # Tools

    @overload
    def tool[F: Callable[..., Any]](
        self, fn: F, /, *, name: str | None = None, **options: Unpack[ToolOptions]
    ) -> F: ...
    @overload
    def tool[F: Callable[..., Any]](
        self, fn: str | None = None, /, *, name: str | None = None, **options: Unpack[ToolOptions]
    ) -> Callable[[F], F]: ...
    def tool(self, fn: Any = None, /, *, name: str | None = None, **options: Any) -> Any:
        """Make a function a tool. The function itself is returned unchanged."""
        return _decorator(self.add_tool, fn, name, options)

    def add_tool(
        self, fn: Callable[..., Any], name: str | None = None, **options: Unpack[ToolOptions]
    ) -> None:
        _check_options("tool", options, ToolOptions)
        tool = Tool(fn, name, self.settings, **options)
        if tool.ui and self.parts.lifecycle.loop is not None:
            self._dispatcher.views.require(tool.name, tool.ui)
        self._dispatcher.tools.add(tool)
        self.parts.changed()

    def remove_tool(self, name: str) -> None:
        self._dispatcher.tools.remove(name)
        self.parts.changed()

    # Prompts

    @overload
    def prompt[F: Callable[..., Any]](
        self, fn: F, /, *, name: str | None = None, **options: Unpack[PromptOptions]
    ) -> F: ...
    @overload
    def prompt[F: Callable[..., Any]](
        self, fn: str | None = None, /, *, name: str | None = None, **options: Unpack[PromptOptions]
    ) -> Callable[[F], F]: ...
    def prompt(self, fn: Any = None, /, *, name: str | None = None, **options: Any) -> Any:
        return _decorator(self.add_prompt, fn, name, options)

    def add_prompt(
        self, fn: Callable[..., Any], name: str | None = None, **options: Unpack[PromptOptions]
    ) -> None:
        _check_options("prompt", options, PromptOptions)
        self._dispatcher.prompts.add(Prompt(fn, name, self.settings, **options))
        self.parts.changed()

    def remove_prompt(self, name: str) -> None:
        self._dispatcher.prompts.listing.remove(name)
        self.parts.changed()

    @overload
    def completion[F: Callable[..., Any]](self, fn: F, /) -> F: ...
    @overload
    def completion[F: Callable[..., Any]](self, /) -> Callable[[F], F]: ...
    def completion(self, fn: Any = None, /) -> Any:
        """Suggest values for arguments: `fn(ref, argument, context)` returns a list of them."""
        if fn is None:
            return self.completion
        self._dispatcher.completion.set(fn)
        self.parts.changed()
        return fn

    # Resources

    def resource[F: Callable[..., Any]](
        self, uri: str, **options: Unpack[ResourceOptions]
    ) -> Callable[[F], F]:
        """Serve a function's result at a URI, or at those of a template such as "x://{id}"."""
        if callable(uri):
            raise DefinitionError('A resource needs a URI: @server.resource("x://name")')

        def register(fn: F) -> F:
            self.add_resource(fn, uri, **options)
            return fn

        return register

    def add_resource(
        self, fn: Callable[..., Any], uri: str, **options: Unpack[ResourceOptions]
    ) -> None:
        _check_options("resource", options, ResourceOptions)
        self._dispatcher.resources.add(Resource(fn, uri, **options))
        self.parts.changed()

    def add_file(
        self, path: str | PathLike[str], uri: str, **options: Unpack[ResourceOptions]
    ) -> None:
        """Serve a file, as it is at each read."""
        file = Path(path).expanduser().absolute()
        given = options.get("mime_type")

        def read() -> Contents | None:
            found = read_file(file, self.settings.max_body_bytes)
            return found and Contents(found.content, given or found.mime_type)

        usual: ResourceOptions = {"name": file.name, "mime_type": guess_type(file)}
        self.add_resource(read, uri, **usual | options)

    def add_folder(
        self, path: str | PathLike[str], uri: str, **options: Unpack[ResourceOptions]
    ) -> None:
        """Serve the files below a folder at `uri/…`, and the list of them at `uri`."""
        folder = Folder(uri, Path(path), self.settings.max_body_bytes)
        options = {"name": Path(path).resolve().name, **options}
        self.add_resource(folder.index, uri, **options | {"mime_type": "application/json"})
        self.add_resource(folder.read, folder.prefix + "{+path}", **options)

    def remove_resource(self, uri: str) -> None:
        self._dispatcher.resources.remove(uri)
        self.parts.changed()

    # Shared state

    def handles[T](self, kind: str, type: TypeForm[T], *, ttl: float = 3600) -> Handles[T]:
        """State that tools pass to one another by an id, on any replica."""
        return Handles(kind, type, ttl, self.parts.store, self._dispatcher.settings.max_handles)

    async def notify_resource_updated(self, uri: str) -> None:
        await self._dispatcher.changes.resource_updated(uri)

    async def notify_tools_changed(self) -> None:
        await self._dispatcher.changes.list_changed("tools")

    async def notify_prompts_changed(self) -> None:
        await self._dispatcher.changes.list_changed("prompts")

    async def notify_resources_changed(self) -> None:
        await self._dispatcher.changes.list_changed("resources")

    # Access

    def authorize[R: Rule](self, rule: R) -> R:
        """Hide a tool, prompt or resource from a caller unless `rule(principal, item)` is true."""
        self._dispatcher.access.rules.add(rule)
        self.parts.changed()
        return rule

    def as_principal(self, principal: Principal) -> SignedIn:
        """For tests: `Client(server.as_principal(...))` is checked as that caller would be."""
        return SignedIn(self.parts.in_process, principal)

    # Composing

    def add_middleware[M: Middleware](self, middleware: M) -> M:
        """Wrap every request in `middleware(request, call_next)`. The first is outermost."""
        if not callable(middleware) or isinstance(middleware, type):
            raise DefinitionError(
                "Middleware is a function or an object, taking (request, call_next)"
            )
        self._dispatcher.middleware.append(middleware)
        self.parts.changed()
        return middleware

    def mount(self, other: Server, prefix: str | None = None) -> None:
        """Serve what `other` has, now and later, with `prefix_` before its tools and prompts."""
        self.parts.mount(other.parts, prefix)

    def custom_route[F: Callable[..., Any]](
        self, path: str, methods: Sequence[str] = ("GET",)
    ) -> Callable[[F], F]:
        """Serve a Starlette handler beside the MCP endpoint. It is not behind `auth`."""

        def register(handler: F) -> F:
            self.parts.http.routes.add(path, methods, handler)
            return handler

        return register

    def add_extension(self, extension: Extension) -> None:
        self._dispatcher.extend(extension)
        self.parts.changed()

    # Serving

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        await self.parts.http(scope, receive, send)

    def beside(self, app: App, path: str = "/mcp") -> App:
        """An ASGI app that serves MCP at `path`, and passes everything else to `app`."""
        return Beside(self.parts.http, app, path)

    def connect(self, write: Write) -> contextlib.AbstractAsyncContextManager[Write]:
        """What `Client(server)` talks through: takes its way in, and gives the server's."""
        return self.parts.in_process.connect(write)

    def run(
        self,
        transport: Literal["stdio", "http", "streamable-http"] = "stdio",
        *,
        host: str = "127.0.0.1",
        port: int = 8000,
    ) -> None:
        """Serve until the client, or a signal, says to stop."""
        if transport in ("http", "streamable-http"):
            serve(self.parts.http, self.settings, host, port)
        elif transport == "stdio":
            with contextlib.suppress(KeyboardInterrupt):
                loops.run(stdio.serve(self.parts.lifecycle, claim_pipes()))
        else:
            raise DefinitionError(f'The transport is "stdio" or "http", not {transport!r}')


def _check_options(kind: str, given: Iterable[str], declared: type) -> None:
    known = sorted({"name", *declared.__annotations__})
    for option in given:
        if option not in known:
            raise DefinitionError(f"A {kind} has no option `{option}`. It has: {', '.join(known)}")


def _decorator(add: Callable[..., None], fn: Any, name: str | None, options: Any) -> Any:
    if isinstance(fn, str):
        fn, name = None, fn

    def register[F: Callable[..., Any]](fn: F) -> F:
        add(fn, name, **options)
        return fn

    return register if fn is None else register(fn)
