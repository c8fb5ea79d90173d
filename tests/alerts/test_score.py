import numpy as np
import pytest
from scipy.stats import mannwhitneyu

from pipeline.limits import WARM_UP_INSTANCES
from tests.alerts.streams import PER_DAY, Watcher, block, home, smoothed


def scores(*blocks):
    watcher = Watcher()
    return np.concatenate([watcher.process(one)[0] for one in blocks])


def table(values, **options):
    return block({f"v{i}": column for i, column in enumerate(values.T)}, **options)


def with_holes(values, rng):
    return np.where(rng.random(values.shape) < 0.1, np.nan, values * [1e-3, 1, 1, 1e4])


@pytest.mark.slow
@pytest.mark.parametrize(
    "stream",
    [
        lambda rng: table(rng.normal(size=(20_000, 1)), step=None),
        lambda rng: table(rng.lognormal(size=(20_000, 12))),
        lambda rng: table(with_holes(rng.normal(size=(20_000, 4)), rng), step=1000),
        lambda rng: block(home(140)),
    ],
    ids=["normal", "skewed", "holes", "home"],
)
def test_the_score_is_minus_log10_of_a_tail_probability(stream):
    found = scores(stream(np.random.default_rng(0)))[2000:]
    for level in (0.5, 1, 2, 3):
        assert 0.4 < np.nanmean(found > level) / 10**-level < 2


def test_the_score_is_null_only_in_warm_up_and_ranks_without_ties():
    found = scores(block(home(10)))
    assert np.isnan(found[0])
    assert np.isfinite(found[WARM_UP_INSTANCES:]).all()
    assert len(set(found[WARM_UP_INSTANCES:])) == len(found[WARM_UP_INSTANCES:])


def test_the_score_keeps_rising_beyond_anything_seen_and_then_recovers():
    values, peaks = np.random.default_rng(0).normal(size=(3040, 3)), [3]
    for wild in (6, 20, 1000, 1e300):
        values[3000, 0] = wild
        found = scores(table(values))
        assert peaks[-1] < found[3000] < np.inf
        assert np.median(found[3001:]) < 0.6
        peaks.append(found[3000])


@pytest.mark.slow
@pytest.mark.parametrize("width", [32, 256])
def test_a_wide_key_scores_no_higher(width):
    columns, rng = home(14), np.random.default_rng(0)
    columns |= {f"room{i}": smoothed(rng.normal(size=14 * PER_DAY), 1 + i % 30) for i in range(width // 2)}
    switches = {f"switch{i}": ["off", "on"] for i in range(width - len(columns))}
    columns |= {name: (rng.random(14 * 24) < rng.random() / 5).repeat(6) for name in switches}
    found = scores(block(columns, labels=switches))[7 * PER_DAY :]
    assert np.mean(found > 3) < 0.005
    assert 0.03 < np.mean(found > 1) < 0.2


def test_one_sensor_that_disagrees_with_many_scores_high_within_its_own_range():
    rng = np.random.default_rng(0)
    values = rng.normal(size=(4000, 1)) + rng.normal(0, 0.05, (4000, 30))
    values[3500] = 0
    values[3500, 17] = 0.5
    assert scores(table(values))[3500] > 2.5


@pytest.mark.parametrize("missing", [False, True])
def test_outliers_rank_above_the_rest(missing):
    rng = np.random.default_rng(0)
    values, outlier = rng.normal(size=(5000, 4)), rng.random(5000) < 0.02
    values[outlier] += 2.5
    found = scores(table(with_holes(values, rng) if missing else values, step=None))[500:]
    odd, rest = found[outlier[500:]], found[~outlier[500:]]
    assert mannwhitneyu(odd, rest, nan_policy="omit").statistic / len(odd) / len(rest) > 0.95


def test_outliers_far_out_in_many_variables_rank_high_whichever_rows_come_first():
    """A tight cluster of them gets a representative of its own, and is then no surprise to the layers."""
    rng = np.random.default_rng(0)
    values, outlier = rng.normal(size=(6000, 16)), rng.random(6000) < 0.05
    values[outlier] = 1.5 + 0.3 * values[outlier]
    for _ in range(3):
        order = rng.permutation(len(values))
        found, odd = scores(table(values[order], step=None))[500:], outlier[order][500:]
        assert mannwhitneyu(found[odd], found[~odd]).statistic / odd.sum() / (~odd).sum() > 0.85


def test_a_new_variable_does_not_raise_the_score():
    columns, joins = home(20), 15 * PER_DAY
    early = {name: values[:joins] for name, values in columns.items()}
    late = {name: values[joins:] for name, values in columns.items()}
    late["pressure"] = np.random.default_rng(0).normal(1e5, 1e3, 5 * PER_DAY)
    assert np.mean(scores(block(early), block(late, first_seq=joins))[joins:] > 1) < 0.2
