"""Each column given the others, the time of day and the recent past, under one joint Gaussian.

A panel of n columns has the features: n values, then the clock's terms, then n recent pasts.
LEVEL leaves the pasts out. `moments` is the lower triangle of the features' second moments, by rows.
"""

import math

import numpy as np

from pipeline.anomaly.columns import CHANGE, REACH_IN_DEVIATIONS, SUDDEN, Columns, is_trusted, resolution
from pipeline.compiled import borrowing, kernel
from pipeline.records import DAY, Floats

# A constant, and the sines and cosines of the day's first two harmonics.
CLOCK_TERMS = 5
# Shares of each variance that are added to it; the second fades as instances come.
RIDGE, YOUNG_RIDGE = 1e-3, 1.0
# Keeps the others from leaning on a column that the panel has hardly seen.
NEWCOMER_RIDGE = 0.03
# And on one whose new habit dwarfs all that it did before.
HABIT_RIDGE = 1e-3
# Keeps the time of day from standing in for a trend while only a part of a day has been seen.
CLOCK_RIDGE = 0.01
# A limit is for a held residual, so mere noise may pass it for an instance.
SUSPECT_DEVIATIONS = 3.0


@borrowing
def set_clock_terms(features: Floats, first: int, local: int) -> None:
    angle = local % DAY * (math.tau / DAY)
    sine, cosine = math.sin(angle), math.cos(angle)
    features[first + 1], features[first + 2] = sine, cosine
    features[first + 3], features[first + 4] = 2 * sine * cosine, cosine * cosine - sine * sine


@borrowing
def learn_moments(moments: Floats, features: Floats, rate: float) -> None:
    start = np.uint64(0)  # unsigned indices need no check for wrapping, so the loop vectorises
    for i in range(len(features)):
        scaled = rate * features[i]
        for j in range(np.uint64(i + 1)):
            moments[start + j] = (1 - rate) * moments[start + j] + scaled * features[j]
        start += np.uint64(i + 1)


@borrowing
def _sweep(matrix: Floats, pivot: int) -> None:
    """Goodnight's sweep. Once a set of pivots is swept, their block holds its own inverse."""
    scale = 1 / matrix[pivot, pivot]
    matrix[pivot, pivot] = 1.0
    for j in range(len(matrix)):
        matrix[pivot, j] *= scale
    for i in range(len(matrix)):
        if i != pivot:
            factor, matrix[i, pivot] = matrix[i, pivot], 0.0
            for j in range(len(matrix)):
                matrix[i, j] -= factor * matrix[pivot, j]


@kernel
def fit(moments: Floats, columns: Columns, instances: float, change: Floats, level: Floats) -> None:
    """Fills `change` and `level` with the values' columns of each conditional's precision matrix."""
    width, size = len(columns), len(change)
    matrix = np.empty((size, size))
    for i in range(size):
        for j in range(i + 1):
            matrix[i, j] = matrix[j, i] = moments[i * (i + 1) // 2 + j]
        matrix[i, i] *= 1 + RIDGE + YOUNG_RIDGE / (1 + instances)
    for i in range(width):
        column, past = columns[i], len(level) + i
        column.fitted_reach = REACH_IN_DEVIATIONS * math.sqrt(column.variance)
        floor = resolution(column) ** 2 + 1e-6 * column.variance + HABIT_RIDGE * column.habit**2
        # Where a column was missing, its expected value was learned, which has no noise.
        matrix[i, i] += (1 - column.coverage) * column.noise + floor
        matrix[past, past] += (1 - column.coverage) * NEWCOMER_RIDGE * column.variance + floor
    for i in range(width, len(level)):
        matrix[i, i] += CLOCK_RIDGE
    for pivot in range(size):
        _sweep(matrix, pivot)
        if pivot + 1 in (len(level), size):
            precision = change if pivot + 1 == size else level
            for i in range(pivot + 1):
                for j in range(width):
                    precision[i, j] = matrix[i, j]
    for i in range(width):
        columns[i].past_weight = min(max(-change[len(level) + i, i] / change[i, i], 0.0), 1.0)


@borrowing
def is_settled(columns: Columns) -> bool:
    """False while a column may be on its way to an alarm: a fit now would explain the fault away."""
    for i in range(len(columns)):
        column = columns[i]
        if (
            is_trusted(column)
            and column.held[SUDDEN] > column.limit[CHANGE] > 0
            and column.held[SUDDEN] ** 2 > SUSPECT_DEVIATIONS**2 * column.uncertainty[CHANGE]
        ):
            return False
    return True


@borrowing
def _weigh(precision: Floats, features: Floats, out: Floats) -> None:
    """`features` times `precision`, in a fixed order. Taking four at a time saves stores."""
    for i in range(len(out)):
        out[i] = 0.0
    whole = len(precision) - len(precision) % 4
    for block in range(whole // 4):
        j = 4 * block
        a, b, c, d = features[j], features[j + 1], features[j + 2], features[j + 3]
        for i in range(len(out)):
            pair = a * precision[j, i] + b * precision[j + 1, i]
            out[i] += pair + (c * precision[j + 2, i] + d * precision[j + 3, i])
    for j in range(whole, len(precision)):
        for i in range(len(out)):
            out[i] += features[j] * precision[j, i]


@borrowing
def _marginalise(matrix: Floats, weighed: Floats, diagonal: Floats, used: Floats, out: int) -> None:
    """Takes a column out of every other's conditional. Its own row stays, given those that are left."""
    for i in range(len(weighed)):
        if i != out:
            factor = matrix[i, out] / diagonal[out]
            # Elimination leaves the diagonal of a row that is already out; its variance must grow too.
            scale = 1.0 if used[i] else 1 / (1 + factor * matrix[i, out] / diagonal[i])
            for j in range(len(weighed)):
                matrix[i, j] = scale * (matrix[i, j] - factor * matrix[out, j])
            weighed[i] = scale * (weighed[i] - factor * weighed[out])
            diagonal[i] = matrix[i, i]


@borrowing
def _suspect(columns: Columns, conditional: int, weighed: Floats, diagonal: Floats, used: Floats) -> int:
    """A column that should not be used to predict the others, or -1.

    One faulty sensor puts its relatives out too. When any is past its limit, the likeliest culprit
    is the one that is out by the most deviations.
    """
    past_limit = False
    for i in range(len(columns)):
        if used[i]:
            if not is_trusted(columns[i]):
                return i
            if abs(weighed[i]) > columns[i].limit[conditional] * diagonal[i] > 0:
                past_limit |= weighed[i] ** 2 > SUSPECT_DEVIATIONS**2 * diagonal[i]
    worst, largest = -1, 0.0
    for i in range(len(columns) if past_limit else 0):
        squared = weighed[i] / diagonal[i] * weighed[i]
        if used[i] and squared > largest:
            worst, largest = i, squared
    return worst


@borrowing
def condition(precision: Floats, features: Floats, columns: Columns, conditional: int, work: Floats) -> None:
    """Sets each column's expected value, given the columns that are not suspect.

    `work` is scratch: three more rows than there are columns.
    """
    width = len(columns)
    weighed, diagonal, used = work[width], work[width + 1], work[width + 2]
    _weigh(precision, features, weighed)
    for i in range(width):
        diagonal[i], used[i] = precision[i, i], 1.0
    for turn in range(width):
        out = _suspect(columns, conditional, weighed, diagonal, used)
        if out < 0:
            break
        for i in range(width if turn == 0 else 0):
            for j in range(width):
                work[i, j] = precision[i, j]
        _marginalise(work, weighed, diagonal, used, out)
        used[out] = 0.0
    for i in range(width):
        column, variance = columns[i], 1 / diagonal[i]
        column.uncertainty[conditional] = variance
        # A linear model may expect less than no power, or more than saturated air.
        lowest, highest = min(column.lowest, column.tame), max(column.highest, column.tame)
        expected = column.mean + features[i] - weighed[i] * variance
        column.expected[conditional] = min(max(expected, lowest), highest)
        column.residual[conditional] = column.value - column.expected[conditional]
        if diagonal[i] != precision[i, i]:
            # With fewer columns to go by, a residual is larger without being more unusual.
            column.residual[conditional] *= math.sqrt(diagonal[i] / precision[i, i])
