"""Batches set aside on disk, for the two jobs that cannot be done in one pass."""

import heapq
import io
import tempfile
from collections.abc import Iterable, Iterator
from itertools import islice
from operator import itemgetter
from typing import Generic, TypeVar

import msgspec

from pipeline.records import Reading, UnreadableError

Item = TypeVar("Item")
Ranked = tuple[int, Reading]
# Values sorted in memory at once. The merge then holds one part of each such run.
RUN_VALUES = 100_000
PARTS_PER_RUN = 2000
IN_MEMORY_BYTES = 1 << 22
BATCH_READINGS = 4096
_RANK = itemgetter(0)


class Spool(Generic[Item]):
    """A temporary file of items. Each is read back by the place that `add` gave it."""

    def __init__(self, kind: type[Item]) -> None:
        self._decoder = msgspec.msgpack.Decoder(kind)
        self._file = tempfile.SpooledTemporaryFile(max_size=IN_MEMORY_BYTES)  # noqa: SIM115

    def add(self, item: Item) -> tuple[int, int]:
        try:
            return self._file.seek(0, io.SEEK_END), self._file.write(msgspec.msgpack.encode(item))
        except OSError as error:
            raise UnreadableError(
                f"cannot write a temporary file ({error.strerror}): set TMPDIR to a folder with room"
            ) from None

    def get(self, place: tuple[int, int]) -> Item:
        self._file.seek(place[0])
        return self._decoder.decode(self._file.read(place[1]))

    def close(self) -> None:
        self._file.close()


class Sorter:
    """Puts any number of readings in order of rank, in bounded memory. Equal ranks keep their order."""

    def __init__(self) -> None:
        self.size = 0
        self._spool = Spool(list[Ranked])
        self._runs: list[list[tuple[int, int]]] = []
        self._latest: list[Ranked] = []
        self._latest_values = 0

    def add(self, readings: list[Ranked]) -> None:
        self.size += len(readings)
        self._latest += readings
        self._latest_values += sum(len(reading.values) for _, reading in readings)
        if max(len(self._latest), self._latest_values) >= RUN_VALUES:
            run = sorted(self._latest, key=_RANK)
            part_size = max(1, len(run) // PARTS_PER_RUN)
            self._runs.append([self._spool.add(part) for part in _batched(run, part_size)])
            self._latest, self._latest_values = [], 0

    def drain(self) -> Iterator[list[Reading]]:
        """Gives up all the readings, and is then empty."""
        runs = [(ranked for place in run for ranked in self._spool.get(place)) for run in self._runs]
        merged = heapq.merge(*runs, sorted(self._latest, key=_RANK), key=_RANK)
        for batch in _batched(merged, BATCH_READINGS):
            self.size -= len(batch)
            yield [reading for _, reading in batch]
        self._runs, self._latest, self._latest_values = [], [], 0

    def close(self) -> None:
        self._spool.close()


def _batched(items: Iterable[Ranked], size: int) -> Iterator[list[Ranked]]:
    rest = iter(items)
    while batch := list(islice(rest, size)):
        yield batch
