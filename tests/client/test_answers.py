import pytest
from mcp_types import ElicitResult

from nonstick.client.handlers import Handlers
from nonstick.protocol.replies import InputRequest
from tests.client.desk import Person

TEXT = {"reason": {"type": "string"}}
FLAG = {"ok": {"type": "boolean"}}
TWO = {"name": {"type": "string"}, "age": {"type": "integer", "default": 30}}
CHOICE = {"action": {"type": "string", "enum": ["accept", "cancel"]}}
LEVEL = {"level": {"type": "string", "enum": ["1", "2.5"]}}
LEVELS = {"levels": {"type": "array", "items": {"anyOf": [{"const": "1", "title": "Low"}]}}}


async def ask(fields, handler):
    params = {"message": "Why?", "requestedSchema": {"properties": fields}}
    return await Handlers(handler, None, None).answer(InputRequest("elicitation/create", params))


@pytest.mark.parametrize(
    ("fields", "answer", "sent"),
    [
        (TEXT, "fixed", {"reason": "fixed"}),
        (TEXT, "", {"reason": ""}),
        (TEXT, {"reason": "cancel"}, {"reason": "cancel"}),
        (TEXT, {"action": "accept", "content": {"reason": "x"}}, {"reason": "x"}),
        (TEXT, ElicitResult(action="accept", content={"reason": "x"}), {"reason": "x"}),
        (TEXT, ElicitResult(action="decline"), "decline"),
        (TEXT, {"action": "cancel"}, "cancel"),
        (TEXT, "cancel", "cancel"),
        (TEXT, None, "decline"),
        (TEXT, False, "decline"),
        (FLAG, True, {"ok": True}),
        (FLAG, False, {"ok": False}),
        (FLAG, "accept", {"ok": True}),
        (FLAG, "decline", "decline"),
        ({}, True, {}),
        ({}, False, "decline"),
        ({}, None, "decline"),
        (TWO, Person(name="Ada", age=3), {"name": "Ada", "age": 3}),
        (TWO, {"name": "Ada", "age": None}, {"name": "Ada", "age": 30}),
        (LEVEL, 2.5, {"level": "2.5"}),
        (LEVEL, {"level": 1}, {"level": "1"}),
        (LEVELS, [1], {"levels": ["1"]}),
        (CHOICE, "cancel", {"action": "cancel"}),
        (CHOICE, {"action": "cancel"}, {"action": "cancel"}),
    ],
)
async def test_what_a_handler_may_return(fields, answer, sent):
    expected = {"action": sent} if type(sent) is str else {"action": "accept", "content": sent}
    assert await ask(fields, lambda question: answer) == expected


@pytest.mark.parametrize("fields", [{}, TWO])
async def test_a_bare_value_needs_one_field(fields):
    with pytest.raises(ValueError, match="not 'no'"):
        await ask(fields, lambda question: "no")


@pytest.mark.parametrize(
    "handler",
    [
        lambda question: question.message,
        lambda message, schema: dict.fromkeys(schema["properties"], message),
        lambda context, params: params.message,
        lambda message, response_type, params, context: response_type(reason=message),
    ],
)
async def test_what_a_handler_may_take(handler):
    assert (await ask(TEXT, handler))["content"] == {"reason": "Why?"}
