"""Live traffic is gathered from many keys and scored together, which must change nothing."""

from collections import Counter

import numpy as np
import pytest
from msgspec.structs import replace

from pipeline.detectors.unusual import Unusual
from pipeline.engine import Engine, EngineState, Output
from pipeline.join import Joiner, JoinState
from pipeline.models.evidence import Models
from pipeline.records import MINUTE, Kind
from pipeline.settings import Settings
from pipeline.state import seal, unseal
from tests.engine.homes import PER_DAY, START, columns, command, day, readings, rows


def eventful(key, seed, joined):
    table, rng = columns(9, seed), np.random.default_rng(seed)
    table["freezer_temperature"][rows(6 + rng.random(), 5)] += 15
    table["kettle_power"][rng.integers(9 * PER_DAY, size=20)] = np.nan
    table["smoke"] = np.where(np.arange(9 * PER_DAY) // 3 == 300 + seed % 50, "on", "off")
    table["hall_motion"][7 * PER_DAY + seed % 99] = "?"
    whole = readings(dict(list(table.items())[seed % 3 :]), key)
    if not joined:
        return whole
    totals, kinds = rng.random(len(whole)).cumsum().tolist(), {"energy": Kind.COUNTER}
    return [
        replace(each, values=each.values | {"energy": total}, kinds=kinds, joined=True)
        for each, total in zip(whole, totals, strict=True)
    ]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("seed", "chosen"), [(0, {}), (412, {"window": 50}), (977, {"window": "6h", "timezone": "Asia/Tehran"})]
)
def test_one_reading_a_round_gives_what_one_batch_does(seed, chosen):
    keys = {key: eventful(key, seed + n, key == "plug") for n, key in enumerate(("home", "flat", "plug"))}
    engines = [Engine(Settings(**chosen)) for _ in range(2)]
    for engine in engines:
        engine.tell(command("away", 4.3, until=day(4.6)))
    whole, live, short_ways = engines[0].process([each for own in keys.values() for each in own]), Output(), 0
    for number, one_each in enumerate(zip(*keys.values(), strict=True)):
        output = engines[1].process(list(one_each))
        for kind in ("density", "anomalies", "shifts"):
            getattr(live, kind).extend(getattr(output, kind))
        gatherers = [engines[1].stream(key).gatherer for key in ("flat", "plug")]
        short_ways += all(each._times or each.steady for each in gatherers)
        if number % 97 == 0:
            engines[1].status("home")
        if number % 211 == 0:
            engines[1] = Engine.restore(Settings(**chosen), unseal(seal(engines[1].state()), EngineState))
    assert short_ways > 4 * PER_DAY
    assert len(whole.anomalies) >= 12
    for kind in ("density", "anomalies", "shifts"):
        assert sorted(getattr(live, kind), key=lambda e: e.key) == sorted(
            getattr(whole, kind), key=lambda e: e.key
        )
    for key in keys:
        assert seal(engines[0].stream(key).state()) == seal(engines[1].stream(key).state())


def test_training_sees_the_evidence_that_the_engine_acts_on():
    stream, settings = eventful("home", 1, joined=True), Settings().for_key("home")
    models, blocks = (
        Models(settings),
        Joiner(settings, JoinState()).push(stream[: 2 * PER_DAY], [], Counter()),
    )
    expected = np.concatenate([models.process(block).log_density for block in blocks])
    found = [event.log_density for event in Engine(Settings()).process(stream[: 2 * PER_DAY]).density]
    assert np.array_equal(np.array(found, float), expected, equal_nan=True)
    assert np.isfinite(expected).sum() > PER_DAY


def test_a_failure_in_a_round_costs_only_that_key_its_instance(monkeypatch):
    keys, engine = {key: readings(columns(3), key) for key in ("home", "flat")}, Engine(Settings())
    engine.process([each for own in keys.values() for each in own[:-30]])
    broken = engine.stream("home").scoring._unusual

    def failing(self, *arguments, settle=Unusual.settle):
        settle(self, *arguments)
        return 1 / (self is not broken)

    monkeypatch.setattr(Unusual, "settle", failing)
    outputs = [engine.process([own[n] for own in keys.values()]) for n in range(-30, 0)]
    scored = [event.key for output in outputs for event in output.density]
    reasons = [event.reason for output in outputs for event in output.rejected]
    assert reasons
    assert all("ZeroDivisionError" in reason for reason in reasons)
    assert (scored.count("flat"), scored.count("home")) == (30, 30 - len(reasons))


@pytest.mark.parametrize("restored_at", range(10))
def test_a_restored_key_may_take_its_first_step_by_the_short_way(restored_at):
    minutes = [replace(each, time=START + n * MINUTE) for n, each in enumerate(readings(columns(14)))]
    earlier, later = minutes[: -40 + restored_at], minutes[-40 + restored_at :]
    whole = Engine(Settings())
    whole.process(earlier)
    live = Engine.restore(Settings(), unseal(seal(whole.state()), EngineState))
    assert [live.process([each]).density[0] for each in later] == whole.process(later).density
    assert seal(live.stream("home").state()) == seal(whole.stream("home").state())
