"""Schema Registry's framing: a zero byte, a four-byte schema id, and the body."""

from pipeline.records import UnreadableError

_HEADER_BYTES = 5


def recognises(data: bytes) -> bool:
    return len(data) > _HEADER_BYTES and data[0] == 0


def content(data: bytes, what: str) -> bytes:
    """The body, if it is JSON. The other kinds cannot be read without their schema."""
    body = data[_HEADER_BYTES:].strip()
    if body[:1] + body[-1:] in (b"{}", b"[]", b'""'):
        return body
    raise UnreadableError(
        f"the {what} is Avro or Protobuf with Schema Registry id {int.from_bytes(data[1:_HEADER_BYTES])}: "
        "redwatch reads only JSON bodies, so have the producer or connector write JSON"
    )
