"""From a decoded message to an encoded reply, for clients of the latest revision."""

import logging
from collections.abc import Mapping
from typing import Protocol

from nonstick.dispatch.dispatcher import Dispatcher
from nonstick.protocol import headers as header_rules
from nonstick.protocol import revisions
from nonstick.protocol.challenges import Challenge
from nonstick.protocol.errors import (
    INTERNAL_ERROR,
    INVALID_PARAMS,
    McpError,
    StoreError,
    drop_frames,
)
from nonstick.protocol.messages import (
    CLIENT_CAPABILITIES,
    LOG_LEVELS,
    PROTOCOL_VERSION,
    Channel,
    Message,
    Meta,
    Request,
    encode_error,
    encode_result,
    is_id,
)
from nonstick.protocol.principals import Principal

log = logging.getLogger("nonstick")


class Stream(Channel, Protocol):
    """A channel, as its transport knows it."""

    def push(self, message: bytes, *, essential: bool = False) -> bool:
        """Send any message without waiting. An essential one is not dropped for a slow reader."""

    def open(self) -> None:
        """Let the client know that the stream has begun, even with nothing to say."""


def names_its_revision(message: Message) -> bool:
    """Older clients use `_meta` too, but never for this."""
    params = message.params
    return params is not None and params.meta is not None and params.meta.version is not None


async def respond(
    dispatcher: Dispatcher,
    message: Message,
    body: bytes,
    channel: Channel,
    headers: Mapping[bytes, bytes] | None = None,
    principal: Principal | None = None,
    address: str | None = None,
) -> tuple[int, bytes]:
    """The reply, and its HTTP status. Raises a `Challenge`, as that needs a header too."""
    try:
        params = message.params
        meta = params.meta if params else None
        if meta is None or params is None or type(meta.version) is not str:
            raise McpError(INVALID_PARAMS, f"`params._meta` needs the string {PROTOCOL_VERSION}")
        if type(meta.capabilities) is not dict:
            raise McpError(INVALID_PARAMS, f"`params._meta` needs the object {CLIENT_CAPABILITIES}")
        if headers is not None:
            header_rules.check_standard(headers, meta.version, message.method, params)
        if meta.version != revisions.LATEST:
            raise revisions.unsupported(meta.version)
        request = Request(
            message.id,
            message.method,
            params,
            meta.version,
            meta.capabilities,
            channel,
            None if meta.progress_token is None else progress_token(meta),
            None if meta.log_level is None else log_level(meta.log_level),
            headers,
            principal,
            body,
            address,
        )
        result = await dispatcher.handle(request)
        return 200, encode_result(message.id, result, dispatcher.settings.max_result_bytes)
    except Challenge:
        raise
    except Exception as error:
        fault = to_rpc_error(error)
        drop_frames(error)
        return fault.status, encode_error(message.id, fault, dispatcher.settings.max_error_bytes)


def progress_token(meta: Meta | None) -> object:
    token = meta and meta.progress_token
    if token is not None and not is_id(token):
        raise McpError(INVALID_PARAMS, "`progressToken` must be an integer or a short string")
    return token


def log_level(level: object) -> str:
    if not isinstance(level, str) or level not in LOG_LEVELS:
        raise McpError(INVALID_PARAMS, f"The log level must be one of {', '.join(LOG_LEVELS)}")
    return level


def to_rpc_error(error: Exception) -> McpError:
    if isinstance(error, McpError):
        return error
    if isinstance(error, StoreError):
        log.error("The store is unavailable: %s", error)
        message = "The server's store (NONSTICK_STORE) is unavailable. Try again later."
        return McpError(INTERNAL_ERROR, message)
    log.error("Unhandled exception while serving a request", exc_info=error)
    return McpError(INTERNAL_ERROR, "Internal error, which the server has logged.")
