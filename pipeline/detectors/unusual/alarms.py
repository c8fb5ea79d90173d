"""One variable's alarm: what it is about, when it began, and when it is over."""

import math

import numpy as np

from pipeline.compiled import inlined
from pipeline.detectors.unusual.bands import BAND, BLANK_BAND, expect_instead, recent_expectation, switches
from pipeline.detectors.unusual.reasons import NEW_STATE, REASONS
from pipeline.features.measures import (
    CHANGE,
    CHANGE_DAY,
    CHANGE_DAYS,
    CHANGE_HELD,
    DAILY_MEAN,
    HELD_STEPS,
    HIGH,
    HOURS,
    MEASURE_COUNT,
    NO_PAUSE,
    REST,
    RUN,
    SIGNED_COUNT,
    SPANS,
    STARTS,
    STARTS_STEPS,
    STEADY,
    SURPRISE_HELD,
    SURPRISE_LONG,
    UNEXPECTED,
    WEEK,
    WEEK_LONG,
    forget_recent,
    is_new_state,
)
from pipeline.features.peaks import SIDES, side_of, usual_peak
from pipeline.features.vector import measure_behind
from pipeline.models.red.conditionals import SURPRISE
from pipeline.models.steps import STEPS_AN_HOUR
from pipeline.records import DAY, Floats
from pipeline.variables.course import BLANK_COURSE, COURSE
from pipeline.variables.robust_statistics import STEPS_A_DAY
from pipeline.variables.table import Record, blank_record

# What has just happened to an alarm.
NOTHING, RAISED, STILL_RAISED, RECOVERED = range(4)
# An alarm ends when its ratio has been under this for two hours, so as not to flap.
CALM, CALM_STEPS = 0.7, 2 * STEPS_AN_HOUR
# What the owner has called fine may come again this much larger.
TOLERANCE = 1.5
# For this long after a change has become normal, the way back is known for what it is.
WAY_BACK = 42.0 * DAY
# After the spans of the averages: the departures from the density and from the week, in their deviations.
_COMBINATION, _WEEKLY, _ODD = len(SPANS), len(SPANS) + 1, 2.0

ALARM = np.dtype(
    [
        ("band", BAND),
        ("course", COURSE),
        ("learns", "?"),
        ("muted", "?"),
        ("sensitivity", "f8"),
        ("born", "f8"),  # the key's age when it began to be learned
        ("log_odds", "f8"),
        ("ratio", "f8"),
        ("spent", "f8"),  # a fading count of its alarms
        # For each kind of departure, the age at which it was last small; and the averages as they were then.
        ("calm_at", "f8", (_WEEKLY + 1,)),
        ("before", "f8", (len(SPANS),)),
        ("raised", "?"),
        ("news", "i8"),
        # Of the latest alarm. It is `hidden` while it is no worse than one that the owner called fine.
        ("hidden", "?"),
        ("is_fine", "?"),
        ("harmful", "?"),
        ("began", "f8"),
        ("raised_at", "f8"),
        ("reported_at", "f8"),
        ("reason", "i8"),
        ("ordinary", "f8"),
        ("smoothed", "f8"),
        ("farthest", "f8"),
        ("calm_for", "f8"),
        ("back_at", "f8"),
        ("worst_ratio", "f8"),
        # When it was raised: the log-odds and ratio, each reason's part in them, and the measures.
        ("first_log_odds", "f8"),
        ("first_ratio", "f8"),
        ("support", "f4", (len(REASONS),)),
        ("measures", "f4", (MEASURE_COUNT,)),
        ("worst", "f4", (SIDES + 1,)),
        ("accepted", "f4", (SIDES + 1,)),
        # Until this age, a move back to `ordinary` is the end of the latest fault and no new one.
        ("returning_until", "f8"),
        ("became_normal", "?"),
        ("starts_anew", "?"),
    ],
    align=True,
)
BLANK_ALARM = blank_record(ALARM, born=math.nan, ordinary=math.nan, back_at=math.inf)
BLANK_ALARM["band"], BLANK_ALARM["course"] = BLANK_BAND, BLANK_COURSE


@inlined
def note_calm(alarm: Record, profile: Record, sample: Record, of_value: Floats, age: float) -> None:
    """Keeps what an alarm would need to say when its departure began, and from where."""
    history = profile.history
    for span, measure in enumerate((UNEXPECTED, CHANGE_DAY, CHANGE_DAYS)):
        expected = recent_expectation(history) if span == HOURS else history.averages[0, span]
        gap = sample.level - expected
        if abs(gap) < usual_peak(profile.peaks, measure, gap, history.size) / 2 or history.usual.count <= 3:
            alarm.calm_at[span], alarm.before[span] = age, expected
    if not (of_value[SURPRISE] > _ODD or is_new_state(history, sample)):
        alarm.calm_at[_COMBINATION] = age
    if abs(history.measures[WEEK]) < _ODD:
        alarm.calm_at[_WEEKLY] = age


@inlined
def departure_span(alarm: Record, value: float) -> int:
    """The shortest span over which most of the departure came about."""
    largest = 0.0
    for before in alarm.before:
        largest = max(largest, abs(value - before))
    for span in range(len(SPANS)):
        if abs(value - alarm.before[span]) >= 0.6 * largest:
            return span
    return HOURS


@inlined
def _outlasts(profile: Record, measure: int, longest: float) -> bool:
    usual = profile.peaks.top[measure]
    return usual < longest and profile.history.measures[measure] > 1.3 * usual + 3


@inlined
def halted_cycle(profile: Record, sample: Record) -> int:
    """The measure by which a machine has stopped or never rests, or -1.

    A machine runs every day and rests near zero, or is a state that changes several times a day.
    """
    history = profile.history
    rest, mean, half_day = history.usual.rest, history.usual.centre, STEPS_A_DAY / 2
    if not profile.peaks.days or history.least_size:
        return -1
    if history.nominal:
        measure = RUN if sample.level else REST
        return measure if _outlasts(profile, measure, half_day) and not is_new_state(history, sample) else -1
    if abs(sample.level) < mean / 2 and _outlasts(profile, REST, STEPS_A_DAY):
        return REST
    # What seldom runs, like a sauna, may just be having one of its rare days.
    if profile.peaks.median[STARTS] < 0.5 and history.measures[NO_PAUSE] < half_day:
        return -1
    if abs(rest) < mean / 2:
        for measure in (RUN, HIGH):
            if _outlasts(profile, measure, half_day):
                return measure
    return NO_PAUSE if abs(rest) < mean / 10 and _outlasts(profile, NO_PAUSE, STEPS_A_DAY) else -1


@inlined
def drop_ordinary_reasons(alarm: Record, profile: Record) -> None:
    """A measure that is within its usual peak explains nothing to an owner, whatever the trees made of it."""
    for each in range(MEASURE_COUNT):
        own = measure_behind(profile, each)
        value = profile.history.measures[own]
        if abs(value) <= profile.peaks.top[side_of(own, value)]:
            alarm.support[each] = 0.0


@inlined
def main_reason(alarm: Record, profile: Record, sample: Record) -> int:
    halted = halted_cycle(profile, sample)
    if halted >= 0:
        return halted
    if is_new_state(profile.history, sample):
        return NEW_STATE
    reason, cycles = SURPRISE_LONG, profile.history.nominal or switches(profile.history)
    for each in range(MEASURE_COUNT):
        # A gauge does not run or rest, and a state has no size.
        suits = cycles if each >= RUN else each >= SIGNED_COUNT or not profile.history.nominal
        if suits and alarm.support[each] > alarm.support[reason]:
            reason = each
    if reason in (SURPRISE_HELD, SURPRISE_LONG) and not profile.history.nominal:
        # Any large move is surprising too, but only the move has a direction to answer or to excuse.
        for each in (CHANGE_HELD, CHANGE_DAY, CHANGE_DAYS):
            change = profile.history.measures[each]
            if abs(change) > 2 * usual_peak(profile.peaks, each, change, profile.history.size):
                return each
    return measure_behind(profile, reason)


@inlined
def is_quiet_when_away(profile: Record, reason: int) -> bool:
    """In an empty home things fall and stop. They do not rise or run on, and a freezer still cycles."""
    if reason == measure_behind(profile, REST):
        return profile.peaks.top[reason] > 4 * STEPS_AN_HOUR
    if reason < SIGNED_COUNT:
        return profile.departure < 0
    return reason not in (measure_behind(profile, RUN), HIGH, NO_PAUSE, STARTS, NEW_STATE)


@inlined
def stays_in_new_state(profile: Record, sample: Record) -> bool:
    """For over two and a half hours at a stretch, in a variable that has had two days to show its states."""
    stayed = profile.history.measures[STEADY] >= 2.5 * STEPS_AN_HOUR
    return stayed and is_new_state(profile.history, sample) and profile.peaks.days >= 2


@inlined
def has_long_halted(profile: Record, sample: Record) -> bool:
    """A machine that cycles all day has been at rest, or without a rest, for several times its longest."""
    top, measures, halted = profile.peaks.top, profile.history.measures, halted_cycle(profile, sample)
    cycles = profile.peaks.days >= 2 and max(top[HIGH], top[REST]) < 4 * STEPS_AN_HOUR
    return cycles and halted in (RUN, REST, NO_PAUSE) and measures[halted] > 3 * top[halted] + STEPS_AN_HOUR


@inlined
def may_be_glitch(history: Record) -> bool:
    """Most of its departure came in one step, and has not yet been held for 50 minutes."""
    recent, jump, change = history.recent[0], 0.0, abs(history.measures[CHANGE])
    for place in range(history.place - HELD_STEPS + 1, history.place + 1):
        jump = max(jump, abs(recent[place] - recent[place - 1]))
    return (
        not history.nominal
        and jump > 0.7 * change
        and abs(history.measures[CHANGE_HELD]) < max(jump, change) / 3
    )


@inlined
def is_returning(alarm: Record, history: Record, value: float, age: float) -> bool:
    start = alarm.farthest if history.nominal else alarm.before[departure_span(alarm, value)]
    apart = abs(start - alarm.ordinary)
    return age < alarm.returning_until and abs(value - alarm.ordinary) < apart


@inlined
def start_anew(alarm: Record, profile: Record, age: float) -> None:
    """The variable is learned as a new one is."""
    history, peaks = profile.history, profile.peaks
    history.usual.count = history.unrest = 0.0
    for measure in range(MEASURE_COUNT):
        history.measures[measure] = 0.0
    peaks.days, peaks.steps_today = 0, 0.0
    for side in range(SIDES):
        peaks.today[side] = peaks.median[side] = peaks.top[side] = 0.0
    alarm.born, alarm.starts_anew, alarm.ratio = age, False, 0.0


@inlined
def _note_worst(alarm: Record, history: Record, sample: Record) -> None:
    alarm.worst_ratio = max(alarm.worst_ratio, alarm.ratio)
    for measure in range(MEASURE_COUNT):
        side = side_of(measure, history.measures[measure])
        alarm.worst[side] = max(alarm.worst[side], abs(history.measures[measure]))
    if alarm.reason == NEW_STATE:
        alarm.worst[SIDES] = max(alarm.worst[SIDES], sample.value)


@inlined
def _is_accepted(alarm: Record, history: Record) -> bool:
    if alarm.reason == NEW_STATE:
        return TOLERANCE * alarm.worst[SIDES] <= alarm.accepted[SIDES]
    side = side_of(alarm.reason, alarm.measures[alarm.reason])
    return 0 < alarm.accepted[side] >= alarm.worst[side]


@inlined
def _count_from_start(alarm: Record, history: Record, age: float, step: float) -> None:
    alarm.began = age - (STARTS_STEPS if alarm.reason == STARTS else history.measures[alarm.reason]) * step


@inlined
def raise_alarm(
    alarm: Record, profile: Record, sample: Record, of_value: Floats, reason: int, age: float, step: float
) -> None:
    history, span = profile.history, departure_span(alarm, sample.value)
    expect_instead(alarm.band, profile, sample, of_value, reason, alarm.before[span])
    if reason in (SURPRISE_HELD, SURPRISE_LONG, NEW_STATE):
        span = _COMBINATION
    elif reason in (WEEK, WEEK_LONG):
        span = _WEEKLY
    alarm.reason, alarm.began = reason, min(max(alarm.calm_at[span], alarm.born) + step, age)
    if RUN <= reason < MEASURE_COUNT:
        _count_from_start(alarm, history, age, step)
    alarm.raised, alarm.is_fine, alarm.became_normal = True, False, False
    alarm.harmful = halted_cycle(profile, sample) >= 0
    alarm.raised_at = alarm.reported_at = age
    alarm.ordinary, alarm.smoothed, alarm.farthest = alarm.band.expected, sample.value, sample.value
    alarm.calm_for = alarm.worst_ratio = alarm.returning_until = 0.0
    alarm.first_log_odds, alarm.first_ratio, alarm.back_at = alarm.log_odds, alarm.ratio, math.inf
    for measure in range(MEASURE_COUNT):
        alarm.measures[measure] = history.measures[measure]
    for side in range(SIDES + 1):
        alarm.worst[side] = 0.0
    _note_worst(alarm, history, sample)
    alarm.hidden = _is_accepted(alarm, history)
    alarm.news = NOTHING if alarm.hidden else RAISED


@inlined
def _is_still_off(alarm: Record, profile: Record, sample: Record) -> bool:
    """The models get used to a fault, so it is also held against what was expected before it."""
    history, reason = profile.history, alarm.reason
    if RUN <= reason < MEASURE_COUNT:
        return history.measures[reason] > usual_peak(profile.peaks, reason, 1, history.size)
    if history.nominal:
        return sample.value == alarm.farthest
    side, reach = math.copysign(1.0, alarm.farthest - alarm.ordinary), abs(alarm.farthest - alarm.ordinary)
    # A glitch during a fault must not pass for its farthest point.
    alarm.smoothed += sample.steps / STEPS_AN_HOUR * min(max(sample.value - alarm.smoothed, -reach), reach)
    held = alarm.ordinary + side * min(
        side * (alarm.smoothed - alarm.ordinary), side * (sample.value - alarm.ordinary)
    )
    if side * held > side * alarm.farthest and abs(history.measures[CHANGE_DAY]) > reach:
        alarm.farthest = held
    # What cycles passes through the faulty value in its ordinary life, so its mean must be off too.
    return side * ((held if switches(history) else sample.value) - alarm.ordinary) > reach / 3


@inlined
def carry_on(alarm: Record, profile: Record, sample: Record, age: float, step: float) -> None:
    history, halted = profile.history, halted_cycle(profile, sample)
    if halted >= 0 and not alarm.harmful:
        alarm.harmful, alarm.reason = True, halted
        alarm.measures[halted] = history.measures[halted]
    _note_worst(alarm, history, sample)
    recent = history.averages[0, HOURS]
    returning = abs(sample.level - alarm.ordinary) < abs(recent - alarm.ordinary) / 2 and alarm.reason < WEEK
    off = _is_still_off(alarm, profile, sample)
    if off or (alarm.ratio > 1 and WEEK <= alarm.reason < RUN):
        alarm.back_at = math.inf
    else:
        alarm.back_at = min(alarm.back_at, age)
    calm = not off and (alarm.ratio < CALM or returning)
    alarm.calm_for = alarm.calm_for + sample.steps if calm else 0.0
    # A fault of a machine's runs is not over until it has had time to run again.
    waits = switches(history) and alarm.reason < RUN
    if alarm.calm_for >= CALM_STEPS + waits * min(profile.peaks.median[REST], STEPS_A_DAY / 2):
        alarm.raised, alarm.harmful, alarm.news = False, False, NOTHING if alarm.hidden else RECOVERED
        alarm.returning_until = age + min(age - alarm.began, DAY)
        forget_recent(history, sample.level, 1)
        history.measures[DAILY_MEAN] = history.measures[WEEK_LONG] = 0.0
    elif alarm.hidden and not _is_accepted(alarm, history):
        alarm.hidden, alarm.news, alarm.reported_at = False, RAISED, age
    elif not alarm.hidden and age - alarm.reported_at >= STEPS_AN_HOUR * step:
        alarm.news, alarm.reported_at = STILL_RAISED, age
    for side in range(SIDES + 1 if alarm.is_fine else 0):
        alarm.accepted[side] = max(alarm.accepted[side], TOLERANCE * alarm.worst[side])
