"""A variable's features: its measures in several units, what it is like, and what the others are doing.

Signed features are turned so that the variable's main departure is positive. `direction` says which that is.
"""

import math

import numpy as np

from pipeline.compiled import inlined
from pipeline.features.measures import (
    BLANK_HISTORY,
    CHANGE,
    CHANGE_DAY,
    CHANGE_DAYS,
    CHANGE_HELD,
    HIGH,
    HISTORY,
    LEVEL,
    LONG_STEPS,
    MEASURE_COUNT,
    MEASURES,
    REST,
    RUN,
    SIGNED_COUNT,
    UNEXPECTED,
    UNEXPECTED_DAY,
    UNEXPECTED_HELD,
    UNSIGNED,
    is_new_state,
    measure,
)
from pipeline.features.peaks import BLANK_PEAKS, DAYS_KEPT, PEAKS, margin_of, side_of, usual_peak
from pipeline.models.red.conditionals import DEVIATION, SURPRISE
from pipeline.models.steps import CLOCK_TERMS
from pipeline.records import Floats, Role, Variable
from pipeline.variables.robust_statistics import STEPS_A_DAY
from pipeline.variables.table import Record, Records, blank_record

# What explains the others, and can still be plainly broken.
_CONTEXT_THAT_BREAKS = ("solar", "motion")
LARGEST_RATIO = 1e6
# The measures that are in the variable's own units.
_SIZED = MEASURES[: LEVEL + 1]
# More of these is never less suspect.
EVIDENCE = (
    *(f"{name}/median" for name in MEASURES),
    *(f"{name}/top" for name in MEASURES),
    *(f"{name}/physical" for name in _SIZED),
    *(f"{name}/size" for name in _SIZED),
    *UNSIGNED,
    *("change_held/mean", "change_days/mean", "surprise", "new_state", "unexpected/red"),
)
CIRCUMSTANCES = (
    *("direction", "nominal", "solar", "motion", "power", "steps_known", "interval", "deviation/physical"),
    *("switching", "height", "rest/mean", "value/mean", "usual_run", "usual_rest", "regularity"),
    *("weekly_spread", "explained", "suddenness", "seen_before", "others", "peers", "least_size"),
    *("own_share", "moved_share"),
)
FEATURES = EVIDENCE + CIRCUMSTANCES
FEATURE_COUNT = len(FEATURES)
TO_TOP, PHYSICAL = MEASURE_COUNT, 2 * MEASURE_COUNT
IN_SIZES = PHYSICAL + len(_SIZED)
PLAIN = IN_SIZES + len(_SIZED)
REMAINING = PLAIN + len(UNSIGNED)

PROFILE = np.dtype(
    [
        ("history", HISTORY),
        ("peaks", PEAKS),
        ("watched", "?"),
        ("solar", "?"),
        ("motion", "?"),
        ("power", "?"),
        # Its peers measure the same quantity. The first of them keeps their number and their summed drift.
        ("first_peer", "i8"),
        ("peers", "f8"),
        ("peers_drift", "f8"),
        # At the latest step: its largest change over its usual peak, signed; and its drift in sizes.
        ("departure", "f8"),
        ("drift", "f8"),
    ],
    align=True,
)
BLANK_PROFILE = blank_record(PROFILE)
BLANK_PROFILE["history"], BLANK_PROFILE["peaks"] = BLANK_HISTORY, BLANK_PEAKS


def is_watched(variable: Variable) -> bool:
    if variable.role is Role.CONTEXT:
        return variable.sensor_class in _CONTEXT_THAT_BREAKS and not variable.role_by_rule
    return variable.role is Role.WATCHED


def describe(profiles: Records, variables: tuple[Variable, ...]) -> None:
    """Tells the profiles what is known of their variables."""
    first: dict[float, int] = {}
    profiles["first_peer"] = [first.setdefault(each.least_size, j) for j, each in enumerate(variables)]
    profiles["watched"] = [is_watched(each) for each in variables]
    for name in (*_CONTEXT_THAT_BREAKS, "power"):
        profiles[name] = [each.sensor_class == name for each in variables]
    profiles["history"]["nominal"] = [each.nominal for each in variables]
    profiles["history"]["least_size"] = [each.least_size for each in variables]


@inlined
def measure_all(
    profiles: Records, samples: Records, of_values: Floats, of_changes: Floats
) -> tuple[float, float]:
    """Takes in one step of a key. Returns the two largest departures among its variables."""
    largest = second = 0.0
    for j in range(len(profiles)):
        profile = profiles[j]
        history, profile.peers, profile.peers_drift = profile.history, 0.0, 0.0
        profile.departure = profile.drift = 0.0
        if math.isnan(samples[j].value):
            continue
        measure(history, samples[j], of_values[j], of_changes[CLOCK_TERMS + j])
        if history.nominal:
            continue
        for each in range(SIGNED_COUNT):
            value = history.measures[each]
            ratio = value / usual_peak(profile.peaks, each, value, history.size)
            profile.departure = ratio if abs(ratio) > abs(profile.departure) else profile.departure
        second = max(second, min(largest, abs(profile.departure)))
        largest = max(largest, abs(profile.departure))
        if profile.watched:
            profile.drift = min(max(history.measures[CHANGE_DAY] / history.size, -3.0), 3.0)
            profiles[profile.first_peer].peers += 1
            profiles[profile.first_peer].peers_drift += profile.drift
    return largest, second


@inlined
def measure_behind(profile: Record, feature_measure: int) -> int:
    """A nominal variable runs in its rarer state, whichever it was first seen in."""
    turned = profile.history.nominal and profile.history.usual.centre > 0.5
    if turned and feature_measure in (RUN, HIGH):
        return REST
    return RUN if turned and feature_measure == REST else feature_measure


@inlined
def _suddenness(history: Record) -> float:
    """The largest move in one step of the last three hours, as a share of the change."""
    largest = 0.0
    for back in range(LONG_STEPS - 1):
        place = history.place - back
        largest = max(largest, abs(history.recent[0, place] - history.recent[0, place - 1]))
    return largest / (abs(history.measures[CHANGE]) + 0.05 * history.size)


@inlined
def fill_features(
    profiles: Records, j: int, sample: Record, of_value: Floats, of_change: Floats, other: float, out: Floats
) -> None:
    """`other` is the largest departure among the other variables."""
    profile = profiles[j]
    history, peaks = profile.history, profile.peaks
    usual, measures, size = history.usual, history.measures, history.size
    direction = 0.0 if history.nominal else math.copysign(1.0, profile.departure)
    deviation = math.sqrt(usual.variance) + 0.01 * size
    per_deviation, per_physical = 1 / deviation, 1 / history.least_size if history.least_size else 0.0
    per_size = 1 / max(deviation, 0.6 * history.least_size)
    for each in range(MEASURE_COUNT):
        own = measure_behind(profile, each)
        side, margin = side_of(own, measures[own]), margin_of(own, size, peaks.days)
        value = measures[own] * direction if each < SIGNED_COUNT else measures[own]
        out[each], out[TO_TOP + each] = (
            value / (peaks.median[side] + margin),
            value / (peaks.top[side] + margin),
        )
        if each <= LEVEL:
            out[PHYSICAL + each], out[IN_SIZES + each] = value * per_physical, value * per_size
        elif each >= SIGNED_COUNT:
            out[PLAIN + each - SIGNED_COUNT] = value
    per_mean, kin, seen_before = 1 / (abs(usual.centre) + 0.01 * size), profiles[profile.first_peer], False
    for precedent in usual.precedents:
        seen_before |= sample.value == precedent
    unexpected = direction * measures[UNEXPECTED] / (of_change[DEVIATION] * sample.scale)
    level, held = side_of(LEVEL, direction), side_of(CHANGE_HELD, direction)
    remaining = (
        direction * measures[CHANGE_HELD] * per_mean,
        direction * measures[CHANGE_DAYS] * per_mean,
        0.0 if math.isnan(of_value[SURPRISE]) else of_value[SURPRISE],
        history.new_for if is_new_state(history, sample) else 0.0,
        0.0 if math.isnan(unexpected) else unexpected,
        direction,
        1.0 * history.nominal,
        1.0 * profile.solar,
        1.0 * profile.motion,
        1.0 * profile.power,
        min(peaks.days, DAYS_KEPT) * STEPS_A_DAY + peaks.steps_today * (peaks.days < 2),
        sample.steps,
        deviation * per_physical,
        math.sqrt(history.unrest) * per_deviation,
        (usual.centre - usual.rest) * per_deviation,
        usual.rest * per_mean,
        sample.level * per_mean,
        1.0 * peaks.median[measure_behind(profile, RUN)],
        1.0 * peaks.median[measure_behind(profile, REST)],
        peaks.median[level] / (peaks.top[level] + 0.05 * size),
        sample.weekly_spread * per_deviation,
        peaks.median[held + UNEXPECTED_HELD - CHANGE_HELD] / (peaks.median[held] + 0.05 * size),
        _suddenness(history),
        1.0 * seen_before,
        other,
        direction * (kin.peers_drift - profile.drift) / (kin.peers - 1) if kin.peers > 1 else 0.0,
        history.least_size,
        # A healthy sensor looks unexpected beside a broken one, but less so, and without having moved.
        abs(profile.departure) / (abs(profile.departure) + other + 0.1),
        direction * measures[CHANGE_DAY] / (abs(measures[UNEXPECTED_DAY]) + 0.05 * size),
    )
    for place in range(len(remaining)):
        out[REMAINING + place] = remaining[place]
