"""Every setting and limit. Each can also be set in the environment, as NONSTICK_<NAME>."""

import math
import os
from dataclasses import dataclass, field, fields
from typing import Annotated, Any, cast

import msgspec

from nonstick.protocol.errors import DefinitionError, quote

KIB = 1024
MIB = 1024 * KIB


def _setting[T](default: T, *, secret: bool = False) -> T:
    """A field that is `default` unless the code or the environment gives it."""
    unset: Any = msgspec.UNSET
    return cast(T, field(default=unset, repr=not secret, metadata={"default": default}))


@dataclass(frozen=True, kw_only=True)
class Settings:
    """What the code passes wins over the environment, which wins over the default."""

    store: str = _setting("", secret=True)
    secret: tuple[str, ...] = _setting((), secret=True)
    public_url: str = _setting("")
    allowed_origins: tuple[str, ...] = _setting(())
    ignored_arguments: tuple[str, ...] = _setting(())
    run_tasks: bool = _setting(True)
    log_requests: bool = _setting(False)

    max_body_bytes: int = _setting(16 * MIB)
    max_total_body_bytes: int = _setting(256 * MIB)
    body_seconds: float = _setting(30.0)
    max_json_depth: int = _setting(128)
    max_error_bytes: int = _setting(8 * KIB)
    max_result_bytes: int = _setting(64 * MIB)
    max_concurrent_calls: int = _setting(2000)
    max_stream_buffer_bytes: int = _setting(1 * MIB)
    # Well inside the 60 s after which nginx and most load balancers drop a silent stream.
    keep_alive_seconds: float = _setting(15.0)
    # Large, because many clients never ask for a second page.
    page_size: int = _setting(1000)
    threads: int = _setting(40)

    question_seconds: float = _setting(900.0)
    round_seconds: float = _setting(300.0)
    replay_seconds: float = _setting(30.0)
    max_state_bytes: int = _setting(64 * KIB)
    max_rounds: int = _setting(1000)
    max_open_questions: int = _setting(100_000)
    max_handles: int = _setting(100_000)
    max_held_calls: int = _setting(10_000)
    max_listen_streams: int = _setting(10_000)
    max_subscriptions: int = _setting(1000)
    session_seconds: float = _setting(7 * 86_400.0)
    max_session_bytes: int = _setting(128 * MIB)
    token_cache_seconds: float = _setting(60.0)
    max_cached_tokens: int = _setting(10_000)

    store_seconds: float = _setting(5.0)
    lease_seconds: float = _setting(10.0)
    max_tries: int = _setting(5)
    task_seconds: float = _setting(86_400.0)
    task_poll_seconds: float = _setting(0.5)
    task_concurrency: int = _setting(100)
    max_queued_tasks: int = _setting(10_000)
    # Inside the 30 s that Kubernetes waits before it kills.
    drain_seconds: float = _setting(25.0)
    lame_duck_seconds: Annotated[int, msgspec.Meta(ge=0)] = _setting(1)

    def __post_init__(self) -> None:
        for setting in fields(self):
            variable = f"NONSTICK_{setting.name.upper()}"
            value = getattr(self, setting.name)
            if value is msgspec.UNSET:
                value = os.environ.get(variable, "").strip() or setting.metadata["default"]
            object.__setattr__(self, setting.name, _convert(value, setting.type, variable))


def _convert(value: Any, kind: Any, variable: str) -> Any:
    if isinstance(value, str) and kind == tuple[str, ...]:
        value = [part.strip() for part in value.split(",") if part.strip()]
    try:
        converted = msgspec.convert(value, kind, strict=False)
    except msgspec.ValidationError as error:
        raise DefinitionError(f"{variable} is not valid: {error}") from None
    if kind in (int, float) and not 0 < converted < math.inf:
        raise DefinitionError(f"{variable} must be finite and above zero, not {quote(value)}")
    return converted
