"""A group of columns that are conditioned on each other."""

from typing import NamedTuple

import numpy as np
from msgspec import Struct

from pipeline.anomaly.alarms import end_alarm, excess, raise_alarm
from pipeline.anomaly.causes import describe, distance
from pipeline.anomaly.checks import CONSTANT_PERIODS, is_outdated, set_limits
from pipeline.anomaly.columns import COLUMN, Column, is_measured
from pipeline.anomaly.conditionals import CLOCK_TERMS, fit
from pipeline.anomaly.pace import CAUTION, MOST_CAUTION, PACE
from pipeline.anomaly.watch import watch
from pipeline.events import Cause
from pipeline.records import Block, Floats, Variable

# A column this near its limit is named along with one that is past it; a close relative, sooner.
NEAR_LIMIT, NEAR_FOR_RELATIVE = 0.75, 0.4
# A partial correlation.
CLOSE_RELATION = 0.4

# A variable's name, and NUMERIC or the code that the column indicates.
ColumnName = tuple[str, int]


class PanelState(Struct, omit_defaults=True):
    names: list[ColumnName]
    pace: Floats
    columns: Floats
    moments: Floats
    change: Floats
    level: Floats
    # The columns that last started afresh because of a lasting change.
    changed: list[ColumnName] = []


class Alarm(NamedTuple):
    """A column's alarm is raised, or ends, at a row of the block."""

    row: int
    name: ColumnName
    raised: bool
    cause: Cause
    # How far off the column is, in deviations.
    distance: float = 0.0
    # The variables that it is closely tied to, and its own.
    relatives: tuple[str, ...] = ()


class Panel:
    """Keeps a panel's arrays, and turns what the kernels find into alarms."""

    def __init__(self, state: PanelState | None = None) -> None:
        self.state = state or _blank([], np.zeros(1, PACE).view(np.float64))
        self._attach()

    def _attach(self) -> None:
        self._pace = self.state.pace.view(PACE)
        self._columns = self.state.columns.view(COLUMN)
        self._sources = np.empty((0, 2), np.int64)

    def configure(self, rarity: float, learn_for: float, normal_after: float) -> None:
        pace = self._pace[0]
        if (rarity, learn_for) != (pace["rarity"], pace["learn_for"]):
            set_limits(self._columns, rarity, learn_for)
        pace["rarity"], pace["learn_for"], pace["normal_after"] = rarity, learn_for, normal_after

    def rearrange(self, kept: list[ColumnName], added: list[ColumnName]) -> None:
        """Keeps what is known of the `kept` columns; those `added` start afresh."""
        if kept == self.state.names and not added:
            return
        old, old_columns = self.state, self._columns
        places = np.array([old.names.index(name) for name in kept], np.int64)
        self._fit()
        self.state = new = _blank(kept + added, old.pace)
        new.changed = [name for name in old.changed if name in kept]
        self._attach()
        self._columns[: len(kept)] = old_columns[places]
        source, target = _features(places, len(old.names)), _features(np.arange(len(kept)), len(new.names))
        new.moments[_triangle(target)] = old.moments[_triangle(source)]
        self._fit()
        if added:
            self._pace["grown_at"] = self._pace["next_fit"] = self._pace["instances"]
        # A column that has lost a close relative has larger residuals from now on.
        growth = np.sqrt(np.maximum(old.change[places, places] / new.change.diagonal()[: len(kept)], 1))[
            :, None
        ]
        for field, factor in (("limit", growth), ("peak_mean", growth), ("peak_variance", growth**2)):
            self._columns[field][: len(kept)] *= factor

    def columns_of(self, variable: str) -> dict[int, Column]:
        """A variable's columns in this panel, by code."""
        return {code: self._columns[i] for i, (name, code) in enumerate(self.state.names) if name == variable}

    def backdate(self, name: ColumnName, sibling: Column) -> None:
        """A new nominal value's column has been a constant zero for as long as its sibling was watched."""
        if name in self.state.names and sibling["periods"] >= CONSTANT_PERIODS:
            place, pace = self.state.names.index(name), self._pace[0]
            for field in ("count", "periods", "coverage"):
                self._columns[field][place] = sibling[field]
            set_limits(self._columns[place : place + 1], pace["rarity"], pace["learn_for"])

    def _fit(self) -> None:
        state = self.state
        fit(state.moments, self._columns, self._pace[0]["instances"], state.change, state.level)

    def locate(self, variables: tuple[Variable, ...]) -> None:
        """Finds each column's variable among a block's."""
        places = {variable.name: place for place, variable in enumerate(variables)}
        self._sources = np.array([(places[name], code) for name, code in self.state.names], np.int64)

    def watch(self, block: Block, start: int, values: Floats, evidence: Floats, alarms: list[Alarm]) -> None:
        """Watches the block's `values` from row `start`, adding to `evidence` and to `alarms`."""
        while True:
            state = self.state
            stream = (values, block.clock, block.local, block.timed, start, self._sources)
            row = watch(
                *stream, self._pace, self._columns, state.moments, state.change, state.level, evidence
            )
            if row < 0:
                return
            self._settle(block, row, alarms)
            start = row + 1

    def _settle(self, block: Block, row: int, alarms: list[Alarm]) -> None:
        """Raises and ends the alarms that are due, and restarts the columns whose history is outdated."""
        names, outdated, changed = self.state.names, [], []
        ratios = [excess(c)[0] if is_measured(c) and not c["alarmed"] else 0.0 for c in self._columns]
        tripped = max(ratios) > self._pace[0]["caution"]
        relatives = self._relatives(int(np.argmax(ratios)))
        if tripped:
            self._pace["caution"] = min(self._pace[0]["caution"] + CAUTION - 1, MOST_CAUTION)
        for i, (name, column) in enumerate(zip(names, self._columns, strict=True)):
            was_alarmed = column["alarmed"]
            if was_alarmed and column["alarmed_for"] >= self._pace[0]["normal_after"]:
                column["alarmed"] = 0.0
                outdated.append(name)
                changed.append(name)
            elif was_alarmed:
                end_alarm(column)
            elif tripped and ratios[i] > (NEAR_FOR_RELATIVE if name[0] in relatives else NEAR_LIMIT):
                raise_alarm(column)
            elif is_outdated(column, name in self.state.changed):
                outdated.append(name)
            if column["alarmed"] != was_alarmed:
                self._pace["caution"] = max(self._pace[0]["caution"], CAUTION)
                place = self._sources[i, 0]
                value = float(block.values[row, place])
                cause = describe(self.columns_of(name[0]), block.variables[place], name[1], value)
                alarms.append(Alarm(row, name, not was_alarmed, cause, distance(column), self._relatives(i)))
        if outdated:
            self.rearrange([name for name in names if name not in outdated], outdated)
            self.state.changed += changed
            self.locate(block.variables)

    def _relatives(self, i: int) -> tuple[str, ...]:
        precision = self.state.change[: len(self.state.names)]
        roots = np.sqrt(precision.diagonal())
        close = np.abs(precision[i]) / roots / roots[i] > CLOSE_RELATION
        return tuple(self.state.names[j][0] for j in np.flatnonzero(close))


def _blank(names: list[ColumnName], pace: Floats) -> PanelState:
    width = len(names)
    size = 2 * width + CLOCK_TERMS
    columns, moments = np.zeros(width, COLUMN).view(np.float64), np.zeros(size * (size + 1) // 2)
    return PanelState(names, pace, columns, moments, np.zeros((size, width)), np.zeros((size - width, width)))


def _features(places: np.ndarray, width: int) -> np.ndarray:
    """The features that belong to some of a panel's columns, with the clock's."""
    return np.concatenate([places, width + np.arange(CLOCK_TERMS), width + CLOCK_TERMS + places])


def _triangle(features: np.ndarray) -> np.ndarray:
    """Where the moments of each pair of these features are stored."""
    larger, smaller = np.maximum.outer(features, features), np.minimum.outer(features, features)
    return larger * (larger + 1) // 2 + smaller
