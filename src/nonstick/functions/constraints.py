"""Holds a result's JSON to the constraints that its output schema publishes.

Pydantic does not check a model instance again, though an assignment may have broken it, and making
it do so would run the author's validators twice. jsonschema takes milliseconds for a few dozen
rows. So the published schema is turned back into a core schema, with none of the author's code.
"""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

from pydantic_core import SchemaError

from nonstick.functions.core import Node, validator_for
from nonstick.functions.repair import Schema

_KINDS = {
    "integer": "int",
    "number": "float",
    "string": "str",
    "boolean": "bool",
    "null": "none",
    "array": "list",
    "object": "dict",
}
_BOUNDS = {
    "minimum": "ge",
    "maximum": "le",
    "exclusiveMinimum": "gt",
    "exclusiveMaximum": "lt",
    "multipleOf": "multiple_of",
}
_SIZES = {
    f"{end}{unit}": f"{end}_length"
    for end in ("min", "max")
    for unit in ("Length", "Items", "Properties")
}
_CONSTRAINTS = {
    "int": _BOUNDS,
    "float": _BOUNDS,
    "str": _SIZES | {"pattern": "pattern"},
    "list": _SIZES,
    "dict": _SIZES,
}
_ANY = {"type": "any"}


def constraint_check(schema: Schema) -> Callable[[bytes], object] | None:
    """What raises `ValidationError` for JSON that breaks a constraint. None: there is none."""
    translation = _Translation(schema.get("$defs", {}))
    core = translation.whole(schema)
    if not translation.constraints:
        return None
    # A model may have chosen the second, whose patterns can look around.
    for engine in ("rust-regex", "python-re"):
        with suppress(SchemaError):
            return validator_for(core, {"regex_engine": engine}).validate_json
    return None  # The author's `json_schema_extra` is not JSON Schema.


class _Translation:
    """What it does not know, it allows."""

    def __init__(self, definitions: dict[str, Schema]) -> None:
        self._definitions = {f"#/$defs/{name}": each for name, each in definitions.items()}
        self.constraints = self._references = 0

    def whole(self, root: Schema) -> Node:
        definitions = [self._of(each) | {"ref": ref} for ref, each in self._definitions.items()]
        return {"type": "definitions", "schema": self._of(root), "definitions": definitions}

    def _of(self, schema: Any) -> Node:
        if not isinstance(schema, dict):
            return _ANY
        if schema.get("$ref") in self._definitions:
            self._references += 1
            return {"type": "definition-ref", "schema_ref": schema["$ref"]}
        if branches := schema.get("anyOf") or schema.get("oneOf"):
            return self._union(branches)
        if choices := [schema["const"]] if "const" in schema else schema.get("enum"):
            self.constraints += 1
            return _one_of(*choices)
        if schema.get("writeOnly"):
            return _ANY  # A secret, whose mask is what gets sent.
        kind = _KINDS.get(str(schema.get("type")), "any")
        if kind == "dict" and "properties" in schema:
            return self._record(schema)
        node = {"type": kind, **self._constraints(kind, schema)}
        if kind == "dict":
            return node | {"values_schema": self._of(schema.get("additionalProperties"))}
        if kind != "list":
            return node
        node |= {"items_schema": self._of(schema.get("items")), "fail_fast": True}
        if first := schema.get("prefixItems"):
            items = [*map(self._of, first), node["items_schema"]]
            node |= {"type": "tuple", "items_schema": items, "variadic_item_index": len(first)}
        return node

    def _union(self, branches: list[Any]) -> Node:
        """Members that recur are checked one level deep: each try would double the time."""
        followed = self._definitions
        if sum(branch != {"type": "null"} for branch in branches) > 1:
            self._definitions = {}
        union = _either(*map(self._of, branches))
        self._definitions = followed
        return union

    def _record(self, schema: Schema) -> Node:
        required = schema.get("required", ())
        fields = {}
        for name, each in schema["properties"].items():
            before = self.constraints, self._references
            field = self._field(each)
            # The others are skipped, which is quicker than reading them.
            if (self.constraints, self._references) != before:
                needed = name in required
                fields[name] = {"type": "typed-dict-field", "schema": field, "required": needed}
        return {"type": "typed-dict", "fields": fields}

    def _field(self, schema: Any) -> Node:
        """Pydantic lets a default break its field's rules, as in `n: int = None`."""
        if isinstance(schema, dict) and "default" in schema:
            return _either(self._of(schema), _one_of(schema["default"]))
        return self._of(schema)

    def _constraints(self, kind: str, schema: Schema) -> Node:
        names = _CONSTRAINTS.get(kind, {})
        found = {names[keyword]: schema[keyword] for keyword in names.keys() & schema.keys()}
        self.constraints += len(found)
        return found


def _either(*choices: Node) -> Node:
    return {"type": "union", "choices": list(choices), "mode": "left_to_right"}


def _one_of(*values: Any) -> Node:
    return {"type": "literal", "expected": list(values)}
