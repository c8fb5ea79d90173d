"""Values that are ordinary by themselves, and not with the others as they are."""

from datetime import timedelta

import numpy as np
import pytest

from pipeline.events import moment
from tests.alerts.streams import PER_DAY, PER_HOUR, START, STEP, block, home, incidents, smoothed, story

LAST_HOURS = 35 * PER_DAY - 5 * PER_HOUR


def greenhouse(seed, days):
    """Its climate unit works when it is cold outside and when it is hot. At the end it works in between."""
    rng, rows = np.random.default_rng(seed), days * PER_DAY
    outside = (
        15 + 7 * np.sin(np.arange(rows) * 2 * np.pi / PER_DAY) + 90 * smoothed(rng.normal(size=rows), 200)
    )
    fault = slice(rows - 5 * PER_HOUR, rows)
    outside[fault] = 15
    power = 200 * np.maximum(abs(outside - 15) - 2, 0)
    power[fault] = power.mean()
    soil = 40 + 20 * smoothed(rng.normal(size=(rows, 3)), 100)
    columns = {"outdoor": outside, "climate_unit": power + rng.normal(0, 10, rows)}
    return columns | {f"bed_{number}": values for number, values in enumerate(soil.T)}


@pytest.fixture(scope="module")
def caught():
    """The incidents that name the climate unit for its fault, in twenty greenhouses."""
    events = (event for seed in range(20) for event in incidents(block(greenhouse(seed, 35))))
    return [each for each in events if each.seq >= LAST_HOURS and story([each]) == [("open", "climate_unit")]]


@pytest.mark.slow
def test_a_machine_that_runs_without_cause_can_be_caught_by_the_density_alone(caught):
    assert len(caught) >= 4


def test_its_incident_expects_what_the_machine_should_do_and_tells_when_it_began(caught):
    causes = [event.variables[0] for event in caught]
    assert all(cause.low <= cause.expected <= cause.high for cause in causes)
    assert np.mean([cause.low <= 0 <= cause.high for cause in causes]) > 0.75
    began = moment(START + LAST_HOURS * STEP)
    assert np.mean([abs(event.started - began) <= timedelta(minutes=30) for event in caught]) > 0.75


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("case", ["plain", "glimpsed before", "after another fault", "every two minutes"])
def test_a_new_state_is_caught_among_states_that_last_for_days(seed, case):
    rows, fault = np.arange(32 * PER_DAY), 30 * PER_DAY + 7 * seed
    columns = home(32, seed + 1) | {"boiler": np.where(rows < fault, rows // 200 % 2, 2)}
    if case == "glimpsed before":
        columns["boiler"][fault - 5 * PER_DAY] = 2
    if case == "after another fault":
        columns["freezer"][fault - 20 : fault - 10] += 12
    often = 5 if case == "every two minutes" else 1
    columns = {name: np.repeat(values, often)[often // 2 :] for name, values in columns.items()}
    events = incidents(block(columns, STEP // often, {"boiler": ["idle", "heat", "error"]}))
    (opened,) = (event for event in events if event.variables[0].value == "error")
    assert fault < opened.seq / often <= fault + 3 * PER_HOUR
    assert opened.variables[0].expected in ("idle", "heat")


@pytest.mark.parametrize("wild", [65535, 1e19, 3.4e38])
def test_a_wild_value_of_a_new_sensor_gets_no_other_blamed(wild):
    columns, fault = home(22, seed=1), 20 * PER_DAY
    columns["freezer"][: fault - PER_DAY] = np.nan
    columns["freezer"][fault : fault + 40] = wild
    events = [event for event in incidents(block(columns)) if event.seq >= fault]
    assert {cause.name for event in events for cause in event.variables} <= {"freezer"}


@pytest.mark.slow
def test_plugs_that_are_now_and_then_used_twice_running_spend_under_half_the_budget():
    days, homes, count = 28, 6, 0
    for seed in range(homes):
        rng = np.random.default_rng(seed)
        starts = rng.random((60, days * PER_DAY)) < rng.uniform(0.1, 2.5, (60, 1)) / PER_DAY
        plugs = {f"plug{n}": np.convolve(each, np.ones(9))[:-8] > 0 for n, each in enumerate(starts)}
        events = incidents(block(home(days, seed) | plugs, labels=dict.fromkeys(plugs, ("off", "on"))))
        count += sum(event.state == "open" and event.seq > 14 * PER_DAY for event in events)
    assert count < 0.5 * 2 * homes / 2
