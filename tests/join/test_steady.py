"""A kernel joins the readings of steady keys, which must change nothing."""

from collections import Counter

import numpy as np
import pytest
from msgspec.structs import replace

from pipeline.commands import Command
from pipeline.engine import Engine, live
from pipeline.events import moment
from pipeline.records import DAY, HOUR, MINUTE, SECOND, About, Description, Kind, Limits, Reading
from pipeline.settings import Settings
from pipeline.state import seal

START, DAYS = 1_772_409_600_000, 3
ABOUT = {"freezer": About(unit="°C", device_class="temperature"), "leak": About(device_class="moisture")}


def device(key, rng):
    """It sends its whole state, at a pace that changes, and now and then something else goes on."""
    time, total, pace, charge, readings = START, 0.0, MINUTE, 90.0, []
    values = {"state": "on", "power": 5.0, "freezer": -19.0, "leak": "off", "energy": 0.0}
    values |= {"unused": None} if key == "other" else {}
    about = ABOUT | ({"energy": About(limits=Limits(above=30.0))} if key == "limited" else {})
    while time < START + DAYS * DAY:
        hour, dice = (time - START) / HOUR, rng.random(12).tolist()
        if dice[0] < 0.02:
            pace = int(rng.choice([1, 20, 60, 300, 600, 1500]) * SECOND)
        time += 0 if dice[1] < 0.03 else int(pace * rng.uniform(0.5, 1.5)) if dice[1] < 0.5 else pace
        time += 3 * HOUR * (dice[2] < 0.001)
        if dice[3] < 0.8:
            total = 0.0 if dice[4] < 0.003 else total + 0.1 * (dice[4] < 0.7 or hour % 12 < 6)
            values = values | {
                "state": "eco" if dice[5] < 0.002 else "on" if hour % 3 < 2 else "off",
                "power": 7.0 if 50 < hour < 62 else round(rng.normal(50, 5), 1),
                "freezer": round(rng.normal(-19, 0.3) + 15 * (40 < hour < 43), 1),
                "leak": "on" if 30 < hour < 30.5 else "off",
                "energy": total,
            }
        charge = 5.0 if 66 < hour < 68 else 90.0 - hour // 10
        reading = Reading(key, time, values, True, {"energy": Kind.COUNTER}, None, about)
        reading.batteries = {"battery": charge}
        oddities = (
            {"time": time - 90 * SECOND},
            {"time": time + 400 * DAY},
            {"time": None},
            {"values": {"power": 1.0}},
            {"values": values | {"power": None}},
            {"values": values | {"power": "high"}},
            {"values": dict(reversed(values.items()))},
            {"values": {}, "clears": "", "batteries": None},
            {"values": {}, "describes": {"power": Description(About(label=f"Power {hour:.0f}"))}},
            {"key_labels": {"hour": f"{hour:.0f}"}},
        )
        readings.append(replace(reading, **oddities[int(10 * dice[7])]) if dice[6] < 0.01 else reading)
    return readings


def run(seed, chosen):
    """Returns all that has come of three devices, and how often they were steady."""
    rng, engine = np.random.default_rng(seed), Engine(Settings.from_plain(chosen))
    keys = {key: device(key, rng) for key in ("plug", "other", "limited")}
    until = moment(START + 21 * HOUR)
    engine.tell(Command(key="plug", command="away", time=moment(START + 2 * HOUR), until=until))
    found, counts, steady = {key: [] for key in keys}, Counter(), 0
    while any(keys.values()):
        sizes = {key: rng.choice([1, 1, 1, 2, 5, 40], p=[0.3, 0.3, 0.2, 0.1, 0.09, 0.01]) for key in keys}
        outputs = [engine.process([each for key, own in keys.items() for each in own[: sizes[key]]])]
        keys = {key: own[sizes[key] :] for key, own in keys.items()}
        for key in keys:
            stream = engine.stream(key)
            steady += stream.gatherer.steady is not None
            found[key].append((stream.seq, stream.clock))
            if rng.random() < 0.01:
                found[key] += seal(stream.state()), seal(stream.status()), stream.heard
        if rng.random() < 0.01:
            outputs.append(engine.tick(engine.stream("other").clock or START))
        for output in outputs:
            assert not output.rejected
            counts += output.counts
            for kind in ("density", "anomalies", "shifts", "courses"):
                for event in getattr(output, kind):
                    found[event.key].append(event)
    return found, counts, [seal(engine.stream(key).state()) for key in keys], steady


@pytest.mark.parametrize(
    ("seed", "chosen"),
    list(
        enumerate(
            [
                {},
                {"window": 50, "join": {"lateness": "0s"}},
                {"window": "6h", "timezone": "Asia/Tehran", "every": "5m", "join": {"lateness": "10m"}},
                {"every": "20s"},
            ]
        )
    ),
)
def test_the_kernel_does_what_the_joiner_would(seed, chosen, monkeypatch):
    *by_kernel, steady = run(seed, chosen)
    monkeypatch.setattr(live, "may_be_steady", lambda *_: False)
    *by_joiner, never = run(seed, chosen)
    assert (steady > 100, never) == (True, 0)
    assert by_kernel == by_joiner
