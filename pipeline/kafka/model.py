"""An entry of the RED table: one key's stream, and what it has applied."""

from bisect import bisect_right
from collections.abc import Sequence

from msgspec import Struct

from pipeline.engine import Output, Stream, StreamState, seal
from pipeline.events import AnomalyEvent, DensityEvent
from pipeline.kafka.merge import Merge, MergeState
from pipeline.kafka.parcels import Run
from pipeline.records import Reading
from pipeline.settings import StreamSettings, milliseconds


class Ledger(Struct):
    """What outlives the key's model."""

    progress: int = 0
    seq: int = 0
    window: int = 0
    # The last position applied from each source. A repeat has a new offset, but the same position.
    applied: dict[str, int] = {}
    heard_at: int = 0
    scattered: bool = False


class Body(Struct):
    stream: StreamState | None = None
    merge: MergeState | None = None
    latest: DensityEvent | None = None


class Model:
    __slots__ = ("_ledger", "_waiting", "incidents", "key", "latest", "merge", "settings", "stream")

    def __init__(self, key: str, settings: StreamSettings, ledger: Ledger, body: Body) -> None:
        self.key = key
        self.settings = settings
        self._ledger = ledger
        self.stream = Stream.restore(key, settings, body.stream) if body.stream else None
        self.merge = Merge(body.merge) if body.merge else None
        self.latest = body.latest
        self.incidents: list[AnomalyEvent] = self.stream.open_incidents() if self.stream else []
        # In order, for the end of this round.
        self._waiting: list[Run | list[Reading]] = []

    @property
    def progress(self) -> int:
        return self._ledger.progress

    @property
    def heard_at(self) -> int:
        return self._ledger.heard_at

    @property
    def next_window(self) -> int:
        return self._ledger.window

    @property
    def has_history(self) -> bool:
        """False until its first instance: a key may be a radio's false decode."""
        return self._ledger.seq > 0

    @property
    def has_waiting(self) -> bool:
        return bool(self._waiting)

    def ledger(self) -> bytes:
        return seal(self._ledger)

    def body(self) -> bytes:
        stream = self.stream.state() if self.stream else None
        return seal(Body(stream, self.merge.state() if self.merge else None, self.latest))

    def repeats_in(self, run: Run) -> int:
        return bisect_right(run.positions, self._ledger.applied.get(run.source, -1))

    def accept(self, run: Run, at: int, alone: bool) -> int:
        """Takes what is new in the run, and returns how much that is. `alone`: there is only one source."""
        repeats = self.repeats_in(run)
        new = len(run.positions) - repeats
        if not new:
            return 0
        ledger = self._ledger
        # Even a well-keyed stream may have older readings elsewhere, so its first one waits its turn.
        first = not ledger.applied
        ledger.applied[run.source] = run.positions[-1]
        ledger.scattered |= run.scattered or len(ledger.applied) > 1
        ledger.progress += new
        ledger.heard_at = max(ledger.heard_at, at)
        if self.merge is None and (alone or not (first or ledger.scattered)):
            self._waiting.append(run.readings()[repeats:] if repeats else run)
        else:
            self.merge = self.merge or Merge()
            self.merge.hold(run.source, run.readings()[repeats:], at)
        return new

    def release(self, sources: Sequence[str], idle_timeout: int) -> int:
        """Moves on the held readings whose turn has come, and returns their number."""
        assert self.merge is not None
        release = self.merge.release if self._ledger.scattered else self.merge.release_together
        released = release(sources, idle_timeout)
        if released:
            self._waiting.append(released)
            self._ledger.progress += len(released)
        if not self.merge:
            self.merge = None
        return len(released)

    def process(self, output: Output) -> None:
        readings: list[Reading] = []
        for item in self._waiting:
            readings += item if isinstance(item, list) else item.readings()
        self._waiting = []
        if not readings:
            return
        ledger, anomalies = self._ledger, len(output.anomalies)
        stream = self.stream = self.stream or Stream(self.key, self.settings, ledger.seq, ledger.window)
        stream.process(readings, output)
        if stream.seq > ledger.seq:
            self.latest = output.density[-1]
        if len(output.anomalies) > anomalies:
            self.incidents = stream.open_incidents()
        ledger.seq, ledger.window = stream.seq, stream.next_window

    def is_idle(self, at: int, caught_up: set[str], sources: set[str]) -> bool:
        """Only time that one of its own sources has been read up to counts: a backlog is not silence."""
        ledger = self._ledger
        if self.merge or at - ledger.heard_at <= milliseconds(self.settings.expire_after):
            return False
        alive = self.stream is not None or self.has_waiting
        return alive and (not caught_up.isdisjoint(ledger.applied) or sources.isdisjoint(ledger.applied))

    def expire(self) -> list[AnomalyEvent]:
        """Drops all but the ledger, and returns the events that end the open incidents."""
        events = self.stream.last_words() if self.stream else []
        self.stream, self.latest, self.incidents = None, None, []
        self._ledger.progress += 1
        return events
