"""A Faust table of live per-key state, written to its changelog only at checkpoints.

A snapshot's record key is `stream key|token|write|part`. The token is new in each epoch, so a worker
that has lost its partition without knowing can never overwrite its successor's snapshot. Recovery
takes, for each stream key, the whole snapshot with the most progress.
"""

import logging
import secrets
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any, Generic, Protocol, TypeVar

import faust
from faust.types import TP, EventT
from msgspec import DecodeError, Struct, msgpack

from pipeline.engine import NewerSnapshotError, SnapshotError
from pipeline.kafka.errors import KafkaProblem
from pipeline.kafka.sender import Record
from pipeline.kafka.topics import partition_of
from pipeline.limits import RECORD_BYTES

log = logging.getLogger(__name__)


class Entry(Protocol):
    """One key's state."""

    @property
    def progress(self) -> int:
        """Grows with every change, and alike on any worker that reads the same input."""

    def ledger(self) -> bytes:
        """The few numbers that must outlive a damaged body."""

    def body(self) -> bytes: ...


E = TypeVar("E", bound=Entry)


class Part(Struct, array_like=True):
    """A record of the changelog."""

    progress: int
    count: int
    ledger: bytes
    body: bytes


@dataclass
class Shard(Generic[E]):
    """What the table holds for one partition."""

    partition: int
    entries: dict[str, E] = field(default_factory=dict)
    dirty: set[str] = field(default_factory=set)
    # The input offset up to which `entries` reach, once this epoch has had a batch.
    offset: int | None = None
    # The changelog's records of each key: all but the newest snapshot's are to be deleted.
    stored: dict[str, set[bytes]] = field(default_factory=lambda: defaultdict(set))
    unopened: dict[bytes, bytes] = field(default_factory=dict)
    changelog_offset: int = -1

    def wrote(self, offsets: Iterable[range]) -> None:
        """The next recovery can skip our own records, unless another worker wrote between them."""
        for span in offsets:
            if span.start == self.changelog_offset + 1:
                self.changelog_offset = span[-1]


def new_token() -> str:
    return secrets.token_hex(6)


class StateTable(faust.Table, Generic[E]):
    """Sharded by stream key. `open_entry(key, ledger, body)` gets None for what is beyond repair."""

    logger = logging.getLogger("faust.tables")
    open_entry: Callable[[str, bytes | None, bytes | None], E]
    discard_damaged = False

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.shards: dict[int, Shard[E]] = {}
        self._token = new_token()
        self._writes = 0

    def entries(self) -> list[E]:
        """A copy, which another thread may take."""
        return [entry for shard in list(self.shards.values()) for entry in list(shard.entries.values())]

    async def on_rebalance(self, assigned: set[TP], *_: object) -> None:
        owned = sorted(tp.partition for tp in assigned if tp.topic == self.changelog_topic_name)
        self.shards = {partition: self.shards.get(partition) or Shard(partition) for partition in owned}
        self._token = new_token()
        for shard in self.shards.values():
            shard.offset = None

    def persisted_offset(self, tp: TP) -> int:
        return self.shards[tp.partition].changelog_offset

    def apply_changelog_batch(self, batch: Iterable[EventT]) -> None:
        for message in (event.message for event in batch):
            if shard := self.shards.get(message.partition):
                shard.changelog_offset = message.offset
                if message.value is None:
                    shard.unopened.pop(message.key, None)
                else:
                    shard.unopened[message.key] = message.value

    def open_recovered(self) -> None:
        """Turns what recovery has read into entries."""
        for shard in self.shards.values():
            by_key: dict[str, list[bytes]] = defaultdict(list)
            for name in shard.unopened:
                by_key[name.rsplit(b"|", 3)[0].decode(errors="replace")].append(name)
            for key, names in by_key.items():
                shard.stored[key].update(names)
                self._open(shard, key, {name: shard.unopened.pop(name) for name in names})

    def _open(self, shard: Shard[E], key: str, records: dict[bytes, bytes]) -> None:
        topic = self.changelog_topic_name
        if partition_of(key, self.partitions) != shard.partition:
            raise KafkaProblem(f"partitions were added to {topic}, which moves keys away from their models")
        ledger = None
        try:
            parts = _newest(records)
            live = shard.entries.get(key)
            if parts and not (live and live.progress >= parts[0].progress):
                ledger = parts[0].ledger
                shard.entries[key] = self.open_entry(key, ledger, b"".join(part.body for part in parts))
        except SnapshotError as error:
            problem = f"cannot open the snapshot of {key!r} in {topic}: {error}"
            if isinstance(error, NewerSnapshotError):
                raise KafkaProblem(f"{problem}; upgrade this worker") from None
            if not self.discard_damaged:
                raise KafkaProblem(
                    f"{problem}; REDWATCH_KAFKA_DISCARD_DAMAGED=true starts that key afresh"
                ) from None
            log.warning("%s; it starts afresh", problem)
            try:
                shard.entries[key] = self.open_entry(key, ledger, None)
            except SnapshotError:
                shard.entries[key] = self.open_entry(key, None, None)
            shard.dirty.add(key)

    def snapshot(self, shard: Shard[E], key: str) -> tuple[list[Record], list[Record]]:
        """The key's new records, and the tombstones to send once the broker has those."""
        shard.dirty.discard(key)
        records: list[Record] = []
        if entry := shard.entries.get(key):
            ledger, body = entry.ledger(), entry.body()
            room = max(RECORD_BYTES - len(ledger), RECORD_BYTES // 2)
            starts = range(0, len(body), room)
            self._writes += 1
            # A crash between parts must leave the snapshot before whole, so parts never overwrite.
            write = self._writes if len(starts) > 1 else 0
            for index, start in enumerate(starts):
                part = Part(entry.progress, len(starts), ledger, body[start : start + room])
                records.append((f"{key}|{self._token}|{write}|{index}".encode(), msgpack.encode(part)))
        current = {name for name, _ in records if name}
        outdated = shard.stored.pop(key, set()) - current
        if current:
            shard.stored[key] = current
        return records, [(name, None) for name in sorted(outdated)]


def _newest(records: dict[bytes, bytes]) -> list[Part]:
    """The parts of the whole snapshot with the most progress; none if a crash cut the only one short."""
    snapshots: dict[bytes, dict[int, Part]] = defaultdict(dict)
    for name, value in records.items():
        snapshot, _, index = name.rpartition(b"|")
        try:
            snapshots[snapshot][int(index)] = msgpack.decode(value, type=Part)
        except (DecodeError, ValueError):
            raise SnapshotError("it is damaged: a record of it cannot be read") from None
    ordered = ([parts[index] for index in sorted(parts)] for parts in snapshots.values())
    whole = (parts for parts in ordered if len(parts) == parts[0].count)
    return max(whole, key=lambda parts: parts[0].progress, default=[])
