"""The questions that come before a function's body: its `Ask` parameters, then `confirm=`."""

import re
import string
from collections.abc import Iterator
from typing import Any, NamedTuple

from nonstick.functions.function import Function
from nonstick.functions.parameters import Parameter
from nonstick.protocol import capabilities
from nonstick.protocol.errors import DefinitionError, NonstickError, ToolError, quote
from nonstick.protocol.messages import Json
lazy from nonstick.calls import questions
lazy from nonstick.calls.questions import Elicited, Question
lazy from nonstick.calls.wording import Wording
lazy from nonstick.functions.forms import Form

_CONFIRM = "confirm"


class _Message:
    """A question's text, with `{parameter}` fields. Values are filled in once, and stay text."""

    def __init__(self, template: str, function: Function, own: str | None) -> None:
        self._template = template
        try:
            fields = [field for _, field, _, _ in string.Formatter().parse(template)]
        except (TypeError, ValueError) as error:
            raise DefinitionError(f"{function.name}(): {quote(template)}: {error}") from None
        self.needs = {re.split(r"[.\[]", field)[0] for field in fields if field is not None}
        others = {parameter.keyword for parameter in function.parameters} - {own}
        if unknown := sorted(self.needs - others):
            raise DefinitionError(
                f"{function.name}(): {quote(template)} names `{unknown[0]}`, "
                "which is not another of its parameters"
            )

    def fill(self, keywords: dict[str, Any]) -> str:
        return Wording().vformat(self._template, (), keywords)


class Item(NamedTuple):
    """One thing to ask. Without a keyword, it is the confirmation."""

    label: str
    keyword: str | None
    message: _Message
    form: Form

    def question(self, keywords: dict[str, Any]) -> Question[Elicited[Any]]:
        return questions.form(self.message.fill(keywords), self.form, self.label)

    def apply(self, reply: Elicited[Any], keywords: dict[str, Any]) -> None:
        """Put the answer among the arguments, or end the call."""
        if self.keyword is None:
            if not questions.consented(reply):
                why = "cancelled" if reply.action == "cancel" else "declined"
                raise ToolError(f"The user {why} the confirmation. Nothing was done.")
        elif reply.action == "accept":
            keywords[self.keyword] = reply.data
        else:
            why = "cancelled the question for" if reply.action == "cancel" else "declined to give"
            raise ToolError(f"The user {why} `{self.label}`. Nothing was done.")


class Prelude:
    def __init__(self, function: Function, confirm: str | None) -> None:
        self._asks = [
            _ask_item(function, parameter) for parameter in function.parameters if parameter.ask
        ]
        self._confirm = None
        if confirm is not None:
            if not isinstance(confirm, str) or not confirm.strip():
                raise DefinitionError(f"{function.name}(): confirm= takes the question to ask")
            taken = any(item.label == _CONFIRM for item in self._asks)
            message = _Message(confirm, function, None)
            label = _CONFIRM + "_call" * taken
            self._confirm = Item(label, None, message, questions.consent_form())
        known = {parameter.keyword: None for parameter in function.parameters if not parameter.ask}
        for stage in self.stages(known):
            if not stage:
                raise DefinitionError(f"{function.name}(): its Ask messages name one another")
            known |= {item.keyword: None for item in stage if item.keyword}

    def __bool__(self) -> bool:
        return bool(self._asks or self._confirm)

    def stages(self, keywords: dict[str, Any]) -> Iterator[list[Item]]:
        """What can be asked together. The caller applies each stage's answers before the next."""
        while missing := [item for item in self._asks if item.keyword not in keywords]:
            yield [item for item in missing if item.message.needs <= keywords.keys()]
        if self._confirm is not None:
            yield [self._confirm]

    def form_of(self, label: str | None, params: Json) -> Form | None:
        """The form behind a question that was asked, if the question is one of these."""
        for item in self._asks:
            if item.label == label and item.form.schema == params.get("requestedSchema"):
                return item.form
        return None

    def cannot_ask(self, keywords: dict[str, Any]) -> NonstickError:
        missing = [item for item in self._asks if item.keyword not in keywords]
        if not missing or self._confirm is not None:
            return capabilities.missing("form")
        names = " and ".join(f"`{item.label}`" for item in missing)
        asked = [
            item.message.fill(keywords) for item in missing if item.message.needs <= keywords.keys()
        ]
        return ToolError(
            f"This client cannot be asked, so call again with {names}: {' '.join(asked)}"
        )


def _ask_item(function: Function, parameter: Parameter) -> Item:
    assert parameter.ask is not None
    try:
        form = Form(
            parameter.annotation,
            field=parameter.name,
            default=parameter.default,
            prefill=parameter.ask.default,
        )
    except DefinitionError as error:
        raise DefinitionError(
            f"{function.name}(): parameter {parameter.keyword!r}: {error}"
        ) from None
    message = _Message(parameter.ask.message, function, parameter.keyword)
    return Item(parameter.name, parameter.keyword, message, form)
