"""The ingest agent: sensor messages to readings, sent on by stream key."""

import time
from collections import defaultdict, deque
from contextlib import suppress
from dataclasses import dataclass, field

from pipeline.decode import Decoder, encode_reading
from pipeline.engine import seal
from pipeline.events import Source, rejection
from pipeline.kafka.agent import Agent, source_of
from pipeline.kafka.consumer import Batch, RoundConsumer
from pipeline.kafka.errors import SourcesChanged
from pipeline.kafka.parcels import INDEX_BITS, Mark, Parcel, Run, runs, source_name
from pipeline.kafka.sender import Outbox
from pipeline.kafka.sources import Sources
from pipeline.kafka.topics import partition_of
from pipeline.limits import RECORD_BYTES
from pipeline.records import HOUR, SECOND, Reading, UnreadableError

_BEAT = SECOND
# A watermark is the earliest of this many last times, so that a few wild clocks cannot push it ahead.
_WATERMARK_SPAN = 32
# A partition whose keys are scattered is not read further ahead of the slowest than this.
_LEAD = HOUR


@dataclass
class _Progress:
    """Of one source partition, in this epoch."""

    behind: bool = False
    scattered: bool = False
    times: deque[int] = field(default_factory=lambda: deque(maxlen=_WATERMARK_SPAN))

    def watermark(self) -> int | None:
        return min(self.times, default=None)


@dataclass
class Ingest(Agent):
    sources: Sources
    consumer: RoundConsumer

    def __post_init__(self) -> None:
        self._decode = Decoder(self.settings).decode
        self._beat_at = 0
        self.restart()

    def restart(self) -> None:
        self._progress: dict[tuple[str, int], _Progress] = defaultdict(_Progress)
        self._forwarded: dict[tuple[str, int], int] = {}

    async def commit(self) -> None:
        forwarded = self._forwarded
        with suppress(SourcesChanged):  # the offsets are the old topic's, and `handle` will act on it
            await self.sources.confirm()
            present = self.sources.present()
            await self.consumer.commit_offsets(
                {place: end for place, end in forwarded.items() if place[0] in present}
            )

    async def handle(self, batches: list[Batch]) -> None:
        now = int(time.time() * 1000)
        beat = not 0 <= now - self._beat_at < _BEAT
        if not beat and not any(batch.records for batch in batches):
            return
        await self.sources.confirm()
        outbox = self.sender.outbox()
        partitions = self.sender.partitions[self.topics.readings]
        by_partition: dict[int, list[Run]] = defaultdict(list)
        if beat:
            self._beat_at = now
            by_partition.update({partition: [] for partition in range(partitions)})
        marks = {}
        for batch in batches:
            source = source_name(batch.topic, self.sources.topics[batch.topic].identity, batch.partition)
            progress = self._progress[batch.topic, batch.partition]
            progress.behind = batch.lag > 0
            for run in self._read(batch, source, progress, outbox):
                by_partition[partition_of(run.key, partitions)].append(run)
            marks[source] = Mark(now, progress.watermark(), batch.fresh and not batch.lag)
            await self.breathe()
        topics = self.sources.present()
        for partition, own in by_partition.items():
            *early, last = _bundles(own)
            parcels = [
                *(Parcel(now, bundle, {}, topics, False) for bundle in early),
                Parcel(now, last, marks, topics, beat),
            ]
            outbox.records[self.topics.readings, partition] += [(None, seal(parcel)) for parcel in parcels]
        await self.sender.flush(outbox)
        self._forwarded = {(batch.topic, batch.partition): batch.end for batch in batches}
        self.consumer.held_back = self._too_far_ahead()

    def _read(self, batch: Batch, source: str, progress: _Progress, outbox: Outbox) -> list[Run]:
        decode, topic = self._decode, batch.topic
        by_key: dict[str, tuple[list[int], list[Reading], bytes | None]] = {}
        last_few = len(batch.records) - _WATERMARK_SPAN
        for number, record in enumerate(batch.records):
            try:
                readings = decode(topic, record.key, record.value, record.timestamp)
            except UnreadableError as error:
                self.reject(outbox, rejection(source_of(record), str(error), record.value))
                continue
            position = record.offset << INDEX_BITS
            for reading in readings:
                own = by_key.get(reading.key) or by_key.setdefault(reading.key, ([], [], record.key))
                own[0].append(position)
                own[1].append(reading)
                position += 1
            if number >= last_few:
                # No reading is newer than its record, whatever a device's clock says.
                progress.times.extend(min(r.time, record.timestamp) for r in readings if r.time is not None)
        self.tally.messages += len(batch.records)
        found = []
        for key, (positions, readings, kafka_key) in by_key.items():
            scattered = kafka_key != key.encode() or (readings[0].joined and len(self.sources.topics) > 1)
            progress.scattered |= scattered
            for run in runs(key, source, positions, scattered, readings, RECORD_BYTES):
                if run.size() <= RECORD_BYTES:
                    found.append(run)
                else:
                    place = Source(
                        topic=topic, partition=batch.partition, offset=run.positions[0] >> INDEX_BITS
                    )
                    reason = f"its reading takes more than {RECORD_BYTES:,} bytes: send fewer variables"
                    self.reject(outbox, rejection(place, reason, encode_reading(run.readings()[0])))
        return found

    def _too_far_ahead(self) -> set[tuple[str, int]]:
        """Whatever runs ahead would only pile up in the density agent, waiting for the slowest."""
        behind = {
            place: watermark
            for place, progress in self._progress.items()
            if progress.scattered and progress.behind and (watermark := progress.watermark()) is not None
        }
        slowest = min(behind.values(), default=0)
        return {place for place, watermark in behind.items() if watermark > slowest + _LEAD}


def _bundles(all_runs: list[Run]) -> list[list[Run]]:
    """The runs in order, in at least one list, each of which fits in a record."""
    bundles: list[list[Run]] = [[]]
    size = 0
    for run in all_runs:
        if size + run.size() > RECORD_BYTES:
            bundles.append([])
            size = 0
        bundles[-1].append(run)
        size += run.size()
    return bundles
