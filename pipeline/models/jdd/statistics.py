"""Eq. 3 between a period and its key's past, for each variable, under each statistic's kernel.

Every kernel here is an inner product of a few features, so a JDD is the distance between two means
of features. X is the variable, and Y is what the other variables say of it.

| Statistic | Features                                                                                  |
|-----------|-------------------------------------------------------------------------------------------|
| level     | x                                                                                         |
| given     | x less its regression on the other variables                                              |
| drift     | The same, against the two weeks before the last two                                       |
| twin      | x less its regression on one variable that has always moved with it                       |
| jump      | x, between the two stretches of the period, side by side, that differ most                |
| spread    | The distance of x from the period's mean                                                  |
| steps     | The distance of x from the x before                                                       |
| shape     | Fourier features of x, standardised within its period; for a nominal variable, its label  |
| relation  | f(x)·g(y), where f and g are the value, its size or its step: the closest tie that x has  |
"""

import math

import numpy as np
from scipy.special import ndtri

from pipeline.limits import LABELS_PER_VARIABLE
from pipeline.models.jdd.gaps import capped_mean, counted, held, mean, median, steps, trimmed
from pipeline.models.jdd.past import (
    DRIFT,
    FARTHEST,
    GIVEN,
    JUMP,
    LEVEL,
    MONTH,
    NOMINAL_SD,
    OLDER,
    RELATION,
    SHAPE,
    SPREAD,
    STATISTICS,
    STEPS,
    TWIN,
    WEEK,
    Flags,
    Past,
    push,
)
from pipeline.models.jdd.samples import SLOTS, Singles
from pipeline.records import Floats

# One value in this many is left out at either end: what lasts 45 minutes of a day is no shift.
_BRIEF = 32
# The standard deviation holds though one period in five is wild.
_TAME = 0.8
# Neighbours never explain a variable wholly: each is taken to have this much noise of its own.
_RIDGE = 0.5
# Two variables are twins from this correlation on.
_TWINS = 0.97
# The length of each of a jump's two stretches, in slots.
_STRETCH = 12
# Per standard deviation. The highest tells two modes from one.
_FREQUENCIES = np.arange(1, 5, dtype=np.float32)[:, None]
_LABELS = np.arange(LABELS_PER_VARIABLE + 1, dtype=np.float32)[:, None]
# These put each JDD in standard deviations. A normal variable's spread grows by one, or for shape its
# mean moves by one, when its JDD is the inverse of the factor. Two labels lie two apart.
_SPREAD_FACTORS = np.array([[math.sqrt(math.pi / 2)], [math.sqrt(math.pi) / 2]])
_SHAPE_FACTOR = float(np.mean(np.exp(-(_FREQUENCIES**2)) * (2 - 2 * np.cos(_FREQUENCIES)))) ** -0.5
_LABEL_FACTOR = 2.0
# Two variables that were one, and are now independent, differ by this many.
_RELATION_FACTOR = math.sqrt(2)
_FAINT_TIE = 0.35
# Slow variables correlate by chance within a period and their steps do not, so steps win a near tie.
_PREFERENCE = np.array([[0.8, 0.8, 0.8], [0.8, 0.8, 0.8], [0.8, 0.8, 1]], np.float32)[..., None]
# The reference sample is renewed in this many parts, one a period.
_PARTS = 12


class Comparison:
    """One period beside the past. With `only_means`, only the statistics of its level are taken."""

    def __init__(self, past: Past, rows: Singles, only_means: bool) -> None:
        self._past, self._only_means = past, only_means
        self.nominal = np.array([column.nominal for column in past.columns])
        # Statistics by variables, in standard deviations. NaN where there is nothing to compare.
        self.jdds = np.full((len(STATISTICS), rows.shape[1]), np.nan)
        with np.errstate(invalid="ignore", divide="ignore"):
            self._describe(rows)
            self._measure_units()
            self._compare_levels()
            self._compare_twins()
            self._compare_forms(rows)

    def _describe(self, rows: Singles) -> None:
        count, self._usual_habits = counted(rows), median(self._past.habits)
        self.count = count
        # The share of its usual values that each variable has. Under half, it is not compared.
        self.coverage = np.fmin(count / self._usual_habits[2], 1) * (count > 0)
        self.usable = self.coverage >= 0.5
        x = np.where(self.nominal, rows == 0, rows).astype(float)
        x[np.isnan(rows) | ~self.usable] = np.nan
        self._trimmed, low, high = trimmed(x, count // _BRIEF)
        self._x, middle = x.clip(low, high), mean(self._trimmed)
        distances = abs(self._trimmed - middle)
        self._moments = np.array([middle, mean(distances**2)])
        self._habits = np.array([mean(distances), mean(abs(steps(self._x))), np.where(count, count, np.nan)])
        if self._only_means:
            self._moments[1] = self._habits[:] = np.nan

    def _measure_units(self) -> None:
        means, variances = np.concatenate([self._moments[None], self._past.moments]).transpose(1, 0, 2)
        self.centre = median(means[1 : WEEK + 1])
        # Where only means are known, they alone give the spread.
        variances = np.where(counted(variances) > 0, variances, 0)
        variance = capped_mean(variances + (means - median(means)) ** 2, _TAME)
        rounding = 1e-6 * np.fmax(abs(self.centre), 1e-12)
        self.sd = np.where(self.nominal, NOMINAL_SD, np.maximum(np.sqrt(variance), rounding))
        # The period's own standard deviation, in the usual ones.
        self.amplitude = np.sqrt(self._moments[1]) / self.sd

    def _standard(self, x: Floats) -> Floats:
        return ((x - self.centre) / self.sd).clip(-FARTHEST, FARTHEST)

    def _compare_levels(self) -> None:
        past, self._z = self._past, self._standard(self._trimmed)
        self._in_order, self.jdds[LEVEL] = self._standard(self._x), mean(self._z)
        self.since_older = self.jdds[LEVEL] - self._standard(median(past.moments[OLDER:, 0]))
        # The share of the level's change that is left once far values are pulled in.
        self.counted_share = np.fmin(abs(self.jdds[LEVEL] * self.sd / (self._moments[0] - self.centre)), 1)
        self._explains = np.isfinite(self.jdds[LEVEL])
        products = past.products.astype(float)
        np.fill_diagonal(products, np.maximum(products.diagonal(), 1) + _RIDGE)
        self._precision = np.linalg.inv(products)
        self._usual_precision = self._precision.diagonal().copy()
        if (missing := ~self._explains).any():
            through = self._precision[:, missing]
            self._precision -= through @ np.linalg.solve(through[missing], through.T)
        self._regress()

    def _regress(self) -> None:
        """A residual shrinks with the precision that it has lost, so a missing neighbour blames nobody."""
        changes, left = np.array([self.jdds[LEVEL], self.since_older]), self._explains
        known = np.where(np.isnan(changes), 0, changes)
        residuals = known @ self._precision[:, left] / self._usual_precision[left]
        self.jdds[GIVEN : DRIFT + 1, left] = np.where(np.isnan(changes[:, left]), np.nan, residuals)

    def set_aside(self, variable: int) -> None:
        """Takes the others' statistics again without this variable, which has gone wrong."""
        column = self._precision[:, variable].copy()
        self._precision -= np.outer(column, column) / column[variable]
        self._explains[variable] = False
        self._regress()
        self.jdds[RELATION, self._explains & (self.partners == variable)] = np.nan
        self.jdds[TWIN, self._explains & (self.twins == variable)] = np.nan

    def _compare_twins(self) -> None:
        products, each = self._past.products.astype(float), np.arange(len(self.sd))
        squares = np.maximum(products.diagonal(), 1e-3)
        correlations = abs(products) / np.sqrt(np.outer(squares, squares)) * ~self.nominal
        correlations[each, each] = correlations[self.nominal] = 0
        self.twins = correlations.argmax(axis=1)
        self.likeness = np.minimum(correlations[each, self.twins], 1)
        # Slot by slot, so that a gap in either is left out of both.
        z = self._in_order
        residuals = mean(z - z[:, self.twins] * products[each, self.twins] / squares[self.twins])
        self.jdds[TWIN] = np.where((self.likeness > _TWINS) & (not self._only_means), residuals, np.nan)

    def _jump(self) -> Floats:
        sums = np.cumsum(held(self._in_order), axis=0)
        jumps = (sums[2 * _STRETCH :] - 2 * sums[_STRETCH:-_STRETCH] + sums[: -2 * _STRETCH]) / _STRETCH
        rise, fall = jumps.max(axis=0), jumps.min(axis=0)
        return np.where(rise > -fall, rise, fall)

    def _compare_forms(self, rows: Singles) -> None:
        self.jdds[JUMP] = np.nan if self._only_means else self._jump()
        # The share of the values that lie on the side to which the level has moved.
        self.one_sided = mean(np.where(np.isnan(self._z), np.nan, self._z * self.jdds[LEVEL] > 0))
        now = np.array([mean(abs(self._z - self.jdds[LEVEL])), mean(abs(steps(self._in_order)))])
        usual = np.minimum(self._usual_habits[:2] / self.sd, FARTHEST)
        self.jdds[SPREAD : STEPS + 1] = (now - usual) * _SPREAD_FACTORS

        standard = (self._x - self._moments[0]) / (np.sqrt(self._moments[1]) + 1e-3 * self.sd)
        labels = np.where(self.usable, rows, np.nan)
        self._sample = np.where(self.nominal, labels, standard.clip(-FARTHEST, FARTHEST)).astype(np.float32)
        both = np.stack([self._sample, self._past.reference], axis=1)
        self.jdds[SHAPE], self.jdds[RELATION] = self._shape(both), self._relation(both)
        # Steps, and the noise of a sample, depend on how many values it has.
        same_pace = abs(np.log(self._habits[2] / self._usual_habits[2])) < math.log(4 / 3)
        self.jdds[SPREAD:, ~(same_pace & self.usable)] = np.nan

    def _shape(self, both: Singles) -> Floats:
        """`both` is slots by the two samples by variables."""
        jdds, counts = np.empty(len(self.nominal)), counted(both)
        for nominal in set(self.nominal.tolist()):
            chosen = self.nominal == nominal
            # Unlike an index, `compress` keeps a slot's values together, and sums over slots are quick.
            x, n = both.compress(chosen, axis=2)[:, :, None], counts[:, chosen]
            if nominal:
                sums, factor = (x == _LABELS).sum(axis=0), _LABEL_FACTOR
            else:
                # A missing value has phase 0, which adds 1 to each sum of cosines.
                phases = _FREQUENCIES * np.where(np.isnan(x), 0, x)
                waves = [np.cos(phases).sum(axis=0) - (SLOTS - n[:, None]), np.sin(phases).sum(axis=0)]
                sums, factor = np.concatenate(waves, axis=1) / math.sqrt(len(_FREQUENCIES)), _SHAPE_FACTOR
            embeddings = sums / n[:, None]
            # Eq. 3 is biased by each value's kernel with itself.
            bias = ((1 - np.square(embeddings).sum(axis=1)) / n).sum(axis=0)
            squared = np.square(embeddings[0] - embeddings[1]).sum(axis=0) - bias
            jdds[chosen] = factor * np.sqrt(np.maximum(squared, 0))
        return jdds

    def _relation(self, both: Singles) -> Floats:
        """How much is gone of the usual embedding of each variable and its partner."""
        x = np.where(self.nominal & np.isfinite(both), both == 0, both).reshape(SLOTS, -1)
        width, each = len(self.nominal), np.arange(len(self.nominal))
        features = np.stack([x, abs(x), steps(x)], axis=1).reshape(SLOTS, 3, 2, width)
        features[:, 1, :, self.nominal] = 0
        # A step tells nothing across a slot that only this variable missed, or two parts of the reference.
        absent = np.isnan(both)
        missed = held(np.where(absent.all(axis=2, keepdims=True), np.nan, absent).reshape(SLOTS, -1))
        features[1:, 2][missed[:-1].reshape(-1, 2, width) > 0] = features[:: SLOTS // _PARTS, 2] = np.nan
        features -= mean(features)
        present = ~np.isnan(features)
        features[~present] = 0
        features /= np.sqrt(np.square(features).sum(axis=0) + np.float32(0.1))
        usual = features[:, :, 1].reshape(SLOTS, -1)
        pairs = (usual.T @ usual).reshape(3, width, 3, width)
        pairs[:, each, :, each] = 0
        closest = (abs(pairs).transpose(1, 0, 2, 3) * _PREFERENCE).reshape(width, -1).argmax(axis=1)
        own, other, self.partners = np.unravel_index(closest, (3, 3, width))
        # Over the slots in which both have a value, or gaps would look like a looser tie.
        shared = present[:, own, :, each] & present[:, other, :, self.partners]
        f, g = (
            (features[:, i, :, j] * shared).transpose(1, 2, 0).copy()
            for i, j in ((own, each), (other, self.partners))
        )
        lengths = np.square(f).sum(axis=0) * np.square(g).sum(axis=0)
        tie, was = (f * g).sum(axis=0) / np.sqrt(np.maximum(lengths, 0.01))
        self.ties = abs(was)
        lost = _RELATION_FACTOR * np.maximum(abs(was) - np.sign(was) * tie, 0)
        # A faint tie may be chance, and its sign with it.
        lost *= abs(was) > _FAINT_TIE
        return np.where((was == 0) | ~self.usable[self.partners] | (self.partners == each), np.nan, lost)

    def values_before_and_after(self, variable: int, statistic: int) -> tuple[Floats, Floats]:
        """Samples of a gauge: in ordinary periods as far back as the statistic looks, and in this one."""
        periods = slice(OLDER, None) if statistic == DRIFT else slice(WEEK)
        means, variances = self._past.moments[periods, :, variable].T
        form = self._past.reference[:, variable].astype(float)
        form = form if np.isfinite(form).any() else ndtri((np.arange(SLOTS) + 0.5) / SLOTS)
        before, after = (means + np.sqrt(variances) * form[:, None]).ravel(), self._x[:, variable]
        return before[np.isfinite(before)], after[np.isfinite(after)]

    @property
    def summary(self) -> Floats:
        """This period's counterpart of `Past.usual`."""
        return np.vstack([self._moments[0], self._habits[:2]])

    def ending(self, variable: int, end: float) -> float:
        """Its mean over the eighth of a period that ends at this share of one."""
        with np.errstate(invalid="ignore"):
            return float(mean(self._x[np.arange(-SLOTS // 8, 0) + round(end * SLOTS), variable]))

    def learn(self, odd: Flags, period: int, kept_out: Flags | None = None) -> None:
        """Makes this the past's latest period.

        Of an `odd` variable only the JDDs are noted, and of one that is `kept_out`, nothing. However long
        that lasts, such a variable is still compared with its last ordinary weeks.
        """
        past, noted = self._past, np.ones_like(odd) if kept_out is None else ~kept_out
        ordinary = self.usable & noted & ~odd
        push(past.moments, self._moments, noted & ~odd)
        push(past.habits, self._habits, noted & ~odd)
        for ring, latest in ((past.jdds, self.jdds), (past.sds, self.sd), (past.odd, odd)):
            push(ring, latest, noted)
        if self._only_means:
            return
        # Rows must stay whole to keep their relations, so one odd variable holds the whole reference.
        renewed = (np.arange(SLOTS)[:, None] * _PARTS // SLOTS == period % _PARTS) & ~odd.any()
        # One that is kept out may be so for good. It loses its relations, and the others keep theirs.
        np.copyto(past.reference, self._sample, where=ordinary & (renewed | (counted(past.reference) == 0)))
        past.ages += ordinary
        # Scaling rows and columns alike keeps the matrix positive, though each variable has its own rate.
        rate = ordinary / past.ages.clip(1, MONTH)
        z = self._in_order * np.sqrt(rate / np.maximum(counted(self._in_order), 1))
        z[np.isnan(z)] = 0
        past.products[:] = past.products * np.sqrt(np.outer(1 - rate, 1 - rate)) + z.T @ z
