"""The kernels against plain numpy."""

import numpy as np
import pytest

from pipeline.anomaly import conditionals
from pipeline.anomaly.checks import CHANGE_SLOTS, hold_instance, hold_slot
from pipeline.anomaly.columns import CHANGE, COLUMN, FEWEST_VALUES, LEVEL, SLOTS, SUDDEN
from pipeline.anomaly.conditionals import CLOCK_TERMS, condition, fit, learn_moments
from pipeline.anomaly.tails import TAIL, tail_probability

WIDTH = 4
SIZE = 2 * WIDTH + CLOCK_TERMS


@pytest.mark.parametrize("missing", [[], [1], [0, 3], [0, 1, 2, 3]])
@pytest.mark.parametrize("conditional", [CHANGE, LEVEL])
def test_a_conditional_is_the_regression_on_what_is_present(conditional, missing):
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(500, SIZE)) @ rng.normal(size=(SIZE, SIZE))
    moments = np.zeros(SIZE * (SIZE + 1) // 2)
    for count, row in enumerate(rows, 1):
        learn_moments(moments, row, 1 / count)
    columns, features = np.zeros(WIDTH, COLUMN), rows[0]
    columns["count"], columns["value"], columns["tame"] = FEWEST_VALUES, features[:WIDTH], features[:WIDTH]
    columns["lowest"], columns["highest"] = -np.inf, np.inf
    columns["value"][missing] = np.nan
    precisions = np.empty((SIZE, WIDTH)), np.empty((SIZE - WIDTH, WIDTH))
    fit(moments, columns, np.inf, *precisions)
    condition(precisions[conditional], features, columns, conditional, np.empty((WIDTH + 3, WIDTH)))

    matrix = rows.T @ rows / len(rows) * (1 + conditionals.RIDGE * np.eye(SIZE))
    matrix += np.diag([0] * WIDTH + [conditionals.CLOCK_RIDGE] * CLOCK_TERMS + [0] * WIDTH)
    for i, column in enumerate(columns):
        given = [j for j in range(len(precisions[conditional])) if j != i and j not in missing]
        weights = np.linalg.solve(matrix[np.ix_(given, given)], matrix[given, i])
        assert column["expected"][conditional] == pytest.approx(weights @ features[given])
        assert column["uncertainty"][conditional] == pytest.approx(matrix[i, i] - weights @ matrix[given, i])


def test_a_residual_is_held_at_its_least_size_on_one_side():
    residuals = np.sin(np.arange(200) / 9) + np.random.default_rng(0).normal(0, 0.2, 200)
    column = np.zeros(1, COLUMN)[0]
    column["uncertainty"] = 1
    for end, residual in enumerate(residuals, 1):
        column["residual"] = residual
        hold_instance(column)
        hold_slot(column, 1)
        for check, span in ((CHANGE, CHANGE_SLOTS), (LEVEL, SLOTS), (SUDDEN, 3)):
            recent = np.r_[np.zeros(span), residuals[:end]][-span:]
            assert column["held"][check] == max(recent.min(), -recent.max(), 0)


def test_a_tail_probability_is_the_share_of_history_above():
    history, tail = np.random.default_rng(0).standard_t(3, 3000), np.zeros(1, TAIL)[0]
    for value in history:
        tail_probability(tail, value, 1.0)
    for value in (-2.0, 0.0, 1.0, 3.0):
        assert tail_probability(tail, value, 0.0) == pytest.approx(np.mean(history >= value), rel=0.05)
