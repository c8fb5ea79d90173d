"""When one column's alarm is raised, and when it ends."""

import math

from pipeline.anomaly.checks import HABIT_MARGIN, is_constant
from pipeline.anomaly.columns import (
    ABSURD,
    CHANGE,
    CHECKS,
    LEVEL,
    REACH_IN_DEVIATIONS,
    SLOTS,
    SUDDEN,
    Column,
    resolution,
)
from pipeline.compiled import kernel
from pipeline.records import HOUR

CALM_TO_END = 2.0 * HOUR
CALM_NOISE = 2.0
# Alarms become a habit at about the third in two weeks, or in one.
FEW_STRIKES, MANY_STRIKES = 2.1, 2.55
DWARFS = 30.0
# An alarm that stays within this many limits may be the tail of what is normal, and counts as a peak.
MARGINAL_ALARM, MARGINAL_PEAK = 3.5, 1.2


@kernel
def excess(column: Column) -> tuple[float, int]:
    """The largest ratio of a held residual to its limit, and the check that has it."""
    largest, worst = 0.0, CHANGE
    for check in range(CHECKS):
        if column.limit[check] > 0 and column.held[check] > largest * column.limit[check]:
            largest, worst = column.held[check] / column.limit[check], check
    return largest, worst


@kernel
def note_peaks(column: Column, caution: float) -> bool:
    """Notes the held residuals, up to their limits. Tells whether one is past its limit."""
    past_limit = False
    for check in range(CHECKS):
        held, limit = column.held[check], caution * column.limit[check]
        if 0 < limit < held:
            held, past_limit = limit, True
        if held < ABSURD:
            column.peak[check] = max(column.peak[check], held, resolution(column))
    return past_limit


@kernel
def raise_alarm(column: Column) -> None:
    column.alarmed = 1.0
    column.alarm_conditional = LEVEL if excess(column)[1] == LEVEL else CHANGE
    column.alarmed_for = column.alarm_peak = column.calm_for = 0.0
    side = math.copysign(1.0, column.residual[int(column.alarm_conditional)])
    column.strikes = side + (column.strikes if column.strikes * side > 0 else -column.strikes / 2)
    # A fault must not raise the limit that found it.
    for check in range(CHECKS):
        column.peak[check] = min(column.peak[check], column.limit[check] / 2)
    # The past has begun to follow the fault.
    column.expected[CHANGE] -= column.past_weight * column.absorbed
    column.past, column.absorbed = column.past - column.absorbed, 0.0


@kernel
def calm_reach(column: Column) -> float:
    """How near its expected value an alarmed column must come."""
    # With no trusted past to go by, the expected value is soon no better than LEVEL's.
    lenient = min(column.limit[LEVEL], column.alarm_peak / 2)
    return max(column.limit[int(column.alarm_conditional)] / 2, lenient)


@kernel
def follow_alarm(column: Column, step: float, noise_share: float) -> bool:
    """Follows an alarmed column through a slot. Tells whether it has been calm for long enough.

    `noise_share` is how much of one reading's noise is left in a slot's mean.
    """
    residual = abs(column.slots[int(column.alarm_conditional), 0])
    if column.held[SUDDEN] < ABSURD:
        column.alarm_peak = max(column.alarm_peak, column.held[SUDDEN], column.held[CHANGE])
    # A limit is for a held residual. A sound sensor's noise may pass it in most slots.
    reach = max(calm_reach(column), CALM_NOISE * math.sqrt(noise_share * column.noise))
    column.calm_for = column.calm_for + step if residual < reach else 0.0
    return column.calm_for >= CALM_TO_END


@kernel
def end_alarm(column: Column) -> None:
    """Ends an alarm, if the column is calm, and learns from it if it may have been no fault."""
    if column.calm_for < CALM_TO_END:
        return
    # An appliance that is switched on dwarfs its standby; a faulty sensor seldom dwarfs its own spread.
    dwarfs = column.alarm_peak**2 > DWARFS**2 * column.variance
    if is_constant(column) or abs(column.strikes) > (FEW_STRIKES if dwarfs else MANY_STRIKES):
        column.habit = max(column.habit, HABIT_MARGIN * column.alarm_peak)
        column.variance = max(column.variance, (column.alarm_peak / REACH_IN_DEVIATIONS) ** 2)
    check = int(column.alarm_conditional)
    if column.alarm_peak < MARGINAL_ALARM * column.limit[check]:
        column.peak[check] = max(column.peak[check], MARGINAL_PEAK * column.limit[check])
    column.alarmed, column.past = 0.0, column.past + column.slots[CHANGE, 0]
    for check in range(CHECKS):
        column.held[check] = 0.0
        column.limit[check] = max(column.limit[check], column.habit)
    for slot in range(SLOTS):
        column.slots[CHANGE, slot] = column.slots[LEVEL, slot] = 0.0
