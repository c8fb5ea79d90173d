"""The density sums or integrates to 1."""

import numpy as np
import pytest

from pipeline.models.red.nominals import CODES
from tests.red.streams import block, gaussian_mixture, score, trained, whole_line, whole_space


def mass(red, points, weights, names=None):
    return np.exp(score(red, points, names)) @ weights


@pytest.mark.parametrize("rows", [100, 130, 5000])
def test_numeric_variables_in_their_own_units(rows):
    units = np.array([1e-3, 40.0])
    red = trained(gaussian_mixture(rows, 2)[0] * units + 7)
    points, weights = whole_space(250, 2)
    assert mass(red, points * units + 7, weights * units.prod()) == pytest.approx(1, abs=2e-3)


def test_mixed_variables():
    values, _, part = gaussian_mixture(3000, 1)
    red = trained(np.c_[values, part], "xM")
    nodes, weights = whole_line(800)
    total = sum(mass(red, np.c_[nodes, np.full(800, code)], weights, "xM") for code in range(CODES))
    assert total == pytest.approx(1, abs=1e-4)


def test_nominal_variables_alone_with_their_dependence():
    first = np.random.default_rng(0).integers(3, size=4000)
    red = trained(np.c_[first, (first + 1) % 3], "AB")
    chances = np.exp(score(red, np.indices((CODES, CODES)).reshape(2, -1).T, "AB")).reshape(CODES, CODES)
    assert chances.sum() == pytest.approx(1, abs=1e-4)
    assert chances[[0, 1, 2], [1, 2, 0]].sum() > 0.97


def test_fewer_landmarks_than_variables():
    red = trained(gaussian_mixture(3000, 3)[0], landmarks=1)
    assert mass(red, *whole_space(60, 3)) == pytest.approx(1, abs=5e-3)


@pytest.mark.parametrize("landmarks", [1, 2, 4])
@pytest.mark.parametrize("gone", [[0], [1], [3], [0, 2], [2, 3], [1, 2]])
def test_missing_values_are_integrated_out(landmarks, gone):
    values = gaussian_mixture(2000, 4)[0]
    red = trained(values, landmarks=landmarks)
    points, weights = whole_space(120, len(gone))
    rows = np.tile(values[-1], (len(points), 1))
    rows[:, gone] = points
    integral = mass(red, rows, weights)
    rows[0, gone] = np.nan
    assert score(red, rows[:1])[0] == pytest.approx(np.log(integral), abs=5e-3)


def test_a_missing_nominal_is_summed_out():
    values, _, part = gaussian_mixture(2000, 1)
    red = trained(np.c_[values, part], "xM")
    each = np.exp(score(red, np.c_[np.full(CODES, values[0]), np.arange(CODES)], "xM"))
    assert score(red, [[values[0, 0], np.nan]], "xM")[0] == pytest.approx(np.log(each.sum()), abs=1e-4)


def test_after_learning_from_gaps_and_retiring_a_variable():
    values = gaussian_mixture(4000, 3)[0]
    values[np.random.default_rng(0).random(values.shape) < 0.3] = np.nan
    red = trained(values, "abc")
    red.process(block(values[:5, 1:], "bc"))
    assert mass(red, *whole_space(200, 2), "bc") == pytest.approx(1, abs=2e-3)


@pytest.mark.slow
@pytest.mark.parametrize(("landmarks", "norm"), [(1, 2.0), (2, 0.5), (2, 1.0), (3, 2.0)])
def test_the_papers_form_has_a_mass_of_at_most_one(landmarks, norm):
    red = trained(gaussian_mixture(600, 2)[0], chain="edo", landmarks=landmarks, norm=norm)
    assert 0.5 < mass(red, *whole_space(48, 2)) < 1.01


def test_the_papers_form_over_mixed_variables():
    values, _, part = gaussian_mixture(600, 1)
    red = trained(np.c_[values, part], "xM", chain="edo")
    nodes, weights = whole_line(150)
    each = [mass(red, np.c_[nodes, np.full(150, code)], weights, "xM") for code in range(4)]
    assert 0.5 < sum(each[:3]) + (CODES - 3) * each[3] < 1.01
