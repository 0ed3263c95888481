import asyncio
import base64
import json
import os

import pytest

from tests.support.processes import Replica
from tests.support.wire import LATEST, PREFIX, Wire, events, headers_for, message
from tests.transports import bad_input
from tests.transports.bad_input import IDENTIFIED, UNREADABLE, check_refusal

LIMIT = 100_000
ECHO_HEADERS = headers_for(json.loads(bad_input.request()))


@pytest.fixture(scope="module")
def replica(tmp_path_factory):
    env = {
        "NONSTICK_MAX_BODY_BYTES": LIMIT,
        "NONSTICK_BODY_SECONDS": 2,
        "NONSTICK_KEEP_ALIVE_SECONDS": 2,
        "NONSTICK_ALLOWED_ORIGINS": "https://app.example",
    }
    with Replica(bad_input.SERVER, tmp_path_factory.mktemp("edge"), env) as replica:
        yield replica


@pytest.fixture
async def wire(replica):
    async with Wire(replica.url) as wire:
        yield wire
        assert (await wire.call("add", {"a": 1, "b": 2})).text == "3"
    assert "Traceback" not in replica.log


def call(name, meta=None, **arguments):
    return message("tools/call", {"name": name, "arguments": arguments}, meta=meta)


async def post_by_hand(replica, lines, body):
    """For what an HTTP library would not send. Returns the status and the JSON body."""
    reader, writer = await asyncio.open_connection("127.0.0.1", replica.port)
    standard = [f"{name}: {value}".encode() for name, value in ECHO_HEADERS.items()]
    head = [b"POST /mcp HTTP/1.1", b"Host: localhost", *standard, *lines]
    writer.write(b"\r\n".join([*head, b"", body]))
    status = int((await reader.readline()).split()[1])
    await reader.readuntil(b"content-length: ")
    length = int(await reader.readline())
    await reader.readuntil(b"\r\n\r\n")
    reply = json.loads(await reader.readexactly(length))
    writer.close()
    return status, reply


# Errors


async def test_checks_run_in_order(wire):
    """A request with every fault, mended one at a time."""
    body = message("tools/nothing", {"name": "nobody"}, meta={PREFIX + "protocolVersion": "2099"})
    meta = body["params"]["_meta"]
    del meta[PREFIX + "clientCapabilities"]
    body["jsonrpc"] = "1.0"
    headers = {"Origin": "https://other.example"}

    async def refused(status, code):
        reply = await wire.post(body, headers)
        assert (reply.status, reply.error["code"]) == (status, code)
        assert reply.body.get("id") == (None if status == 403 else body["id"])
        return reply.error

    await refused(403, -32600)
    del headers["Origin"]
    await refused(400, -32600)
    body["jsonrpc"] = "2.0"
    assert "clientCapabilities" in (await refused(400, -32602))["message"]
    meta[PREFIX + "clientCapabilities"] = {}
    await refused(400, -32020)
    headers["MCP-Protocol-Version"] = "2099"
    data = (await refused(400, -32022))["data"]
    assert data["requested"] == "2099" and LATEST in data["supported"]
    meta[PREFIX + "protocolVersion"] = headers["MCP-Protocol-Version"] = LATEST
    await refused(404, -32601)
    body["method"] = "tools/call"
    assert "nobody" in (await refused(400, -32602))["message"]
    body["params"]["name"] = "guarded"
    assert "elicitation" in (await refused(400, -32021))["data"]["requiredCapabilities"]


@pytest.mark.parametrize("method", ["initialize", "ping", "logging/setLevel", "prompts/list"])
async def test_removed_and_unadvertised_methods_are_not_found(wire, method):
    reply = await wire.send(method)
    assert (reply.status, reply.error["code"]) == (404, -32601)


@pytest.mark.parametrize(
    "meta",
    [
        {PREFIX + "protocolVersion": None},
        {PREFIX + "protocolVersion": 2026},
        {PREFIX + "clientCapabilities": []},
        {PREFIX + "logLevel": "loud"},
        {"progressToken": {}},
    ],
)
async def test_bad_meta_is_invalid_params(wire, meta):
    reply = await wire.send("tools/list", meta=meta)
    assert (reply.status, reply.error["code"]) == (400, -32602)


@pytest.mark.parametrize("case", [*UNREADABLE, *IDENTIFIED])
async def test_bad_input_gets_a_small_error(wire, case):
    body, code = (UNREADABLE | IDENTIFIED)[case]
    reply = await wire.post(body, ECHO_HEADERS)
    check_refusal(reply.body, code)
    assert reply.status == (400 if code else 200)
    assert reply.body.get("id", bad_input.ID) == bad_input.ID


@pytest.mark.parametrize("capabilities", [{"elicitation": 5}, {"extensions": [], "roots": None}])
async def test_odd_capabilities_declare_nothing(wire, capabilities):
    assert (await wire.call("guarded", capabilities=capabilities)).error["code"] == -32021


@pytest.mark.parametrize("kind", ["object", "nan", "surrogate"])
async def test_a_result_that_cannot_be_encoded_names_its_field(wire, kind):
    assert "result.field" in (await wire.call("unsendable", {"kind": kind})).failure


@pytest.mark.parametrize("id", [0, -1, "", "é\n", 2**70])
async def test_an_id_comes_back_as_it_was_sent(wire, id):
    assert (await wire.post({**call("add", a=1, b=1), "id": id})).body["id"] == id


async def test_a_notification_is_accepted_and_a_response_is_not(wire):
    reply = await wire.post(b'{"jsonrpc": "2.0", "method": "notifications/x"}', ECHO_HEADERS)
    assert (reply.status, reply.body) == (202, None)
    reply = await wire.post(b'{"jsonrpc": "2.0", "id": 1, "result": {}}', ECHO_HEADERS)
    assert (reply.status, reply.error["code"]) == (400, -32600)


@pytest.mark.parametrize(
    ("header", "body", "status", "setting"),
    [
        (b"Content-Length: 99999999999", b"", 413, "NONSTICK_MAX_BODY_BYTES"),
        (b"Transfer-Encoding: chunked", b"fffff\r\n" + b" " * (LIMIT + 1), 413, "MAX_BODY_BYTES"),
        (b"Content-Length: 100", b"{", 408, "NONSTICK_BODY_SECONDS"),
    ],
    ids=["declared", "chunked", "stalled"],
)
async def test_an_upload_is_refused_before_it_ends(replica, wire, header, body, status, setting):
    found, reply = await post_by_hand(replica, [header], body)
    assert found == status and setting in reply["error"]["message"]


# Headers


@pytest.mark.parametrize("header", ["MCP-Protocol-Version", "Mcp-Method", "Mcp-Name"])
@pytest.mark.parametrize("value", [None, "", "ADD", "2025-11-25"])
async def test_a_standard_header_must_match_the_body(wire, header, value):
    reply = await wire.post(call("add", a=1, b=2), {header: value})
    assert (reply.status, reply.error["code"]) == (400, -32020)
    assert header.lower() in reply.error["message"].lower()


@pytest.mark.parametrize(
    "line", [b"Mcp-Name: echo", b"mcp-method: tools/list", b"Mcp-Method:", b"MCP-Protocol-Version:"]
)
async def test_a_repeated_header_is_refused(replica, line):
    body = bad_input.request()
    status, reply = await post_by_hand(replica, [line, b"Content-Length: %d" % len(body)], body)
    assert (status, reply["error"]["code"]) == (400, -32020)
    assert "repeated" in reply["error"]["message"]


def wrapped(text):
    return f"=?base64?{base64.b64encode(text.encode()).decode()}?="


@pytest.mark.parametrize(
    ("arguments", "headers", "agree"),
    [
        ({}, {"Mcp-Name": wrapped("route"), "Mcp-Param-Unknown": "x"}, True),
        ({"region": "eu"}, {"MCP-PARAM-REGION": "eu"}, True),
        ({"region": "café"}, {"Mcp-Param-Region": wrapped("café")}, True),
        ({"region": ""}, {"Mcp-Param-Region": ""}, True),
        ({"region": None}, {}, True),
        ({"shard": 42, "dry": False}, {"Mcp-Param-Shard": "42.0", "Mcp-Param-Dry": "false"}, True),
        ({"shard": "42"}, {"Mcp-Param-Shard": "42"}, True),
        ({"place": {"zone": "b"}}, {"Mcp-Param-Zone": "b"}, True),
        ({"place": '{"zone": "b"}'}, {"Mcp-Param-Zone": "b"}, True),
        ({"place": '{"zone": "b"}'}, {}, False),
        ({"region": "eu"}, {}, False),
        ({}, {"Mcp-Param-Region": "eu"}, False),
        ({"region": "eu"}, {"Mcp-Param-Region": "EU"}, False),
        ({"region": "café"}, {"Mcp-Param-Region": "café"}, False),
        ({"region": "eu"}, {"Mcp-Param-Region": "=?base64?ZXU?="}, False),
        ({"shard": 1}, {"Mcp-Param-Shard": "true"}, False),
        ({"shard": 2**53 + 1}, {"Mcp-Param-Shard": str(2**53)}, False),
        ({"dry": True}, {"Mcp-Param-Dry": "1"}, False),
    ],
)
async def test_marked_arguments_must_match_their_headers(wire, arguments, headers, agree):
    reply = await wire.call("route", arguments, headers=headers)
    if agree:
        assert reply.text == "routed"
    else:
        assert (reply.status, reply.error["code"]) == (400, -32020)


# Replies that take a while


@pytest.mark.parametrize(
    ("accept", "plain", "reports"),
    [
        ("application/json, text/event-stream", "application/json", 2),
        ("*/*", "application/json", 2),
        ("", "application/json", 2),
        ("Application/JSON; charset=utf-8", "application/json", 0),
        ("application/json,", "application/json", 0),
        ("text/html", "application/json", 0),
        ("*/*, text/event-stream; q=0.000", "application/json", 0),
        ("text/event-stream;q=0.5", "text/event-stream", 2),
    ],
)
async def test_the_reply_has_a_type_that_the_client_accepts(wire, accept, plain, reports):
    headers = {"Accept": accept}
    reply = await wire.call("release", {"flag": "open"}, headers=headers)
    assert (reply.headers["Content-Type"], reply.text) == (plain, "released")
    reply = await wire.post(call("wait", {"progressToken": 0}, flag="open"), headers)
    assert (len(reply.notifications), reply.text) == (reports, "open")


async def test_progress_arrives_while_the_call_runs(wire):
    async with wire.open(call("wait", {"progressToken": "t"}, flag="progress")) as response:
        assert response.headers["X-Accel-Buffering"] == "no"
        stream = events(response)
        first = {"progressToken": "t", "progress": 1, "total": 2, "message": "line\nbreak"}
        assert (await anext(stream))["params"] == first
        await wire.call("release", {"flag": "progress"})
        second, last = [event async for event in stream]
    assert second["params"]["progress"] == 2
    assert last["result"]["content"][0]["text"] == "progress"


@pytest.mark.parametrize(("reports", "at_once"), [(2, 2), (7, 7), (1003, 996)])
async def test_progress_goes_out_before_a_computation(wire, tmp_path, reports, at_once):
    os.mkfifo(pipe := tmp_path / "pipe")
    request = call("grind", {"progressToken": 1}, reports=reports, pipe=str(pipe))
    async with wire.open(request) as response:
        stream = events(response)
        seen = [await anext(stream) for _ in range(at_once)]
        pipe.write_text("ground")
        *seen, last = seen + [event async for event in stream]
    assert [event["params"]["progress"] for event in seen] == list(range(1, reports + 1))
    assert last["result"]["content"][0]["text"] == "ground"


async def test_a_silent_call_is_kept_alive(wire):
    async with wire.open(call("wait", flag="silent")) as response:
        assert (await response.content.readline()).startswith(b":")
        await wire.call("release", {"flag": "silent"})
        (only,) = [event async for event in events(response)]
    assert only["result"]["content"][0]["text"] == "silent"


@pytest.mark.parametrize("meta", [None, {"progressToken": 1}])
async def test_a_disconnect_cancels_the_call(wire, meta):
    flag = f"leaving {meta}"
    waiting = asyncio.create_task(wire.post(call("wait", meta, flag=flag)))
    await wire.call("wait", {"flag": f"{flag} began"})
    waiting.cancel()
    assert (await wire.call("wait", {"flag": f"{flag} cancelled"})).text.endswith("cancelled")


async def test_sync_tools_run_side_by_side(wire):
    replies = await asyncio.gather(*(wire.call("meet") for _ in range(5)))
    assert sorted(reply.text for reply in replies) == list("01234")


# Paths, hosts and origins


@pytest.mark.parametrize("method", ["GET", "DELETE", "PUT"])
async def test_only_post_is_allowed(wire, replica, method):
    async with wire.http.request(method, replica.url) as response:
        assert response.status == 405 and "POST" in response.headers["Allow"]


async def test_the_health_check_passes_under_any_host(wire, replica):
    url = replica.url.replace("/mcp", "/healthz")
    async with wire.http.get(url, headers={"Host": "probe.example"}) as response:
        assert response.status == 200


async def test_a_foreign_host_is_told_the_setting(wire):
    reply = await wire.send("tools/list", headers={"Host": "mcp.example"})
    assert reply.status == 421 and "NONSTICK_PUBLIC_URL" in reply.error["message"]


async def test_an_allowed_page_can_call_and_read_errors(wire, replica):
    origin = {"Origin": "https://app.example"}
    wanted = "authorization, mcp-method, mcp-param-region"
    preflight = {**origin, "Access-Control-Request-Headers": wanted}
    async with wire.http.options(replica.url, headers=preflight) as response:
        assert response.status == 204
        assert response.headers["Access-Control-Allow-Headers"] == wanted
        assert "POST" in response.headers["Access-Control-Allow-Methods"]
    await wire.call("release", {"flag": "open"})
    streamed = call("wait", {"progressToken": 1}, flag="open")
    for body in (streamed, call("add", a=1, b=1), call("nobody")):
        headers = (await wire.post(body, origin)).headers
        assert headers["Access-Control-Allow-Origin"] == origin["Origin"]
        assert "WWW-Authenticate" in headers["Access-Control-Expose-Headers"]
    async with wire.http.options(replica.url, headers={"Origin": "https://x.example"}) as response:
        assert response.status == 403 and "Access-Control-Allow-Origin" not in response.headers
