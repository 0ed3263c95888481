"""Error codes, and the exceptions that a server raises.

NonstickError
├── ToolError         a failure that the model should read: a result with `isError`
│   └── InvalidArguments
├── McpError          a JSON-RPC error
├── DefinitionError   the author's mistake, raised when something is declared
└── StoreError        the shared store cannot be reached or used
"""

from typing import Any

import msgspec

PARSE_ERROR = -32700
INVALID_REQUEST = -32600
METHOD_NOT_FOUND = -32601
INVALID_PARAMS = -32602
INTERNAL_ERROR = -32603
HEADER_MISMATCH = -32020
MISSING_CAPABILITY = -32021
UNSUPPORTED_VERSION = -32022
# Our own, outside the range that JSON-RPC reserves. Nothing has run, so a retry is safe.
RATE_LIMITED = 429
OVERLOADED = 503

_HTTP_STATUS = {
    PARSE_ERROR: 400,
    INVALID_REQUEST: 400,
    METHOD_NOT_FOUND: 404,
    INVALID_PARAMS: 400,
    HEADER_MISMATCH: 400,
    MISSING_CAPABILITY: 400,
    UNSUPPORTED_VERSION: 400,
    RATE_LIMITED: 429,
    OVERLOADED: 503,
}


class NonstickError(Exception):
    """The base of every error that Nonstick raises."""


class ToolError(NonstickError):
    """A failure whose message is meant for the model. Any other exception is masked."""


class InvalidArguments(ToolError):
    """The arguments do not fit the function, which has not run."""


class DefinitionError(NonstickError, ValueError):
    """A server, function, form or setting that cannot work as it is written."""


class StoreError(NonstickError):
    """The store did not answer. A write that raises this may or may not have happened."""


class McpError(NonstickError):
    """A JSON-RPC error."""

    def __init__(
        self, code: int, message: str, data: Any = None, *, status: int | None = None
    ) -> None:
        super().__init__(message)
        self.code = code
        self.message = message
        self.data = data
        # Gateways retry a 5xx on another replica, which could repeat an effect.
        self.status = status or _HTTP_STATUS.get(code, 200)

    def to_wire(self) -> dict[str, Any]:
        error = {"code": self.code, "message": self.message}
        return error if self.data is None else {**error, "data": self.data}


def quote(value: object, limit: int = 120) -> str:
    """Show a peer's value in a message or a log: escaped, on one line, and short."""
    text = repr(value[: limit + 1] if isinstance(value, str | bytes) else value)
    return text if len(text) <= limit else text[:limit] + "…"


def drop_frames(error: BaseException | None) -> None:
    """Once an error has been answered. Its frames lead back to it, and such a cycle would keep the
    request's body in memory until the next collection."""
    while error is not None and error.__traceback__ is not None:
        error.__traceback__, error = None, error.__context__


def clip(text: str, limit: int) -> str:
    """Make `text` encodable, and short enough to take `limit` bytes as JSON."""
    kept = text[:limit].encode(errors="replace").decode()
    while kept and (size := len(msgspec.json.encode(kept))) > limit:
        kept = kept[: len(kept) * limit // size - 1]
    return kept if len(kept) == len(text) else kept + "…"
