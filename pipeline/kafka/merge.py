"""Putting one key's readings from several partitions back in event-time order.

A backlog is read partition by partition, so one can run hours ahead of another. A reading waits
here until every other source has shown that it has nothing earlier. Only what the readings topic
says counts, never this worker's clock, so that a second run decides alike.
"""

from collections import deque
from collections.abc import Iterable, Sequence

from msgspec import Struct

from pipeline.kafka.parcels import Mark
from pipeline.records import Reading

_UNTIMED = -(1 << 62)
# A reading, and the wall-clock time at which it was forwarded.
Held = tuple[Reading, int]


class MergeState(Struct):
    queues: dict[str, list[Held]]
    marks: dict[str, Mark]


def _stamp(queue: deque[Held]) -> int:
    """The head's time, or the next one's if that is earlier: one wild time must not block a queue."""
    time = queue[0][0].time
    if time is None:
        return _UNTIMED
    following = queue[1][0].time if len(queue) > 1 else None
    return time if following is None else min(time, following)


class Merge:
    def __init__(self, state: MergeState | None = None) -> None:
        self._queues = {source: deque(held) for source, held in state.queues.items()} if state else {}
        self._marks = state.marks if state else {}

    def state(self) -> MergeState:
        return MergeState({source: list(queue) for source, queue in self._queues.items()}, self._marks)

    def __len__(self) -> int:
        return sum(map(len, self._queues.values()))

    def hold(self, source: str, readings: Iterable[Reading], at: int) -> None:
        self._queues.setdefault(source, deque()).extend((reading, at) for reading in readings)

    def hear(self, marks: dict[str, Mark]) -> None:
        for source, mark in marks.items():
            if source not in self._marks or mark.at >= self._marks[source].at:
                self._marks[source] = mark

    def release(self, sources: Sequence[str], idle_timeout: int) -> list[Reading]:
        """The readings that none of `sources` can precede any more, each source's in its own order."""
        queues, released = self._queues, []
        stamps = {source: _stamp(queue) for source, queue in queues.items()}
        while queues:
            stamp, first = min(zip(stamps.values(), stamps, strict=True))
            if not self._is_due(queues[first][0], stamp, sources, idle_timeout):
                break
            released.append(queues[first].popleft()[0])
            if queues[first]:
                stamps[first] = _stamp(queues[first])
            else:
                del queues[first], stamps[first]
        return released

    def release_together(self, sources: Sequence[str], idle_timeout: int) -> list[Reading]:
        """For a key with one source: all its readings, as soon as the first one's turn has come."""
        (queue,) = self._queues.values()
        if not self._is_due(queue[0], _stamp(queue), sources, idle_timeout):
            return []
        self._queues.clear()
        return [reading for reading, _ in queue]

    def _is_due(self, held: Held, stamp: int, sources: Sequence[str], idle_timeout: int) -> bool:
        reading, at = held
        # A whole instance is published at once, so it waits for a backlog but not for a slow producer.
        quiet_until = at + idle_timeout * reading.joined
        others = (source for source in sources if source not in self._queues)
        return stamp == _UNTIMED or all(self._has_passed(source, stamp, at, quiet_until) for source in others)

    def _has_passed(self, source: str, stamp: int, at: int, quiet_until: int) -> bool:
        mark = self._marks.get(source)
        if mark is None or mark.at < at:
            return False
        return (mark.caught_up and mark.at >= quiet_until) or (
            mark.watermark is not None and mark.watermark > stamp
        )
