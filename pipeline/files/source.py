"""A file or standard input as batches of lines, whatever its compression, width of unit and line ends."""

import codecs
import gzip
import io
import os
import stat
import sys
import zlib
from collections.abc import Callable, Generator, Iterator
from contextlib import ExitStack
from itertools import chain
from pathlib import Path
from typing import Any, cast

from pipeline.limits import MESSAGE_BYTES
from pipeline.records import UnreadableError

STANDARD_INPUT = "-"
# Small enough that a batch's cells stay in the processor's cache.
CHUNK_BYTES = 1 << 16
# A dump may spend six bytes on each byte of a message. Of a longer line, only a little more is kept.
LINE_BYTES = 8 * MESSAGE_BYTES
_START_BYTES = 8
_GZIP = b"\x1f\x8b"
_OTHER_FILES = {
    b"PK\x03\x04": "a spreadsheet or a zip archive: save or unpack it as CSV",
    b"\xd0\xcf\x11\xe0": "a spreadsheet: save it as CSV",
    b"PAR1\x15": "a Parquet file: export it as CSV",
    b"SQLite f": "a database: export it as CSV",
    b"%PDF-": "a PDF document, not a table",
    **dict.fromkeys((b"<!DOCTYP", b"<!doctyp", b"<html", b"<?xml"), "a web page or XML, not a table"),
    b"BZh91AY": "compressed with bzip2: pipe it in with `bzcat FILE | redwatch ... -`",
    b"\xfd7zXZ": "compressed with xz: pipe it in with `xzcat FILE | redwatch ... -`",
    b"\x28\xb5\x2f\xfd": "compressed with zstd: pipe it in with `zstdcat FILE | redwatch ... -`",
    _GZIP: "compressed twice: unpack it once",
}
# UTF-32's marks start with UTF-16's, so they come first.
_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}

Progress = Callable[[float], None]


def read_lines(path: str, progress: Progress) -> Generator[list[bytes], None, None]:
    """Lines keep their ends. `progress` hears the share read so far, where the size is known."""
    try:
        with ExitStack() as stack:
            file = sys.stdin.buffer if path == STANDARD_INPUT else stack.enter_context(Path(path).open("rb"))
            size = _size(cast(io.BufferedReader, file))
            for lines in _split(_as_utf8(_unpacked(cast(io.BufferedReader, file)))):
                if size:
                    progress(min(file.tell() / size, 1.0))
                yield lines
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise UnreadableError(f"the gzip data is damaged or cut short ({error})") from None
    except OSError as error:
        raise UnreadableError(error.strerror or str(error)) from None


def read_start(batches: Iterator[list[bytes]], wanted: int) -> list[bytes]:
    """The first batches as one, until it has `wanted` lines that are not blank, or many bytes."""
    start: list[bytes] = []
    filled = size = 0
    for lines in batches:
        start += lines
        filled += sum(not line.isspace() for line in lines)
        size += sum(map(len, lines))
        if filled >= wanted or size > 2 * LINE_BYTES:
            break
    return start


def _size(file: io.BufferedReader) -> int:
    try:
        status = os.fstat(file.fileno())
    except io.UnsupportedOperation:
        return 0
    return status.st_size if stat.S_ISREG(status.st_mode) else 0


class _Rewound(io.RawIOBase):
    """A stream with its first bytes put back, which a pipe cannot do by itself."""

    def __init__(self, start: bytes, rest: io.BufferedReader) -> None:
        self._start, self._rest = io.BytesIO(start), rest

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        return self._start.readinto(buffer) or self._rest.readinto1(buffer)


def _unpacked(file: io.BufferedReader) -> Iterator[bytes]:
    """Chunks as soon as they arrive, so that a live pipe is not held up. The first is the start."""
    start = file.read(_START_BYTES)
    read: Callable[[int], bytes] = file.read1
    if start.startswith(_GZIP):
        read = gzip.GzipFile(fileobj=io.BufferedReader(_Rewound(start, file))).read
        start = read(_START_BYTES)
    for magic, what in _OTHER_FILES.items():
        if start.startswith(magic):
            raise UnreadableError(f"this is {what}")
    yield start
    while chunk := read(CHUNK_BYTES):
        yield chunk


def _as_utf8(chunks: Iterator[bytes]) -> Iterator[bytes]:
    """Recodes UTF-16 and UTF-32. Other encodings keep ASCII's line ends, and are left for later."""
    start = next(chunks)
    encoding = next((name for mark, name in _MARKS.items() if start.startswith(mark)), None)
    even, odd = start[::2], start[1::2]
    if encoding is None and any(start) and len(start) > 1 and not (any(even) and any(odd)):
        encoding = "utf-16-le" if any(even) else "utf-16-be"
    if encoding is None:
        return chain([start.removeprefix(codecs.BOM_UTF8)], chunks)
    return (text.encode() for text in codecs.iterdecode(chain([start], chunks), encoding, "replace"))


def _split(chunks: Iterator[bytes]) -> Iterator[list[bytes]]:
    rest = bytearray()
    for chunk in chunks:
        if b"\n" not in chunk and b"\r" not in chunk and not rest.endswith(b"\r"):
            rest += chunk[: max(0, LINE_BYTES + 1 - len(rest))]
            continue
        lines = (bytes(rest) + chunk).splitlines(keepends=True)
        # A last line that ends in CR may yet get its LF.
        rest = bytearray() if lines[-1].endswith(b"\n") else bytearray(lines.pop())
        if lines:
            yield lines
    if rest:
        yield [bytes(rest)]
