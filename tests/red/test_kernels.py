"""Each kernel against a few lines of plain numpy or scipy. Called from here, they run as Python."""

import copy

import numpy as np
import pytest
from scipy import stats
from scipy.special import logsumexp

from pipeline.models.red import arithmetic, chains, layers, representatives, variables
from pipeline.models.red.arrays import REPRESENTATIVE
from pipeline.models.red.nominals import SMOOTHING, stream_chance
from pipeline.settings.model import ModelSettings
from tests.red.streams import gaussian_mixture, score, trained


def scatter_of(model, slot):
    loading, own = (part[..., slot] for part in variables.factors(model.chains))
    return loading @ loading.T + np.diag(own)


def test_quick_log_and_exp():
    for x in np.geomspace(1e-30, 1e30, 101, dtype=np.float32):
        assert arithmetic.quick_log(x) == pytest.approx(np.log(float(x)), rel=1e-6, abs=1e-6)
    for x in np.linspace(-50, 50, 101, dtype=np.float32):
        assert arithmetic.quick_exp(x) == pytest.approx(np.exp(float(x)), rel=2e-5)


def test_ranks_sort_as_their_numbers_do():
    numbers = np.array([-np.inf, -3e38, -1.5, -1e-45, 0, 1e-45, 1, 3e38, np.inf], np.float32)
    ranks = list(map(arithmetic.rank_of, numbers))
    assert ranks == sorted(set(ranks))
    assert list(map(arithmetic.ranked, ranks)) == list(numbers)
    assert arithmetic.rank_of(np.float32("nan")) == ranks[0] == arithmetic.LOWEST_RANK
    assert arithmetic.rank_of(np.float32(-0.0)) == 0


def test_tosses_are_uniform():
    with np.errstate(over="ignore"):
        tosses = [arithmetic.toss(instance, turn) for instance in range(500) for turn in (-1, 0, 1)]
    assert stats.kstest(tosses, "uniform").pvalue > 0.01


@pytest.mark.parametrize("dimensions", [1, 10, 250])
def test_the_default_threshold_is_near_the_chi_squared_quantile(dimensions):
    threshold = layers.membership_threshold(ModelSettings(), dimensions)
    assert stats.chi2.sf(threshold, dimensions) == pytest.approx(0.001, rel=0.2)


@pytest.mark.parametrize("smallest", [0.01, 0.001])
def test_a_region_of_the_smallest_probability_outlasts_the_expiry_period(smallest):
    assert (1 - smallest) ** layers.expiry_period(smallest) < layers.EXPIRY_RISK


@pytest.mark.parametrize("landmarks", [2, 7])
@pytest.mark.parametrize("gone", [[], [1], [0, 2, 3, 6]])
def test_the_log_density_is_a_mixture_of_student_densities(landmarks, gone):
    values, _, part = gaussian_mixture(1500, 7)
    names = [*"abcdefg", "M"]
    red = trained(np.c_[values, part], names, landmarks=landmarks)
    model, plan, row = red.mixture.model, red.mixture.plan, np.append(values[3] + 0.3, part[3])
    row[gone] = np.nan
    point = (
        row[[names.index(name) for name, _ in red.mixture.names[:7]]] - model.gauges.origin
    ) / model.gauges.unit
    there = ~np.isnan(point)
    common = stream_chance(model.nominals.frequency[part[3]], model.progress.remembered[0])

    def term(k):
        student = stats.multivariate_t(
            model.chains.mean[there, k], scatter_of(model, k)[there][:, there], plan.tails[k]
        )
        evidence = model.slots.evidence[k]
        chance = (evidence * model.nominals.chance[part[3], k] + SMOOTHING * common) / (evidence + SMOOTHING)
        return student.logpdf(point[there]) + np.log(chance)

    each = []
    for layer in plan.layers:
        slots = [k for k in range(layer["start"], layer["stop"]) if model.slots.status[k] == REPRESENTATIVE]
        weights = model.slots.weight[slots]
        each.append(logsumexp([term(k) for k in slots], b=weights / weights.sum()))
    cauchy = stats.cauchy.logpdf(point, model.gauges.centre, np.sqrt(model.gauges.variance))
    each.append(cauchy[there].sum() + np.log(common))
    expected = logsumexp(each, b=model.progress.share) - np.log(model.gauges.unit[there]).sum()
    assert score(red, [row], names)[0] == pytest.approx(expected, abs=1e-3)


@pytest.mark.without_jit
def test_learning_a_chain_is_a_rank_one_step_of_its_covariance():
    mixture = trained(gaussian_mixture(500, 5)[0]).mixture
    model, work, slot, step = copy.deepcopy(mixture.model), copy.deepcopy(mixture.work), 32, 0.1
    before, mean = scatter_of(model, slot), model.chains.mean[:, slot].copy()
    work.point[:] = [0.5, -1, 0.2, 0.9, 0]
    chains.find_residuals(model.chains, work)
    work.completed[:], work.errors[:] = work.offset[:, slot], work.residual[:, slot]
    chains.learn_chain(model.chains, work, model.gauges.resolution, slot, 5, step, 1.0)
    offset = work.point - mean
    after = (1 - step) * (before + step * np.outer(offset, offset))
    assert scatter_of(model, slot) == pytest.approx(after, abs=1e-5)
    assert model.chains.mean[:, slot] == pytest.approx(mean + step * offset)
    assert model.chains.log_height[slot] == pytest.approx(-np.linalg.slogdet(after)[1] / 2, abs=1e-4)


@pytest.mark.without_jit
def test_pooling_small_claims_is_unbiased():
    mixture = trained(gaussian_mixture(200, 2)[0]).mixture
    work, layer = copy.deepcopy(mixture.work), mixture.plan.layers.view(np.recarray)[0]
    work.claim[:4], taught = [0.04, 0.7, 0.2, 0.06], np.zeros(4)
    for lot in (np.arange(500) + 0.5) / 500:
        pupils = work.pupils[: representatives.share_out(work, layer, lot)]
        taught[pupils] += np.maximum(work.claim[pupils], representatives.QUANTUM) / 500
    assert taught == pytest.approx(work.claim[:4], abs=1e-3)
