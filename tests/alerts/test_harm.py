"""What the detector must not get used to, and what it must not report."""

import numpy as np
import pytest
from msgspec import structs

from pipeline.engine import Engine
from pipeline.records import Reading, Role, SensorClass
from pipeline.settings import Settings
from pipeline.state.packing import pack
from tests.alerts.streams import (
    PER_DAY,
    PER_HOUR,
    START,
    STEP,
    Watcher,
    block,
    episode,
    home,
    incidents,
    part,
    story,
)

FAULT = 20 * PER_DAY


def with_compressor(days, seed=0):
    rng, rows = np.random.default_rng(seed), days * PER_DAY
    spans = np.column_stack([rng.integers(2, 4, rows), rng.integers(3, 6, rows)]).ravel()
    running = np.repeat(np.tile([1, 0], rows), spans)[:rows]
    return home(days, seed) | {"compressor": 1 + running * rng.normal(80, 3, rows)}


def changed(rows, name, **fields):
    return rows._replace(
        variables=tuple(structs.replace(v, **fields) if v.name == name else v for v in rows.variables)
    )


@pytest.mark.parametrize(("level", "words"), [(1, "has not run"), (81, "has not rested")])
def test_a_halted_machine_is_one_incident_until_it_is_repaired(level, words):
    columns, repair = with_compressor(36), FAULT + 12 * PER_DAY
    columns["compressor"][FAULT:repair] = level + np.random.default_rng(0).normal(
        0, level / 30, repair - FAULT
    )
    events = incidents(block(columns))
    assert story(events) == episode("compressor")
    assert events[0].seq < FAULT + 4 * PER_HOUR
    assert words in events[0].summary
    assert (events[1].reason, repair <= events[1].seq < repair + 4 * PER_HOUR) == ("recovered", True)


def test_red_forgets_nothing_of_a_halted_machine_and_batching_does_not_matter():
    columns = with_compressor(26)
    columns["compressor"][FAULT:] = 1
    rows = np.column_stack(list(columns.values())).tolist()
    readings = [
        Reading("home", START + i * STEP, dict(zip(columns, row, strict=True))) for i, row in enumerate(rows)
    ]
    whole, engine = Engine(Settings()).process(readings), Engine(Settings())
    outputs = [
        engine.process(readings[: FAULT - 5]),
        *(engine.process([each]) for each in readings[FAULT - 5 :]),
    ]
    assert [event for output in outputs for event in output.density] == whole.density
    assert [event for output in outputs for event in output.anomalies] == whole.anomalies
    # Had RED learned the constant, the density would have soared.
    densities = np.array([event.log_density for event in whole.density[PER_DAY:]])
    assert np.median(densities[-PER_DAY:]) < np.quantile(densities[: FAULT - PER_DAY], 0.99) + 3
    assert engine.stream("home").models.held == {"compressor"}


def test_nothing_is_learned_from_a_variable_that_may_not_learn():
    columns = home(26)
    columns["hall"][FAULT:] += 1.5
    rows, watcher = block(columns), Watcher(normal_after="30d")
    watcher.process(part(rows, 0, FAULT))

    def learned():
        profile, track = watcher.alerts.unusual.profiles["hall"], watcher.models.tracks["hall"]
        chains, place = (
            watcher.models.density.mixture,
            watcher.models.density.mixture.names.index(("hall", False)),
        )
        scales = profile["history"]["usual"], profile["peaks"], track["usual"], track["week"]
        return [each.tobytes() for each in scales], pack(chains.model.gauges.centre[[place]])

    before = learned()
    scores, _ = watcher.process(changed(part(rows, FAULT, 26 * PER_DAY), "hall", learns=False))
    assert learned() == before
    assert np.isfinite(scores).all()


@pytest.mark.parametrize("hours", [0.1, 6])
def test_the_way_back_from_a_new_normal_is_no_incident(hours):
    columns, rows = home(40), np.arange(40 * PER_DAY)
    columns["hall"] += 8 * (rows >= FAULT) * np.exp(-np.maximum(rows - 30 * PER_DAY, 0) / (hours * PER_HOUR))
    events = incidents(block(columns))
    assert story(events) == episode("hall")
    assert events[1].reason == "new_normal"


@pytest.mark.parametrize(("again", "told"), [(6, []), (25, episode("hall")), (-6, episode("hall"))])
def test_what_was_fine_is_told_again_only_if_it_is_larger_or_otherwise(again, told):
    columns, watcher = home(30), Watcher()
    columns["hall"][FAULT:][:36] += 6
    columns["hall"][FAULT + 6 * PER_DAY :][:36] += again
    rows = block(columns)
    assert story(watcher.process(part(rows, 0, FAULT + PER_DAY))[1]) == episode("hall")
    watcher.alerts.unusual.accept("hall")
    assert story(watcher.process(part(rows, FAULT + PER_DAY, 30 * PER_DAY))[1]) == told


@pytest.mark.parametrize(("name", "told"), [("hall", False), ("freezer", True), ("compressor", True)])
def test_an_empty_home_may_cool_but_its_freezer_may_not_warm_or_stop(name, told):
    columns, back = with_compressor(26), FAULT + 3 * PER_DAY
    columns[name][FAULT + 30 : back] = {
        "hall": columns["hall"][FAULT + 30 : back] - 7,
        "freezer": -9,
        "compressor": 1,
    }[name]
    rows = block(columns)
    events = incidents(
        part(rows, 0, FAULT), part(rows, FAULT, back)._replace(away=True), part(rows, back, 26 * PER_DAY)
    )
    assert story(events) == told * episode(name)


@pytest.mark.parametrize(
    ("sensor_class", "by_rule", "told"),
    [(SensorClass.SOLAR, False, True), (SensorClass.SOLAR, True, False), (SensorClass.OUTDOOR, False, False)],
)
def test_solar_power_is_context_that_can_break(sensor_class, by_rule, told):
    columns, rows = home(24), np.arange(24 * PER_DAY)
    clouds = np.random.default_rng(0).uniform(0.3, 1, 24 * 24).repeat(PER_HOUR)
    columns["roof"] = 3000 * np.maximum(-np.cos(rows * 2 * np.pi / PER_DAY), 0) * clouds * (rows < FAULT)
    context = changed(
        block(columns), "roof", role=Role.CONTEXT, sensor_class=sensor_class, role_by_rule=by_rule
    )
    assert story(incidents(context)) == told * [("open", "roof")]


def test_a_new_state_that_is_called_fine_after_its_end_is_not_told_again():
    columns, watcher = home(30) | {"boiler": np.zeros(30 * PER_DAY)}, Watcher()
    for start in (FAULT, FAULT + 8 * PER_DAY):
        columns["boiler"][start:][:24] = 1
    rows = block(columns, labels={"boiler": ["idle", "descaling"]})
    assert story(watcher.process(part(rows, 0, FAULT + PER_DAY))[1]) == episode("boiler")
    watcher.alerts.unusual.accept("boiler")
    assert watcher.process(part(rows, FAULT + PER_DAY, 30 * PER_DAY))[1] == []


def test_the_alarms_of_a_muted_variable_leave_the_keys_budget_alone():
    columns, spent = home(22), []
    columns["freezer"][FAULT:][:36] += 12
    for muted in (False, True):
        watcher = Watcher()
        watcher.process(part(block(columns), 0, FAULT))
        watcher.process(changed(part(block(columns), FAULT, 22 * PER_DAY), "freezer", muted=muted))
        spent.append(watcher.alerts.unusual.policy["spent"].item())
    assert spent[0] - spent[1] == pytest.approx(0.67, abs=0.05)  # one incident, faded for two days
