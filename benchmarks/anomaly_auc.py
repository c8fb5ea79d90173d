"""ROC-AUC of `score` on labelled outliers, beside River's and PySAD's.

python -m benchmarks.anomaly_auc --data DIR [--peer-python PYTHON] [--seed N]

Every detector scores an instance and then learns it. The first 256 of each stream are not counted.
"""

import argparse
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.stats import mannwhitneyu

from benchmarks.house import parse_times, read_table
from pipeline.engine import Engine
from pipeline.limits import WARM_UP_INSTANCES
from pipeline.records import Floats, Reading
from pipeline.settings import Settings

SETS = ("annthyroid", "mammography", "pendigits", "satimage2", "shuttle")
ROWS = 10_000


class Labelled(NamedTuple):
    name: str
    values: Floats
    times: list[int] | list[None]
    outlier: np.ndarray


def load(data: Path, seed: int) -> Iterator[Labelled]:
    for name in SETS:
        cells = read_table(data / f"outliers_{name}.csv.gz")[1].astype(float)
        cells = np.random.default_rng(seed).permutation(cells)[:ROWS]
        yield Labelled(name, cells[:, :-1], [None] * len(cells), cells[:, -1] > 0)
    _, cells = read_table(data / "skab.csv.gz")
    for experiment in dict.fromkeys(cells[:, 0]):
        own = cells[cells[:, 0] == experiment]
        numbers = own[:, 2:].astype(float)
        yield Labelled("SKAB", numbers[:, :8], parse_times(own[:, 1]).tolist(), numbers[:, 8] > 0)


def redwatch(stream: Labelled) -> Floats:
    names = [f"x{column}" for column in range(stream.values.shape[1])]
    rows = zip(stream.times, stream.values.tolist(), strict=True)
    readings = [Reading("stream", time, dict(zip(names, row, strict=True))) for time, row in rows]
    return np.array([event.score for event in Engine(Settings()).process(readings).density], float)


def peers(streams: list[Labelled], python: str) -> dict[str, list[Floats]]:
    with tempfile.TemporaryDirectory() as folder:
        given, found = Path(folder, "streams.npz"), Path(folder, "scores.npz")
        np.savez(given, *(stream.values for stream in streams))
        subprocess.run([python, Path(__file__).with_name("anomaly_peers.py"), given, found], check=True)
        ends = np.cumsum([len(stream.values) for stream in streams])
        with np.load(found) as scores:
            return {peer: np.split(scores[peer], ends[:-1]) for peer in scores}


def roc_auc(scores: Floats, outlier: np.ndarray) -> float:
    scores, outlier = scores[WARM_UP_INSTANCES:], outlier[WARM_UP_INSTANCES:]
    return mannwhitneyu(scores[outlier], scores[~outlier]).statistic / outlier.sum() / (~outlier).sum()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--peer-python", default=sys.executable, help="a Python that has River and PySAD")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    streams = list(load(arguments.data, arguments.seed))
    names = np.array([stream.name for stream in streams])
    found = {"redwatch": [redwatch(stream) for stream in streams]} | peers(streams, arguments.peer_python)
    print(f"| Detector | {' | '.join(SETS)} | Mean of five | SKAB |\n" + "|---" * 8 + "|")
    for detector, scores in found.items():
        areas = np.array([roc_auc(own, stream.outlier) for own, stream in zip(scores, streams, strict=True)])
        figures = [*areas[names != "SKAB"], areas[names != "SKAB"].mean(), areas[names == "SKAB"].mean()]
        print(f"| {detector} | {' | '.join(f'{figure:.3f}' for figure in figures)} |")


if __name__ == "__main__":
    main()
