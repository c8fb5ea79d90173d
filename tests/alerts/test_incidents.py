import numpy as np
import pytest

from pipeline.detectors.unusual.budget import RATIO_POWER
from pipeline.engine import Engine
from pipeline.events import moment
from pipeline.records import DAY, HOUR, MINUTE, SECOND
from pipeline.settings import Settings
from pipeline.settings.anomalies import AnomalySettings
from pipeline.simulate import simulate
from tests.alerts.streams import (
    PER_DAY,
    PER_HOUR,
    START,
    Watcher,
    block,
    episode,
    home,
    incidents,
    part,
    smoothed,
    story,
)

FAULT = 20 * PER_DAY


@pytest.mark.slow
def test_untouched_homes_spend_under_a_tenth_of_their_budget():
    homes, weeks = 20, 9
    events = [event for seed in range(homes) for event in incidents(block(home(7 * weeks, seed)))]
    budget = AnomalySettings().incidents_per_week * homes * weeks
    assert sum(event.state == "open" for event in events) < budget / 10


@pytest.mark.parametrize(
    ("damp_room", "dryer_runs", "expected"),
    [
        ("basement_humidity", True, []),
        ("bedroom_humidity", True, episode("bedroom_humidity")),
    ],
)
def test_damp_after_the_dryer_ran_is_normal_in_the_basement_and_not_in_the_bedroom(
    damp_room, dryer_runs, expected
):
    columns, run = home(30), np.zeros(30 * PER_DAY)
    idle_day = 20 + columns["dryer_power"].reshape(30, PER_DAY)[20:].sum(axis=1).argmin()
    run[idle_day * PER_DAY + 80 :][:9] = 1
    for room in {damp_room, "basement_humidity"}:
        columns[room] += 40 * smoothed(run, 12)
    columns["dryer_power"] += 2000 * run * dryer_runs
    assert story(incidents(block(columns))) == expected


def test_an_incident_gives_the_value_the_expected_value_and_the_usual_range():
    columns = home(25)
    truth = columns["hall"].copy()
    columns["hall"][FAULT : FAULT + 24] += 4
    opened, resolved = incidents(block(columns))
    (cause,) = opened.variables
    assert (opened.kind, resolved.id) == ("unusual", opened.id)
    assert opened.time == moment(START + opened.seq * 10 * MINUTE)
    assert FAULT < opened.seq <= FAULT + PER_HOUR
    assert FAULT + 24 < resolved.seq <= FAULT + 24 + 4 * PER_HOUR
    assert (cause.name, cause.value) == ("hall", columns["hall"][opened.seq])
    assert cause.expected == pytest.approx(truth[opened.seq], abs=0.5)
    assert cause.low < cause.expected < cause.high < cause.expected + 1
    assert opened.score > 2


def test_a_failing_freezer_is_not_learned_away():
    columns = home(23)
    columns["freezer"][FAULT:] += np.minimum(np.arange(3 * PER_DAY) / PER_HOUR * 0.3, 20)
    scores, events = Watcher().process(block(columns))
    assert story(events) == [("open", "freezer")]
    assert events[0].seq < FAULT + 9 * PER_HOUR
    assert scores[FAULT + PER_DAY :].min() > 3


@pytest.mark.parametrize(("normal_after", "rows"), [("3d", 3 * PER_DAY), ("12h", 12 * PER_HOUR)])
def test_a_lasting_change_becomes_normal_and_is_then_watched_again(normal_after, rows):
    columns = home(45)
    # So large that no cold night looks like its repair.
    columns["hall"][FAULT:] += 10
    columns["hall"][40 * PER_DAY :][:24] += 5
    events = incidents(block(columns), normal_after=normal_after)
    assert story(events) == 2 * episode("hall")
    assert events[1].seq - events[0].seq == rows


def test_a_fault_that_comes_and_goes_is_one_incident():
    columns = home(25)
    columns["freezer"][FAULT : FAULT + PER_DAY] += 8 * (np.arange(PER_DAY) // 9 % 2)
    assert story(incidents(block(columns))) == episode("freezer")


def test_faults_share_an_incident_only_if_they_begin_together():
    columns = home(25)
    columns["freezer"][FAULT:][: 2 * PER_DAY] += 10
    columns["bedroom_humidity"][FAULT:][:24] += 40
    columns["hall"][FAULT + PER_DAY :][:24] += 8
    events = incidents(block(columns))
    assert [entry for entry in story(events) if entry[1] == "hall"] == episode("hall")
    assert sum(event.state == "open" for event in events) == 2
    assert {cause.name for cause in events[-1].variables} == {"bedroom_humidity", "freezer"}


@pytest.mark.parametrize(
    ("step", "rows", "learn_for"),
    [
        (SECOND, 6000, "10m"),
        (10 * SECOND, 40_000, "2d"),
        (MINUTE, 6000, "2d"),
        (HOUR, 400, "2d"),
        (DAY, 400, "2d"),
        (None, 900, "2d"),
    ],
)
def test_a_gross_fault_is_found_early_at_any_sampling_rate(step, rows, learn_for):
    values = np.random.default_rng(1).normal(20, 2, (rows, 4))
    fault = rows * 9 // 10
    values[fault:, 2] += 30
    events = incidents(block(dict(zip("abcd", values.T, strict=True)), step), learn_for=learn_for)
    events = [event for event in events if event.seq >= fault]
    assert story(events)[0] == ("open", "c")
    assert fault <= events[0].seq <= fault + max(3, 3 * HOUR // (step or 10 * MINUTE))
    assert (events[0].time is None) == (step is None)
    assert sum(event.state == "open" for event in events) == 1


def test_nothing_opens_while_a_variable_is_being_learned():
    columns = home(12)
    columns["freezer"][8 * PER_DAY :][:24] += 20
    assert story(incidents(block(columns), learn_for="7d")) == episode("freezer")
    assert incidents(block(columns), learn_for="10d") == []


@pytest.mark.slow
def test_sensitivity_sets_how_often_an_erratic_home_opens_incidents():
    rng, weeks = np.random.default_rng(2), 16
    walks = smoothed(rng.standard_t(4, (weeks * 7 * PER_DAY, 8)), 12)
    stream = block(dict(zip("abcdefgh", walks.T, strict=True)))
    asked = [0.1, 0.5, 5]
    found = [len(incidents(stream, incidents_per_week=rate)) / 2 / weeks for rate in asked]
    assert found[0] < found[1] < found[2]
    assert all(rate <= 5 * limit for rate, limit in zip(found, asked, strict=True)), found


def test_a_variable_that_alarmed_yesterday_needs_more_evidence_than_its_neighbours():
    def ratio_over_odds(earlier):
        columns, watcher = home(21), Watcher()
        columns[earlier][FAULT:][:8] += 10
        assert story(watcher.process(block(columns))[1]) == episode(earlier)
        alarm, slope = watcher.alerts.unusual.alarms["freezer"], watcher.alerts.unusual.policy["slope"].item()
        return alarm["ratio"] / np.exp(alarm["log_odds"] / (RATIO_POWER * slope))

    assert ratio_over_odds("freezer") < 0.85 * ratio_over_odds("hall")


def test_new_settings_apply_to_a_stored_state_at_once():
    columns = home(22)
    columns["freezer"][FAULT:] += 10
    stream, first = block(columns), Watcher()
    first.process(part(stream, 0, FAULT + 24))
    _, events = Watcher(first.stored(), normal_after="1h").process(part(stream, FAULT + 24, FAULT + 31))
    assert story(events) == [("resolved", "freezer")]


def test_what_keeps_happening_stops_being_reported():
    columns = home(70)
    columns["washer"] = np.random.default_rng(0).normal(0.5, 0.1, 70 * PER_DAY)
    for day in range(10, 70, 5):
        columns["washer"][day * PER_DAY :][:12] = 1500
    told = [entry for entry in story(incidents(block(columns))) if entry[1] == "washer"]
    assert told in (episode("washer"), 2 * episode("washer"), 3 * episode("washer"))


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(2))
def test_the_simulated_faults_are_found_and_named(seed):
    simulation = simulate(START, seed=seed)
    events = Engine(Settings()).process(simulation.readings).anomalies
    opened = [event for event in events if (event.kind, event.state) == ("unusual", "open")]
    for fault in simulation.planted:
        (event,) = (
            e for e in opened if e.key == fault.key and moment(fault.start) <= e.time <= moment(fault.end)
        )
        assert event.variables[0].name.split("_")[0] == fault.variable.split("_")[0]
    assert len(opened) <= len(simulation.planted) + 2


@pytest.mark.parametrize(
    "wrong",
    [
        {"incidents_per_week": 0},
        {"incidents_per_week": float("nan")},
        {"normal_after": "5m"},
        {"learn_for": "1s"},
    ],
)
def test_a_senseless_setting_is_refused_by_name(wrong):
    with pytest.raises(ValueError, match=next(iter(wrong))):
        AnomalySettings(**wrong)
