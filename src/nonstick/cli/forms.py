"""A server's questions, as forms in the terminal."""

import io
import sys
from typing import Any

from nonstick.cli import schemas
from nonstick.cli.terminal import as_text, tell
from nonstick.client import Question
from nonstick.protocol.messages import Json

_YES_OR_NO = {"y": True, "yes": True, "true": True, "n": False, "no": False, "false": False}
_HINTS = {"boolean": "y/n", "array": "any number, with commas", "string": "", "null": ""}


def ask(question: Question) -> Json:
    """Blocks until the user has answered."""
    tell(f"\n{question.message}")
    try:
        if question.mode == "url":
            tell(f"  Open this page: {question.url}")
            return {"action": "accept" if _agree("Have you finished there?") else "decline"}
        if not question.fields:
            return {"action": "accept" if _agree("Go ahead?") else "decline", "content": {}}
        tell(
            f"  (Ctrl-{'Z' if sys.platform == 'win32' else 'D'} declines, Ctrl-C cancels the call)"
        )
        form = question.requested_schema
        content = {name: _Field(name, field, form).ask() for name, field in question.fields.items()}
    except EOFError:
        tell("")
        return {"action": "decline"}
    return {"action": "accept", "content": content}


def _agree(prompt: str) -> bool:
    while (line := _read_line(f"  {prompt} (y/n) [n]: ").strip().lower() or "n") not in _YES_OR_NO:
        tell("  Type y or n.")
    return _YES_OR_NO[line]


def _read_line(prompt: str) -> str:
    tell(prompt, end="")
    # Unbuffered: a thread that waits inside sys.stdin holds a lock that Python needs to exit.
    assert isinstance(sys.stdin.buffer, io.BufferedReader)
    if not (line := sys.stdin.buffer.raw.readline()):
        raise EOFError
    return str(line, sys.stdin.encoding, "replace").rstrip("\r\n")


class _Field:
    def __init__(self, name: str, schema: Json, form: Json) -> None:
        self._name = name
        self._schema = schema
        self._form = form
        self._label = as_text(schema.get("title") or name)
        self._is_list = schema.get("type") == "array"
        self._choices = _choices(schema.get("items") if self._is_list else schema)
        # Beside choices such as 2, 4 and 8, a number would have two meanings.
        is_numeric = any(name.isdigit() for choice in self._choices.items() for name in choice)
        numbered = enumerate(() if is_numeric else self._choices, start=1)
        self._numbers = {value: str(number) for number, value in numbered}
        # A lone yes or no is consent, which a stray Enter must not give.
        is_consent = schema.get("type") == "boolean" and len(schemas.properties(form)) == 1
        self._is_required = is_consent or name in schemas.required(form)
        self._default = None if is_consent and schema.get("default") else schema.get("default")

    def ask(self) -> Any:
        """None leaves it out."""
        if (description := self._schema.get("description")) or self._choices:
            tell(f"  {self._label}: {description or 'choose from'}")
        for value, title in self._choices.items():
            tell(f"    {self._numbers[value]}. {title}" if self._numbers else f"    - {title}")
        while True:
            try:
                return self._value(_read_line(self._prompt()))
            except ValueError as problem:
                tell(f"  {problem}.")

    def _prompt(self) -> str:
        kind, default = self._schema.get("format") or self._schema.get("type"), self._default
        if isinstance(default, bool):
            default = "y" if default else "n"
        elif default is not None:
            texts = map(as_text, default if isinstance(default, list) else [default])
            default = ", ".join(self._choices.get(text, text) for text in texts)
        hints = [_HINTS.get(as_text(kind), as_text(kind))]
        if not self._is_required and not default:
            hints.append("optional")
        hint = ", ".join(filter(None, hints))
        label = f"  {self._label} ({hint})" if hint else f"  {self._label}"
        return f"{label} [{default}]: " if default else f"{label}: "

    def _value(self, line: str) -> Any:
        if not line.strip():
            if self._is_required and self._default is None:
                raise ValueError(f"{self._label} needs an answer")
            return self._default
        if self._schema.get("type") == "boolean":
            if (value := _YES_OR_NO.get(line.strip().lower())) is None:
                raise ValueError("Type y or n")
            return value
        texts = [self._chosen(text) for text in (line.split(",") if self._is_list else [line])]
        return schemas.typed(texts, self._name, self._form)

    def _chosen(self, text: str) -> str:
        """A choice can be given by its value, its title or its number, in that order."""
        if not self._choices:
            return text
        names = {number: value for value, number in self._numbers.items()}
        names |= {title.lower(): value for value, title in self._choices.items()}
        text = text.strip()
        return text if text in self._choices else names.get(text.lower(), text)


def _choices(schema: Any) -> dict[str, str]:
    """Each value's title."""
    match schema:
        case {"enum": [*values], "enumNames": [*titles]} if len(values) == len(titles):
            return dict(zip(map(as_text, values), map(as_text, titles), strict=True))
        case {"enum": [*values]}:
            return {as_text(value): as_text(value) for value in values}
        case {"oneOf": [*branches]} | {"anyOf": [*branches]}:
            named = [b for b in branches if isinstance(b, dict) and "const" in b]
            return {as_text(b["const"]): as_text(b.get("title", b["const"])) for b in named}
    return {}
