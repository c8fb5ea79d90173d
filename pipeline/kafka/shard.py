"""One partition of a table, and the records that keep it in the changelog.

A snapshot's record key is `stream key|token|write|piece`, and a journal's is the same with no stream key.
The token is new in each epoch, so a worker that has lost its partition without knowing can never overwrite
its successor's records. Recovery takes, for each stream key, the whole snapshot with the most progress,
and redoes what the journals hold beyond it.
"""

import logging
import re
import secrets
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from typing import Generic, Protocol, TypeVar

import cramjam
from msgspec import DecodeError, Struct, msgpack

from pipeline.engine import NewerSnapshotError, SnapshotError, seal, unseal
from pipeline.engine.stored import INSTANCE_WORK, Change, Journal
from pipeline.kafka.errors import KafkaProblem
from pipeline.kafka.topics import partition_of
from pipeline.limits import RECORD_BYTES

log = logging.getLogger(__name__)

Record = tuple[bytes | None, bytes | None]

_JOURNAL = ""
_ZSTD = b"\x28\xb5\x2f\xfd"
_NAME = re.compile(rb"(.*)\|\w+\|\d+\|(\d{1,9})", re.DOTALL)
# Journals give way to snapshots when they hold this many instances a key, which take about as long to redo
# as a snapshot takes to read; or when they are this old.
FOLD_INSTANCES = 200
_FOLD_SECONDS = 24 * 3600


class Entry(Protocol):
    """One key's state."""

    @property
    def progress(self) -> int:
        """Grows with every change, and alike on any worker that reads the same input."""

    def sealed_offsets(self) -> bytes:
        """The few numbers that must outlive a damaged body."""

    def body(self) -> bytes: ...

    def saved(self) -> None: ...

    def change(self) -> Change | None:
        """What has happened since it was saved. None if only a snapshot will do."""


E = TypeVar("E", bound=Entry)
# Gets the key, its offsets and body (None for what is beyond repair), and the changes in the journals.
Opener = Callable[[str, bytes | None, bytes | None, Sequence[Change]], E]


class Piece(Struct, array_like=True):
    """A record of the changelog, in every format. New fields go last, with defaults."""

    progress: int
    count: int
    sealed_offsets: bytes
    body: bytes
    # How many the topic had when this was written.
    partitions: int = 0


def new_token() -> str:
    return secrets.token_hex(6)


class Shard(Generic[E]):
    def __init__(self, topic: str, partition: int, partitions: int, keeps_misplaced: bool = False) -> None:
        self.topic, self.partition, self._partitions = topic, partition, partitions
        self._keeps_misplaced = keeps_misplaced
        self.entries: dict[str, E] = {}
        self.dirty: set[str] = set()
        # The input offset up to which `entries` reach, once this epoch has had a batch.
        self.offset: int | None = None
        self.unsaved_bytes = 0
        # A key has been forgotten: its readings must leave the journals and the input topic at once.
        self.must_erase = False
        self.changelog_offset = -1
        # The changelog's records of each key: all but the newest snapshot's are to be deleted.
        self._stored: dict[str, set[bytes]] = defaultdict(set)
        self._unopened: dict[bytes, bytes] = {}
        # The keys whose snapshots are behind the journals, and the work of redoing each.
        self._journaled: Counter[str] = Counter()
        self._folded_at = time.monotonic()
        self._writes = 0
        self.new_epoch()

    def new_epoch(self) -> None:
        self._token = new_token()
        self.offset = None

    def wrote(self, offsets: Iterable[range]) -> None:
        """The next recovery can skip our own records, unless another worker wrote between them."""
        for span in offsets:
            if span.start == self.changelog_offset + 1:
                self.changelog_offset = span[-1]

    def recover(self, offset: int, name: bytes | None, value: bytes | None) -> None:
        self.changelog_offset = offset
        if value is None:
            self._unopened.pop(name or b"", None)
        else:
            self._unopened[name or b""] = value

    def open_recovered(self, open_entry: Opener[E], discard_damaged: bool) -> None:
        """Turns what recovery has read into entries."""
        names: dict[str, list[bytes]] = defaultdict(list)
        for name in self._unopened:
            match = _NAME.fullmatch(name)
            key = match[1].decode(errors="replace") if match else None
            if key is not None and self._belongs(key, self._unopened[name], discard_damaged):
                names[key].append(name)
                self._stored[key].add(name)
            else:
                log.warning("ignoring the stray record %.80r in %s", name, self._place)
        changes = self._read_journals(self._take(names.pop(_JOURNAL, [])), discard_damaged)
        for key in [*names, *(changes.keys() & self.entries.keys() - names.keys())]:
            self._open(key, self._take(names.get(key, [])), changes.pop(key, []), open_entry, discard_damaged)
        self._unopened = {}

    @property
    def _place(self) -> str:
        return f"partition {self.partition} of {self.topic}"

    def _take(self, names: list[bytes]) -> dict[bytes, bytes]:
        return {name: self._unopened.pop(name) for name in names}

    def _belongs(self, key: str, value: bytes, discard_damaged: bool) -> bool:
        if key == _JOURNAL or partition_of(key, self._partitions) == self.partition:
            return True
        try:
            then = msgpack.decode(value, type=Piece).partitions
        except DecodeError:
            return False
        if self._keeps_misplaced:
            return True
        fewer = [then] if then else range(1, self._partitions)  # format 1 does not say
        if not discard_damaged and any(partition_of(key, count) == self.partition for count in fewer):
            raise KafkaProblem(
                f"the snapshot of {key!r} is in {self._place}, where it does not belong. If partitions were "
                "added, `redwatch backup` and `restore` move every model; if it was copied there, "
                "REDWATCH_KAFKA_DISCARD_DAMAGED=true ignores it"
            )
        return False

    def _read_journals(self, records: dict[bytes, bytes], discard_damaged: bool) -> dict[str, list[Change]]:
        changes: dict[str, list[Change]] = defaultdict(list)
        for write in _by_write(records):
            try:
                if not (pieces := _whole(write)):
                    continue  # nothing was committed past it
                for change in unseal(_body_of(pieces), Journal).changes:
                    changes[change.key].append(change)
            except SnapshotError as error:
                _give_up(f"cannot open a journal in {self._place}", error, discard_damaged)
        return changes

    def _open(
        self,
        key: str,
        records: dict[bytes, bytes],
        changes: list[Change],
        open_entry: Opener[E],
        discard_damaged: bool,
    ) -> None:
        sealed_offsets, live = None, self.entries.get(key)
        try:
            pieces = max(map(_whole, _by_write(records)), key=_progress, default=[])
            if live and live.progress >= _progress(pieces):
                if any(change.progress > live.progress for change in changes):
                    self.entries[key] = open_entry(key, live.sealed_offsets(), live.body(), changes)
            elif pieces:
                sealed_offsets = pieces[0].sealed_offsets
                self.entries[key] = open_entry(key, sealed_offsets, _body_of(pieces), changes)
            if later := [change.work for change in changes if change.progress > _progress(pieces)]:
                self._journaled[key] += sum(later)
        except (SnapshotError, ValueError) as error:
            _give_up(f"cannot open the snapshot of {key!r} in {self.topic}", error, discard_damaged)
            try:
                self.entries[key] = open_entry(key, sealed_offsets, None, changes)
            except SnapshotError:
                self.entries[key] = open_entry(key, None, None, ())
            self.dirty.add(key)

    def is_due_to_fold(self) -> bool:
        """Each partition has a period of its own, so that they do not all write at once."""
        most = INSTANCE_WORK * FOLD_INSTANCES * (1 + self.partition % 8 / 20) * len(self._journaled)
        if not self._journaled:
            return bool(self._stored.get(_JOURNAL))
        return self._journaled.total() >= most or time.monotonic() - self._folded_at > _FOLD_SECONDS

    def take_changes(self) -> tuple[list[Change], list[str]]:
        """Of the dirty keys: the changes for a journal, and the keys that need a snapshot."""
        changes, rest = [], []
        if not self._journaled:
            self._folded_at = time.monotonic()
        for key in self.dirty:
            if (entry := self.entries.get(key)) and (change := entry.change()):
                changes.append(change)
                self._journaled[key] += change.work
            else:
                rest.append(key)
        self.dirty.clear()
        self.unsaved_bytes = 0
        return changes, rest

    def journaled(self) -> list[str]:
        return list(self._journaled)

    def journal(self, changes: list[Change]) -> list[Record]:
        if not changes:
            return []
        records = self.pieces(_JOURNAL, 0, b"", seal(Journal(changes=changes)))
        self._stored[_JOURNAL].update(name for name, _ in records if name)
        return records

    def drop_journals(self) -> list[Record]:
        """The tombstones to send once the broker has a snapshot of every journaled key."""
        return [(name, None) for name in sorted(self._stored.pop(_JOURNAL, ()))]

    def snapshot(self, key: str) -> tuple[list[Record], list[Record]]:
        """The key's new records, and the tombstones to send once the broker has those."""
        self.dirty.discard(key)
        self._journaled.pop(key, None)
        records: list[Record] = []
        if entry := self.entries.get(key):
            records = self.pieces(key, entry.progress, entry.sealed_offsets(), entry.body())
            entry.saved()
        current = {name for name, _ in records if name}
        outdated = self._stored.pop(key, set()) - current
        if current:
            self._stored[key] = current
        return records, [(name, None) for name in sorted(outdated)]

    def pieces(self, key: str, progress: int, sealed_offsets: bytes, body: bytes) -> list[Record]:
        body = bytes(cramjam.zstd.compress(body, level=1))
        room = max(RECORD_BYTES - len(sealed_offsets), RECORD_BYTES // 2)
        starts = range(0, len(body), room)
        self._writes += 1
        # A crash between pieces must leave the snapshot before whole, so pieces never overwrite.
        write = self._writes if len(starts) > 1 or key == _JOURNAL else 0
        return [
            (
                f"{key}|{self._token}|{write}|{index}".encode(),
                msgpack.encode(
                    Piece(progress, len(starts), sealed_offsets, body[at : at + room], self._partitions)
                ),
            )
            for index, at in enumerate(starts)
        ]


def _give_up(what: str, error: Exception, discard_damaged: bool) -> None:
    if isinstance(error, NewerSnapshotError):
        raise KafkaProblem(f"{what}: {error}; upgrade this worker") from None
    if not discard_damaged:
        raise KafkaProblem(
            f"{what}: {error}; REDWATCH_KAFKA_DISCARD_DAMAGED=true starts afresh there"
        ) from None
    log.warning("%s: %s; it starts afresh", what, error)


def _by_write(records: dict[bytes, bytes]) -> Iterable[dict[int, bytes]]:
    writes: dict[bytes, dict[int, bytes]] = defaultdict(dict)
    for name, value in records.items():
        write, _, index = name.rpartition(b"|")
        writes[write][int(index)] = value
    return writes.values()


def _whole(write: dict[int, bytes]) -> list[Piece]:
    """In order; none if a crash cut the write short."""
    try:
        pieces = [msgpack.decode(write[index], type=Piece) for index in sorted(write)]
    except DecodeError:
        raise SnapshotError("it is damaged: a record of it cannot be read") from None
    return pieces if len(pieces) == pieces[0].count else []


def _body_of(pieces: list[Piece]) -> bytes:
    """Formats 1 and 2 did not compress their snapshots."""
    body = b"".join(piece.body for piece in pieces)
    try:
        return bytes(cramjam.zstd.decompress(body)) if body.startswith(_ZSTD) else body
    except cramjam.DecompressionError as error:
        raise SnapshotError(f"it is damaged: {error}") from None


def _progress(pieces: list[Piece]) -> int:
    return pieces[0].progress if pieces else -1
