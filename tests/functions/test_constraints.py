"""A result that an assignment has put outside its output schema is not sent."""

import json
import re
from enum import IntFlag
from typing import Annotated, Literal

import pytest
from jsonschema import Draft202012Validator
from pydantic import (
    AfterValidator,
    BaseModel,
    Field,
    HttpUrl,
    PositiveInt,
    SecretStr,
    StringConstraints,
    field_serializer,
)

from nonstick.functions.results import Output
from nonstick.protocol.errors import ToolError


class Line(BaseModel):
    count: int = Field(1, gt=0, serialization_alias="qty")
    share: float | None = Field(None, le=1)
    code: str = Field("a", pattern="^[a-z]+$", max_length=8)
    status: Literal["open", "closed"] = "open"
    tags: list[str] = Field(["new"], min_length=1)
    stock: dict[str, PositiveInt] = {}
    size: tuple[str, PositiveInt] = ("cm", 1)
    parts: list[Line] = []


class Sum(BaseModel):
    kind: Literal["sum"] = "sum"
    of: Term | None = None


class Product(BaseModel):
    kind: Literal["product"] = "product"
    of: Term | None = None
    factor: PositiveInt = 1


type Term = Annotated[Sum | Product, Field(discriminator="kind")]


def assigned(model, name, value):
    setattr(model, name, value)
    return model


@pytest.mark.parametrize(
    ("name", "value", "place"),
    [
        ("count", -77, "qty"),
        ("share", 77.0, "share"),
        ("code", "77", "code"),
        ("code", "a" * 9, "code"),
        ("status", "77", "status"),
        ("tags", [], "tags"),
        ("stock", {"a": -77}, "stock.a"),
        ("size", ("cm", -77), "size[1]"),
    ],
)
def test_a_broken_constraint_names_the_field_and_hides_the_value(name, value, place):
    output = Output(list[Line])
    assert "structuredContent" in output.encode([Line(parts=[Line()])])
    broken = Line(parts=[Line(parts=[assigned(Line(), name, value)])])
    with pytest.raises(ToolError, match=re.escape(f"[0].parts[0].parts[0].{place}:")) as refused:
        output.encode([broken])
    assert "77" not in str(refused.value)


def test_a_list_is_called_a_list():
    with pytest.raises(ToolError, match="List should have at least 1 item"):
        Output(Line).encode(assigned(Line(), "tags", []))


def test_a_member_of_a_union_does_not_pass_for_another():
    with pytest.raises(ToolError):
        Output(Term).encode(assigned(Product(), "factor", 0))


def test_a_deep_union_is_not_tried_in_every_way():
    term = None
    for _ in range(50):
        term = Product(of=term)
    assert "structuredContent" in Output(Term).encode(term)


def test_a_result_may_be_deeper_than_pydantic_reads():
    line = Line()
    for _ in range(110):
        line = Line(parts=[line])
    assert "structuredContent" in Output(Line).encode(line)


def test_what_pydantic_made_is_sent_as_it_is():
    class Account(BaseModel, regex_engine="python-re"):
        cents: Annotated[int, Field(gt=0), AfterValidator(lambda euros: euros * 100)]
        name: str = Field(pattern="^(?!root)")
        key: SecretStr = Field(min_length=12)
        limit: int = Field(None, gt=0)

    result = Output(Account).encode(Account(cents=2, name="ann", key="k" * 12))
    assert result["content"][0]["text"] == (
        '{"cents":200,"name":"ann","key":"**********","limit":null}'
    )


def test_the_schema_does_not_promise_what_valid_values_break():
    class Access(IntFlag):
        READ = 1
        WRITE = 2

    class Grant(BaseModel):
        access: Access
        country: Annotated[str, StringConstraints(pattern="^[a-z]+$", to_upper=True)]
        answer: str = Field(pattern=re.compile("^yes$", re.IGNORECASE))

    output = Output(Grant)
    text = output.encode(Grant(access=3, country="de", answer="YES"))["content"][0]["text"]
    assert text == '{"access":3,"country":"DE","answer":"YES"}'
    assert Draft202012Validator(output.schema).is_valid(json.loads(text))


def test_an_empty_default_from_a_factory_is_sent():
    class Post(BaseModel):
        tags: list[str] = Field(default_factory=list, min_length=1)

    assert Output(Post).encode(Post())["content"][0]["text"] == '{"tags":[]}'


def test_a_serializer_without_a_return_type_may_write_anything():
    class Payment(BaseModel):
        card: str = Field(pattern="^[0-9]{16}$")
        amount: PositiveInt
        receipt: HttpUrl

        @field_serializer("card", "amount")
        def shown(self, value):
            return f"*{str(value)[-2:]}"

    output = Output(Payment)
    result = output.encode(Payment(card="1" * 16, amount=250, receipt="http://shop/1"))
    sent = json.loads(result["content"][0]["text"])
    assert sent == {"card": "*11", "amount": "*50", "receipt": "http://shop/1"}
    assert Draft202012Validator(output.schema).is_valid(sent)
    assert output.schema["properties"]["receipt"]["format"] == "uri"
