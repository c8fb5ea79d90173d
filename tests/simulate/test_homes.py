from itertools import islice

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pipeline.records import DAY, HOUR
from pipeline.simulate import STEP, rounds, simulate

END = 1_772_435_700_000


@pytest.fixture(scope="module")
def street():
    return simulate(END)


def series(simulation, key, variable, start=0, end=np.inf):
    own = (reading for reading in simulation.readings if reading.key == key)
    return np.array([reading.values[variable] for reading in own if start <= reading.time <= end])


def test_a_seed_repeats_and_another_differs():
    assert simulate(END, days=8) == simulate(END, days=8)
    assert simulate(END, days=8).readings != simulate(END, days=8, seed=1).readings


def test_live_rounds_carry_on_from_the_history():
    history = simulate(END, days=8, homes=2).readings
    longer = [reading for both in islice(rounds(END, 8, 2), len(history) // 2 + 1) for reading in both]
    assert longer[:-2] == history
    assert [reading.time for reading in longer[-2:]] == [END + STEP] * 2
    assert longer[-1].values["freezer_temperature"] > -10


@settings(derandomize=True, max_examples=15, deadline=None)
@given(end=st.integers(END, END + 2 * DAY) | st.just(END // DAY * DAY), seed=st.integers(0, 99))
def test_the_freezer_is_off_from_before_the_last_closed_day_to_the_end(end, seed):
    simulation = simulate(end, days=8, seed=seed)
    times = [reading.time for reading in simulation.readings]
    assert times == sorted(times)
    assert (times[0], times[-1]) == (end - 8 * DAY, end)
    window, freezer = simulation.planted
    assert times[0] < window.start < window.end < freezer.start <= end // DAY * DAY - DAY
    assert freezer.end == end
    assert series(simulation, freezer.key, "freezer_power", freezer.start).max() < 5
    assert series(simulation, freezer.key, freezer.variable)[-1] > -5


def test_each_fault_leaves_the_usual_range_in_its_own_home_only(street):
    for fault in street.planted:
        for key in ("home-1", "home-2", "home-3"):
            usual = series(street, key, fault.variable, end=fault.start - 1)
            during = series(street, key, fault.variable, fault.start + HOUR, fault.end)
            assert (np.median(during) > usual.max() + 5) == (key == fault.key)


def test_the_dryer_dampens_the_basement(street):
    drying = series(street, "home-3", "dryer_power") > 0
    humidity = series(street, "home-3", "basement_humidity")
    assert 0.02 < drying.mean() < 0.1
    assert humidity[drying].mean() > humidity[~drying].mean() + 4


def test_rooms_follow_the_day_and_stay_habitable(street):
    living = series(street, "home-3", "living_temperature")
    assert 16 < living.min() < living.max() < 24
    assert np.corrcoef(living[: -DAY // STEP], living[DAY // STEP :])[0, 1] > 0.8
    assert np.corrcoef(living, series(street, "home-3", "bedroom_temperature"))[0, 1] > 0.6


def test_only_faults_of_simulated_homes_are_listed():
    assert [fault.key for fault in simulate(END, days=8, homes=1).planted] == ["home-1"]


def test_too_short_a_history_is_refused():
    with pytest.raises(ValueError, match="at least 8 days"):
        simulate(END, days=3)
