"""The paper's experiments on Gaussian mixtures: likelihood by landmarks and by Mahalanobis threshold.

python -m benchmarks.red_synthetic landmarks|threshold|convergence [--plots docs/img]
"""

import argparse
from itertools import pairwise
from pathlib import Path

import numpy as np
from scipy.special import logsumexp
from scipy.stats import multivariate_normal

from benchmarks.red_peers import Stream, red
from benchmarks.red_plots import Curves, draw
from pipeline.records import Floats

DIMENSIONS, PARTS = (2, 3, 5, 10, 20), (1, 2, 5, 10)
SWEEPS = {
    "landmarks": ("landmarks", (2, 3, 5, 10, 20)),
    "threshold": ("mahalanobis", (0.1, 0.5, 1, 2, 5, 10)),
}
ROWS, UNSCORED = 2000, 100


def mixture(dimensions: int, parts: int, rows: int, seed: int = 0) -> tuple[Stream, Floats]:
    """A stream and its true log-densities.

    The paper draws a covariance's entries from [0.5, 3), which seldom makes one. Here its
    eigenvalues are drawn so.
    """
    rng = np.random.default_rng([dimensions, parts, seed])
    axes = np.linalg.qr(rng.normal(size=(parts, dimensions, dimensions)))[0]
    roots = axes * np.sqrt(rng.uniform(0.5, 3, (parts, 1, dimensions)))
    means, part = rng.uniform(-10, 10, (parts, dimensions)), rng.integers(parts, size=rows)
    numbers = means[part] + (roots[part] @ rng.normal(size=(rows, dimensions, 1)))[..., 0]
    terms = [
        multivariate_normal(mean, root @ root.T).logpdf(numbers)
        for mean, root in zip(means, roots, strict=True)
    ]
    return Stream(numbers, np.zeros((rows, 0), np.int64)), logsumexp(terms, axis=0) - np.log(parts)


def sweep(setting: str, values: tuple[float, ...]) -> dict[str, Curves]:
    """The log-likelihood less the true one, per variable, as a mean over the four mixtures of each size."""
    panels: dict[str, Curves] = {"linear chains": {}, "the paper's form": {}}
    for dimensions in DIMENSIONS:
        streams = [mixture(dimensions, parts, ROWS) for parts in PARTS]
        for curves, chain in zip(panels.values(), ("linear", "edo"), strict=True):
            curve = curves[f"{dimensions} variables"] = {}
            for value in values:
                settings = {"chain": chain, "landmarks": dimensions, setting: value}
                gaps = [(red(stream, **settings) - truth)[UNSCORED:].mean() for stream, truth in streams]
                curve[value] = np.mean(gaps) / dimensions
    return panels


def convergence() -> dict[str, Curves]:
    """The divergence from the truth over each stretch of a stream, as a mean over five seeds."""
    edges, panels = [100, 300, 1000, 3000, 10_000, 30_000, 100_000], {}
    for parts in (3, 10):
        curves = panels[f"{parts} Gaussians"] = {}
        for dimensions in (2, 10):
            streams = (mixture(dimensions, parts, edges[-1], seed) for seed in range(5))
            loss = np.mean([truth - red(stream) for stream, truth in streams], axis=0)
            curves[f"{dimensions} variables"] = {
                stop: loss[start:stop].mean() for start, stop in pairwise(edges)
            }
    return panels


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("experiment", choices=[*SWEEPS, "convergence"])
    parser.add_argument("--plots", type=Path, help="a folder to draw in")
    args = parser.parse_args()
    name = f"density-{args.experiment}"
    if args.experiment == "convergence":
        draw(convergence(), "instances", "divergence, nats", args.plots, name, log_y=True)
    else:
        setting, values = SWEEPS[args.experiment]
        draw(sweep(setting, values), setting, "nats a variable, less the truth's", args.plots, name)


if __name__ == "__main__":
    main()
