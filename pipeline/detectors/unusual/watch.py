"""The kernel that judges a key's variables at each step: features, then the model, then the alarms."""

import math

import numpy as np

from pipeline.compiled import inlined, kernel
from pipeline.course import ACCEPTED, AWAY, LEARNING, SILENCED
from pipeline.detectors.unusual.alarms import (
    CALM,
    NOTHING,
    RAISED,
    WAY_BACK,
    carry_on,
    drop_ordinary_reasons,
    has_long_halted,
    is_quiet_when_away,
    is_returning,
    main_reason,
    may_be_glitch,
    note_calm,
    raise_alarm,
    start_anew,
    stays_in_new_state,
)
from pipeline.detectors.unusual.bands import draw_band, expect
from pipeline.detectors.unusual.budget import (
    key_threshold,
    ratio_of,
    spend,
    variable_threshold,
)
from pipeline.detectors.unusual.forest import FIRST_TREES, add_up, attribute
from pipeline.detectors.unusual.reasons import REASON_OF
from pipeline.features.measures import DAYS, RUN, UNEXPECTED, move_on
from pipeline.features.peaks import note_peaks, usual_peak
from pipeline.features.vector import fill_features, measure_all
from pipeline.models.red.conditionals import SURPRISE
from pipeline.models.steps import CLOCK_TERMS, step_length
from pipeline.records import DAY, Floats
from pipeline.variables.course import note
from pipeline.variables.robust_statistics import STEPS_A_DAY
from pipeline.variables.table import Record, Records, blank_record

POLICY = np.dtype(
    [
        ("incidents_per_week", "f8"),
        ("learn_for", "f8"),
        ("normal_after", "f8"),
        # The forest's own numbers.
        ("trees", "i8"),
        ("most_added", "f8"),
        ("base", "f8"),
        ("slope", "f8"),
        ("watched", "f8"),
        ("steps", "i8"),  # so far
        ("homecoming", "i8"),  # steps left in which the home returns to its ways
        ("spent", "f8"),  # a fading count of incidents
        ("threshold", "f8"),
    ],
    align=True,
)
BLANK_POLICY = blank_record(POLICY)
# What each tick tells the score: how odd the oddest variable is at that moment, the largest of the model's
# ratios, and the number of alarms.
ODDEST, HELD, ALARMS, SCORE_INPUTS = range(4)


@inlined
def _judge(alarm: Record, policy: Record, plain: bool, nodes: Records, features: Floats) -> None:
    threshold = variable_threshold(policy, alarm.sensitivity, 0.0 if alarm.raised else alarm.spent)
    done = min(FIRST_TREES, policy.trees)
    alarm.log_odds = add_up(nodes, 0, done, features)
    # Twice as many trees are asked each time, for as long as the rest could still reach the threshold.
    while done < policy.trees and alarm.log_odds + policy.most_added > threshold:
        more = min(2 * done, policy.trees)
        alarm.log_odds += add_up(nodes, done, more, features)
        done = more
    if plain:
        # The trees' sum is bounded, and a wide key's threshold can lie beyond it.
        alarm.log_odds = max(alarm.log_odds, max(policy.base, policy.threshold) + policy.slope)
    alarm.ratio = ratio_of(alarm.log_odds - threshold, policy.slope)


@inlined
def _oddness(profile: Record, of_value: Floats) -> float:
    change, size = profile.history.measures[UNEXPECTED], profile.history.size
    odd = (
        math.nan
        # On its first day a variable has no peaks to hold a change against.
        if profile.history.nominal or not profile.peaks.days
        else abs(change) / (usual_peak(profile.peaks, UNEXPECTED, change, size) + size / 4)
    )
    return np.minimum(np.fmax(odd, of_value[SURPRISE] / 3), 1e6)


@inlined
def _learn(alarm: Record, profile: Record, sample: Record, age: float, away: bool) -> None:
    """A harmless fault counts as one odd day, so that what keeps happening stops being reported."""
    if away and not (alarm.raised or alarm.became_normal or profile.history.nominal):
        alarm.ordinary, alarm.returning_until = profile.history.averages[0, DAYS], age + DAY
    may_learn = alarm.learns and not (away or alarm.harmful)
    if may_learn:
        note_peaks(profile.peaks, profile.history, 0.0 if alarm.raised else sample.steps)
    move_on(profile.history, sample, may_learn and not alarm.raised)


@inlined
def _is_beside_glitch(profiles: Records, profile: Record) -> bool:
    """A wild value makes its relatives look unexpected, and they must not be blamed while it waits."""
    beside = False
    for other in profiles:
        beside |= abs(other.departure) > max(abs(profile.departure), 1.0) and may_be_glitch(other.history)
    return beside


@inlined
def _decide(
    alarm: Record, profiles: Records, j: int, sample: Record, of_value: Floats, policy: Record, age: float
) -> None:
    """The variable has passed its threshold."""
    profile = profiles[j]
    drop_ordinary_reasons(alarm, profile)
    reason = main_reason(alarm, profile, sample)
    if reason < RUN and (may_be_glitch(profile.history) or _is_beside_glitch(profiles, profile)):
        alarm.ratio = 1.0
    elif (reason < RUN or alarm.became_normal) and is_returning(alarm, profile.history, sample.value, age):
        alarm.ratio, alarm.starts_anew = 0.0, alarm.became_normal
    elif policy.homecoming and is_quiet_when_away(profile, reason):
        alarm.ratio = 0.0
    else:
        raise_alarm(alarm, profile, sample, of_value, reason, age, step_length(age, policy.learn_for))


@inlined
def _notice_repair(alarm: Record, sample: Record, age: float) -> None:
    """What was learned of a fault that had become normal is of no use once it is mended."""
    back = abs(sample.value - alarm.ordinary) < abs(alarm.farthest - alarm.ordinary) / 3
    if back and alarm.became_normal and age < alarm.returning_until:
        alarm.became_normal, alarm.starts_anew, alarm.returning_until = False, True, age + DAY


@inlined
def become_normal(alarm: Record, age: float) -> None:
    alarm.raised = alarm.harmful = False
    alarm.became_normal = alarm.starts_anew = True
    alarm.returning_until = age + WAY_BACK


@inlined
def _note_course(
    alarm: Record, profile: Record, sample: Record, tick: Record, learn_for: float, away: bool
) -> bool:
    band, learned = alarm.band, tick.age - alarm.born >= learn_for
    flags = LEARNING * (not learned) + SILENCED * (not profile.watched or alarm.muted) + AWAY * away
    flags += ACCEPTED * (alarm.raised and (alarm.is_fine or alarm.hidden))
    seen, expected = (sample.value, sample.lowest, sample.highest), (band.expected, band.low, band.high)
    return note(alarm.course, tick.clock, profile.history.nominal, *seen, *expected, alarm.ratio, flags)


@kernel
def watch(
    policies: Records,
    profiles: Records,
    alarms: Records,
    nodes: Records,
    features: Floats,
    ticks: Records,
    samples: Records,
    of_values: Floats,
    of_changes: Floats,
    away: bool,
    start: int,
    inputs: Floats,
) -> int:
    """Goes through the ticks from `start`. Stops after one that has `news` and returns it, or else -1."""
    policy = policies[0]
    for t in range(start, len(ticks)):
        tick, news, opened, oddest, held, raised = ticks[t], False, False, math.nan, 0.0, 0
        policy.homecoming = STEPS_A_DAY if away else max(policy.homecoming - tick.steps, 0)
        policy.threshold, age = key_threshold(policy), tick.age
        for j in range(len(alarms)):
            if alarms[j].starts_anew:
                start_anew(alarms[j], profiles[j], age)
        largest, second = measure_all(profiles, samples[t], of_values[t], of_changes[t])
        for j in range(len(alarms)):
            alarm, profile, sample, of_value = alarms[j], profiles[j], samples[t, j], of_values[t, j]
            alarm.news = NOTHING
            if not math.isnan(sample.value):
                alarm.born = age if math.isnan(alarm.born) else alarm.born
                oddest = np.fmax(oddest, _oddness(profile, of_value))
                if profile.watched and (alarm.raised or age - alarm.born >= policy.learn_for):
                    other = second if abs(profile.departure) == largest else largest
                    fill_features(
                        profiles, j, sample, of_value, of_changes[t, CLOCK_TERMS + j], other, features
                    )
                    plain = stays_in_new_state(profile, sample) or has_long_halted(profile, sample)
                    _judge(alarm, policy, plain, nodes, features)
                if alarm.raised:
                    carry_on(alarm, profile, sample, age, step_length(age, policy.learn_for))
                    if alarm.raised and alarm.hidden and age - alarm.raised_at >= policy.normal_after:
                        become_normal(alarm, age)
                elif alarm.ratio > 1:
                    attribute(nodes, policy.trees, features, REASON_OF, alarm.support)
                    _decide(alarm, profiles, j, sample, of_value, policy, age)
                if not alarm.raised:
                    _notice_repair(alarm, sample, age)
                    note_calm(alarm, profile, sample, of_value, age)
                    expect(alarm.band, profile, sample, of_value, alarm.ratio > CALM / 2)
                _learn(alarm, profile, sample, age, away)
                held = max(held, alarm.ratio, 1.0 * alarm.raised)
            alarm.spent = spend(alarm.spent, tick.steps, alarm.news == RAISED)
            draw_band(alarm.band, sample.value, policy.steps, tick.steps)
            news |= _note_course(alarm, profile, sample, tick, policy.learn_for, away) | (
                alarm.news != NOTHING
            )
            opened, raised = opened | (alarm.news == RAISED and not alarm.muted), raised + alarm.raised
        policy.spent, policy.steps = spend(policy.spent, tick.steps, opened), policy.steps + tick.steps
        inputs[t, ODDEST], inputs[t, HELD], inputs[t, ALARMS] = oddest, held, raised
        if news:
            return t
    return -1
