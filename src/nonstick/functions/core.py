"""Pydantic's core schemas, rewritten so that our rules hold at every depth.

Pydantic's lax mode reads `true` as 1, its strict mode refuses plain JSON behind a model's own
validators, and each model's configuration decides what becomes of NaN. Rewriting the schema once
lets pydantic-core enforce one policy in its single pass. The author's classes are left untouched.
"""

import re
import typing
from collections.abc import Callable
from functools import partial
from itertools import cycle
from typing import Any

from pydantic import TypeAdapter
from pydantic_core import PydanticCustomError, PydanticKnownError, SchemaValidator

from nonstick.functions.repair import is_among, is_finite

Node = dict[str, Any]
# Takes a copy of one node, and whether the author's own validator runs before it.
Rule = Callable[[Node, bool], Node]

_CHILDREN = {
    "arguments_schema",
    "choices",
    "computed_fields",
    "definitions",
    "extras_schema",
    "fields",
    "items_schema",
    "json_schema",
    "lax_schema",
    "python_schema",
    "return_schema",
    "schema",
    "serialization",
    "steps",
    "strict_schema",
    "values_schema",
}
_TypedDict: Any = typing.TypedDict
_NUMERAL = re.compile(r"[+-]?[\d.]+")


def core_schema_of(annotation: Any) -> Node:
    adapter: TypeAdapter[Any] = TypeAdapter(annotation)
    if not adapter.pydantic_complete:
        adapter.rebuild(raise_errors=True)
    return dict(adapter.core_schema)


def validator_for(schema: Any, config: Any = None) -> SchemaValidator:
    # A model's prebuilt validator would take the place of our rewritten copy.
    return SchemaValidator(schema, config, _use_prebuilt=False)


def rewrite(node: Node, rule: Rule, prepared: bool = False) -> Node:
    """A copy of a core schema, with `rule` applied to each node, innermost first."""
    inner = prepared or node.get("type") in ("function-before", "function-wrap")

    def visit(child: Any) -> Any:
        if isinstance(child, (list, tuple)):
            return type(child)(map(visit, child))
        return rewrite(child, rule, inner) if isinstance(child, dict) else child

    copy = dict(node)
    for key in node.keys() & _CHILDREN:
        if key in ("fields", "choices") and isinstance(node[key], dict):
            copy[key] = {name: visit(child) for name, child in node[key].items()}
        elif key != "serialization" or node[key]["type"].startswith("function"):
            copy[key] = visit(node[key])
    return rule(copy, prepared) if "type" in copy else copy


def bare_container(node: Node, untyped: Node) -> Node | None:
    """A list or dict of `Any`, without the function that a rule has put on each member.

    `untyped` is what the rule makes of `Any`. One call from pydantic for the whole container costs
    far less than one for each member.
    """
    members = {"list": "items_schema", "dict": "values_schema"}.get(node["type"])
    if members is None or node.get(members) != untyped or "ref" in node:
        return None
    has_plain_keys = node.get("keys_schema") in (None, {"type": "any"}, {"type": "str"})
    return node | {members: {"type": "any"}} if has_plain_keys else None


def exact(node: Node, prepared: bool) -> Node:
    """The rule for all values: a boolean is never a number, and numbers are finite.

    What an author's own validator hands on is converted as pydantic would convert it.
    """
    kind = node["type"]
    if kind in ("float", "decimal"):
        node["allow_inf_nan"] = False
    if kind in ("list", "set", "frozenset", "dict") or "variadic_item_index" in node:
        node["fail_fast"] = True  # A million bad items make one error.
    elif kind in ("int", "float", "bool") and not prepared:
        node["strict"] = True
    elif kind in ("int", "float", "timedelta", "fraction", "complex"):
        return _guard(node, _refuse_boolean)
    elif kind in ("literal", "enum"):
        choices = node["expected"] if kind == "literal" else [m.value for m in node["members"]]
        if any(isinstance(choice, int | float) for choice in choices):
            return _guard(node, partial(_refuse_lookalike, choices))
    return node


def incoming(node: Node, prepared: bool) -> Node:
    """The rule for what a peer sends: `exact`, with no unknown names and no guessed dates."""
    kind = node["type"]
    if kind == "generator":
        # An `Iterable` would be validated lazily, when the function is already running.
        node["type"] = "list"
    if kind == "any":
        return _finite(node)
    if bare := bare_container(node, _finite({"type": "any"})):
        return _finite(exact(bare, prepared))
    if kind in ("date", "time", "datetime"):
        return _guard(node, _refuse_boolean if prepared else _refuse_timestamp)
    if kind in ("model", "dataclass", "typed-dict"):
        fields = node if kind == "typed-dict" else node["schema"]
        chosen = node.get("config", {}).get("extra_fields_behavior")
        if fields.get("extra_behavior") == "allow":
            chosen = "allow"
        if fields["type"] in ("model-fields", "dataclass-args", "typed-dict"):
            if chosen is None and not prepared and not node.get("custom_init"):
                fields["extra_behavior"] = "forbid"
            elif chosen == "allow" and kind != "dataclass":
                fields.setdefault("extras_schema", incoming({"type": "any"}, prepared))
    if node.get("custom_init"):
        # Its `__init__` validates by the class's own schema, and not by our copy.
        return _guard(node, partial(_refuse_boolean_within, node["schema"]))
    return exact(node, prepared)


def _finite(node: Node) -> Node:
    return _around(node, "function-after", _refuse_non_finite)


def _guard(node: Node, check: Callable[[Any], Any]) -> Node:
    # The check hands on Python values, where strict mode would want a date and not its text.
    if node["type"] in ("date", "time", "datetime", "timedelta", "enum"):
        node["strict"] = False
    return _around(node, "function-before", check)


def _around(node: Node, kind: str, check: Callable[[Any], Any]) -> Node:
    outer = {"ref": node.pop("ref")} if "ref" in node else {}
    function = {"type": "no-info", "function": check}
    return {"type": kind, "function": function, "schema": node, **outer}


def _refuse_boolean(value: Any) -> Any:
    if isinstance(value, bool):
        raise PydanticCustomError("number_type", "Input should not be a boolean")
    return value


def _refuse_boolean_within(node: Node, value: Any) -> Any:
    """Follow the value through the schema, to wherever only a number will do."""
    kind = node["type"]
    parts: list[tuple[Node, Any]] = []
    if kind in ("int", "float"):
        _refuse_boolean(value)
    elif kind == "union" and all(_is_number(choice) for choice in node["choices"]):
        parts = [(node["choices"][0], value)]
    elif isinstance(node.get("fields"), dict) and isinstance(value, dict):
        aliases = {str(field.get("validation_alias")): field for field in node["fields"].values()}
        fields = node["fields"] | aliases
        parts = [(fields[name], value[name]) for name in value.keys() & fields.keys()]
    elif "values_schema" in node and isinstance(value, dict):
        parts = [(node["values_schema"], item) for item in value.values()]
    elif (items := node.get("items_schema")) and isinstance(value, list):
        schemas = items if isinstance(items, list) else [items]
        parts = list(zip(cycle(schemas), value))
    elif "schema" in node:
        parts = [(node["schema"], value)]
    for part in parts:
        _refuse_boolean_within(*part)
    return value


def _is_number(choice: Any) -> bool:
    return isinstance(choice, dict) and choice["type"] in ("int", "float")


def _refuse_lookalike(choices: list[Any], value: Any) -> Any:
    if isinstance(value, (int, float)) and value in choices and not is_among(value, choices):
        raise PydanticKnownError("literal_error", {"expected": " or ".join(map(repr, choices))})
    return value


def _refuse_non_finite(value: Any) -> Any:
    if not is_finite(value):
        raise PydanticKnownError("finite_number")
    return value


def _refuse_timestamp(value: Any) -> Any:
    # Pydantic would read "2024" as a moment in January 1970.
    if _NUMERAL.fullmatch(value) if isinstance(value, str) else isinstance(value, (int, float)):
        raise PydanticCustomError("iso_type", "Input should be ISO 8601 text, not a number")
    return value


def typed_dict(name: str, fields: dict[str, Any]) -> Any:
    """A record type whose fields may have any names, unlike a model's."""
    return _TypedDict(name, fields)
