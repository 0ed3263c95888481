import json
import math
from dataclasses import dataclass
from enum import Enum
from typing import Annotated, Any, Literal

import pytest
from jsonschema import Draft202012Validator
from pydantic import BaseModel, Field

from nonstick.functions.function import Function
from nonstick.protocol.errors import DefinitionError, ToolError


class Context: ...


class Size(Enum):
    SMALL = 1
    LARGE = 2


class Item(BaseModel):
    """A thing to buy."""

    title: str = Field(title="Name")
    size: Size | None = None
    note: str | None


@dataclass
class Cat:
    kind: Literal["cat"]


@dataclass
class Dog:
    kind: Literal["dog"]


class Tree(BaseModel):
    item: Item
    children: list[Tree] | None = None


def read(fn, **options):
    return Function(fn, context_type=Context, **options)


def properties(fn):
    schema = read(fn).input_schema
    Draft202012Validator.check_schema(schema)
    return schema["properties"]


def test_references_are_inlined_and_optionals_are_plain():
    def order(item: Item | None = None): ...

    assert read(order).input_schema == {
        "type": "object",
        "additionalProperties": False,
        "properties": {
            "item": {
                "type": "object",
                "description": "A thing to buy.",
                "additionalProperties": False,
                "required": ["title", "note"],
                "properties": {
                    "title": {"type": "string", "title": "Name"},
                    "size": {"type": "integer", "enum": [1, 2]},
                    "note": {"anyOf": [{"type": "string"}, {"type": "null"}]},
                },
            }
        },
    }


def test_no_parameters():
    closed = {"type": "object", "properties": {}, "additionalProperties": False}
    assert read(lambda: None).input_schema == closed


def test_only_recursive_references_remain():
    def plant(tree: Tree, other: Tree, item: Item): ...

    schema = read(plant).input_schema
    assert list(schema["$defs"]) == ["Tree"]
    assert schema["$defs"]["Tree"]["properties"]["children"]["items"] == {"$ref": "#/$defs/Tree"}
    assert schema["properties"]["tree"]["type"] == schema["properties"]["other"]["type"] == "object"
    assert "$defs/Item" not in json.dumps(schema)


def test_shapes_that_clients_refuse_are_avoided():
    def tool(
        rows: list,
        pair: tuple[int, str],
        free: dict[str, Any],
        anything,
        mode: Literal["a", None] = None,
        limit: float = math.inf,
        marker: Any = object(),  # noqa: B008
    ): ...

    kinds = [{"type": "integer"}, {"type": "string"}]
    assert properties(tool) == {
        "rows": {"type": "array", "items": {}},
        "pair": {
            "type": "array",
            "prefixItems": kinds,
            "items": {"anyOf": kinds},
            "minItems": 2,
            "maxItems": 2,
        },
        "free": {"type": "object"},
        "anything": {},
        "mode": {"type": "string", "enum": ["a"]},
        "limit": {"type": "number"},
        "marker": {},
    }


def test_a_tagged_union_keeps_no_dangling_mapping():
    def adopt(pet: Annotated[Cat | Dog, Field(discriminator="kind")]): ...

    pet = properties(adopt)["pet"]
    assert list(pet) == ["anyOf"]
    assert [branch["properties"]["kind"]["const"] for branch in pet["anyOf"]] == ["cat", "dog"]


def test_a_tag_is_required_though_it_has_a_default():
    @dataclass
    class Fish:
        fins: int
        kind: Literal["fish"] = "fish"

    def adopt(pet: Annotated[Cat | Fish, Field(discriminator="kind")], gift: Fish): ...

    published = properties(adopt)
    assert [one["required"] for one in published["pet"]["anyOf"]] == [["kind"], ["kind", "fins"]]
    assert published["gift"]["required"] == ["fins"]


def test_header_marks_stay_on_the_property():
    mark = Field(json_schema_extra={"x-mcp-header": "Region"})

    def tool(
        a: Annotated[str, mark],
        b: Annotated[str | None, mark] = None,
        c: Annotated[str, mark] | None = None,
        d: str | None = Field(None, json_schema_extra={"x-mcp-header": "Region"}),
    ): ...

    assert properties(tool) == {n: {"type": "string", "x-mcp-header": "Region"} for n in "abcd"}


def handwritten():
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "type": "object",
        "$defs": {"address": {"$anchor": "address", "type": "object", "required": ["city"]}},
        "properties": {"n": {"type": "integer", "minimum": 1}, "address": {"$ref": "#address"}},
        "if": {"required": ["address"]},
        "then": {"required": ["n"]},
        "additionalProperties": False,
    }


def test_a_handwritten_schema_is_listed_intact_enforced_and_repaired():
    function = read(lambda **kwargs: None, input_schema=handwritten(), ignored_arguments=["id"])
    assert function.input_schema == handwritten()
    sent = b'{"n": "2", "address": "{\\"city\\": 1}", "id": 1}'
    assert function.parse(sent) == {"n": 2, "address": {"city": 1}}
    assert function.parse(b'{"n": null}') == {}
    for text, reason in [
        (b'{"n": 0}', "n: 0 is less than the minimum of 1"),
        (b'{"n": true}', "n: True is not of type"),
        (b'{"n": 1e999}', "n: Numbers should be finite"),
        (b'{"address": {"city": 1}}', "'n' is a required property"),
        (b'{"m": 1}', "m: unknown name\nValid names: n, address"),
        (b'{"n": "%s"}' % (b"x" * 9999), "is not of type 'integer'"),
    ]:
        with pytest.raises(ToolError, match=reason):
            function.parse(text)


def test_a_handwritten_schema_feeds_named_parameters_but_never_the_context():
    def tool(ctx: Context, cat: Cat, n: int = 3, **rest): ...

    function = read(tool, input_schema={"type": "object"})
    assert function.parse(b'{"cat": {"kind": "cat"}, "z": 1}') == {
        "cat": Cat("cat"),
        "n": 3,
        "z": 1,
    }
    with pytest.raises(ToolError, match="ctx: unknown name"):
        function.parse(b'{"cat": {"kind": "cat"}, "ctx": 1}')


def test_a_handwritten_schema_is_read_in_its_own_dialect():
    schema = {
        "$schema": "http://json-schema.org/draft-07/schema#",
        "type": "object",
        "dependencies": {"a": ["b"]},
    }
    with pytest.raises(ToolError, match="'b' is a dependency of 'a'"):
        read(lambda **kwargs: None, input_schema=schema).parse(b'{"a": 1}')


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"type": "array"}, "at its root"),
        ({"$schema": "urn:example:dialect"}, "unsupported"),
        ({"properties": {"n": {"type": "whole"}}}, r"invalid at \$.properties.n.type"),
        ({"properties": {"n": {"$ref": "urn:example:elsewhere"}}}, "not inside it"),
        ({"properties": {"n": {"$ref": "#/$defs/gone"}}}, "not inside it"),
        ({"properties": {"m": {}}}, "no parameter takes its property 'm'"),
    ],
)
def test_a_bad_handwritten_schema_fails_at_registration(change, reason):
    with pytest.raises(DefinitionError, match=reason):
        read(lambda n=0: None, input_schema={"type": "object"} | change)


def test_parameters_of_one_type_keep_their_own_defaults_and_descriptions():
    def first(a: list[str] = [], *, size: Size, n: int):  # noqa: B006
        """Args:
        a: Tags.
        """

    def second(n: int = 3, a: list[str] | None = None, *, b: list[str]): ...

    one, two = read(first), read(second)
    strings = {"type": "array", "items": {"type": "string"}}
    assert list(one.input_schema["properties"]) == ["a", "size", "n"]
    assert one.input_schema["required"] == ["size", "n"]
    assert one.input_schema["properties"]["a"] == strings | {"default": [], "description": "Tags."}
    assert two.input_schema["properties"] == {
        "n": {"type": "integer", "default": 3},
        "a": strings,
        "b": strings,
    }
    assert two.parse(b'{"b": []}') == {"n": 3, "a": None, "b": []}
    one.parse(b'{"size": 1, "n": 1}')["a"].append("left by a call")
    assert one.parse(b'{"size": 1, "n": 1}')["a"] == []


def test_types_that_python_holds_equal_keep_their_own_schemas():
    def pick(a: Literal["x", "y"], b: Literal["y", "x"], c: int | str, d: str | int): ...

    shown = properties(pick)
    assert [shown[name]["enum"][0] for name in "ab"] == ["x", "y"]
    assert [shown[name]["anyOf"][0]["type"] for name in "cd"] == ["integer", "string"]


def test_an_authors_type_is_asked_for_its_schema_at_each_registration():
    shelves = ["top"]

    class Place(BaseModel):
        shelf: str = Field(json_schema_extra=lambda schema: schema.update(enum=list(shelves)))

    def put(place: Place): ...

    assert properties(put)["place"]["properties"]["shelf"]["enum"] == ["top"]
    shelves.append("bottom")
    assert properties(put)["place"]["properties"]["shelf"]["enum"] == ["top", "bottom"]
