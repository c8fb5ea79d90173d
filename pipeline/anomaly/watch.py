"""The loop over a panel's instances: read, condition, check, learn."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pipeline.anomaly.alarms import excess, follow_alarm, note_peaks
from pipeline.anomaly.checks import hold_instance, hold_slot, is_outdated, learn_peaks, set_limits
from pipeline.anomaly.columns import CHANGE, CONDITIONALS, Columns, admit, is_measured, resolution
from pipeline.anomaly.conditionals import condition, fit, is_settled, learn_moments, set_clock_terms
from pipeline.anomaly.learning import learn_column
from pipeline.anomaly.pace import MEMORY, SLOT, Pace, advance, period_ended, slots_ended
from pipeline.anomaly.score import ALARMS, EXCESS, MARGINAL, PRESENT, STEP, WORST
from pipeline.compiled import borrowing, kernel
from pipeline.records import Floats, Integers

MOST_BETWEEN_FITS = 256
# No one column counts for more in the marginal evidence, in squared deviations.
LARGEST_MARGINAL = 25.0


@borrowing
def _read(values: Floats, sources: Integers, wait: float, columns: Columns, features: Floats) -> None:
    first_past = len(features) - len(columns)
    for i in range(len(columns)):
        column, value, code = columns[i], values[sources[i, 0]], sources[i, 1]
        if code >= 0 and not math.isnan(value):
            value = 1.0 if value == code else 0.0
        admit(column, value, wait)
        reach = column.fitted_reach
        features[i] = min(max(column.tame - column.mean, -reach), reach)
        features[first_past + i] = min(max(column.past - column.mean, -reach), reach)


@borrowing
def _check(columns: Columns, pace: Pace, evidence: Floats) -> bool:
    """Adds to the instance's evidence. Tells whether an alarm is due to be raised or to end."""
    due, slots = False, slots_ended(pace)
    if slots:
        pace.excess = 0.0
    for i in range(len(columns)):
        column, measured = columns[i], is_measured(columns[i])
        if measured:
            evidence[WORST] = max(evidence[WORST], hold_instance(column))
            squared = (column.tame - column.mean) ** 2 / (column.variance + resolution(column) ** 2)
            evidence[MARGINAL] += min(squared, LARGEST_MARGINAL)
            evidence[PRESENT] += 1
        if slots and column.slot_count:
            hold_slot(column, slots)
            pace.excess = max(pace.excess, excess(column)[0])
            if column.alarmed:
                due |= follow_alarm(column, slots * SLOT, min(pace.step / SLOT, 1.0))
        if column.alarmed:
            evidence[ALARMS] += 1
            column.alarmed_for += pace.elapsed
            due |= column.alarmed_for >= pace.normal_after
        elif measured:
            due |= note_peaks(column, pace.caution)
    evidence[STEP], evidence[EXCESS] = pace.step, max(evidence[EXCESS], pace.excess)
    return due


@borrowing
def _learn(columns: Columns, pace: Pace, features: Floats, moments: Floats) -> bool:
    """Tells whether a column may be due to start afresh."""
    due, rate = False, max(1 / pace.instances, pace.step / MEMORY)
    for i in range(len(columns)):
        centre = columns[i].mean
        features[len(features) - len(columns) + i] = columns[i].past - centre
        features[i] = learn_column(columns[i], pace.step, rate) - centre
    learn_moments(moments, features, rate)
    if period_ended(pace):
        for i in range(len(columns)):
            learn_peaks(columns[i])
            due |= is_outdated(columns[i], True) or is_outdated(columns[i], False)
        set_limits(columns, pace.rarity, pace.learn_for)
    return due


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
    """Watches from row `start`. Stops after a row at which something is due, and returns it; else -1.

    `sources` gives each column's place in `values`, and the code that it indicates or -1.
    """
    pace, width = paces[0], len(columns)
    features, work = np.zeros(len(change)), np.empty((width + 3, width))
    features[width] = 1.0
    for row in range(start, len(values)):
        _read(values[row], sources, advance(pace, clock[row], timed), columns, features)
        if timed:
            set_clock_terms(features, width, local[row])
        for conditional in range(CONDITIONALS):
            condition(change if conditional == CHANGE else level, features, columns, conditional, work)
        due = _check(columns, pace, evidence[row])
        due |= _learn(columns, pace, features, moments)
        if pace.instances >= pace.next_fit and is_settled(columns):
            # Often at first, and again after a column is added.
            pace.next_fit = pace.instances + min(1 + (pace.instances - pace.grown_at) // 8, MOST_BETWEEN_FITS)
            fit(moments, columns, pace.instances, change, level)
        if due:
            return row
    return -1
