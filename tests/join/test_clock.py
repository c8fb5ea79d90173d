import pytest

from pipeline.records import DAY, HOUR, MINUTE, Kind
from tests.join.streams import START, part, run, whole

YEAR = 365 * DAY
WRONG = {"far future": 50 * YEAR, "1970": -START, "hours ahead": 5 * HOUR}
wrong_times = pytest.mark.parametrize("wrong", WRONG.values(), ids=WRONG)
both_forms = pytest.mark.parametrize("form", [whole, part])


def minutes(form, start, count):
    return [form(start + i * MINUTE, a=float(i)) for i in range(count)]


@wrong_times
@pytest.mark.parametrize("place", [0, 1, 2, 50])
def test_one_bad_time_leaves_the_clock_of_whole_instances_alone(wrong, place):
    readings = minutes(whole, 0, 100)
    readings.insert(place, whole(wrong, a=0.0))
    result = run(readings)
    assert len(result.instances) == 101
    assert all(0 <= each.clock < 100 * MINUTE for each in result.instances[0 if place else 1 :])
    assert all(0 <= each.time - each.clock <= MINUTE for each in result.instances[place + 1 :])
    assert result.events == []


@wrong_times
@pytest.mark.parametrize("place", [0, 1, 2, 50])
@pytest.mark.parametrize("copies", [1, 3])
def test_one_bad_time_changes_no_joined_instance(wrong, place, copies):
    readings = minutes(part, 0, 400)
    expected = run(readings).instances
    readings[place:place] = [part(wrong, a=-1.0)] * copies
    result = run(readings)
    assert result.instances == expected
    assert result.counts["bad_time"] + result.counts["late"] >= 1
    assert result.events == []


def test_a_time_that_cannot_be_printed_is_replaced_by_the_clock():
    result = run([*minutes(whole, 0, 10), whole(1 << 70, a=0.0)], timezone="Asia/Tokyo")
    assert result.instances[-1].time == 9 * MINUTE
    assert result.counts == {"bad_time": 1}


@both_forms
def test_bad_times_apart_do_not_confirm_each_other(form):
    readings = minutes(form, 0, 100)
    readings[30].time = readings[60].time = START + YEAR
    readings[80].time = START + YEAR + 1
    assert max(each.clock for each in run(readings).instances) < 100 * MINUTE


def test_a_real_gap_is_followed_once_the_next_reading_confirms_it():
    result = run(minutes(whole, 0, 10) + minutes(whole, 30 * DAY, 2))
    assert [each.clock for each in result.instances[-3:]] == [9 * MINUTE, 9 * MINUTE, 30 * DAY + MINUTE]


@pytest.mark.parametrize("step", [HOUR, DAY, 7 * DAY])
def test_the_clock_keeps_up_with_a_slow_stream(step):
    result = run([whole(i * step, a=float(i)) for i in range(60)])
    assert all(each.clock == each.time for each in result.instances[3:])
    assert (result.events, result.counts) == ([], {})


@both_forms
@pytest.mark.parametrize("before", [0, 100])
def test_a_clock_that_was_far_ahead_for_a_while_comes_back(form, before):
    result = run(minutes(form, 0, before) + minutes(form, 10 * YEAR, 50) + minutes(form, 3 * HOUR, 100))
    after = [each for each in result.instances if 3 * HOUR + 10 * MINUTE <= each.time < YEAR]
    assert len(after) > 80
    assert all(each.clock == each.time for each in after)
    assert result.events == []


@both_forms
def test_a_clock_that_is_unset_for_a_while_is_not_followed(form):
    result = run(minutes(form, 0, 100) + minutes(form, -START, 50) + minutes(form, 150 * MINUTE, 50))
    clock = [each.clock for each in result.instances]
    assert clock == sorted(clock)
    assert result.counts == {"late": 50}


def test_history_sent_twice_is_late_the_second_time():
    history = minutes(part, 0, 300) + minutes(part, 2 * DAY, 300)
    assert run(history * 2).instances == run(history).instances


@both_forms
def test_live_readings_follow_on_from_history(form):
    result = run(minutes(form, 0, 2000) + minutes(form, 9 * DAY, 100))
    assert result.instances[-1].clock >= 9 * DAY + 95 * MINUTE
    assert result.counts == {}


@pytest.mark.slow
@pytest.mark.parametrize("skew", [10 * MINUTE, HOUR, 9 * HOUR, -10 * MINUTE, -9 * HOUR])
@pytest.mark.parametrize("pause", [1, 5])
def test_a_device_whose_clock_stays_wrong_silences_no_other(skew, pause):
    readings = []
    for i in range(2000):
        readings.append(part(i * MINUTE, {"meter": Kind.COUNTER}, right=float(i), meter=i / 60))
        if i >= 100 and i % pause == 0:
            readings += [part(i * MINUTE + skew + j, skewed=float(i + j)) for j in (5000, 9000)]
    result = run(readings, cuts=range(0, len(readings), 97), restore=True)
    clock = [each.clock for each in result.instances]
    assert clock == sorted(clock)
    assert result.column("right")[-1] >= 2000 - 2 * pause - 2
    assert result.column("skewed")[-1] >= 6900
    assert max(result.column("meter")[-30:]) == pytest.approx(1)
    assert not any(event.variables for event in result.events)


def test_the_clock_comes_back_when_the_device_that_was_ahead_is_heard_no_more():
    ahead = [part(9 * HOUR + i * MINUTE, b=1.0) for i in range(3)]
    result = run(minutes(part, 0, 100) + ahead + minutes(part, 100 * MINUTE, 200))
    last = result.instances[-1]
    assert (last.clock, last.values["a"]) == (296 * MINUTE, 196)


@pytest.mark.parametrize("newer", [1.0, None])
def test_a_late_reading_never_replaces_a_newer_one(newer):
    readings = [part(0, b=0.0), *minutes(part, 0, 10), part(10 * MINUTE, b=newer)]
    readings += [*minutes(part, 10 * MINUTE, 10), part(5 * MINUTE, b=5.0), *minutes(part, 20 * MINUTE, 10)]
    assert run(readings).column("b")[-1] == newer


@pytest.mark.parametrize("wrong", [9 * HOUR, 2 * YEAR])
@pytest.mark.parametrize(("apart", "late"), [(1, 0), (5000, 7)])
def test_two_times_that_are_ahead_are_no_outage(wrong, apart, late):
    burst = [part(3000 * MINUTE + wrong + i * apart, b=1.0) for i in range(2)]
    result = run(minutes(part, 0, 3000) + burst + minutes(part, 3000 * MINUTE, 20))
    assert (result.events, result.counts["late"]) == ([], late)
    assert result.instances[-1].clock == 3016 * MINUTE
