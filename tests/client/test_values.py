from base64 import b64encode

import pytest
from pydantic import Base64Bytes

from nonstick import Client, Server

server = Server("files")


@server.tool
def upload(text: bytes = b"", binary: Base64Bytes = b"") -> str:
    return (text + binary).hex()


async def test_bytes_arrive_as_they_were_meant():
    binary = b"\xff\xff\xffabc"
    async with Client(server) as client:
        sent = {"text": "é".encode(), "binary": b64encode(binary)}
        assert (await client.call_tool("upload", sent)).text == ("é".encode() + binary).hex()
        with pytest.raises(ValueError, match="b64encode"):
            await client.call_tool("upload", {"binary": binary})
