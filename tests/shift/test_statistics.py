"""Each statistic against Eq. 3 written out, and what each says has changed."""

import numpy as np
import pytest

from pipeline.detectors.shift import load_thresholds
from pipeline.models.jdd import jdd_test
from pipeline.models.jdd.columns import Column
from pipeline.models.jdd.joint import joint_jdd
from pipeline.models.jdd.past import GIVEN, LEVEL, RELATION, SHAPE, SPREAD, STEPS, Past
from pipeline.models.jdd.statistics import Comparison
from tests.shift.streams import ROWS, block, events, paired, settings, shifted


def eq_3(kernel, a, b):
    def mean(first, second):
        return kernel(first[:, None], second[None]).mean()

    return np.sqrt(mean(a, a) + mean(b, b) - 2 * mean(a, b))


def inner_steps(x):
    """Those within the reference's parts of 12 slots."""
    return np.delete(np.diff(x), [11, 23])


def compared(first, second):
    """Under 32 rows, so that none is trimmed."""
    past = Past.blank([Column(name) for name in "ab"])
    first, second = (
        np.vstack([rows, np.full((ROWS - 30, 2), np.nan)]).astype("f4") for rows in (first, second)
    )
    Comparison(past, first, False).learn(np.zeros(2, bool), 0)
    return Comparison(past, second, False), past


@pytest.mark.parametrize("seed", range(5))
def test_the_statistics_are_eq_3_under_their_kernels(seed):
    first, second = paired(1, seed=seed)[:60, :2].reshape(2, 30, 2)
    second[:, 0] = 1 - 2 * np.sign(second[:, 0])
    now, past = compared(first, second)
    a, b = first / now.sd, second / now.sd

    def linear(feature):
        return eq_3(np.multiply, feature(a), feature(b))

    def standard(x):
        return (x - x.mean()) / x.std()

    slope = float(past.products[0, 1]) / (max(float(past.products[1, 1]), 1) + 0.5)
    assert abs(now.jdds[LEVEL, 0]) == pytest.approx(linear(lambda v: v[:, 0]), rel=1e-4)
    assert abs(now.jdds[GIVEN, 0]) == pytest.approx(linear(lambda v: v[:, 0] - slope * v[:, 1]), rel=1e-4)
    spread = linear(lambda v: abs(v[:, 0] - v[:, 0].mean()))
    assert abs(now.jdds[SPREAD, 0]) == pytest.approx(spread * np.sqrt(np.pi / 2), rel=1e-4)
    steps = linear(lambda v: abs(np.diff(v[:, 0], prepend=v[0, 0])))
    assert abs(now.jdds[STEPS, 0]) == pytest.approx(steps * np.sqrt(np.pi) / 2, rel=1e-4)

    def waves(x, y):
        return np.mean([np.cos(frequency * (x - y)) for frequency in (1, 2, 3, 4)], axis=0)

    x, y = standard(a[:, 0]), standard(b[:, 0])
    bias = sum((1 - waves(v[:, None], v).mean()) / len(v) for v in (x, y))
    assert now.jdds[SHAPE, 0] == pytest.approx(3.2 * np.sqrt(eq_3(waves, x, y) ** 2 - bias), rel=0.01)

    def tie(feature):
        return (standard(feature(a[:, 0])) * standard(feature(a[:, 1]))).mean()

    closest = np.asarray if tie(np.asarray) * 0.8 > tie(inner_steps) else inner_steps
    lost = linear(lambda v: standard(closest(v[:, 0])) * standard(closest(v[:, 1])))
    assert now.jdds[RELATION, 0] == pytest.approx(np.sqrt(2) * lost, rel=0.01)


def test_the_published_jdd_is_the_exact_one():
    first, second = paired(2).astype("f4").reshape(2, ROWS, 4)
    second[:, 0] += 1
    exact = jdd_test(first, second, sigma=np.sqrt(8), permutations=0).jdd
    assert joint_jdd(first, second, (ROWS, ROWS), np.ones(4), np.zeros(4, bool)) == pytest.approx(
        exact, abs=1e-4
    )


def changed(how, seed=0):
    """`c` follows the size of `a` and not its sign, so the two are not correlated."""
    rng = np.random.default_rng(seed)
    values = rng.normal(size=(32 * ROWS, 4))
    values[:, 2] = abs(values[:, 0]) + rng.normal(0, 0.05, len(values))
    day = values[30 * ROWS : 31 * ROWS]
    match how:
        case "level":
            day[:, 1] += 2
        case "spread":
            day[:, 1] *= 3
        case "shape":
            day[:, 1] = np.sign(day[:, 1]) + rng.normal(0, 0.05, ROWS)
        case "relation":
            day[:, 2] = rng.permutation(day[:, 2])
    return values


@pytest.mark.slow
@pytest.mark.parametrize("window", ["1d", "6h", ROWS])
@pytest.mark.parametrize("how", ["level", "spread", "shape", "relation"])
def test_the_event_says_what_changed(how, window):
    found = [event for event in events(changed(how), settings(window)) if event.shifted]
    clearest = max(found, key=lambda event: event.ratio)
    (cause,) = clearest.variables
    assert cause.change == how
    assert cause.name in ("ac" if how == "relation" else "b")
    assert clearest.p_value < 0.001


def test_the_event_can_be_read_on_a_phone():
    whole = block(changed("level") * 2 - 19)
    whole.variables[1].label, whole.variables[1].unit = "Freezer", "°C"
    event = events([whole])[30]
    (cause,) = event.variables
    assert cause.before == pytest.approx(np.quantile(whole.values[:4000, 1], np.arange(0.05, 1, 0.1)), abs=1)
    assert np.subtract(cause.after, cause.before) == pytest.approx(4, abs=1)
    assert event.summary == (
        f"Freezer has averaged {np.mean(cause.after):.1f} °C; usually {np.mean(cause.before):.1f} °C"
    ).replace(".0 ", " ")


def test_without_its_statistic_a_change_is_not_seen():
    assert not shifted(events(changed("shape"), thresholds=load_thresholds().without("shape")))
