"""One parameter, in whichever of its many spellings it was declared."""

import inspect
from types import NoneType
from typing import Annotated, Any, NamedTuple, NotRequired

from pydantic import Field
from pydantic.fields import FieldInfo
from pydantic_core import PydanticUndefined

from nonstick.functions.ask import Ask
from nonstick.functions.signatures import marks, members
from nonstick.protocol.errors import DefinitionError

EMPTY: Any = inspect.Parameter.empty

# The attributes of a Field that describe its type, and not its place in a record.
_OF_THE_TYPE = ("title", "description", "examples", "discriminator", "json_schema_extra")
_OF_THE_DEFAULT = ("default", "default_factory", "validate_default")


class Parameter(NamedTuple):
    name: str
    """On the wire."""
    keyword: str
    """In Python."""
    type: Any
    constraints: list[Any]
    """What `Annotated` or a `Field` adds to the type, such as bounds and validators."""
    attributes: dict[str, Any]
    """The arguments of a `Field` that says the rest."""
    required: bool
    ask: Ask | None
    default: Any
    """`inspect.Parameter.empty` if there is none, or if a factory makes it."""

    @property
    def description(self) -> str | None:
        return self.attributes.get("description")

    @property
    def annotation(self) -> Any:
        return self._annotated({k: v for k, v in self.attributes.items() if k in _OF_THE_TYPE})

    @property
    def declaration(self) -> Any:
        """The annotation with its alias and default, as a field of a TypedDict."""
        declaration = self._annotated(self.attributes)
        return NotRequired[declaration] if self.ask else declaration

    def _annotated(self, attributes: dict[str, Any]) -> Any:
        metadata = [*self.constraints, Field(**attributes)] if attributes else self.constraints
        return Annotated[self.type, *metadata] if metadata else self.type


def read_parameter(keyword: str, annotation: Any, default: Any, described: str | None) -> Parameter:
    if isinstance(default, Ask):
        raise DefinitionError("Ask belongs in the annotation: Annotated[str, Ask(...)]")
    ask = _find_ask(annotation)
    info = FieldInfo.from_annotated_attribute(
        annotation, PydanticUndefined if default is EMPTY else default
    )
    name = info.validation_alias or info.alias or keyword
    if not isinstance(name, str):
        name = next((c for c in getattr(name, "choices", ()) if isinstance(c, str)), "")
    if not name:
        raise DefinitionError("its alias must be a plain name")

    attributes = _attributes(info, (*_OF_THE_TYPE, "validation_alias", "deprecated"))
    if described:
        attributes.setdefault("description", described)
    if not ask:
        attributes |= _attributes(info, _OF_THE_DEFAULT)
        if info.default is None or (info.is_required() and NoneType in members(annotation)):
            attributes["default"] = None
    return Parameter(
        name=name,
        keyword=keyword,
        type=info.annotation,
        constraints=[item for item in info.metadata if not isinstance(item, Ask)],
        attributes=attributes,
        required=not ask and info.is_required() and "default" not in attributes,
        ask=ask,
        default=EMPTY if info.default is PydanticUndefined else info.default,
    )


def _attributes(info: FieldInfo, names: tuple[str, ...]) -> dict[str, Any]:
    values = ((name, getattr(info, name)) for name in names)
    return {name: v for name, v in values if v is not None and v is not PydanticUndefined}


def _find_ask(annotation: Any) -> Ask | None:
    for mark in marks(annotation):
        if mark is Ask:
            raise DefinitionError('Ask needs a message: Ask("...")')
        if isinstance(mark, Ask):
            return mark
    return None
