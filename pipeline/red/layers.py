"""The layers: the same algorithm under different settings."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
from scipy import special

from pipeline.records import Floats
from pipeline.settings.model import ModelSettings


class Layer(NamedTuple):
    slots: int
    # How many of the slots are kept for candidates.
    candidates: int
    landmarks: int
    # The members at which a candidate becomes a representative.
    theta: float
    # The degrees of freedom of its Student-t densities.
    tails: float
    # The instances between two splits; infinite for the paper's rule alone.
    split_every: float
    # Whether an instance that is nobody's member is kept from the representatives.
    strict: bool
    prior: float = 10.0
    growth: float = 0.5
    narrow: float = 0.5
    gift: float = 0.2
    youth: float = 0.03
    stretch: float = 0.25
    memory: float = 1.0
    quantum: float = 0.25
    pull: float = 1.0
    member: float = 0.999
    a: float = 0.0
    b: float = 0.0
    c: float = 0.0


COARSE_LAYERS = 2


def layers_of(settings: ModelSettings) -> list[Layer]:
    return [
        Layer(4, 2, 2, 1000, 8, np.inf, True),
        Layer(12, 4, 2, 100, 8, np.inf, True),
        Layer(16, 4, settings.landmarks, 20, 100, 1000, False),
        Layer(settings.representatives, 8, settings.landmarks, settings.theta, 15, 50, False),
    ]


class Plan(NamedTuple):
    """The settings as kernels read them."""

    # One record per layer: the fields of `Layer`, and `start` and `stop` of its slots.
    layers: np.ndarray
    # By layer and number of numeric variables present: the logarithm of the Student-t's constant,
    # and the squared Mahalanobis distance within which an instance is a member.
    log_constant: Floats
    threshold: Floats
    # The idle time, in memories, after which a slot is freed.
    expiry: float


@lru_cache(maxsize=64)
def plan_for(settings: ModelSettings, gauges: int) -> Plan:
    layers = layers_of(settings)
    fields = [*Layer.__annotations__.items(), ("start", int), ("stop", int)]
    stops = np.cumsum([layer.slots for layer in layers])
    table = np.array([(*a, stop - a.slots, stop) for a, stop in zip(layers, stops, strict=True)], fields)
    table["landmarks"] = np.minimum(table["landmarks"], gauges)
    present, tails = np.arange(gauges + 1), table["tails"][:, None]
    log_constant = (
        special.gammaln((tails + present) / 2)
        - special.gammaln(tails / 2)
        - present / 2 * np.log(tails * np.pi)
    )
    threshold = special.chdtri(np.maximum(present, 1), 1 - table["member"][:, None])
    return Plan(table, log_constant, threshold, 1.0)
