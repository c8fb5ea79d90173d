"""Missing numeric values: integrated out exactly for scoring, and drawn for learning."""

import numpy as np

from pipeline.compiled import inlined
from pipeline.models.red.arithmetic import quick_log, single, toss, unsigned
from pipeline.models.red.arrays import Chains, Scratch
from pipeline.models.red.chains import first_slope


@inlined
def marginalise(chains: Chains, work: Scratch) -> None:
    """Leaves in the residuals and heights only what the variables present account for.

    A variable on which nothing depends simply drops out. Residuals are linear in the missing
    landmarks, so integrating those out is least squares, solved one variable at a time.
    """
    pivots, lever, keep, height = work.pivots, work.lever, work.spare[0], work.log_height
    slots, absent = len(keep), 0
    for j in range(len(chains.mean)):
        residual, precision, missing = work.residual[j], chains.precision[j], np.isnan(work.point[j])
        if missing and j >= chains.landmarks:
            for k in range(slots):
                height[k] -= single(0.5) * quick_log(precision[k])
                residual[k] = 0
            continue
        equation = pivots[absent] if missing else lever
        for a in range(absent):
            slope = chains.slope[first_slope(j, chains.landmarks) + work.absent[a]]
            for k in range(slots):
                equation[a, k] = -slope[k]
        if missing:
            # A missing landmark's own equation becomes its pivot, and so leaves no residual.
            for k in range(slots):
                equation[absent, k], work.pull[absent, k], residual[k] = precision[k], residual[k], 0
            work.absent[absent] = j
            absent += 1
        elif absent:
            for k in range(slots):
                keep[k] = precision[k]
            for a in range(absent - 1, -1, -1):
                rotate(work, a, j)
            for k in range(slots):
                residual[k] *= np.sqrt(keep[k] / precision[k])
    for a in range(absent):
        for k in range(slots):
            height[k] -= single(0.5) * quick_log(pivots[a, a, k])


@inlined
def rotate(work: Scratch, pivot: int, variable: int) -> None:
    """Moves what a variable's equation says about one missing landmark into that landmark's pivot.

    It is a Givens rotation in Gentleman's form. Normal equations would not survive single precision.
    """
    rows, levers, keep, turn = work.pivots[pivot], work.lever, work.spare[0], work.spare[1]
    lever, diagonal, pull, residual = levers[pivot], rows[pivot], work.pull[pivot], work.residual[variable]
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
            levers[b, k] -= lever[k] * rows[b, k]
            rows[b, k] += turn[k] * levers[b, k]


@inlined
def complete(chains: Chains, work: Scratch, slot: int, numbers: int, trust: float, instance: int) -> None:
    """Fills in one slot's offsets and residuals.

    A missing value is put one conditional deviation to either side of its conditional mean. That
    has the right moments, so a variable that is often missing does not come to look constant.
    """
    offset, errors, absent = work.completed, work.errors, 0
    for j in range(len(offset)):
        offset[j], errors[j] = work.offset[j, unsigned(slot)], work.residual[j, unsigned(slot)]
    if numbers == len(offset):
        return
    for j in range(len(offset)):
        expected, row = 0.0, first_slope(j, chains.landmarks)
        for i in range(min(j, chains.landmarks)):
            expected += chains.slope[row + i, slot] * offset[i]
        if np.isnan(work.point[j]):
            side = 1.0 if toss(instance, j) < 0.5 else -1.0
            if j >= chains.landmarks:
                offset[j] = expected + side / np.sqrt(trust * chains.precision[j, slot])
            else:
                offset[j] = (
                    side / np.sqrt(trust * work.pivots[absent, absent, slot]) - work.pull[absent, slot]
                )
                for b in range(absent):
                    offset[j] -= work.pivots[absent, b, slot] * offset[work.absent[b]]
                absent += 1
        errors[j] = offset[j] - expected
