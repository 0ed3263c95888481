"""JSON Schemas: generated from a core schema, then made as plain as they can truthfully be."""

import re
from collections.abc import Callable
from enum import Flag
from typing import Any

from pydantic.json_schema import GenerateJsonSchema, JsonSchemaMode

from nonstick.functions.repair import Schema, is_finite
from nonstick.functions.standard_types import is_own_json

_ONE = ("items", "additionalProperties", "propertyNames", "contains", "not", "contentSchema")
_LISTS = ("anyOf", "oneOf", "allOf", "prefixItems")
_MAPS = ("properties", "patternProperties")
_DEFINITIONS = "#/$defs/"
_RECASING = {"to_lower", "to_upper"}
_NULL = {"type": "null"}


class _Methods(dict[str, Any]):
    """A generator's method for each kind of node. Pydantic would bind all fifty in advance."""

    def __init__(self, generator: GenerateJsonSchema) -> None:
        self._generator = generator

    def __missing__(self, kind: str) -> Any:
        return getattr(self._generator, f"{kind.replace('-', '_')}_schema")


class _Generator(GenerateJsonSchema):
    ignored_warning_kinds = {"skipped-choice", "non-serializable-default"}  # noqa: RUF012

    def build_schema_type_to_method(self) -> dict[Any, Any]:
        return _Methods(self)

    def encode_default(self, dft: Any) -> Any:
        # Pydantic builds an adapter for each default, even one that is JSON already.
        return dft if is_own_json(dft) else super().encode_default(dft)

    def get_default_value(self, schema: Any) -> Any:
        # A result may hold it, though it is shorter than its field allows.
        if self.mode == "serialization" and schema.get("default_factory") in (list, dict, set, str):
            return schema["default_factory"]()
        return super().get_default_value(schema)

    def ser_schema(self, schema: Any) -> Schema | None:
        written = super().ser_schema(schema)
        if written is None and schema["type"] == "function-plain":
            # Pydantic supposes that a serializer with no return type keeps to its field's schema.
            package = str(getattr(schema["function"], "__module__", "")).partition(".")[0]
            return None if package == "pydantic" else {}
        return written

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False

    def sort(self, value: Schema, parent_key: str | None = None) -> Schema:
        return value

    def bytes_schema(self, schema: Any) -> Schema:
        if self.mode == "serialization":
            return {"type": "string", "contentEncoding": "base64"}
        return super().bytes_schema(schema)

    def str_schema(self, schema: Any) -> Schema:
        text = super().str_schema(schema)
        # What is sent need not match: its case has changed, or JSON Schema has no such flag.
        config = self._config
        recased = config.str_to_lower or config.str_to_upper or schema.keys() & _RECASING
        has_flags = getattr(schema.get("pattern"), "flags", re.UNICODE) != re.UNICODE
        if self.mode == "serialization" and (recased or has_flags):
            text.pop("pattern", None)
        return text

    def enum_schema(self, schema: Any) -> Schema:
        choices = super().enum_schema(schema)
        if self.mode == "serialization" and issubclass(schema["cls"], Flag):
            del choices["enum"]  # Flags also come combined.
        return choices

    def model_fields_schema(self, schema: Any) -> Schema:
        return _closed(super().model_fields_schema(schema), schema)

    def dataclass_args_schema(self, schema: Any) -> Schema:
        return _closed(super().dataclass_args_schema(schema), schema)


def _closed(schema: Schema, node: Any) -> Schema:
    if node.get("extra_behavior") == "forbid":
        schema["additionalProperties"] = False
    return schema


def json_schema(core: Any, mode: JsonSchemaMode) -> Schema:
    """The schema of exactly what is valid, with only recursive references left in it."""
    root = _Generator().generate(core, mode)
    definitions = root.pop("$defs", {})
    for schema in (root, *definitions.values()):
        schema.pop("title", None)  # The name of a Python class.
    recursive: dict[str, None] = {}

    def inline(schema: Schema, inside: tuple[str, ...]) -> Schema:
        name = schema.get("$ref", "").removeprefix(_DEFINITIONS)
        if name in definitions:
            if name in inside or (inside and name in recursive):
                recursive[name] = None
                return schema
            siblings = {key: value for key, value in schema.items() if key != "$ref"}
            return inline(definitions[name] | siblings, (*inside, name))
        return _tidy(_map_children(schema, lambda child: inline(child, inside)), mode)

    root = inline(root, ())
    while pending := [name for name in recursive if name not in root.get("$defs", ())]:
        root.setdefault("$defs", {})[pending[0]] = inline(definitions[pending[0]], (pending[0],))
    return root


def plain_optionals(schema: Schema) -> Schema:
    """Show each optional property as its plain type. For input only: null is still accepted."""
    schema = _map_children(schema, plain_optionals)
    if "$defs" in schema:
        schema["$defs"] = {name: plain_optionals(d) for name, d in schema["$defs"].items()}
    for name, child in schema.get("properties", {}).items():
        if name not in schema.get("required", ()) and isinstance(child, dict):
            schema["properties"][name] = without_null(child)
    return schema


def without_null(schema: Schema) -> Schema:
    schema = {key: value for key, value in schema.items() if (key, value) != ("default", None)}
    if branches := [branch for branch in schema.get("anyOf", ()) if branch != _NULL]:
        del schema["anyOf"]
        return (branches[0] if len(branches) == 1 else {"anyOf": branches}) | schema
    if choices := [choice for choice in schema.get("enum", ()) if choice is not None]:
        schema["enum"] = choices
        if all(isinstance(choice, str) for choice in choices):
            schema["type"] = "string"
    return schema


def _map_children(schema: Schema, change: Callable[[Schema], Schema]) -> Schema:
    def visit(child: Any) -> Any:
        return change(child) if isinstance(child, dict) else child

    copy = dict(schema)
    for keyword, value in schema.items():
        if keyword in _ONE:
            copy[keyword] = visit(value)
        elif keyword in _LISTS:
            copy[keyword] = [visit(child) for child in value]
        elif keyword in _MAPS:
            copy[keyword] = {name: visit(child) for name, child in value.items()}
    return copy


def _requiring(name: str, schema: Schema) -> Schema:
    required = schema.get("required", [])
    is_optional = name in schema.get("properties", ()) and name not in required
    return schema | {"required": [name, *required]} if is_optional else schema


def _tidy(schema: Schema, mode: JsonSchemaMode) -> Schema:
    """Remove what some clients refuse."""
    if (tag := schema.pop("discriminator", None)) and "oneOf" in schema:
        schema["anyOf"] = schema.pop("oneOf")
        if mode == "validation":  # The tag chooses the member, so its default never applies.
            schema["anyOf"] = [_requiring(tag["propertyName"], one) for one in schema["anyOf"]]
    if schema.get("additionalProperties") in (True, {}):
        del schema["additionalProperties"]
    if not is_finite(schema.get("default")):
        del schema["default"]
    if schema.get("type") == "array" and schema.get("items", True) is True:
        # A client that knows no `prefixItems` reads this as the type of every item.
        prefix = schema.get("prefixItems", []) if "items" not in schema else []
        kinds = [item for index, item in enumerate(prefix) if item not in prefix[:index]]
        schema["items"] = {"anyOf": kinds} if len(kinds) > 1 else kinds[0] if kinds else {}
    return schema
