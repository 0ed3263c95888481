"""Looking through partials, methods and decorators to what a callable really takes."""

import inspect
import sys
from annotationlib import Format
from collections.abc import Callable, Iterator
from functools import partial
from types import FrameType, NoneType, SimpleNamespace
from typing import (
    Annotated,
    Any,
    TypeAliasType,
    TypeVar,
    Union,
    get_args,
    get_origin,
    get_type_hints,
)

from nonstick.protocol.errors import DefinitionError


def layers(fn: Any) -> Iterator[Any]:
    """A callable, then each one inside it, down to the function that was written with `def`."""
    yield fn
    if isinstance(fn, partial):
        yield from layers(fn.func)
    elif inspect.ismethod(fn):
        yield from layers(fn.__func__)
    elif hasattr(fn, "__wrapped__"):
        yield from layers(fn.__wrapped__)
    elif inspect.isclass(fn):
        yield fn.__init__
    elif not inspect.isroutine(fn):
        yield from layers(type(fn).__call__)


def signature_of(fn: Any) -> inspect.Signature:
    """A name that is not defined yet, or only for a type checker, stays unresolved."""
    return inspect.signature(fn, annotation_format=Format.FORWARDREF)


def is_async(fn: Any) -> bool:
    while isinstance(fn, partial):
        fn = fn.func
    return inspect.iscoroutinefunction(fn) or inspect.iscoroutinefunction(type(fn).__call__)


def name_of(fn: Any) -> str:
    if isinstance(fn, partial) and not hasattr(fn, "__name__"):
        return name_of(fn.func)
    return str(getattr(fn, "__name__", type(fn).__name__))


def docstring_of(fn: Any) -> str | None:
    for layer in layers(fn):
        written = "__doc__" in vars(layer) if isinstance(layer, partial) else True
        if written and layer.__doc__:
            return inspect.cleandoc(layer.__doc__)
    return None


def expand(annotation: Any) -> Any:
    """What a `type` alias stands for, with its arguments filled in."""
    if isinstance(annotation, type):
        return annotation
    if get_origin(annotation) is Annotated:
        inner, *metadata = get_args(annotation)
        return annotation if (value := expand(inner)) is inner else Annotated[value, *metadata]
    alias = get_origin(annotation) or annotation
    if not isinstance(alias, TypeAliasType):
        return annotation
    value, given = (
        alias.__value__,
        dict(zip(alias.__type_params__, get_args(annotation), strict=False)),
    )
    if isinstance(value, TypeVar):
        value = given.get(value, value)
    elif given and (open_ := getattr(value, "__parameters__", ())):
        value = value[tuple(given.get(parameter, parameter) for parameter in open_)]
    return expand(value)


def marks(annotation: Any) -> Iterator[Any]:
    """The metadata and types in an annotation and its members, last written first."""
    annotation = expand(annotation)
    if get_origin(annotation) in (Annotated, Union):
        for part in reversed(get_args(annotation)):
            yield from marks(part)
    else:
        yield annotation


def members(annotation: Any) -> Iterator[Any]:
    """The types that an annotation allows, looking through unions, aliases and `Annotated`."""
    annotation = expand(annotation)
    if get_origin(annotation) is Annotated:
        yield from members(get_args(annotation)[0])
    elif get_origin(annotation) is Union:
        for member in get_args(annotation):
            yield from members(member)
    else:
        yield type(None) if annotation is None else annotation


def resolver(fn: Any, fallback: dict[str, Any]) -> Callable[[Any], Any]:
    """A function that evaluates postponed annotations where `fn` was defined."""
    *outer, function = layers(fn)
    module = getattr(function, "__globals__", {})

    def local_names() -> dict[str, Any]:
        names = {name: value for name, value in fallback.items() if name not in module}
        names |= _enclosing_names(function)
        for layer in outer:
            for owner in reversed(type(getattr(layer, "__self__", layer)).__mro__):
                names |= {k: v for k, v in vars(owner).items() if isinstance(v, type)}
        return names | {p.__name__: p for p in getattr(function, "__type_params__", ())}

    names = local_names()

    def resolve(annotation: Any) -> Any:
        if isinstance(annotation, type):
            return annotation
        holder = SimpleNamespace(__annotations__={"it": annotation})
        try:
            return expand(get_type_hints(holder, module, names, include_extras=True)["it"])
        except Exception as error:
            raise DefinitionError(f"its annotation cannot be resolved: {error}") from error

    return resolve


def _enclosing_names(function: Any) -> dict[str, Any]:
    """The variables of the function that defined this one, if that is still running."""
    enclosing, nested, _ = getattr(function, "__qualname__", "").rpartition(".<locals>.")
    frame: FrameType | None = sys._getframe() if nested else None
    while frame:
        if frame.f_code.co_qualname == enclosing and frame.f_globals is function.__globals__:
            return dict(frame.f_locals)
        frame = frame.f_back
    return {}


def by_keyword(fn: Callable[..., Any], positional: list[str]) -> Callable[..., Any]:
    """Let positional-only parameters be passed by name."""

    def call(**keywords: Any) -> Any:
        leading = [keywords.pop(name) for name in positional]
        return fn(*leading, **keywords)

    return call if positional else fn


def is_context(annotation: Any, context_type: type) -> bool:
    kinds = [get_origin(m) or m for m in members(annotation) if m is not NoneType]
    return bool(kinds) and all(isinstance(k, type) and context_type in k.__mro__ for k in kinds)
