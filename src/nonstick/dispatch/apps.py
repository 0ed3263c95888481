"""MCP Apps: HTML views that hosts show for a tool's results.

A view is an ordinary resource and its calls are ordinary calls, so this is all a matter of `_meta`.
"""

import inspect
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from os import PathLike
from pathlib import Path
from typing import Any, Literal, get_args

from pydantic.alias_generators import to_camel

from nonstick.calls.outcomes import Fault
from nonstick.dispatch.extensions import Extension
from nonstick.functions.content import to_block
from nonstick.protocol.errors import DefinitionError, quote
from nonstick.protocol.messages import PREFIX, Json, encode, without_none
lazy from nonstick.dispatch.files import read_file
lazy from nonstick.functions.resource_bodies import Contents

EXTENSION = Extension(PREFIX + "ui")
MIME_TYPE = "text/html;profile=mcp-app"
SCHEME = "ui://"

Permission = Literal["camera", "microphone", "geolocation", "clipboard_write"]
Audience = Literal["model", "app"]

# Hosts paste these into a policy, where a space, a quote or a semicolon would start another rule.
ORIGIN = re.compile(r"(https?|wss?)://[\w.*:\[\]-]+(/[\w.~%@/-]*)?", re.ASCII)
_DOMAIN_LISTS = ("connect_domains", "resource_domains", "frame_domains", "base_uri_domains")


@dataclass(frozen=True)
class View:
    """For `ui=`. `source` is HTML text, a path, or the `ui://` URI of a resource."""

    source: str | PathLike[str] | None = None
    _: KW_ONLY
    connect_domains: Sequence[str] = ()
    resource_domains: Sequence[str] = ()
    frame_domains: Sequence[str] = ()
    base_uri_domains: Sequence[str] = ()
    permissions: Permission | Sequence[Permission] = ()
    domain: str | None = None
    border: bool | None = None
    visibility: Audience | Sequence[Audience] = ()
    """Who may call the tool, as far as hosts see to it. By default, both."""

    def frame_settings(self) -> Json:
        """The `_meta.ui` of a resource."""
        csp = {
            to_camel(name): origins
            for name in _DOMAIN_LISTS
            if (origins := _origins(name, getattr(self, name)))
        }
        permissions = _chosen("permissions", self.permissions, Permission)
        return without_none(
            csp=csp or None,
            permissions={to_camel(name): {} for name in permissions} or None,
            domain=self.domain,
            prefersBorder=self.border,
        )


Ui = View | str | PathLike[str]


def _listed(given: str | Sequence[str]) -> list[str]:
    return [given] if isinstance(given, str) else list(given)


def _origins(name: str, given: str | Sequence[str]) -> list[str]:
    for origin in (origins := _listed(given)):
        if not ORIGIN.fullmatch(str(origin)):
            raise DefinitionError(f"{name} takes origins like https://example.com: {quote(origin)}")
    return [str(origin) for origin in origins]


def _chosen(name: str, given: str | Sequence[str], choices: Any) -> list[str]:
    for value in (values := _listed(given)):
        if value not in get_args(choices):
            raise DefinitionError(f"{name} takes {', '.join(get_args(choices))}: {quote(value)}")
    return values


def _with_ui(meta: Mapping[str, Any] | None, ui: Json) -> Mapping[str, Any] | None:
    return {**(meta or {}), "ui": {**(meta or {}).get("ui", {}), **ui}} if ui else meta


# Resources


def view_type(uri: str, mime_type: str | None) -> str | None:
    """Hosts take only one spelling of the type, so HTML at a `ui://` URI always gets it."""
    is_html = (mime_type or "text/html").partition(";")[0].strip().lower() == "text/html"
    return MIME_TYPE if is_html and uri.startswith(SCHEME) else mime_type


def resource_meta(
    uri: str, meta: Mapping[str, Any] | None, view: View | None
) -> Mapping[str, Any] | None:
    if view is None:
        return meta
    if not (isinstance(view, View) and uri.startswith(SCHEME)) or view.source or view.visibility:
        raise DefinitionError(
            f"{uri}: ui= is for a ui:// resource, and takes a View with no source or visibility"
        )
    return _with_ui(meta, view.frame_settings())


def as_view(item: Contents, listed: Json) -> Contents:
    """Hosts look for a view's settings on what they read, and only some in the list."""
    ui = listed.get("_meta", {}).get("ui")
    meta = item.meta if ui is None else {"ui": ui, **(item.meta or {})}
    return replace(item, mime_type=view_type(SCHEME, item.mime_type), meta=meta)


# Tools


class Link:
    """What `ui=` says of one tool."""

    def __init__(self, ui: Ui, fn: Callable[..., Any], max_bytes: int) -> None:
        view = ui if isinstance(ui, View) else View(ui)
        source = view.source
        self.view_meta = _with_ui(None, view.frame_settings())
        self._visibility = _chosen("visibility", view.visibility, Audience)
        self.uri: str | None = None
        """Set when the view is a resource that the author registers."""
        self.read: Callable[[], str | bytes] | None = None
        """Set when the HTML came with the tool."""
        if source is None or (isinstance(source, str) and source.startswith(SCHEME)):
            if self.view_meta:
                raise DefinitionError(
                    "these settings belong with the HTML: give the View a path or HTML text, or "
                    'put them on the resource, as in resource("ui://…", ui=View(border=True))'
                )
            self.uri = source
        elif isinstance(source, str) and "<" in source:
            self.read = lambda: source
        elif isinstance(source, str | PathLike):
            file = _find_file(Path(source).expanduser(), fn)
            self.read = lambda: _read_html(file, max_bytes)
        else:
            raise DefinitionError("ui= takes HTML text, a path, a ui:// URI or a View")

    @property
    def has_view(self) -> bool:
        return self.uri is not None or self.read is not None

    def listed(self, definition: Json, uri: str | None) -> Json:
        ui = without_none(resourceUri=uri, visibility=self._visibility or None)
        return definition | without_none(_meta=_with_ui(definition.get("_meta"), ui))


def _find_file(path: Path, fn: Callable[..., Any]) -> Path:
    """Beside the tool's own file first, since hosts start a server from any folder."""
    code = getattr(inspect.unwrap(fn), "__code__", None)
    beside = Path(code.co_filename if code else "").parent / path
    for file in (beside, path):
        if file.is_file():
            return file.absolute()
    raise DefinitionError(
        f"there is no view at {beside.absolute()}. ui= takes a path, HTML text or a ui:// URI."
    )


def _read_html(file: Path, max_bytes: int) -> str | bytes:
    if (found := read_file(file, max_bytes)) is None:
        raise Fault(f"The view {file.name} can no longer be read.")
    return found.content


def with_text(result: Json) -> Json:
    """Hosts without Apps, and every model, see nothing of a result but its content."""
    if not result["content"]:
        data = result.get("structuredContent")
        text = "The result is an interactive view." if data is None else encode(data).decode()
        result["content"] = [to_block(text)]
    return result
