"""Enforcing a JSON Schema that an author wrote. Imported only when there is one."""

from itertools import islice
from typing import Any

from jsonschema import Draft202012Validator, SchemaError, ValidationError
from jsonschema.validators import validator_for
from referencing import Registry, Resource
from referencing.exceptions import Unresolvable
from referencing.jsonschema import DRAFT202012

from nonstick.functions.problems import UNKNOWN, Problem, shorten
from nonstick.functions.repair import Schema
from nonstick.protocol.errors import DefinitionError, quote

_MAX_ERRORS = 100


class Handwritten:
    def __init__(self, schema: Schema) -> None:
        if not isinstance(schema, dict) or schema.get("type") != "object":
            raise DefinitionError('the schema must have "type": "object" at its root')
        dialect: Any = Draft202012Validator
        if "$schema" in schema:
            unknown: Any = None
            dialect = isinstance(schema["$schema"], str) and validator_for(schema, default=unknown)
        if not dialect:
            raise DefinitionError(f"the schema's dialect {quote(schema['$schema'])} is unsupported")
        # An empty registry retrieves nothing, whereas the default one fetches remote references.
        registry: Registry[Any] = Registry()
        try:
            dialect.check_schema(schema)
            resource = Resource.from_contents(schema, default_specification=DRAFT202012)
            _check_references(resource, registry.resolver_with_root(resource))
        except SchemaError as error:
            message = f"the schema is invalid at {error.json_path}: {shorten(error.message)}"
            raise DefinitionError(message) from None
        self._validator = dialect(schema, registry=registry)

    def problems(self, value: Any) -> list[Problem]:
        errors = islice(self._validator.iter_errors(value), _MAX_ERRORS)
        return [problem for error in errors for problem in _explain(error)]


def _check_references(resource: Resource[Any], resolver: Any) -> None:
    contents = resource.contents if isinstance(resource.contents, dict) else {}
    for keyword in contents.keys() & {"$ref", "$dynamicRef"}:
        try:
            resolver.lookup(contents[keyword])
        except Unresolvable:
            message = f"the schema refers to {quote(contents[keyword])}, which is not inside it"
            raise DefinitionError(message) from None
    for child in resource.subresources():
        _check_references(child, resolver.in_subresource(child))


def _explain(error: ValidationError) -> list[Problem]:
    path = tuple(error.absolute_path)
    schema: Any = error.schema
    sent: Any = error.instance
    if error.validator == "additionalProperties" and "patternProperties" not in schema:
        known = schema.get("properties", ())
        return [((*path, name), UNKNOWN) for name in sent if name not in known][:_MAX_ERRORS]
    # The message opens with the value, which would crowd out the reason if it is long.
    return [(path, error.message.replace(repr(sent), quote(sent, 40), 1))]
