"""One key's scores and `unusual` incidents."""

import math
from itertools import groupby
from operator import attrgetter

import numpy as np
from msgspec import Struct

from pipeline.anomaly.causes import NUMERIC
from pipeline.anomaly.incidents import Incident, gather
from pipeline.anomaly.panel import Alarm, ColumnName, Panel, PanelState
from pipeline.anomaly.score import CALIBRATION, EVIDENCE, score
from pipeline.events import AnomalyEvent, Cause
from pipeline.records import Block, Floats, Variable
from pipeline.settings.anomalies import AnomalySettings
from pipeline.settings.units import milliseconds

# Cost and state grow with the square of a panel's width.
FIRST_PANEL_WIDTH, PANEL_WIDTH = 40, 16
# A nominal variable starts with one column, for code 0, and gets one more per code from 2 up to here.
LAST_CODE = 7
MOST_COLUMNS = 296
# A day's peak passes its mean by k deviations about once in exp(k / GUMBEL_SCALE) days.
GUMBEL_SCALE = 0.7
# A home's columns move together, so a day gives fewer chances of an alarm than there are columns.
FEWEST_CHANCES, COLUMNS_PER_CHANCE = 5, 6


class DetectorState(Struct):
    panels: list[PanelState]
    calibration: Floats
    absences: Floats
    incidents: list[Incident]


class Detector:
    """Scores a key's instances, and opens and resolves its `unusual` incidents."""

    def __init__(self, key: str, settings: AnomalySettings, state: DetectorState | None = None) -> None:
        state = state or DetectorState([], np.zeros(1, CALIBRATION).view(np.float64), np.zeros((0, 2)), [])
        self._key, self._settings = key, settings
        self._panels = [Panel(panel) for panel in state.panels]
        self._calibration, self._absences = state.calibration.view(CALIBRATION), state.absences
        self._incidents = state.incidents
        self._variables: tuple[Variable, ...] | None = None
        # The place of each nominal variable that may get another column, and that column's code.
        self._next_codes: list[tuple[int, int]] = []

    def state(self) -> DetectorState:
        panels = [panel.state for panel in self._panels]
        return DetectorState(panels, self._calibration.view(np.float64), self._absences, self._incidents)

    def open_incidents(self) -> list[AnomalyEvent]:
        return [incident.opening for incident in self._incidents]

    def process(self, block: Block, surprise: Floats) -> tuple[Floats, list[AnomalyEvent]]:
        """Each row's score, which is NaN in warm-up, and the incidents that open or resolve."""
        rows, start = len(block.values), 0
        alarms: list[Alarm] = []
        if rows and block.variables is not self._variables:
            alarms += [Alarm(0, name, False, Cause(name=name[0])) for name in self._arrange(block.variables)]
        evidence = np.zeros((rows, EVIDENCE))
        while start < rows:
            stop, new_column = self._next_new_column(block, start)
            for panel in self._panels:
                panel.watch(block, start, block.values[:stop], evidence, alarms)
            if new_column:
                self._add_value(block.variables, new_column)
            start = stop
        scores = np.empty(rows)
        score(block.values, surprise, evidence, self._calibration, self._absences, scores)
        events = []
        for row, together in groupby(sorted(alarms, key=attrgetter("row")), attrgetter("row")):
            events += gather(
                self._key, self._incidents, list(together), block, float(np.nan_to_num(scores[row]))
            )
        return scores, events

    def _next_new_column(self, block: Block, start: int) -> tuple[int, ColumnName | None]:
        """The first row that holds a nominal value with no column yet, or else the block's end."""
        stop, name = len(block.values), None
        for place, code in self._next_codes:
            variable = block.variables[place]
            if (
                len(variable.labels) > code
                and (found := np.flatnonzero(block.values[start:stop, place] >= code)).size
            ):
                stop, name = start + int(found[0]), (variable.name, code)
        return stop, name

    def _add_value(self, variables: tuple[Variable, ...], name: ColumnName) -> None:
        """Gives a nominal value its column."""
        self._arrange(variables, name)
        first = next(panel for panel in self._panels if (name[0], 0) in panel.state.names)
        for panel in self._panels:
            panel.backdate(name, first.columns_of(name[0])[0])

    def _arrange(self, variables: tuple[Variable, ...], *extra: ColumnName) -> list[ColumnName]:
        """Gives every variable its columns. Returns those of variables that are gone."""
        self._variables = variables
        first = {variable.name: 0 if variable.nominal else NUMERIC for variable in variables}
        known = [name for panel in self._panels for name in panel.state.names]
        gone = [(name, code) for name, code in known if first.get(name) != min(code, 0)]
        kept = set(known).difference(gone)
        waiting = [name for name in (*first.items(), *extra) if name not in kept]
        columns = sorted([*kept, *waiting])
        if gone or len(waiting) > len(extra):
            # The surprise is now over other variables, and so at another level.
            self._calibration["since_restart"] = self._calibration["surprise"]["count"] = 0
            self._absences = np.zeros((len(variables), 2))

        panels: list[Panel] = []
        while self._panels or waiting:
            panel = self._panels.pop(0) if self._panels else Panel()
            staying = [name for name in panel.state.names if name in kept]
            room = max((PANEL_WIDTH if panels else FIRST_PANEL_WIDTH) - len(staying), 0)
            added, waiting = waiting[:room], waiting[room:]
            if staying or added:
                panel.rearrange(staying, added)
                panel.locate(variables)
                panel.configure(*self._terms(len(columns)))
                panels.append(panel)
        self._panels = panels

        last = dict(columns)
        growing = [(place, max(last[v.name] + 1, 2)) for place, v in enumerate(variables) if v.nominal]
        self._next_codes = [
            entry for entry in growing if entry[1] <= LAST_CODE and len(columns) < MOST_COLUMNS
        ]
        return gone

    def _terms(self, columns: int) -> tuple[float, float, float]:
        """The settings, as `Panel.configure` takes them."""
        settings = self._settings
        chances = max(FEWEST_CHANCES, columns / COLUMNS_PER_CHANCE)
        days_between_alarms = 7 * chances / settings.incidents_per_week
        rarity = GUMBEL_SCALE * math.log1p(days_between_alarms)
        return rarity, float(milliseconds(settings.learn_for)), float(milliseconds(settings.normal_after))
