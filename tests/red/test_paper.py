"""The paper's own form: landmarks, the projection, Hoeffding trees and Algorithm 1."""

import numpy as np
import pytest
from scipy.optimize import brentq
from scipy.spatial.distance import pdist

from pipeline.models.red import Red
from pipeline.models.red.paper.landmarks import into_box, landmarks, log_jacobian, project
from pipeline.models.red.paper.trees import LEVELS, Forest
from pipeline.models.red.paper.whitening import whitener_of
from tests.red.streams import block, gaussian_mixture, prequential, score, trained

NORMS = [0.3, 0.5, 1.0, 1.5, 2.0]


def regions(red, promoted):
    return [region for region in red.state().paper.regions if (region.edo is not None) == promoted]


@pytest.mark.parametrize("norm", NORMS)
def test_lemma_1_an_instance_is_recovered_from_n_plus_1_distances(norm):
    marks = landmarks(6, 5)
    for point in np.random.default_rng(0).random((20, 5)):
        powers, found = 5 * project(point, marks, norm) ** norm, []
        for mark, power in zip(marks[1:], powers[1:], strict=True):
            known = (np.abs(mark[: len(found)] - found) ** norm - np.power(found, norm)).sum()
            found.append(
                brentq(lambda u, rest: (1 - u) ** norm - u**norm - rest, 0, 1, (power - powers[0] - known,))
            )
        assert found == pytest.approx(point)


@pytest.mark.parametrize("norm", NORMS)
def test_lemma_1_on_a_lattice_where_fewer_landmarks_collide(norm):
    points = np.indices((4, 4, 4)).reshape(3, -1).T / 3
    enough, fewer = (pdist([project(point, landmarks(m, 3), norm) for point in points]).min() for m in (4, 2))
    assert enough > 1e-4 > 1e-12 > fewer


@pytest.mark.parametrize("norm", NORMS)
@pytest.mark.parametrize("count", [1, 3, 4, 9])
def test_the_jacobian_against_finite_differences(norm, count):
    low, span, pinned = np.array([0, -5, 2, 0.0]), np.array([1, 10, 0.1, 3]), min(count, 4)

    def view(values):
        point = into_box(values, low, span)[0]
        return np.append(project(point, landmarks(count, 4), norm)[:pinned], point[pinned:])

    values = np.array([0.3, 9, 1.95, 2])
    matrix = [(view(values + step) - view(values - step)) / 2e-6 for step in 1e-6 * np.eye(4)]
    point, log_volume = into_box(values, low, span)
    closed_form = log_volume + log_jacobian(point, view(values)[:pinned], norm)
    assert closed_form == pytest.approx(np.linalg.slogdet(matrix)[1], abs=1e-4)


def test_the_whitener_inverts_the_cholesky_factor():
    values = gaussian_mixture(100, 4)[0]
    expected = np.linalg.inv(np.linalg.cholesky(np.cov(values.T, bias=True)))
    assert whitener_of(values) == pytest.approx(expected, abs=1e-6)


def test_a_tree_splits_on_what_it_may_see_and_only_where_that_helps():
    rng, forest = np.random.default_rng(0), Forest.plant(np.array([2, 2]), np.array([[1, 1], [1, 0]], bool))
    for features in rng.integers(LEVELS, size=(1000, 2)):
        forest.learn(forest.leaves(features), features, np.full(2, int(features[1] > 2)))
    chances = forest.chances(forest.leaves(np.array([0, 4])), np.array([1, 1]))
    assert chances == pytest.approx([1, 0.4], abs=0.05)
    assert forest.high.any(axis=2).sum(axis=0).tolist() == [2, 1]


def test_the_correction_factor_conditions_on_the_distances():
    rng = np.random.default_rng(0)
    x = rng.normal(size=1600)
    tied, free = (prequential(np.c_[x, y > 0], "xM", chain="edo")[1000:].mean() for y in (x, x[::-1]))
    assert tied > free + 0.3


@pytest.mark.without_jit
@pytest.mark.parametrize("neighbours", [1, 2])
def test_a_candidate_takes_the_covariance_of_its_nearest_representatives(neighbours):
    rng = np.random.default_rng(0)
    values = np.r_[rng.normal(size=(300, 1)), rng.normal(3.5, 0.1, (200, 1))]
    red = trained(values, chain="edo", landmarks=1, theta=20, neighbours=neighbours, mahalanobis=1.5)
    state = red.state()
    state.paper.regions = others = regions(red, promoted=True)
    Red(red.settings, state).process(block([[-1e6]]))
    *others, newest = others
    others.sort(key=lambda region: np.linalg.norm(region.whitener @ (newest.centre - region.centre)))
    assert len(others) == 2
    assert newest.whitener == pytest.approx(
        whitener_of([v for near in others[:neighbours] for v in near.recent])
    )


@pytest.mark.without_jit
def test_noise_stays_a_candidate_and_a_vanished_mode_expires():
    rng = np.random.default_rng(0)
    red = trained(rng.normal(size=(300, 2)), chain="edo", theta=30, smallest_probability=0.02)
    red.process(block(rng.normal(15, 1, (29, 2))))
    assert len(regions(red, promoted=True)) == 1
    assert regions(red, promoted=False)
    red.process(block(rng.normal(15, 1, (100, 2))))
    learned = score(red, [[15, 15]])
    assert len(regions(red, promoted=True)) == 2
    red.process(block(rng.normal(size=(500, 2))))
    assert len(regions(red, promoted=True)) == 1
    assert score(red, [[15, 15]]) < learned - 5
