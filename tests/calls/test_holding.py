"""What calls cost while they wait, and what ends the waiting."""

import asyncio
import sqlite3

import pytest

from tests.calls.asking import YES, Run, both_kinds, replicas_in, until
from tests.support.wire import DECLINE, Wire, accept


@pytest.fixture(scope="module")
def replicas(tmp_path_factory):
    limits = {"max_held_calls": 3, "round_seconds": 0.2, "replay_seconds": 0.2, "max_rounds": 3}
    with replicas_in(tmp_path_factory.mktemp("limits"), count=1, lease_seconds=2, **limits) as one:
        yield one


async def none_alive(wire):
    async with asyncio.timeout(30):
        while (await wire.call("calls_alive", {"collect": True})).text != "0":
            await asyncio.sleep(0.02)


async def test_a_plain_call_leaves_nothing_for_the_cycle_collector(wire):
    await none_alive(wire)
    for _ in range(5):
        await wire.call("plain")
    assert (await wire.call("calls_alive", {"collect": False})).text == "0"


async def test_nor_does_a_call_that_asks_or_fails(wire, replicas):
    await none_alive(wire)
    await wire.answer(await wire.call("transaction", Run(replicas).arguments), YES)
    assert "Out of stock" in (await wire.call("out_of_stock")).failure
    async with asyncio.timeout(30):  # The store's thread lets go a moment after the reply.
        while (await wire.call("calls_alive", {"collect": False})).text != "0":
            await asyncio.sleep(0.02)


async def test_held_calls_are_capped_and_give_their_place_and_memory_back(wire, replicas):
    runs = [Run(replicas) for _ in range(4)]
    *held, refused = [await wire.call("transaction", run.arguments) for run in runs]
    assert "NONSTICK_MAX_HELD_CALLS" in refused.failure
    assert runs[-1].effects == ["begin", "rollback"]
    assert (await wire.call("calls_alive", {"collect": True})).text == "3"
    await wire.answer(held.pop(), YES)
    held.append(await wire.call("transaction", runs[-1].arguments))
    for asked in held:
        assert (await wire.answer(asked, DECLINE)).text == "True"
    await none_alive(wire)


async def test_a_call_whose_questions_cannot_be_sent_is_not_held(wire, replicas):
    run = Run(replicas)
    assert "NONSTICK_MAX_STATE_BYTES" in (await wire.call("too_many", run.arguments)).failure
    await until(lambda: run.effects == ["unwound"])
    await none_alive(wire)


async def test_a_resumable_call_holds_nothing_between_rounds(wire, replicas):
    asked = await wire.call("resumable_chain", Run(replicas).arguments)
    assert (await wire.answer(asked, accept(value="1"))).questions
    await none_alive(wire)


@both_kinds
async def test_rounds_are_capped(wire, replicas, kind):
    reply = await wire.call(f"{kind}_loop", Run(replicas).arguments)
    for _ in range(3):
        reply = await wire.answer(reply, YES)
    assert "NONSTICK_MAX_ROUNDS" in reply.failure


@both_kinds
async def test_a_round_whose_client_left_is_stopped_at_its_deadline(wire, replicas, kind):
    run = Run(replicas)
    asked = await wire.call(f"{kind}_slow_ending", run.arguments)
    answering = asyncio.create_task(wire.answer(asked, YES))
    await run.reaches("start")
    answering.cancel()
    assert "NONSTICK_ROUND_SECONDS" in (await wire.answer(asked, YES)).failure
    await none_alive(wire)
    assert run.effects == ["before"]


async def test_a_replay_waits_for_a_branch_only_so_long(wire, replicas):
    run = Run(replicas)
    asked = await wire.call("slow_branch", {**run.arguments, "seconds": 600})
    run.set("slow")
    assert "NONSTICK_REPLAY_SECONDS" in (await wire.answer(asked, YES)).failure
    assert run.effects == ["branch"]


@both_kinds
async def test_answers_are_erased_when_the_call_ends(wire, replicas, kind):
    reply = await wire.call(f"{kind}_chain", Run(replicas).arguments)
    for said in ["private-1", "private-2", "public"]:
        reply = await wire.answer(reply, accept(value=said))
    assert reply.text == "public"
    database = sqlite3.connect(replicas[0].env["EFFECTS"] / "store.db")
    stored = "\n".join(database.iterdump()).lower()
    database.close()
    assert b"public".hex() in stored
    assert b"private-".hex() not in stored


async def test_a_question_that_expires_is_no_consent(tmp_path):
    with replicas_in(tmp_path, count=1, question_seconds=0.5) as replicas:
        async with Wire(*replicas.urls) as wire:
            names = ["catching", "swallowing", "blocking", "returning_exceptions"]
            names = [f"{kind}_{name}" for kind in ("held", "resumable") for name in names]
            runs = {name: Run(replicas) for name in [*names, "transaction"]}
            asked = [await wire.call(name, run.arguments) for name, run in runs.items()]
            await until(lambda: runs["transaction"].effects == ["begin", "rollback"])
            await none_alive(wire)
            for question in asked[:-1]:
                assert (await wire.answer(question, YES)).error["code"] == -32602
            for name in names:
                assert runs[name].effects == (["before"] if "blocking" in name else [])


async def test_with_a_secret_a_read_only_function_without_steps_needs_no_store(tmp_path):
    with replicas_in(tmp_path, secret="a secret of the test") as replicas:
        async with Wire(*replicas.urls) as wire:
            first = await wire.call("lookup")
            again = await wire.answer(first, responses={})
            again = await wire.answer(again, accept(value=["no", "text"]))
            assert again.question["message"].startswith("First name?")
            last = await wire.answer(again, accept(value="Ada"))
            assert (await wire.answer(last, accept(value="King"))).text == "Ada King"
            assert (await wire.answer(last, accept(value="Byron"))).text == "Ada Byron"

            offered = {"name": "lookup", "inputResponses": {"first": accept(value="Alan")}}
            last = await wire.send("tools/call", offered)
            assert (await wire.answer(last, accept(value="Turing"))).text == "Alan Turing"
    assert not (tmp_path / "store.db").exists()
