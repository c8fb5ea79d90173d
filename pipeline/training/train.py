"""From homes to a calibrated forest."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from pipeline.detectors.unusual.forest import Forest
from pipeline.training.calibration import (
    log_odds,
    platt_scaling,
    rates,
    rescaled,
    threshold_and_slope,
    with_early_exit,
)
from pipeline.training.corpus import Source, real_sources, simulated_sources
from pipeline.training.fit import TREES, by_episode, episodes_of, fit, stack, thinned
from pipeline.training.homes import Home

# Few homes have rooms, so with fewer folds each forest would miss too many of them.
FOLDS = 6


class Trained(NamedTuple):
    forest: Forest
    # By home: a forest that was fitted without it.
    left_out: dict[str, Forest]


def gather(homes: Sequence[Home], simulated: int, seed: int) -> list[Source]:
    real, made_up, subtle = np.random.default_rng(seed).spawn(3)
    sources = [
        each
        for home, rng in zip(homes, real.spawn(len(homes)), strict=True)
        for each in real_sources(home, rng)
    ]
    sources = thinned([*sources, *simulated_sources(simulated, made_up)], seed)
    return sources + thinned(list(simulated_sources(simulated // 2 + 1, subtle, subtle=True)), seed)


def train(
    homes: Sequence[Home],
    sources: Sequence[Source],
    seed: int,
    trees: int = TREES,
    without: Sequence[str] = (),
    say: Callable[[str], None] = lambda line: None,
) -> Trained:
    """The threshold is set on forests that never saw the homes. `without` names features to leave out."""
    left_out: dict[str, Forest] = {}
    judged = []
    # Dealt in this order, the homes with many rooms are spread over the folds.
    homes = sorted(homes, key=lambda home: -sum(each.least_size > 0 for each in home.truth))
    for fold in range(min(FOLDS, len(homes))):
        names = [home.name for home in homes[fold::FOLDS]]
        say(f"Fitting without {', '.join(names)}")
        forest = fit([each for each in sources if each.home not in names], seed, trees, without)
        episodes = episodes_of([each for each in sources if each.home in names])
        for episode, own in zip(
            episodes, by_episode(log_odds(forest, stack(episodes)), episodes), strict=True
        ):
            judged.append((own.max(), bool(episode.family), episode.weight))
        left_out |= dict.fromkeys(names, forest)
    line = platt_scaling(*np.array(judged).T)
    left_out = {name: rescaled(forest, *line) for name, forest in left_out.items()}
    base, slope = threshold_and_slope([rates(home, left_out[home.name]) for home in homes])
    say("Fitting on every home")
    faulty = np.ascontiguousarray(stack([each for each in episodes_of(sources) if each.family])[::5])

    def finished(forest: Forest) -> Forest:
        return with_early_exit(forest._replace(base=base, slope=slope), faulty)

    whole = finished(rescaled(fit(sources, seed, trees, without), *line))
    return Trained(whole, {name: finished(each) for name, each in left_out.items()})
