"""EDO: a weighted ensemble of Hoeffding-tree chains over a distance vector, and the correction factor."""

from functools import cache
from typing import NamedTuple

import numpy as np
from msgspec import Struct

from pipeline.records import Floats, Integers
from pipeline.red.nominals import CODES
from pipeline.red.paper.trees import LEVELS, Forest

BINS = 10
CHAINS = 3
# How fast the chains' weights follow their likelihood.
PACE = 0.005


class Projected(NamedTuple):
    """An instance as EDO sees it."""

    # The distances, then the coordinates that they do not pin down.
    numbers: Floats
    codes: Integers


@cache
def _targets(distances: int, variables: int) -> Integers:
    """Which variable each tree predicts: every distance once per chain, then each other variable."""
    return np.append(np.tile(np.arange(distances), CHAINS), np.arange(distances, variables))


class Edo(Struct):
    """A number's density is a tree's probability of its bin, spread over the bin as a logistic density is.

    The bins are that logistic's deciles, fixed from the members of the candidate.
    """

    location: Floats
    scale: Floats
    # Per nominal variable: the class that stands for every code which the candidate had not reached.
    other: Integers
    forest: Forest
    weights: Floats

    @classmethod
    def fit(cls, members: list[Projected], distances: int, least_scale: float) -> "Edo":
        numbers, codes = (np.array(part) for part in zip(*members, strict=True))
        other, forward = np.minimum(codes.max(axis=0) + 1, CODES - 1), np.arange(distances)
        # In a chain, a distance is given those before it. The correction's trees are given all of them.
        places = [forward, -forward, forward + forward % 2 * distances]
        corrections = np.ones((numbers.shape[1] - distances + len(other), distances), bool)
        allowed = np.concatenate([*(place < place[:, None] for place in places), corrections])
        classes = np.append(np.full(len(allowed) - len(other), BINS), other + 1)
        scale = np.maximum(numbers.std(axis=0) * np.sqrt(3) / np.pi, least_scale)
        edo = cls(
            numbers.mean(axis=0), scale, other, Forest.plant(classes, allowed), np.full(CHAINS, 1 / CHAINS)
        )
        for member in members:
            edo.log_density(member, learn=True)
        return edo

    def log_density(self, instance: Projected, learn: bool) -> float:
        """log g(v) plus the logarithm of the correction factor, before any learning."""
        distances = self.forest.allowed.shape[1]
        half = (instance.numbers - self.location) / (2 * self.scale)
        bins = np.minimum(((1 + np.tanh(half)) * (BINS / 2)).astype(np.int64), BINS - 1)
        within_bins = (np.log(BINS / self.scale) - 2 * np.logaddexp(half, -half)).sum()
        within_other = -np.log(CODES - self.other[instance.codes >= self.other]).sum()

        features = bins[:distances] * LEVELS // BINS
        classes = np.concatenate((bins, np.minimum(instance.codes, self.other)))
        classes = classes[_targets(distances, len(classes))]
        leaves = self.forest.leaves(features)
        log_chances = np.log(self.forest.chances(leaves, classes))
        chains = log_chances[: CHAINS * distances].reshape(CHAINS, distances).sum(axis=1) + np.log(
            self.weights
        )
        ensemble, correction = np.logaddexp.reduce(chains), log_chances[CHAINS * distances :].sum()
        if learn:
            self.forest.learn(leaves, features, classes)
            self.weights += PACE * (0.99 * np.exp(chains - ensemble) + 0.01 / CHAINS - self.weights)
        return float(ensemble + correction + within_bins + within_other)
