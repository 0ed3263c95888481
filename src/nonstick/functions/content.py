"""What a function can return besides plain values: media, links, resources, or a whole result."""

from base64 import b64encode
from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import Any, ClassVar

from nonstick.functions.encoding import to_plain, to_text
from nonstick.protocol.errors import ToolError

_MIME_SUBTYPES = {"jpg": "jpeg", "svg": "svg+xml", "tif": "tiff", "mp3": "mpeg", "m4a": "mp4"}

Extra = Mapping[str, Any] | None


class _Value:
    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and vars(other) == vars(self)

    def __repr__(self) -> str:
        shown = (f"{name}={value!r:.80}" for name, value in vars(self).items() if value is not None)
        return f"{type(self).__name__}({', '.join(shown)})"

    @classmethod
    def __get_pydantic_core_schema__(cls, source: Any, handler: Any) -> Any:
        return {"type": "is-instance", "cls": cls}


class Block(_Value):
    """One block of content. `annotations` takes `audience`, `priority` and `lastModified`."""

    def __init__(self, annotations: Extra, meta: Extra) -> None:
        self.annotations = annotations
        self.meta = meta

    def _fields(self) -> dict[str, Any]:
        raise NotImplementedError


class Text(Block):
    def __init__(self, text: str, *, annotations: Extra = None, meta: Extra = None) -> None:
        super().__init__(annotations, meta)
        self.text = text

    def _fields(self) -> dict[str, Any]:
        return {"type": "text", "text": self.text}


class _Media(Block):
    _kind: ClassVar[str]
    _usual_format: ClassVar[str]

    def __init__(
        self,
        path: str | PathLike[str] | None = None,
        data: bytes | None = None,
        format: str | None = None,
        *,
        mime_type: str | None = None,
        annotations: Extra = None,
        meta: Extra = None,
    ) -> None:
        super().__init__(annotations, meta)
        if isinstance(path, bytes) or isinstance(data, str) or (path is None) == (data is None):
            raise TypeError(f"{type(self).__name__} takes either data=bytes or path=")
        if path is not None:
            # Read now, in the function's own thread and before its temporary files are gone.
            data = Path(path).expanduser().read_bytes()
            format = format or Path(path).suffix
        subtype = (format or self._usual_format).lower().removeprefix(".").rpartition("/")[2]
        self.data = data or b""
        self.mime_type = mime_type or f"{self._kind}/{_MIME_SUBTYPES.get(subtype, subtype)}"

    def _fields(self) -> dict[str, Any]:
        data = b64encode(self.data).decode()
        return {"type": self._kind, "data": data, "mimeType": self.mime_type}


class Image(_Media):
    """An image, from `data` or a `path`. PNG unless the format, MIME type or suffix differs."""

    _kind = "image"
    _usual_format = "png"


class Audio(_Media):
    """A sound, from `data` or a `path`. WAV unless the format, MIME type or suffix differs."""

    _kind = "audio"
    _usual_format = "wav"


class ResourceLink(Block):
    """A pointer to a resource, which the client may read if it wants to."""

    def __init__(
        self,
        uri: str,
        name: str | None = None,
        *,
        title: str | None = None,
        description: str | None = None,
        mime_type: str | None = None,
        size: int | None = None,
        annotations: Extra = None,
        meta: Extra = None,
    ) -> None:
        super().__init__(annotations, meta)
        self.uri = str(uri)
        self.name = name or self.uri
        self.title = title
        self.description = description
        self.mime_type = mime_type
        self.size = size

    def _fields(self) -> dict[str, Any]:
        about = _present(
            title=self.title, description=self.description, mimeType=self.mime_type, size=self.size
        )
        return {"type": "resource_link", "uri": self.uri, "name": self.name, **about}


class EmbeddedResource(Block):
    """A resource with its contents: text, or bytes."""

    def __init__(
        self,
        uri: str,
        content: str | bytes | None = None,
        *,
        text: str | None = None,
        data: bytes | None = None,
        mime_type: str | None = None,
        annotations: Extra = None,
        meta: Extra = None,
    ) -> None:
        super().__init__(annotations, meta)
        given = [value for value in (content, text, data) if value is not None]
        if len(given) != 1:
            raise TypeError("EmbeddedResource takes its contents once: text or bytes")
        self.uri = str(uri)
        self.content = given[0]
        usual = "text/plain" if isinstance(self.content, str) else "application/octet-stream"
        self.mime_type = mime_type or usual

    def _fields(self) -> dict[str, Any]:
        resource = {"uri": self.uri, "mimeType": self.mime_type}
        if isinstance(self.content, str):
            resource["text"] = self.content
        else:
            resource["blob"] = b64encode(self.content).decode()
        return {"type": "resource", "resource": resource}


class ToolResult(_Value):
    """A whole result. Without `content`, the text is a JSON copy of `structured_content`."""

    def __init__(
        self,
        content: Any = None,
        structured_content: Any = None,
        *,
        is_error: bool = False,
        meta: Extra = None,
    ) -> None:
        self.content = content
        self.structured_content = structured_content
        self.is_error = is_error
        self.meta = meta


def to_block(value: str | Block) -> dict[str, Any]:
    """One block as it goes on the wire, or a ToolError if it cannot be encoded."""
    if isinstance(value, str):
        return {"type": "text", "text": to_text(value)}
    if not isinstance(value, Block):
        raise ToolError(f"Content must be text or a content block, not {type(value).__name__}.")
    return _sendable(value._fields() | _present(annotations=value.annotations, _meta=value.meta))


def _sendable(fields: dict[str, Any]) -> dict[str, Any]:
    """Text can be megabytes long, and ASCII needs no trial encoding."""
    doubtful = {
        name: value
        for name, value in fields.items()
        if not (type(value) is str and value.isascii())
    }
    return fields | to_plain(doubtful) if doubtful else fields


def _present(**fields: Any) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if value is not None}
