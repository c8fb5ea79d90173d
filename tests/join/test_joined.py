import pytest

from pipeline.records import DAY, HOUR, MINUTE, SECOND, Kind
from pipeline.settings.join import JoinSettings
from tests.join.streams import part, run, whole

pytestmark = pytest.mark.without_jit

COUNTER = {"kwh": Kind.COUNTER}


def with_heartbeat(readings, minutes=30):
    beats = [part(minute * MINUTE, beat=float(minute)) for minute in range(minutes)]
    return sorted(beats + readings, key=lambda reading: reading.time)


def test_values_are_held_and_sampled_at_round_minutes():
    seconds = {
        10: {"a": 1.0},
        70: {"b": "on"},
        100: {"a": 2.0},
        180: {"a": 3.0},
        330: {"b": "off"},
        331: {"a": 4.0},
    }
    result = run([part(second * SECOND, **values) for second, values in seconds.items()])
    assert [(instance.time // MINUTE, instance.values) for instance in result.instances] == [
        (1, {"a": 1}),
        (2, {"a": 2, "b": "on"}),
        (3, {"a": 3, "b": "on"}),
        (4, {"a": 3, "b": "on"}),
    ]


def test_every_samples_whole_readings_too():
    result = run([whole(minute * MINUTE, a=float(minute)) for minute in range(1, 20)], every="5m")
    assert result.column("a") == [5, 10, 15]


def test_a_reading_past_the_bound_is_counted_and_a_wider_bound_admits_it():
    readings = with_heartbeat([])
    readings.insert(20, part(15 * MINUTE, a=1.0))
    assert run(readings).counts == {"late": 1}
    assert run(readings, join=JoinSettings(lateness="5m")).at(15 * MINUTE) == {"beat": 15, "a": 1}


def test_lateness_is_validated():
    with pytest.raises(ValueError, match="at most 1d"):
        JoinSettings(lateness="2d")


def test_one_sensors_readings_with_the_same_time_keep_their_order():
    readings = with_heartbeat([part(MINUTE, light="on"), part(MINUTE, light="off")])
    assert run(readings).at(5 * MINUTE)["light"] == "off"


@pytest.mark.parametrize(
    "totals",
    [
        [100, 101, 102, 0, 1, 2, 3],
        [100, 101, 102, 101.5, 102.5, 103.5, 104.5],
        [100, 101, 102, 0, 103, 104, 105],
    ],
    ids=["reset", "rollback", "glitch"],
)
def test_a_counter_becomes_a_rate_without_spikes(totals):
    readings = [part(i * 10 * MINUTE, COUNTER, kwh=float(total)) for i, total in enumerate(totals)]
    result = run(with_heartbeat(readings, 70))
    assert result.at(9 * MINUTE) == {"beat": 9}
    assert result.at(10 * MINUTE)["kwh"] == result.at(65 * MINUTE)["kwh"] == 6
    assert all(3 <= rate <= 6 for rate in result.column("kwh")[10:])


def test_a_counter_that_is_sent_on_change_falls_to_zero_when_it_stops():
    result = run(with_heartbeat([part(i * MINUTE, COUNTER, kwh=float(i)) for i in range(5)]))
    assert (result.at(6 * MINUTE)["kwh"], result.at(20 * MINUTE)["kwh"]) == (60, 0)


def test_a_gauge_that_turns_out_to_be_a_counter_starts_a_new_column():
    readings = [part(i * MINUTE, COUNTER if i >= 10 else None, kwh=100.0 + i) for i in range(30)]
    result = run(with_heartbeat(readings))
    assert [result.at(i * MINUTE).get("kwh", "none") for i in (9, 10, 11)] == [109, "none", 60]


@pytest.mark.parametrize("first", [1.0, 359.0, 100.0])
def test_359_degrees_is_next_to_0(first):
    angles = [first, *[359.0, 0.0, 1.0] * 10]
    column = run([part(i * MINUTE, {"wind": Kind.ANGLE}, wind=a) for i, a in enumerate(angles)]).column(
        "wind"
    )
    assert max(column[1:]) - min(column[1:]) == 2
    assert [value % 360 for value in column] == angles[: len(column)]


def test_an_event_is_in_one_instance_only_though_repeated_and_blanked():
    event = {"action": Kind.EVENT}
    presses = [
        part(299_500, event, action="single"),
        part(299_600, action=None),
        part(300_400, event, action="single"),
    ]
    result = run(with_heartbeat(presses))
    assert [each.time for each in result.instances if each.values.get("action")] == [5 * MINUTE]
    assert result.counts == {"repeated": 1}


def test_clears_and_null_make_variables_missing():
    readings = [
        part(0, plug_power=5.0, plug_volts=230.0, lamp=1.0),
        part(5 * MINUTE, clears="plug_", plug_volts=230.0),
        part(7 * MINUTE, lamp=None),
        part(9 * MINUTE, clears="plug_"),
    ]
    result = run(with_heartbeat(readings))
    seen = [
        [result.at(i * MINUTE)[name] for name in ("plug_power", "plug_volts", "lamp")] for i in (4, 5, 7, 9)
    ]
    assert seen == [[5, 230, 1], [None, 230, 1], [None, 230, None], [None, None, None]]


def test_a_device_that_is_offline_makes_no_instances():
    readings = [part(i * MINUTE, a=1.0) for i in (0, 1, 2, 9, 10, 12, 13)]
    readings.insert(3, part(150 * SECOND, clears=""))
    assert [each.time // MINUTE for each in run(readings).instances] == [0, 1, 2, 9, 10]


def test_a_key_seen_twice_makes_no_instance_and_loses_none_if_seen_again():
    sightings = [part(time + repeat, a=1.0) for time in (0, 10 * MINUTE) for repeat in (0, 700, 1400)]
    assert run(sightings).instances == []
    assert run([*sightings, part(20 * MINUTE, a=1.0)]).instances[0].time == 0


def test_a_gap_of_months_makes_no_flood_and_stale_values_do_not_outlive_it():
    before = [part(i * MINUTE, a=1.0, b=2.0) for i in range(100)]
    result = run(before + [part(90 * DAY + i * MINUTE, a=3.0) for i in range(10)])
    assert len(result.instances) < 130
    assert result.at(90 * DAY) == {"a": 3, "b": None}


def test_a_sensor_that_reports_on_change_stays_held_through_its_usual_gaps():
    changes = [day * DAY + hour * HOUR for day in range(10) for hour in (7, 8, 17, 22)]
    result = run([part(time, setpoint=float(i % 4)) for i, time in enumerate(changes)])
    assert [each.time for each in result.instances] == list(
        range(changes[0], changes[-3] + 15 * MINUTE, MINUTE)
    )
    assert result.events == []


@pytest.mark.parametrize("step", [HOUR, DAY])
def test_slow_streams_are_sampled_throughout(step):
    result = run([part(i * step, a=float(i)) for i in range(20)], every="1h")
    assert result.column("a") == [hour * HOUR // step for hour in range(17 * step // HOUR + 1)]
    assert (result.events, result.counts) == ([], {})


def test_one_reading_makes_a_bounded_number_of_instances():
    assert len(run([part(i * DAY, a=float(i)) for i in range(5)], every="1s").instances) < 4 * 4096


def test_the_buffer_is_bounded_when_time_stands_still():
    result = run([part(min(i, 1), **{"a" * 200: float(i)}) for i in range(5000)])
    assert len(result.state) < 300_000


@pytest.mark.slow
def test_a_huge_reading_is_cut_down_before_it_waits():
    huge = part(0, **{f"v{n}": 1.0 for n in range(50_000)})
    assert len(run([huge]).state) < 20_000
    result = run([huge, *[part(i * MINUTE, v0=2.0) for i in range(1, 5)]])
    assert len(result.instances[0].values) == 256
    assert result.counts == {"ignored_variable": 50_000 - 256}


def test_joined_readings_without_times_make_an_instance_each():
    result = run([part(None, a=1.0), part(None, b=2.0), part(None, a=3.0)])
    assert [each.values for each in result.instances] == [{"a": 1}, {"a": 1, "b": 2}, {"a": 3, "b": 2}]


def test_whole_history_and_joined_live_readings_share_their_columns():
    history = [whole(i * MINUTE, a=1.0, b=2.0) for i in range(50)]
    result = run(history + [part(i * MINUTE, b=3.0) for i in range(50, 60)])
    assert result.instances[-1].values == {"a": None, "b": 3}
    assert [each.clock for each in result.instances] == sorted(each.clock for each in result.instances)


@pytest.mark.parametrize(
    ("totals", "rate"), [([100, 101, 102, 100, 98, 96], -120), ([100, 101, 102, 101.9, 0], 60)]
)
def test_a_net_meter_runs_backwards_but_a_rollback_and_a_reset_do_not(totals, rate):
    readings = [part(i * MINUTE, {"e": Kind.COUNTER}, e=float(total)) for i, total in enumerate(totals)]
    assert run(with_heartbeat(readings)).at((len(totals) - 1) * MINUTE)["e"] == pytest.approx(rate)


def test_a_counter_that_is_sent_again_on_a_restart_still_stops():
    totals = {0: 0, 1: 1, 2: 2, 60: 2, 100: 3, 101: 4, 102: 5}
    readings = [part(i * MINUTE, {"e": Kind.COUNTER}, e=float(total)) for i, total in totals.items()]
    readings += [part(i * MINUTE, beat=float(i)) for i in range(150)]
    result = run(sorted(readings, key=lambda reading: reading.time))
    assert (result.at(102 * MINUTE)["e"], result.at(140 * MINUTE)["e"]) == (60, 0)
