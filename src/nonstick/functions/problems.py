"""Short messages that say which field is wrong, however large the bad input is."""

from collections.abc import Iterable, Sequence
from typing import Any

from pydantic_core import ErrorDetails, ValidationError

from nonstick.functions.repair import Path, Schema, names_at
from nonstick.protocol.errors import InvalidArguments, clip, quote

# Together these keep a message well inside the 8 KiB allowed for an error reply.
_MAX_PROBLEMS = 12
_MAX_LINE = 240
_MAX_NAMES = 800
_MAX_MESSAGE_BYTES = 4000

UNKNOWN = "unknown name"

Problem = tuple[Path, str]


def details(error: ValidationError) -> list[ErrorDetails]:
    return error.errors(include_url=False, include_context=False, include_input=False)


def locate(error: ErrorDetails, value: Any) -> Path:
    """Where in `value` an error is. Pydantic's own location also names union members."""
    path = []
    for step in error["loc"]:
        is_index = isinstance(step, int) and isinstance(value, list | tuple) and step < len(value)
        if is_index or (isinstance(value, dict) and step in value):
            value = value[step]
            path.append(step)
        elif step in getattr(value, "__dataclass_fields__", ()):
            value = getattr(value, str(step), None)
            path.append(step)
    if error["type"].startswith("missing"):
        path.extend(error["loc"][-1:])
    return tuple(path)


def problems_in(errors: list[ErrorDetails], value: Any) -> list[Problem]:
    unknown = ("extra_forbidden", "unexpected_keyword_argument")
    problems = [
        (locate(found, value), UNKNOWN if found["type"] in unknown else found["msg"])
        for found in errors
    ]
    # A name is not unknown if another member of a union has found fault with its value.
    known = {path for path, reason in problems if reason != UNKNOWN}
    return [(path, why) for path, why in problems if why != UNKNOWN or path not in known]


def show(path: Iterable[object]) -> str:
    """A path as `rows[3].name`."""
    steps = (
        f".{step[:60]}" if isinstance(step, str) and step.isprintable() else f"[{quote(step, 60)}]"
        for step in path
    )
    return shorten("".join(steps).removeprefix("."), _MAX_LINE // 2)


def shorten(text: str, limit: int = _MAX_LINE) -> str:
    """To a length that is easy to read, in characters."""
    return text if len(text) <= limit else text[:limit] + "…"


def describe(problems: Iterable[Problem]) -> list[str]:
    """One line for each bad field. Every argument gets a line before any gets a second."""
    reasons: dict[Path, dict[str, None]] = {}
    for path, reason in problems:
        reasons.setdefault(path, {})[reason] = None
    firsts = {path[:1]: path for path in reversed(reasons)}
    paths = sorted(reasons, key=lambda path: (firsts[path[:1]] != path, UNKNOWN in reasons[path]))
    lines = [
        shorten(f"{show(path)}: " * bool(path) + ", or ".join(reasons[path]))
        for path in paths[:_MAX_PROBLEMS]
    ]
    if rest := paths[_MAX_PROBLEMS:]:
        lines.append(shorten(f"and {len(rest)} more: {', '.join(map(show, rest[:_MAX_LINE]))}"))
    return lines


def invalid_arguments(problems: Sequence[Problem], schema: Schema) -> InvalidArguments:
    lines = ["Invalid arguments.", *(f"- {line}" for line in describe(problems))]
    parents = dict.fromkeys(path[:-1] for path, reason in problems if reason == UNKNOWN)
    for parent in list(parents)[:2]:
        names = shorten(", ".join(names_at(schema, parent)), _MAX_NAMES) or "(none)"
        lines.append(f"Valid names{f' in {show(parent)}' if parent else ''}: {names}")
    return InvalidArguments(clip("\n".join(lines), _MAX_MESSAGE_BYTES))


def reason_for(error: Exception) -> str:
    """Why a definition failed, without pydantic's advice, which is about its own settings."""
    return str(error).partition("\n")[0].partition(" Set `arbitrary_types_allowed")[0]
