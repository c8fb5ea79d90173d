import random
from math import isfinite

from hypothesis import given, settings
from hypothesis import strategies as st

from pipeline.records import DAY, HOUR, MINUTE, SECOND, Kind, Reading
from tests.join.streams import START, run

KINDS = {"kwh": Kind.COUNTER, "wind": Kind.ANGLE, "press": Kind.EVENT}
seeds = st.integers(0, 1 << 32)


def eventful_stream(rng, joined_share, bad_share, length=500):
    """Readings in which sensors come, go, freeze and change type, with gaps and wrong clocks."""
    names = rng.sample(["a", "b", "c", "mode", *KINDS], rng.randint(1, 5))
    step = rng.choice([SECOND, 20 * SECOND, 10 * MINUTE, HOUR])
    time, skew, gone, frozen, values = START, 0, None, None, {}
    untimed = rng.choice([0, 0, 100]) if bad_share else 0
    for place in range(length):
        time += rng.choice([5 * HOUR, 40 * DAY]) if rng.random() < 0.005 else rng.randint(step // 2, step)
        if rng.random() < 0.02:
            gone, frozen = rng.choice([None, *names]), rng.choice([None, *names])
        for name in names:
            if name != frozen or name not in values:
                text = name in ("mode", "press") or rng.random() < bad_share / 4
                values[name] = rng.choice("xyz") if text else rng.choice([rng.uniform(0, 360), place + 0.0])
        if rng.random() < bad_share / 4:
            skew = rng.choice([0, 0, 3 * HOUR, 900 * DAY, -START])
        stamp = rng.choice([None, 0, time + DAY, time - HOUR]) if rng.random() < bad_share else time + skew
        joined = rng.random() < joined_share
        for group in [[name] for name in names] if joined else [names]:
            sent = {name: None if rng.random() < 0.01 else values[name] for name in group if name != gone}
            clears = "" if joined and rng.random() < 0.002 else None
            yield Reading("home", None if place < untimed else stamp, sent, joined, KINDS, clears)


@settings(derandomize=True, deadline=None, max_examples=60)
@given(
    seeds, st.sampled_from([0, 0, 0.1, 1]), st.sampled_from([0, 0.02]), st.sampled_from([None, None, "10m"])
)
def test_cuts_and_restarts_change_nothing(seed, joined_share, bad_share, every):
    rng = random.Random(seed)
    readings = list(eventful_stream(rng, joined_share, bad_share))
    options = {"every": every or ("5m" if joined_share == 1 else None), "timezone": "Europe/Berlin"}
    result = run(readings, **options)
    assert run(readings, rng.sample(range(len(readings)), 100), restore=True, **options) == result

    numbers = [
        value for each in result.instances for value in each.values.values() if isinstance(value, float)
    ]
    assert all(map(isfinite, numbers))
    assert [event.seq for event in result.events] == sorted(event.seq for event in result.events)
    opened = [event.id for event in result.events if event.state == "open"]
    ended = [event.id for event in result.events if event.state == "resolved"]
    assert len(set(opened)) == len(opened)
    assert sorted(opened) == sorted(ended + [event.id for event in result.still_open])
    if not bad_share:
        clock = [each.clock for each in result.instances]
        assert clock == sorted(clock)


@settings(derandomize=True, deadline=None, max_examples=40)
@given(seeds)
def test_any_arrival_order_within_the_bound_gives_the_same_results(seed):
    rng = random.Random(seed)
    readings = list(eventful_stream(rng, joined_share=1, bad_share=0))
    shuffled = sorted(readings, key=lambda reading: reading.time + rng.uniform(0, MINUTE))
    expected, result = run(readings, every="5m"), run(shuffled, every="5m")
    assert result.instances == expected.instances
    assert result.events == expected.events
    assert result.counts == expected.counts
