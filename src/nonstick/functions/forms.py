"""Elicitation forms: from a type to a `requestedSchema`, and from an answer back to that type."""

import dataclasses
from copy import deepcopy
from functools import lru_cache
from typing import Annotated, Any, Literal, get_origin, is_typeddict

from pydantic import Field
from pydantic_core import ValidationError, to_json, to_jsonable_python

from nonstick.functions.core import (
    Node,
    core_schema_of,
    incoming,
    rewrite,
    typed_dict,
    validator_for,
)
from nonstick.functions.form_schemas import flatten
from nonstick.functions.parameters import EMPTY
from nonstick.functions.problems import describe, details, problems_in, reason_for, shorten
from nonstick.functions.repair import Schema, repair
from nonstick.functions.schemas import json_schema
from nonstick.functions.signatures import members
from nonstick.protocol.errors import DefinitionError
lazy from nonstick.functions.handwritten import Handwritten


class Form:
    """A model, dataclass or TypedDict; one value's type; a list of choices; a schema; or None.

    A single value gets one property, named `field`. Both `default` and `prefill` are shown in it,
    but only `default` stands in for an answer that is left out.
    """

    def __init__(
        self, type_: Any, *, field: str = "value", default: Any = EMPTY, prefill: Any = EMPTY
    ) -> None:
        self.schema: Schema
        if type_ is None:
            self.schema = {"type": "object", "properties": {}}
            self._build: Any = lambda answers: None
        elif isinstance(type_, dict):
            self._from_schema(type_)
        else:
            type_ = _pick_one(type_) if isinstance(type_, list) else type_
            self._from_type(type_, field, default, prefill)

    def parse(self, content: object) -> Any:
        """The user's answer as a value, or a ValueError that says what is wrong with it."""
        return self._build(_read(self.schema, content))

    def _from_schema(self, schema: Schema) -> None:
        handwritten = Handwritten(schema)
        flatten(schema | {"required": []})  # Only to refuse what no form may hold.
        fields = schema.get("properties", {})
        defaults = {name: field["default"] for name, field in fields.items() if "default" in field}

        def build(answers: dict[str, Any]) -> Any:
            if problems := handwritten.problems(answers):
                raise ValueError("; ".join(describe(problems)))
            return deepcopy(defaults) | answers

        self.schema, self._build = schema, build

    def _from_type(self, type_: Any, field: str, default: Any, prefill: Any) -> None:
        single = not _has_fields(type_)
        if single:
            if default is not EMPTY and default is not None:
                type_ = Annotated[type_, Field(default=default, validate_default=True)]
            type_ = typed_dict("Form", {field: type_})
        try:
            core = rewrite(core_schema_of(type_), _in_a_form)
            exact = json_schema(core, "validation")
            if single and prefill is not EMPTY and prefill is not None:
                exact["properties"][field]["default"] = to_jsonable_python(prefill)
        except Exception as error:
            subject = f"form field {field!r}" if single else f"the form {type_!r}"
            raise DefinitionError(f"{subject} cannot be shown: {reason_for(error)}") from error
        validate = validator_for(core).validate_json
        self.schema = flatten(exact)
        # A form has no null, so a field that may be None says so by being left empty.
        required = self.schema.get("required", ())
        empty = {name: None for name in exact.get("required", ()) if name not in required}
        # Numeric choices, for one, are shown as text and have to be turned back.
        shown_differently = any(
            exact["properties"][name].get("type") != shown["type"] or shown["type"] == "array"
            for name, shown in self.schema["properties"].items()
        )

        def build(answers: dict[str, Any]) -> Any:
            values = empty | answers
            if shown_differently:
                values, _ = repair(values, exact)
            try:
                value = validate(to_json(values))
            except ValidationError as error:
                problems = problems_in(details(error), values)
                raise ValueError("; ".join(describe(problems))) from None
            return value[field] if single else value

        self._build = build


def form_for(type_: Any) -> Form:
    """`Form(type_)`, built once if the type is hashable."""
    try:
        hash(type_)
    except TypeError:
        return Form(type_)
    # Literals that list the same choices in another order are equal, but are different forms.
    return _cached_form(type_, repr(type_))


@lru_cache(maxsize=256)
def _cached_form(type_: Any, spelling: str) -> Form:
    return Form(type_)


def fits(schema: Schema, content: object) -> bool:
    """Whether an answer satisfies a `requestedSchema`, given the repairs that `parse` makes."""
    try:
        _read(schema, content)
    except ValueError:
        return False
    return True


def _read(schema: Schema, content: object) -> dict[str, Any]:
    if content is None:
        content = {}
    if not isinstance(content, dict):
        raise ValueError("the answer must be an object")
    known = {name: content[name] for name in schema.get("properties", ()) if name in content}
    answers, problem = repair(known, schema)
    if problem:
        raise ValueError(shorten(problem))
    return dict(answers)


def _in_a_form(node: Node, prepared: bool) -> Node:
    # A type without a schema is left for `flatten` to refuse, since it can name the field.
    if node["type"] in ("is-instance", "is-subclass", "callable"):
        return {"type": "any"}
    return incoming(node, prepared)


def _pick_one(choices: list[Any]) -> Any:
    if not choices or not all(isinstance(choice, str) for choice in choices):
        raise DefinitionError("a list of choices must hold one or more strings")
    literal: Any = Literal
    return literal[tuple(choices)]


def _has_fields(type_: Any) -> bool:
    kind, *others = members(type_)
    kind = get_origin(kind) or kind
    is_model = hasattr(kind, "model_fields") and not kind.__pydantic_root_model__
    return not others and (is_model or dataclasses.is_dataclass(kind) or is_typeddict(kind))
