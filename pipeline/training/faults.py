"""Faults of many shapes, planted in a home's readings, with the rows at which an owner would want to know.

Each family is tried on a variable, and declines where its fault would be ordinary for that variable.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pipeline.features.vector import is_watched
from pipeline.records import DAY, HOUR, Floats, SensorClass
from pipeline.training.homes import Home
from pipeline.training.simulated import ERROR_CODES

Flags = NDArray[np.bool_]
# A fault is sized by this much of the variable's past, and is cut off after this long.
PAST, LONGEST = 21 * DAY, 5 * DAY
# In hours: anything that is over sooner may be a glitch.
GLITCH = 0.7
# People plug things in for some hours, so until then a rise of power is no fault, nor is one of a few watts.
PLUGGED_IN, WATTS = 6.0, (50, 500)


class Spoilt(NamedTuple):
    values: Floats
    hours: float
    # By row, how much an owner would want to know: 0 until the fault is plain, and about 1 from then on.
    plain: Flags | Floats


class Fault(NamedTuple):
    family: str
    # The home's rows from the fault's start on, and by column, those at which it is plain.
    values: Floats
    plain: dict[int, Flags | Floats]
    # The fault's own rows. The rest are its aftermath.
    rows: int


@dataclass
class Victim:
    """A variable's past, and its healthy values from the fault's start on, `hours` into it."""

    rng: np.random.Generator
    past: Floats
    interval: float
    values: Floats
    hours: Floats
    least_size: float
    by_physics: bool
    young: bool
    nominal: bool
    follows: bool
    sensor_class: SensorClass

    def scale(self, low: float, high: float) -> float:
        return float(np.exp(self.rng.uniform(np.log(low), np.log(high))))

    def longest(self, flags: Flags) -> float:
        edges = np.flatnonzero(np.diff(flags, prepend=False, append=False))
        return float(np.diff(edges)[::2].max(initial=0)) * self.interval

    def after(self, usual: float, values: Floats, times: float = 1.5) -> Spoilt:
        """A fault that is plain once it has clearly outlasted the `usual` hours."""
        plain = max(times * usual, usual + 1.5)
        return Spoilt(values, plain + self.scale(4, 24), self.hours >= plain)

    @cached_property
    def range(self) -> Floats:
        return np.quantile(self.past, [0.02, 0.995])

    @cached_property
    def running(self) -> Flags:
        return self.past > self.range[0] + 0.25 * np.ptp(self.range)

    @cached_property
    def deviation(self) -> float:
        """Without any error codes."""
        low, middle, high = np.quantile(self.past, [0.03, 0.5, 0.97])
        return float(self.past[abs(self.past - middle) <= 4 * (high - low)].std())

    @property
    def noticeable(self) -> float:
        return (
            max(2.5 * self.deviation, 1.5 * self.least_size * self.by_physics)
            or 0.1 * abs(self.past[0])
            or 1.0
        )

    @cached_property
    def is_load(self) -> bool:
        """It uses or moves something, so it is never much under zero and often near it."""
        rest, peak = self.range
        numeric = not (self.nominal or self.least_size)
        return bool(numeric and peak > rest > -0.05 * peak and rest < 0.45 * peak and self.running.any())

    @property
    def is_blurred(self) -> bool:
        """It may be a machine whose runs and rests are blurred in means over a longer time."""
        unknown = not (self.nominal or self.least_size or self.is_load)
        varies = self.range[0] > 0 and np.ptp(self.range) > 0.08 * self.range[1] and self.running.any()
        return bool(unknown and self.interval >= 0.25 and varies)

    @property
    def cycles(self) -> bool:
        return self.is_load or self.is_blurred

    @property
    def is_gauge(self) -> bool:
        return not (self.nominal or self.is_load)


def course(victim: Victim, hours: float) -> Floats:
    """From 0 to about 1 within `hours`: by a ramp, an approach or an ever faster rise."""
    share = (victim.hours + victim.interval * victim.rng.random()) / hours
    shapes = np.minimum(share, 1), 1 - np.exp(-2.5 * share), np.minimum(share, 1) ** 2
    return shapes[victim.rng.choice(3, p=[0.45, 0.45, 0.1])]


def _moved(victim: Victim, move: NDArray[Any], hours: float, soonest: float = 0.3) -> Spoilt:
    """A smaller move must last longer, and in a home's first days it counts for little."""
    size = abs(move) / victim.noticeable
    if victim.sensor_class == SensorClass.POWER and move.max() > 0:
        soonest, hours = PLUGGED_IN, hours + PLUGGED_IN
    plain = (size >= min(0.65, 0.9 * size.max())) & (
        victim.hours >= max(soonest, 1.1 / max(size.max() ** 2, 0.55))
    )
    return Spoilt(
        victim.values + move,
        hours,
        plain * np.minimum(size / 1.6, 1) ** (3.5 if victim.young else 0.7),
    )


def _signed_size(victim: Victim, least: float) -> float:
    size = victim.noticeable * (victim.scale(least, 3) if victim.rng.random() < 0.9 else victim.scale(3, 30))
    if victim.sensor_class == SensorClass.POWER:
        falls = victim.rng.random() < 0.4
        return -victim.past.min() * victim.rng.uniform(0.7, 1) if falls else max(size, victim.scale(*WATTS))
    can_fall = not 0 <= victim.past.min() < size
    return -size if can_fall and victim.rng.random() < 0.5 else size


def quick_offset(victim: Victim) -> Spoilt | None:
    if not victim.is_gauge:
        return None
    onset = victim.scale(0.1, 3)
    move = _signed_size(victim, 0.45) * course(victim, onset)
    return _moved(victim, move, onset + victim.scale(3, 7), GLITCH if onset < 0.3 else 0.3)


def _drift(victim: Victim, onset: float) -> Spoilt | None:
    if not victim.is_gauge:
        return None
    return _moved(victim, _signed_size(victim, 1.1) * course(victim, onset), onset + victim.scale(2, 10))


def slow_offset(victim: Victim) -> Spoilt | None:
    return _drift(victim, victim.scale(3, 40))


def creeps(victim: Victim) -> Spoilt | None:
    return _drift(victim, victim.scale(40, 110))


def swings(victim: Victim) -> Spoilt | None:
    """A controller that hunts, or a contact that comes and goes."""
    if not victim.is_gauge:
        return None
    wave = np.sin(victim.hours * 2 * np.pi / victim.scale(1, 8))
    return _moved(
        victim, _signed_size(victim, 0.9) * (wave if victim.rng.random() < 0.6 else 1.0 * (wave > 0)), 10, 1.5
    )


def error_code(victim: Victim) -> Spoilt | None:
    code = victim.rng.choice(ERROR_CODES) + victim.values * (victim.rng.random() < 0.3)
    if victim.nominal or not np.nanmin(abs(code - victim.values)) > 3 * victim.noticeable + np.ptp(
        victim.past
    ):
        return None
    return Spoilt(code, 4, victim.hours >= GLITCH)


def glitch(victim: Victim) -> Spoilt | None:
    """No fault: a wild value that is soon over."""
    if victim.nominal:
        return Spoilt(
            np.full_like(victim.values, victim.past.max() + 1), victim.scale(0.1, 1), victim.hours < 0
        )
    size = victim.rng.choice([-1, 1]) * victim.noticeable * victim.scale(1, 1000)
    return Spoilt(victim.values + size, victim.rng.uniform(0.05, GLITCH - 0.05), victim.hours < 0)


def runs_on(victim: Victim) -> Spoilt | None:
    if not victim.cycles or victim.sensor_class == SensorClass.SOLAR:
        return None
    level = np.median(victim.past[victim.running]) * (
        1 if victim.rng.random() < 0.6 else victim.scale(0.6, 2)
    )
    usual = victim.longest(
        victim.past > victim.range[0] + min(0.6 * (level - victim.range[0]), 0.25 * np.ptp(victim.range))
    )
    noise = victim.rng.normal(1, victim.scale(0.005, 0.1), len(victim.values))
    return victim.after(usual, level * noise) if usual < 7 else None


def stops(victim: Victim) -> Spoilt | None:
    if not victim.cycles:
        return None
    usual, idle = victim.longest(~victim.running), victim.past[victim.past <= victim.range[0]]
    values = victim.rng.choice(idle if victim.rng.random() < 0.5 else [victim.range[0]], len(victim.values))
    if victim.sensor_class == SensorClass.SOLAR:
        return victim.after(24, values)
    return victim.after(usual, values * (victim.rng.random() < 0.7)) if usual < 12 else None


def stops_cycling(victim: Victim) -> Spoilt | None:
    """A machine that always draws something, like one with a variable speed, stays at its lowest."""
    usual = victim.longest(~victim.running) if victim.is_blurred else np.inf
    return victim.after(usual, np.full_like(victim.values, victim.range[0]), 2) if usual < 9 else None


def leaks(victim: Victim) -> Spoilt | None:
    """Far less than any use, steadily or in pulses, on what used to rest for hours."""
    if not victim.is_load or victim.sensor_class == SensorClass.SOLAR:
        return None
    trickle = (victim.past.mean() - victim.range[0]) * victim.scale(0.35, 3)
    resting = victim.past < victim.range[0] + 0.3 * trickle
    if resting.mean() < 0.6 or victim.longest(resting) < 4 or victim.longest(~resting) > 7:
        return None
    if victim.rng.random() < 0.6:
        return victim.after(victim.longest(~resting), victim.values + trickle, 2)
    pulses = victim.rng.random(len(victim.values)) < victim.rng.uniform(0.2, 0.6)
    return victim.after(12, victim.values + trickle * pulses)


def gain(victim: Victim) -> Spoilt | None:
    """Each run takes far more, or for what follows something else, far less."""
    if not victim.is_load:
        return None
    level = np.median(victim.past[victim.running])
    if victim.follows:
        factor = (
            victim.scale(0.1, 0.65)
            if victim.sensor_class == SensorClass.SOLAR
            else victim.rng.choice([0.4, 0.6, 1.6, 2])
        )
        plain = abs(factor - 1) * victim.values > 0.7 * victim.deviation
    elif victim.past.max() < 1.6 * level and victim.sensor_class != SensorClass.SOLAR:
        factor, plain = victim.scale(1.9, 4), victim.values > 0.8 * level
    else:
        return None
    plain &= np.cumsum(plain) * victim.interval > (1.5 if victim.follows else GLITCH)
    return Spoilt(victim.values * factor, 30, plain)


def short_cycles(victim: Victim) -> Spoilt | None:
    """A machine starts several times as often."""
    if victim.is_gauge or victim.sensor_class in (SensorClass.SOLAR, SensorClass.MOTION):
        return None
    runs = np.count_nonzero(np.diff(victim.running)) / 2
    period = len(victim.past) / max(runs, 1) / victim.scale(3, 12)
    if period < 2 or victim.longest(~victim.running) > 8:
        return None
    on = np.arange(len(victim.values)) % period < max(1, period * victim.running.mean())
    return victim.after(3, np.where(on, np.median(victim.past[victim.running]), victim.range[0]))


def sticks_midway(victim: Victim) -> Spoilt | None:
    """At a value in its range that it hardly ever has."""
    level = victim.range[0] + np.ptp(victim.range) * victim.rng.uniform(0.2, 0.8)
    near = abs(victim.past - level) < 0.12 * np.ptp(victim.range)
    if victim.nominal or not 0.1 < victim.running.mean() < 0.9 or near.mean() > 0.03:
        return None
    noise = victim.rng.normal(0, victim.scale(0.002, 0.04) * np.ptp(victim.range), len(victim.values))
    return victim.after(victim.longest(near), level + noise)


def out_of_turn(victim: Victim) -> Spoilt | None:
    """Ordinary values at the wrong time: those of some other hour, or one of them throughout."""
    if not victim.follows or victim.sensor_class == SensorClass.SOLAR:
        return None
    if victim.rng.random() < 0.5:
        values = np.resize(np.roll(victim.past, victim.rng.integers(len(victim.past))), len(victim.values))
    else:
        values = victim.rng.choice(victim.past) + victim.rng.normal(
            0, 0.05 * victim.deviation, len(victim.values)
        )
    off = abs(values - victim.values) > victim.deviation
    rows = max(round(2 / victim.interval), 1)
    return Spoilt(
        values, victim.scale(5, 14), off & (np.convolve(off, np.ones(rows))[: len(off)] > 0.7 * rows)
    )


def ignores_timetable(victim: Victim) -> Spoilt | None:
    """What runs to a timetable stays on when it should stop, or stays off when it should start."""
    if not victim.follows or victim.sensor_class != SensorClass.POWER:
        return None
    low, high = np.quantile(victim.past, [0.15, 0.85])
    change = victim.values[0] - victim.values
    move = np.where(abs(change) > 0.3 * (high - low), change * victim.rng.uniform(0.6, 1), 0)
    off = abs(move) > 0.45 * (high - low)
    wrong = np.cumsum(off) * victim.interval
    hours = victim.hours[np.argmax(wrong >= victim.scale(6, 14))]
    return Spoilt(victim.values + move, hours, off & (wrong > 2)) if 0 < hours < 30 else None


def state_sticks(victim: Victim) -> Spoilt | None:
    if not victim.nominal:
        return None
    code = victim.rng.choice(np.unique(victim.past))
    usual, elsewhere = victim.longest(victim.past == code), victim.longest(victim.past != code)
    cycles = max(usual, elsewhere) < 7 and victim.sensor_class != SensorClass.MOTION
    if usual > 7 or not (cycles or (victim.past == code).mean() < 0.4):
        return None
    return victim.after(
        usual if cycles else max(usual, 2), np.full_like(victim.values, code), 1.5 if cycles else 3
    )


def new_state(victim: Victim) -> Spoilt | None:
    if not victim.nominal or victim.sensor_class == SensorClass.MOTION:
        return None
    return Spoilt(np.full_like(victim.values, victim.past.max() + 1), 5, victim.hours >= 1.5)


# Each with its weight among the families that suit a variable.
FAMILIES: dict[Callable[[Victim], Spoilt | None], float] = {
    quick_offset: 22, slow_offset: 6, creeps: 3, swings: 0.8, error_code: 0.7,
    glitch: 1.2, runs_on: 7, stops: 12, stops_cycling: 20, leaks: 4,
    gain: 4, short_cycles: 12, sticks_midway: 4, out_of_turn: 16,
    ignores_timetable: 24, state_sticks: 8, new_state: 3,
}  # fmt: skip
# The share of faults of a gauge that others of its quantity have too, as when the heating fails.
_TOGETHER: dict[Callable[[Victim], Spoilt | None], float] = {
    slow_offset: 0.45,
    creeps: 0.1,
    quick_offset: 0.05,
}


def _victim(
    home: Home, column: int, start: int, stop: int, young: bool, rng: np.random.Generator
) -> Victim | None:
    """A young home's fault is sized by the weeks that follow it."""
    first = int(np.searchsorted(home.times, home.times[start] - PAST))
    last = max(start, int(np.searchsorted(home.times, home.times[first] + PAST)))
    past, values = home.values[first:last, column], home.values[start:stop, column]
    interval = float(np.median(np.diff(home.times[first:last]))) / HOUR
    past, truth = past[~np.isnan(past)], home.truth[column]
    if len(past) * interval < 24 * 5 or np.isnan(values).mean() > 0.6:
        return None
    hours = (home.times[start:stop] - home.times[start]) / HOUR
    # Nobody knows how small a change matters in a sensor that says nothing of itself.
    known = home.variables[column].least_size or rng.random() < 0.4
    about = truth.least_size, bool(known), young, truth.nominal, column in home.followers, truth.sensor_class
    return Victim(rng, past, interval, values, hours, *about)


def _total_of(home: Home, column: int) -> int | None:
    """The meter that this load is a part of."""
    sample = home.values[:: max(len(home.values) // 2000, 1)]
    busy = sample[sample[:, column] > np.nanmean(sample[:, column])]
    covers = (busy >= 0.9 * busy[:, [column]]).sum(axis=0) > 0.95 * (~np.isnan(busy)).sum(axis=0)
    totals = [j for j, each in enumerate(home.truth) if covers[j] and j != column and not each.least_size]
    totals = [
        j
        for j in totals
        if np.nanmean(busy[:, j]) > np.nanmean(sample[:, j]) + 0.5 * np.nanstd(sample[:, column])
    ]
    return totals[0] if totals else None


def plant(home: Home, start: int, aftermath: float, young: bool, rng: np.random.Generator) -> Fault | None:
    """One fault from the row `start` on, followed by `aftermath` healthy hours. None if none suits."""
    stop = int(np.searchsorted(home.times, home.times[start] + LONGEST))
    odds = np.array([is_watched(each) * (1 + (each.least_size > 0)) for each in home.truth], float)
    victims: dict[int, Victim | None] = {}
    weights = np.array(list(FAMILIES.values()))
    if home.subtle:
        odds *= [j in home.followers for j in range(len(odds))]
        weights *= [family in (out_of_turn, gain) for family in FAMILIES]
    for _ in range(30 if odds.any() else 0):
        column = int(rng.choice(len(odds), p=odds / odds.sum()))
        family = list(FAMILIES)[rng.choice(len(weights), p=weights / weights.sum())]
        if column not in victims:
            victims[column] = _victim(home, column, start, stop, young, rng)
        if (victim := victims[column]) and (spoilt := family(victim)):
            break
    else:
        return None
    rows, length = np.searchsorted(victim.hours, [spoilt.hours, spoilt.hours + aftermath])
    values, plain = home.values[start : start + length].copy(), {column: spoilt.plain[:rows]}
    move = (spoilt.values - victim.values)[:rows]
    values[:rows, column] += move
    if victim.cycles and (total := _total_of(home, column)) is not None:
        values[:rows, total] = np.maximum(values[:rows, total] + np.nan_to_num(move), 0)
    name = family.__name__
    for j in home.followers - {column} if home.subtle else ():
        # Of twins that disagree, either may fairly be named.
        if home.truth[j].sensor_class == victim.sensor_class == SensorClass.SOLAR:
            plain[j] = np.zeros(rows)
    if victim.least_size and rng.random() < _TOGETHER.get(family, 0):
        name, share = "together", rng.choice([0.5, 1, 1])
        for j, each in enumerate(home.truth):
            if j != column and odds[j] and each.least_size == victim.least_size and rng.random() < share:
                values[:rows, j] += np.nan_to_num(move) * rng.uniform(0.7, 1.1)
                plain[j] = plain[column]
    return Fault(name, values, plain, int(rows))
