import json
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from decimal import Decimal
from enum import Enum, IntEnum
from typing import Annotated, Any, Literal, NamedTuple, NotRequired, TypedDict

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from jsonschema import Draft202012Validator
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, create_model, model_validator

from nonstick.functions.ask import Ask
from nonstick.functions.function import Function
from nonstick.protocol.errors import ToolError


class Context: ...


class Level(IntEnum):
    LOW = 0
    HIGH = 1


class Colour(Enum):
    RED = "red"


class Box(BaseModel):
    width: int
    label: str = "none"


class Prepared(BaseModel):
    day: date
    size: tuple[int, int]

    @model_validator(mode="before")
    @classmethod
    def prepare(cls, data):
        return data


class Strict(BaseModel):
    model_config = ConfigDict(strict=True)
    day: date
    level: Level


class Open(BaseModel, extra="allow"): ...


class Tolerant(BaseModel, extra="ignore"): ...


class Initialised(BaseModel):
    n: int

    def __init__(self, **data):
        super().__init__(**data)


@dataclass
class Point:
    x: int
    y: float = 0.0


class Pair(NamedTuple):
    left: int
    right: str


class Branch(TypedDict):
    n: int
    rest: NotRequired[list[Branch]]


class All(BaseModel):
    op: Literal["all"]
    of: Rule | None = None
    n: int = 0


class Some(BaseModel):
    op: Literal["some"]
    of: Rule | None = None
    n: int = 0


Rule = Annotated[All | Some, Field(discriminator="op")]


def read(fn, **options):
    return Function(fn, context_type=Context, **options)


def taking(annotation):
    def tool(x: annotation, other: int = 0): ...

    return read(tool)


def parse(function, /, **arguments):
    return function.parse(msgspec.Raw(json.dumps(arguments).encode()))


def refusal(function, /, **arguments):
    with pytest.raises(ToolError) as caught:
        parse(function, **arguments)
    return str(caught.value)


def nestings(annotation):
    """Functions that hold the annotation at some depth, and how to put in and take out a value."""
    model = create_model("Holder", inner=(annotation, ...))
    return [
        (taking(annotation), lambda v: v, lambda x: x),
        (taking(list[model] | None), lambda v: [{"inner": v}], lambda x: x[0].inner),
        (taking(dict[str, annotation]), lambda v: json.dumps({"k": v}), lambda x: x["k"]),
    ]


@pytest.mark.parametrize(
    ("annotation", "sent", "expected"),
    [
        (list[int], "[1,2]", [1, 2]),
        (list[int], '["1", 2.0]', [1, 2]),
        (int | None, "5", 5),
        (int, 5.0, 5),
        (int, "9007199254740993", 2**53 + 1),
        (float, "5.5", 5.5),
        (float, 5, 5.0),
        (bool, "true", True),
        (bool, "False", False),
        (Level, "1", Level.HIGH),
        (Colour, "red", Colour.RED),
        (Literal[1, "a"], "1", 1),
        (Box, '{"width": "3", "label": null}', Box(width=3)),
        (Point, {"x": "1", "y": None}, Point(1)),
        (Pair, '["1", "2"]', Pair(1, "2")),
        (tuple[int, str], ["1", "2"], (1, "2")),
        (dict[int, int], {"1": "2"}, {1: 2}),
        (Decimal, "1.10", Decimal("1.10")),
        (datetime, "2026-07-28", datetime(2026, 7, 28)),
        (date | int, "5", 5),
        (Prepared, {"day": "2026-07-28", "size": [1, 2]}, Prepared(day="2026-07-28", size=(1, 2))),
        (Strict, {"day": "2026-07-28", "level": 0}, Strict(day=date(2026, 7, 28), level=Level.LOW)),
        (Tolerant, {"more": 1}, Tolerant()),
        (Open, {"more": 1}, Open(more=1)),
        (Initialised, {"n": "1"}, Initialised(n=1)),
        (Annotated[list[int], BeforeValidator(lambda v: v.split(","))], "1,2", [1, 2]),
        # Valid as sent.
        (str | None, '{"a":1}', '{"a":1}'),
        (str | None, "null", "null"),
        (int | str, "5", "5"),
        (list[int] | str, "[1]", "[1]"),
        (list[int] | list[str], ["1"], ["1"]),
        (Any, "[1]", "[1]"),
        (int | bool, True, True),
        (Literal[1, True], True, True),
    ],
)
def test_accepted_at_any_depth_even_beside_an_argument_that_needs_repair(
    annotation, sent, expected
):
    for function, wrap, unwrap in nestings(annotation):
        for other in (1, "1"):
            assert repr(unwrap(parse(function, x=wrap(sent), other=other)["x"])) == repr(expected)


@pytest.mark.parametrize(
    ("annotation", "sent"),
    [
        (int, "5.5"),
        (int, 5.5),
        (int, 1e22),
        (int, "007"),
        (int, '"5"'),
        (int, None),
        (str, 5),
        (list[int], 1),
        (Iterable[int], ["a"]),
        (list[int], json.dumps("[1]")),
        (date, "0"),
        (datetime, "2024"),
        (datetime, 1700000000),
        (Box, {"width": 1, "lable": "x"}),
        (Point, {"x": 1, "z": 2}),
        (bool, 1),
        (bool, "yes"),
        (Literal[True], 1),
        *[(kind, True) for kind in (int, float, Decimal, Level, Literal[1], timedelta, int | str)],
        (int, "true"),
        (Prepared, {"day": "2026-07-28", "size": [True, 2]}),
        *[(float, bad) for bad in ("NaN", "1e999", float("inf"), float("nan"), 10**400)],
        (Decimal, "NaN"),
        (Any, {"deep": [float("inf")]}),
        (list, [float("nan")]),
        (dict, {"a": float("nan")}),
        (Open, {"more": float("inf")}),
    ],
)
def test_refused_at_any_depth(annotation, sent):
    for function, wrap, _ in nestings(annotation):
        assert "\n- x" in refusal(function, x=wrap(sent))


def test_the_standard_typed_dict_works_even_if_recursive():
    sent = [{"n": "1", "rest": [{"n": 2.0, "rest": None}]}]
    assert parse(taking(list[Branch]), x=sent)["x"] == [{"n": 1, "rest": [{"n": 2}]}]
    assert "x.rest[0].n" in refusal(taking(Branch), x={"n": 1, "rest": [{}]})


def test_null_is_omission_unless_it_is_valid():
    def tool(a: int = 3, b: int | None = 4, c: int = None, *, d: int | None): ...  # noqa: RUF013

    assert parse(read(tool), a=None, b=None, c=None) == {"a": 3, "b": None, "c": None, "d": None}


def test_an_authors_model_keeps_its_own_behaviour():
    taking(Box)
    assert Box.model_validate({"width": True, "more": 1}) == Box(width=1)


def test_unknown_arguments_list_the_valid_names_unless_ignored():
    def scan(max_depth: int = 3, box: Box | None = None): ...

    function = read(scan, ignored_arguments=["toolCallId", "max_depth"])
    assert refusal(function, depth=1).endswith("- depth: unknown name\nValid names: max_depth, box")
    assert "Valid names in box: width, label" in refusal(function, box={"width": 1, "w": 2})
    assert parse(function, toolCallId="c1", max_depth=1) == {"max_depth": 1, "box": None}


def test_each_bad_argument_is_named_in_a_bounded_message():
    def tool(rows: list[int], missing: int, size: Annotated[int, Field(gt=0)]): ...

    junk = {f"{n}{'é' * 2000}\n": n for n in range(200)}
    message = refusal(read(tool), **junk, rows=["x" * 50] * 5000, size=0)
    assert len(message.encode()) <= 4000
    for line in ("rows[0]: ", "missing: Field required", "size: Input should be greater than 0"):
        assert line in message


@pytest.mark.parametrize(
    "text",
    [
        b'"x"',
        b"[]",
        b"",
        b'{"x": "\\ud800"}',
        b'{"x": "\xff"}',
        b'{"x": 1e999}',
        pytest.param(b'{"x": ' + b"9" * 5000 + b"}", id="digits"),
        pytest.param(b'{"x": ' + b"[" * 5000 + b"]" * 5000 + b"}", id="depth"),
    ],
)
def test_malformed_text_is_a_tool_error(text):
    with pytest.raises(ToolError, match="Invalid arguments"):
        taking(Any).parse(text)


def test_repairing_a_deep_recursive_union_takes_linear_time():
    sent = {"op": "all", "n": "7"}
    for _ in range(60):
        sent = {"op": "some", "of": sent}
    rule = parse(taking(Rule), x=sent)["x"]
    while rule.of:
        rule = rule.of
    assert rule == All(op="all", n=7)


def test_the_work_spent_on_bad_input_is_bounded():
    assert len(parse(taking(list[int]), x=["1"] * 1000)["x"]) == 1000
    assert "x[0]: " in refusal(taking(list[int]), x=["1"] * 200_000)
    assert "5000 names are unknown" in refusal(
        taking(int), x=1, **{f"k{n}": 1 for n in range(5000)}
    )


def test_defaults_are_fresh_for_each_call():
    def tool(
        a: list = [[]],  # noqa: B006
        b: list[int] = Field(default_factory=list),  # noqa: B008
        c: Box = Box(width=1),  # noqa: B008
    ): ...

    function = read(tool)
    first = parse(function)
    first["a"][0].append(1)
    first["b"].append(1)
    first["c"].width = 2
    assert parse(function) == {"a": [[]], "b": [], "c": Box(width=1)}


def test_any_name_and_aliases_work():
    def tool(
        self: int,
        schema: int,
        json: int,
        model_config: int,
        _x: int,
        from_: Annotated[int, Field(alias="from")],
    ): ...

    function = read(tool)
    plain = dict.fromkeys(["self", "schema", "json", "model_config", "_x"], 1)
    assert function.input_schema["required"] == [*plain, "from"]
    assert parse(function, **plain, **{"from": "2"}) == {**plain, "from_": 2}
    assert "from_: unknown name" in refusal(function, **plain, from_=2)


def test_an_asked_parameter_is_missing_unless_it_is_given():
    def tool(
        a: Annotated[str, Ask("A?"), Field(min_length=2)],
        b: Annotated[int, Ask("B?")] | None = None,
        c: Annotated[bool, Ask("C?")] = True,
        d: Annotated[int, Ask("D?")] = Field(4, gt=0),
    ): ...

    function = read(tool)
    assert "required" not in function.input_schema
    assert [p.ask.message for p in function.parameters] == ["A?", "B?", "C?", "D?"]
    assert [p.default for p in function.parameters[1:]] == [None, True, 4]
    assert parse(function) == parse(function, a=None, b=None, c=None, d=None) == {}
    assert parse(function, b="0", c=False) == {"b": 0, "c": False}
    assert "at least 2" in refusal(function, a="x")


class Mixed(BaseModel):
    a: int | str = 0
    b: list[int] | str | None = None
    c: float = 0
    d: bool | Literal[1, "1"] = False
    e: Box | list[Box] | None = None


MIXED = taking(Mixed)
SCALARS = st.none() | st.booleans() | st.integers(-2, 2) | st.sampled_from([1.0, 1.5, "a", "1"])
VALUES = st.recursive(
    SCALARS,
    lambda inner: st.one_of(
        st.lists(inner, max_size=2),
        st.dictionaries(st.sampled_from(["width", "label"]), inner, max_size=2),
        inner.map(json.dumps),
    ),
    max_leaves=4,
)


@settings(derandomize=True, max_examples=300, deadline=None, database=None)
@given(st.dictionaries(st.sampled_from("abcde"), VALUES, max_size=2))
def test_what_the_schema_allows_is_accepted_and_never_changed(sent):
    valid = Draft202012Validator(MIXED.input_schema).is_valid({"x": sent})
    try:
        parsed = parse(MIXED, x=sent, other="1")["x"]
    except ToolError:
        assert not valid
    else:
        assert not valid or parsed.model_dump(exclude_unset=True) == sent


class InitialisedDeeply(Initialised):
    flag: bool = False
    either: int | bool = 0
    sizes: dict[str, list[int | float]] | None = Field(None, alias="Sizes")
    box: Box | None = None


@pytest.mark.parametrize(
    "wrong", [{"n": True}, {"Sizes": {"a": [1, False]}}, {"box": {"width": True}}]
)
def test_a_model_with_its_own_init_takes_no_boolean_as_a_number(wrong):
    function = taking(InitialisedDeeply)
    assert parse(function, x={"n": 1, "flag": True, "either": True})["x"].either is True
    with pytest.raises(ToolError, match="boolean"):
        parse(function, x={"n": 1, **wrong})


def test_a_name_that_one_member_of_a_union_knows_is_not_called_unknown():
    class Tube(BaseModel):
        length: int = Field(1, le=9)

    def pack(item: Box | Tube): ...

    refused = refusal(read(pack), item={"length": 10})
    assert "- item.length: Input should be less than or equal to 9" in refused
    assert "unknown" not in refused
