"""Algorithm 1: the life of candidates and representatives in one layer."""

from typing import Any

import numpy as np

from pipeline.compiled import borrowing
from pipeline.red.arithmetic import quick_log, single, toss
from pipeline.red.arrays import CANDIDATE, FREE, REPRESENTATIVE, Model, Scratch, Slots
from pipeline.red.chains import complete, learn_chain
from pipeline.red.nominals import learn_chances

# A record of `Plan.layers`.
LayerRecord = Any


@borrowing
def reweigh(
    slots: Slots, work: Scratch, layer: LayerRecord, claims: float, tick: float, youth: float
) -> None:
    """Ages a layer's slots, and moves their weights toward their responsibility for the instance."""
    part = slice(layer.start, layer.stop)
    claim, weight, merit = work.claim[part], slots.weight[part], slots.merit[part]
    age, evidence, idle = slots.age[part], slots.evidence[part], slots.idle[part]
    scale, fade = single(1 / claims), 1 - tick / layer.memory
    for k in range(len(claim)):
        claim[k] *= scale
    for k in range(len(claim)):
        age[k] = age[k] * fade + 1
        evidence[k] *= fade
        idle[k] += tick
    for k in range(len(claim)):
        step = single(1) / single(age[k] + youth)
        loss = -quick_log(max(single(1) - claim[k], single(1e-4))) - claim[k]
        weight[k] += step * (claim[k] - weight[k])
        merit[k] += step * (loss - merit[k])


@borrowing
def teach(model: Model, work: Scratch, layer: LayerRecord, slot: int, amount: float, present: int) -> None:
    """Gives a slot part of the instance."""
    slots = model.slots
    slots.members[slot] += amount
    slots.idle[slot] = 0
    slots.evidence[slot] = max(slots.evidence[slot], layer.prior) + amount * layer.growth
    step = amount / slots.evidence[slot]
    # Under a Student-t, the farther an instance, the less it is believed.
    trust = (layer.tails + present) / (layer.tails + work.distance[slot])
    if present < len(work.point):
        complete(model.chains, work, slot, 1 / np.sqrt(trust), model.progress.seen[0])
    else:
        for j in range(present):
            work.completed[j], work.errors[j] = work.offset[j, slot], work.residual[j, slot]
    learn_chain(model.chains, work, model.gauges.resolution, slot, layer.landmarks, step, trust)
    learn_chances(model.nominals, work.codes, slot, step)
    if slots.status[slot] == CANDIDATE and slots.members[slot] >= layer.theta:
        promote(slots, layer, slot)


@borrowing
def share_out(model: Model, work: Scratch, layer: LayerRecord, present: int) -> None:
    """Teaches the slots responsible. Small shares are pooled by lot, which is cheap and unbiased."""
    pooled = toss(model.progress.seen[0], 1000) * layer.quantum
    for slot in range(layer.start, layer.stop):
        amount = np.float64(work.claim[slot])
        if amount < layer.quantum:
            pooled += amount
            if pooled < layer.quantum:
                continue
            pooled, amount = pooled - layer.quantum, layer.quantum
        if model.slots.status[slot] != FREE:
            teach(model, work, layer, slot, amount, present)


@borrowing
def release(slots: Slots, slot: int) -> None:
    slots.status[slot] = FREE
    slots.weight[slot] = 0


@borrowing
def promote(slots: Slots, layer: LayerRecord, candidate: int) -> None:
    """Makes a candidate a representative. In a full layer, the one of least merit gives way."""
    count, weakest, least = 0, -1, np.inf
    for k in range(layer.start, layer.stop):
        if slots.status[k] == REPRESENTATIVE:
            count += 1
            merit = slots.merit[k] + layer.a * slots.weight[k]
            if merit < least:
                weakest, least = k, merit
    slots.status[candidate] = REPRESENTATIVE
    if count >= layer.slots - layer.candidates:
        release(slots, weakest)


@borrowing
def expire(slots: Slots, layer: LayerRecord, expiry: float) -> None:
    """Frees the slots that have gained no instance for too long, but never the last representative."""
    count = 0
    for k in range(layer.start, layer.stop):
        count += slots.status[k] == REPRESENTATIVE
    for k in range(layer.start, layer.stop):
        if slots.idle[k] > expiry and (slots.status[k] != REPRESENTATIVE or count > 1):
            count -= slots.status[k] == REPRESENTATIVE
            release(slots, k)


@borrowing
def vacancy(slots: Slots, layer: LayerRecord) -> int:
    """A free slot, or else that of the candidate which gathers instances most slowly."""
    slowest, least = -1, np.inf
    for k in range(layer.start, layer.stop):
        if slots.status[k] == FREE:
            return k
        if slots.status[k] == CANDIDATE and slots.weight[k] < least:
            slowest, least = k, slots.weight[k]
    return slowest


@borrowing
def found(model: Model, work: Scratch, layer: LayerRecord, parent: int, novel: bool, youth: float) -> None:
    """Starts a candidate at the instance."""
    chains, slots, chance = model.chains, model.slots, model.nominals.chance
    slot = vacancy(slots, layer)
    if slot == parent:
        return
    complete(chains, work, parent, 0.0, 0)
    log_height = 0.0
    for j in range(len(chains.mean)):
        chains.mean[j, slot] = chains.mean[j, parent] + work.completed[j] * (1.0 if novel else layer.pull)
        variance = 1 / chains.precision[j, parent]
        variance = (
            variance + (layer.stretch * work.errors[j]) ** 2
            if novel
            else variance * layer.narrow ** (1 / max(1, len(chains.mean)) ** layer.b)
        )
        variance = max(variance, model.gauges.resolution[j] ** 2 / 12)
        chains.precision[j, slot] = 1 / variance
        log_height -= 0.5 * np.log(variance)
    chains.log_height[slot] = log_height
    for row in range(len(chains.slope)):
        chains.slope[row, slot] = chains.slope[row, parent]
    for row in range(len(chance)):
        chance[row, slot] = chance[row, parent]
    learn_chances(model.nominals, work.codes, slot, layer.c if layer.c else 0.5)
    slots.status[slot] = CANDIDATE
    slots.weight[slot] = 1 / youth if novel else layer.gift * slots.weight[parent]
    slots.merit[slot] = slots.weight[slot]
    slots.evidence[slot], slots.members[slot] = layer.prior, 1
    slots.age[slot] = slots.idle[slot] = 0
