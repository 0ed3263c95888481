"""`resources/list`, `resources/templates/list` and `resources/read`."""

import itertools
from collections.abc import Callable, Mapping
from typing import Any, Unpack
from urllib.parse import urlsplit

from nonstick.calls.call import Call
from nonstick.calls.context import Context
from nonstick.calls.outcomes import Fault
from nonstick.calls.rounds import Rounds
from nonstick.calls.target import Target
from nonstick.dispatch import apps
from nonstick.dispatch.failures import as_rpc_error
from nonstick.dispatch.listing import Cache, CommonOptions, Listing, describe
from nonstick.functions.function import Function
from nonstick.protocol.challenges import scope_set
from nonstick.protocol.errors import DefinitionError, InvalidArguments, ToolError, quote
from nonstick.protocol.messages import Json, Request, encode, text_param
from nonstick.protocol.uri_templates import TemplateIndex, UriTemplate, escape
from nonstick.settings import Settings
lazy from nonstick.calls.interview import ask
lazy from nonstick.dispatch.files import leads_out
lazy from nonstick.functions.resource_bodies import Contents, to_contents


class ResourceOptions(CommonOptions, total=False):
    name: str | None
    mime_type: str | None
    annotations: Mapping[str, Any] | None
    cache: Cache | None
    ui: apps.View | None


class Resource:
    """At one URI, or at every URI that its template expands to."""

    def __init__(
        self, fn: Callable[..., Any], uri: str, **options: Unpack[ResourceOptions]
    ) -> None:
        if not isinstance(uri, str) or not urlsplit(uri.partition("{")[0]).scheme:
            raise DefinitionError(
                f'A resource needs a URI, as in resource("x://{{id}}"): {quote(uri)}'
            )
        function = Function(fn, context_type=Context)
        self.uri = uri
        self.scopes = scope_set(options.get("scopes", ()))
        self.template = UriTemplate(uri) if "{" in uri else None
        _check_parameters(function, uri, self.template)
        self._mime_type = apps.view_type(uri, options.get("mime_type"))
        self._hints = (options.get("cache") or Cache()).hints()
        self.target = Target(
            options.get("name") or function.name,
            function,
            self._result,
            resumable=options.get("resumable", False),
        )
        self.definition = describe(
            uri,
            apps.resource_meta(uri, options.get("meta"), options.get("ui")),
            **{"uriTemplate" if self.template else "uri": uri},
            name=self.target.name,
            title=options.get("title"),
            description=options.get("description") or function.description,
            mimeType=self._mime_type,
            annotations=options.get("annotations"),
            icons=options.get("icons"),
        )

    def admits(self, values: Mapping[str, str | list[str]]) -> bool:
        """The values of a `file:` template are paths, and none may climb out of its folder."""
        if self.uri[:5].lower() != "file:":
            return True
        paths = ([value] if isinstance(value, str) else value for value in values.values())
        return not any(map(leads_out, itertools.chain.from_iterable(paths)))

    def contents(self, value: Any, uri: str) -> list[Contents]:
        if value is None:
            raise not_found(uri)
        try:
            contents = to_contents(value, uri, self._mime_type)
        except ToolError as error:
            raise Fault(f"The resource {quote(uri)} cannot be sent. {error}") from None
        if uri.startswith(apps.SCHEME):
            return [apps.as_view(item, self.definition) for item in contents]
        return contents

    def _result(self, value: Any, request: Request) -> Json:
        contents = self.contents(value, request.params.uri)
        return {"contents": [item.to_wire() for item in contents], **self._hints}


def _check_parameters(function: Function, uri: str, template: UriTemplate | None) -> None:
    variables = set(template.variables if template else ())
    always_given = variables - template.optional if template else variables
    for name in sorted(variables - {parameter.name for parameter in function.parameters}):
        raise DefinitionError(f"{function.name}(): no parameter takes `{name}` from {uri}")
    for parameter in function.parameters:
        if parameter.required and parameter.name not in always_given:
            raise DefinitionError(
                f"{function.name}(): parameter {parameter.keyword!r} needs a default, "
                f"as {uri} does not always give it"
            )


def not_found(uri: str) -> ToolError:
    return ToolError(f"Resource not found: {quote(uri)}")


class Resources:
    def __init__(self, rounds: Rounds, settings: Settings, cache: Cache) -> None:
        size = settings.page_size
        self.listing: Listing[Resource] = Listing("resources", "resource", size, cache)
        self.templates: Listing[Resource] = Listing("resourceTemplates", "template", size, cache)
        self._index: TemplateIndex[Resource] = TemplateIndex()
        self._rounds = rounds

    def add(self, resource: Resource) -> None:
        if resource.template is None:
            # Some clients percent-encode a listed URI before they send it back.
            self.listing.add(escape(resource.uri), resource)
        else:
            self.templates.add(resource.uri, resource)
            self._index.add(resource.template, resource)

    def remove(self, uri: str) -> None:
        if uri in self.templates.items:
            self.templates.remove(uri)
            self._index.remove(uri)
        else:
            self.listing.remove(escape(uri))

    def find(self, uri: str) -> tuple[Resource, bytes]:
        """The resource, and its function's arguments."""
        if (resource := self.listing.items.get(escape(uri))) is not None:
            return resource, b"{}"
        if (found := self._index.find(uri)) is None or not found[0].admits(found[1]):
            raise not_found(uri)
        return found[0], encode(found[1])

    async def read(self, request: Request) -> Json:
        uri = text_param(request.params.uri, "uri")
        try:
            resource, arguments = self.find(uri)
            result = await self._rounds.serve(request, resource.target, arguments)
        except ToolError as error:
            raise as_rpc_error(error, {"uri": uri}) from None
        params = request.params
        answered = params.request_state is not None or params.input_responses is not None
        if answered and "contents" in result:
            result |= Cache().hints()  # It depends on one user's answers.
        return result

    async def read_within(self, call: Call, uri: str) -> list[Contents]:
        """Read as a part of `call`, which the resource's questions and steps then belong to."""
        resource, arguments = self.find(uri)
        target = resource.target
        try:
            keywords = target.function.parse(arguments)
        except InvalidArguments:
            raise not_found(uri) from None  # They are not the arguments of `call`.
        for stage in target.prelude.stages(keywords) if target.prelude else ():
            for item in stage:
                item.apply(await ask(call, item.question(keywords)), keywords)
        return resource.contents(await call.runner.invoke(call, target.function, keywords), uri)
