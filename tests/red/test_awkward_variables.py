"""Sensors as they are: quantised, constant, wild, missing, late and gone."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pipeline.models.red import Red
from pipeline.models.red.red import PROBATION, WARM_UP
from pipeline.settings.model import ModelSettings
from tests.red.streams import block, gaussian_mixture, prequential, score, trained

pytestmark = pytest.mark.filterwarnings("error")

KINDS = {
    "quantised": lambda rng, x: x.round(),
    "mostly zero": lambda rng, x: np.where(rng.random(len(x)) < 0.03, 2000 + x, 0),
    "constant": lambda rng, x: np.full(len(x), 21.5),
    "zero": lambda rng, x: 0 * x,
    "duplicated": lambda rng, x: x,
    "tiny": lambda rng, x: x * 1e-300,
    "huge": lambda rng, x: x * 1e306,
    "far from zero": lambda rng, x: x + 1e12,
    "counting": lambda rng, x: np.arange(len(x)),
    "exploding": lambda rng, x: 1.3 ** np.arange(len(x)),
    "any size": lambda rng, x: np.sign(x) * 10 ** rng.uniform(-308, 308, len(x)),
    "seldom there": lambda rng, x: np.where(rng.random(len(x)) < 0.05, x, np.nan),
    "never there": lambda rng, x: np.nan * x,
    "jumping": lambda rng, x: x * np.where(np.arange(len(x)) < 300, 1e-3, 1e6),
}


def awkward(kinds, seed, rows, gaps):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=rows)
    values = np.column_stack([KINDS[kind](rng, x) for kind in kinds]).astype(float)
    values[rng.random(values.shape) < gaps] = np.nan
    return values


@settings(max_examples=80, deadline=None, derandomize=True)
@given(
    st.lists(st.sampled_from(list(KINDS)), min_size=1, max_size=24),
    st.integers(0, 99),
    st.sampled_from([0, 0.2]),
)
def test_every_result_is_finite(kinds, seed, gaps):
    log_density, _, surprise = Red(ModelSettings()).process(block(awkward(kinds, seed, 900, gaps)))
    assert np.isfinite(log_density[WARM_UP:]).all()
    assert np.isfinite(surprise[WARM_UP:]).all()


@pytest.mark.parametrize(
    "chosen",
    [
        {"mahalanobis": 0.01, "theta": 10_000, "smallest_probability": 0.03},
        {"mahalanobis": 1000, "theta": 2, "representatives": 1, "landmarks": 1},
    ],
)
def test_a_stream_that_never_settles_stays_finite_under_extreme_settings(chosen):
    log_density, _, surprise = Red(ModelSettings(**chosen)).process(block(np.arange(60_000.0) ** 1.5))
    assert np.isfinite(np.c_[log_density, surprise][WARM_UP:]).all()


@pytest.mark.parametrize("norm", [0.001, 2.0])
def test_every_result_of_the_papers_form_is_finite(norm):
    values = awkward([kind for kind in KINDS if "there" not in kind], 0, 400, 0.01)
    assert np.isfinite(prequential(values, chain="edo", norm=norm, theta=5)[WARM_UP:]).all()


@pytest.mark.parametrize("wild", [-127, 1e9, 1e300, -1.7e308])
@pytest.mark.parametrize("row", [0, 50, 101, 2000])
def test_one_wild_value_spoils_nothing(wild, row):
    values = gaussian_mixture(4000, 3)[0]
    clean = prequential(values)
    values[row, 1] = wild
    spoiled = prequential(values)
    assert spoiled[2001:].mean() > clean[2001:].mean() - 0.05
    assert row < WARM_UP or spoiled[row] < clean[WARM_UP:].min()


def test_a_lattice_is_no_narrower_than_its_resolution():
    values = np.random.default_rng(0).integers(4, size=(10_000, 1)) * 0.5
    chance_over_step = np.log(1 / 4 / 0.5)
    assert prequential(values)[5000:].mean() == pytest.approx(chance_over_step, abs=0.4)


@pytest.mark.parametrize("constant", [0.0, 21.5])
@pytest.mark.parametrize("size", [0.05, 500.0])
def test_a_constant_that_starts_to_move_is_learned(constant, size):
    values = np.random.default_rng(0).normal(size=(8000, 2))
    values[:, 1] = constant + size * values[:, 1] * (np.arange(8000) >= 5000)
    log_density, _, surprise = Red(ModelSettings()).process(block(values))
    truth = -np.log(2 * np.pi * np.e * size)
    assert log_density[5300:6000].mean() > truth - 2
    assert surprise[7000:].mean() < -truth + 2


def test_gaps_neither_bias_nor_narrow_what_is_learned():
    values, truth, _ = gaussian_mixture(12_000, 5)
    holed = np.where(np.random.default_rng(0).random(values.shape) < 0.3, np.nan, values + 100)
    red = Red(ModelSettings())
    dimensions = red.process(block(holed[:10_000]))[1]
    assert (dimensions == (~np.isnan(holed[:10_000])).sum(axis=1)).all()
    assert (truth[10_000:] - score(red, values[10_000:] + 100)).mean() < 0.15


@pytest.mark.without_jit
def test_a_row_of_nothing_has_probability_one():
    log_density, dimensions, _ = trained(gaussian_mixture(200, 2)[0]).process(block([[np.nan, np.nan]]))
    assert (log_density[0], dimensions[0]) == (0, 0)


def test_late_variables_are_taken_in_without_wiping_the_model():
    values, _, part = gaussian_mixture(8000, 2)
    echo = values[:, 0] + np.random.default_rng(1).normal(0, 0.1, 8000)
    red, wider = trained(values[:4000], "ab"), np.c_[part, echo, values][4000:]
    before = score(red, values[-500:], "ab").mean()
    dimensions = red.process(block(wider[:30], "Mcab"))[1]
    assert dimensions.tolist() == [2] * PROBATION + [4] * (30 - PROBATION)
    marginal = wider[-500:] * [np.nan, np.nan, 1, 1]
    assert score(red, marginal, "Mcab").mean() > before - 0.05
    red.process(block(wider[30:], "Mcab"))
    # The echo, given the rest, is worth 0.88 nats, and the mode costs next to nothing.
    assert (score(red, wider[-500:], "Mcab") - score(red, marginal, "Mcab")).mean() > 0.5


def test_a_category_is_taken_in_and_later_retired():
    red = trained(np.arange(1000) % 2, "M", smallest_probability=0.02)
    unseen = score(red, [[2]], "M")
    red.process(block(np.arange(1500) % 3, "M"))
    assert score(red, [[2]], "M") == pytest.approx(np.log(1 / 3), abs=0.2)
    red.process(block(np.arange(6000) % 2, "M"))
    assert score(red, [[2]], "M") < unseen + 1


@pytest.mark.parametrize("kept", ["bcM", "acM", "ab", "M"])
def test_retiring_variables_leaves_their_marginal(kept):
    values, _, part = gaussian_mixture(3000, 3)
    table, columns = np.c_[values, part], ["abcM".index(name) for name in kept]
    red, holed = trained(table, "abcM"), np.full((200, 4), np.nan)
    holed[:, columns] = table[:200, columns]
    marginal = score(red, holed, "abcM")
    red.process(block(np.full((1, len(kept)), np.nan), kept))
    assert score(red, holed[:, columns], kept) == pytest.approx(marginal, abs=0.01)


def test_a_stream_that_starts_with_no_variables():
    red = Red(ModelSettings())
    red.process(block(np.full((150, 1), np.nan), "a"))
    log_density, dimensions, _ = red.process(block(np.random.default_rng(0).normal(size=(2000, 1)), "b"))
    assert dimensions[-1] == 1
    assert log_density[1000:].mean() == pytest.approx(-1.42, abs=0.1)
