"""Readings as `send` publishes them."""

from typing import Any, Literal

import msgspec

from pipeline.decode.times import EARLIEST, LATEST
from pipeline.records import Kind, Reading, UnreadableError, Value


class Envelope(msgspec.Struct, omit_defaults=True):
    """A finished reading, for when flat JSON would lose something. Rules do not apply to it again."""

    redwatch: Literal[1]
    key: str
    time: int | None
    values: dict[str, Value]
    joined: bool = False
    kinds: dict[str, Kind] | None = None
    clears: str | None = None


def recognises(document: Any) -> bool:
    return isinstance(document, dict) and "redwatch" in document and isinstance(document.get("values"), dict)


def seal(reading: Reading) -> bytes:
    return msgspec.json.encode(
        Envelope(1, reading.key, reading.time, reading.values, reading.joined, reading.kinds, reading.clears)
    )


def unseal(text: str) -> Reading:
    try:
        sent = msgspec.json.decode(text, type=Envelope)
    except msgspec.DecodeError as error:
        raise UnreadableError(f"not a reading of version 1, as `redwatch send` writes it: {error}") from None
    if sent.time is not None and not EARLIEST <= sent.time < LATEST:
        raise UnreadableError("the time is outside the years 1000 to 9998")
    return Reading(sent.key, sent.time, sent.values, sent.joined, sent.kinds, sent.clears)
