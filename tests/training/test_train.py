import lightgbm
import numpy as np
import pytest
from click.testing import CliRunner

from pipeline.cli import main
from pipeline.detectors.unusual.forest import load_forest
from pipeline.features.vector import EVIDENCE, FEATURE_COUNT
from pipeline.records import Variable
from pipeline.training import fit
from pipeline.training.calibration import THRESHOLDS, log_odds, platt_scaling, threshold_and_slope
from pipeline.training.corpus import simulated_sources
from pipeline.training.examples import Episode
from pipeline.training.faults import FAMILIES, plant
from pipeline.training.homes import Home
from pipeline.training.loss import PRIOR, BagLoss
from pipeline.training.simulated import simulated_home
from tests.alerts.streams import PER_DAY, START, STEP, block, episode, home, incidents, story


@pytest.fixture(scope="module")
def sources():
    return list(simulated_sources(2, np.random.default_rng(0)))


@pytest.mark.slow
def test_the_kernel_adds_up_the_trees_as_lightgbm_does(sources):
    episodes = fit.episodes_of(sources)
    features = fit.stack(episodes)
    booster = lightgbm.train(
        {"objective": BagLoss(episodes), "verbosity": -1, "num_threads": 1},
        lightgbm.Dataset(features, np.zeros(len(features))),
        10,
    )
    forest = load_forest()._replace(nodes=fit.nodes_of(booster, PRIOR), trees=10)
    expected = PRIOR + booster.predict(features, raw_score=True)
    assert np.ptp(expected) > 1
    assert np.isclose(log_odds(forest, features), expected, atol=1e-4).mean() > 0.999


def test_a_healthy_day_costs_one_false_alarm_however_long_it_looks_wrong():
    loss = BagLoss([Episode(np.zeros((20, FEATURE_COUNT), np.float32), 3.0)])
    for wrong in (1, 15):
        gradient, _ = loss(np.where(np.arange(20) < wrong, 15.0, 0.0))
        assert gradient[:wrong].sum() == pytest.approx(3, rel=1e-3)
        assert gradient[wrong:].sum() == pytest.approx(0, abs=1e-6)


def test_a_fault_need_only_be_seen_once_and_sooner_is_better():
    rows = np.zeros((10, FEATURE_COUNT), np.float32)
    loss = BagLoss([Episode(rows, 1.0, "swings", np.arange(10) / 10, np.ones(10))])
    never, late, early = (-loss(15.0 * (np.arange(10) == seen))[0].sum() for seen in (-1, 9, 0))
    assert never == pytest.approx(1, abs=0.02)
    assert 0.2 < late < 0.8
    assert early == pytest.approx(0, abs=1e-3)


def test_an_hourly_copy_has_the_means_of_numbers_and_the_first_of_states():
    variables, times = (Variable("hall"), Variable("mode", True)), START + STEP * np.arange(18)
    values = np.column_stack([[*range(10), *[np.nan] * 8], np.arange(18) % 4]).astype(float)
    hourly = Home("", variables, variables, times, times, values).hourly()
    np.testing.assert_array_equal(hourly.values, [[2.5, 0], [7.5, 2], [np.nan, 0]])
    np.testing.assert_array_equal(hourly.times, times[::6])


def test_more_evidence_never_makes_the_shipped_model_less_suspicious(sources):
    features, rng = fit.stack(fit.episodes_of(sources)), np.random.default_rng(0)
    more = features + abs(features) * rng.random(features.shape, np.float32) * (
        np.arange(FEATURE_COUNT) < len(EVIDENCE)
    )
    assert (log_odds(load_forest(), more) >= log_odds(load_forest(), features) - 1e-4).all()


def test_stopping_early_loses_no_fault_that_all_the_trees_would_find(sources):
    forest, faulty = load_forest(), fit.stack([each for each in fit.episodes_of(sources) if each.family])
    found = faulty[log_odds(forest, faulty) > forest.base]
    assert len(found) > 100
    for trees in (12, 24, 48, 96, 192):
        assert (log_odds(forest._replace(trees=trees), found) + forest.most_added > forest.base).all()


def test_every_family_of_faults_suits_some_simulated_home_and_spoils_only_its_own_rows():
    rng, seen = np.random.default_rng(0), set()
    for _ in range(25):
        healthy = simulated_home("", rng)
        for start in rng.integers(len(healthy.times) // 2, size=20).tolist():
            if fault := plant(healthy, start, 2, False, rng):
                seen.add(fault.family)
                after = healthy.values[start + fault.rows : start + len(fault.values)]
                np.testing.assert_array_equal(fault.values[fault.rows :], after)
    assert seen == {family.__name__ for family in FAMILIES} | {"together"}


def test_calibration_recovers_a_known_line_and_a_known_threshold():
    rng = np.random.default_rng(0)
    predicted = rng.normal(0, 3, 20_000)
    labels = (rng.random(20_000) < 1 / (1 + np.exp(1 - 0.6 * predicted))).astype(float)
    assert platt_scaling(predicted, labels, np.ones(20_000)) == pytest.approx((0.6, -1), abs=0.06)
    assert threshold_and_slope([0.375 * np.exp((1 - THRESHOLDS) / 1.2)]) == pytest.approx((1, 1.2))


def write_home(path, days):
    columns = home(days)
    columns["hall"] += np.random.default_rng(0).standard_t(2, days * 24).repeat(6) * 0.3
    times = (START + STEP * np.arange(days * PER_DAY)).astype("M8[ms]").astype(str)
    rows = (
        ",".join([time, *map(str, row)])
        for time, row in zip(times, np.column_stack(list(columns.values())).round(2), strict=True)
    )
    path.write_text("\n".join([",".join(["time", *columns]), *rows]))


@pytest.mark.slow
def test_a_user_trains_on_a_home_and_the_model_then_decides(tmp_path, monkeypatch):
    monkeypatch.setattr("pipeline.training.corpus._FAULTS_A_HOME", 40)
    monkeypatch.setattr("pipeline.training.corpus._YOUNG_COPIES", 1)
    write_home(tmp_path / "flat.csv", 40)
    for name in ("a.npz", "b.npz"):
        arguments = [
            "train",
            str(tmp_path / "flat.csv"),
            "--out",
            str(tmp_path / name),
            "--simulated",
            "4",
            "--credit",
            "Ours",
        ]
        result = CliRunner().invoke(main, arguments)
        assert result.exit_code == 0, result.output
    ours, again = (load_forest(str(tmp_path / name)) for name in ("a.npz", "b.npz"))
    assert (ours.nodes.tobytes(), ours[1:]) == (again.nodes.tobytes(), again[1:])
    assert ours.credit == "Ours"
    columns = home(22)
    columns["hall"][20 * PER_DAY :][:36] += 10
    assert story(incidents(block(columns), model=str(tmp_path / "a.npz")))[-2:] == episode("hall")
    with (tmp_path / "deaf.npz").open("wb") as file:
        ours._replace(base=1000.0).save(file)
    assert incidents(block(columns), model=str(tmp_path / "deaf.npz")) == []


def test_a_history_that_is_too_short_is_refused(tmp_path):
    write_home(tmp_path / "flat.csv", 3)
    result = CliRunner().invoke(
        main, ["train", str(tmp_path / "flat.csv"), "--out", str(tmp_path / "model.npz")]
    )
    assert result.exit_code == 2
    assert "14 days" in result.output


@pytest.mark.parametrize(
    ("damage", "words"),
    [("missing", "No such file"), ("text", "no model"), ("loop", "damaged"), ("features", "other features")],
)
def test_a_model_that_cannot_be_used_stops_the_start(tmp_path, damage, words):
    path, forest = tmp_path / "model.npz", load_forest()
    if damage == "text":
        path.write_text("trees")
    elif damage == "loop":
        nodes = forest.nodes.copy()
        nodes["below"][0] = 0
        forest._replace(nodes=nodes).save(path)
    elif damage == "features":
        np.savez(path, features=["change"], **forest._asdict())
    write_home(tmp_path / "flat.csv", 1)
    arguments = ["replay", str(tmp_path / "flat.csv"), "--out", str(tmp_path / "out")]
    result = CliRunner().invoke(main, arguments, env={"REDWATCH_ANOMALIES_MODEL": str(path)})
    assert result.exit_code == 2
    assert words in result.output
