"""Sets a forest's probabilities and its threshold by how it does in homes that it was not fitted on."""

from collections.abc import Sequence

import numpy as np
from scipy.optimize import minimize

from pipeline.compiled import kernel
from pipeline.detectors.base import Detector, Fault
from pipeline.detectors.unusual import Unusual, UnusualState
from pipeline.detectors.unusual.budget import DEFAULT_BUDGET
from pipeline.detectors.unusual.forest import FIRST_TREES, Forest, add_up
from pipeline.events import AnomalyEvent, milliseconds_of
from pipeline.incidents.life_cycle import LifeCycle, LifeCycleState
from pipeline.models.evidence import Evidence, Models
from pipeline.records import DAY, Block, Floats
from pipeline.settings import StreamSettings, milliseconds
from pipeline.settings.anomalies import AnomalySettings
from pipeline.training.examples import Singles
from pipeline.training.homes import Home
from pipeline.variables.table import Records

# The rest of the budget is left for limits and stuck sensors.
SHARE_OF_BUDGET = 0.75
THRESHOLDS = np.arange(-3.0, 5.0, 1.0)
# Rates within this factor of the one wanted are fitted with a line.
_NEAR = 8.0


@kernel
def _predict(nodes: Records, trees: int, features: Singles, out: Floats) -> None:
    for row in range(len(features)):
        out[row] = add_up(nodes, 0, trees, features[row])


def log_odds(forest: Forest, features: Singles) -> Floats:
    out = np.empty(len(features))
    _predict(forest.nodes, forest.trees, features, out)
    return out


def platt_scaling(predicted: Floats, labels: Floats, weights: Floats) -> tuple[float, float]:
    """The factor and the offset that make these log-odds fit their labels best."""

    def loss(line: Floats) -> float:
        return float(
            np.average(np.logaddexp(0, (1 - 2 * labels) * (line[0] * predicted + line[1])), weights=weights)
            * 1e3
        )

    factor, offset = minimize(loss, [1.0, 0.0], bounds=[(0.3, 3), (-5, 5)]).x
    return float(factor), float(offset)


def rescaled(forest: Forest, factor: float, offset: float) -> Forest:
    nodes = forest.nodes.copy()
    nodes["value"] = factor * nodes["value"] + offset / forest.trees
    return forest._replace(nodes=nodes)


def with_early_exit(forest: Forest, faulty: Singles) -> Forest:
    """Finds what the later trees may add to a fault near the threshold, wherever the kernel may stop."""
    whole = log_odds(forest, faulty)
    stops = [count for times in range(16) if (count := FIRST_TREES * 2**times) < forest.trees]
    least = np.min([whole, *(log_odds(forest._replace(trees=count), faulty) for count in stops)], axis=0)
    added = (whole - least)[abs(whole - forest.base) < 1]
    return forest._replace(most_added=float(np.quantile(added, 0.9995)) if len(added) else np.inf)


def incidents(
    block: Block, evidence: Evidence, forest: Forest, settings: AnomalySettings
) -> list[AnomalyEvent]:
    """Those that the detector opens by itself."""
    detectors: dict[Fault, Detector] = {}
    life_cycle = LifeCycle("", detectors, (), milliseconds(settings.normal_after), LifeCycleState())
    detectors["unusual"] = unusual = Unusual(settings, life_cycle.take, UnusualState(), forest)
    unusual.process(block, evidence)
    return [event for event in life_cycle.events if event.state == "open"]


def rates(home: Home, forest: Forest) -> list[float]:
    """Incidents a week after the first, at each of the thresholds that are tried."""
    block, found = home.block(), []
    evidence = Models(StreamSettings()).process(block)
    for threshold in THRESHOLDS.tolist():
        opened = incidents(block, evidence, forest._replace(base=threshold), AnomalySettings())
        late = sum(milliseconds_of(each.time) >= home.times[0] + 7 * DAY for each in opened if each.time)
        found.append(7 * late / (home.days - 7))
    return found


def threshold_and_slope(rates_by_home: Sequence[Sequence[float]]) -> tuple[float, float]:
    mean, wanted = np.mean(rates_by_home, axis=0), SHARE_OF_BUDGET * DEFAULT_BUDGET
    near = (mean > wanted / _NEAR) & (mean < wanted * _NEAR)
    if near.sum() < 2:
        raise ValueError("the homes have too few incidents at any threshold to set one by; add more days")
    distance = np.log(mean[near] / wanted)
    fall, threshold = np.polyfit(distance, THRESHOLDS[near], 1, w=1 / (0.3 + abs(distance)))
    return float(threshold), float(np.clip(-fall, 0.5, 4))
