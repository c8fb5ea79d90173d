"""Each column given the others, the time of day and the recent past, under one joint Gaussian.

A panel of n columns has the features: n values, then the clock's terms, then n recent pasts.
LEVEL leaves the pasts out. `moments` is the lower triangle of the features' second moments, by rows.
"""

import math

import numpy as np
from numpy.typing import NDArray

from pipeline.anomaly.columns import Columns, resolution
from pipeline.compiled import inlined, kernel
from pipeline.records import DAY, Floats

Flags = NDArray[np.bool_]

# A constant, and the sines and cosines of the day's first two harmonics.
CLOCK_TERMS = 5
RIDGE = 1e-3
YOUNG_RIDGE = 1.0
CLOCK_RIDGE = 0.01
# A column this many deviations off is not used to predict the others.
SUSPECT = 1.0


@inlined
def set_clock_terms(features: Floats, first: int, local: int) -> None:
    angle = local % DAY * (math.tau / DAY)
    sine, cosine = math.sin(angle), math.cos(angle)
    features[first + 1], features[first + 2] = sine, cosine
    features[first + 3], features[first + 4] = 2 * sine * cosine, cosine * cosine - sine * sine


@inlined
def learn_moments(moments: Floats, features: Floats, rate: float) -> None:
    start = np.uint64(0)  # unsigned indices need no check for wrapping, so the loop vectorises
    for i in range(len(features)):
        scaled = rate * features[i]
        for j in range(np.uint64(i + 1)):
            moments[start + j] = (1 - rate) * moments[start + j] + scaled * features[j]
        start += np.uint64(i + 1)


@kernel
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
        floor = resolution(column) ** 2 + 1e-6 * column.variance
        # Where a column was missing, its expected value was learned, which has no noise.
        matrix[i, i] += (1 - column.coverage) * column.noise + floor
        matrix[past, past] += floor
    for i in range(width, len(level)):
        matrix[i, i] += CLOCK_RIDGE
    for pivot in range(size):
        _sweep(matrix, pivot)
        if pivot + 1 in (len(level), size):
            precision = change if pivot + 1 == size else level
            for i in range(pivot + 1):
                for j in range(width):
                    precision[i, j] = matrix[i, j]


@kernel
def _marginalise(work: Floats, hidden: int) -> None:
    """Takes a column out of every other's conditional. Its own row stays, given those that are left."""
    width = work.shape[1]
    scale = 1 / work[hidden, hidden]
    for i in range(width):
        if i != hidden:
            factor = work[i, hidden] * scale
            for j in range(width):
                work[i, j] -= factor * work[hidden, j]
            work[width, i] -= factor * work[width, hidden]


@inlined
def condition(
    precision: Floats,
    features: Floats,
    columns: Columns,
    check: int,
    hidden: Flags,
    used: Flags,
    work: Floats,
) -> None:
    """Conditions each column on those that are neither hidden nor suspect.

    With n columns, `work` has n + 2 rows. Row n + 1 gets each column's precision, and row n its
    residual times that precision. `used` and the other rows are scratch.
    """
    width = len(hidden)
    for i in range(width):
        work[width, i], work[width + 1, i], used[i] = 0.0, precision[i, i], True
    for j in range(len(precision)):
        feature = features[j]
        for i in range(width):
            work[width, i] += precision[j, i] * feature
    for turn in range(width):
        worst, distance, trouble = -1, -1.0, False
        for i in range(width):
            if used[i]:
                residual = abs(work[width, i] / work[width + 1, i])
                trouble |= hidden[i] or residual > SUSPECT * columns[i].limit[check] > 0
                squared = math.inf if hidden[i] else residual * abs(work[width, i])
                if squared > distance:
                    worst, distance = i, squared
        if not trouble:
            break
        if turn == 0:
            for i in range(width):
                for j in range(width):
                    work[i, j] = precision[i, j]
        _marginalise(work, worst)
        used[worst] = False
        for i in range(width):
            work[width + 1, i] = work[i, i]
