"""One stream's density: warm-up, variables that come and go, and memory in time."""

import numpy as np
from msgspec import Struct

from pipeline.records import Block, Floats, Integers, Variable
from pipeline.red import variables
from pipeline.red.arrays import Model, scratch_for
from pipeline.red.layers import COARSE_LAYERS, plan_for
from pipeline.red.stream import LONGEST_MEMORY, elapsed, run
from pipeline.settings.model import ModelSettings
from pipeline.settings.units import milliseconds

WARM_UP = 100
# A variable is taken in once it has had this many values.
PROBATION = 20

# A variable's name, and whether it is nominal.
Name = tuple[str, bool]


class RedState(Struct):
    settings: ModelSettings
    # The modelled variables: the numeric ones in the chains' order, then the nominal ones.
    names: list[Name] = []
    model: Model | None = None
    # The values of the variables not yet modelled. In warm-up they are aligned, with NaN for missing.
    waiting: list[tuple[Name, list[float]]] = []
    warm_up_rows: int = 0
    clock: int | None = None


class Red:
    """Scores and learns the instances of one stream. A stored model keeps the settings it was made under."""

    def __init__(self, settings: ModelSettings, state: RedState | None = None) -> None:
        state = state or RedState(settings)
        self.settings, self.names, self.model = state.settings, state.names, state.model
        self._waiting = dict(state.waiting)
        self._warm_up_rows, self._clock = state.warm_up_rows, state.clock
        self._variables: tuple[Variable, ...] | None = None
        self._column: dict[Name, int] = {}

    def state(self) -> RedState:
        waiting = list(self._waiting.items())
        return RedState(self.settings, self.names, self.model, waiting, self._warm_up_rows, self._clock)

    def process(self, block: Block) -> tuple[Floats, Integers, Floats]:
        """Each row's log-density, dimensions and surprise under each coarse layer, before it is learned."""
        if block.variables is not self._variables:
            self._match(block.variables)
        values, rows = block.values, len(block.values)
        results = np.empty(rows), np.empty(rows, np.int64), np.empty((rows, COARSE_LAYERS))
        ticks, done = self._ticks(block), 0
        if self.model is None:
            done = self._warm_up(values)
            results[0][:done] = results[2][:done] = np.nan
            results[1][:done] = (~np.isnan(values[:done])).sum(axis=1)
        while done < rows:
            stop = done + self._until_admission(values[done:]) if self._waiting else rows
            self._learn(values[done:stop], ticks[done:stop], *(result[done:stop] for result in results))
            if self._waiting:
                self._wait(values[done:stop])
            done = stop
        return results

    def _learn(self, values: Floats, ticks: Floats, *results: np.ndarray) -> None:
        assert self.model is not None
        done = run(self.model, self.plan, self._work, values, self._columns, ticks, *results)
        while done < len(values):
            codes = values[done, self._columns[len(self.model.chains.mean) :]]
            self.model = self.model._replace(nominals=variables.make_room(self.model.nominals, codes))
            rest = (result[done:] for result in results)
            done += run(self.model, self.plan, self._work, values[done:], self._columns, ticks[done:], *rest)

    def _ticks(self, block: Block) -> Floats:
        """The part of the memory that passes with each row."""
        ticks = np.empty(len(block.values))
        if not block.timed or not len(ticks):
            ticks.fill(1 / self.settings.memory_instances)
            return ticks
        previous = int(block.clock[0]) if self._clock is None else self._clock
        self._clock = int(block.clock[-1])
        elapsed(block.clock, previous, milliseconds(self.settings.memory), ticks)
        return ticks

    def _match(self, block_variables: tuple[Variable, ...]) -> None:
        self._variables = block_variables
        self._column = {(variable.name, variable.nominal): j for j, variable in enumerate(block_variables)}
        modelled, gap = set(self.names), self._warm_up_rows if self.model is None else 0
        self._waiting = {
            name: self._waiting.get(name, [np.nan] * gap) for name in self._column if name not in modelled
        }
        if self.model is None:
            return
        if not modelled <= self._column.keys():
            count = len(self.model.chains.mean)
            gauges = [j for j, name in enumerate(self.names[:count]) if name in self._column]
            nominals = [v for v, name in enumerate(self.names[count:]) if name in self._column]
            if len(gauges) < count:
                self.model = variables.select_gauges(self.model, gauges, plan_for(self.settings, len(gauges)))
            self.model = self.model._replace(
                nominals=variables.select_nominals(self.model.nominals, nominals)
            )
            self.names = [name for name in self.names if name in self._column]
        self._prepare()

    def _prepare(self) -> None:
        assert self.model is not None
        (gauges, slots), landmarks = self.model.chains.mean.shape, self.model.chains.landmarks
        self.plan = plan_for(self.settings, gauges)
        self._work = scratch_for(gauges, len(self.names) - gauges, landmarks, slots, len(self.plan.layers))
        self._columns = np.array([self._column[name] for name in self.names], np.int64)

    def _warm_up(self, values: Floats) -> int:
        """Keeps the first rows, and builds the model from them once there are enough."""
        taken = values[: WARM_UP - self._warm_up_rows]
        for name, column in zip(self._column, taken.T.tolist(), strict=True):
            self._waiting[name] += column
        self._warm_up_rows += len(taken)
        if self._warm_up_rows == WARM_UP:
            self._start()
        return len(taken)

    def _start(self) -> None:
        sample = np.array(list(self._waiting.values())).reshape(-1, WARM_UP).T.copy()
        self._waiting = {
            name: column[~np.isnan(column)].tolist()
            for name, column in zip(self._column, sample.T, strict=True)
        }
        ready = [name for name, values in self._waiting.items() if len(values) >= PROBATION]
        gauges = [name for name in ready if not name[1]]
        if gauges:
            order = variables.choose_landmarks(
                sample[:, [self._column[name] for name in gauges]], self.settings.landmarks
            )
            gauges = [gauges[j] for j in order]
        self.model = variables.empty_model(plan_for(self.settings, 0), WARM_UP)
        self._admit(gauges + [name for name in ready if name[1]])
        ticks = np.full(WARM_UP, 1 / LONGEST_MEMORY)
        self._learn(sample, ticks, np.empty(WARM_UP), np.empty(WARM_UP, np.int64), np.empty((WARM_UP, 0)))

    def _until_admission(self, values: Floats) -> int:
        """How many of these rows pass before a waiting variable has had enough values."""
        rows = len(values)
        for name, known in self._waiting.items():
            present = np.flatnonzero(~np.isnan(values[:rows, self._column[name]]))
            if len(known) + len(present) >= PROBATION:
                rows = int(present[PROBATION - len(known) - 1]) + 1
        return rows

    def _wait(self, values: Floats) -> None:
        for name, known in self._waiting.items():
            column = values[:, self._column[name]]
            known += column[~np.isnan(column)].tolist()
        if ready := [name for name, known in self._waiting.items() if len(known) >= PROBATION]:
            self._admit(ready)

    def _admit(self, names: list[Name]) -> None:
        assert self.model is not None
        for name in names:
            values = np.array(self._waiting.pop(name))
            if name[1]:
                self.names.append(name)
                self.model = variables.add_nominal(self.model, values)
            else:
                self.names.insert(len(self.model.chains.mean), name)
                self.model = variables.add_gauge(self.model, values, self.settings.landmarks)
        self._prepare()
