"""The thresholds: their bounds, their file, and how they are fitted."""

import json
from functools import partial

import numpy as np
import pytest
from click.testing import CliRunner
from hypothesis import given
from hypothesis import settings as trials
from hypothesis import strategies as st

from pipeline.cli import main
from pipeline.detectors.shift import Thresholds, load_thresholds
from pipeline.detectors.shift.features import FEATURES
from pipeline.detectors.shift.thresholds import LEAST
from pipeline.models.jdd.past import LEVEL, STATISTICS
from pipeline.training.shift import fit, gather
from tests.shift.streams import ROWS, block, events, paired, regular_times, settings, shifted


@pytest.fixture(scope="module")
def examples():
    return gather([], 6, seed=0)[1]


def ratios(thresholds, examples):
    found = examples["sizes"] / thresholds.of(examples["features"], examples["usual"], 0.75)
    return found.max(axis=1)


@pytest.mark.slow
def test_fitting_finds_more_faults_and_raises_fewer_alarms(examples):
    def errors(thresholds):
        missed = (ratios(thresholds, examples.faulty.ravel()).reshape(-1, 2).max(axis=1) < 1).mean()
        return missed, (ratios(thresholds, examples.innocent) > 1).mean()

    before, after = errors(Thresholds.unfitted()), errors(fit([], examples, seed=0, steps=200))
    assert after[0] < before[0] / 2
    assert after[1] <= before[1]


def test_a_seed_gives_the_same_file(examples):
    first, again, other = (fit([], examples, seed, steps=5).to_json() for seed in (1, 1, 2))
    assert first == again != other


@trials(derandomize=True, deadline=None, max_examples=25)
@given(st.integers(0, 10_000), st.floats(0.01, 100))
def test_whatever_was_fitted_the_thresholds_keep_their_bounds(seed, min_effect):
    rng = np.random.default_rng(seed)
    wild = Thresholds(rng.normal(0, 50, (len(FEATURES) + 1, 3)), rng.normal(0, 50, (4, LEAST.size)))
    usual = rng.uniform(0.01, 3, (20, len(STATISTICS)))
    found = wild.of(rng.uniform(-5, 5, (20, len(FEATURES))), usual, min_effect)[:, LEVEL]
    assert (found >= 0.999 * (usual[:, LEVEL] + min_effect / 4)).all()
    assert (found <= 1.001 * (12 * usual[:, LEVEL] + 5 * min_effect)).all()


def test_the_setting_names_other_thresholds(tmp_path):
    values, shipped = paired(12), load_thresholds()
    values[10 * ROWS : 11 * ROWS, 0] += 4
    (tmp_path / "deaf.json").write_bytes(Thresholds(shipped.hidden, shipped.output, 100).to_json())
    assert shifted(events([block(values)])) == {10: ["a"]}
    assert shifted(events([block(values)], settings(thresholds=str(tmp_path / "deaf.json")))) == {}


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda text: text[:500], "truncated"),
        (lambda text: text.replace(b"skew", b"lean"), "another version"),
    ],
)
def test_a_file_that_does_not_fit_is_named(tmp_path, spoil, cause):
    (tmp_path / "own.json").write_bytes(spoil(load_thresholds().to_json()))
    with pytest.raises(ValueError, match=f"own.json.*{cause}"):
        load_thresholds(str(tmp_path / "own.json"))


@pytest.mark.slow
def test_the_command_writes_thresholds_that_a_replay_can_use(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("pipeline.training.shift.examples._FAULTS_A_HOME", 60)
    monkeypatch.setattr("pipeline.training.shift.fit", partial(fit, steps=200))
    values = paired(24, 0.7)
    values[22 * ROWS : 23 * ROWS, 2] += 4
    times = regular_times(len(values)).astype("M8[ms]").astype(str)
    lines = [f"{time}Z,{a},{b},{c},{d}" for time, (a, b, c, d) in zip(times, values.round(3), strict=True)]
    (tmp_path / "past.csv").write_text("\n".join(["time,a,b,c,d", *lines[: 20 * ROWS]]))
    (tmp_path / "all.csv").write_text("\n".join(["time,a,b,c,d", *lines, "2026-01-29T01:00:00Z,0,0,0,0"]))
    (tmp_path / "own.toml").write_text('[shifts]\nthresholds = "own.json"\n')
    replay = "replay all.csv --config own.toml --out out --no-report"
    missing = CliRunner().invoke(main, replay)
    assert (missing.exit_code, "own.json" in missing.output) == (2, True)
    for line in ("train --shifts past.csv --simulated 2 --out own.json", replay):
        done = CliRunner().invoke(main, line, catch_exceptions=False)
        assert done.exit_code == 0, done.output
    found = map(json.loads, (tmp_path / "out" / "shifts.jsonl").read_text().splitlines())
    assert {each["window"]: each["variables"][0]["name"] for each in found if each["shifted"]} == {22: "c"}
