"""The score: -log10 of how often the key has seen as much evidence as this.

Two tail probabilities go into it. The *joint* one is of RED's surprise together with the columns'
distances from their means; it sees an instance that is odd as a whole. The *conditional* one is of the
worst column given the rest; it sees one faulty sensor among many.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pipeline.anomaly.pace import SLOT
from pipeline.anomaly.tails import SCALE, TAIL, standardise, tail_probability
from pipeline.compiled import borrowing, kernel
from pipeline.records import MINUTE, Floats

# What the panels find out about an instance: the worst conditional and the summed marginal distances, in
# squared deviations; how many columns were measured, and alarmed; the largest excess; the time step.
EVIDENCE = 6
WORST, MARGINAL, PRESENT, ALARMS, EXCESS, STEP = range(EVIDENCE)

# The coarser layer is the slower to learn a fault, so it counts for more.
COARSER_SHARE = 0.7
MARGINAL_WEIGHT = 0.4
# Small, so that the conditional tail decides only when it is far out.
CONDITIONAL_SHARE = 0.02
# After a change of variables, RED needs this many instances to cover them, and its new level as many again.
RESTART = 32.0
FEWEST_ABSENCES, ABSENCE_MEMORY = 4.0, 100.0
# Readings correlated this much are averaged over a minute, or over this many of them if that is less.
PERSISTENT, MOST_SMOOTHED = 0.12, 16.0
LARGEST_SMOOTHED = 5.0
# A home that is left alone has a residual past its limit for about one instance in this many.
RARITY_AT_LIMIT = 200.0

CALIBRATION = np.dtype(
    [
        ("since_restart", "f8"),
        ("surprise", SCALE),
        ("marginal", SCALE),
        ("worst", SCALE),
        ("last", "f8"),
        ("jumps", "f8"),  # the joint evidence's mean change from one instance to the next
        ("spread", "f8"),  # and its mean size
        ("smoothed", "f8"),
        ("joint", TAIL),
        ("conditional", TAIL),
    ]
)
Calibration = Any
# The columns of `absences`, which has a row per variable.
COUNT, SURPRISE_LOST = 0, 1


@borrowing
def _completed(surprise: float, values: Floats, absences: Floats, usual: float) -> float:
    """Adds back what the missing variables usually add to the surprise. NaN until that is known."""
    missing, known = 0, True
    for i in range(len(values)):
        if math.isnan(values[i]):
            missing += 1
            surprise += absences[i, SURPRISE_LOST]
            known &= absences[i, COUNT] >= FEWEST_ABSENCES
    gap = min(max(usual - surprise, -50.0), 50.0)
    for i in range(len(values) if missing else 0):
        if math.isnan(values[i]):
            absences[i, COUNT] = min(absences[i, COUNT] + 1, ABSENCE_MEMORY)
            absences[i, SURPRISE_LOST] += gap / max(absences[i, COUNT], missing)
    return surprise if known else math.nan


@kernel
def _persistence(calibration: Calibration) -> float:
    """The joint evidence's correlation from one instance to the next."""
    if calibration.since_restart < 2 * RESTART:
        return 0.0
    return min(max(1 - calibration.jumps / (2 * calibration.spread + 1e-9), 0.0), 1.0)


@kernel
def _smooth(calibration: Calibration, joint: float, step: float) -> float:
    """Averages the joint evidence over fast readings, if they follow on from each other."""
    span = min(_persistence(calibration) / PERSISTENT, 1.0) * min(MINUTE / step, MOST_SMOOTHED)
    rate = 1 / min(calibration.since_restart - RESTART, 1000.0)
    # A wild instance must not linger in the average.
    bounded = min(max(joint, -LARGEST_SMOOTHED), LARGEST_SMOOTHED)
    calibration.jumps += rate * ((bounded - calibration.last) ** 2 - calibration.jumps)
    calibration.spread += rate * (bounded**2 - calibration.spread)
    calibration.last = bounded
    calibration.smoothed += (bounded - calibration.smoothed) / (1 + span)
    return calibration.smoothed + (joint - bounded) / (1 + span)


@kernel
def _weight(calibration: Calibration, step: float) -> float:
    """Fast readings that follow on from each other say little more than one about what is usual."""
    return max(math.exp(-2 * _persistence(calibration) / PERSISTENT), min(step / SLOT, 1.0))


@borrowing
def score(
    values: Floats,
    surprise: Floats,
    evidence: Floats,
    calibrations: NDArray[Any],
    absences: Floats,
    out: Floats,
) -> None:
    """Fills `out`, with NaN wherever there is no surprise."""
    calibration = calibrations[0]
    for row in range(len(values)):
        step, present = evidence[row, STEP] or SLOT, evidence[row, PRESENT]
        weight = 0.0 if evidence[row, ALARMS] else _weight(calibration, step)
        rarity, marginal, out[row] = 1.0, 0.0, math.nan
        if present:
            worst = standardise(calibration.worst, math.sqrt(evidence[row, WORST]), weight)
            rarity = 1 / tail_probability(calibration.conditional, worst, weight)
            marginal = standardise(calibration.marginal, evidence[row, MARGINAL] / present, weight)

        layers = COARSER_SHARE * surprise[row, 0] + (1 - COARSER_SHARE) * surprise[row, 1]
        if math.isnan(layers):
            continue
        calibration.since_restart += 1
        if calibration.surprise.count:
            layers = _completed(layers, values[row], absences, calibration.surprise.centre)
        if calibration.since_restart > RESTART and not math.isnan(layers):
            joint = standardise(calibration.surprise, layers, weight) + MARGINAL_WEIGHT * marginal
            joint = _smooth(calibration, joint, step)
            if calibration.since_restart > 2 * RESTART:
                # Far enough out, a harmonic mean of tail probabilities is one too, however they depend.
                joint_rarity = 1 / tail_probability(calibration.joint, joint, weight)
                rarity = CONDITIONAL_SHARE * rarity + (1 - CONDITIONAL_SHARE) * joint_rarity
        # A residual that holds is rare even when no single instance of it is.
        held = 1 + RARITY_AT_LIMIT * min(evidence[row, EXCESS], 1e3) ** 6
        out[row] = math.log10(max(rarity, held))
