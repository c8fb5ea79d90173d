import random
from collections import Counter
from datetime import datetime
from zoneinfo import ZoneInfo

import pytest

from pipeline.join import Joiner, JoinState
from pipeline.records import DAY, HOUR, MINUTE, Kind
from pipeline.settings.stream import StreamSettings
from tests.join.streams import START, run, whole

pytestmark = pytest.mark.without_jit


def test_each_reading_is_an_instance_at_once_in_arrival_order():
    minutes = [0, 1, 2, 3, 4, 1, 5]
    result = run([whole(minute * MINUTE, a=float(place)) for place, minute in enumerate(minutes)])
    assert [instance.time for instance in result.instances] == [minute * MINUTE for minute in minutes]
    assert result.column("a") == [0, 1, 2, 3, 4, 5, 6]
    assert result.counts == {"late": 1}


def test_a_column_starts_at_the_row_of_its_first_value_and_is_missing_when_absent():
    readings = [whole(0, a=1.0, b=None), whole(1, b="on", a=2.0), whole(2, a=3.0), whole(3, b="off", a=None)]
    assert [instance.values for instance in run(readings).instances] == [
        {"a": 1},
        {"a": 2, "b": "on"},
        {"a": 3, "b": None},
        {"a": None, "b": "off"},
    ]


def test_variables_stay_the_same_object_and_seq_goes_on_from_where_it_is_told():
    joiner = Joiner(StreamSettings(), JoinState(seq=70))
    blocks = [joiner.push([whole(i * MINUTE, a=1.0, b=f"{i % 5}")], [], Counter())[0] for i in range(99)]
    assert all(block.variables is blocks[0].variables for block in blocks)
    assert [block.first_seq for block in blocks] == list(range(70, 169))


def test_scattered_gaps_stay_where_they_are_and_are_no_incidents():
    rng = random.Random(1)
    rows = [{"a": rng.random(), "b": rng.choice("xy"), "c": rng.random()} for _ in range(6000)]
    rows[1:] = [{name: None if rng.random() < 0.2 else value for name, value in r.items()} for r in rows[1:]]
    result = run([whole(i * MINUTE, **row) for i, row in enumerate(rows)])
    assert [instance.values for instance in result.instances] == rows
    assert result.events == []


def test_a_key_turns_timed_once():
    result = run([whole(None, a=1.0), whole(None, a=1.0), whole(5, a=1.0), whole(None, a=1.0)])
    assert [instance.time for instance in result.instances] == [None, None, 5, 5]


def test_a_value_of_the_wrong_type_is_missing_and_counted():
    result = run(
        [whole(i * MINUTE, a="ERR" if i in (50, 51) else 1.0, b=2.0 if i == 60 else "x") for i in range(99)]
    )
    assert [i for i, value in enumerate(result.column("a")) if value != 1] == [50, 51]
    assert [i for i, value in enumerate(result.column("b")) if value != "x"] == [60]
    assert result.counts == {"wrong_type": 3}


def test_a_first_value_of_the_wrong_type_is_soon_overturned():
    result = run([whole(i * MINUTE, a=float(i) if i else "starting") for i in range(4)])
    assert result.column("a") == ["starting", None, 2, 3]


def test_a_variable_that_has_changed_type_for_a_day_is_retyped():
    column = run([whole(i * HOUR, a=float(i) if i < 100 else "auto") for i in range(150)]).column("a")
    assert set(column[100:120]) == {None}
    assert set(column[125:]) == {"auto"}


def test_variables_past_the_limit_are_ignored_with_one_warning():
    result = run([whole(i, **{f"v{n}": 1.0 for n in range(260)}) for i in range(3)], cuts=[1], restore=True)
    assert list(result.instances[-1].values) == [f"v{n}" for n in range(256)]
    assert result.counts == {"ignored_variable": 12}
    assert len(result.notes) == 1


def test_values_past_the_limits_share_one_other_value():
    labels = ["é" * 129, "é" * 128, *map(str, range(70))]
    column = run([whole(i, mode=label) for i, label in enumerate(labels)]).column("mode")
    assert column == ["(other)", *labels[1:65], *["(other)"] * 7]


def test_a_context_column_that_is_gone_for_good_is_retired_and_can_return():
    result = run(
        [whole(i * HOUR, a=float(i), wind=float(i) if i < 100 or i > 390 else None) for i in range(400)]
    )
    assert result.at(200 * HOUR) == {"a": 200, "wind": None}
    assert result.at(300 * HOUR) == {"a": 300}
    assert result.at(391 * HOUR) == {"a": 391, "wind": 391}
    assert result.story == []


def test_counters_in_whole_instances_become_rates():
    result = run([whole(i * 30 * MINUTE, {"kwh": Kind.COUNTER}, a=0.0, kwh=100.0 + i) for i in range(50)])
    assert result.column("kwh") == [None, *[2] * 49]


@pytest.mark.parametrize("zone", ["Europe/Berlin", "Australia/Lord_Howe", "America/St_Johns"])
@pytest.mark.parametrize("piece", [7, 5000])
def test_local_time_follows_daylight_saving(zone, piece):
    times = range(0, 40 * DAY, 30 * MINUTE)
    result = run([whole(time, a=1.0) for time in times], range(0, len(times), piece), timezone=zone)
    offsets = [datetime.fromtimestamp((START + t) / 1000, ZoneInfo(zone)).utcoffset() for t in times]
    assert len(set(offsets)) == 2
    assert [each.local - each.time for each in result.instances] == [
        o.total_seconds() * 1000 for o in offsets
    ]


def test_a_field_that_was_always_null_changes_nothing_until_it_has_a_value():
    plain = [whole(i * MINUTE, a=float(i), c=1.0) for i in range(200)]
    with_null = [whole(i * MINUTE, a=float(i), b=None, c=1.0) for i in range(200)]
    assert run(with_null) == run(plain)
    with_null[150].values["b"] = 7.0
    assert run(with_null).column("b")[149:152] == [None, 7, None]
