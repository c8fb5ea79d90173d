"""Readings that are instances as they stand."""

import struct
from array import array
from collections.abc import Callable
from functools import lru_cache
from math import inf, isnan, nan
from operator import attrgetter, countOf, itemgetter
from typing import Any

from msgspec import Struct

from pipeline.join.age import UNTIMED_STEP, Age
from pipeline.join.clock import LAST_TIME, Clock
from pipeline.join.instances import Instances
from pipeline.records import HOUR, Kind, Reading, Role, Value, Variable
from pipeline.variables import Registry
from pipeline.variables.classes import BY_HABIT

_SHORTCUT_ROWS = 128
_SHORTCUT_TIME = 2 * HOUR
_AWAITED_AFTER = HOUR // 2
_converter_of = attrgetter("converter")


class Shortcut(Struct):
    """Leave to copy rows unexamined, while they are on time and shaped like the last one examined."""

    rows_left: int
    until: int
    kinds: dict[str, Kind] | None
    # The columns that were missing in that row. If there were any, rows may have gaps.
    missing: list[str]
    # Those of them that have been gone so long that their return must be examined.
    awaited: list[str]
    # The values of the critical variables in that row. Any other must be examined.
    pinned: dict[str, Value] = {}
    # Of the variables with limits: a value outside this range must be examined.
    ranges: list[tuple[str, float, float]] = []
    batteries: dict[str, float | str] | None = None

    def is_quiet(self, values: dict[str, Value]) -> bool:
        """No detector needs to hear these values. Text where a limit needs a number raises TypeError."""
        for name, value in self.pinned.items():
            if values.get(name) != value:
                return False
        for name, low, high in self.ranges:
            if (value := values.get(name)) is not None and not low <= value <= high:  # type: ignore[operator]
                return False
        return True


def is_pinned(variable: Variable) -> bool:
    """The alarm detector must hear its every change."""
    return variable.role is Role.CRITICAL or variable.class_reason == BY_HABIT


@lru_cache(maxsize=256)
def _tools_for(names: tuple[str, ...]) -> tuple[Any, dict[str, float], Callable[[dict[str, Value]], Any]]:
    """Shared by keys with the same variables, so that a fleet finds them in the processor's cache."""
    take = itemgetter(*names) if len(names) > 1 else lambda values: [values[name] for name in names]
    return struct.Struct(f"{len(names)}d").pack, dict.fromkeys(names, nan), take


class Layout:
    """Takes a reading's values in column order. What does not fit raises KeyError."""

    __slots__ = ("gaps", "nominals", "pack", "take", "variables", "width")

    def __init__(self, variables: tuple[Variable, ...]) -> None:
        self.variables, self.width = variables, len(variables)
        self.pack, self.gaps, self.take = _tools_for(tuple(variable.name for variable in variables))
        self.nominals = tuple((place, each.labels) for place, each in enumerate(variables) if each.nominal)

    def cells(
        self, readings: list[Reading], shortcut: Shortcut, now: int | None, step: int, until: int
    ) -> list[bytes]:
        """The readings as packed rows, for as long as they are on time and shaped like the shortcut's.

        On time is less than a `step` after the one before, which was at `now`, and not after `until`.
        """
        take, pack, width, nominals = self.take, self.pack, self.width, self.nominals
        kinds, batteries, missing = shortcut.kinds, shortcut.batteries, shortcut.missing
        guarded, rows = shortcut.pinned or shortcut.ranges, []
        try:
            for reading in readings:
                time, values = reading.time, reading.values
                if time is None or now is None:
                    if time is not now:
                        break
                elif not now <= time <= until or time - now >= step:
                    break
                now = time
                if reading.joined or reading.averaged or reading.kinds != kinds:
                    break
                if reading.batteries != batteries or (guarded and not shortcut.is_quiet(values)):
                    break
                if missing:
                    row = self._take_with_gaps(values, shortcut.awaited)
                # A field that has always been null is no column.
                elif len(values) == width or len(values) - countOf(values.values(), None) == width:
                    row = take(values)
                else:
                    break
                if nominals:
                    row = list(row)
                    for place, labels in nominals:
                        if row[place] is not nan:
                            row[place] = labels.index(row[place])
                rows.append(pack(*row))
        except (KeyError, TypeError, ValueError, struct.error):
            pass  # that reading must be examined
        return rows

    def _take_with_gaps(self, values: dict[str, Value], awaited: list[str]) -> Any:
        row: dict[str, Value] = {**self.gaps}
        for name, value in values.items():
            if value is not None:
                if name not in row or name in awaited:
                    raise KeyError(name)
                row[name] = value
        return row.values()


class WholeRows:
    """Makes one instance of each reading, at once.

    Examining a row costs far more than copying it. So after an examined row a shortcut begins,
    and the sensors' arrival statistics learn only from the rows between shortcuts.
    """

    __slots__ = ("_age", "_clock", "_lateness", "_registry", "layout", "shortcut")

    def __init__(
        self, clock: Clock, registry: Registry, age: Age, lateness: int, shortcut: Shortcut | None
    ) -> None:
        self._clock, self._registry, self._age, self._lateness = clock, registry, age, lateness
        self.layout = Layout(registry.variables)
        self.shortcut = shortcut

    def copy(self, readings: list[Reading], start: int, shortcut: Shortcut, output: Instances) -> int:
        """Copies readings from `start` for as long as the shortcut lasts, and returns how many."""
        if self.layout.variables is not self._registry.variables:
            return 0
        now, own = self._clock.now, readings[start : start + shortcut.rows_left]
        if rows := self.layout.cells(own, shortcut, now, self._clock.trusted_step, shortcut.until):
            times = array("q", [reading.time or 0 for reading in own[: len(rows)]])
            self.pass_over(len(rows), None if now is None else times[-1], shortcut)
            output.add(self.layout.variables, now is not None, b"".join(rows), times, times)
        return len(rows)

    def pass_over(self, rows: int, now: int | None, shortcut: Shortcut) -> None:
        """Notes that rows of the shortcut have been taken, the last of them at `now`."""
        began, self._clock.now = self._clock.now, now
        shortcut.rows_left -= rows
        self._clock.moves += rows
        self._age.skip(rows, rows * UNTIMED_STEP if now is None or began is None else now - began)

    def end_shortcut(self) -> None:
        shortcut, self.shortcut = self.shortcut, None
        if shortcut is not None:
            age, missing = self._age.state.age, shortcut.missing
            for sensor in self._registry.columns:
                if not missing or sensor.variable.name not in missing:
                    sensor.reports.last = age

    def examine(self, reading: Reading, time: int | None, output: Instances) -> None:
        """Makes an instance of any reading. The clock has seen `time`, unless the key has no times."""
        registry, clock = self._registry, self._clock
        if time is None:
            self._age.skip(1, UNTIMED_STEP)
        else:
            self._keep_time(time, output)
        # Without times, a counter's rate is its increase per instance.
        cells = self._read(reading, output.seq * HOUR if time is None else time, output)
        self._age.look(output)
        if not registry.columns:
            return
        if self.layout.variables is not registry.variables:
            self.layout = Layout(registry.variables)
        row = self.layout.pack(*(self.layout.gaps | cells).values())
        output.add(registry.variables, time is not None, row, (time or 0,), (clock.best_guess or 0,))
        if time == clock.now and clock.doubted is None and not output.averaged:
            self._start_shortcut(reading, cells, time or 0)

    def _start_shortcut(self, reading: Reading, cells: dict[str, float], time: int) -> None:
        sensors = self._registry.sensors
        # A counter or an angle has to be converted in every row.
        if any(map(_converter_of, sensors.values())):
            return
        missing, awaited = [], []
        if len(cells) < len(self.layout.gaps):
            long_ago = self._age.state.age - _AWAITED_AFTER
            missing = [name for name in self.layout.gaps if name not in cells]
            awaited = [name for name in missing if sensors[name].reports.last < long_ago]
            awaited += [name for name in missing if sensors[name].wrong_in_a_row]
        until = min(time + _SHORTCUT_TIME, LAST_TIME)
        pinned = {v.name: reading.values.get(v.name) for v in self._registry.variables if is_pinned(v)}
        rows, ranges = _SHORTCUT_ROWS, []
        if listener := self._age.listener:
            ranges = [(name, *ends) for name, ends in listener.quiet_ranges().items()]
            if (due := listener.needs_reading_by()) < inf:
                # Without times, it is counted in the key's age.
                until, rows = int(min(until, due - 1)), rows if self._clock.now is not None else 0
        self.shortcut = Shortcut(
            rows, until, reading.kinds, missing, awaited, pinned, ranges, reading.batteries
        )

    def _keep_time(self, time: int, output: Instances) -> None:
        clock = self._clock
        if clock.now is not None:
            self._age.advance(clock.now, output)
            clock.trust_ordinary_step()
            self._age.advance(clock.now, output)
            if time < clock.now - self._lateness:
                output.counts["late"] += 1

    def _read(self, reading: Reading, time: int, output: Instances) -> dict[str, float]:
        """The reading's usable values by name. Each of them has a column afterwards."""
        sensor_for, age = self._registry.sensor_for, self._age.state.age
        cells, new = {}, []
        for name, value in reading.values.items():
            if value is not None and (sensor := sensor_for(name, value, reading, age, output)) is not None:
                cell = sensor.read(value, time, age)
                if not isnan(cell):
                    cells[name] = cell
                    if not sensor.is_column:
                        new.append(sensor)
        # In a full key, a later field of the same reading may have taken an earlier one's place.
        if new and (new := [each for each in new if self._registry.sensors.get(each.variable.name) is each]):
            self._registry.add_columns(new)
        return {name: cell for name, cell in cells.items() if name in self._registry.sensors}
