"""Boosted trees from examples."""

from collections.abc import Sequence
from typing import Any

import lightgbm
import numpy as np
from scipy.special import expit

from pipeline.detectors.unusual.forest import LEAF, NODE, Forest
from pipeline.features.vector import CIRCUMSTANCES, EVIDENCE, FEATURES
from pipeline.records import Floats
from pipeline.training.corpus import Source
from pipeline.training.examples import Episode, Singles
from pipeline.training.loss import PRIOR, BagLoss
from pipeline.variables.table import Records

TREES = 240
_ROUGH_TREES = 100
# A healthy day with this weighted chance of being a fault is always kept, and any other with this chance at
# least. It keeps this many rows.
_HARD, _LEAST_KEPT, _ROWS_KEPT = 0.03, 0.08, 6
_PARAMETERS = {
    "learning_rate": 0.1,
    "num_leaves": 24,
    "max_depth": 8,
    "min_data_in_leaf": 60,
    "lambda_l2": 10.0,
    "max_delta_step": 4.0,
    "feature_fraction": 0.3,
    "max_bin": 63,
    # More evidence never makes a fault less likely, which carries over to shapes that were not planted.
    "monotone_constraints": [1] * len(EVIDENCE) + [0] * len(CIRCUMSTANCES),
    "monotone_constraints_method": "intermediate",
    "use_missing": False,
    "deterministic": True,
    "force_col_wise": True,
    "num_threads": 1,
    "verbosity": -1,
}


def episodes_of(sources: Sequence[Source]) -> list[Episode]:
    return [episode for source in sources for episode in source.episodes]


def stack(episodes: Sequence[Episode]) -> Singles:
    return np.concatenate([each.features for each in episodes])


def by_episode(of_rows: Floats, episodes: Sequence[Episode]) -> list[Floats]:
    return np.split(of_rows, np.cumsum([len(each.features) for each in episodes])[:-1])


def _mean(tree: dict[str, Any]) -> tuple[float, float]:
    """A subtree's mean value, and its weight."""
    if "leaf_value" in tree:
        return tree["leaf_value"], tree.get("leaf_count", 1)
    (left, on_left), (right, on_right) = _mean(tree["left_child"]), _mean(tree["right_child"])
    return (left * on_left + right * on_right) / (on_left + on_right), on_left + on_right


def nodes_of(booster: lightgbm.Booster, prior: float = 0.0) -> Records:
    """The first tree takes the `prior`, so that the sum of the first few is an estimate already."""
    dumped, nodes = booster.dump_model()["tree_info"], []
    trees = [(each["tree_structure"], prior * (each is dumped[0])) for each in dumped]
    # The list grows as it is walked, so the roots come first and every node before its children.
    for tree, added in trees:
        value = _mean(tree)[0] + added
        if "leaf_value" in tree:
            nodes.append((LEAF, 0, 0.0, value))
        else:
            nodes.append((tree["split_feature"], len(trees), np.clip(tree["threshold"], -1e30, 1e30), value))
            trees += (tree["left_child"], added), (tree["right_child"], added)
    return np.array(nodes, NODE)


def _train(
    episodes: Sequence[Episode], seed: int, trees: int, without: Sequence[str] = ()
) -> lightgbm.Booster:
    features, parameters = stack(episodes), _PARAMETERS | {"seed": seed}
    features[:, [FEATURES.index(name) for name in without]] = 0
    rows = lightgbm.Dataset(features, np.zeros(len(features)), params=parameters)
    return lightgbm.train(parameters | {"objective": BagLoss(episodes)}, rows, trees)


def _log_odds(booster: lightgbm.Booster, features: Singles) -> Floats:
    return PRIOR + np.asarray(booster.predict(features, raw_score=True, num_threads=1))


def thinned(sources: Sequence[Source], seed: int) -> list[Source]:
    """Drops most of the healthy days and rows that a rough model finds easy. What stays weighs more."""
    some = [each._replace(weight=4 * each.weight) for each in episodes_of(sources)[::4]]
    rough, rng, kept = _train(some, seed, _ROUGH_TREES), np.random.default_rng(seed), []
    for source in sources:
        episodes = [each for each in source.episodes if each.family]
        healthy = [each for each in source.episodes if not each.family]
        found = by_episode(_log_odds(rough, stack(healthy)), healthy) if healthy else []
        for episode, suspicion in zip(healthy, found, strict=True):
            chance = np.clip(episode.weight * expit(suspicion.max()) / _HARD, _LEAST_KEPT, 1)
            if rng.random() < chance:
                episodes.append(
                    Episode(episode.features[np.argsort(-suspicion)[:_ROWS_KEPT]], episode.weight / chance)
                )
        kept.append(Source(source.home, episodes))
    return kept


def fit(sources: Sequence[Source], seed: int, trees: int = TREES, without: Sequence[str] = ()) -> Forest:
    """Its threshold is yet to be calibrated. It does not use the features named in `without`."""
    booster = _train(episodes_of(sources), seed, trees, without)
    return Forest(nodes_of(booster, PRIOR), booster.num_trees(), np.inf, 0.0, 1.3, "")
