"""The one signature reader, for tools, prompts and resources."""

import inspect
from collections.abc import Awaitable, Callable, Collection, Coroutine, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any, get_args, get_origin

import msgspec

from nonstick.functions import signatures
from nonstick.functions.arguments import SchemaArguments, TypedArguments
from nonstick.functions.depends import Dependency, dependency_of
from nonstick.functions.docstrings import split_docstring
from nonstick.functions.parameters import EMPTY, Parameter, read_parameter
from nonstick.functions.problems import reason_for
from nonstick.functions.records import Record, record_of
from nonstick.functions.repair import Schema
from nonstick.functions.schemas import plain_optionals
from nonstick.functions.signatures import signature_of
from nonstick.protocol.errors import DefinitionError


class Function:
    """A callable, with its schema and a parser for its arguments. Call `fn(**keywords)`."""

    def __init__(
        self,
        fn: Callable[..., Any],
        *,
        context_type: type,
        input_schema: Schema | None = None,
        ignored_arguments: Collection[str] = (),
    ) -> None:
        self.name = signatures.name_of(fn)
        with self._blame("it cannot be served"):
            signature = signature_of(fn)
            layers = list(signatures.layers(fn))
            if inspect.isgeneratorfunction(layers[-1]) or inspect.isasyncgenfunction(layers[-1]):
                raise DefinitionError("it is a generator; return a list instead")
        self.is_async = signatures.is_async(fn)
        self.description, described = split_docstring(signatures.docstring_of(fn))
        resolve = signatures.resolver(fn, {context_type.__name__: context_type})
        # What a partial binds is the author's choice: never published, never replaced.
        bound = {name for layer in layers if isinstance(layer, partial) for name in layer.keywords}

        parameters: list[Parameter] = []
        contexts: list[str] = []
        self.dependencies: dict[str, Dependency] = {}
        takes_more = False
        for keyword, declared in signature.parameters.items():
            with self._blame(f"parameter {keyword!r}"):
                if declared.kind is declared.VAR_KEYWORD and input_schema is not None:
                    takes_more = True
                elif keyword not in bound:
                    _check_kind(declared)
                    if provided := dependency_of(declared, resolve, context_type):
                        self.dependencies[keyword] = provided
                        continue
                    annotation = resolve(_or_any(declared.annotation))
                    if signatures.is_context(annotation, context_type):
                        contexts.append(keyword)
                        continue
                    new = read_parameter(
                        keyword, annotation, declared.default, described.get(keyword)
                    )
                    if any(new.name == other.name for other in parameters):
                        raise DefinitionError(f"another parameter is also called {new.name!r}")
                    parameters.append(new)
        self.parameters = tuple(parameters)
        self.context_parameters = tuple(contexts)
        with self._blame("its result"):
            self.return_annotation: Any = _awaited(resolve(signature.return_annotation))
        self.fn = signatures.by_keyword(
            fn, [p.name for p in signature.parameters.values() if p.kind is p.POSITIONAL_ONLY]
        )

        core, schema = self._compile(takes_more)
        typed = TypedArguments(core, schema, ignored_arguments if input_schema is None else ())
        self._parse = typed.parse
        self._asked = [parameter.keyword for parameter in parameters if parameter.ask]
        self.input_schema = plain_optionals(schema) if input_schema is None else input_schema
        if input_schema is not None:
            names = {parameter.name for parameter in parameters}
            hidden = {
                *bound,
                *contexts,
                *self.dependencies,
                *(parameter.keyword for parameter in parameters),
            } - names
            with self._blame("input_schema"):
                self._parse = SchemaArguments(input_schema, typed, ignored_arguments, hidden).parse
                for name in input_schema.get("properties", ()):
                    if name in hidden or not (takes_more or name in names):
                        raise DefinitionError(f"no parameter takes its property {name!r}")

    def parse(self, arguments: bytes | msgspec.Raw) -> dict[str, Any]:
        """Keyword arguments from the text of a JSON object, or a ToolError for the model."""
        keywords = self._parse(arguments)
        for keyword in self._asked:
            if keywords.get(keyword) is None:
                keywords.pop(keyword, None)
        return keywords

    def _compile(self, takes_more: bool) -> Record:
        with self._blame("its parameters"):
            try:
                return record_of(self.parameters, takes_more)
            except Exception:
                # Pydantic names the type but not the parameter, so try them one at a time.
                for parameter in self.parameters:
                    with self._blame(f"parameter {parameter.keyword!r}"):
                        record_of([parameter], takes_more)
                raise

    @contextmanager
    def _blame(self, part: str) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            if str(error).startswith(f"{self.name}(): "):
                raise
            raise DefinitionError(f"{self.name}(): {part}: {reason_for(error)}") from error


def _check_kind(declared: inspect.Parameter) -> None:
    if declared.kind is declared.VAR_POSITIONAL:
        raise DefinitionError("arguments arrive by name, so *args can never be filled")
    if declared.kind is declared.VAR_KEYWORD:
        raise DefinitionError(
            "**kwargs needs an input_schema (a decorator may be missing functools.wraps)"
        )
    if declared.name in ("self", "cls") and declared.annotation is EMPTY:
        raise DefinitionError("register the method of an instance, or annotate this parameter")


def _or_any(annotation: Any) -> Any:
    return Any if annotation is EMPTY else annotation


def _awaited(annotation: Any) -> Any:
    if get_origin(annotation) in (Awaitable, Coroutine):
        return (get_args(annotation) or [EMPTY])[-1]
    return annotation
