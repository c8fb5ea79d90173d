"""Readings that are instances as they stand."""

import struct
from collections.abc import Callable
from math import isnan, nan
from operator import itemgetter
from typing import Any

from msgspec import Struct

from pipeline.join.clock import VALID_TIMES, Clock
from pipeline.join.output import Output
from pipeline.join.roster import Roster
from pipeline.join.watch import UNTIMED_STEP, Watch
from pipeline.records import HOUR, Kind, Reading, Variable

_STREAK_ROWS = 32
_STREAK_TIME = 2 * HOUR


class Streak(Struct, array_like=True):
    """Leave to copy rows unexamined, while they are on time and shaped like the last one examined."""

    rows_left: int
    until: int
    kinds: dict[str, Kind] | None


class _Layout:
    """Packs a complete reading's values in column order, and raises for any other reading."""

    __slots__ = ("nominals", "pack", "take", "variables")

    def __init__(self, variables: tuple[Variable, ...]) -> None:
        self.variables = variables
        self.pack = struct.Struct(f"{len(variables)}d").pack
        self.nominals = [(place, each.labels) for place, each in enumerate(variables) if each.nominal]
        names = [variable.name for variable in variables]
        self.take: Callable[[dict[str, Any]], Any] = (
            itemgetter(*names) if len(names) > 1 else lambda values: [values[name] for name in names]
        )


class WholeRows:
    """Makes one instance of each reading, at once.

    Examining a row costs ten times as much as copying it. So after a complete row a streak begins,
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
        until, kinds, step = streak.until, streak.kinds, clock.trusted_step
        now = began = clock.now
        cells = bytearray()
        times = []
        for reading in readings[start : start + streak.rows_left]:
            time, values = reading.time, reading.values
            if time is None or now is None:
                if time is not now:
                    break
            elif not 0 <= time - now < step or time > until:
                break
            if reading.joined or len(values) != width or reading.kinds != kinds:
                break
            try:
                row = take(values)
                if nominals:
                    row = list(row)
                    for place, labels in nominals:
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
        if self.streak is not None:
            self.streak = None
            age = self._watch.state.age
            for sensor in self._roster.columns:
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
        row = self._layout.pack(*[cells.get(variable.name, nan) for variable in roster.variables])
        output.add(roster.variables, time is not None, row, (time or 0,), (clock.best_guess or 0,))
        complete = len(cells) == len(reading.values) == len(roster.sensors)
        on_time = time == clock.now and clock.doubted is None
        if complete and on_time and not any(sensor.converter for sensor in roster.columns):
            self.streak = Streak(
                _STREAK_ROWS, min((time or 0) + _STREAK_TIME, VALID_TIMES[-1]), reading.kinds
            )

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
