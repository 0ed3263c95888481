"""Arguments as text in a question."""

import enum
from dataclasses import dataclass, field
from datetime import date
from decimal import Decimal

import pytest
from pydantic import BaseModel, Field

from nonstick import Server
from nonstick.calls.wording import Wording
from nonstick.testing import connect


class Kind(enum.Enum):
    DNA = "dna"
    OTHER = 2


class Tube(BaseModel):
    kind: Kind
    volume: Decimal
    tags: set[str]
    notes: str = Field("", repr=False)


class Well(BaseModel):
    row: str

    def __str__(self):
        return f"row {self.row}"


@dataclass
class Box:
    days: list[date]
    notes: str = field(default="", repr=False)


@pytest.mark.parametrize(
    ("template", "value", "text"),
    [
        ("{x}", "{a}", "{a}"),
        ("{x}", Kind.DNA, "dna"),
        ("{x}", Kind.OTHER, "OTHER"),
        ("{x!r}", Kind.DNA, "<Kind.DNA: 'dna'>"),
        ("{x:.2f}", Decimal("1.5"), "1.50"),
        ("{x}", ["a, b", 1, None, Decimal("1.50")], "['a, b', 1, None, 1.50]"),
        ("{x}", {"a": Well(row="A")}, "{a: row A}"),
        ("{x}", Box([date(2027, 1, 2)]), "{days: [2027-01-02]}"),
        ("{x.days}", Box([]), "[]"),
    ],
)
def test_a_value_reads_plainly(template, value, text):
    assert Wording().format(template, x=value) == text


def test_a_set_is_asked_about_in_an_order_that_every_replica_shares():
    server = Server("lab")

    @server.tool(confirm="Destroy {tube}?")
    def destroy(tube: Tube) -> None: ...

    with connect(server, [True]) as client:
        client.call_tool("destroy", {"tube": {"kind": "dna", "volume": 2, "tags": [*"hgfedcba"]}})
    (question,) = client.questions
    assert question.message == f"Destroy {{kind: dna, volume: 2, tags: {[*'abcdefgh']}}}?"
