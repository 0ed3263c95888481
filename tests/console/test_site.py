"""The one port of `nonstick dev`: the round robin, the guards and the socket."""

import hashlib
import json
import shutil
import subprocess

import aiohttp
import pytest

from nonstick import SyncClient
from tests.console.running import Dev, socket_of
from tests.support.processes import require
from tests.support.wire import Wire, accept, events, message


async def get(url, **headers):
    async with aiohttp.ClientSession() as http, http.get(url, headers=headers) as response:
        await response.read()
        return response


@pytest.mark.parametrize("revision", [None, "2025-11-25"])
def test_a_module_level_dict_fails_on_the_second_call(showcase, revision):
    with SyncClient(showcase.url, revision=revision) as client:
        counts = []
        for _ in range(4):
            counts.append(client.call_tool("visit", {"name": str(revision)}).data)
            client.list_tools(refresh=True)
    assert counts == [1, 1, 2, 2]


async def test_an_answer_goes_to_the_other_replica(showcase):
    async with Wire(showcase.url) as wire:
        asked = await wire.call("held")
        done = await wire.answer(asked, accept(value="Ada"))
    assert done.text == "accept"
    assert {asked.headers["X-Replica"], done.headers["X-Replica"]} == {"A", "B"}


async def test_a_reply_streams_and_a_disconnect_is_passed_on(showcase):
    call = message("tools/call", {"name": "restock"}, meta={"progressToken": 1})
    async with Wire(showcase.url) as wire, wire.open(call) as response:
        assert (await anext(events(response)))["params"]["message"] == "Counting"
        assert "restock has stopped" not in showcase.log
    showcase.wait_for("restock has stopped")


async def test_the_page_gets_structured_content_only_if_the_text_differs(showcase):
    rows = [{"id": 2**63 - 1, "paid": True}]
    lookalike = json.dumps([{**rows[0], "paid": 1}])
    async with socket_of(showcase) as socket:
        for text, sent in [(json.dumps(rows), None), (lookalike, rows), ("One row", rows)]:
            done = await socket.command("call", kind="tool", name="rows", arguments={"text": text})
            assert done["result"].get("structuredContent") == sent


async def test_the_page_has_a_strict_policy(showcase):
    response = await get(showcase.origin)
    policy = response.headers["Content-Security-Policy"]
    assert response.status == 200
    assert "default-src 'none'" in policy and "frame-ancestors 'none'" in policy
    assert "unsafe" not in policy and "*" not in policy


@pytest.mark.parametrize("path", ["/", "/_console/static/js/main.js", "/_console/socket"])
@pytest.mark.parametrize(
    "headers",
    [
        {"Origin": "https://other.example"},
        {"Origin": "null"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "http://localhost"},
        {"Host": "other.example"},
        {"Host": "127.0.0.1:1"},
    ],
    ids=str,
)
async def test_the_console_refuses_other_origins_and_hosts(showcase, path, headers):
    assert (await get(showcase.origin + path, **headers)).status == 403


@pytest.mark.parametrize(
    "headers", [{"Origin": "https://other.example"}, {"Origin": "null"}, {"Host": "other.example"}]
)
async def test_the_server_refuses_them_through_the_round_robin(showcase, headers):
    async with Wire(showcase.url) as wire, wire.open(message("tools/list"), headers) as response:
        assert response.status in (403, 421)


async def test_only_the_pages_own_files_are_served(showcase):
    assert (await get(f"{showcase.origin}/_console/static/..%2Fsite.py")).status == 404


@pytest.mark.parametrize(
    ("name", "caller", "is_allowed"),
    [
        ("for_apps", "app", True),
        ("for_apps", "model", False),
        ("for_models", "app", False),
        ("for_models", "model", True),
    ],
)
async def test_visibility_is_enforced(showcase, name, caller, is_allowed):
    async with socket_of(showcase) as socket:
        outcome = await socket.command("call", kind="tool", name=name, caller=caller)
    was_sent = any(event.get("method") == "tools/call" for event in socket.events)
    assert ("result" in outcome) == was_sent == is_allowed


async def test_a_view_is_served_under_its_declared_policy(showcase):
    async with socket_of(showcase) as socket:
        view = (await socket.command("open view", uri="ui://showcase/map_view"))["result"]
        policy = (await get(showcase.origin + view["url"])).headers["Content-Security-Policy"]
    rules = dict(rule.split(" ", 1) for rule in policy.split("; "))
    assert rules["connect-src"] == "https://tiles.example"
    assert rules["default-src"] == rules["frame-src"] == "'none'"
    assert rules["sandbox"] == view["sandbox"] == "allow-scripts allow-forms"


@pytest.mark.parametrize("times", [1, 10_000])
async def test_a_curl_command_repeats_its_request(showcase, times):
    require(shutil.which("curl"), "curl")
    text = 'it\'s "$HOME" `id` %s \\n\n! é' * times
    async with socket_of(showcase) as socket:
        await socket.command("call", kind="tool", name="digest", arguments={"text": text})
    (command,) = [each["curl"] for each in socket.events if each.get("method") == "tools/call"]
    reply = subprocess.check_output(["sh"], input=command.encode(), stderr=subprocess.DEVNULL)
    assert (
        json.loads(reply)["result"]["content"][0]["text"]
        == hashlib.sha256(text.encode()).hexdigest()
    )


async def test_a_url_gets_a_console_and_no_round_robin(showcase, tmp_path):
    with Dev(showcase.url, tmp_path, env={"NONSTICK_TOKEN": "hush"}) as dev:
        async with socket_of(dev) as socket:
            assert (await socket.next("catalog"))["server"]["serverInfo"]["name"] == "showcase"
            outcome = await socket.command("call", kind="tool", name="for_models")
        assert (await get(dev.url)).status == 404
    assert outcome["result"]["content"][0]["text"] == "A model called."
    assert "$NONSTICK_TOKEN" in str(socket.events) and "hush" not in str(socket.events)
