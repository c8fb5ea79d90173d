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
# Values are cut to this, so that their squares stay finite.
LARGEST = 1e100
REACH_IN_DEVIATIONS, LONGEST_STREAK = 8.0, 4.0
FEWEST_VALUES = 32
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
        ("fitted_reach", "f8"),  # how far from the mean the last fit can be trusted
        ("jump", "f8"),  # the last distance from the mean that was out of reach
        ("streak", "f8"),  # how many values in a row were
        ("past", "f8"),  # a moving average
        ("past_weight", "f8"),  # in the expected value
        ("absorbed", "f8"),  # what it has taken in of the residuals since the column was last calm
        ("calm_offset", "f8"),  # and LEVEL's residual then
        ("noise", "f8"),  # variance of CHANGE's residual
        ("coverage", "f8"),  # the share of the panel's memory in which the column was seen
        ("unseen_for", "f8"),
        ("settling_for", "f8"),
        ("value", "f8"),
        ("tame", "f8"),
        ("expected", "f8", (CONDITIONALS,)),
        ("uncertainty", "f8", (CONDITIONALS,)),  # the variance around `expected`
        ("residual", "f8", (CONDITIONALS,)),
        ("previous", "f8", (2,)),  # CHANGE's last residuals; at the start, the first values
        ("slot_count", "f8"),
        ("slot_sum", "f8", (CONDITIONALS,)),
        ("slots", "f8", (CONDITIONALS, SLOTS)),  # mean residuals, newest first
        ("held", "f8", (CHECKS,)),
        ("peak", "f8", (CHECKS,)),  # of `held`, in this period
        ("periods", "f8"),
        ("first_peak", "f8"),
        ("peak_mean", "f8", (CHECKS,)),
        ("peak_variance", "f8", (CHECKS,)),
        ("idle_periods", "f8"),  # in which all values have stayed within the next two
        ("idle_lowest", "f8"),
        ("idle_highest", "f8"),
        ("habit", "f8"),  # a residual this large has proved to be usual
        ("limit", "f8", (CHECKS,)),  # zero while there is none
        ("alarmed", "f8"),
        ("alarm_conditional", "f8"),
        ("alarmed_for", "f8"),
        ("alarm_peak", "f8"),
        ("calm_for", "f8"),
        ("strikes", "f8"),  # a fading count of alarms, signed by their side; a change of side halves it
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
        column.mean = column.past = column.lowest = column.highest = median
        column.previous[0] = column.previous[1] = 0.0
    column.count += 1


@kernel
def _tame(column: Column, value: float) -> float:
    """A value drawn within reach of the mean, so that a wild one cannot ruin a variance."""
    distance = abs(value - column.mean)
    if distance * distance <= REACH_IN_DEVIATIONS**2 * column.variance:
        column.streak = 0.0
        return value
    if distance >= ABSURD:
        return column.mean
    # What comes again is believed, step by step. A constant has only its last jump to go by.
    reach = REACH_IN_DEVIATIONS * math.sqrt(column.variance)
    reach = reach * (1 + column.streak) if reach > resolution(column) else column.jump
    column.jump, column.streak = distance, min(column.streak + 1, LONGEST_STREAK)
    return column.mean + math.copysign(min(distance, reach), value - column.mean)


@kernel
def admit(column: Column, value: float, wait: float) -> None:
    """Takes in an instance's value, which is NaN if it is missing."""
    column.unseen_for += wait
    if column.count < 3 and abs(value) < ABSURD:
        _start(column, value)
    elif column.count >= 3 and not math.isnan(value):
        column.value = min(max(value, -LARGEST), LARGEST)
        column.tame = _tame(column, column.value)
        column.settling_for = STALE if column.unseen_for > STALE else max(column.settling_for - wait, 0.0)
        column.unseen_for = 0.0
        return
    column.value, column.tame = math.nan, column.mean


@kernel
def is_measured(column: Column) -> bool:
    return column.count >= FEWEST_VALUES and not math.isnan(column.value)


@kernel
def is_trusted(column: Column) -> bool:
    """Whether the column may help to predict the others."""
    return is_measured(column) and not column.alarmed and not column.settling_for
