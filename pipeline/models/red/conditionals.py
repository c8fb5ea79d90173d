"""Each variable of an instance given all the others, under the slots of one layer."""

import numpy as np

from pipeline.compiled import inlined
from pipeline.models.red.arithmetic import LOWEST_RANK, quick_exp, quick_log, rank_of, ranked, single
from pipeline.models.red.arrays import REPRESENTATIVE, Chains, Floats, Integers, Model, Scratch, Singles
from pipeline.models.red.chains import FARTHEST, find_residuals, first_slope, start_heights
from pipeline.models.red.layers import Plan
from pipeline.models.red.nominals import SMOOTHING, stream_chance

# What is found for each variable. `SURPRISE` is how far its density has fallen from the height of its modes,
# as the deviations in which a Gaussian falls as far. The next two describe one mode, in the variable's units.
FINDINGS = 3
SURPRISE, EXPECTED, DEVIATION = range(FINDINGS)
# That mode explains the value best. Beyond three deviations none does, so it is then the likeliest one.
OUT_OF_REACH = single(3**2 / 2)
# Modes are widened by this part of the variable's whole spread, so that no trifle is surprising.
BLUR = 0.1
# A representative is settled once it has lived this part of the oldest one's life: a day, with the default
# memory. A younger one may be the very fault that is being looked for.
SETTLED = 1 / 14
# Single precision cannot subtract more of a curvature than this.
LEAST_CURVATURE = single(1e-4)


@inlined
def differentiate(chains: Chains, work: Scratch) -> None:
    """Each slot's squared distance, with half its gradient and curvature along every variable."""
    gradient, curvature, distance = work.gradient, work.curvature, work.remainder
    for k in range(len(distance)):
        distance[k] = 0
    for j in range(len(chains.mean)):
        residual, precision = work.residual[j], chains.precision[j]
        if np.isnan(work.point[j]) and j >= chains.landmarks:
            for k in range(len(distance)):
                gradient[j, k] = curvature[j, k] = 0
                work.log_height[k] -= single(0.5) * quick_log(precision[k])
            continue
        for k in range(len(distance)):
            gradient[j, k], curvature[j, k] = precision[k] * residual[k], precision[k]
            distance[k] += precision[k] * residual[k] * residual[k]
        for i in range(min(j, chains.landmarks)):
            slope = chains.slope[first_slope(j, chains.landmarks) + i]
            for k in range(len(distance)):
                own, error = slope[k], residual[k]
                lever = own * precision[k]
                gradient[i, k] -= lever * error
                curvature[i, k] += lever * own


@inlined
def couple(chains: Chains, work: Scratch, landmark: int, coupling: Singles) -> None:
    """One landmark's row of each slot's precision matrix, off its diagonal."""
    for j in range(len(chains.mean)):
        for k in range(coupling.shape[1]):
            coupling[j, k] = 0
    for j in range(landmark, len(chains.mean)):
        if np.isnan(work.point[j]) and j >= chains.landmarks:
            continue
        row, precision = first_slope(j, chains.landmarks), chains.precision[j]
        lever = work.spare[0]
        for k in range(len(lever)):
            lever[k] = -precision[k] if j == landmark else precision[k] * chains.slope[row + landmark, k]
            coupling[j, k] -= lever[k]
        for i in range(min(j, chains.landmarks)):
            for k in range(len(lever)):
                coupling[i, k] += lever[k] * chains.slope[row + i, k]


@inlined
def eliminate(chains: Chains, work: Scratch) -> None:
    """Integrates the missing landmarks out, by Gaussian elimination."""
    gradient, curvature, ratio, absent = work.gradient, work.curvature, work.spare[1], 0
    for landmark in range(chains.landmarks):
        if not np.isnan(work.point[landmark]):
            continue
        coupling, pivot = work.coupling[absent], curvature[landmark]
        couple(chains, work, landmark, coupling)
        for earlier in range(absent):
            before = work.coupling[earlier]
            for k in range(len(ratio)):
                ratio[k] = before[landmark, k] / curvature[work.absent[earlier], k]
            for j in range(len(gradient)):
                for k in range(len(ratio)):
                    coupling[j, k] -= ratio[k] * before[j, k]
        for k in range(len(ratio)):
            ratio[k] = single(1) / pivot[k]
            work.remainder[k] -= gradient[landmark, k] ** 2 * ratio[k]
            work.log_height[k] -= single(0.5) * quick_log(pivot[k])
        for j in range(len(gradient)):
            if j > landmark or not np.isnan(work.point[j]):
                for k in range(len(ratio)):
                    share = coupling[j, k] * ratio[k]
                    gradient[j, k] -= share * gradient[landmark, k]
                    left = curvature[j, k] - share * coupling[j, k]
                    curvature[j, k] = max(left, LEAST_CURVATURE * curvature[j, k])
        work.absent[absent] = landmark
        absent += 1


@inlined
def _softmax(log_weight: Singles, weight: Singles) -> None:
    top, total = single(-np.inf), single(0)
    for k in range(len(weight)):
        top = max(top, log_weight[k])
    for k in range(len(weight)):
        weight[k] = quick_exp(log_weight[k] - top)
    for k in range(len(weight)):
        total += weight[k]
    for k in range(len(weight)):
        weight[k] /= total


@inlined
def _log_ratio(upper: Singles, upper_top: np.float32, lower: Singles, lower_top: np.float32) -> float:
    """Of the sums of two arrays of exponents, which it overwrites. Each comes with its largest.

    Sums go one number at a time, so two in one loop cost little more than one.
    """
    for k in range(len(upper)):
        upper[k] = quick_exp(upper[k] - upper_top)
    for k in range(len(lower)):
        lower[k] = quick_exp(lower[k] - lower_top)
    upper_sum = lower_sum = single(0)
    for k in range(len(upper)):
        upper_sum, lower_sum = upper_sum + upper[k], lower_sum + lower[k]
    log_upper = np.float64(upper_top) + np.float64(quick_log(upper_sum))
    return log_upper - (np.float64(lower_top) + np.float64(quick_log(lower_sum)))


@inlined
def _fit(peak: np.float32, here: np.float32) -> np.int32:
    """Ranks a mode as the explanation of a value."""
    return rank_of(max(here, peak - OUT_OF_REACH))


@inlined
def _number_given_rest(model: Model, plan: Plan, work: Scratch, j: int, numbers: int, out: Floats) -> None:
    first = plan.layers[-1].start
    gradient, curvature = work.gradient[j, first:], work.curvature[j, first:]
    prior, distance = work.log_height[first:], work.remainder[first:]
    # Logarithms of each mode's density, at its peak and at the value.
    peak, here, variance = work.spare[0, first:], work.spare[1, first:], work.spare[2, first:]
    tails, blur = plan.tails[first], single(BLUR**2 * model.gauges.variance[j])
    freedom = tails + single(numbers - 1)
    for k in range(len(peak)):
        error = gradient[k] / curvature[k]
        rest = min(max(distance[k] - gradient[k] * error, single(0)), FARTHEST)
        variance[k] = (tails + rest) / (freedom * curvature[k]) + blur
        spread = freedom * quick_log(single(1) + rest / tails) + quick_log(curvature[k] * variance[k])
        peak[k] = prior[k] - single(0.5) * spread
        here[k] = peak[k] - single(0.5) * min(error * error / variance[k], FARTHEST)
    top_peak = top_here = best = LOWEST_RANK
    for k in range(len(peak)):
        top_peak, top_here = max(top_peak, rank_of(peak[k])), max(top_here, rank_of(here[k]))
        best = max(best, _fit(peak[k], here[k]))
    mode = last = np.int32(len(peak) - 1)
    for k in range(len(peak)):
        mode = min(mode, np.int32(k) if _fit(peak[k], here[k]) == best else last)
    gauges = model.gauges
    out[SURPRISE] = np.sqrt(2 * max(_log_ratio(peak, ranked(top_peak), here, ranked(top_here)), 0.0))
    out[EXPECTED] = gauges.origin[j] + gauges.unit[j] * (work.point[j] - gradient[mode] / curvature[mode])
    out[DEVIATION] = gauges.unit[j] * np.sqrt(variance[mode])


@inlined
def _slot_chances(model: Model, first: int, row: int, known: bool, chance: Singles) -> None:
    """One nominal value's probability in each slot from `first` on."""
    nominals = model.nominals
    common = single(stream_chance(nominals.frequency[row] if known else 0.0, model.progress.remembered[0]))
    for k in range(len(chance)):
        own = nominals.chance[row, first + k] if known else single(0)
        chance[k] = own + single(SMOOTHING / (model.slots.evidence[first + k] + SMOOTHING)) * (common - own)


@inlined
def _code_given_rest(model: Model, plan: Plan, work: Scratch, v: int, out: Floats) -> None:
    first, rows, code = plan.layers[-1].start, model.nominals.first_row, work.codes[v]
    log_weight, weight, chance = work.spare[0, first:], work.spare[1, first:], work.spare[2, first:]
    _slot_chances(model, first, rows[v] + code, rows[v] + code < rows[v + 1], chance)
    for k in range(len(weight)):
        log_weight[k] = work.log_height[first + k] - quick_log(chance[k])
    _softmax(log_weight, weight)
    own = best = 0.0
    for k in range(len(weight)):
        own += weight[k] * chance[k]
    for row in range(rows[v], rows[v + 1]):
        _slot_chances(model, first, row, True, chance)
        total = 0.0
        for k in range(len(weight)):
            total += weight[k] * chance[k]
        if total > best:
            best, out[EXPECTED] = total, row - rows[v]
    out[SURPRISE] = np.sqrt(2 * np.log(max(best / own, 1.0)))


@inlined
def find_conditionals(model: Model, plan: Plan, work: Scratch, columns: Integers, out: Floats) -> None:
    """Fills `out` for the variables present, from the last layer's settled representatives."""
    slots, first, rows = model.slots, plan.layers[-1].start, model.nominals.first_row
    find_residuals(model.chains, work)
    start_heights(model.chains, work)
    differentiate(model.chains, work)
    eliminate(model.chains, work)
    oldest, numbers, in_reach, chance = 0.0, 0, False, work.spare[2, first:]
    for k in range(first, len(slots.age)):
        oldest = max(oldest, slots.age[k] if slots.status[k] == REPRESENTATIVE else 0.0)
    for k in range(first, len(slots.age)):
        settled = slots.status[k] == REPRESENTATIVE and slots.age[k] >= SETTLED * oldest
        work.log_height[k] += quick_log(single(slots.weight[k]) + single(1e-9)) if settled else -FARTHEST
        in_reach |= settled and work.remainder[k] < FARTHEST
    if not in_reach:
        return  # a value as wild as 1e38 overflows the distances, which then say nothing of the others
    for v in range(len(work.codes)):
        if work.codes[v] >= 0:
            _slot_chances(
                model, first, rows[v] + work.codes[v], rows[v] + work.codes[v] < rows[v + 1], chance
            )
            for k in range(len(chance)):
                work.log_height[first + k] += quick_log(chance[k])
    for j in range(len(work.point)):
        numbers += not np.isnan(work.point[j])
    for j in range(len(work.point)):
        if not np.isnan(work.point[j]):
            _number_given_rest(model, plan, work, j, numbers, out[columns[j]])
    tails = plan.tails[first]
    for k in range(first, len(slots.age)):
        distance = min(max(work.remainder[k], single(0)), FARTHEST)
        work.log_height[k] -= (
            single(0.5) * (tails + single(numbers)) * quick_log(single(1) + distance / tails)
        )
    for v in range(len(work.codes)):
        if work.codes[v] >= 0:
            _code_given_rest(model, plan, work, v, out[columns[len(work.point) + v]])
