"""What is remembered of each column: a numeric variable, or the indicator of one nominal value."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pipeline.compiled import kernel
from pipeline.records import HOUR

# A column is checked in three ways. CHANGE and LEVEL each have a conditional of their own, with
# and without the recent past; SUDDEN reads CHANGE's residual over three instances.
CHANGE, LEVEL, SUDDEN = 0, 1, 2
CONDITIONALS, CHECKS = 2, 3
SLOTS = 12

# Nothing this large is a measurement. It is scored, and never learned.
ABSURD = 1e30
REACH_IN_DEVIATIONS = 8.0
# After this long unseen, a column's past is stale, and needs as long again to catch up.
STALE = 3.0 * HOUR

# Every field is a float64, so that the table is stored as a plain array. Times are milliseconds.
COLUMN = np.dtype(
    [
        ("count", "f8"),
        ("mean", "f8"),
        ("variance", "f8"),
        ("lowest", "f8"),
        ("highest", "f8"),
        ("jump", "f8"),  # the last distance from the mean that was out of reach
        ("streak", "f8"),  # how many values in a row were
        ("past", "f8"),  # a moving average
        ("calm_past", "f8"),  # the same, when the column last behaved
        ("noise", "f8"),  # variance of CHANGE's residual
        ("coverage", "f8"),  # the share of the panel's memory in which the column was seen
        ("unseen_for", "f8"),
        ("settling_for", "f8"),
        ("value", "f8"),
        ("expected", "f8", (CONDITIONALS,)),
        ("deviation", "f8", (CONDITIONALS,)),
        ("previous", "f8", (2,)),  # CHANGE's last residuals; at the start, the first values
        ("slot_count", "f8"),
        ("slot_sum", "f8", (CONDITIONALS,)),
        ("slots", "f8", (CONDITIONALS, SLOTS)),  # mean residuals, newest first
        ("held", "f8", (CHECKS,)),
        ("peak", "f8", (CHECKS,)),  # of `held`, in this period
        ("periods", "f8"),
        ("peak_mean", "f8", (CHECKS,)),
        ("peak_variance", "f8", (CHECKS,)),
        ("idle_periods", "f8"),  # in a row, with peaks far below their mean
        ("habit", "f8"),  # a residual this large has proved to be usual
        ("limit", "f8", (CHECKS,)),  # zero while there is none
        ("alarmed", "f8"),
        ("alarm_conditional", "f8"),
        ("alarmed_for", "f8"),
        ("alarm_peak", "f8"),
        ("calm_for", "f8"),
        ("strikes", "f8"),  # a fading count of alarms
    ]
)
Columns = NDArray[Any]
Column = Any


@kernel
def resolution(column: Column) -> float:
    """A deviation too small to be more than rounding."""
    return 1e-12 * abs(column.mean) + 1e-30


@kernel
def _start(column: Column, value: float) -> None:
    """Starts from the median of three values, so that no single one sets the scale."""
    if column.count < 2:
        column.previous[int(column.count)] = value
    else:
        first, second = column.previous[0], column.previous[1]
        median = max(min(first, second), min(max(first, second), value))
        column.mean = column.past = column.calm_past = column.lowest = column.highest = median
        column.previous[0] = column.previous[1] = 0.0
    column.count += 1


@kernel
def admit(column: Column, value: float, elapsed: float) -> float:
    """Takes in a value, and returns it drawn within reach of the mean. A missing one gives the mean."""
    if column.count < 3 and not math.isnan(value):
        if abs(value) < ABSURD:
            _start(column, value)
        value = math.nan
    column.value = value
    column.unseen_for += elapsed
    if math.isnan(value):
        return column.mean
    column.settling_for = STALE if column.unseen_for > STALE else max(column.settling_for - elapsed, 0.0)
    column.unseen_for = 0.0
    distance = abs(value - column.mean)
    reach = REACH_IN_DEVIATIONS * math.sqrt(column.variance)
    if distance <= reach:
        column.streak = 0.0
        return value
    if distance >= ABSURD:
        return column.mean
    # What comes again is believed, step by step. A constant has only its last jump to go by.
    reach = reach * (1 + column.streak) if reach > resolution(column) else column.jump
    column.jump, column.streak = distance, min(column.streak + 1, 4.0)
    return column.mean + math.copysign(min(distance, reach), value - column.mean)


@kernel
def learn_spread(column: Column, value: float, forgetting: float) -> None:
    column.count += 1
    rate = max(1 / (column.count - 2), forgetting)
    gap = value - column.mean
    column.mean += rate * gap
    column.variance = (1 - rate) * (column.variance + rate * gap * gap)
    column.noise += max(min(4 * rate, 1.0), forgetting) * (
        (value - column.expected[CHANGE]) ** 2 - column.noise
    )
    column.lowest, column.highest = min(column.lowest, value), max(column.highest, value)
