"""Operations that come in any size."""

from base64 import b64decode

from .connection import Connection
from .load import Operation
from .messages import Repeated, Request, call, expect, result_of, text_of, value_of

PROSE = "Pack my box with five dozen liquor jugs. "
UNICODE = "Grüße aus Köln. Привет, мир. 今日は良い天気です。🙂 "
CODE = 'for (const row of rows) {\n  totals[row["id"]] = { sum: add(row.items[0], [1, 2]) };\n}\n'


def echo(sample: str, size: int) -> Operation:
    text = sample * (size // len(sample.encode()))
    return Repeated(call("echo", {"text": text}), lambda result: text_of(result) == text)


def tree(depth: int, width: int) -> Operation:
    root = leaf = {"name": "leaf", "branches": []}
    for level in range(depth - 1):
        root = {"name": f"Level {level}", "branches": [root, *[leaf] * (width - 1)]}
    return Repeated(call("mirror", {"tree": root}), lambda result: value_of(result) == root)


def untyped(count: int) -> Operation:
    data = {
        "rows": [
            {"id": n, "title": f"Row {n}", "tags": ["a", "b"], "owner": {"share": n / 4 + 0.1}}
            for n in range(count)
        ]
    }
    return Repeated(call("relay", {"data": data}), lambda result: value_of(result) == data)


def result(size: int) -> Operation:
    return Repeated(call("produce", {"size": size}), lambda result: text_of(result) == "x" * size)


def binary(size: int) -> Operation:
    request = Request("resources/read", {"uri": f"zeros://{size}"})
    return Repeated(request, lambda r: b64decode(r["contents"][0]["blob"]) == bytes(size))


def progress(total: int) -> Operation:
    request = call("count", {"total": total}, _meta={"progressToken": "p"})

    async def follow(connection: Connection) -> None:
        number, body = request.numbered()
        reply = await connection.post(request.headers, body)
        seen = {"reports": reply.count(b"notifications/progress"), **result_of(reply, number)}
        expect(seen, lambda result: value_of(result) == result["reports"] == total)

    return follow
