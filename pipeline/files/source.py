"""A file or standard input as numbered lines of text, whatever its compression, encoding and line ends."""

import codecs
import gzip
import io
import re
import shutil
import sys
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from itertools import chain
from math import inf
from pathlib import Path
from typing import Any

import chardet

from pipeline.limits import MESSAGE_BYTES
from pipeline.records import UnreadableError

STANDARD_INPUT = "-"
# Small enough that a batch's cells stay in the processor's cache.
CHUNK_BYTES = 1 << 16
# A dump may spend six bytes on each byte of a message. Of a longer line, only a little more is kept.
LINE_BYTES = 8 * MESSAGE_BYTES
_HEAD_BYTES = 1 << 18
_GZIP = b"\x1f\x8b"
# A header has too few letters to tell other scripts by: `°C` would pass for Japanese.
_ENCODINGS = ["ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"]
# The look ahead only spares ordinary lines the rest.
_EMPTY_LINES = re.compile(r'(\n(?=[ \t\0,;|"\n])(?:(?:[ \t\0,;|]++|"")*+\n++)++)')

# Lines that hold more than separators, without their ends, each after its number.
Lines = list[tuple[int, str]]


class InputFile:
    """It can be read any number of times, unless it is a `pipe` that was not kept."""

    def __init__(self, path: str, spare: Path, encoding: str | None) -> None:
        """`spare` is a free name in a temporary folder."""
        # A path need not be valid text, and events must be.
        self.name = "standard input" if path == STANDARD_INPUT else path.encode(errors="replace").decode()
        self._path, self._spare, self._stated = Path(path), spare, encoding
        self.errors = "replace"
        # How much of the file the latest pass has read.
        self.share = 0.0
        self.pipe: Any = None
        if path == STANDARD_INPUT or not self._path.is_file():
            self.pipe = sys.stdin.buffer if path == STANDARD_INPUT else self._path.open("rb")
        self._read_head()

    def _read_head(self) -> None:
        if self.pipe:
            self.head = self.pipe.read1(_HEAD_BYTES)
            self.head += b"" if b"\n" in self.head else self.pipe.readline(_HEAD_BYTES)
        else:
            with self._unpacked() as (file, _):
                self.head = file.read(_HEAD_BYTES)
        self.encoding = self._stated or _encoding_of(self.head)

    def keep(self) -> None:
        """Waits for the end of a pipe, and makes a file of it."""
        if self.pipe:
            with self._spare.open("wb") as file:
                file.write(self.head)
                shutil.copyfileobj(self.pipe, file)
            self._path, self.pipe = self._spare, None
            self._read_head()

    def plain_file(self, limit: float = inf) -> Path:
        """The content unpacked, for a library that reads it itself. `limit` is in bytes."""
        path = self._path.resolve()
        with self._unpacked() as (file, raw):
            if file is not raw:
                with (path := self._spare.with_suffix(".unpacked")).open("wb") as copy:
                    while copy.tell() <= limit and (chunk := file.read(CHUNK_BYTES)):
                        copy.write(chunk)
        if path.stat().st_size > limit:
            raise UnreadableError(f"the limit for such a file is {limit / (1 << 20):g} MiB, unpacked")
        return path

    def start(self, wanted: int) -> Lines:
        """The first lines: of a pipe, only those that have arrived."""
        if self.pipe:
            return [
                (0, line) for line in self.head.decode(self.encoding, "replace").split("\n") if line.strip()
            ]
        start: Lines = []
        for lines in self.lines():
            start += lines[: wanted - len(start)]
            if len(start) == wanted or sum(len(line) for _, line in start) > 2 * LINE_BYTES:
                break
        return start

    def has_any(self, signs: bytes) -> bool:
        return any(sign in chunk for chunk in self._chunks() for sign in signs)

    def lines(self) -> Iterator[Lines]:
        """Batches as soon as they arrive, so that a live pipe is not held up."""
        return (list(zip(*batch, strict=True)) for batch in self.numbers_and_texts())

    def numbers_and_texts(self) -> Iterator[tuple[list[int], list[str]]]:
        """The same batches, before each line is paired with its number."""
        decoder = io.IncrementalNewlineDecoder(codecs.getincrementaldecoder(self.encoding)(self.errors), True)
        number, rest = 0, ""
        for chunk in chain(self._chunks(), [b""]):
            text = decoder.decode(chunk, final=not chunk) + ("" if chunk else "\n")
            whole, end, tail = text.rpartition("\n")
            if end:
                whole, rest = (rest + whole).removeprefix("\ufeff"), ""
                numbers: list[int] = []
                texts: list[str] = []
                # Runs of lines and of empty ones alternate.
                for place, run in enumerate(_EMPTY_LINES.split(f"\n{whole}\n")):
                    if run and place % 2 == 0:
                        own, first = run.strip("\n").split("\n"), number + run.startswith("\n")
                        numbers += range(first, first + len(own))
                        texts += own
                        number = numbers[-1] + run.endswith("\n")
                    else:
                        number += run.count("\n")
                number -= 1
                yield numbers, texts
            rest += tail[: LINE_BYTES + 1 - len(rest)]

    def _chunks(self) -> Iterator[bytes]:
        if self.pipe:
            yield from chain([self.head], iter(partial(self.pipe.read1, CHUNK_BYTES), b""))
            return
        size = self._path.stat().st_size
        with self._unpacked() as (file, raw):
            while chunk := file.read(CHUNK_BYTES):
                self.share = raw.tell() / max(size, raw.tell())
                yield chunk

    @contextmanager
    def _unpacked(self) -> Iterator[tuple[Any, io.BufferedReader]]:
        try:
            with self._path.open("rb") as raw:
                yield gzip.GzipFile(fileobj=raw) if raw.peek(2).startswith(_GZIP) else raw, raw
        except (EOFError, zlib.error, gzip.BadGzipFile) as error:
            raise UnreadableError(f"the gzip data is damaged or cut short ({error})") from None


def _encoding_of(head: bytes) -> str:
    found = chardet.detect(head, max_bytes=_HEAD_BYTES, include_encodings=_ENCODINGS)
    return codecs.lookup(found["encoding"] or "utf-8").name.replace("ascii", "utf-8")  # only so far
