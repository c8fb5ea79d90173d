"""The score: -log10 of how often the key has seen as much evidence as this.

Two tail probabilities go into it. The *joint* one is of RED's surprise together with the columns'
distances from their means; it sees an instance that is odd as a whole. The *conditional* one is of the
worst column given the rest; it sees one faulty sensor among many.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pipeline.anomaly.tails import SCALE, TAIL, standardise, tail_probability
from pipeline.anomaly.watch import ALARMS, MARGINAL, PRESENT, STEP, WORST
from pipeline.compiled import borrowing, kernel
from pipeline.records import MINUTE, Floats

# The coarser layer is the slower to learn a fault, so it counts for more.
COARSER_SHARE = 0.7
MARGINAL_WEIGHT = 0.4
CONDITIONAL_SHARE = 0.02
# After a change of variables, RED needs this many instances to cover them, and its new level as many again.
RESTART = 32.0
FEWEST_ABSENCES = 4.0
MOST_SMOOTHED = 8.0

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
            absences[i, COUNT] = min(absences[i, COUNT] + 1, 100.0)
            absences[i, SURPRISE_LOST] += gap / max(absences[i, COUNT], missing)
    return surprise if known else math.nan


@kernel
def _smooth(calibration: Any, joint: float, step: float, persistence: float) -> float:
    """Averages the joint evidence over fast readings that follow on from each other."""
    span = min(4 * persistence, 1.0) * min(MINUTE / step, MOST_SMOOTHED)
    rate = 1 / min(calibration.since_restart - RESTART, 1000.0)
    bounded = min(max(joint, -5.0), 5.0)
    calibration.jumps += rate * ((bounded - calibration.last) ** 2 - calibration.jumps)
    calibration.spread += rate * (bounded**2 - calibration.spread)
    calibration.last = bounded
    calibration.smoothed += (bounded - calibration.smoothed) / (1 + span)
    return calibration.smoothed + joint - bounded


@borrowing
def score(
    values: Floats,
    surprise: Floats,
    evidence: Floats,
    calibrations: NDArray[Any],
    absences: Floats,
    out: Floats,
) -> None:
    calibration = calibrations[0]
    for row in range(len(values)):
        out[row] = math.nan
        persistence = min(max(1 - calibration.jumps / (2 * calibration.spread + 1e-9), 0.0), 0.95)
        if calibration.since_restart < 2 * RESTART:
            persistence = 0.0
        # Instances that follow on from each other are less evidence of what is usual; a fault is none.
        weight = (
            0.0
            if evidence[row, ALARMS]
            else max((1 - persistence) ** 8, min(evidence[row, STEP] / (10 * MINUTE), 1.0))
        )
        rarity, marginal = 1.0, 0.0
        if evidence[row, PRESENT]:
            worst = standardise(calibration.worst, evidence[row, WORST], weight)
            rarity = 1 / tail_probability(calibration.conditional, worst, weight)
            marginal = standardise(
                calibration.marginal, evidence[row, MARGINAL] / evidence[row, PRESENT], weight
            )

        layers = COARSER_SHARE * surprise[row, 0] + (1 - COARSER_SHARE) * surprise[row, 1]
        if math.isnan(layers):
            continue
        calibration.since_restart += 1
        if calibration.since_restart > RESTART:
            if calibration.surprise.count:
                layers = _completed(layers, values[row], absences, calibration.surprise.centre)
            if not math.isnan(layers):
                joint = standardise(calibration.surprise, layers, weight) + MARGINAL_WEIGHT * marginal
                joint = _smooth(calibration, joint, evidence[row, STEP], persistence)
                if calibration.since_restart > 2 * RESTART:
                    # A weighted harmonic mean of tail probabilities is one too, however they depend.
                    joint_rarity = 1 / tail_probability(calibration.joint, joint, weight)
                    rarity = CONDITIONAL_SHARE * rarity + (1 - CONDITIONAL_SHARE) * joint_rarity
        out[row] = max(math.log10(rarity), 0.0)
