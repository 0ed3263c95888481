"""An older client's session: all of it is in its id, which grants nothing and needs no key."""

import base64
import secrets
from typing import Annotated, Literal

import msgspec
from msgspec import Meta, Struct

from nonstick.protocol import revisions
from nonstick.protocol.messages import Json, encode
from nonstick.protocol.principals import Principal, owner
lazy from nonstick.calls.questions import digest

# Proxies limit the size of headers, and capabilities are whatever the client sends.
MAX_CAPABILITIES_BYTES = 1024
_MAX_ID_BYTES = 2 * MAX_CAPABILITIES_BYTES
_ESSENTIAL = {"elicitation": ("form", "url"), "sampling": ("tools", "context"), "roots": ()}


class Session(Struct, frozen=True, array_like=True):
    format: Literal[1]
    nonce: Annotated[str, Meta(max_length=32)]
    """Empty for a client without a session, which nothing sent later can be matched to."""
    version: Literal["2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25"]
    capabilities: Json

    def to_id(self) -> bytes:
        return base64.urlsafe_b64encode(encode(self), padded=False)

    def key(self, principal: Principal | None, *parts: object) -> str:
        """Names something of this session's in the store. The 1 is the format of what is stored."""
        return "session:1:" + digest(self.nonce, owner(principal), *parts)


_decode = msgspec.json.Decoder(Session).decode


def begin(version: str, declared: Json) -> Session:
    kept = _shrink(revisions.client_capabilities(declared, version))
    return msgspec.convert([1, secrets.token_urlsafe(16), version, kept], Session)


def without_session(version: str) -> Session:
    return msgspec.convert([1, "", version, {}], Session)


def from_id(session_id: bytes) -> Session | None:
    if len(session_id) > _MAX_ID_BYTES:
        return None
    try:
        session = _decode(base64.b64decode(session_id, b"-_", padded=False, ignorechars=b""))
    except ValueError, RecursionError:
        return None
    return session if session.nonce and session.version in revisions.OLDER else None


def _shrink(declared: Json) -> Json:
    """All that fits; always what decides whether the client can be asked."""
    kept: Json = {
        name: {mode: {} for mode in modes if declared[name].get(mode) is not None}
        for name, modes in _ESSENTIAL.items()
        if isinstance(declared.get(name), dict)
    }
    room = MAX_CAPABILITIES_BYTES - len(encode(kept))
    for name, value in declared.items():
        if (size := len(encode({name: value}))) <= room:
            kept[name] = value
            room -= size
    return kept
