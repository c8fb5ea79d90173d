"""A model's arrays, with the names of its variables and all that its kernel needs."""

from collections.abc import Callable, Collection
from copy import deepcopy
from functools import lru_cache
from typing import Any, NamedTuple, TypeVar

import numpy as np

from pipeline.models.red import variables
from pipeline.models.red.arrays import Chains, Floats, Integers, Model, Scratch, Slots, scratch_for
from pipeline.models.red.layers import SURPRISES, Design, Plan, plan_for
from pipeline.models.red.stream import run
from pipeline.pinned import Pinned
from pipeline.settings.model import ModelSettings

# A variable's identity, and whether it is nominal.
Name = tuple[str, bool]
# Its annotations are the types that it sees, and not the pins that it is given.
_run: Callable[..., int] = run
NOT_ASKED, NO_FINDINGS, NO_TICKS = np.empty(0, np.int64), np.empty((0, 0, 0)), np.empty(0)
NONE_HELD = np.empty(0, np.int64)
_CACHE_LINE = 64
Group = TypeVar("Group", Chains, Slots, Scratch)


class Results(NamedTuple):
    """Where the kernel writes. All but `findings` have one entry per row."""

    log_density: Floats
    dimensions: Integers
    # Under each coarse layer, and then the marginal one.
    surprise: Floats
    # The entry of `findings` that gets the row's conditionals, or -1.
    asked: Integers = NOT_ASKED
    findings: Floats = NO_FINDINGS

    def of(self, rows: slice) -> "Results":
        return Results(*(array[rows] for array in self[:-1]), self.findings)  # type: ignore[arg-type, call-arg]


def empty_results(rows: int, asked: Integers = NOT_ASKED, findings: Floats = NO_FINDINGS) -> Results:
    return Results(np.empty(rows), np.empty(rows, np.int64), np.empty((rows, SURPRISES)), asked, findings)


def _as_compiled(values: Floats) -> Floats:
    """The one array type that the kernel is compiled for. A read-only array would be another."""
    return values if values.flags.carray and values.dtype == float else np.array(values, float, order="C")


def _aligned(arrays: Group) -> Group:
    """Each starts a line of the processor's cache, or every vector that a kernel loads would straddle two."""

    def moved(array: Any) -> Any:
        if not isinstance(array, np.ndarray) or not array.ctypes.data % _CACHE_LINE:
            return array
        room = np.empty(array.nbytes + _CACHE_LINE, np.uint8)
        copy = np.ndarray(array.shape, array.dtype, room, -room.ctypes.data % _CACHE_LINE)
        copy[...] = array
        return copy

    return type(arrays)._make(map(moved, arrays))


@lru_cache(maxsize=128)
def _shared(
    settings: ModelSettings, design: Design, sizes: tuple[int, int, int, int]
) -> tuple[Pinned, Pinned]:
    """The plan and working space of all models of a shape. Kernels hold the interpreter's lock."""
    plan = plan_for(settings, sizes[0], design)
    return Pinned(plan), Pinned(_aligned(scratch_for(*sizes, len(plan.layers))))


class Mixture:
    """`names` lists the numeric variables in the chains' order, then the nominal ones."""

    def __init__(self, settings: ModelSettings, names: list[Name], model: Model, design: Design) -> None:
        self.settings, self.names, self._design = settings, names, design
        self._adopt(model)

    def _adopt(self, model: Model) -> None:
        self.model = model = model._replace(chains=_aligned(model.chains), slots=_aligned(model.slots))
        self.gauges, slots = model.chains.mean.shape
        sizes = self.gauges, len(self.names) - self.gauges, model.chains.landmarks, slots
        plan, work = _shared(self.settings, self._design, sizes)
        self.plan: Plan = plan.value
        self.work: Scratch = work.value
        # The kernel's first three arguments.
        self.pins: tuple[Any, Any, Any] = Pinned(model), plan, work

    def learn(
        self, columns: Integers, values: Floats, ticks: Floats, results: Results, held: Integers = NONE_HELD
    ) -> None:
        """Scores each row and, with `ticks`, learns it. `columns` says where each variable is in a row."""
        values = _as_compiled(values)
        while (done := _run(*self.pins, columns, held, values, ticks, *results)) < len(values):
            nominals = variables.make_room(self.model.nominals, values[done, columns[self.gauges :]])
            self._adopt(self.model._replace(nominals=nominals))
            values, ticks, results = values[done:], ticks[done:], results.of(slice(done, None))

    def score(self, columns: Integers, values: Floats) -> Floats:
        """The rows' log-densities, with nothing learned."""
        results = empty_results(len(values))
        _run(*self.pins, columns, NONE_HELD, _as_compiled(values), NO_TICKS, *results)
        return results[0]

    def claims_on(self, instance: Floats) -> Scratch:
        """The working of an instance's score, in space of its own. Values are in the order of `names`."""
        work, columns = deepcopy(self.pins[2]), np.arange(len(instance))
        _run(
            *self.pins[:2],
            work,
            columns,
            NONE_HELD,
            _as_compiled(instance[None]),
            NO_TICKS,
            *empty_results(1),
        )
        return work.value

    def admit(self, newcomers: dict[Name, Floats]) -> None:
        """Takes variables in, each with a first estimate from some of its values."""
        model = self.model
        for name, values in newcomers.items():
            if name[1]:
                self.names.append(name)
                model = variables.add_nominal(model, values)
            else:
                self.names.insert(len(model.chains.mean), name)
                model = variables.add_gauge(model, values, self.settings.landmarks)
        self._adopt(model)

    def keep(self, names: Collection[Name]) -> None:
        """Marginalises every other variable out for good."""
        gauges = [j for j, name in enumerate(self.names[: self.gauges]) if name in names]
        nominals = [v for v, name in enumerate(self.names[self.gauges :]) if name in names]
        model = self.model._replace(nominals=variables.select_nominals(self.model.nominals, nominals))
        if len(gauges) < self.gauges:
            model = variables.select_gauges(model, gauges, plan_for(self.settings, len(gauges), self._design))
        self.names = [name for name in self.names if name in names]
        self._adopt(model)
