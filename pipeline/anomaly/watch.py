"""The loop over a panel's instances: condition, check, learn."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pipeline.anomaly.alarms import follow_alarm, note_peaks
from pipeline.anomaly.checks import IDLE_PERIODS, hold_instance, hold_slot, learn_peaks, set_limits
from pipeline.anomaly.columns import (
    CHANGE,
    CONDITIONALS,
    LEVEL,
    SUDDEN,
    Column,
    Columns,
    admit,
    learn_spread,
    resolution,
)
from pipeline.anomaly.conditionals import condition, fit, learn_moments, set_clock_terms
from pipeline.compiled import kernel
from pipeline.records import DAY, HOUR, MINUTE, Floats, Integers

SLOT = 10.0 * MINUTE
# Sparser readings count as hourly, so that every span and memory holds enough of them.
LONGEST_STEP = 1.0 * HOUR
RECENT_PAST = 1.5 * HOUR
MEMORY = 21.0 * DAY
FEWEST_VALUES = 32
MOST_BETWEEN_FITS = 256

# A panel's counters and settings: one record, stored as a plain array like its columns.
PACE = np.dtype(
    [
        ("instances", "f8"),
        ("next_fit", "f8"),
        ("clock", "f8"),
        ("step", "f8"),
        ("age", "f8"),
        ("in_slot", "f8"),
        ("in_period", "f8"),
        ("learn_for", "f8"),
        ("normal_after", "f8"),
        ("rarity", "f8"),
    ]
)
# What the panels leave per instance for the score.
WORST, MARGINAL, PRESENT, ALARMS, STEP = range(5)
EVIDENCE = 5


@kernel
def _advance(pace: Any, clock: int, timed: bool) -> float:
    """Moves the panel's time on by one instance, and returns the true time elapsed."""
    elapsed = clock - pace.clock if timed and pace.clock else SLOT * (not timed)
    pace.clock, pace.step = clock, min(max(elapsed, 1.0), LONGEST_STEP)
    pace.instances += 1
    pace.age += pace.step
    pace.in_slot += pace.step
    pace.in_period += pace.step
    return elapsed


@kernel
def _learn_column(column: Column, tame: float, step: float, rate: float) -> float:
    """Returns the value to learn: the expected one in place of a missing or alarmed one."""
    expected = column.expected[CHANGE]
    seen = not (math.isnan(column.value) or column.alarmed)
    column.coverage += rate * (seen - column.coverage)
    recent = learned = tame if seen else min(max(expected, column.lowest), column.highest)
    if seen:
        if column.limit[CHANGE] and not column.settling_for:
            reach = max(column.limit[SUDDEN], column.limit[CHANGE])
            learned = min(max(tame, expected - reach), expected + reach)
            reach = column.limit[CHANGE]
            recent = min(max(tame, expected - reach), expected + reach)
        learn_spread(column, learned, step / MEMORY)
    column.past += min(step / RECENT_PAST, 0.25) * (recent - column.past)
    if not seen or abs(tame - expected) <= 2 * column.deviation[CHANGE]:
        column.calm_past = column.past
    return learned


@kernel
def _check_column(column: Column, pace: Any, elapsed: float, slot_ends: bool) -> bool:
    """Tells whether the column's alarm is due to be raised or to end."""
    due, measured = False, column.slot_count > 0
    if slot_ends:
        hold_slot(column, 1 if pace.in_slot < 1.5 * SLOT else 2)
    if column.alarmed:
        column.alarmed_for += elapsed
        due = slot_ends and measured and follow_alarm(column, min(pace.in_slot, 2 * SLOT))
        return due or column.alarmed_for >= pace.normal_after
    return measured and note_peaks(column)


@kernel
def watch(
    values: Floats,
    clock: Integers,
    local: Integers,
    timed: bool,
    start: int,
    sources: Integers,
    paces: NDArray[Any],
    columns: Columns,
    moments: Floats,
    change: Floats,
    level: Floats,
    evidence: Floats,
) -> int:
    """Watches from row `start`. Stops after a row at which an alarm is due, and returns it; else -1.

    `sources` gives each column's place in `values`, and the code that it indicates or -1.
    """
    pace, width, first_past = paces[0], len(columns), len(level)
    features, tame, work = np.zeros(len(change)), np.empty(width), np.empty((width + 2, width))
    residuals = np.empty((CONDITIONALS, width))
    hidden, used = np.empty(width, np.bool_), np.empty(width, np.bool_)
    features[width] = 1.0
    for row in range(start, len(values)):
        usual_step = pace.step
        elapsed = _advance(pace, clock[row], timed)
        # On a sparse stream, a long wait for the next instance is no gap.
        unseen = pace.step if usual_step == LONGEST_STEP else elapsed
        evidence[row, STEP] = pace.step
        if timed:
            set_clock_terms(features, width, local[row])
        for i in range(width):
            column, value, code = columns[i], values[row, sources[i, 0]], sources[i, 1]
            if code >= 0 and not math.isnan(value):
                value = 1.0 if value == code else 0.0
            tame[i] = admit(column, min(max(value, -1e100), 1e100), unseen)
            features[i], features[first_past + i] = tame[i] - column.mean, column.past - column.mean
            doubtful = column.alarmed or column.settling_for or column.count < FEWEST_VALUES
            hidden[i] = doubtful != 0 or math.isnan(column.value)

        for conditional in range(CONDITIONALS):
            precision = change if conditional == CHANGE else level
            condition(precision, features, columns, conditional, hidden, used, work)
            for i in range(width):
                column, variance = columns[i], 1 / work[width + 1, i]
                column.expected[conditional] = tame[i] - work[width, i] * variance
                column.deviation[conditional] = math.sqrt(variance)
                residual = column.value - column.expected[conditional]
                if column.settling_for and conditional == CHANGE:
                    residual = 0.0
                # With fewer columns to go by, a residual is larger without being more unusual.
                residuals[conditional, i] = residual / math.sqrt(variance * precision[i, i])
                distance = abs(residual) / column.deviation[conditional]
                if column.count >= FEWEST_VALUES and distance > evidence[row, WORST]:
                    evidence[row, WORST] = distance

        due, slot_ends = False, pace.in_slot >= 0.95 * SLOT
        rate = max(1 / pace.instances, pace.step / MEMORY)
        for i in range(width):
            column = columns[i]
            if column.count >= FEWEST_VALUES and not math.isnan(column.value):
                hold_instance(column, residuals[CHANGE, i], residuals[LEVEL, i])
                evidence[row, MARGINAL] += min(
                    features[i] ** 2 / (column.variance + resolution(column) ** 2), 25.0
                )
                evidence[row, PRESENT] += 1
            due |= _check_column(column, pace, elapsed, slot_ends)
            evidence[row, ALARMS] += column.alarmed
            centre = column.mean
            features[i] = _learn_column(column, tame[i], pace.step, rate) - centre
        learn_moments(moments, features, rate)

        if slot_ends:
            pace.in_slot = 0.0
        if pace.in_period >= min(max(pace.learn_for / 2, pace.age / 3), DAY):
            pace.in_period = 0.0
            for i in range(width):
                learn_peaks(columns[i])
                due |= columns[i].idle_periods >= IDLE_PERIODS
            set_limits(columns, pace.rarity, pace.learn_for)
        if pace.instances >= pace.next_fit:
            pace.next_fit += min(1 + pace.instances // 8, MOST_BETWEEN_FITS)
            fit(moments, columns, pace.instances, change, level)
        if due:
            return row
    return -1
