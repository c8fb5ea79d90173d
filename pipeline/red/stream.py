"""One instance after another: score it under every layer, then learn it."""

import numpy as np

from pipeline.compiled import borrowing
from pipeline.red.arithmetic import quick_exp, quick_log, single
from pipeline.red.arrays import FREE, REPRESENTATIVE, Floats, Integers, Model, Scratch
from pipeline.red.background import WILD, cauchy_log_density, learn_gauges
from pipeline.red.chains import mahalanobis
from pipeline.red.layers import Plan
from pipeline.red.nominals import add_log_chances, learn_frequencies
from pipeline.red.representatives import expire, found, reweigh, share_out

# No layer's weight falls below this, so that it can recover.
LEAST_SHARE = 1e-4
# The background's part in a coarse layer's surprise.
LOG_BACKGROUND = np.log(1e-4)
# However slow or fast a timed stream is, its memory is between these numbers of instances.
SHORTEST_MEMORY, LONGEST_MEMORY = 1_000, 10_000_000


@borrowing
def read_instance(model: Model, work: Scratch, row: Floats, columns: Integers) -> tuple[int, int, float]:
    """Counts the numeric and nominal values present, and sums the logarithms of the numeric units."""
    gauges, numbers, codes, log_unit = model.gauges, 0, 0, 0.0
    for j in range(len(work.point)):
        work.point[j] = (row[columns[j]] - gauges.origin[j]) / gauges.unit[j]
        if not np.isnan(work.point[j]):
            numbers += 1
            log_unit += gauges.log_unit[j]
    for v in range(len(work.codes)):
        code = row[columns[len(work.point) + v]]
        work.codes[v] = -1 if np.isnan(code) else int(code)
        codes += work.codes[v] >= 0
    return numbers, codes, log_unit


@borrowing
def score_layers(model: Model, plan: Plan, work: Scratch, present: int) -> float:
    """Fills in each layer's log-density and the background's, and returns that of their mixture."""
    density, slots = work.layer_density, model.slots
    mahalanobis(model.chains, work)
    for index in range(len(plan.layers)):
        layer = plan.layers[index]
        part = slice(layer.start, layer.stop)
        log_density, distance, height = work.log_density[part], work.distance[part], work.log_height[part]
        power, narrowing = single((layer.tails + present) / 2), single(1 / layer.tails)
        for k in range(len(distance)):
            log_density[k] = height[k] - power * quick_log(single(1) + distance[k] * narrowing)
    density[-1] = cauchy_log_density(model.gauges, work)
    if len(work.codes):
        density[-1] += add_log_chances(model.nominals, slots.evidence, model.progress.remembered[0], work)
    top = density[-1]
    for index in range(len(plan.layers)):
        density[index] = weigh_claims(model, plan, work, index) + plan.log_constant[index, present]
        top = max(top, density[index])
    total = 0.0
    for index in range(len(density)):
        work.credit[index] = model.progress.share[index] * np.exp(density[index] - top)
        total += work.credit[index]
    for index in range(len(density)):
        work.credit[index] /= total
    return top + np.log(total)


@borrowing
def weigh_claims(model: Model, plan: Plan, work: Scratch, index: int) -> float:
    """Every slot of a layer claims the instance, but only representatives make its density."""
    part = slice(plan.layers[index].start, plan.layers[index].stop)
    status, weight = model.slots.status[part], model.slots.weight[part]
    log_density, claim = work.log_density[part], work.claim[part]
    top = single(-np.inf)
    for k in range(len(claim)):
        if status[k] == REPRESENTATIVE and log_density[k] > top:
            top = log_density[k]
    for k in range(len(claim)):
        claim[k] = single(weight[k]) * quick_exp(log_density[k] - top)
    claims = density = mass = 0.0
    for k in range(len(claim)):
        claims += claim[k]
        if status[k] == REPRESENTATIVE:
            density += claim[k]
            mass += weight[k]
    work.claims[index] = claims
    return top + np.log(density / mass)


@borrowing
def learn_layer(model: Model, plan: Plan, work: Scratch, index: int, present: int, tick: float) -> None:
    layer, slots, progress = plan.layers[index], model.slots, model.progress
    youth = 20 + layer.youth * progress.remembered[0]
    member = False
    for k in range(layer.start, layer.stop):
        if work.distance[k] < plan.threshold[index, present] and slots.status[k] != FREE:
            member = True
            break
    reweigh(slots, work, layer, work.claims[index], tick, youth)
    progress.urge[index] += 1 / layer.split_every
    if not member or progress.urge[index] >= 1:
        parent, best = -1, -1.0
        for k in range(layer.start, layer.stop):
            if slots.status[k] == REPRESENTATIVE and work.claim[k] > best:
                parent, best = k, work.claim[k]
        if member or not layer.strict:
            share_out(model, work, layer, present)
        found(model, work, layer, parent, not member, youth)
        if member:
            progress.urge[index] = 0
    else:
        share_out(model, work, layer, present)
    if progress.seen[0] % 64 == 0:
        expire(slots, layer, plan.expiry)


@borrowing
def learn_instance(model: Model, plan: Plan, work: Scratch, present: int, tick: float) -> None:
    progress = model.progress
    progress.seen[0] += 1
    progress.remembered[0] += 1 - tick * progress.remembered[0]
    step = 1 / progress.remembered[0]
    for index in range(len(plan.layers)):
        learn_layer(model, plan, work, index, present, tick)
    learn_gauges(model.gauges, work.point, step)
    learn_frequencies(model.nominals, work.codes, step)
    pace, share = min(20 * step, 0.02), progress.share
    for index in range(len(share)):
        target = LEAST_SHARE + (1 - LEAST_SHARE * len(share)) * work.credit[index]
        share[index] += pace * (target - share[index])


@borrowing
def drop_wild(work: Scratch) -> int:
    """Makes missing the values that single precision cannot learn from, and counts them."""
    wild = 0
    for j in range(len(work.point)):
        if abs(work.point[j]) > WILD:
            work.point[j] = np.nan
            wild += 1
    return wild


@borrowing
def run(
    model: Model,
    plan: Plan,
    work: Scratch,
    values: Floats,
    columns: Integers,
    ticks: Floats,
    log_density: Floats,
    dimensions: Integers,
    surprise: Floats,
) -> int:
    """Scores each row and, if there are `ticks`, learns it. Stops early at a code that has no row yet."""
    first_row = model.nominals.first_row
    for i in range(len(values)):
        present, codes, log_unit = read_instance(model, work, values[i], columns)
        for v in range(len(work.codes)):
            if len(ticks) and first_row[v] + work.codes[v] >= first_row[v + 1]:
                return i
        dimensions[i] = present + codes
        log_density[i] = score_layers(model, plan, work, present) - log_unit
        background = work.layer_density[-1] + LOG_BACKGROUND
        for index in range(surprise.shape[1]):
            surprise[i, index] = log_unit - np.logaddexp(work.layer_density[index], background)
        if len(ticks) and present + codes:
            wild = drop_wild(work)
            if wild:
                score_layers(model, plan, work, present - wild)
            learn_instance(model, plan, work, present - wild, ticks[i])
    return len(values)


@borrowing
def elapsed(clock: Integers, previous: int, memory: int, ticks: Floats) -> None:
    """The part of the memory that passes with each instance. A gap in the stream costs one tick."""
    for i in range(len(clock)):
        ticks[i] = min(max((clock[i] - previous) / memory, 1 / LONGEST_MEMORY), 1 / SHORTEST_MEMORY)
        previous = clock[i]
