"""What the fitted model brings: a protected first week, the hour of the week, and its reasons."""

import numpy as np
import pytest
from msgspec import structs
from scipy.integrate import trapezoid

from pipeline.models.evidence import Models, ModelsState
from pipeline.records import HOUR
from pipeline.settings import StreamSettings
from pipeline.state import seal, unseal
from tests.alerts.streams import PER_DAY, PER_HOUR, Watcher, block, episode, home, incidents, part, story

FAULT = 20 * PER_DAY


def known(rows, name, **fields):
    return rows._replace(
        variables=tuple(structs.replace(v, **fields) if v.name == name else v for v in rows.variables)
    )


@pytest.mark.parametrize("hours", [18, 30, 80])
def test_a_temperature_is_protected_within_hours_of_its_first_reading(hours):
    columns = home(5)
    columns["hall"][hours * PER_HOUR :][:36] -= 9
    events = incidents(known(block(columns), "hall", least_size=2.0))
    assert story(events) == episode("hall")
    assert events[0].seq < (hours + 3) * PER_HOUR


def test_an_incident_says_which_evidence_and_how_much():
    columns = home(22)
    columns["hall"][FAULT:][:36] += 6
    *reasons, verdict = incidents(known(block(columns), "hall", unit="°C"))[0].evidence
    sizes = [float(each.split(" °C")[0].split()[-1]) for each in reasons if "°C" in each]
    assert 2 < min(sizes) <= max(sizes) < 8
    assert all("on nine days in ten it stays within" in each for each in reasons)
    assert float(verdict.split(" times the threshold")[0].split()[-1]) >= 1


def test_sensitivity_moves_the_smallest_fault_that_is_told():
    def smallest(level, name):
        for size in np.geomspace(0.3, 30, 40):
            columns = home(21)
            columns[name][FAULT:][:36] += size
            watcher = Watcher(stored)
            if watcher.process(known(part(block(columns), FAULT, FAULT + 36), name, sensitivity=level))[1]:
                return size
        return np.inf

    first = Watcher()
    first.process(part(block(home(21)), 0, FAULT))
    stored = first.stored()
    # The trees rise in steps, and one step may span two levels.
    names = "hall", "freezer", "bedroom_humidity"
    more, normal, less = (np.array([smallest(level, name) for name in names]) for level in (1, 0, -1))
    assert ((more <= normal) & (normal <= less) & (more < less)).all()
    assert more.sum() < normal.sum() < less.sum() < np.inf


def office(weeks):
    """Hourly. It is open on five days of the seven, from 8 to 18."""
    hours = np.arange(weeks * 168)
    busy = (hours // 24 % 7 < 5) & (abs(hours % 24 - 12.5) < 5)
    return 12 + 28 * busy + np.random.default_rng(0).normal(0, 1.2, len(hours))


def test_an_ordinary_load_on_the_wrong_day_is_unlikely_unusual_and_told():
    load, sunday = office(9), 7 * 168 + 6 * 24 + 8
    load[sunday : sunday + 10] = load[sunday - 72 : sunday - 62]
    rows = block({"meter": load}, HOUR)
    scores, events = Watcher().process(rows)
    densities = Models(StreamSettings()).process(rows).log_density
    wrong, right = slice(sunday, sunday + 10), slice(sunday - 72, sunday - 62)
    assert densities[wrong].mean() < densities[right].mean() - 2
    assert np.median(scores[wrong]) > 2 > scores[right].max()
    events = [event for event in events if event.seq > 3 * 168]
    assert story(events) == episode("meter")
    assert events[0].variables[0].expected == pytest.approx(12, abs=3)


def test_the_density_with_its_weekly_layer_integrates_to_one():
    load, models = office(4), Models(StreamSettings())
    models.process(block({"meter": load[:-1]}, HOUR))
    assert models.pace["weekly_share"] > 0.3
    stored, grid = seal(models.state()), 20 + 4 * np.sinh(np.linspace(-5, 5, 400))

    def density(value):
        row = block({"meter": np.array([value])}, HOUR, first_seq=len(load) - 1)
        return np.exp(Models(StreamSettings(), unseal(stored, ModelsState)).process(row).log_density[0])

    assert trapezoid([*map(density, grid)], grid) == pytest.approx(1, abs=0.02)
