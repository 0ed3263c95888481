import json
import math
from collections.abc import AsyncIterator, Iterable, Iterator
from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from enum import Enum
from inspect import Signature
from pathlib import PurePosixPath
from typing import Annotated, Any, Literal, TypedDict

import msgspec
import pydantic
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from jsonschema import Draft202012Validator
from pydantic import BaseModel, Field, SerializeAsAny, computed_field

from nonstick.functions.content import (
    Audio,
    EmbeddedResource,
    Image,
    ResourceLink,
    Text,
    ToolResult,
    to_block,
)
from nonstick.functions.results import Output, to_json
from nonstick.protocol.errors import DefinitionError, ToolError

UNTYPED = Signature.empty


class Row(BaseModel):
    id: int
    score: float = 0.5


class Special(Row):
    more: float = 1.0


class Aliased(BaseModel):
    user_id: int = Field(alias="userId")
    hidden: str = Field("", exclude=True)

    @computed_field
    @property
    def double(self) -> int:
        return self.user_id * 2


@pydantic.dataclasses.dataclass
class Account:
    name: str
    hidden: str = Field("", exclude=True)


class Loose(BaseModel, extra="allow"):
    anything: Any = None


class Tree(BaseModel):
    children: list[Tree] = []


@dataclass
class Point:
    x: int
    side: Literal["left", "right"] = "left"


@dataclass
class Derived:
    n: int

    def __post_init__(self):
        self.n *= 2


class Totals(TypedDict):
    day: date


class Colour(Enum):
    RED = "red"


def send(annotation, value):
    return json.loads(msgspec.json.encode(Output(annotation).encode(value)))


def text(value):
    return {"type": "text", "text": value}


def changed(row, **fields):
    return row.model_copy(update=fields)


@pytest.mark.parametrize(
    ("annotation", "value", "expected"),
    [
        (int, 2**53 + 1, 2**53 + 1),
        (float, 1, 1.0),
        (bool, False, False),
        (int | None, None, None),
        (bytes, b"\xff\x00", "/wA="),
        (list[bytes | int], [b"\xff", 1], ["/w==", 1]),
        (pydantic.Base64Bytes, b"\xff", "/w=="),
        (list[str], ["NaN", "Infinity"], ["NaN", "Infinity"]),
        (list[Row], [Row(id=1), {"id": 2}], [{"id": 1, "score": 0.5}, {"id": 2, "score": 0.5}]),
        (Row, Special(id=1), {"id": 1, "score": 0.5}),
        (Row | str, "none", "none"),
        (Aliased, {"user_id": 1, "hidden": "x"}, {"userId": 1, "double": 2}),
        (Account, Account("a", "x"), {"name": "a"}),
        (Derived, Derived(2), {"n": 4}),
        (Tree, Tree(children=[Tree()]), {"children": [{"children": []}]}),
        (Point, Point(1), {"x": 1, "side": "left"}),
        (Totals, {"day": date(2026, 7, 28)}, {"day": "2026-07-28"}),
        (Colour, Colour.RED, "red"),
        (dict, {1: b"\xff", "r": Row(id=1)}, {"1": "/w==", "r": {"id": 1, "score": 0.5}}),
        (Loose, Loose(anything=b"\xff", more=b"\xff"), {"anything": "/w==", "more": "/w=="}),
    ],
)
def test_schema_structure_and_text_agree(annotation, value, expected):
    result = send(annotation, value)
    assert repr(result["structuredContent"]) == repr(expected)
    assert json.loads(result["content"][0]["text"]) == expected
    schema = Output(annotation).schema
    assert schema
    Draft202012Validator(schema).validate(expected)


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        (5, 5),
        (["a", "b"], ["a", "b"]),
        (Aliased(userId=1, hidden="x"), {"userId": 1, "double": 2}),
        ({"p": Point(1), "s": {1}}, {"p": {"x": 1, "side": "left"}, "s": [1]}),
        ((Decimal("1.10"), PurePosixPath("/a"), Colour.RED), ["1.10", "/a", "red"]),
    ],
)
def test_untyped_data_is_structured_without_a_schema(value, expected):
    assert Output(UNTYPED).schema is None
    assert send(UNTYPED, value)["structuredContent"] == json.loads(to_json(value)) == expected


PNG = {"type": "image", "data": "/w==", "mimeType": "image/png"}


@pytest.mark.parametrize(
    ("annotation", "value", "content"),
    [
        (str, "é\u2028\n", [text("é\u2028\n")]),
        (Annotated[str, Field(description="Prose.")], "a", [text("a")]),
        (None, None, []),
        (str | None, None, []),
        (Image, Image(data=b"\xff"), [PNG]),
        (list[Image | str], ["a", Image(data=b"\xff")], [text("a"), PNG]),
        (list[Image | str], ["a"], [text("a")]),
        (list[Image], [], []),
        (UNTYPED, [Image(data=b"\xff"), {"a": 1}], [PNG, text('{"a":1}')]),
    ],
)
def test_prose_and_media_get_no_structured_form(annotation, value, content):
    assert Output(annotation).schema is None
    assert send(annotation, value) == {"content": content}


def cycle():
    value = {}
    value["again"] = value
    return value


@pytest.mark.parametrize(
    ("annotation", "value", "place"),
    [
        (float, math.inf, "result:"),
        (int, True, "result:"),
        (int, "SECRET", "result:"),
        (str, None, "result:"),
        (str, b"SECRET", "result:"),
        (None, "SECRET", "result:"),
        (Annotated[int, Field(gt=0)], 0, "result:"),
        (Literal["a"], "SECRET", "result:"),
        (Row, {"score": 1}, "result.id:"),
        (list[Row], [Row(id=1), {"id": "SECRET"}], "result[1].id:"),
        (list[Row], [Row(id=1), Row(id=2, score=math.nan)], "result[1].score:"),
        (list[Row], [changed(Row(id=1), id="SECRET")], "result[0].id:"),
        (Row | None, changed(Row(id=1), id="SECRET"), "result.id:"),
        (Row, Row.model_construct(score=1.0), "field `id`"),
        (dict[str, list[Row | None]], {"a": [None, Row.model_construct()]}, "field `id`"),
        (Point, Point("SECRET"), "result.x:"),
        (list[Point], [Point(1), Point(1, "SECRET")], "result[1].side:"),
        (SerializeAsAny[Row], Special(id=1, more=math.nan), "result.more:"),
        (Loose, Loose(anything=[Row(id=1, score=math.inf)]), "result.anything[0].score:"),
        (Loose, Loose(more=math.nan), "result.more:"),
        (dict, {"a": {"b": math.nan}}, "result.a.b:"),
        (UNTYPED, {"a": Row(id=1, score=math.nan)}, "result.a.score:"),
        (UNTYPED, {"x": object()}, "result.x:"),
        (UNTYPED, {"x": Image(data=b"")}, "result.x:"),
        (UNTYPED, (n for n in range(2)), "result:"),
        (UNTYPED, cycle(), "result.again.again"),
        (str, "SECRET\ud800", "result"),
        (list[str], ["SECRET\ud800"], "result[0]:"),
        (UNTYPED, {"\ud800": 1}, "result"),
        (UNTYPED, Text("SECRET\ud800"), "result.text:"),
        (UNTYPED, ToolResult("a", meta={"m": math.nan}), "result.m:"),
        (Row, ToolResult("no structure"), "result:"),
    ],
)
def test_what_cannot_be_sent_names_the_field_and_hides_the_value(annotation, value, place):
    with pytest.raises(ToolError) as caught:
        Output(annotation).encode(value)
    assert place in str(caught.value)
    assert b"SECRET" not in str(caught.value).encode()


@pytest.mark.parametrize(
    "annotation",
    [Iterator[int], AsyncIterator[str], Iterable[int], dict[str, Iterable[int]], dict[str, Image]],
)
def test_unencodable_annotations_fail_at_registration(annotation):
    with pytest.raises(DefinitionError):
        Output(annotation)


def test_a_whole_result():
    whole = ToolResult(["a", Image(data=b"\xff")], {"n": 1}, is_error=True, meta={"k": b"\xff"})
    assert send(ToolResult, whole) == {
        "content": [text("a"), PNG],
        "structuredContent": {"n": 1},
        "isError": True,
        "_meta": {"k": "/w=="},
    }
    assert send(ToolResult, ToolResult(structured_content=[1]))["content"] == [text("[1]")]
    assert send(Row, ToolResult("a", {"id": 1}))["structuredContent"] == {"id": 1, "score": 0.5}
    assert send(Row, ToolResult("a", is_error=True)) == {"content": [text("a")], "isError": True}


def test_blocks(tmp_path):
    (tmp_path / "photo.JPG").write_bytes(b"\xff")
    assert to_block(Image(path=tmp_path / "photo.JPG")) == PNG | {"mimeType": "image/jpeg"}
    assert to_block(Audio(data=b""))["mimeType"] == "audio/wav"
    assert to_block(Audio(data=b"", format="mp3"))["mimeType"] == "audio/mpeg"
    assert to_block(Image(data=b"", mime_type="image/x"))["mimeType"] == "image/x"
    assert to_block(Text("a", annotations={"priority": 1}, meta={"k": None})) == text("a") | {
        "annotations": {"priority": 1},
        "_meta": {"k": None},
    }
    assert to_block(ResourceLink("x://1", "one", size=0)) == {
        "type": "resource_link",
        "uri": "x://1",
        "name": "one",
        "size": 0,
    }
    assert to_block(EmbeddedResource("x://1", text="")) == {
        "type": "resource",
        "resource": {"uri": "x://1", "mimeType": "text/plain", "text": ""},
    }
    assert to_block(EmbeddedResource("x://1", b"\xff"))["resource"]["blob"] == "/w=="
    with pytest.raises(TypeError, match="data=bytes or path="):
        Image(b"\xff")
    with pytest.raises(ToolError, match="not int"):
        to_block(5)


@settings(derandomize=True, max_examples=150, deadline=None, database=None)
@given(
    st.recursive(
        st.none() | st.booleans() | st.integers() | st.floats() | st.text(st.characters()),
        lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(), inner, max_size=3),
        max_leaves=6,
    )
)
def test_a_value_round_trips_exactly_if_json_can_hold_it(value):
    try:
        json.dumps(value, allow_nan=False, ensure_ascii=False).encode()
    except ValueError:
        with pytest.raises(ToolError):
            to_json(value)
    else:
        assert repr(json.loads(to_json(value))) == repr(value)


@dataclass
class Account:
    name: str
    token: Annotated[str, Field(exclude=True)]
    pin: Any = Field(exclude=True)  # noqa: RUF009


@pydantic.dataclasses.dataclass
class CheckedAccount(Account): ...


@dataclass
class UnresolvedAccount:
    name: Nowhere  # noqa: F821
    token: Annotated[str, Field(exclude=True)]
    pin: Any = Field(exclude=True)  # noqa: RUF009


@pytest.mark.parametrize("kind", [Account, CheckedAccount, UnresolvedAccount])
@pytest.mark.parametrize("annotation", [UNTYPED, dict, dict[str, list[Any]]])
def test_excluded_fields_of_an_undeclared_dataclass_stay_out(kind, annotation):
    result = Output(annotation).encode({"accounts": [kind("a", "private", object())]})
    assert result["content"][0]["text"] == '{"accounts":[{"name":"a"}]}'


@pytest.mark.parametrize(
    ("annotation", "value", "text"),
    [
        (dict[str, Any] | Row, Special(id=1), '{"id":1,"score":0.5}'),
        (list[dict] | list[Row], [Special(id=1)], '[{"id":1,"score":0.5}]'),
        (list[Any] | dict[str, Any], {"a": b"\xff"}, '{"a":"/w=="}'),
        (dict, {b"\xff": 1, date(2026, 7, 28): 2, 3: 3}, '{"/w==":1,"2026-07-28":2,"3":3}'),
    ],
)
def test_an_untyped_container_takes_only_its_own_values(annotation, value, text):
    assert Output(annotation).encode(value)["content"][0]["text"] == text


@pytest.mark.parametrize("annotation", [list, list[Any], list[dict] | list[Any], list[Any] | str])
def test_a_mistyped_model_in_an_untyped_container_is_not_sent(annotation):
    with pytest.raises(ToolError, match=r"result\[0\]\.id: not of its declared type"):
        Output(annotation).encode([Row.model_construct(id="private")])


class Loose(BaseModel):
    meta: dict = None
    tags: list[Any] = None


def test_an_untyped_container_may_default_to_none():
    assert Output(Loose).encode(Loose())["content"][0]["text"] == '{"meta":null,"tags":null}'
    assert to_json([Loose()]) == b'[{"meta":null,"tags":null}]'


def test_a_mistyped_container_is_named():
    with pytest.raises(ToolError, match=r"result\.meta: not of its declared type"):
        Output(Loose).encode(Loose.model_construct(meta=["private"]))


def test_excluded_fields_stay_out_inside_a_struct():
    class Page(msgspec.Struct, rename="camel", tag=True, frozen=True):
        all_accounts: list
        note: Any = msgspec.UNSET

    page = Page([Account("a", "private", object())])
    assert to_json(page) == b'{"type":"Page","allAccounts":[{"name":"a"}]}'
    assert page.all_accounts[0].token == "private"
