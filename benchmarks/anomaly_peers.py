"""Scores streams with River's and PySAD's detectors, at their defaults. It imports nothing of redwatch.

python anomaly_peers.py STREAMS.npz SCORES.npz
"""

import sys

import numpy as np
from pysad.models import LODA
from river import anomaly, preprocessing


def half_space_trees(rows: np.ndarray) -> list[float]:
    model, scores = preprocessing.MinMaxScaler() | anomaly.HalfSpaceTrees(seed=0), []
    for row in rows.tolist():
        instance = dict(enumerate(row))
        scores.append(model.score_one(instance))
        model.learn_one(instance)
    return scores


def loda(rows: np.ndarray) -> list[float]:
    np.random.seed(0)  # PySAD draws from the global generator
    model, scores = LODA().fit_partial(rows[0]), [0.0]
    for row in rows[1:]:
        scores.append(float(np.ravel(model.score_partial(row))[0]))
        model.fit_partial(row)
    return scores


PEERS = {"River HalfSpaceTrees": half_space_trees, "PySAD LODA": loda}

if __name__ == "__main__":
    streams = np.load(sys.argv[1])
    np.savez(
        sys.argv[2],
        **{peer: np.concatenate([run(rows) for rows in streams.values()]) for peer, run in PEERS.items()},
    )
