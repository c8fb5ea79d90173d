"""A window's summary, whose size does not depend on how many instances it holds."""

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from pipeline.limits import LABELS_PER_VARIABLE
from pipeline.records import Floats, Integers
from pipeline.settings.shifts import ShiftSettings
from pipeline.shift.columns import Column, carried, panels, sources
from pipeline.shift.embedding import FREQUENCIES, Ruler, embed, frequencies, new_ruler
from pipeline.shift.moments import (
    Moments,
    Sums,
    accumulate,
    carried_sums,
    count_and_hold,
    moments_of,
    no_sums,
    tame,
)

# Rows are summed in batches, among which a wild value stands out. A last batch is at least half as long.
_BATCH = 64
_SPREAD_MEMORY = 64


class ClosedWindow(Struct, kw_only=True):
    """What the shift test needs of one window."""

    key: str
    number: int
    # No earlier window compares with this one.
    first: bool
    start: int | None
    end: int | None
    # The nominal length. A window by count has none.
    length: int | None = None
    part_of_day: int = 0
    weekend: bool = False
    n: int = 0
    columns: list[Column] = []
    moments: list[Moments] = []
    # Nominal variables by labels.
    labels: Integers | None = None
    # By ruler, oldest first: the mean features of all variables, then of X and Y if they are named.
    embeddings: list[tuple[int, NDArray[np.float32]]] = []


class Tally(Struct):
    """The sums of an open window."""

    panels: list[Sums]
    labels: Integers
    held: Floats
    rulers: list[Ruler]
    features: list[Floats]


class OpenWindow(Struct):
    start: int
    end: int
    waiting: Floats
    n: int = 0
    tally: Tally | None = None


class Units(Struct):
    """Each variable's running mean and variance, and the rulers made from them."""

    columns: list[Column]
    windows: Floats
    mean: Floats
    variance: Floats
    # The next window is embedded under all of these: two when the ruler has just changed.
    rulers: list[Ruler]


def no_units() -> Units:
    return Units([], np.zeros(0), np.zeros(0), np.zeros(0), [])


class Summariser:
    """Adds rows to open windows, and closes them."""

    def __init__(self, settings: ShiftSettings, units: Units) -> None:
        self._settings, self.units = settings, units
        self._describe_columns()

    def _describe_columns(self) -> None:
        self._nominal = np.array([nominal for _, nominal in self.units.columns], dtype=bool)
        self._groups = self._settings.groups([name for name, _ in self.units.columns])
        self._members = np.array([[True] * len(self._nominal), *self._groups], dtype=bool)
        self._panels = panels(len(self._nominal))

    def rearrange(self, columns: list[Column], windows: list[OpenWindow]) -> None:
        old, source = self.units.columns, sources(self.units.columns, columns)
        for window in windows:
            window.waiting = carried(window.waiting, source, np.nan)
            if window.tally:
                _rearrange(window.tally, old, columns)
        running = (carried(a, source) for a in (self.units.windows, self.units.mean, self.units.variance))
        self.units = Units(columns, *running, _carried_rulers(self.units.rulers, source))  # type: ignore[call-arg, arg-type]
        self._describe_columns()

    def add(self, window: OpenWindow, rows: Floats) -> None:
        window.n += len(rows)
        window.waiting = waiting = np.concatenate((window.waiting, rows))
        if (batches := (len(waiting) - _BATCH // 2) // _BATCH) > 0:
            for first in range(0, batches * _BATCH, _BATCH):
                self._sum(window, waiting[first : first + _BATCH])
            window.waiting = waiting[batches * _BATCH :].copy()

    def close(self, window: OpenWindow, closed: ClosedWindow) -> None:
        """Fills in `closed`."""
        tally = self._sum(window, window.waiting)
        closed.n, closed.columns, closed.labels = window.n, self.units.columns, tally.labels
        closed.moments = [moments_of(sums, window.n) for sums in tally.panels]
        closed.embeddings = [
            (ruler.number, (total / (window.n * FREQUENCIES**0.5)).astype(np.float32))
            for ruler, total in zip(tally.rulers, tally.features, strict=True)
        ]
        for panel, moments in zip(self._panels, closed.moments, strict=True):
            self._learn_units(panel, moments)
        self._renew_ruler()

    def _sum(self, window: OpenWindow, rows: Floats) -> Tally:
        tame(rows, np.sort(rows, axis=0), self._nominal)
        tally = window.tally = window.tally or self._new_tally(rows)
        for panel, sums in zip(self._panels, tally.panels, strict=True):
            accumulate(rows, self._nominal, panel.start, sums)
        count_and_hold(rows, self._nominal, tally.labels, tally.held)
        for ruler, total in zip(tally.rulers, tally.features, strict=True):
            embed(rows, self._nominal, ruler, frequencies(), total)
        return tally

    def _new_tally(self, rows: Floats) -> Tally:
        rulers = self.units.rulers or [self._first_ruler(rows)]
        self.units.rulers = rulers[-1:]
        return Tally(
            [no_sums(len(self._nominal[panel])) for panel in self._panels],
            np.zeros((np.count_nonzero(self._nominal), LABELS_PER_VARIABLE + 1), dtype=np.int64),
            np.full(len(self._nominal), np.nan),
            rulers,
            [np.zeros((len(ruler.weights), 2 * FREQUENCIES)) for ruler in rulers],
        )

    def _first_ruler(self, rows: Floats) -> Ruler:
        present = np.maximum(np.isfinite(rows).sum(axis=0), 1)
        mean = np.nansum(rows, axis=0) / present
        variance = np.nansum((rows - mean) ** 2, axis=0) / present
        return new_ruler(0, mean, self._widths(mean, variance), self._groups)

    def _widths(self, mean: Floats, variance: Floats) -> Floats:
        spread = np.sqrt(variance)
        return np.where(self._nominal, 1.0, spread * (spread > 1e-12 * np.abs(mean)))

    def _learn_units(self, panel: slice, moments: Moments) -> None:
        windows, mean, variance = (
            self.units.windows[panel],
            self.units.mean[panel],
            self.units.variance[panel],
        )
        present = moments.present > 0
        change = moments.mean - mean
        seen = moments.variance + change * change * (windows > 0)
        # One wild window widens the kernel only a little.
        seen = np.where(variance > 0, np.minimum(seen, 25 * variance), seen)
        windows += present
        variance += (seen - variance) * present / np.minimum(np.maximum(windows, 1), _SPREAD_MEMORY)
        mean += change * present / np.minimum(np.maximum(windows, 1), 4)

    def _renew_ruler(self) -> None:
        """Replaces the ruler once a width is wrong by a factor of two, or the groups have changed."""
        rulers = self.units.rulers
        width, old = self._widths(self.units.mean, self.units.variance), rulers[-1]
        wrong = ((width > 2 * old.width) | (2 * width < old.width)).any()
        if wrong or not np.array_equal(old.weights > 0, self._members & (width > 0)):
            self.units.rulers = [rulers[0], new_ruler(old.number + 1, self.units.mean, width, self._groups)]


def _carried_rulers(rulers: list[Ruler], source: Integers) -> list[Ruler]:
    return [Ruler(ruler.number, *(carried(array, source) for array in ruler[1:])) for ruler in rulers]


def _rearrange(tally: Tally, old: list[Column], new: list[Column]) -> None:
    source = sources(old, new)
    before = [*tally.panels, *[no_sums(0)] * len(panels(len(new)))]
    tally.panels = [
        carried_sums(sums, sources(old[panel], new[panel]))
        for panel, sums in zip(panels(len(new)), before, strict=False)
    ]
    nominal_source = sources([c for c in old if c[1]], [c for c in new if c[1]])
    tally.labels = carried(tally.labels, nominal_source, axes=(0,))
    tally.held = carried(tally.held, source, np.nan)
    tally.rulers = _carried_rulers(tally.rulers, source)
