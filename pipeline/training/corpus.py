"""How many examples come from which homes."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from pipeline.records import DAY
from pipeline.training.examples import Episode, examples_of
from pipeline.training.homes import Home
from pipeline.training.simulated import simulated_home

# Each real home gives this many faults, and weighs as much as this many days, however long it is.
_FAULTS_A_HOME, _DAYS_A_HOME = 900, 300
# These shares of that come from it with its columns unnamed, and from its hourly means.
_UNNAMED, _HOURLY = 0.3, 0.2
# It is also installed anew this many times, for this many days with this many faults.
_YOUNG_COPIES, _YOUNG_DAYS, _YOUNG_FAULTS = 16, 8, 8
SIMULATED_HOMES, _FAULTS_A_SIMULATED_HOME, _SIMULATED_WEIGHT = 240, 48, 0.47


class Source(NamedTuple):
    # The real home's name, or "" for a simulated one.
    home: str
    episodes: list[Episode]


def _weighted(episodes: list[Episode], weight: float) -> list[Episode]:
    return [each._replace(weight=each.weight * weight) for each in episodes]


def real_sources(home: Home, rng: np.random.Generator) -> Iterator[Source]:
    unnamed = home.unnamed(range(len(home.variables)))
    for version, share in ((home, 1 - _UNNAMED - _HOURLY), (unnamed, _UNNAMED), (home.hourly(), _HOURLY)):
        examples = examples_of(version, 0, len(version.times), round(share * _FAULTS_A_HOME), rng)
        yield Source(home.name, _weighted(examples, share * _DAYS_A_HOME / home.days))
    latest = np.searchsorted(home.times, home.times[-1] - _YOUNG_DAYS * DAY)
    for first in rng.integers(latest, size=_YOUNG_COPIES).tolist():
        last = int(np.searchsorted(home.times, home.times[first] + _YOUNG_DAYS * DAY))
        version = unnamed if rng.random() < _UNNAMED else home
        yield Source(home.name, examples_of(version, first, last, _YOUNG_FAULTS, rng))


def simulated_sources(count: int, rng: np.random.Generator, subtle: bool = False) -> Iterator[Source]:
    for own in rng.spawn(count):
        home = simulated_home("", own, subtle)
        examples = examples_of(home, 0, len(home.times), _FAULTS_A_SIMULATED_HOME, own)
        yield Source("", _weighted(examples, _SIMULATED_WEIGHT))
