"""Every key in one process."""

from collections.abc import Iterable, Iterator

import numpy as np

from pipeline.commands import Command, Receipt
from pipeline.course import Course
from pipeline.engine.entry import StreamEntry
from pipeline.engine.history_entry import HistoryEntry
from pipeline.engine.key_cache import KeyCache
from pipeline.engine.output import Output
from pipeline.engine.stored import EngineState, Sealed, StoredKey
from pipeline.engine.stream import Stream
from pipeline.events import AnomalyEvent
from pipeline.records import DAY, MINUTE, Reading, Value
from pipeline.settings import Settings
from pipeline.status import KeyStatus


class Engine:
    """Does what the worker's agents do, with no topics between the stages. It holds as many keys, too."""

    def __init__(self, settings: Settings, state: EngineState | None = None) -> None:
        self._settings = settings
        self._clock = state.clock if state else 0
        self._histories: dict[str, HistoryEntry] = {}
        entries = {}
        for stored in state.keys if state else ():
            key, own = stored.key, settings.for_key(stored.key)
            if stored.stream:
                entries[key] = StreamEntry.open(key, own, stored.stream.sealed_offsets, stored.stream.body)
                entries[key].stand_alone()
            if stored.history:
                self._histories[key] = HistoryEntry(
                    key, own, stored.history.sealed_offsets, stored.history.body
                )
        limit = settings.kafka.keys_per_partition * settings.kafka.partitions
        self._key_cache = KeyCache(settings, limit, entries)
        self._said_full = False
        # A key from a backup may hold readings that waited for other partitions.
        held = Output()
        self._key_cache.process(entries.values(), held)
        self._finished(held)

    @classmethod
    def restore(cls, settings: Settings, state: EngineState) -> "Engine":
        return cls(settings, state)

    def state(self) -> EngineState:
        keys = [
            StoredKey(key=key, stream=sealed(entry), history=sealed(self._histories.get(key)))
            for key, entry in self._key_cache.entries.items()
        ]
        return EngineState(keys=keys, clock=self._clock)

    def process(self, readings: list[Reading], at: int | None = None) -> Output:
        """`at` is the driver's clock, in milliseconds. Without one, no key is ever idle, and none expires."""
        key_cache, output = self._key_cache, Output()
        self._clock = self._clock + bool(readings) if at is None else at
        by_key: dict[str, list[Reading]] = {}
        for reading in readings:
            if reading.key in by_key:
                by_key[reading.key].append(reading)
            else:
                by_key[reading.key] = [reading]
        if at is not None:
            for entry in key_cache.idle(at):
                key_cache.expire(entry, output)
        # With no clock to note, a warm key needs no books kept.
        streams = key_cache.warm if at is None else {}
        warm, others = [], []
        for key, own in by_key.items():
            if (stream := streams.get(key)) is not None:
                warm.append((stream, own))
            elif admitted := key_cache.admit(key, len(own), self._clock, output):
                admitted.waiting.append(own)
                admitted.offsets.heard_at = self._clock
                others.append(admitted)
            else:
                self._refuse(key, len(own), output)
        key_cache.process(others, output, warm)
        key_cache.thin_out(self._clock, output)
        return self._finished(output)

    def _refuse(self, key: str, readings: int, output: Output) -> None:
        output.counts["no_room"] += readings
        if not self._said_full:
            self._said_full = True
            output.notes.append(
                f"no room for {key!r} and later keys: there are {self._key_cache.limit:,} already "
                "(`keys_per_partition` times `partitions`)"
            )

    def tell(self, command: Command) -> Output:
        """After the readings so far. Before any, every command waits for its key to come."""
        output = Output()
        self._key_cache.tell(command, self._clock, output, patient=not self._clock)
        return self._finished(output)

    def tick(self, now: int) -> Output:
        """For a live driver whose input is caught up: no key has sent anything more up to this time."""
        output = Output()
        for entry in self._key_cache.entries.values():
            self._key_cache.tick(entry, now, output)
        return self._finished(output)

    def adopt(self, published: Iterable[AnomalyEvent]) -> Output:
        """See `KeyCache.adopt`."""
        output = Output()
        self._key_cache.adopt(published, self._clock, output)
        return self._finished(output)

    def unapplied(self) -> list[Receipt]:
        """Refusals of the commands whose key has had no reading."""
        key_cache = self._key_cache
        return [receipt for entry in key_cache.entries.values() for receipt in key_cache.unapplied(entry)]

    def _finished(self, output: Output) -> Output:
        for sent_batch in self._key_cache.for_histories(output):
            if sent_batch.key not in self._histories:
                self._histories[sent_batch.key] = HistoryEntry(
                    sent_batch.key, self._settings.for_key(sent_batch.key)
                )
            if event := self._histories[sent_batch.key].apply(sent_batch):
                output.shifts.append(event)
        self._key_cache.changed.clear()
        self._key_cache.departed.clear()
        return output

    def keys(self) -> list[str]:
        """Those that have a status."""
        return [key for key, entry in self._key_cache.entries.items() if entry.is_heard]

    def stream(self, key: str) -> Stream | None:
        """To look at, and not to feed."""
        entry = self._key_cache.entries.get(key)
        return entry.rebuilt() if entry and entry.is_heard else None

    def status(self, key: str) -> KeyStatus | None:
        entry = self._key_cache.entries.get(key)
        return status_of(entry, self._histories.get(key)) if entry and entry.is_heard else None

    def open_courses(self, key: str | None = None) -> list[Course]:
        """The points that are not published yet, because their two hours have not passed."""
        streams = map(self.stream, list(self._key_cache.entries) if key is None else [key])
        return [course for stream in streams if stream for course in stream.open_course()]

    def statuses(self) -> Iterator[KeyStatus]:
        return filter(None, map(self.status, list(self._key_cache.entries)))


def status_of(entry: StreamEntry, history: HistoryEntry | None) -> KeyStatus | None:
    if (status := entry.status()) and history and entry.is_heard:
        status.shift = history.latest
    return status


def sealed(entry: StreamEntry | HistoryEntry | None) -> Sealed | None:
    return (
        Sealed(progress=entry.progress, sealed_offsets=entry.sealed_offsets(), body=entry.body())
        if entry
        else None
    )


def compile_kernels(settings: Settings | None = None) -> None:
    """Runs a made-up stream through every stage, so that no real one waits for the compiler."""
    readings = []
    for step, row in enumerate(np.random.default_rng(0).normal(size=(1800, 3)).tolist()):
        values: dict[str, Value] = {
            "a": row[0] + 15 * (1500 < step < 1520),
            "mode": "on" if row[1] > 0 else "off",
        }
        if step % 50 < 45:
            values["gappy"] = row[2]
        if step > 500:
            values["late"] = row[1] + row[2]
        readings.append(Reading("kernels", 20_000 * DAY + step * 10 * MINUTE, values))
    engine = Engine(Settings(model=settings.model) if settings else Settings())
    engine.process(readings)
    for step in range(12):
        engine.process([Reading("steady", 20_000 * DAY + step * MINUTE, {"a": float(step)}, joined=True)])
