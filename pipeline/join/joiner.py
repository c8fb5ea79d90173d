"""Turns one key's readings into blocks of instances."""

from collections import Counter
from datetime import timedelta
from math import nan
from zoneinfo import ZoneInfo

import numpy as np
from msgspec import Struct

from pipeline.events import AnomalyEvent, moment
from pipeline.limits import LABELS_PER_VARIABLE, VARIABLES_PER_KEY
from pipeline.records import Block, Reading, Variable
from pipeline.settings.stream import StreamSettings


class JoinState(Struct):
    """All that a `Joiner` remembers."""

    variables: tuple[Variable, ...] = ()
    seq: int = 0
    clock: int | None = None


class Joiner:
    """Makes one instance of each reading."""

    def __init__(self, key: str, settings: StreamSettings, state: JoinState | None = None) -> None:
        self._state = state or JoinState()
        self._zone = ZoneInfo(settings.timezone)

    @property
    def seq(self) -> int:
        return self._state.seq

    @property
    def clock(self) -> int | None:
        return self._state.clock

    def state(self) -> JoinState:
        return self._state

    def open_incidents(self) -> list[AnomalyEvent]:
        return []

    def push(
        self, readings: list[Reading], notes: list[str], counts: Counter[str]
    ) -> tuple[list[Block], list[AnomalyEvent]]:
        state = self._state
        runs: list[tuple[tuple[Variable, ...], bool, list[list[float]], list[tuple[int, int, int]]]] = []
        known = {variable.name for variable in state.variables}
        for reading in readings:
            for name, value in reading.values.items():
                if name not in known and value is not None and len(known) < VARIABLES_PER_KEY:
                    known.add(name)
                    state.variables += (Variable(name, isinstance(value, str)),)
            if not known:
                continue
            timed = reading.time is not None or state.clock is not None
            if not runs or runs[-1][0] is not state.variables or runs[-1][1] != timed:
                runs.append((state.variables, timed, [], []))
            runs[-1][2].append([_cell(v, reading.values.get(v.name)) for v in state.variables])
            runs[-1][3].append(self._times(reading.time) if timed else (0, 0, 0))
        blocks = []
        for variables, timed, rows, stamps in runs:
            times, clock, local = np.array(stamps, np.int64).T.copy()
            blocks.append(Block(variables, state.seq, np.array(rows, float), timed, times, clock, local))
            state.seq += len(rows)
        return blocks, []

    def _times(self, time: int | None) -> tuple[int, int, int]:
        state = self._state
        time = (state.clock or 0) if time is None else time
        state.clock = max(state.clock or time, time)
        offset = moment(time).astimezone(self._zone).utcoffset() or timedelta()
        return time, state.clock, time + offset // timedelta(milliseconds=1)


def _cell(variable: Variable, value: float | str | None) -> float:
    if value is None or isinstance(value, str) != variable.nominal:
        return nan
    if not isinstance(value, str):
        return value
    if value not in variable.labels:
        if len(variable.labels) == LABELS_PER_VARIABLE:
            return LABELS_PER_VARIABLE
        variable.labels.append(value)
    return variable.labels.index(value)
