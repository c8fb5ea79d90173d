"""Putting one key's readings from several partitions back in event-time order.

A backlog is read partition by partition, so one can run hours ahead of another. A reading waits
here until every other source has shown that it has nothing earlier. Only what the readings topic
says counts, never this worker's clock, so that a second run decides alike.
"""

from collections import deque
from collections.abc import Iterable, Sequence
from typing import Any

from msgspec import Raw, Struct, msgpack

from pipeline.engine.batches import Watermark, pack_readings, split_readings
from pipeline.state import Part, named, restored

_UNTIMED = -(1 << 62)


class _Head(Struct, array_like=True, gc=False):
    """The first fields of a `Reading`. The rest stays packed until its turn, as the journal wants it too."""

    key: Raw
    time: int | None
    values: Raw
    joined: bool = False


_head_of = msgpack.Decoder(_Head).decode
# A reading's time and whether it is joined, the wall-clock time at which it was forwarded, and the reading.
Held = tuple[int | None, bool, int, Raw]


def _held(packed: Raw, at: int) -> Held:
    head = _head_of(packed)
    return head.time, head.joined, at, packed


class MergeState(Part):
    """By source: the held readings, packed as they travel, when each was forwarded, and the last mark."""

    readings: dict[str, bytes]
    forwarded: dict[str, list[int]]
    marks: dict[str, dict[str, Any]]


def _stamp(queue: deque[Held]) -> int:
    """The head's time, or the next one's if that is earlier: one wild time must not block a queue."""
    time = queue[0][0]
    if time is None:
        return _UNTIMED
    following = queue[1][0] if len(queue) > 1 else None
    return time if following is None or time < following else following


class Merge:
    __slots__ = ("_marks", "_queues")

    def __init__(self, state: MergeState | None = None) -> None:
        self._queues: dict[str, deque[Held]] = {}
        self._marks: dict[str, Watermark] = {}
        if state:
            for source, packed in state.readings.items():
                self._queues[source] = deque(map(_held, split_readings(packed), state.forwarded[source]))
            self._marks = {source: restored(mark, Watermark) for source, mark in state.marks.items()}

    def state(self) -> MergeState:
        queues = self._queues.items()
        return MergeState(
            readings={source: pack_readings([held[3] for held in queue]) for source, queue in queues},
            forwarded={source: [held[2] for held in queue] for source, queue in queues},
            marks={source: named(mark) for source, mark in self._marks.items()},
        )

    def __len__(self) -> int:
        return sum(map(len, self._queues.values()))

    def hold(self, source: str, readings: Iterable[Raw], at: int) -> None:
        if (queue := self._queues.get(source)) is None:
            queue = self._queues[source] = deque()
        for packed in readings:
            queue.append(_held(packed, at))

    def hear(self, marks: dict[str, Watermark]) -> None:
        own = self._marks
        if not own:
            own.update(marks)
            return
        for source, mark in marks.items():
            if mark.at >= own.get(source, mark).at:
                own[source] = mark

    def release(self, sources: Sequence[str], idle_timeout: int) -> list[Raw]:
        """The readings that none of `sources` can precede any more, each source's in its own order."""
        queues, released = self._queues, []
        stamps = {source: _stamp(queue) for source, queue in queues.items()}
        while queues:
            # Nearly every key has readings in one source at a time.
            first = (
                min(zip(stamps.values(), stamps, strict=True))[1] if len(stamps) > 1 else next(iter(stamps))
            )
            queue = queues[first]
            if not self._is_due(queue[0], stamps[first], sources, idle_timeout):
                break
            released.append(queue.popleft()[3])
            if queue:
                stamps[first] = _stamp(queue)
            else:
                del queues[first], stamps[first]
        return released

    def release_together(self, sources: Sequence[str], idle_timeout: int) -> list[Raw]:
        """For a key with one source: all its readings, as soon as the first one's turn has come."""
        (queue,) = self._queues.values()
        if not self._is_due(queue[0], _stamp(queue), sources, idle_timeout):
            return []
        self._queues.clear()
        return [held[3] for held in queue]

    def _is_due(self, held: Held, stamp: int, sources: Sequence[str], idle_timeout: int) -> bool:
        _, joined, at, _ = held
        # A whole instance is published at once, so it waits for a backlog but not for a slow producer.
        quiet_until = at + idle_timeout * joined
        for source in sources if stamp != _UNTIMED else ():
            if source in self._queues:
                continue
            mark = self._marks.get(source)
            if mark is None or mark.at < at:
                return False
            is_quiet = mark.caught_up and mark.at >= quiet_until
            if not (is_quiet or (mark.watermark is not None and mark.watermark > stamp)):
                return False
        return True
