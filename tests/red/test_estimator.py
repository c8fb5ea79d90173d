"""The Python API."""

import copy
import doctest
import subprocess
import sys
from datetime import datetime, timedelta
from decimal import Decimal
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import pipeline
from pipeline import DensityEstimator


def house(rows, seed=0):
    """Power is 2 x + 10 while heating, and x otherwise, give or take 0.5."""
    rng = np.random.default_rng(seed)
    heating, x = rng.random(rows) < 0.3, rng.normal(20, 3, rows)
    power = np.where(heating, 2 * x + 10, x) + rng.normal(0, 0.5, rows)
    return {"x": x, "power": power, "mode": np.where(heating, "heat", "idle")}


@pytest.fixture(scope="module")
def model():
    estimator = DensityEstimator()
    estimator.learn_many(house(10_000))
    return estimator


def test_importing_the_package_loads_nothing_heavy():
    check = "import sys, pipeline; sys.exit(bool({'numba', 'numpy'} & sys.modules.keys()))"
    assert subprocess.run([sys.executable, "-c", check], check=False).returncode == 0


def test_every_public_name_is_there():
    assert [getattr(pipeline, name).__name__ for name in pipeline.__all__] == pipeline.__all__
    assert not hasattr(pipeline, "Red")


def test_one_at_a_time_equals_every_batch_form():
    frame = pl.DataFrame(house(600)).with_columns(late=pl.when(pl.int_range(600) > 200).then("x"))
    single, scores = DensityEstimator(), []
    for instance in frame.to_dicts():
        scores.append(single.score_one(instance))
        single.learn_one(instance)
    for table in (frame, frame.to_dict(), iter(frame.to_dicts())):
        batch = DensityEstimator()
        np.testing.assert_array_equal(batch.learn_many(table), scores)
        assert batch.to_bytes() == single.to_bytes()


def test_marginals(model):
    assert model.estimate("x") == pytest.approx((20, 20 - 1.96 * 3, 20 + 1.96 * 3), abs=0.5)
    assert model.probabilities("mode") == pytest.approx({"heat": 0.3, "idle": 0.7}, abs=0.03)
    assert model.score_one({"x": 20}) == pytest.approx(-np.log(3 * np.sqrt(2 * np.pi)), abs=0.05)


def test_conditionals(model):
    given = {"x": 22, "mode": "heat"}
    assert model.estimate("power", given, coverage=0.68) == pytest.approx((54, 53.5, 54.5), abs=0.1)
    assert model.estimate("power", {"x": 22}).expected == pytest.approx(0.3 * 54 + 0.7 * 22, abs=2)
    assert model.probabilities("mode", {"x": 22, "power": 54})["heat"] > 0.99
    assert model.score_one({"power": 54}, given) == pytest.approx(-np.log(0.5 * np.sqrt(2 * np.pi)), abs=0.1)


@pytest.mark.parametrize("given", [{}, {"x": 35.0}, {"x": 1e300, "mode": "new"}])
def test_the_range_holds_its_share_of_the_conditional_density(model, given):
    _, low, high = model.estimate("power", given, coverage=0.8)
    grid = np.linspace(low, high, 4001)
    joint = model.score_many([{**given, "power": power} for power in grid])
    assert np.trapezoid(np.exp(joint - model.score_one(given)), grid) == pytest.approx(0.8, abs=0.005)


def test_samples_follow_the_density_and_repeat_by_seed(model):
    drawn = pl.DataFrame(model.sample(5000, seed=1))
    heating = drawn.filter(mode="heat")
    assert len(heating) / 5000 == pytest.approx(0.3, abs=0.03)
    assert (heating["power"] - 2 * heating["x"] - 10).abs().median() == pytest.approx(0.674 * 0.5, abs=0.04)
    assert model.sample(5, seed=1) == model.sample(5, seed=1) != model.sample(5, seed=2)


def test_conditional_samples(model):
    drawn = pl.DataFrame(model.sample(2000, {"power": 50, "mode": "heat"}, seed=0))
    assert drawn["x"].quantile([0.16, 0.5, 0.84]) == pytest.approx([19.75, 20, 20.25], abs=0.05)
    assert drawn.select("power", "mode").unique().rows() == [(50, "heat")]


def test_asking_changes_nothing(model):
    before = model.to_bytes()
    assert model.score_one({"mode": "unheard of", "stranger": 1}) < -10
    model.estimate("x", {"mode": "unheard of"}), model.sample(3)
    assert model.to_bytes() == before


def test_a_stored_estimator_goes_on_alike(model):
    copies = [DensityEstimator.from_bytes(model.to_bytes()), copy.deepcopy(model)]
    assert copies[0].score_one({"x": 1}) == model.score_one({"x": 1})
    np.testing.assert_array_equal(*(each.learn_many(house(300, seed=1)) for each in copies))


def test_a_variable_that_is_gone_for_a_memory_is_retired():
    estimator, table = DensityEstimator(memory="1d"), house(3000)
    times = [datetime(2026, 1, 1) + timedelta(minutes=minute) for minute in range(6000)]
    estimator.learn_many(table, times[:3000])
    estimator.learn_many({"x": table["x"][:1000]}, times[3000:4000])
    assert estimator.variables == ["x", "power", "mode"]
    estimator.learn_many({"x": table["x"][:1000]}, np.array(times[4000:5000], "M8[ms]"))
    assert estimator.variables == ["x"]
    assert estimator.estimate("x").expected == pytest.approx(20, abs=0.5)


def test_booleans_named_numbers_and_too_many_labels_are_nominal():
    estimator = DensityEstimator(nominal=["floor"])
    estimator.learn_many({"door": i % 2 == 0, "floor": i % 3, "user": f"u{i % 100}"} for i in range(2000))
    assert list(estimator.probabilities("door")) == ["on", "off"]
    assert list(estimator.probabilities("floor")) == ["0", "1", "2"]
    assert estimator.probabilities("user")["(other)"] == pytest.approx(0.36, abs=0.05)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda m: m.learn_one({"x": "warm"}), "'x' is numeric, but got 'warm'"),
        (lambda m: m.learn_one({"x": [1]}), "'x' is a list"),
        (lambda m: m.learn_one([1, 2]), "must map names to values"),
        (lambda m: m.learn_one({"x": 1}, time=float("nan")), "is not a time"),
        (lambda m: m.learn_one({str(j): 1 for j in range(254)}), "at most 256 variables"),
        (lambda m: m.learn_many({"x": 1.0}), "column of values"),
        (lambda m: m.learn_many({"x": [1], "power": []}), "differ in length"),
        (lambda m: m.score_many(np.zeros(3)), "2 dimensions"),
        (lambda m: m.score_one({"x": 1}, given={"x": 2}), "both scored and given"),
        (lambda m: m.estimate("mode"), "use `probabilities`"),
        (lambda m: m.estimate("x", {"powr": 1}), "'powr' is not a variable"),
        (lambda m: m.estimate("x", coverage=95), "between 0 and 1"),
        (lambda m: DensityEstimator().sample(1), "warming up"),
        (lambda m: DensityEstimator.from_bytes(b"junk"), "not a stored estimator"),
        (lambda m: DensityEstimator(landmark=3), "unknown field `landmark`"),
        (lambda m: DensityEstimator(landmarks=0), "landmarks must be between 1 and 257"),
        (lambda m: DensityEstimator(norm=3), "norm must be above 0 and at most 2"),
        (lambda m: DensityEstimator(memory="soon"), "not a length of time"),
    ],
)
def test_bad_input_is_refused_with_its_cause(model, call, message):
    before = model.to_bytes()
    with pytest.raises((TypeError, ValueError), match=message):
        call(model)
    assert model.to_bytes() == before


def test_the_examples_in_the_docs_run():
    page = Path(pipeline.__file__).parent.parent / "docs" / "python-api.md"
    failed, attempted = doctest.testfile(str(page), module_relative=False)
    assert attempted > failed == 0


class Row:
    """Like a row of a pandas data frame: it has items, but is no Mapping and has no truth value."""

    def __init__(self, **values):
        self.items, self.keys, self.values = values.items, values.keys, values

    def __getitem__(self, name):
        return self.values[name]

    def __bool__(self):
        raise ValueError("ambiguous")


def test_a_data_frames_row_serves_as_an_instance(model):
    row, plain = Row(x=Decimal(20), mode="heat"), {"x": 20.0, "mode": "heat"}
    assert model.score_one(row) == model.score_one(plain)
    assert model.score_one(Row(power=50), given=row) == model.score_one({"power": 50}, given=plain)
    assert model.estimate("power", row) == model.estimate("power", plain)
    assert model.sample(2, row, seed=0) == model.sample(2, plain, seed=0)


def test_a_whole_number_too_large_for_a_float_is_missing_like_infinity(model):
    assert model.score_one({"x": 20, "power": 10**400}) == model.score_one({"x": 20})


def test_columns_of_one_name_are_refused():
    class Frame:
        columns = ("a", "a")

        def __getitem__(self, name):
            return self.columns

    with pytest.raises(ValueError, match="same name"):
        DensityEstimator().learn_many(Frame())


@pytest.mark.parametrize(
    ("times", "cause"),
    [
        ([0], "fewer times"),
        ([0, 1, 2], "more times"),
        ([0, "noon"], "'noon' is not a time"),
        ([0, np.datetime64("NaT", "s")], "is not a time"),
    ],
)
def test_wrong_times_are_refused_by_their_cause(times, cause):
    with pytest.raises(ValueError, match=cause):
        DensityEstimator().learn_many({"a": [1, 2]}, times)
