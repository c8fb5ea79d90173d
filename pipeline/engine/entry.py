"""An entry of the RED table: one key's stream, and what it has applied."""

from bisect import bisect_right
from collections.abc import Callable, Sequence
from functools import lru_cache
from itertools import groupby

from msgspec import Raw, Struct

from pipeline.build import RULES
from pipeline.commands import Command, Receipt
from pipeline.engine.batches import Run, SentCommand, pack_readings, split_readings, unpack_readings
from pipeline.engine.merge import Merge, MergeState
from pipeline.engine.output import Output
from pipeline.engine.stored import INSTANCE_WORK, Change, Offsets, Step, Steps, StreamBody, steps_after
from pipeline.engine.stream import Stream
from pipeline.events import AnomalyEvent, DensityEvent
from pipeline.incidents.adoption import Published
from pipeline.limits import WARM_UP_INSTANCES
from pipeline.records import Reading
from pipeline.settings import StreamSettings
from pipeline.state import seal
from pipeline.state.migrations.records import unseal
from pipeline.state.packing import pack, unpack
from pipeline.status import KeyStatus

SettingsChanged = Callable[[str, StreamSettings, StreamSettings], None]


@lru_cache(maxsize=64)
def _settings_of(packed: bytes) -> StreamSettings:
    """A fleet has few different ones, and checking them is a tenth of opening a key."""
    return StreamSettings.from_plain(unpack(packed, dict))


class _Packed(Struct, gc=False):
    """Readings that are unpacked only in their turn, which keeps a large round small in memory."""

    count: int
    packed: bytes


class StreamEntry:
    __slots__ = (
        "_saved_seq",
        "_saved_steps",
        "_unsaved",
        "early",
        "incidents",
        "key",
        "latest",
        "merge",
        "offsets",
        "opening",
        "settings",
        "stored_incidents",
        "stream",
        "waiting",
    )

    def __init__(self, key: str, settings: StreamSettings, offsets: Offsets) -> None:
        self.key = key
        self.settings = settings
        self.offsets = offsets
        self.stream: Stream | None = None
        self.merge: Merge | None = None
        self.latest: DensityEvent | None = None
        self.incidents: list[AnomalyEvent] = []
        # The ids of those that were open in its snapshot, and so were published under any rules.
        self.stored_incidents: Sequence[str] = ()
        # A passing key keeps its few readings in place of a stream.
        self.opening: Sequence[Reading] = ()
        # Commands that came before its first reading.
        self.early: Sequence[Command] = ()
        # In order, for the end of this round.
        self.waiting: list[_Packed | list[Reading]] = []
        # The steps since it was last stored. None: no journal can follow on from that, so none is kept.
        self._unsaved: Steps | None = None
        self._saved_steps = self._saved_seq = 0

    @classmethod
    def open(
        cls,
        key: str,
        settings: StreamSettings | None,
        sealed_offsets: bytes | None,
        body: bytes | None,
        changes: Sequence[Change] = (),
        settings_changed: SettingsChanged | None = None,
    ) -> "StreamEntry":
        """Redoes the changes that follow the snapshot. Without `settings`, it keeps the stored ones."""
        offsets = Offsets() if sealed_offsets is None else unseal(sealed_offsets, Offsets)
        stored = StreamBody() if body is None else unseal(body, StreamBody)
        before = _settings_of(pack(stored.stream.settings)) if stored.stream else None
        entry = cls(key, settings or before or StreamSettings(), offsets)
        entry.latest = stored.latest
        entry.opening = unpack_readings(stored.opening) if stored.opening else ()
        merge, state = stored.merge, stored.stream
        entry.stored_incidents = [each.event.id for each in state.alerts.life_cycle.open] if state else ()
        later = [c for c in changes if c.born_at == offsets.born_at and c.progress > offsets.progress]
        if later:
            last = max(later, key=lambda change: change.progress)
            # Under the settings of the time, or the steps would not give what was published.
            entry.stream = Stream.restore(key, before, state) if before and state else None
            entry._redo(steps_after(offsets.steps, later) if entry.stream else [])
            entry.offsets = unpack(bytes(last.sealed_offsets), Offsets)
            merge = unpack(bytes(last.merge), MergeState | None)  # type: ignore[arg-type]
            state = entry.stream.state() if entry.stream and before != entry.settings else None
        if state:
            entry.stream = Stream.restore(key, entry.settings, state)
        if not entry.is_heard:
            entry.drop_model()  # an expired key of format 1, or a discarded snapshot: the numbers carry on
        entry.early = stored.early or ()
        entry.merge = Merge(merge) if merge else None
        entry.incidents = entry.stream.open_incidents() if entry.stream else []
        if before and before != entry.settings:
            entry.offsets.rules = ""
        if before == entry.settings:
            entry.saved()
        elif before and settings_changed:
            settings_changed(key, before, entry.settings)
        return entry

    def _redo(self, steps: list[Step]) -> None:
        published = Output()
        for is_reading, run in groupby(steps, lambda step: isinstance(step, Reading)):
            assert self.stream
            if is_reading:
                self.stream.process(list(run), published)  # type: ignore[arg-type]
                continue
            for step in run:
                if isinstance(step, int):
                    self.stream.tick(step, published)
                else:
                    self.stream.tell(step, published)  # type: ignore[arg-type]
        self.latest = published.density[-1] if published.density else self.latest

    @property
    def progress(self) -> int:
        return self.offsets.progress

    @property
    def clock(self) -> int | None:
        stream, opening = self.stream, self.opening
        return stream.clock if stream else opening[-1].time if opening else None

    @property
    def is_heard(self) -> bool:
        """It has had a reading since it was new, or last expired."""
        return bool(self.stream or self.opening)

    @property
    def is_warm(self) -> bool:
        return self.stream is not None and self.stream.seq - self.offsets.first_seq >= WARM_UP_INSTANCES

    @property
    def weight(self) -> int:
        """The readings behind its present model, with those that have yet to reach it."""
        waiting = sum(item.count if isinstance(item, _Packed) else len(item) for item in self.waiting)
        return self.offsets.steps - self.offsets.first_step + waiting + (len(self.merge) if self.merge else 0)

    def sealed_offsets(self) -> bytes:
        return seal(self.current_offsets())

    def current_offsets(self) -> Offsets:
        if self.stream:
            self.offsets.seq, self.offsets.window = self.stream.seq, self.stream.next_window
        return self.offsets

    def body(self) -> bytes:
        return seal(
            StreamBody(
                stream=self.stream.state() if self.stream else None,
                merge=self.merge.state() if self.merge else None,
                latest=self.latest,
                opening=pack_readings(self.opening) if self.opening else None,
                early=list(self.early),
            )
        )

    def saved(self) -> None:
        """All of it is stored, so a journal can follow on."""
        self._unsaved = [] if self.stream else None
        self._saved_steps, self._saved_seq = self.offsets.steps, self.current_offsets().seq

    def stand_alone(self) -> None:
        """For a driver with no journal and no other sources to wait for."""
        self._unsaved = None
        if self.merge:
            self.release((), 0)

    def change(self) -> Change | None:
        """Takes what has happened since it was stored. None if only a snapshot will do."""
        if self._unsaved is None:
            return None
        offsets = self.current_offsets()
        work = offsets.steps - self._saved_steps + INSTANCE_WORK * (offsets.seq - self._saved_seq)
        change = Change(
            self.key,
            offsets.born_at,
            offsets.progress,
            self._saved_steps,
            self._unsaved,
            work,
            Raw(pack(offsets)),
        )
        if self.merge:
            change.merge = Raw(pack(self.merge.state()))
        self.saved()
        return change

    def repeats_in(self, run: Run) -> int:
        return bisect_right(run.positions, self.offsets.applied.get(run.source + run.life, -1))

    def accept(self, run: Run, repeats: int, at: int, alone: bool) -> None:
        """Takes what is new in the run. `alone`: there is only one source."""
        offsets = self.offsets
        # Even a well-keyed stream may have older readings elsewhere, so its first one waits its turn.
        first = not offsets.applied
        offsets.applied[run.source + run.life] = run.positions[-1]
        offsets.progress += len(run.positions) - repeats
        if at > offsets.heard_at:
            offsets.heard_at = at
        if run.scattered or len(offsets.applied) > 1:
            offsets.scattered = True
        if self.merge is None and (alone or not (first or offsets.scattered)):
            self.waiting.append(
                run.readings()[repeats:] if repeats else _Packed(len(run.positions), bytes(run.packed))
            )
        else:
            if self.merge is None:
                self.merge = Merge()
            self.merge.hold(run.source, split_readings(run.packed)[repeats:], at)

    def has_had(self, sent: SentCommand) -> bool:
        return sent.position <= self.offsets.commanded.get(sent.source + sent.life, -1)

    def release(self, sources: Sequence[str], idle_timeout: int) -> int:
        """Moves on the held readings whose turn has come, and returns their number."""
        assert self.merge is not None
        release = self.merge.release if self.offsets.scattered else self.merge.release_together
        released = release(sources, idle_timeout)
        if released:
            self.waiting.append(_Packed(len(released), pack_readings(released)))
            self.offsets.progress += len(released)
        if not self.merge:
            self.merge = None
        return len(released)

    def take_waiting(self) -> list[Reading]:
        """The readings to process now, which count as steps from here on."""
        readings: list[Reading] = []
        unsaved = self._unsaved
        for item in self.waiting:
            if isinstance(item, _Packed):
                readings += unpack_readings(item.packed)
            else:
                readings += item
            if unsaved is not None:
                unsaved.append(item.packed if isinstance(item, _Packed) else pack_readings(item))
        self.waiting.clear()
        self.offsets.steps += len(readings)
        return readings

    def rebuilt(self) -> Stream:
        """Its stream, which a passing key makes anew from its few readings."""
        if self.stream:
            return self.stream
        stream = Stream(self.key, self.settings, self.offsets.first_seq, self.offsets.first_window)
        if self.opening:
            stream.process(list(self.opening), Output())
        return stream

    def load(self, output: Output) -> Stream:
        """From now on it keeps its stream."""
        stream = self.stream = self.rebuilt()
        told = len(output.receipts)
        for command in self.early:
            stream.tell(command, output)
        output.receipts[told:] = [r for r in output.receipts[told:] if r.state != "scheduled"]  # said before
        self.opening = self.early = ()
        return stream

    def process_unloaded(self, readings: list[Reading], output: Output) -> None:
        """Processes readings, and keeps only them, unless they bring an alarm or an incident."""
        stream = self.rebuilt()
        stream.process(readings, output)
        self.offsets.seq, self.offsets.window = stream.seq, stream.next_window
        self.stream, self.opening = (stream, ()) if stream.is_guarding else (None, [*self.opening, *readings])

    def tell(self, command: Command, output: Output) -> None:
        (self.stream or self.load(output)).tell(command, output)
        self._note_step(command)

    def tick(self, now: int, output: Output) -> None:
        """A live driver's time is a step like any other, so that recovery gives the same events."""
        assert self.stream
        self.stream.tick(now, output)
        self._note_step(now)

    def catch_up(self, events: list[AnomalyEvent], output: Output) -> None:
        """Takes over from other rules, which have published these events of it."""
        if events or self.incidents:
            stream = self.stream or self.load(output)
            stream.catch_up(Published.of(events, self.stored_incidents), output)
            self.incidents = stream.open_incidents()
            self.offsets.progress += 1
        self.offsets.rules, self._unsaved = RULES, None

    def _note_step(self, step: Command | int) -> None:
        self.offsets.steps += 1
        if self._unsaved is not None:
            self._unsaved.append(step)

    def status(self) -> KeyStatus | None:
        """All but `shift`. None if nothing is kept of it but its numbers."""
        if self.is_heard:
            return self.rebuilt().status()
        receipts = [Receipt(command=command, state="scheduled") for command in self.early]
        return KeyStatus(key=self.key, time=None, receipts=receipts) if receipts else None

    def drop_model(self) -> None:
        """Drops all but the offsets and the held readings."""
        offsets = self.current_offsets()
        offsets.first_step, offsets.first_seq, offsets.first_window = (
            offsets.steps,
            offsets.seq,
            offsets.window,
        )
        self.stream, self.latest, self.incidents, self._unsaved = None, None, [], None
        self.opening = self.early = ()
