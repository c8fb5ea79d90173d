"""Linear chains: Mahalanobis distances, exact marginals, and learning by rank-one steps."""

import numpy as np

from pipeline.compiled import borrowing
from pipeline.red.arithmetic import quick_log, single, toss
from pipeline.red.arrays import Chains, Floats, Scratch

# Squared distances stop here, inside single precision.
FARTHEST = single(1e30)


@borrowing
def first_slope(variable: int, landmarks: int) -> int:
    """The row of `Chains.slope` at which a variable's slopes begin."""
    before = min(variable, landmarks)
    return before * (before - 1) // 2 + (variable - before) * landmarks


@borrowing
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
        for i in range(parents - parents % 3, parents):
            a, x = slope[row + i], offset[i]
            for k in range(slots):
                residual[j, k] -= a[k] * x[k]


@borrowing
def mahalanobis(chains: Chains, work: Scratch) -> int:
    """Each slot's squared distance and height over the variables present. Counts the missing landmarks."""
    precision, residual, distance, height = chains.precision, work.residual, work.distance, work.log_height
    slots, absent = len(distance), 0
    find_residuals(chains, work)
    for j in range(chains.landmarks):
        if np.isnan(work.point[j]):
            work.absent[absent] = j
            absent += 1
    for k in range(slots):
        distance[k] = 0
        height[k] = chains.log_height[k]
    if absent:
        marginalise(chains, work, absent)
    for j in range(len(precision)):
        if j >= chains.landmarks and np.isnan(work.point[j]):
            for k in range(slots):
                height[k] -= single(0.5) * quick_log(precision[j, k])
        else:
            for k in range(slots):
                distance[k] += residual[j, k] * residual[j, k] * precision[j, k]
    for k in range(slots):
        distance[k] = distance[k] if distance[k] < FARTHEST else FARTHEST
    return absent


@borrowing
def marginalise(chains: Chains, work: Scratch, absent: int) -> None:
    """Integrates the missing landmarks out.

    Residuals are linear in them, so this is least squares. Givens rotations without square roots
    (Gentleman's) take in one variable at a time; normal equations would not survive single precision.
    They leave in `residual` the part that no choice of the missing values explains.
    """
    normal, pull, row, keep = work.normal, work.pull, work.lever, work.product
    slots, known = len(keep), 0
    for j in range(work.absent[0], len(chains.mean)):
        missing = np.isnan(work.point[j])
        if missing and j >= chains.landmarks:
            continue
        first, residual = first_slope(j, chains.landmarks), work.residual[j]
        for a in range(known):
            slope = chains.slope[first + work.absent[a]]
            for k in range(slots):
                row[a, k] = -slope[k]
        if missing:
            # Its own equation starts a new pivot, and so leaves no residual.
            for a in range(known):
                for k in range(slots):
                    normal[known, a, k] = row[a, k]
            for k in range(slots):
                normal[known, known, k] = chains.precision[j, k]
                pull[known, k] = residual[k]
                residual[k] = 0
            known += 1
            continue
        for k in range(slots):
            keep[k] = chains.precision[j, k]
        for a in range(known - 1, -1, -1):
            rotate(work, a, j)
        for k in range(slots):
            residual[k] *= np.sqrt(keep[k] / chains.precision[j, k])
    for a in range(absent):
        for k in range(slots):
            work.log_height[k] -= single(0.5) * quick_log(normal[a, a, k])


@borrowing
def rotate(work: Scratch, pivot: int, variable: int) -> None:
    """Moves what a variable's equation says about one missing landmark into that landmark's pivot."""
    rows, row, keep, turn = work.normal[pivot], work.lever, work.product, work.claim
    lever, diagonal, pull, residual = row[pivot], rows[pivot], work.pull[pivot], work.residual[variable]
    for k in range(len(keep)):
        grown = diagonal[k] + keep[k] * lever[k] * lever[k]
        turn[k] = keep[k] * lever[k] / grown
        keep[k] *= diagonal[k] / grown
        diagonal[k] = grown
    for k in range(len(keep)):
        residual[k] -= lever[k] * pull[k]
        pull[k] += turn[k] * residual[k]
    for b in range(pivot):
        for k in range(len(keep)):
            row[b, k] -= lever[k] * rows[b, k]
            rows[b, k] += turn[k] * row[b, k]


@borrowing
def complete(chains: Chains, work: Scratch, slot: int, spread: float, instance: int) -> None:
    """Fills a slot's offsets and residuals in, drawing what is missing from its conditional density."""
    offset, errors, absent = work.completed, work.errors, 0
    for j in range(len(offset)):
        offset[j] = work.offset[j, slot]
        if not np.isnan(work.point[j]):
            continue
        noise = spread if toss(instance, j) < 0.5 else -spread
        if j >= chains.landmarks:
            errors[j] = noise / np.sqrt(chains.precision[j, slot])
            continue
        offset[j] = noise / np.sqrt(work.normal[absent, absent, slot]) - work.pull[absent, slot]
        for b in range(absent):
            offset[j] -= work.normal[absent, b, slot] * offset[work.absent[b]]
        absent += 1
    for j in range(len(offset)):
        expected, row = 0.0, first_slope(j, chains.landmarks)
        for i in range(min(j, chains.landmarks)):
            expected += chains.slope[row + i, slot] * offset[i]
        if j >= chains.landmarks and np.isnan(work.point[j]):
            offset[j] = expected + errors[j]
        else:
            errors[j] = offset[j] - expected


@borrowing
def learn_chain(
    chains: Chains, work: Scratch, resolution: Floats, slot: int, landmarks: int, step: float, trust: float
) -> None:
    """Moves a chain toward the completed instance, as if its covariance took a rank-one step.

    This is recursive least squares for every variable at once, in Bierman's factored form.
    """
    slope, gain = chains.slope, work.gain
    pace = min(step * trust, 0.5)
    strength = pace * (1 - pace) / (1 - step)
    log_height, product = 0.0, 1.0
    for j in range(len(chains.mean)):
        error, precision = work.errors[j], np.float64(chains.precision[j, slot])
        row, weighted, move = first_slope(j, chains.landmarks), error * precision, strength * error
        for i in range(min(j, landmarks)):
            old = slope[row + i, slot]
            slope[row + i, slot] = old + move * gain[i]
            if j < landmarks:
                gain[i] -= old * weighted
        growth = 1 / (1 + move * weighted)
        if j < landmarks:
            gain[j] = weighted
            strength *= growth
        precision = min(precision * growth / (1 - step), 12 / resolution[j] ** 2)
        chains.precision[j, slot] = precision
        chains.mean[j, slot] += pace * work.completed[j]
        product *= precision
        if not 1e-200 < product < 1e200:
            log_height, product = log_height + np.log(product), 1.0
    chains.log_height[slot] = 0.5 * (log_height + np.log(product))
