"""One key's scores and incidents, from each variable's distance to its own mean."""

import math

import numpy as np
from msgspec import Struct, structs

from pipeline.compiled import kernel
from pipeline.events import AnomalyEvent, Cause, moment
from pipeline.limits import WARM_UP_INSTANCES
from pipeline.records import Block, Floats
from pipeline.settings.anomalies import AnomalySettings

MEMORY = 4000
OPENS_AT, RESOLVES_AT = 8.0, 3.0


class DetectorState(Struct):
    """Each variable's count, mean and variance, and the open incident."""

    moments: dict[str, Floats] = {}
    incident: AnomalyEvent | None = None


@kernel
def _distances(values: Floats, moments: Floats, out: Floats) -> None:
    for row in range(len(values)):
        count, mean, variance = moments[0], moments[1], moments[2]
        out[row, 0], out[row, 1], out[row, 2] = 0.0, mean, math.sqrt(variance)
        if math.isnan(values[row]):
            continue
        gap = min(max(values[row], -1e100), 1e100) - mean
        if count > 100 and variance > 0:
            out[row, 0] = abs(gap) / out[row, 2]
            gap = min(max(gap, -4 * out[row, 2]), 4 * out[row, 2])
        rate = 1 / min(count + 1, MEMORY)
        moments[0], moments[1] = count + 1, mean + rate * gap
        moments[2] = (1 - rate) * (variance + rate * gap * gap)


class Detector:
    """Scores a key's instances, and opens and resolves its `unusual` incidents."""

    def __init__(self, key: str, settings: AnomalySettings, state: DetectorState | None = None) -> None:
        self._key, self._state = key, state or DetectorState()

    def state(self) -> DetectorState:
        return self._state

    def open_incidents(self) -> list[AnomalyEvent]:
        return [self._state.incident] if self._state.incident else []

    def process(self, block: Block, surprise: Floats) -> tuple[Floats, list[AnomalyEvent]]:
        state, rows = self._state, len(block.values)
        found = np.zeros((max(len(block.variables), 1), rows, 3))
        for column, variable in enumerate(block.variables):
            if not variable.nominal:
                moments = state.moments.setdefault(variable.name, np.zeros(3))
                _distances(block.values[:, column].copy(), moments, found[column])
        worst = found[:, :, 0].max(axis=0)
        scores = np.log10(1 + worst**2)
        scores[: max(WARM_UP_INSTANCES - block.first_seq, 0)] = np.nan
        events = []
        for row, distance in enumerate(worst.tolist()):
            seq = block.first_seq + row
            if seq < WARM_UP_INSTANCES or (distance > RESOLVES_AT if state.incident else distance < OPENS_AT):
                continue
            time = moment(int(block.clock[row])) if block.timed else None
            if state.incident:
                events.append(structs.replace(state.incident, seq=seq, time=time, state="resolved"))
                state.incident = None
                continue
            column = int(found[:, row, 0].argmax())
            _, mean, spread = found[column, row].tolist()
            cause = Cause(
                name=block.variables[column].name,
                value=float(block.values[row, column]),
                expected=mean,
                low=mean - 3 * spread,
                high=mean + 3 * spread,
            )
            state.incident = AnomalyEvent(
                id=f"{self._key}/{seq}/0",
                key=self._key,
                seq=seq,
                time=time,
                kind="unusual",
                state="open",
                score=float(scores[row]),
                variables=[cause],
            )
            events.append(state.incident)
        return scores, events
