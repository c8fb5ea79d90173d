"""A panel's sense of time: steps, slots and periods."""

from typing import Any

import numpy as np

from pipeline.compiled import kernel
from pipeline.records import DAY, HOUR, MINUTE

# Residuals are averaged over a slot, so that checks mean the same at any sampling rate.
# Without times, each instance is a slot.
SLOT = 10.0 * MINUTE
# Sparser readings count as hourly, so that every span and memory holds enough of them.
LONGEST_STEP = 1.0 * HOUR
MEMORY = 21.0 * DAY
# An upset home stays upset for a while, and its owner has been told: after an alarm begins or
# ends, limits rise by this factor and sink back. Alarms in quick succession add to it.
MOST_CAUTION = 3.0
CAUTION, CAUTION_LASTS = 2.0, 2.5 * DAY

# One record, stored as a plain array like the columns.
PACE = np.dtype(
    [
        ("instances", "f8"),
        ("grown_at", "f8"),  # `instances` when a column was last added
        ("next_fit", "f8"),
        ("clock", "f8"),
        ("elapsed", "f8"),  # since the last instance
        ("step", "f8"),  # the same, within bounds
        ("age", "f8"),
        ("in_slot", "f8"),
        ("in_period", "f8"),
        ("caution", "f8"),
        ("excess", "f8"),  # the columns' largest, when the last slot ended
        ("rarity", "f8"),
        ("learn_for", "f8"),
        ("normal_after", "f8"),
    ]
)
Pace = Any


@kernel
def advance(pace: Pace, clock: int, timed: bool) -> float:
    """Moves on by one instance. Returns the wait for it, in which nothing was seen."""
    sparse = pace.step == LONGEST_STEP
    if not timed:
        pace.elapsed = SLOT
    else:
        pace.elapsed = max(clock - pace.clock, 0.0) if pace.clock else 0.0
    pace.clock, pace.step = clock, min(max(pace.elapsed, 1.0), LONGEST_STEP)
    pace.instances += 1
    pace.age += pace.step
    pace.in_slot += pace.step
    pace.in_period += pace.step
    pace.caution = max(pace.caution - pace.step * ((CAUTION - 1) / CAUTION_LASTS), 1.0)
    # On a sparse stream, a long wait is no gap.
    return pace.step if sparse else pace.elapsed


@kernel
def slots_ended(pace: Pace) -> int:
    """Ends the slot if it is full. A long one counts twice, but no more: one value must not fill a span."""
    slots = min(int(pace.in_slot / SLOT + 0.05), 2)
    if slots:
        pace.in_slot = 0.0
    return slots


@kernel
def period_ended(pace: Pace) -> bool:
    """Ends the period if it is full. A period is a day, but starts shorter when `learn_for` is short."""
    ended = pace.in_period >= min(max(pace.learn_for / 2, pace.age / 3), DAY)
    if ended:
        pace.in_period = 0.0
    return ended
