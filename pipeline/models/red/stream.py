"""The kernels that Python calls: one instance after another, scored and then learned."""

import numpy as np

from pipeline.compiled import inlined, kernel
from pipeline.models.red.arrays import Floats, Integers, Model, Scratch
from pipeline.models.red.background import marginal_surprise
from pipeline.models.red.conditionals import find_conditionals
from pipeline.models.red.layers import COARSE_LAYERS, MARGINAL, Plan
from pipeline.models.red.learning import learn_instance
from pipeline.models.red.nominals import has_rows
from pipeline.models.red.scoring import read_instance, score_instance

# The background's part in a coarse layer's density, which keeps its surprise finite.
LOG_BACKGROUND = np.log(1e-4)
# However slow or fast a timed stream is, its memory is between these numbers of instances.
SHORTEST_MEMORY, LONGEST_MEMORY = 300, 10_000_000


@kernel
def elapsed(clock: Integers, last: Integers, memory: int, ticks: Floats) -> None:
    """The part of the memory that passes with each instance. A gap in the stream forgets next to nothing."""
    for i in range(len(clock)):
        passed = clock[i] - last[0] if last[0] else 0
        ticks[i], last[0] = min(max(passed / memory, 1 / LONGEST_MEMORY), 1 / SHORTEST_MEMORY), clock[i]


@inlined
def _hide(work: Scratch, columns: Integers, held: Integers) -> int:
    """Makes the values of the `held` columns missing, and counts those that were not."""
    hidden, gauges = 0, len(work.point)
    for column in held:
        for j in range(len(columns)):
            if columns[j] == column and j < gauges:
                hidden, work.point[j] = hidden + (not np.isnan(work.point[j])), np.nan
            elif columns[j] == column:
                hidden, work.codes[j - gauges] = hidden + (work.codes[j - gauges] >= 0), -1
    return hidden


@kernel
def run(
    model: Model,
    plan: Plan,
    work: Scratch,
    columns: Integers,
    held: Integers,
    values: Floats,
    ticks: Floats,
    log_density: Floats,
    dimensions: Integers,
    surprise: Floats,
    asked: Integers,
    findings: Floats,
) -> int:
    """Scores each row and, if there are `ticks`, learns it. Where `asked`, it finds the conditionals too.

    The values in the `held` columns are scored, and then learned as if they were missing.
    Returns the rows done: learning stops short at a code for which there is no room yet.
    """
    for i in range(len(values)):
        dimensions[i], log_unit = read_instance(model.gauges, work, values[i], columns)
        if len(ticks) and not has_rows(model.nominals, work.codes):
            return i
        surprise[i, MARGINAL] = marginal_surprise(model.gauges, work.point)
        is_asked = len(asked) > 0 and asked[i] >= 0
        if is_asked:
            find_conditionals(model, plan, work, columns, findings[asked[i]])
        left = dimensions[i]
        while True:
            mixed, numbers = score_instance(model, plan, work, is_asked and left == dimensions[i])
            if left < dimensions[i]:
                break
            log_density[i] = mixed - log_unit if dimensions[i] else 0.0
            background = work.layer_density[-1] + LOG_BACKGROUND
            for index in range(min(COARSE_LAYERS, len(plan.layers))):
                surprise[i, index] = log_unit - np.logaddexp(work.layer_density[index], background)
            left -= _hide(work, columns, held) if len(ticks) else 0
            if left == dimensions[i]:
                break
        if len(ticks) and left:
            learn_instance(model, plan, work, numbers, ticks[i])
    return len(values)
