"""How far a column strays and for how long, and the limits that its own history sets on that.

A residual is *held* at the size that it kept, on one side, throughout a check's span. A shower or a
kettle passes, and a fault stays. Limits come from each day's largest held residual, which makes them
honest however the readings within a day depend on each other.
"""

import math

from pipeline.anomaly.columns import (
    CHANGE,
    CHECKS,
    CONDITIONALS,
    LEVEL,
    SLOTS,
    SUDDEN,
    Column,
    Columns,
    resolution,
)
from pipeline.compiled import borrowing, kernel
from pipeline.records import DAY

CHANGE_SLOTS = 6
MEMORY_IN_PERIODS = 28
# Until a column's own peaks say otherwise, they vary by this share of their mean.
USUAL_VARIATION = 0.45
USUAL_VARIATION_WEIGHT = 12.0
HEAVY_VARIATION = 0.52
YOUTH = 30.0
# By check. CHANGE does the fine work; the other two are for gross faults that are slow or quick.
MARGINS = (1.0, 1.6, 2.0)
# By check, in the column's own deviations: however surprising, less than this is not worth an alert.
SMALLEST_EFFECTS = (0.8, 2.0, 4.0)
# An appliance may rest for days. A column must stay constant this long for a move to be news.
CONSTANT_PERIODS = 7
# What a column learned in wilder times would blind it for months, so it starts afresh after this.
IDLE_SHARE, IDLE_PERIODS = 0.1, 21
HABIT_FADING = 0.98
STRIKE_FADING = 0.95


@kernel
def hold_instance(column: Column, change: float, level: float) -> None:
    first, second = column.previous[0], column.previous[1]
    column.held[SUDDEN] = max(min(change, first, second), -max(change, first, second), 0.0)
    column.previous[0], column.previous[1] = change, first
    column.slot_count += 1
    column.slot_sum[CHANGE] += change
    column.slot_sum[LEVEL] += level


@kernel
def hold_slot(column: Column, copies: int) -> None:
    """Ends a slot. It counts as `copies` slots where readings are sparse."""
    if column.slot_count == 0:
        return
    for check in range(CONDITIONALS):
        lowest = highest = mean = column.slot_sum[check] / column.slot_count
        for slot in range((CHANGE_SLOTS if check == CHANGE else SLOTS) - 1, -1, -1):
            residual = column.slots[check, slot - copies] if slot >= copies else mean
            column.slots[check, slot] = residual
            lowest, highest = min(lowest, residual), max(highest, residual)
        column.held[check] = max(lowest, -highest, 0.0)
        column.slot_sum[check] = 0.0
    column.slot_count = 0.0


@kernel
def is_constant(column: Column) -> bool:
    return column.highest - column.lowest <= 1e4 * resolution(column)


@borrowing
def _tail_weight(columns: Columns, check: int) -> float:
    """How much more than usual the panel's peaks vary. One column alone has too few to tell."""
    total, count = 0.0, 0
    for i in range(len(columns)):
        column = columns[i]
        if column.periods >= 2 and not is_constant(column):
            total += min(math.sqrt(column.peak_variance[check]) / column.peak_mean[check], 2.0)
            count += 1
    return max(total / max(count, 1) / HEAVY_VARIATION, 1.0)


@borrowing
def set_limits(columns: Columns, rarity: float, learn_for: float) -> None:
    """Sets each limit `rarity` deviations above the mean peak, or more where history is short or erratic."""
    for check in range(CHECKS):
        reach = rarity * _tail_weight(columns, check)
        for i in range(len(columns)):
            column = columns[i]
            if column.periods < max(CONSTANT_PERIODS if is_constant(column) else 2, learn_for / DAY):
                column.limit[check] = 0.0
                continue
            periods, mean = min(column.periods, MEMORY_IN_PERIODS), column.peak_mean[check]
            trust = periods / (periods + USUAL_VARIATION_WEIGHT)
            variance = trust * column.peak_variance[check] + (1 - trust) * (USUAL_VARIATION * mean) ** 2
            limit = mean + reach * math.sqrt(variance) * (1 + YOUTH / column.periods**2)
            smallest = max(SMALLEST_EFFECTS[check] * math.sqrt(column.variance), 1e3 * resolution(column))
            column.limit[check] = max(MARGINS[check] * limit, smallest, column.habit)


@kernel
def learn_peaks(column: Column) -> None:
    """Ends a period. One in which the column was alarmed or missing throughout teaches nothing."""
    column.habit *= HABIT_FADING
    column.strikes *= STRIKE_FADING
    if column.peak[SUDDEN] == 0:
        return
    column.periods += 1
    idle = column.peak[SUDDEN] < IDLE_SHARE * column.peak_mean[SUDDEN]
    column.idle_periods = column.idle_periods + 1 if idle else 0.0
    # The first periods, when the conditionals were poor, fade fastest.
    rate = max(1.5 / (column.periods + 0.5), 1 / MEMORY_IN_PERIODS)
    for check in range(CHECKS):
        gap, column.peak[check] = column.peak[check] - column.peak_mean[check], 0.0
        column.peak_mean[check] += rate * gap
        column.peak_variance[check] = (1 - rate) * (column.peak_variance[check] + rate * gap * gap)
