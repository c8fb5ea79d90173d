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

# CHANGE's span. LEVEL's is all the slots.
CHANGE_SLOTS = 6
MEMORY_IN_PERIODS = 28
# Until a column's own peaks say otherwise, they vary by this share of their mean.
USUAL_VARIATION = 0.45
USUAL_VARIATION_WEIGHT = 12.0
# Peaks that vary more than this, across a panel, have heavier tails than their deviation suggests.
HEAVY_VARIATION = 0.55
HEAVIEST_TAIL = 3.0
# One appliance that runs on some days only must not speak for the whole panel.
MOST_VARIATION = 1.1
# Widens the limits in the first periods, before a week's routine has been seen.
YOUTH = 7.0
# By check. CHANGE does the fine work; the other two are for gross faults that are slow or quick.
MARGINS = (1.0, 2.0, 2.0)
# By check, in the column's own deviations: however surprising, less than this is not worth an alert.
SMALLEST_EFFECTS = (0.85, 2.0, 4.0)
# Independent noise holds this many deviations for six slots about once in ten years.
ABOVE_NOISE = 1.3
# An appliance may rest for days. A column must stay constant this long for a move to be news.
CONSTANT_PERIODS = 7
# A column that stays within one deviation for this long learned it in wilder times, and starts afresh.
IDLE_PERIODS = 21
# A lasting change that is undone within this many periods leaves a column that has learned both levels.
RELEARNING_PERIODS = 10
HABIT_MARGIN = 1.5
# Per period; a habit does not fade while it is kept up.
HABIT_FADING = 0.98
STRIKE_FADING = 0.95


@kernel
def hold_instance(column: Column) -> float:
    """Takes in the instance's residuals. Returns the larger, in squared deviations."""
    # A stale past is no ground to raise an alarm, nor is a gap one to end it.
    stale = column.settling_for > 0 and not column.alarmed
    change, level = 0.0 if stale else column.residual[CHANGE], column.residual[LEVEL]
    first, second = column.previous[0], column.previous[1]
    column.held[SUDDEN] = max(min(change, first, second), -max(change, first, second), 0.0)
    column.previous[0], column.previous[1] = change, first
    column.slot_count += 1
    column.slot_sum[CHANGE] += change
    column.slot_sum[LEVEL] += level
    return max(change * change / column.uncertainty[CHANGE], level * level / column.uncertainty[LEVEL])


@kernel
def hold_slot(column: Column, copies: int) -> None:
    """Ends a slot. It counts as `copies` slots where readings are sparse."""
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


@kernel
def is_outdated(column: Column, changed: bool) -> bool:
    """Whether a column learned its spread in wilder times. The shorter they were, the sooner that shows.

    `changed` says that it is being learned afresh, after a lasting change.
    """
    if changed and column.periods <= RELEARNING_PERIODS:
        return column.idle_periods >= 1
    wilder = column.periods - column.idle_periods
    return column.idle_periods >= min(max(wilder, CONSTANT_PERIODS), IDLE_PERIODS)


@borrowing
def _tail_weight(columns: Columns, check: int) -> float:
    """How far out limits must go, by how the panel's peaks vary. One column has too few to tell."""
    total, count = 0.0, 0
    for i in range(len(columns)):
        column = columns[i]
        if column.periods >= 2 and not is_constant(column):
            # Mere noise seldom holds, so its peaks vary much beside their mean, yet have no tail.
            size = max(column.peak_mean[check], math.sqrt(column.noise) / 2)
            total += min(math.sqrt(column.peak_variance[check]) / size, MOST_VARIATION)
            count += 1
    return min(max(total / max(count, 1) / HEAVY_VARIATION, 1.0) ** 3, HEAVIEST_TAIL)


@kernel
def _limit(column: Column, check: int, reach: float) -> float:
    trust = min(column.periods, MEMORY_IN_PERIODS)
    trust /= trust + USUAL_VARIATION_WEIGHT
    mean = column.peak_mean[check]
    variance = trust * column.peak_variance[check] + (1 - trust) * (USUAL_VARIATION * mean) ** 2
    limit = mean + reach * math.sqrt(variance) * min(1 + (YOUTH / column.periods) ** 3, YOUTH)
    smallest = SMALLEST_EFFECTS[check] * math.sqrt(column.variance)
    noise = max(ABOVE_NOISE * math.sqrt(column.noise), 1e3 * resolution(column))
    seen_at_first = 2 * column.first_peak if column.periods < YOUTH else 0.0
    return max(MARGINS[check] * limit, smallest, noise, seen_at_first, column.habit)


@borrowing
def set_limits(columns: Columns, rarity: float, learn_for: float) -> None:
    """Sets each limit `rarity` deviations above the mean peak, or more where history is short or erratic."""
    for check in range(CHECKS):
        reach = rarity * _tail_weight(columns, check)
        for i in range(len(columns)):
            column = columns[i]
            known = column.periods >= max(CONSTANT_PERIODS if is_constant(column) else 2, learn_for / DAY)
            # A limit that moved out under an alarm would end it, with the fault still there.
            if not column.alarmed:
                column.limit[check] = _limit(column, check, reach) if known else 0.0


@kernel
def learn_peaks(column: Column) -> None:
    """Ends a period. One in which the column was alarmed or missing throughout teaches nothing."""
    column.habit = max(HABIT_FADING * column.habit, min(column.habit, HABIT_MARGIN * column.peak[SUDDEN]))
    column.strikes *= STRIKE_FADING
    if column.peak[SUDDEN] == 0:
        return
    column.periods += 1
    column.idle_periods += 1
    if (column.idle_highest - column.idle_lowest) ** 2 >= column.variance:
        column.idle_periods, column.idle_lowest, column.idle_highest = 0.0, column.past, column.past
    if column.periods == 1:
        column.first_peak = column.peak[SUDDEN]
    # The conditionals were poor at first: the first period is dropped, and the next ones fade faster.
    rate = 1.0 if column.periods <= 2 else max(1.3 / (column.periods - 0.7), 1 / MEMORY_IN_PERIODS)
    for check in range(CHECKS):
        gap, column.peak[check] = column.peak[check] - column.peak_mean[check], 0.0
        column.peak_mean[check] += rate * gap
        column.peak_variance[check] = (1 - rate) * (column.peak_variance[check] + rate * gap * gap)
