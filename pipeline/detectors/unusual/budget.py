"""A key's budget of incidents, however many variables it has, as a threshold on the model's log-odds."""

import math

from pipeline.compiled import inlined
from pipeline.variables.robust_statistics import STEPS_A_DAY
from pipeline.variables.table import Record

# The forest's own threshold is for this budget, and for homes of up to this many watched variables.
DEFAULT_BUDGET, USUAL_WIDTH = 0.5, 30
# Incidents count against the budget for about this long.
SPENDING_DAYS, LEAST_DUE = 5, 1.5
# A level of `sensitivity` makes a variable's incidents this many times as frequent.
SENSITIVITY = 5.0
# Twice the ratio is this power of two rarer, which is about how rarity grows with the size of a change.
RATIO_POWER = 2.5
# A change of more than this many usual peaks is an error code, and no stranger for its size.
LARGEST_DEPARTURE = 100.0


@inlined
def spend(spent: float, steps: int, opened: bool) -> float:
    return spent * (1 - steps / (SPENDING_DAYS * STEPS_A_DAY)) + opened


@inlined
def key_threshold(policy: Record) -> float:
    """It rises once the key has lately had far more than its due, as false alarms come in clusters."""
    overspent = max(policy.spent / max(2 * policy.incidents_per_week * SPENDING_DAYS / 7, LEAST_DUE), 1.0)
    rarer = DEFAULT_BUDGET / policy.incidents_per_week * overspent * max(policy.watched / USUAL_WIDTH, 1.0)
    return policy.base + policy.slope * math.log(rarer)


@inlined
def variable_threshold(policy: Record, sensitivity: float, spent: float) -> float:
    """A variable shares its part of the budget with its recent alarms, so a restless one deafens no other."""
    return policy.threshold + policy.slope * (math.log1p(spent) - sensitivity * math.log(SENSITIVITY))


@inlined
def ratio_of(excess: float, slope: float) -> float:
    """Log-odds over the threshold, as a ratio of which 1 alerts."""
    return math.exp(min(excess / (RATIO_POWER * slope), 10.0))


def score_of(ratio: float, departure: float, incidents_per_week: float) -> float:
    """About -log10 of the share of steps in which such a departure begins.

    To the trees all vast changes are alike, so the change over its usual peak counts too.
    """
    rarity = 7 * STEPS_A_DAY / incidents_per_week * max(ratio, 1.0) ** RATIO_POWER
    return math.log10(rarity * min(max(abs(departure), 1.0), LARGEST_DEPARTURE))
