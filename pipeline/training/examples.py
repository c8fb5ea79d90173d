"""Episodes of features, from a home as it was and from copies of it that go wrong.

A home is replayed once. At intervals its state is copied, and the copy lives through one planted fault.
"""

import math
from copy import deepcopy
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pipeline.compiled import kernel
from pipeline.features.measures import MEASURE_COUNT, move_on
from pipeline.features.peaks import note_peaks
from pipeline.features.vector import (
    BLANK_PROFILE,
    FEATURE_COUNT,
    FEATURES,
    TO_TOP,
    describe,
    fill_features,
    measure_all,
)
from pipeline.models.evidence import Models
from pipeline.models.steps import CLOCK_TERMS
from pipeline.records import DAY, HOUR, Block, Floats, Integers
from pipeline.settings import StreamSettings
from pipeline.training.faults import Fault, plant
from pipeline.training.homes import Home
from pipeline.variables.robust_statistics import STEPS_A_DAY
from pipeline.variables.table import Records

Singles = NDArray[np.float32]
_INTERVAL, _NEW_STATE = FEATURES.index("interval"), FEATURES.index("new_state")
# A variable's first hours are never judged, and for this long its home is young.
_YOUNGEST, _YOUNG = 3 * HOUR, 8 * DAY
# An episode has at most this many rows. Faults weigh as if a key had this many a day.
_ROWS_A_FAULT, _ROWS_A_DAY, _FAULTS_A_DAY = 18, 20, 0.2
# Of a fault that many variables share, only this many are taken.
_MOST_COLUMNS = 2
# A false alarm beside a fault or just after it counts this many times, as it blames the wrong sensor.
_BYSTANDERS = 3.0
# Healthy days are all kept from this ratio to the usual peak on, and ever fewer below it.
_ALL_KEPT, _LEAST_KEPT = 2.5, 0.05
# The hours after a fault in which a variable may still look wrong, and those that follow as healthy.
_FADING, _AFTERMATH = 1.0, 14.0


class Episode(NamedTuple):
    """Some steps of one variable: of a fault, which should open one incident, or of a healthy day."""

    features: Singles
    weight: float
    # The fault's family, or "".
    family: str = ""
    # By row of a fault: the share of its plain steps that came before, and how much an owner wants to know.
    shares: Floats = np.zeros(0)
    worth: Floats = np.zeros(0)


@kernel
def _features(
    profiles: Records, samples: Records, of_values: Floats, of_changes: Floats, out: Singles
) -> None:
    """As the detector has them while it has found nothing. Rows that it would not judge are left alone."""
    for tick in range(len(samples)):
        largest, second = measure_all(profiles, samples[tick], of_values[tick], of_changes[tick])
        for j in range(len(profiles)):
            profile, sample = profiles[j], samples[tick, j]
            if math.isnan(sample.value):
                continue
            if profile.watched:
                other = second if abs(profile.departure) == largest else largest
                conditionals = of_values[tick, j], of_changes[tick, CLOCK_TERMS + j]
                fill_features(profiles, j, sample, conditionals[0], conditionals[1], other, out[tick, j])
            note_peaks(profile.peaks, profile.history, sample.steps)
            move_on(profile.history, sample, True)


class _Replay:
    def __init__(self, home: Home) -> None:
        self.models = Models(StreamSettings())
        self.profiles = np.repeat(BLANK_PROFILE, len(home.variables))
        describe(self.profiles, home.variables)

    def copy(self, block: Block) -> "_Replay":
        return deepcopy(self, {id(block.variables): block.variables})

    def take(self, block: Block) -> tuple[Integers, Singles]:
        """Each tick's row, and its features by variable. Their interval is zero where there are none."""
        evidence = self.models.process(block)
        out = np.zeros((*evidence.samples.shape, FEATURE_COUNT), np.float32)
        _features(self.profiles, evidence.samples, evidence.of_values, evidence.of_changes, out)
        out[evidence.ticks["age"] < _YOUNGEST] = 0
        return evidence.ticks["row"], np.clip(out, -1e9, 1e9, out)


class _Collector:
    def __init__(self, rng: np.random.Generator) -> None:
        self._rng = rng
        self.episodes: list[Episode] = []

    def healthy(self, features: Singles, weight: float) -> None:
        """An episode for each variable and day. Quiet days are seldom kept, and then weigh more."""
        ratios = features[:, :, TO_TOP : TO_TOP + MEASURE_COUNT]
        largest = np.maximum(ratios.max(axis=2), features[:, :, _NEW_STATE])
        days = np.cumsum(np.maximum(features[:, :, _INTERVAL].max(axis=1), 1)) // STEPS_A_DAY
        for ticks in np.split(np.arange(len(days)), np.flatnonzero(np.diff(days)) + 1):
            judged = features[ticks, :, _INTERVAL] > 0
            chances = np.clip((largest[ticks].max(axis=0, initial=0) / _ALL_KEPT) ** 2.5, _LEAST_KEPT, 1)
            for j in np.flatnonzero((self._rng.random(len(chances)) < chances) & judged.any(axis=0)):
                own = ticks[judged[:, j]]
                suspect = np.square(np.maximum(ratios[own, j], 0)).sum(axis=1) + largest[own, j] ** 2
                rows = own[np.argsort(-suspect * self._rng.lognormal(0, 0.5, len(own)))[:_ROWS_A_DAY]]
                self.episodes.append(Episode(features[rows, j], weight / chances[j]))

    def faulty(self, fault: Fault, block: Block, rows: Integers, features: Singles, weight: float) -> None:
        during, columns = rows < fault.rows, list(fault.plain)[:_MOST_COLUMNS]
        for column in columns:
            own, wanted = features[during, column], np.nan_to_num(1.0 * fault.plain[column][rows[during]])
            plain = np.flatnonzero((wanted > 0) & (own[:, _INTERVAL] > 0))
            if len(plain):
                shares = np.linspace(0, 1, _ROWS_A_FAULT) ** 1.5
                chosen = np.unique(np.round(shares * (len(plain) - 1)).astype(int))
                worth = np.maximum.accumulate(wanted[plain])[chosen]
                self.episodes.append(
                    Episode(
                        own[plain[chosen]], weight / len(columns), fault.family, chosen / len(plain), worth
                    )
                )
        if fault.family != "glitch":
            fading = block.times[rows] < block.times[fault.rows - 1] + _FADING * HOUR
            features[np.ix_(fading, list(fault.plain))] = 0
        self.healthy(features, _BYSTANDERS * weight)


def examples_of(home: Home, first: int, last: int, faults: int, rng: np.random.Generator) -> list[Episode]:
    """From the rows `first` to `last`, as if the home had been installed at the first."""
    replay, found, done, healthy = _Replay(home), _Collector(rng), first, []
    days = len(np.unique(home.times[first:last] // DAY))
    earliest = int(np.searchsorted(home.times, home.times[first] + _YOUNGEST))
    for start in np.sort(rng.integers(min(earliest, last - 1), last, faults)).tolist():
        if start > done:
            healthy.append(replay.take(home.block(done, start))[1])
            done = start
        young = bool(home.times[start] - home.times[first] < _YOUNG)
        fault = plant(home, start, _AFTERMATH if rng.random() < 0.3 else _FADING, young, rng)
        if fault and fault.rows:
            block = home.block(start, start + len(fault.values), fault.values)
            found.faulty(fault, block, *replay.copy(block).take(block), _FAULTS_A_DAY * days / faults)
    found.healthy(np.concatenate([*healthy, replay.take(home.block(done, last))[1]]), 1.0)
    return found.episodes
