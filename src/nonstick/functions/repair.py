"""Lossless repairs of sloppy JSON, guided by a JSON Schema.

There are three, at any depth: JSON sent as text ("5", "true", "[1]") is decoded once, 5.0 becomes
5, and null for a property that is optional and cannot be null is dropped. A value that fits as it
was sent comes back as the same object.

Only common keywords are read. The rest count as satisfied, which can prevent a repair but never
cause one.
"""

import math
import operator
import re
from collections.abc import Callable, Iterator, Sequence
from datetime import datetime
from typing import Any

from pydantic_core import from_json

Schema = dict[str, Any]
Path = tuple[str | int, ...]
# The value, repaired where that helps, and what is still wrong with it.
Outcome = tuple[Any, str | None]

# From here on, a float may be a rounded integer.
_EXACT_INTEGERS = 2**53
# Repairs run in Python, on the event loop. This many steps take about a quarter of a second.
_MAX_STEPS = 100_000

_NEVER_INFINITE = frozenset((str, int, bool, type(None)))
_KINDS = {
    type(None): "null",
    bool: "boolean",
    int: "integer",
    float: "number",
    str: "string",
    list: "array",
    dict: "object",
}
_BOUNDS: dict[str, list[tuple[str, Callable[[Any, Any], bool], str]]] = {
    "number": [
        ("minimum", operator.ge, "must be at least {}"),
        ("maximum", operator.le, "must be at most {}"),
    ],
    "string": [
        ("minLength", lambda text, n: len(text) >= n, "must have at least {} characters"),
        ("maxLength", lambda text, n: len(text) <= n, "must have at most {} characters"),
        ("format", lambda text, name: _has_format(text, name), "must be a valid {}"),
    ],
    "array": [
        ("minItems", lambda items, n: len(items) >= n, "must have at least {} items"),
        ("maxItems", lambda items, n: len(items) <= n, "must have at most {} items"),
    ],
}
_BOUNDS["integer"] = _BOUNDS["number"]
_SURROGATE = re.compile(r"[\ud800-\udfff]")
_FORMATS = {
    "date": r"\d{4}-\d\d-\d\d([Tt ]00:00(:00(\.0+)?)?Z?)?",
    "date-time": r"\d{4}-\d\d-\d\d([Tt ]\d\d:\d\d.*)?",
    "email": r"[^@\s]+@[^@\s]+",
    "uri": r"[A-Za-z][A-Za-z0-9+.-]*:\S+",
}


def repair(value: Any, schema: Schema) -> Outcome:
    try:
        return _Pass(schema).apply(value, schema)
    except _TooLarge, RecursionError:
        return value, "it is too large to check"


class _TooLarge(Exception):
    pass


class _Pass:
    """One pass over one document. `root` is the schema that references point into."""

    def __init__(self, root: Schema) -> None:
        self._root = root
        self._steps = 0
        # Without this, each level of a recursive union would double the work. An entry keeps its
        # value alive, so that no other takes its id.
        self._seen: dict[tuple[int, str], tuple[Any, Outcome]] = {}

    def apply(self, value: Any, schema: Any) -> Outcome:
        if not isinstance(schema, dict):
            return value, "is not allowed" if schema is False else None
        self._steps += 1
        if self._steps > _MAX_STEPS:
            raise _TooLarge
        value, problem = _convert(value, schema)
        if problem:
            return value, problem
        if isinstance(value, dict):
            value, problem = self._object(value, schema)
        elif isinstance(value, list):
            value, problem = self._array(value, schema)
        if "$ref" in schema:
            value, found = self._follow(value, schema["$ref"])
            problem = problem or found
        for part in schema.get("allOf", ()):
            value, found = self.apply(value, part)
            problem = problem or found
        if branches := schema.get("anyOf") or schema.get("oneOf"):
            value, found = self._choose(value, branches)
            problem = problem or found
        return value, problem or _out_of_bounds(value, schema)

    def _follow(self, value: Any, reference: str) -> Outcome:
        key = id(value), reference
        if key not in self._seen:
            self._seen[key] = value, self.apply(value, resolve(self._root, reference))
        return self._seen[key][1]

    def _choose(self, value: Any, branches: list[Any]) -> Outcome:
        outcomes = [self.apply(value, branch) for branch in branches]
        fitting = [repaired for repaired, problem in outcomes if problem is None]
        if any(repaired is value for repaired in fitting):
            return value, None
        if fitting:
            return fitting[0], None
        # Keep a partial repair, so that the error is about what is really wrong.
        partial = (repaired for repaired, _ in outcomes if repaired is not value)
        return next(partial, value), "is not one of the choices"

    def _object(self, sent: dict[str, Any], schema: Schema) -> Outcome:
        properties, required = schema.get("properties", {}), schema.get("required", ())
        others = None if "patternProperties" in schema else schema.get("additionalProperties")
        result, first = {}, None
        for name, value in sent.items():
            repaired, problem = self.apply(value, properties.get(name, others))
            if problem and value is None and name in properties and name not in required:
                continue
            result[name] = repaired
            first = first or (problem and f"{name} {problem}")
        if isinstance(required, list):
            first = first or next((f"{n} is required" for n in required if n not in result), None)
        same = len(result) == len(sent) and all(
            map(operator.is_, result.values(), sent.values(), strict=True)
        )
        return sent if same else result, first

    def _array(self, sent: list[Any], schema: Schema) -> Outcome:
        result, first = [], None
        for index, value in enumerate(sent):
            repaired, problem = self.apply(value, _item_schema(schema, index))
            result.append(repaired)
            first = first or problem
        return sent if all(map(operator.is_, result, sent, strict=True)) else result, first


def resolve(root: Schema, reference: str) -> Any:
    """The target of a local reference, or None."""
    if reference != "#" and not reference.startswith("#/"):
        definitions = root.get("$defs", {}).values()
        anchored = (d for d in definitions if isinstance(d, dict) and "$anchor" in d)
        return next((d for d in anchored if "#" + d["$anchor"] == reference), None)
    target: Any = root
    for step in reference.split("/")[1:]:
        name = step.replace("~1", "/").replace("~0", "~")
        target = target.get(name) if isinstance(target, dict) else None
    return target


def names_at(root: Schema, path: Path) -> list[str]:
    """The properties that the object at `path` may have."""

    def alternatives(schema: Any) -> Iterator[Schema]:
        if isinstance(schema, dict):
            yield schema
            if "$ref" in schema:
                yield from alternatives(resolve(root, schema["$ref"]))
            for keyword in ("allOf", "anyOf", "oneOf"):
                for branch in schema.get(keyword, ()):
                    yield from alternatives(branch)

    def child(schema: Schema, step: str | int) -> Any:
        if isinstance(step, int):
            return _item_schema(schema, step)
        return schema.get("properties", {}).get(step, schema.get("additionalProperties"))

    schemas = list(alternatives(root))
    for step in path:
        found = {id(s): s for schema in schemas for s in alternatives(child(schema, step))}
        schemas = list(found.values())
    return list(dict.fromkeys(name for schema in schemas for name in schema.get("properties", ())))


def is_finite(value: Any) -> bool:
    """Whether decoded JSON is free of NaN and infinity, which is what 1e999 decodes to."""
    if isinstance(value, dict):
        value = value.values()
    elif not isinstance(value, list):
        return not isinstance(value, float) or math.isfinite(value)
    for item in value:  # noqa: SIM110 - a generator would double the time.
        if type(item) not in _NEVER_INFINITE and not is_finite(item):
            return False
    return True


def is_among(value: Any, choices: Sequence[Any]) -> bool:
    """Like `in`, except that True is not 1."""
    return any(value == c and isinstance(value, bool) == isinstance(c, bool) for c in choices)


def _item_schema(schema: Schema, index: int) -> Any:
    prefix = schema.get("prefixItems", ())
    return prefix[index] if index < len(prefix) else schema.get("items")


def _convert(sent: Any, schema: Schema) -> Outcome:
    """Bring a value to the schema's type, and to one of its choices if it has any."""
    problem = _mismatch(sent, schema)
    if problem is None:
        return sent, None
    value = sent
    if isinstance(value, str):
        try:
            value = from_json(value.lower() if value in ("True", "False") else value)
        except ValueError, TypeError:
            return sent, problem
    if isinstance(value, float) and value.is_integer() and abs(value) < _EXACT_INTEGERS:
        value = int(value)
    if isinstance(value, str) or _mismatch(value, schema):
        return sent, problem
    return value, None


def _mismatch(value: Any, schema: Schema) -> str | None:
    if isinstance(value, float) and not math.isfinite(value):
        return "must be a finite number"
    if isinstance(value, str) and not value.isascii() and _SURROGATE.search(value):
        return "must be valid Unicode"
    if declared := schema.get("type"):
        kinds = [declared] if isinstance(declared, str) else declared
        kind = _KINDS.get(type(value))
        if kind not in kinds and not (kind == "integer" and "number" in kinds):
            return f"must be of type {' or '.join(kinds)}"
    choices = [schema["const"]] if "const" in schema else schema.get("enum")
    if choices is not None and not is_among(value, choices):
        return "is not one of the choices"
    return None


def _out_of_bounds(value: Any, schema: Schema) -> str | None:
    for keyword, holds, message in _BOUNDS.get(_KINDS.get(type(value), ""), ()):
        if keyword in schema and not holds(value, schema[keyword]):
            return message.format(schema[keyword])
    return None


def _has_format(text: str, name: str) -> bool:
    if name not in _FORMATS:
        return True
    if name.startswith("date"):
        try:
            datetime.fromisoformat(text.upper())
        except ValueError:
            return False
    return re.fullmatch(_FORMATS[name], text) is not None
