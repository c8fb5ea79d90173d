"""Linear chains: Mahalanobis distances, and learning by rank-one steps."""

import numpy as np

from pipeline.compiled import inlined
from pipeline.models.red.arithmetic import single, unsigned
from pipeline.models.red.arrays import Chains, Floats, Scratch

# Squared distances stop here, inside single precision.
FARTHEST = single(1e30)
# And precisions stop here.
VAGUEST = 1e-25


@inlined
def first_slope(variable: int, landmarks: int) -> int:
    """The row of `Chains.slope` at which a variable's slopes begin."""
    before = min(variable, landmarks)
    return before * (before - 1) // 2 + (variable - before) * landmarks


@inlined
def start_heights(chains: Chains, work: Scratch) -> None:
    """Each slot's log-density at its mean, before any variable is integrated out."""
    for k in range(len(chains.log_height)):
        work.log_height[k] = chains.log_height[k]


@inlined
def find_residuals(chains: Chains, work: Scratch) -> None:
    """What each slot's chain leaves unexplained of each variable. A missing one counts as its mean."""
    mean, slope, offset, residual = chains.mean, chains.slope, work.offset, work.residual
    slots = mean.shape[1]
    for j in range(len(mean)):
        value = work.point[j]
        if np.isnan(value):
            for k in range(slots):
                offset[j, k] = residual[j, k] = 0
        else:
            for k in range(slots):
                offset[j, k] = residual[j, k] = value - mean[j, k]
        parents, row = min(j, chains.landmarks), first_slope(j, chains.landmarks)
        # Three parents at a time, which saves two thirds of the stores.
        for third in range(parents // 3):
            i = 3 * third
            a, b, c = slope[row + i], slope[row + i + 1], slope[row + i + 2]
            x, y, z = offset[i], offset[i + 1], offset[i + 2]
            for k in range(slots):
                residual[j, k] -= a[k] * x[k] + b[k] * y[k] + c[k] * z[k]
        i = parents - parents % 3
        if parents % 3 == 2:
            a, b, x, y = slope[row + i], slope[row + i + 1], offset[i], offset[i + 1]
            for k in range(slots):
                residual[j, k] = residual[j, k] - a[k] * x[k] - b[k] * y[k]
        elif parents % 3 == 1:
            a, x = slope[row + i], offset[i]
            for k in range(slots):
                residual[j, k] -= a[k] * x[k]


@inlined
def mahalanobis(chains: Chains, work: Scratch) -> None:
    """Each slot's squared distance, from the residuals."""
    distance = work.distance
    for k in range(len(distance)):
        distance[k] = 0
    for j in range(len(chains.precision)):
        residual, precision = work.residual[j], chains.precision[j]
        for k in range(len(distance)):
            distance[k] += residual[k] * residual[k] * precision[k]
    for k in range(len(distance)):
        distance[k] = distance[k] if distance[k] < FARTHEST else FARTHEST


@inlined
def learn_chain(
    chains: Chains, work: Scratch, resolution: Floats, slot: int, landmarks: int, step: float, trust: float
) -> None:
    """Moves a chain toward the completed instance, as if its covariance took a rank-one step.

    This is recursive least squares for every variable at once, in Bierman's factored form.
    """
    slope, gain = chains.slope[:, slot], work.gain
    mean, precisions = chains.mean[:, slot], chains.precision[:, slot]
    pace = min(step * trust, 0.5)
    sharpening = 1 / (1 - step)
    strength = pace * (1 - pace) * sharpening
    log_height, product = 0.0, 1.0
    for j in range(len(mean)):
        error, precision = work.errors[j], np.float64(precisions[j])
        row, weighted, move = first_slope(j, chains.landmarks), error * precision, strength * error
        for i in range(min(j, landmarks)):
            old = slope[unsigned(row + i)]
            slope[unsigned(row + i)] = old + move * gain[i]
            if j < landmarks:
                gain[i] -= old * weighted
        growth = 1 / (1 + move * weighted)
        if j < landmarks:
            gain[j] = weighted
            strength *= growth
        sharpened = min(max(precision * growth * sharpening, VAGUEST), 12 / resolution[j] ** 2)
        precisions[j] = sharpened
        mean[j] += pace * work.completed[j]
        product *= sharpened
        if not 1e-200 < product < 1e200:
            log_height, product = log_height + np.log(product), 1.0
    chains.log_height[slot] = 0.5 * (log_height + np.log(product))
