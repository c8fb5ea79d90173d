"""Live traffic brings a row or two of each of many keys. They are gathered, and scored in one call."""

from array import array
from collections import Counter

import numpy as np

from pipeline.decode import descriptions
from pipeline.engine.scoring import Queue, Scoring, score_rows
from pipeline.events import DensityEvent
from pipeline.join import Joiner
from pipeline.join.instances import Rows
from pipeline.join.local_time import local_time
from pipeline.join.steady import MOST_READINGS, Steady, may_be_steady
from pipeline.join.steady_kernel import join_steady, latest_instances
from pipeline.join.whole_rows import Layout, Shortcut
from pipeline.models.jdd import Windows
from pipeline.records import DAY, Block, Description, Reading, Variable

# How many rows may wait for their window.
_MOST_WAITING = 128


class Round:
    """The rows that have been gathered."""

    __slots__ = ("cells", "numbers", "owners")

    def __init__(self) -> None:
        self.owners: list[Scoring] = []
        self.cells = bytearray()
        # For each row: the address of its key's pins, its number, its time, and its local time.
        self.numbers: list[int] = []

    def score(self, events: list[DensityEvent]) -> dict[Scoring, Exception | None]:
        if not self.owners:
            return {}
        addresses, _, times, local = np.array(self.numbers).reshape(-1, 4).T.copy()
        queue = Queue(
            self.owners, addresses, self.numbers[1::4], np.frombuffer(self.cells), times, times, local
        )
        return score_rows(queue, events)


class SteadyRound:
    """The readings of steady keys that have been gathered. They are joined in one call, too."""

    __slots__ = ("_cells", "_gatherers", "_numbers", "_times", "left")

    def __init__(self) -> None:
        self._gatherers: list[Gatherer] = []
        self._cells = bytearray()
        self._times: list[int] = []
        # For each key: the addresses of its join's pins and of its models', and its number of readings.
        self._numbers: list[int] = []
        # After `score`: the place of each key whose last readings need the joiner, and how many do.
        self.left: list[tuple[int, int]] = []

    def take(self, gatherer: "Gatherer", steady: Steady, readings: list[Reading]) -> bool:
        count = len(readings)
        if count > MOST_READINGS:
            return False
        if known := gatherer.descriptions:
            # A new description is the stream's to take.
            readings = descriptions.apply(known, [each for each in readings if not each.describes])
        if len(readings) < count or not (cells := steady.packed(readings, self._times)):
            return False
        self._cells += cells
        self._gatherers.append(gatherer)
        self._numbers += steady.address, gatherer.address, count
        return True

    def score(self, events: list[DensityEvent], counts: Counter[str]) -> dict[Scoring, Exception | None]:
        gatherers, steady = self._gatherers, self._gatherers[0].steady
        assert steady
        keys, addresses, sizes = np.array(self._numbers).reshape(-1, 3).T.copy()
        left, made = np.empty((2, len(keys)), np.int64)
        readings = np.array(self._times), np.frombuffer(self._cells)
        size, repeats = join_steady(steady.pins, keys, sizes, *readings, left, made)
        if repeats:
            counts["repeated"] += repeats
        self.left = [(place, left.item(place)) for place in left.nonzero()[0].tolist()]
        if not size:
            return {}
        own = [gatherers[place] for place in np.arange(len(keys)).repeat(made).tolist()]
        (seqs, times), cells = np.empty((2, len(own)), np.int64), np.empty(size)
        latest_instances(steady.pins, keys, made, seqs, times, cells)
        local = [
            time if each.timezone == "UTC" else local_time(time, each.timezone)
            for each, time in zip(own, times.tolist(), strict=True)
        ]
        owners = [each.scoring for each in own]
        queue = Queue(owners, addresses.repeat(made), seqs.tolist(), cells, times, times, np.array(local))
        return score_rows(queue, events)


class Gatherer:
    """Puts one key's rows into rounds, for as long as they change no variable and end no window or day.

    The window gets them later, many at once. So does the joiner, for those that its shortcut lets it skip,
    and for those of a steady key.
    """

    __slots__ = (
        "_cells", "_joiner", "_layout", "_rows_left", "_shortcut", "_shortcut_rows", "_shortcut_until",
        "_since", "_spare", "_step", "_times", "_until", "_variables", "_windows", "address", "descriptions",
        "now", "scoring", "seq", "skipped", "steady", "timezone",
    )  # fmt: skip

    _layout: Layout
    _shortcut: Shortcut

    def __init__(self, timezone: str, joiner: Joiner, scoring: Scoring, windows: Windows) -> None:
        self.timezone, self._joiner, self.scoring, self._windows = timezone, joiner, scoring, windows
        self._cells, self._times = bytearray(), array("q")
        self._variables: tuple[Variable, ...] = ()
        self._rows_left = self._since = self._until = self.address = 0
        self._shortcut_rows = self._shortcut_until = self._step = 0
        # The next row's number, the last one's time, and how many of them the joiner has not seen.
        self.seq = self.now = self.skipped = 0
        # What has the joiner's state, while the key is steady. It is kept for the next time.
        self.steady: Steady | None = None
        self._spare: Steady | None = None
        self.descriptions: dict[str, Description] | None = None

    def open(self, block: Block) -> None:
        """For rows like those of this block, which has just been scored and has reached its window."""
        if block.timed and not (block.away or block.averaged or self.scoring.must_hold):
            now = block.clock.item(-1)
            since, until, rows = self._windows.room()
            self._since, self._until = (
                int(max(since, now - now % DAY)),
                int(min(until, now - now % DAY + DAY)),
            )
            self._rows_left = int(min(rows, DAY))
            self._variables, self.address = block.variables, self.scoring.pins.address

    def close(self) -> None:
        if self.steady:
            self.update_joiner()
        self._rows_left = self._shortcut_rows = 0

    def take(self, rows: Rows, into: Round) -> bool:
        """Gathers what the joiner has made, if it may."""
        times = rows.times
        if not (
            rows.variables is self._variables
            and len(times) <= self._rows_left
            and not (rows.away or rows.averaged)
            and times == rows.clock
        ):
            return False
        for time in times:
            if not self._since <= time < self._until:
                return False
        self.seq = rows.first_seq
        self._add(rows.cells, times, into)
        return True

    def follow_shortcut(self, until: float) -> None:
        """The rest of the joiner's shortcut, up to this time, need not reach the joiner."""
        joiner, whole = self._joiner, self._joiner.whole
        if (
            (shortcut := whole.shortcut)
            and (now := joiner.clock) is not None
            and now >= self._since
            and whole.layout.variables is joiner.registry.variables is self._variables
        ):
            self._layout, self._shortcut, self._step = whole.layout, shortcut, joiner.trusted_step
            self._shortcut_rows = min(shortcut.rows_left, self._rows_left)
            self._shortcut_until = int(min(shortcut.until, until - 1, self._until - 1))
            self.seq, self.now = joiner.seq, now

    def follow_steady(self, latest: Reading, known: dict[str, Description]) -> None:
        """If the key is steady after this reading, more like it need not reach the joiner."""
        joiner = self._joiner
        if self._rows_left and joiner.registry.variables is self._variables and may_be_steady(joiner, latest):
            if self._spare is None or self._spare.variables is not self._variables:
                self._spare = Steady(joiner)
            if self._spare.lend(latest, self._since, self._until, self._rows_left):
                self.steady, self.descriptions = self._spare, known or None

    def copy(self, reading: Reading, into: Round) -> bool:
        """Gathers a reading as it stands, if the shortcut allows."""
        time = reading.time
        if not self._shortcut_rows or time is None or reading.received is not None:
            return False
        rows = self._layout.cells([reading], self._shortcut, self.now, self._step, self._shortcut_until)
        if not rows:
            return False
        self.now = time
        self.skipped += 1
        self._shortcut_rows -= 1
        self._add(rows[0], (time,), into)
        return True

    def _add(self, cells: bytes | bytearray, times: "array[int] | tuple[int]", into: Round) -> None:
        self._cells += cells
        into.cells += cells
        for time in times:
            self._times.append(time)
            into.owners.append(self.scoring)
            into.numbers += (
                self.address,
                self.seq,
                time,
                time if self.timezone == "UTC" else local_time(time, self.timezone),
            )
            self.seq += 1
        self._rows_left -= len(times)
        if len(self._times) >= _MOST_WAITING:
            self.update_window()

    def update_joiner(self) -> None:
        self._shortcut_rows = 0
        if self.skipped:
            self._joiner.pass_over(self.skipped, self.now)
            self.skipped = 0
        elif self.steady:
            self.update_sensors()
            self.steady = None

    def update_sensors(self) -> None:
        """For those who only look at a steady key's sensors. It stays steady."""
        if self.steady:
            cells, times = self.steady.update_joiner()
            self._cells += cells
            self._times += times
            self._rows_left -= len(times)
            if len(self._times) >= _MOST_WAITING:
                self.update_window()

    def update_window(self) -> None:
        if times := self._times:
            self._windows.fill(Rows(self._variables, 0, self._cells, True, times, times).block("UTC"))
            self._cells, self._times = bytearray(), array("q")
