"""The fitted model: boosted trees that turn a variable's features into the log-odds that it is faulty."""

from functools import cache
from importlib.resources import files
from io import BytesIO
from typing import Any, NamedTuple
from zipfile import BadZipFile

import numpy as np

from pipeline.compiled import inlined
from pipeline.features.vector import FEATURES
from pipeline.records import Floats
from pipeline.variables.table import Records

# A split leads to `below` or to the node after it, and a leaf has no feature. An inner node's value is the
# mean of its leaves. The roots come first.
NODE = np.dtype([("feature", "i4"), ("below", "i4"), ("threshold", "f4"), ("value", "f4")])
LEAF = -1
# Most steps are so plainly ordinary that these first trees settle it.
FIRST_TREES = 12


class _Unfit(ValueError):
    pass


class Forest(NamedTuple):
    nodes: Records
    trees: int
    # The most that the later trees have been seen to add to the first ones.
    most_added: float
    # The log-odds at which real homes kept to the default budget, and the rise that makes incidents e times
    # rarer.
    base: float
    slope: float
    # What it was fitted on.
    credit: str

    def save(self, file: Any) -> None:
        np.savez_compressed(file, features=FEATURES, **self._asdict())


def read_forest(file: Any) -> Forest:
    with np.load(file) as stored:
        if "features" not in stored or stored["features"].tolist() != list(FEATURES):
            raise _Unfit("it was fitted on other features than this version has")
        forest = Forest(stored["nodes"], *(stored[name].item() for name in Forest._fields[1:]))
    nodes = forest.nodes
    if nodes.dtype != NODE or not 0 < forest.trees <= len(nodes) or not forest.slope > 0:
        raise _Unfit("it holds no trees")
    # The kernel follows these numbers without a check.
    inner = np.flatnonzero(nodes["feature"] != LEAF)
    feature, below = nodes["feature"][inner], nodes["below"][inner]
    if not ((feature >= 0) & (feature < len(FEATURES)) & (below > inner) & (below < len(nodes) - 1)).all():
        raise _Unfit("its trees are damaged")
    return forest


@cache
def load_forest(path: str = "") -> Forest:
    """The model in a file that `redwatch train` wrote, or the one that comes with redwatch."""
    if not path:
        return read_forest(BytesIO(files(__package__).joinpath("model.npz").read_bytes()))
    try:
        return read_forest(path)
    except (OSError, ValueError, KeyError, TypeError, EOFError, BadZipFile) as error:
        reason = (
            getattr(error, "strerror", None) or error
            if isinstance(error, OSError | _Unfit)
            else "it is no model"
        )
        raise ValueError(
            f"`model` under [anomalies]: cannot use {path}: {reason}; `redwatch train` writes one"
        ) from None


@inlined
def _descend(nodes: Records, place: np.uint32, features: Floats) -> np.uint32:
    """A leaf stays where it is. Unsigned places are not checked for counting from the end."""
    node = nodes[place]
    below = np.uint32(node.below + (features[np.uint32(max(node.feature, 0))] > node.threshold))
    return place if node.feature == LEAF else below


@inlined
def add_up(nodes: Records, first: int, last: int, features: Floats) -> float:
    """Four trees go side by side, since each step down a tree waits for the one before."""
    total = 0.0
    for tree in range(first, last, 4):
        a, b = np.uint32(tree), np.uint32(min(tree + 1, last - 1))
        c, d = np.uint32(min(tree + 2, last - 1)), np.uint32(min(tree + 3, last - 1))
        # A leaf's feature has every bit set.
        while nodes[a].feature & nodes[b].feature & nodes[c].feature & nodes[d].feature != LEAF:
            a, b = _descend(nodes, a, features), _descend(nodes, b, features)
            c, d = _descend(nodes, c, features), _descend(nodes, d, features)
        for later, place in enumerate((a, b, c, d)):
            if tree + later < last:
                total += nodes[place].value
    return total


@inlined
def attribute(nodes: Records, trees: int, features: Floats, groups: Any, support: Floats) -> None:
    """Credits each split's effect to its feature's group (Saabas's method). Group -1 is left out."""
    for group in range(len(support)):
        support[group] = 0.0
    for tree in range(trees):
        node = nodes[tree]
        while node.feature != LEAF:
            child = nodes[node.below + (features[node.feature] > node.threshold)]
            if groups[node.feature] >= 0:
                support[groups[node.feature]] += child.value - node.value
            node = child
