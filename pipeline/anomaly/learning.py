"""What a column learns from an instance. A fault must teach it little."""

import math

from pipeline.anomaly.columns import CHANGE, LEVEL, SUDDEN, Column
from pipeline.anomaly.pace import MEMORY
from pipeline.compiled import kernel
from pipeline.records import HOUR

RECENT_PAST = 2.0 * HOUR
# However sparse the readings, the past is an average of a few.
STRONGEST_PULL = 0.25
CALM_DEVIATIONS = 2.0
OFFSET_FADING = 12.0 * HOUR


@kernel
def _within(value: float, lowest: float, highest: float) -> float:
    return min(max(value, lowest), highest)


@kernel
def _learn_spread(column: Column, value: float, forgetting: float) -> None:
    column.count += 1
    rate = max(1 / (column.count - 2), forgetting)
    gap, residual = value - column.mean, value - column.expected[CHANGE]
    column.mean += rate * gap
    column.variance = (1 - rate) * (column.variance + rate * gap * gap)
    column.noise += min(4 * rate, 1.0) * (residual * residual - column.noise)
    column.lowest, column.highest = min(column.lowest, value), max(column.highest, value)
    column.idle_lowest, column.idle_highest = min(column.idle_lowest, value), max(column.idle_highest, value)


@kernel
def learn_column(column: Column, step: float, rate: float) -> float:
    """Returns the value for the moments to learn: the expected one in place of a missing or alarmed one."""
    expected, pull = column.expected[CHANGE], min(step * (1 / RECENT_PAST), STRONGEST_PULL)
    # A sensor that comes back from a gap with a fault must not put its relatives out.
    back_faulty = column.settling_for > 0 and abs(column.residual[LEVEL]) > column.limit[LEVEL] > 0
    seen = not (math.isnan(column.value) or column.alarmed or back_faulty)
    column.coverage += rate * (seen - column.coverage)
    if not seen:
        # LEVEL uses no past, so guesses cannot feed on each other and run away.
        column.calm_offset *= 1 - step / OFFSET_FADING
        guess = _within(column.expected[LEVEL] + column.calm_offset, column.lowest, column.highest)
        column.past = column.past + pull * (guess - column.past)
        return _within(expected, column.lowest, column.highest)
    learned = recent = column.tame
    if column.limit[CHANGE] and not column.settling_for:
        learned = _within(learned, expected - column.limit[SUDDEN], expected + column.limit[SUDDEN])
        recent = _within(recent, expected - column.limit[CHANGE], expected + column.limit[CHANGE])
    _learn_spread(column, learned, step * (1 / MEMORY))
    column.past += pull * (recent - column.past)
    if (column.tame - expected) ** 2 <= CALM_DEVIATIONS**2 * column.uncertainty[CHANGE]:
        column.absorbed = 0.0
        column.calm_offset += 2 * pull * (column.tame - column.expected[LEVEL] - column.calm_offset)
    else:
        column.absorbed += pull * (recent - expected - (1 - column.past_weight) * column.absorbed)
    return learned
