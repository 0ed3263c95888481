"""From whatever a handler returns to the response that the protocol wants."""

import os
from pathlib import Path
from typing import Any

from nonstick.client.values import plain, read
from nonstick.protocol.capabilities import ELICIT, SAMPLE
from nonstick.protocol.errors import quote
from nonstick.protocol.messages import Json, encode, without_none
from nonstick.protocol.replies import InputRequest, Question

_ACTIONS = ("accept", "decline", "cancel")


def response_to(request: InputRequest, answer: Any) -> Json:
    if request.method == ELICIT:
        return _elicited(read(request.params, Question), plain(answer, "The answer"))
    if request.method == SAMPLE:
        return _sampled(plain(answer, "The sampled message"))
    if isinstance(answer, str | os.PathLike):
        answer = [answer]
    roots = plain(answer, "The roots")
    return {"roots": [*map(_root, roots["roots"] if isinstance(roots, dict) else roots)]}


def _elicited(question: Question, answer: Any) -> Json:
    fields = question.fields
    action, content = _action_and_content(fields, answer)
    if action != "accept" or question.mode == "url":
        return {"action": action}
    if content is not None and not isinstance(content, dict):
        if len(fields) != 1:
            wanted = f"a dict of {', '.join(fields)}" if fields else "True or False"
            raise ValueError(f"{quote(question.message)} needs {wanted}, not {quote(content)}")
        content = dict.fromkeys(fields, content)
    defaults = without_none(**{name: schema.get("default") for name, schema in fields.items()})
    given = without_none(**content or {})
    chosen = {name: _as_offered(value, fields.get(name, {})) for name, value in given.items()}
    return {"action": action, "content": defaults | chosen}


def _as_offered(value: Any, field: Json) -> Any:
    """A form's choices are text, also where they stand for numbers."""
    if isinstance(value, list) and isinstance(items := field.get("items"), dict):
        return [_as_offered(item, items) for item in value]
    if isinstance(value, int | float) and (text := encode(value).decode()) in _choices(field):
        return text
    return value


def _action_and_content(fields: dict[str, Json], answer: Any) -> tuple[str, Any]:
    only = next(iter(fields.values())) if len(fields) == 1 else {}
    if answer is None:
        return "decline", None
    if isinstance(answer, bool) and only.get("type") != "boolean":
        return "accept" if answer else "decline", None
    if answer in _ACTIONS and answer not in _choices(only):
        return answer, True if only.get("type") == "boolean" else None
    if isinstance(answer, dict) and answer.get("action") in _ACTIONS:
        # A form may have a field of that name.
        is_content = answer.keys() <= fields.keys() and not isinstance(answer.get("content"), dict)
        if not is_content:
            return answer["action"], answer.get("content")
    return "accept", answer


def _choices(field: Json) -> list[Any]:
    titled = field.get("oneOf") or field.get("anyOf") or ()
    return field.get("enum") or [choice.get("const") for choice in titled]


def _sampled(answer: Any) -> Json:
    message = answer if isinstance(answer, dict) and "content" in answer else {"content": answer}
    content = message["content"]
    if isinstance(content, str):
        content = {"type": "text", "text": content}
    elif type(content) not in (dict, list):
        raise ValueError(f"A sampled message is text or content, not {quote(content)}")
    is_list = isinstance(content, list)
    shaped = [without_none(**block) for block in content] if is_list else without_none(**content)
    return {"role": "assistant", "model": "unknown", **without_none(**message), "content": shaped}


def _root(root: Any) -> Json:
    if isinstance(root, dict):
        return without_none(**root)
    return {"uri": root if "://" in root else Path(root).expanduser().absolute().as_uri()}
