"""The versioned envelope around stored state."""

import struct
import zlib
from typing import TypeVar

import msgspec

from pipeline.packing import pack, unpack

T = TypeVar("T")

VERSION = 1
_MAGIC = b"RW"
_HEADER = struct.Struct(">2sHI")  # magic, version, CRC-32 of the body


class SnapshotError(Exception):
    """Stored state cannot be opened."""


class NewerSnapshotError(SnapshotError):
    """It is whole, but in a later format."""


def seal(state: object) -> bytes:
    body = pack(state)
    return _HEADER.pack(_MAGIC, VERSION, zlib.crc32(body)) + body


def unseal(data: bytes, kind: type[T]) -> T:
    if len(data) < _HEADER.size or not data.startswith(_MAGIC):
        raise SnapshotError("it is damaged: its header is missing")
    _, version, checksum = _HEADER.unpack_from(data)
    if version > VERSION:
        raise NewerSnapshotError(
            f"a newer redwatch wrote it, in format {version}; this one reads up to {VERSION}"
        )
    body = memoryview(data)[_HEADER.size :]
    if version < 1 or zlib.crc32(body) != checksum:
        raise SnapshotError("it is damaged: its checksum does not match")
    try:
        return unpack(body, kind)
    except (msgspec.DecodeError, ValueError) as error:
        raise SnapshotError(f"it is damaged: {error}") from None
