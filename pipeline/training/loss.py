"""The loss that the trees are fitted to, which counts incidents and not steps.

This is multiple-instance learning. A bag of rows is judged by its most suspect ones, so a fault need only be
seen once, and a healthy day costs one false alarm for however long it looks wrong.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.special import expit

from pipeline.features.vector import FEATURES
from pipeline.records import Floats
from pipeline.training.examples import Episode

# The log-odds that the trees start from.
PRIOR = -4.0
# A bag's log-odds are a soft maximum of its rows'. A sharper one would let each tree learn from fewer rows.
_SHARPNESS = 2.0
# The sooner a fault is seen the better, so it gives a bag for each of these first parts of it. Only a
# large fault is expected to be seen early, so a bag's worth is raised to the power beside its part.
_FIRST_PARTS = ((0.12, 3), (0.4, 1), (1.0, 1))
# What a family's faults count for. The subtle ones would be given up for the plain ones.
IMPORTANCE = {
    "quick_offset": 5.0, "slow_offset": 3.0, "creeps": 2.0, "together": 5.0, "out_of_turn": 4.0, "gain": 4.0,
    "ignores_timetable": 4.0, "runs_on": 2.0, "stops": 3.0, "stops_cycling": 3.0,
    "leaks": 2.0, "short_cycles": 2.0,
}  # fmt: skip
# An offset of a sensor that says nothing of itself has less to go by, and counts this many times.
_UNNAMED, _LEAST_SIZE = 2.0, FEATURES.index("least_size")


def _bags(episode: Episode) -> list[tuple[int, float]]:
    """Each one's number of rows, from the episode's first, and its weight."""
    if not episode.family:
        return [(len(episode.features), episode.weight)]
    unnamed = episode.family == "quick_offset" and not episode.features[0, _LEAST_SIZE]
    weight = episode.weight * IMPORTANCE.get(episode.family, 1.0) * (_UNNAMED if unnamed else 1.0)
    sizes = [(int(np.searchsorted(episode.shares, part, "right")), power) for part, power in _FIRST_PARTS]
    return [(size, weight * episode.worth[size - 1] ** power / len(sizes)) for size, power in sizes]


class BagLoss:
    """An objective for LightGBM, over the rows of these episodes in their order."""

    def __init__(self, episodes: Sequence[Episode]) -> None:
        rows, weights, faulty, first = [], [], [], 0
        for episode in episodes:
            for size, weight in _bags(episode):
                rows.append(np.arange(first, first + size))
                weights.append(weight)
                faulty.append(bool(episode.family))
            first += len(episode.features)
        self._sizes, self._rows = np.array([len(each) for each in rows]), np.concatenate(rows)
        self._weights, self._faulty = np.array(weights), np.array(faulty)

    def __call__(self, predicted: Floats, _: Any = None) -> tuple[Floats, Floats]:
        """By row: the gradient of the bags' logistic loss, and the curvature that its step is sized by."""
        sizes, odds = self._sizes, np.exp(_SHARPNESS * predicted[self._rows])
        totals = np.add.reduceat(odds, np.cumsum(sizes) - sizes)
        chance, parts = expit(PRIOR + np.log(totals / sizes) / _SHARPNESS), odds / totals.repeat(sizes)
        gradient, curvature = (
            np.bincount(self._rows, parts * (self._weights * each).repeat(sizes), len(predicted))
            for each in (chance - self._faulty, chance * (1 - chance))
        )
        return gradient.astype(float), curvature.astype(float)
