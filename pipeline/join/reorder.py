"""Puts a key's joined readings back in time order."""

from bisect import bisect_right, insort
from itertools import islice
from math import inf
from operator import itemgetter

from msgspec import Struct, msgpack
from msgspec.structs import replace

from pipeline.join.clock import YEAR
from pipeline.join.instances import Instances
from pipeline.limits import LABEL_BYTES, VARIABLES_PER_KEY
from pipeline.records import HOUR, SECOND, Reading

# Radio senders repeat a message within this time.
REPEAT_WITHIN = 2 * SECOND
_SIGHTINGS_TO_START = 3
_BUFFER_BYTES = 1 << 18
_VALUES_KEPT = 2 * VARIABLES_PER_KEY
_time_of = itemgetter(0)
_encode = msgpack.Encoder().encode


class ReorderState(Struct):
    waiting: list[tuple[int, Reading]] = []
    # Readings before this time have been passed on. None until the key has been seen often enough.
    watermark: int | None = None


class Reorder:
    """Keeps each reading until the clock is `lateness` past it."""

    __slots__ = ("_bytes", "_waiting", "lateness", "watermark")

    def __init__(self, lateness: int, state: ReorderState) -> None:
        self.lateness = lateness
        self.watermark = state.watermark
        self._waiting: list[tuple[int, int, Reading]] = []
        self._bytes = 0
        for time, reading in state.waiting:
            self._insert(time, reading)

    def state(self) -> ReorderState:
        return ReorderState([(time, reading) for time, _, reading in self._waiting], self.watermark)

    def readings(self) -> list[Reading]:
        return [reading for _, _, reading in self._waiting]

    def times(self) -> list[int]:
        return [time for time, _, _ in self._waiting]

    def has_room_after(self, latest: Reading, count: int) -> bool:
        """Whether this is the last that waits, and `count` like it could, whatever their values."""
        if self.watermark is None or not 0 < len(self._waiting) < count or self._waiting[-1][2] is not latest:
            return False
        return count * (self._waiting[-1][1] + LABEL_BYTES * len(latest.values)) <= _BUFFER_BYTES

    def carry_on(self, waiting: list[Reading], watermark: int) -> None:
        """After someone else has put readings in order."""
        self._waiting, self._bytes, self.watermark = [], 0, watermark
        for reading in waiting:
            self._insert(reading.time or 0, reading)

    def add(self, time: int, reading: Reading, output: Instances) -> None:
        if len(reading.values) > _VALUES_KEPT:
            output.counts["ignored_variable"] += len(reading.values) - _VALUES_KEPT
            values = dict(islice(reading.values.items(), _VALUES_KEPT))
            kinds = {name: kind for name, kind in (reading.kinds or {}).items() if name in values}
            reading = replace(reading, values=values, kinds=kinds)
        self._insert(time, reading)

    def release(self, now: int | None, output: Instances) -> list[tuple[int, Reading]]:
        """The readings that no reading within the bound can precede any more, in order."""
        waiting = self._waiting
        watermark = self.watermark
        if now is not None and watermark is None:
            # Before there is a watermark, nothing else stops a reading from 1970.
            self._drop_outside(now - YEAR, now + YEAR, output)
            watermark = self.watermark = now - self.lateness if self._seen_enough() else None
        elif now is not None and watermark is not None and now - self.lateness > watermark:
            watermark = self.watermark = now - self.lateness
        ready = []
        while waiting:
            due = watermark is not None and waiting[0][0] < watermark
            if not due and (self._bytes <= _BUFFER_BYTES or len(waiting) == 1):
                break
            time, size, reading = waiting.pop(0)
            self._bytes -= size
            if now is None or time > now:
                output.counts["bad_time"] += 1
                continue
            ready.append((time, reading))
            if self.watermark is None or time > self.watermark:
                self.watermark = time
        return ready

    def drop_ahead(self, time: int) -> None:
        """Drops readings far ahead of `time`. One that is a little ahead may be right, and waits."""
        self._keep(-inf, time + max(HOUR, self.lateness))

    def rewind(self, time: int, output: Instances) -> None:
        """Starts again from an earlier time."""
        self._drop_outside(-inf, time, output)
        if self.watermark is not None:
            self.watermark = time

    def _insert(self, time: int, reading: Reading) -> None:
        entry = (time, len(_encode(reading)), reading)
        self._bytes += entry[1]
        if self._waiting and time <= self._waiting[-1][0]:
            insort(self._waiting, entry, key=_place_of)
        else:
            self._waiting.append(entry)

    def _seen_enough(self) -> bool:
        """A radio's false decode appears once or twice, each time with its repeats."""
        place = 0
        for _ in range(_SIGHTINGS_TO_START):
            if place == len(self._waiting):
                return False
            place = bisect_right(self._waiting, self._waiting[place][0] + REPEAT_WITHIN, key=_time_of)
        return True

    def _drop_outside(self, earliest: float, latest: float, output: Instances) -> None:
        if dropped := self._keep(earliest, latest):
            output.counts["bad_time"] += dropped

    def _keep(self, earliest: float, latest: float) -> int:
        """Drops the readings outside these times, and returns how many."""
        waiting, before = self._waiting, len(self._waiting)
        while waiting and waiting[-1][0] > latest:
            self._bytes -= waiting.pop()[1]
        while waiting and waiting[0][0] < earliest:
            self._bytes -= waiting.pop(0)[1]
        return before - len(waiting)


def _place_of(entry: tuple[int, int, Reading]) -> tuple[int, tuple[str, ...]]:
    """Names break ties, not arrival, save that one sensor's readings keep their order."""
    return entry[0], tuple(entry[2].values)
