"""One instance's density under every slot, every layer, and the mixture of the layers."""

import numpy as np

from pipeline.compiled import inlined
from pipeline.models.red.arithmetic import (
    LOWEST_RANK,
    quick_exp,
    quick_log,
    rank_of,
    ranked,
    single,
    unsigned,
)
from pipeline.models.red.arrays import (
    REPRESENTATIVE,
    Floats,
    Gauges,
    Integers,
    Model,
    Scratch,
    Singles,
    Slots,
)
from pipeline.models.red.background import cauchy_log_density, drop_wild
from pipeline.models.red.chains import find_residuals, mahalanobis, start_heights
from pipeline.models.red.layers import Plan
from pipeline.models.red.missing import marginalise
from pipeline.models.red.nominals import add_log_chances


@inlined
def read_instance(gauges: Gauges, work: Scratch, row: Floats, columns: Integers) -> tuple[int, float]:
    """Counts the values present, and sums the logarithms of their units."""
    present, log_unit = 0, 0.0
    for j in range(len(work.point)):
        work.point[j] = (row[columns[j]] - gauges.origin[j]) / gauges.unit[j]
        if not np.isnan(work.point[j]):
            present += 1
            log_unit += gauges.log_unit[j]
    for v in range(len(work.codes)):
        code = row[columns[len(work.point) + v]]
        work.codes[v] = -1 if np.isnan(code) else int(code)
        present += work.codes[v] >= 0
    return present, log_unit


@inlined
def student(work: Scratch, tails: Singles, numbers: int) -> None:
    """Each slot's Student-t log-density, short of its layer's constant."""
    log_density, distance, height = work.log_density, work.distance, work.log_height
    for k in range(len(tails)):
        power = single(0.5) * (tails[k] + single(numbers))
        log_density[k] = height[k] - power * quick_log(single(1) + distance[k] / tails[k])


@inlined
def find_claims(slots: Slots, layers: np.ndarray, work: Scratch) -> None:
    """Each slot's weighted density, as a multiple of the highest among its layer's representatives.

    The logarithm of that highest one is left as the layer's density.
    """
    status, log_density, tops = slots.status, work.log_density, work.spare[0]
    for index in range(len(layers)):
        highest, start, stop = LOWEST_RANK, unsigned(layers[index].start), unsigned(layers[index].stop)
        for k in range(start, stop):
            rank = rank_of(log_density[k])
            highest = max(highest, rank if status[k] == REPRESENTATIVE else LOWEST_RANK)
        work.layer_density[index] = top = ranked(highest)
        for k in range(start, stop):
            tops[k] = top
    # All layers go together, since most are too short to fill a vector.
    for k in range(len(tops)):
        work.portion[k] = slots.weight[k]
    for k in range(len(tops)):
        work.claim[k] = work.portion[k] * quick_exp(log_density[k] - tops[k])


@inlined
def weigh_claims(slots: Slots, work: Scratch, start: int, stop: int) -> float:
    """The logarithm of its representatives' mean claim. All of a layer's slots share the instance."""
    status, claim, portion = slots.status[start:stop], work.claim[start:stop], work.portion[start:stop]
    claims = portions = density = mass = single(0)
    for k in range(len(claim)):
        counts = single(status[k] == REPRESENTATIVE)
        claims += claim[k]
        portions += portion[k]
        density += counts * claim[k]
        mass += counts * portion[k]
    per_claim, per_portion = single(1) / claims, single(1) / portions
    for k in range(len(claim)):
        claim[k] *= per_claim
        portion[k] *= per_portion
    return np.log(np.float64(density) / mass)


@inlined
def mix_layers(share: Floats, density: Floats, credit: Floats) -> float:
    """The logarithm of the layers' weighted mean density. Notes each one's part in it as its `credit`."""
    top, total = -np.inf, 0.0
    for index in range(len(density)):
        top = max(top, density[index])
    for index in range(len(density)):
        credit[index] = share[index] * np.exp(density[index] - top)
        total += credit[index]
    for index in range(len(density)):
        credit[index] /= total
    return top + np.log(total)


@inlined
def score_instance(model: Model, plan: Plan, work: Scratch, has_residuals: bool) -> tuple[float, int]:
    """The log-density in the chains' units, and the count of numeric values that can be learned."""
    density = work.layer_density
    density[-1] = cauchy_log_density(model.gauges, work.point)
    numbers, wild = drop_wild(work.point)
    if wild or not has_residuals:
        find_residuals(model.chains, work)
    start_heights(model.chains, work)
    if numbers < len(work.point):
        marginalise(model.chains, work)
    mahalanobis(model.chains, work)
    student(work, plan.tails, numbers)
    if len(work.codes):
        density[-1] += add_log_chances(
            model.nominals, model.slots.evidence, model.progress.remembered[0], work
        )
    find_claims(model.slots, plan.layers, work)
    for index in range(len(plan.layers)):
        layer = plan.layers[index]
        own = density[index] + weigh_claims(model.slots, work, layer.start, layer.stop)
        density[index] = -np.inf if wild else own + plan.log_constant[index, numbers]
    return mix_layers(model.progress.share, density, work.credit), numbers
