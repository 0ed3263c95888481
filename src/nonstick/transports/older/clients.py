"""Takes each message of an older client, and gives it the latest revision's treatment."""

import asyncio
import contextlib
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from msgspec import UNSET, Raw
from msgspec.structs import replace

from nonstick.calls.outcomes import CallFailed
from nonstick.dispatch.dispatcher import Dispatcher
from nonstick.dispatch.failures import as_rpc_error
from nonstick.dispatch.resources import not_found
from nonstick.protocol import revisions
from nonstick.protocol.challenges import Challenge
from nonstick.protocol.decoding import BadMessage, decode
from nonstick.protocol.errors import (
    INVALID_PARAMS,
    INVALID_REQUEST,
    METHOD_NOT_FOUND,
    MISSING_CAPABILITY,
    McpError,
    StoreError,
    quote,
)
from nonstick.protocol.messages import (
    Channel,
    Json,
    Message,
    Params,
    Request,
    encode,
    encode_error,
    encode_result,
    is_id,
    text_param,
    tool_error,
)
from nonstick.protocol.principals import Principal
from nonstick.transports.older.mailbox import Mailbox, Preferences
from nonstick.transports.older.session import Session, begin
from nonstick.transports.requests import Stream, log_level, progress_token, to_rpc_error
lazy from nonstick.transports.older import standing
lazy from nonstick.transports.older.conversation import Conversation

MAX_BATCH = 100
# Most calls end sooner than this, and never ask the store whether they have been cancelled.
CANCELLABLE_AFTER_SECONDS = 0.1

_LATEST_ONLY = ("server/discover", "subscriptions/", "tasks/")


class Peer(NamedTuple):
    """Who sent a message, and the way back."""

    session: Session
    stream: Stream
    headers: Mapping[bytes, bytes] | None = None
    principal: Principal | None = None
    address: str | None = None


def _request(message: Message, body: bytes, peer: Peer, channel: Channel) -> Request:
    params, session = message.params or Params(), peer.session
    return Request(
        message.id,
        message.method,
        params,
        session.version,
        revisions.client_capabilities(session.capabilities, session.version),
        channel,
        progress_token(params.meta),
        "debug",  # The conversation applies the session's own level.
        peer.headers,
        peer.principal,
        body,
        peer.address,
    )


class OlderClients:
    def __init__(
        self, dispatcher: Dispatcher, mailbox: Mailbox, spoken: Sequence[str] = revisions.OLDER
    ) -> None:
        self._spoken = spoken
        self._dispatcher = dispatcher
        self._settings = dispatcher.settings
        self._mailbox = mailbox

    async def initialize(self, message: Message, peer: Peer) -> tuple[Session | None, bytes]:
        try:
            params = message.params or Params()
            declared = {} if params.capabilities is None else params.capabilities
            if not isinstance(declared, dict):
                raise McpError(INVALID_PARAMS, "`capabilities` must be an object")
            offered = text_param(params.protocol_version, "protocolVersion")
            session = begin(revisions.negotiate(offered, self._spoken), declared)
            request = Request(
                message.id,
                "initialize",
                params,
                session.version,
                session.capabilities,
                peer.stream,
                headers=peer.headers,
                principal=peer.principal,
                address=peer.address,
            )
            result = revisions.initialize_result(
                await self._dispatcher.handle_with(self._dispatcher.discover, request),
                session.version,
            )
            return session, encode_result(message.id, result, self._settings.max_result_bytes)
        except Exception as error:
            return None, self._error(message.id, to_rpc_error(error))

    @property
    def has_news(self) -> bool:
        """Whether a standing stream could ever carry anything."""
        return self._dispatcher.changes.has_resources

    async def stand(self, peer: Peer) -> None:
        key = peer.session.key(peer.principal)
        await standing.Standing(self._dispatcher, self._mailbox, key, peer.stream, peer).run()

    async def receive_batch(self, members: list[Raw], peer: Peer) -> bytes | None:
        if peer.session.version != revisions.MARCH:
            raise BadMessage(INVALID_REQUEST, f"Only revision {revisions.MARCH} has batches")
        if not 0 < len(members) <= MAX_BATCH:
            raise BadMessage(INVALID_REQUEST, f"A batch holds 1 to {MAX_BATCH} messages")
        if self._dispatcher.access.is_used:
            await self._dispatcher.access.check_together(self._requests_in(members, peer))
        replies = await asyncio.gather(*(self._member(bytes(raw), peer) for raw in members))
        return b"[%b]" % b",".join(filter(None, replies)) if any(replies) else None

    def _requests_in(self, members: list[Raw], peer: Peer) -> list[Request]:
        requests = []
        for body in map(bytes, members):
            with contextlib.suppress(McpError):  # It is refused in its turn.
                message = decode(body, self._settings.max_json_depth)
                if isinstance(message, Message) and message.method and message.id is not UNSET:
                    requests.append(_request(message, body, peer, peer.stream))
        return requests

    async def _member(self, body: bytes, peer: Peer) -> bytes | None:
        try:
            message = decode(body, self._settings.max_json_depth)
            if isinstance(message, list):
                raise BadMessage(INVALID_REQUEST, "A batch cannot hold a batch")
            if message.method == "initialize":
                raise BadMessage(INVALID_REQUEST, "`initialize` cannot be in a batch", message.id)
            return await self.receive(message, body, peer)
        except BadMessage as error:
            return self._error(error.id, error)
        except StoreError as error:
            # The other members have run, so their replies must still go out.
            return self._error(None, to_rpc_error(error))

    async def receive(self, message: Message, body: bytes, peer: Peer) -> bytes | None:
        """The reply. None for a notification, a response, or a request that was cancelled."""
        session = peer.session
        if message.method is None or message.id is UNSET:
            await self._pass_on(message, peer)
            return None
        if not session.nonce:
            return await self._reply(message, body, peer)
        task = asyncio.current_task()
        assert task is not None
        cancelled: list[bool] = []
        key = session.key(peer.principal, "cancel", message.id)
        try:
            with self._mailbox.expecting(
                key, lambda _: cancelled.append(task.cancel()), CANCELLABLE_AFTER_SECONDS
            ):
                return await self._reply(message, body, peer)
        except asyncio.CancelledError:
            if not cancelled or task.uncancel():
                raise
            return None

    async def _pass_on(self, message: Message, peer: Peer) -> None:
        """An answer or a cancellation goes to its call, on whichever replica that is."""
        if message.method is None:
            kind, request_id = "answer", message.id
            said = (
                {"error": message.error} if message.result is UNSET else {"result": message.result}
            )
        elif message.method == "notifications/cancelled" and message.params is not None:
            kind, request_id, said = "cancel", message.params.request_id, {}
        else:
            return
        if peer.session.nonce and is_id(request_id):
            key = peer.session.key(peer.principal, kind, request_id)
            await self._mailbox.deliver(key, encode({**said, "principal": peer.principal}))

    async def _reply(self, message: Message, body: bytes, peer: Peer) -> bytes:
        try:
            result = await self._result(message, body, peer)
            return encode_result(message.id, result, self._settings.max_result_bytes)
        except Challenge:
            raise  # Only an HTTP status makes a client step up.
        except Exception as error:
            return self._error(message.id, revisions.error(message.method, to_rpc_error(error)))

    def _error(self, id: object, error: McpError) -> bytes:
        return encode_error(id, error, self._settings.max_error_bytes)

    async def _result(self, message: Message, body: bytes, peer: Peer) -> Json:
        method, params, session = message.method, message.params or Params(), peer.session
        if method.startswith(_LATEST_ONLY):
            raise McpError(METHOD_NOT_FOUND, f"Unknown method: {quote(method)}")
        params.request_state = params.input_responses = None
        conversation = Conversation(self._mailbox, session, peer.principal, peer.stream)
        request = _request(message, body, peer, conversation)
        if method in revisions.OLDER_ONLY:
            await self._dispatcher.handle_with(
                lambda _: self._prefer(method, params, peer), request
            )
            return {}
        try:
            result = await conversation.play(self._dispatcher, request)
        except (CallFailed, McpError) as error:
            unanswered = isinstance(error, CallFailed) or error.code == MISSING_CAPABILITY
            if unanswered and method == "tools/call":
                return tool_error(str(error), self._settings.max_error_bytes)
            raise (as_rpc_error(error) if isinstance(error, CallFailed) else error) from None
        tool = (
            self._dispatcher.tools.listing.items.get(params.name)
            if method == "tools/call"
            else None
        )
        schema = tool.definition.get("outputSchema") if tool else None
        return revisions.result(method, result, session.version, schema)

    async def _prefer(self, method: str, params: Params, peer: Peer) -> Json:
        if method == "ping":
            return {}
        key = peer.session.key(peer.principal)
        if method == "logging/setLevel":
            level = log_level(params.level)
            if peer.session.nonce:
                await self._mailbox.change(key, lambda old: replace(old, level=level))
            return {}
        if not self.has_news:
            raise McpError(METHOD_NOT_FOUND, "This server has no resources")
        if not peer.session.nonce:
            raise McpError(INVALID_REQUEST, "Subscriptions need a session: send `initialize` first")
        uri = text_param(params.uri, "uri")
        subscribing = method == "resources/subscribe"
        if subscribing and not await self._dispatcher.access.watchable(peer, [uri]):
            raise as_rpc_error(not_found(uri), {"uri": uri})

        def edit(old: Preferences) -> Preferences:
            uris = old.uris | {uri} if subscribing else old.uris - {uri}
            self._dispatcher.subscriptions.check_size(uris)
            return replace(old, uris=uris)

        await self._dispatcher.store.listen()
        await self._mailbox.change(key, edit)
        mark = standing.SUBSCRIBED if subscribing else standing.UNSUBSCRIBED
        await self._mailbox.publish(key, mark + uri.encode())
        return {}
