"""Readings as `send` publishes them."""

from typing import Any, Literal

import msgspec

from pipeline.decode.message import check_name
from pipeline.decode.times import EARLIEST, LATEST
from pipeline.limits import MESSAGE_BYTES
from pipeline.records import Kind, Reading, UnreadableError, Value

_START = b'{"redwatch":1,"key":"'


class Envelope(msgspec.Struct, omit_defaults=True):
    """A finished reading, for when flat JSON would lose something. Rules do not apply to it again."""

    redwatch: Literal[1]
    key: str
    time: int | None
    values: dict[str, Value]
    joined: bool = False
    kinds: dict[str, Kind] | None = None
    clears: str | None = None


def is_as_sealed(payload: bytes) -> bool:
    """Whether the bytes are as `seal` wrote them. Such a message needs no unwrapping, and no Kafka key."""
    return payload.startswith(_START) and len(payload) <= MESSAGE_BYTES


def recognises(document: Any) -> bool:
    return isinstance(document, dict) and "redwatch" in document and isinstance(document.get("values"), dict)


def seal(reading: Reading) -> bytes:
    return msgspec.json.encode(
        Envelope(1, reading.key, reading.time, reading.values, reading.joined, reading.kinds, reading.clears)
    )


def unseal(text: str | bytes) -> Reading:
    try:
        sent = msgspec.json.decode(text, type=Envelope)
    except (ValueError, RecursionError) as error:
        raise UnreadableError(
            f"not a reading of version 1, as `redwatch send` writes it: {error!s:.200}"
        ) from None
    if sent.time is not None and not EARLIEST <= sent.time < LATEST:
        raise UnreadableError("the time is outside the years 1000 to 9998")
    if not sent.values and sent.clears is None:
        raise UnreadableError("the reading has no values")
    check_name(sent.key, "stream key")
    for name in sent.values:
        check_name(name, "variable name")
    return Reading(sent.key, sent.time, sent.values, sent.joined, sent.kinds, sent.clears)
