"""Checks each request against `scopes=` and the author's rules.

What a rule refuses is hidden, and looks unknown. What lacks only a scope is listed, and using it
gets a challenge. A local caller without a principal, as over stdio, is not checked.
"""

import contextlib
import logging
from collections.abc import Awaitable, Iterable
from typing import Any

import msgspec

from nonstick.dispatch.extensions import Method
from nonstick.dispatch.failures import as_rpc_error
from nonstick.dispatch.listing import Listing
from nonstick.dispatch.resources import Resource, not_found
from nonstick.dispatch.rules import Rules, Subject
from nonstick.dispatch.scopes import Caller, ScopePolicy, holds, is_local, require
from nonstick.protocol.errors import McpError, ToolError, quote
from nonstick.protocol.messages import Json, Request, encode
lazy from nonstick.dispatch.dispatcher import Dispatcher

log = logging.getLogger("nonstick.auth")

_COMPLETE = "completion/complete"
_USES = frozenset({"tools/call", "prompts/get", "resources/read", "resources/subscribe", _COMPLETE})


class Access:
    def __init__(self, dispatcher: Dispatcher) -> None:
        self.policy = ScopePolicy()
        self.rules = Rules(dispatcher.views, dispatcher.settings.threads)
        self.is_used = False
        self._hides = False
        self._dispatcher = dispatcher

    def refresh(self) -> None:
        """Join the request path, but only once there is something to check."""
        server = self._dispatcher
        listings: list[Listing[Any]] = [
            server.tools.listing,
            server.prompts.listing,
            server.resources.listing,
            server.resources.templates,
        ]
        has_scopes = any(listing.has_scopes for listing in listings)
        self._hides = self.rules.exist or (has_scopes and not self.policy.step_up)
        for listing in listings:
            listing.shows = self._shows if self._hides else None
        if not self.is_used and (self.rules.exist or has_scopes):
            self.is_used = True
            server.guards.append(self._guard)
            server.tasks.may_use = self._may_use_tool

    # Requests

    async def _guard(self, request: Request, call_next: Method) -> Json:
        if request.method not in _USES:
            return await call_next(request)
        subject = await self._subject(request)
        if subject is None:
            # What is unknown is refused here too, so that nothing tells it from what is hidden.
            if self._hides and self._dispatcher.knows(request.method):
                raise self._unknown(request)
            return await call_next(request)
        require(request, subject.scopes, request.id)
        result = await call_next(request)
        if "cacheScope" in result and (subject.scopes or self.rules.exist):
            return {**result, "cacheScope": "private"}
        return result

    def remember(self, request: Request, call_next: Method) -> Awaitable[Json]:
        """Before middleware, for `recheck`."""
        request.admitted = _naming(request)
        return call_next(request)

    def recheck(self, request: Request, call_next: Method) -> Awaitable[Json]:
        """After middleware, which may have pointed the request at something else."""
        if request.admitted == _naming(request):
            return call_next(request)
        return self._guard(request, call_next)

    async def check_together(self, requests: list[Request]) -> None:
        """One challenge for a whole batch, before any of it runs, as the client will resend all."""
        subjects = [await self._subject(each) for each in requests if each.method in _USES]
        if subjects:
            require(requests[0], _scopes_of(filter(None, subjects)))

    async def _subject(self, request: Request) -> Subject | None:
        """None if it is unknown or hidden."""
        subject = self._dispatcher.subject(request)
        if subject is None or not self._hides:
            return subject
        for variables in self._readings(request, subject):
            if not await self._shows(request, subject, variables):
                who = quote(request.principal and request.principal.subject)
                log.warning("Refused %s: %s is hidden from them", who, quote(subject.target.name))
                return None
        return subject

    def _readings(self, request: Request, subject: Subject) -> list[Json]:
        """The values that the request gives to the variables of a template."""
        if not (isinstance(subject, Resource) and subject.template):
            return [{}]
        if request.method != _COMPLETE:
            return [self._find(request.params.uri)[1]]
        context, uri = request.params.context, request.params.ref["uri"]
        filled = context.get("arguments") if isinstance(context, dict) else None
        in_uri = {} if uri == subject.uri else self._find(uri)[1]
        if not isinstance(filled, dict) or not filled:
            return [in_uri]
        # Where the two disagree, the completion function could go by either.
        return [in_uri | filled, filled | in_uri] if in_uri else [filled]

    def _find(self, uri: str) -> tuple[Resource, Json]:
        resource, arguments = self._dispatcher.resources.find(uri)
        return resource, msgspec.json.decode(arguments)

    def _unknown(self, request: Request) -> McpError:
        server, params = self._dispatcher, request.params
        if request.method == "tools/call":
            return server.tools.listing.unknown(params.name)
        if request.method == "prompts/get":
            return server.prompts.listing.unknown(params.name)
        if request.method != _COMPLETE:
            return as_rpc_error(not_found(params.uri), {"uri": params.uri})
        ref: Any = params.ref if isinstance(params.ref, dict) else {}
        if ref.get("type") == "ref/prompt":
            return server.prompts.listing.unknown(ref.get("name"))
        return as_rpc_error(not_found(ref.get("uri")))

    async def _may_use_tool(self, request: Request, name: str) -> bool:
        """A task needs what its tool needs, for as long as the server has that tool."""
        if (tool := self._dispatcher.tools.listing.items.get(name)) is None:
            return True
        if shown := await self._shows(request, tool):
            require(request, tool.scopes, request.id)
        return shown

    # Resources that a request reaches without naming them as its subject

    async def check_read(self, request: Request, uri: str) -> None:
        """From inside a function. A challenge now would make the client run it a second time."""
        if self.is_used:
            resource, variables = self._find(uri)
            if not await self._shows(request, resource, variables):
                raise not_found(uri)
            try:
                require(request, resource.scopes)
            except McpError as refusal:
                raise ToolError(f"Cannot read {quote(uri)}. {refusal}") from None

    async def watchable(
        self, caller: Caller, uris: Iterable[str], request: Request | None = None
    ) -> list[str]:
        """Those that the caller could read. Given the `request`, a missing scope is a challenge.

        Unknown URIs are left out too: they must look like hidden ones, and may get scopes later.
        """
        if is_local(caller) or (caller.principal is None and not self.is_used):
            return list(uris)
        shown: dict[str, Resource] = {}
        for uri in uris:
            with contextlib.suppress(ToolError):
                resource, variables = self._find(uri)
                if await self._shows(caller, resource, variables):
                    shown[uri] = resource
        if request is not None:
            require(caller, _scopes_of(shown.values()), request.id)
        return [uri for uri, resource in shown.items() if holds(caller, resource.scopes)]

    async def _shows(self, caller: Caller, subject: Subject, variables: Json | None = None) -> bool:
        """Whether the caller may know that it exists."""
        if not (self.policy.step_up or holds(caller, subject.scopes)):
            return False
        if not self.rules.exist or is_local(caller):
            return True
        return await self.rules.allow(caller.principal, subject, variables or {})


def _naming(request: Request) -> bytes:
    params = request.params
    return encode((request.method, request.name, params.ref, params.context))


def _scopes_of(subjects: Iterable[Subject]) -> frozenset[str]:
    return frozenset(scope for subject in subjects for scope in subject.scopes)
