"""A function's parameters as one record: its core schema, and its JSON Schema.

Pydantic takes a millisecond over a record, but most parameters are of a few standard types and
differ only in name, default and description. So it is asked about each of those types once.
"""

from collections.abc import Sequence
from functools import cache
from typing import Any, NamedTuple

from pydantic_core.core_schema import with_default_schema

from nonstick.functions.core import Node, core_schema_of, incoming, rewrite, typed_dict
from nonstick.functions.parameters import Parameter
from nonstick.functions.repair import Schema
from nonstick.functions.schemas import json_schema
from nonstick.functions.standard_types import is_own_json, is_standard, once_for_standard_types


class Record(NamedTuple):
    core: Node
    schema: Schema


def record_of(parameters: Sequence[Parameter], takes_more: bool) -> Record:
    fields, properties, required = {}, {}, []
    # These go to pydantic together, as their types may share definitions.
    others = {}
    for parameter in parameters:
        if not _is_ordinary(parameter):
            others[parameter.keyword] = parameter.declaration
            continue
        fields[parameter.keyword], properties[parameter.name] = _ordinary_field(parameter)
        if parameter.required:
            required.append(parameter.name)
    core, schema = _generate(others, takes_more) if others else _empty(takes_more)

    root = core["schema"] if core["type"] == "definitions" else core
    fields |= root["fields"]
    root = root | {"fields": {p.keyword: fields[p.keyword] for p in parameters}}
    core = core | {"schema": root} if core["type"] == "definitions" else root

    properties |= schema["properties"]
    required += schema.get("required", ())
    names = [name for p in parameters if (name := p.name) in properties]
    listed: Schema = {"type": "object", "properties": dict.fromkeys(names) | properties}
    if required:
        listed["required"] = [name for name in listed["properties"] if name in required]
    return Record(core, listed | {key: schema[key] for key in schema if key not in listed})


def _is_ordinary(parameter: Parameter) -> bool:
    return (
        not (parameter.ask or parameter.constraints)
        and parameter.attributes.keys() <= {"default", "description"}
        and is_own_json(parameter.attributes.get("default"))
        and is_standard(parameter.type)
    )


def _ordinary_field(parameter: Parameter) -> tuple[Node, Schema]:
    field, schema = _bare_field(parameter.type)
    if not parameter.required:
        default = parameter.attributes["default"]
        optional = with_default_schema(field["schema"], default=default)
        field = field | {"schema": optional, "required": False}
        schema = schema | {"default": default}
    if parameter.description is not None:
        schema = schema | {"description": parameter.description}
    return field, schema


@once_for_standard_types
def _bare_field(annotation: Any) -> tuple[Node, Schema]:
    core, schema = _generate({"it": annotation}, takes_more=False)
    return core["fields"]["it"], schema["properties"]["it"]


@cache
def _empty(takes_more: bool) -> Record:
    return _generate({}, takes_more)


def _generate(declarations: dict[str, Any], takes_more: bool) -> Record:
    record = typed_dict("Arguments", declarations)
    record.__pydantic_config__ = {"extra": "allow"} if takes_more else {}
    core = rewrite(core_schema_of(record), incoming)
    core.pop("ref", None)  # Nothing refers to it, and pydantic would spend long on naming it.
    return Record(core, json_schema(core, "validation"))
