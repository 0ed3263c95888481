"""HTTP servers that misbehave, and what surrounds a request: authorization, proxies, sessions."""

import asyncio
import gzip
import math
import ssl
import subprocess

import pytest
from aiohttp import web

from nonstick import Client, McpError
from nonstick.client import (
    BadReply,
    Change,
    ClientTimeout,
    ConnectionFailed,
    HttpError,
    ReplyTooLarge,
    TooManyRounds,
)
from tests.client.conftest import DESK, GREETING
from tests.support.processes import Replica
from tests.support.services import free_port

SSE = {"content-type": "text/event-stream"}
FORM = {"message": "Sure?", "requestedSchema": {"type": "object", "properties": {}}}
ASKING = {
    "resultType": "input_required",
    "inputRequests": {"q": {"method": "elicitation/create", "params": FORM}},
    "requestState": " é==",
}


def drop(message, request):
    request.transport.abort()
    return web.Response()


async def stall(message, request):
    await asyncio.Event().wait()


def streaming(piece):
    async def stream(message, request):
        response = web.StreamResponse(headers=SSE)
        await response.prepare(request)
        while True:
            await response.write(piece)
            await asyncio.sleep(0.001)

    return stream


def replying(**response):
    return lambda *_: web.Response(**response)


def in_turn(*steps):
    remaining = list(steps)

    def play(*request):
        step = remaining.pop(0) if len(remaining) > 1 else remaining[0]
        return step(*request) if callable(step) else step

    return play


@pytest.mark.parametrize(
    ("reply", "error", "words"),
    [
        (drop, ConnectionFailed, "may have had its effect"),
        (replying(body=b": hello\n\n", headers=SSE), ConnectionFailed, "before the reply"),
        (replying(status=502, text="<h1>Bad Gateway</h1>"), HttpError, "502.*Bad Gateway"),
        (replying(text="<html>Sign in", content_type="text/html"), BadReply, "text/html"),
        (replying(status=202), BadReply, "no MCP reply"),
        (replying(text='{"id":"other","result":{}}'), BadReply, "no MCP reply"),
        (replying(body=b"data: <html>\n\n", headers=SSE), BadReply, "<html>"),
        (lambda *_: {"content": "text"}, BadReply, "content"),
        (lambda *_: {"resultType": "novel"}, BadReply, "novel"),
        (lambda *_: {"resultType": "input_required"}, BadReply, "input_required"),
        (replying(body=b" " * 200_000), ReplyTooLarge, "max_reply_bytes"),
        (
            replying(body=gzip.compress(b" " * 10**7), headers={"content-encoding": "gzip"}),
            ReplyTooLarge,
            "max_reply_bytes",
        ),
        (streaming(b"data: " + b"x" * 60_000 + b"\n"), ReplyTooLarge, "max_reply_bytes"),
        (replying(status=307, headers={"location": "//127.0.0.1:1/"}), HttpError, "redirects"),
    ],
)
async def test_a_bad_reply_is_a_typed_error_and_the_call_is_not_sent_again(
    scripted, reply, error, words
):
    scripted.on["tools/call"] = in_turn(reply, scripted.on["tools/call"])
    async with Client(scripted.url, max_reply_bytes=100_000) as client:
        with pytest.raises(error, match=words):
            await client.call_tool("pay")
        assert len(scripted.sent("tools/call")) == 1
        assert (await client.call_tool("pay")).data == "ok"


@pytest.mark.parametrize("reply", [stall, streaming(b": keep-alive\n\n")])
async def test_a_stall(scripted, reply):
    scripted.on["tools/call"] = scripted.on["server/discover"] = in_turn(GREETING, reply)
    async with Client(scripted.url) as client:
        await client.list_tools()
        with pytest.raises(ClientTimeout, match="tools/call"):
            await client.call_tool("pay", timeout=0.1)
    with pytest.raises(ClientTimeout, match="server/discover"):
        await Client(scripted.url, timeout=0.1).connect()


async def test_a_list_is_sent_again_but_an_answer_only_by_its_caller(scripted):
    scripted.on["tools/list"] = in_turn(drop, {"tools": []})
    scripted.on["tools/call"] = in_turn(ASKING, drop, {"content": []})
    async with Client(scripted.url, elicitation_handler=in_turn(True, pytest.fail)) as client:
        with pytest.raises(ConnectionFailed) as raised:
            await client.call_tool("pay")
        assert len(scripted.sent("tools/call")) == 2
        assert (await client.continue_call(raised.value.pending)).content == []
    first, second, third = scripted.sent("tools/call")
    assert len({first["id"], second["id"], third["id"]}) == 3
    assert second["params"] == third["params"]
    assert third["params"]["requestState"] == " é=="


async def test_endless_rounds_and_pages(scripted):
    scripted.on["tools/call"] = lambda *_: {"resultType": "input_required", "requestState": ""}
    scripted.on["prompts/list"] = lambda *_: {"prompts": [], "nextCursor": ""}
    async with Client(scripted.url, max_rounds=2) as client:
        with pytest.raises(TooManyRounds):
            await client.call_tool("pay")
        with pytest.raises(BadReply, match="do not end"):
            await client.list_prompts()
    assert scripted.sent("prompts/list")[1]["params"]["cursor"] == ""


async def test_a_task_is_polled_through_an_outage_and_asked_about_once(scripted):
    task = {"taskId": "t", "status": "working", "pollIntervalMs": 1}
    asking = {**task, "status": "input_required", "inputRequests": ASKING["inputRequests"]}
    done = {**task, "status": "completed", "result": {"structuredContent": 7}}
    failed = {**task, "status": "failed", "error": {"code": 9, "message": "Broke"}}
    scripted.on["tools/call"] = lambda *_: {**task, "resultType": "task"}
    scripted.on["tasks/update"] = lambda *_: {}
    scripted.on["tasks/get"] = in_turn(
        {**task, "statusMessage": "Busy"},
        *(replying(status=503), asking, asking, done),
        lambda message, _: web.json_response({"id": message["id"], "result": failed}),
    )
    progress = []
    async with Client(scripted.url, elicitation_handler=lambda question: True) as client:
        result = await client.call_tool("pay", progress_handler=lambda *it: progress.append(it))
        assert (result.data, progress) == (7, [(1, None, "Busy")])
        with pytest.raises(McpError, match="Broke"):
            await client.call_tool("pay")
    (update,) = scripted.sent("tasks/update")
    assert update["headers"]["mcp-name"] == "t"
    assert not scripted.sent("tasks/cancel")


async def test_what_is_declared(scripted):
    traces = iter(range(10))
    async with Client(scripted.url, roots=[], tasks=False, meta=lambda: {"n": next(traces)}) as c:
        await c.call_tool("pay", meta={"mine": 1})
    meta = scripted.sent("tools/call")[0]["params"]["_meta"]
    assert meta["io.modelcontextprotocol/clientCapabilities"] == {"roots": {}}
    assert (meta["n"], meta["mine"]) == (2, 1)
    assert "io.modelcontextprotocol/logLevel" not in meta


async def test_a_tool_that_gains_a_header(scripted):
    def listing(**mark):
        schema = {"properties": {"region": {"type": "string", **mark}}}
        return {"tools": [{"name": "pay", "inputSchema": schema}], "ttlMs": 60_000}

    scripted.on["tools/list"] = in_turn(listing(), listing(**{"x-mcp-header": "Region"}))
    scripted.on["tools/call"] = in_turn({"error": {"code": -32020}}, {"content": []})
    async with Client(scripted.url) as client:
        await client.call_tool("pay", {"region": "eu"})
    sent = [call["headers"].get("mcp-param-region") for call in scripted.sent("tools/call")]
    assert sent == [None, "eu"]


async def test_a_result_is_held_to_its_tools_present_output_schema(scripted):
    def listing(kind):
        schema = {"type": "object", "properties": {"total": {"type": kind}}, "required": ["total"]}
        return {"tools": [{"name": "sum", "outputSchema": schema}], "ttlMs": 60_000}

    scripted.on["tools/list"] = in_turn(listing("string"), listing("integer"))
    results = [{"structuredContent": value} for value in ({"total": 3}, {"total": "3"}, {})]
    scripted.on["tools/call"] = in_turn(*results, {"content": []}, {"isError": True})
    async with Client(scripted.url) as client:
        assert (await client.call_tool("sum")).data == {"total": 3}
        for reason, data in [("got `str`", {"total": "3"}), ("missing", {}), ("no struct", None)]:
            with pytest.raises(BadReply, match=reason) as caught:
                await client.call_tool("sum")
            assert caught.value.result.data == data
        assert (await client.call_tool("sum", raise_on_error=False)).is_error


class Renewing:
    def __init__(self):
        self.token, self.refusals = 0, []

    async def authorization(self, url):
        return f"Bearer {self.token}"

    async def refused(self, refusal):
        self.refusals.append(refusal)
        self.token += 1
        return True


async def test_a_refusal_gives_the_servers_reason(scripted):
    body = '{"jsonrpc":"2.0","error":{"code":401,"message":"Expired."}}'
    scripted.on["server/discover"] = replying(status=401, text=body)
    with pytest.raises(HttpError, match=r"HTTP 401: 'Expired\.'$"):
        await Client(scripted.url).connect()


async def test_authorization(scripted):
    refuse = replying(status=401, headers={"www-authenticate": "Bearer scope=pay"})
    scripted.on["server/discover"] = in_turn(refuse, GREETING, refuse)
    scripted.on["tools/call"] = refuse
    auth, seen = Renewing(), []
    async with Client(scripted.url, auth=auth, observer=seen.append) as client:
        assert [(it.status, it.challenge) for it in auth.refusals] == [(401, "Bearer scope=pay")]
        assert [it["headers"]["authorization"] for it in scripted.seen] == ["Bearer 0", "Bearer 1"]
        assert [(it.status, it.request_headers["authorization"]) for it in seen] == [
            (401, "…"),
            (200, "…"),
        ]
        assert b"server/discover" in seen[1].request_body
        assert b"supportedVersions" in seen[1].response_body
        with pytest.raises(HttpError):
            await client.call_tool("pay")
    with pytest.raises(HttpError) as raised:
        await Client(scripted.url, auth="secret", headers={"X-Team": "a"}).connect()
    assert (raised.value.status, raised.value.challenge) == (401, "Bearer scope=pay")
    last = scripted.seen[-1]
    assert (last["headers"]["authorization"], last["headers"]["x-team"]) == ("Bearer secret", "a")
    assert not scripted.sent("initialize")


@pytest.mark.parametrize(
    ("scope", "ttl", "fetches"), [("public", 60_000, 1), ("private", 60_000, 2), ("public", 1, 4)]
)
async def test_what_is_cached_for_whom(scripted, scope, ttl, fetches):
    scripted.on["tools/list"] = lambda *_: {"tools": [], "ttlMs": ttl, "cacheScope": scope}
    auth = Renewing()
    async with Client(scripted.url, auth=auth) as client:
        for auth.token in (1, 1, 2, 2):
            await client.list_tools()
            await asyncio.sleep(0.005)
    assert len(scripted.sent("tools/list")) == fetches


async def test_an_older_servers_session_is_renewed_and_ended(scripted):
    sessions = iter("ab")

    def initialize(message, request):
        reply = {"id": message["id"], "result": {"protocolVersion": "2025-06-18"}}
        return web.json_response(reply, headers={"mcp-session-id": next(sessions)})

    scripted.on["server/discover"] = replying(status=400, text="Missing session")
    scripted.on["initialize"] = initialize
    scripted.on["tools/call"] = in_turn(replying(status=404), {"content": []})
    async with Client(scripted.url) as client:
        await client.call_tool("pay")
    sent = [it["headers"] for it in scripted.sent("tools/call") + scripted.sent("DELETE")]
    assert [headers["mcp-session-id"] for headers in sent] == ["a", "b", "b"]
    assert {headers["mcp-protocol-version"] for headers in sent} == {"2025-06-18"}
    with pytest.raises(McpError, match="does not speak 2026-07-28"):
        await Client(scripted.url, revision="2026-07-28").connect()


async def test_urls_take_turns_and_one_that_is_down_is_passed_over(scripted):
    seen, down = [], f"http://127.0.0.1:{free_port()}/mcp"
    async with Client([scripted.url + "/a", down, scripted.url + "/b"], observer=seen.append) as c:
        await c.call_tool("pay")
    assert {it.url[-1] for it in seen if it.status} == {"a", "b"}
    with pytest.raises(ConnectionFailed, match="Cannot reach") as raised:
        await Client(down + "?key=secret").connect()
    assert not raised.value.sent
    assert "secret" not in str(raised.value)


async def test_a_redirect_within_the_origin(scripted):
    moved = replying(status=307, headers={"location": "/mcp/"})
    scripted.on["server/discover"] = in_turn(moved, GREETING)
    scripted.on["tools/call"] = lambda _, request: {"structuredContent": request.path}
    async with Client(scripted.url) as client:
        assert (await client.call_tool("where")).data == "/mcp/"


async def test_a_proxy(scripted, replica):
    async with Client(replica.url, proxy=scripted.url.removesuffix("/mcp")) as client:
        assert (await client.call_tool("add")).data == "ok"
    assert scripted.seen[0]["headers"]["host"] == f"127.0.0.1:{replica.port}"


async def test_a_private_certificate_authority(scripted, tmp_path):
    key, certificate = tmp_path / "key.pem", tmp_path / "certificate.pem"
    make = "openssl req -x509 -newkey ed25519 -nodes -subj /CN=test"
    make += " -addext subjectAltName=IP:127.0.0.1"
    subprocess.run([*make.split(), "-keyout", key, "-out", certificate], check=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)
    await web.TCPSite(scripted.runner, "127.0.0.1", 0, ssl_context=context).start()
    url = f"https://127.0.0.1:{scripted.runner.addresses[1][1]}/mcp"
    with pytest.raises(ConnectionFailed, match="certificate"):
        await Client(url).connect()
    async with Client(url, verify=certificate) as client:
        assert await client.ping()


async def test_a_replica_that_is_killed_and_comes_back(tmp_path):
    watch = {"resource_subscriptions": ["desk://reads"]}
    with Replica(DESK, tmp_path) as replica:
        async with (
            Client(replica.url) as client,
            Client(replica.url, revision="2025-11-25") as older,
            client.listen(**watch) as changes,
            older.listen(**watch) as older_changes,
        ):
            with pytest.raises(ConnectionFailed) as raised:
                await client.call_tool("stall", progress_handler=lambda *_: replica.kill())
            assert raised.value.sent
            await asyncio.to_thread(replica.start)
            assert await anext(changes) == Change("resource", "desk://reads")
            assert await anext(older_changes) == Change("resource", "desk://reads")
            await client.call_tool("add", {"a": 1, "b": 2})
            replica.restart()  # With the loop blocked, so that kept connections die unseen.
            assert (await client.call_tool("add", {"a": 1, "b": 2})).data == 3


async def test_each_request_keeps_its_own_deadline(scripted):
    """Whether it falls before or after those of the others, which may be over or still open."""
    async with Client(scripted.url, timeout=math.inf) as client:
        await client.call_tool("quick", timeout=1)
        scripted.on["tools/call"] = lambda *_: asyncio.Event().wait()
        calls = {
            seconds: asyncio.create_task(client.call_tool("stuck", timeout=seconds))
            for seconds in (1000, 0.05, 1.2, 0.1)
        }
        for seconds in (0.05, 0.1, 1.2):
            with pytest.raises(ClientTimeout, match=f"within {seconds} s"):
                await asyncio.wait_for(calls[seconds], 30)
        assert not calls[1000].done()
        calls[1000].cancel()
