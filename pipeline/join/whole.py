"""Readings that are instances as they stand."""

import struct
from array import array
from collections.abc import Callable
from math import isnan, nan
from operator import attrgetter, countOf, itemgetter
from typing import Any

from msgspec import Struct

from pipeline.join.clock import VALID_TIMES, Clock
from pipeline.join.output import Output
from pipeline.join.roster import Roster
from pipeline.join.watch import UNTIMED_STEP, Watch
from pipeline.records import HOUR, Kind, Reading, Value, Variable

_STREAK_ROWS = 64
_STREAK_TIME = 2 * HOUR
_AWAITED_AFTER = HOUR // 2
_converter_of = attrgetter("converter")


class Streak(Struct, array_like=True):
    """Leave to copy rows unexamined, while they are on time and shaped like the last one examined."""

    rows_left: int
    until: int
    kinds: dict[str, Kind] | None
    # The columns that were missing in that row. If there were any, rows may have gaps.
    missing: list[str]
    # Those of them that have been gone so long that their return must be examined.
    awaited: list[str]


class _Layout:
    """Takes a reading's values in column order. What does not fit raises KeyError."""

    __slots__ = ("gaps", "nominals", "pack", "take", "variables")

    def __init__(self, variables: tuple[Variable, ...]) -> None:
        self.variables = variables
        self.pack = struct.Struct(f"{len(variables)}d").pack
        self.nominals = [(place, each.labels) for place, each in enumerate(variables) if each.nominal]
        self.gaps = gaps = dict.fromkeys((variable.name for variable in variables), nan)
        self.take: Callable[[dict[str, Value]], Any] = (
            itemgetter(*gaps) if len(gaps) > 1 else lambda values: [values[name] for name in gaps]
        )

    def take_with_gaps(self, values: dict[str, Value], awaited: list[str]) -> Any:
        row: dict[str, Value] = {**self.gaps}
        for name, value in values.items():
            if value is not None:
                if name not in row or name in awaited:
                    raise KeyError(name)
                row[name] = value
        return row.values()


class WholeRows:
    """Makes one instance of each reading, at once.

    Examining a row costs far more than copying it. So after an examined row a streak begins,
    and the sensors' rhythms learn only from the rows between streaks.
    """

    __slots__ = ("_clock", "_lateness", "_layout", "_roster", "_watch", "streak")

    def __init__(
        self, clock: Clock, roster: Roster, watch: Watch, lateness: int, streak: Streak | None
    ) -> None:
        self._clock, self._roster, self._watch, self._lateness = clock, roster, watch, lateness
        self._layout = _Layout(roster.variables)
        self.streak = streak

    def copy(self, readings: list[Reading], start: int, streak: Streak, output: Output) -> int:
        """Copies readings from `start` for as long as the streak lasts, and returns how many."""
        clock, layout = self._clock, self._layout
        pack, take, nominals, width = layout.pack, layout.take, layout.nominals, len(layout.variables)
        until, kinds, complete, step = streak.until, streak.kinds, not streak.missing, clock.trusted_step
        now = began = clock.now
        cells = bytearray()
        times = array("q")
        for reading in readings[start : start + streak.rows_left]:
            time, values = reading.time, reading.values
            if time is None or now is None:
                if time is not now:
                    break
            elif not 0 <= time - now < step or time > until:
                break
            if reading.joined or reading.kinds != kinds:
                break
            # A field that has always been null is no column.
            if complete and len(values) != width and len(values) - countOf(values.values(), None) != width:
                break
            try:
                row = take(values) if complete else layout.take_with_gaps(values, streak.awaited)
                if nominals:
                    row = list(row)
                    for place, labels in nominals:
                        if row[place] is not nan:
                            row[place] = labels.index(row[place])
                cells += pack(*row)
            except (KeyError, ValueError, struct.error):
                break
            times.append(time or 0)
            now = time
        rows = len(times)
        if rows:
            streak.rows_left -= rows
            clock.now = now
            self._watch.skip(rows, rows * UNTIMED_STEP if now is None or began is None else now - began)
            output.add(layout.variables, now is not None, cells, times, times)
        return rows

    def end_streak(self) -> None:
        streak, self.streak = self.streak, None
        if streak is not None:
            age, missing = self._watch.state.age, streak.missing
            for sensor in self._roster.columns:
                if not missing or sensor.variable.name not in missing:
                    sensor.reports.last = age

    def examine(self, reading: Reading, time: int | None, output: Output) -> None:
        """Makes an instance of any reading. The clock has seen `time`, unless the key has no times."""
        roster, clock = self._roster, self._clock
        if time is None:
            self._watch.skip(1, UNTIMED_STEP)
        else:
            self._keep_time(time, output)
        # Without times, a counter's rate is its increase per instance.
        cells = self._read(reading, output.seq * HOUR if time is None else time, output)
        self._watch.look(output)
        if not roster.columns:
            return
        if self._layout.variables is not roster.variables:
            self._layout = _Layout(roster.variables)
        row = self._layout.pack(*(self._layout.gaps | cells).values())
        output.add(roster.variables, time is not None, row, (time or 0,), (clock.best_guess or 0,))
        if time == clock.now and clock.doubted is None:
            self._start_streak(reading, cells, time or 0)

    def _start_streak(self, reading: Reading, cells: dict[str, float], time: int) -> None:
        sensors = self._roster.sensors
        # A counter or an angle has to be converted in every row.
        if any(map(_converter_of, sensors.values())):
            return
        missing, awaited = [], []
        if len(cells) < len(self._layout.gaps):
            long_ago = self._watch.state.age - _AWAITED_AFTER
            missing = [name for name in self._layout.gaps if name not in cells]
            awaited = [name for name in missing if sensors[name].reports.last < long_ago]
            awaited += [name for name in missing if sensors[name].wrong_in_a_row]
        until = min(time + _STREAK_TIME, VALID_TIMES[-1])
        self.streak = Streak(_STREAK_ROWS, until, reading.kinds, missing, awaited)

    def _keep_time(self, time: int, output: Output) -> None:
        clock = self._clock
        if clock.now is not None:
            self._watch.advance(clock.now, output)
            clock.trust_ordinary_step()
            self._watch.advance(clock.now, output)
            if time < clock.now - self._lateness:
                output.counts["late"] += 1

    def _read(self, reading: Reading, time: int, output: Output) -> dict[str, float]:
        """The reading's usable values by name. Each of them has a column afterwards."""
        sensor_for, kinds, age = self._roster.sensor_for, reading.kinds, self._watch.state.age
        cells, new = {}, []
        for name, value in reading.values.items():
            if value is not None and (sensor := sensor_for(name, value, kinds, age, output)) is not None:
                cell = sensor.read(value, time, age)
                if not isnan(cell):
                    cells[name] = cell
                    if not sensor.is_column:
                        new.append(sensor)
        if new:
            self._roster.add_columns(new)
        return cells
