"""What is measured of a variable at each step, from its own past and from what RED expects of it."""

import math

import numpy as np

from pipeline.compiled import inlined
from pipeline.models.red.conditionals import EXPECTED, SURPRISE
from pipeline.models.steps import PAST_STEPS, STALE_STEPS, STEPS_AN_HOUR
from pipeline.records import Floats
from pipeline.variables.robust_statistics import MEMORY, REACH, STEPS_A_DAY, USUAL, learn_usual, size_of
from pipeline.variables.table import Record, blank_record

# These have a direction. A `change` is from the average of the last four hours, unless it names another span.
# `unexpected` is the same, less what the model of changes expects given the other variables and the clock.
# `held` is the least of the last 50 minutes, and `long` that of the last three hours.
# The change from the average of a `day` is held, and that from the average of four `days` is long.
# A `jump` is a move within 90 minutes that has then been kept for an hour, or if it is long, for two.
SIGNED = (
    *("change_30_minutes", "change", "change_held", "change_long", "change_day", "change_days"),
    *("unexpected", "unexpected_held", "unexpected_long", "unexpected_day", "unexpected_days"),
    *("unexpected_jump", "unexpected_long_jump", "level", "daily_mean", "week", "week_long"),
)
# The density's surprise at the value given the others. The steps for which the variable has been above its
# rest, above its mean, below its mean, unchanged, and without an hour's rest. Its starts in six hours.
UNSIGNED = ("surprise_held", "surprise_long", "run", "high", "rest", "steady", "no_pause", "starts")
MEASURES = SIGNED + UNSIGNED
(
    CHANGE_30_MINUTES, CHANGE, CHANGE_HELD, CHANGE_LONG, CHANGE_DAY, CHANGE_DAYS,
    UNEXPECTED, UNEXPECTED_HELD, UNEXPECTED_LONG, UNEXPECTED_DAY, UNEXPECTED_DAYS,
    UNEXPECTED_JUMP, UNEXPECTED_LONG_JUMP, LEVEL, DAILY_MEAN, WEEK, WEEK_LONG,
    SURPRISE_HELD, SURPRISE_LONG, RUN, HIGH, REST, STEADY, NO_PAUSE, STARTS,
) = range(len(MEASURES))  # fmt: skip
SIGNED_COUNT, MEASURE_COUNT = len(SIGNED), len(MEASURES)

HELD_STEPS, LONG_STEPS, STARTS_STEPS = 5, 3 * STEPS_AN_HOUR, 6 * STEPS_AN_HOUR
JUMP_STEPS = 9
RECENT_STEPS = 2 * STEPS_AN_HOUR + JUMP_STEPS
# The spans of the averages that changes are measured from.
HOURS, DAY, DAYS = range(3)
SPANS = (float(PAST_STEPS), float(STEPS_A_DAY), 4.0 * STEPS_A_DAY)
# In sizes: an average follows a value no faster than if it were this far off, so a glitch hardly moves it.
SLEW = 2.0
# The same in scales, for the average that `long` changes are measured from. A fault leaves it behind for
# hours.
ANCHOR_SLEW = 1.2
# A load is at rest in the lowest quarter of the way up to its mean.
AT_REST = 0.25
# In deviations: a value within this of where it was is unchanged.
UNCHANGED = 0.2
LARGEST_SURPRISE, LARGEST_WEEK_GAP = 8.0, 30.0
# A state that has lasted six hours in all is no longer new.
NEW_STEPS = 6 * STEPS_AN_HOUR

HISTORY = np.dtype(
    [
        ("usual", USUAL),
        ("nominal", "?"),
        ("was_resting", "?"),
        ("least_size", "f8"),
        ("size", "f8"),
        # The mean square of its changes.
        ("unrest", "f8"),
        # The last hours, as rings: its values, the same less what RED explains, and its surprises.
        ("recent", "f8", (2, RECENT_STEPS)),
        ("surprises", "f4", (RECENT_STEPS,)),
        ("place", "i8"),
        # How far RED expects the variable to have moved since it began, and of that, in this step's change.
        ("explained", "f8"),
        ("expected_change", "f8"),
        ("averages", "f8", (2, len(SPANS))),
        ("anchors", "f8", (2,)),
        ("resting_for", "f8"),
        ("steady_at", "f8"),
        # Of a nominal variable: its highest code that is not new, and the steps it has spent in new ones.
        ("known_code", "f8"),
        ("new_for", "f8"),
        ("measures", "f8", (MEASURE_COUNT,)),
    ],
    align=True,
)
BLANK_HISTORY = blank_record(HISTORY)


@inlined
def cut(value: float, bound: float) -> float:
    return min(max(value, -bound), bound)


@inlined
def rest_level(history: Record) -> float:
    return history.usual.rest + AT_REST * (history.usual.centre - history.usual.rest)


@inlined
def is_new_state(history: Record, sample: Record) -> bool:
    """Codes are given in order of first appearance."""
    return history.nominal and sample.value > history.known_code


@inlined
def forget_recent(history: Record, level: float, spans: int) -> None:
    """As if the variable had stood at `level` for the first `spans` of the averages."""
    for series in range(2):
        value = level - series * (history.explained + history.expected_change)
        for place in range(RECENT_STEPS):
            history.recent[series, place] = value
        history.anchors[series] = value
        for span in range(spans):
            history.averages[series, span] = value


@inlined
def _held(lowest: float, highest: float, average: float) -> float:
    return max(lowest - average, 0.0) + min(highest - average, 0.0)


@inlined
def _measure_changes(history: Record, series: int, value: float, steps: int) -> None:
    """Sets the five measures from `change` on, or those from `unexpected` on."""
    recent, averages, place = history.recent[series], history.averages[series], history.place
    measures, first = history.measures, UNEXPECTED if series else CHANGE
    for back in range(steps):
        recent[place - back] = value
    lowest = highest = value
    for back in range(1, HELD_STEPS):
        lowest, highest = min(lowest, recent[place - back]), max(highest, recent[place - back])
    measures[first] = value - averages[HOURS]
    measures[first + 1] = _held(lowest, highest, averages[HOURS])
    measures[first + 3] = _held(lowest, highest, averages[DAY])
    for back in range(HELD_STEPS, LONG_STEPS):
        lowest, highest = min(lowest, recent[place - back]), max(highest, recent[place - back])
    measures[first + 2] = _held(lowest, highest, history.anchors[series])
    measures[first + 4] = _held(lowest, highest, averages[DAYS])


@inlined
def _measure_jumps(history: Record) -> None:
    recent, place, lowest, highest = history.recent[1], history.place, math.inf, -math.inf
    for hour in range(2):
        kept = (hour + 1) * STEPS_AN_HOUR
        for back in range(kept - STEPS_AN_HOUR, kept):
            lowest, highest = min(lowest, recent[place - back]), max(highest, recent[place - back])
        history.measures[UNEXPECTED_JUMP + hour] = _held(
            lowest, highest, recent[place + 1 - kept - JUMP_STEPS]
        )


@inlined
def _measure_surprise(history: Record, surprise: float, steps: int) -> None:
    surprises, least, total = history.surprises, surprise, 0.0
    for back in range(steps):
        surprises[history.place - back] = surprise
    for back in range(1, HELD_STEPS):
        least = min(least, surprises[history.place - back])
    for back in range(LONG_STEPS):
        total += surprises[history.place - back]
    history.measures[SURPRISE_HELD], history.measures[SURPRISE_LONG] = least, total / LONG_STEPS


@inlined
def _measure_cycles(history: Record, sample: Record) -> None:
    measures, steps, rest, mean = history.measures, sample.steps, rest_level(history), history.usual.centre
    measures[RUN] = measures[RUN] + steps if sample.lowest > rest else 0.0
    measures[HIGH] = measures[HIGH] + steps if sample.lowest > mean else 0.0
    measures[REST] = measures[REST] + steps if sample.highest <= mean else 0.0
    history.resting_for = history.resting_for + steps if sample.highest <= rest else 0.0
    measures[NO_PAUSE] = measures[NO_PAUSE] + steps if history.resting_for < STEPS_AN_HOUR else 0.0
    started = sample.highest > rest and (history.was_resting or sample.lowest <= rest < sample.level)
    measures[STARTS] += started - measures[STARTS] * steps / STARTS_STEPS
    history.was_resting = sample.level <= rest
    moved = max(sample.highest - sample.lowest, abs(sample.value - history.steady_at))
    if moved <= UNCHANGED * math.sqrt(history.usual.variance):
        measures[STEADY] += steps
    else:
        measures[STEADY], history.steady_at = 0.0, sample.value


@inlined
def measure(history: Record, sample: Record, of_value: Floats, of_change: Floats) -> None:
    """Brings the measures up to date. `of_value` and `of_change` are its conditionals under each RED."""
    usual, measures, value, steps = history.usual, history.measures, sample.level, int(sample.steps)
    history.size = max(size_of(usual), history.least_size, 1e-30)
    expected = of_change[EXPECTED]
    history.expected_change = 0.0 if math.isnan(expected) else cut(expected, REACH) * sample.scale
    if usual.count <= 3:
        forget_recent(history, usual.centre if usual.count == 3 else value, len(SPANS))
    elif sample.gap > STALE_STEPS:
        forget_recent(
            history, history.averages[0, DAY] + cut(value - history.averages[0, DAY], history.size), 1
        )
    history.place = (history.place + steps) % RECENT_STEPS
    _measure_changes(history, 0, value, steps)
    _measure_changes(history, 1, value - history.explained - history.expected_change, steps)
    _measure_jumps(history)
    measures[CHANGE_30_MINUTES] = value - history.recent[0, history.place - max(steps, 3)]
    measures[LEVEL] = value - usual.centre if usual.count >= 3 else 0.0
    measures[DAILY_MEAN] += (
        steps / STEPS_A_DAY * (cut(measures[LEVEL], 3 * history.size) - measures[DAILY_MEAN])
    )
    gap = (
        0.0
        if math.isnan(sample.weekly)
        else cut((value - sample.weekly) / sample.weekly_spread, LARGEST_WEEK_GAP)
    )
    measures[WEEK] += min(steps / 4, 1.0) * (gap - measures[WEEK])
    measures[WEEK_LONG] += steps / PAST_STEPS * (gap - measures[WEEK_LONG])
    surprise = of_value[SURPRISE]
    _measure_surprise(history, 0.0 if math.isnan(surprise) else min(surprise, LARGEST_SURPRISE), steps)
    _measure_cycles(history, sample)
    if is_new_state(history, sample):
        history.new_for += steps


@inlined
def move_on(history: Record, sample: Record, learning: bool) -> None:
    """The last hours always move on. All that is slower does so only while `learning`."""
    usual, steps = history.usual, sample.steps
    for span in range(len(SPANS) if learning else 1):
        rate = steps / min(SPANS[span], usual.count + steps)
        for series in range(2):
            gap = history.recent[series, history.place] - history.averages[series, span]
            history.averages[series, span] += rate * cut(gap, SLEW * history.size)
    for series in range(2):
        gap = history.recent[series, history.place] - history.anchors[series]
        history.anchors[series] += (
            steps / min(PAST_STEPS, usual.count + steps) * cut(gap, ANCHOR_SLEW * sample.scale)
        )
    history.explained += steps / PAST_STEPS * history.expected_change
    if not learning:
        # Averages that stand still must not fall behind what RED goes on explaining.
        history.anchors[0], history.anchors[1] = history.averages[0, HOURS], history.averages[1, HOURS]
        for span in range(1, len(SPANS)):
            history.averages[1, span] -= steps / PAST_STEPS * history.expected_change
        return
    if learn_usual(usual, sample.level, steps, 3.0 * STEPS_A_DAY):
        change = min(abs(history.measures[CHANGE]), REACH * history.size)
        history.unrest += steps / min(usual.count + steps, MEMORY) * (change**2 - history.unrest)
    if history.new_for >= NEW_STEPS or usual.count <= 3:
        history.known_code, history.new_for = max(sample.value, history.known_code), 0.0
