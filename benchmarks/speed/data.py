"""A home of ten related gauges, read every minute."""

import numpy as np
from msgspec import json
from scipy.signal import lfilter

from pipeline.events import moment
from pipeline.records import DAY, MINUTE, Reading

NAMES = [f"sensor_{number}" for number in range(10)]
START = 20_454 * DAY


def values(rows, seed=0):
    """A daily cycle, slow weather, two appliances that switch, and noise."""
    rng = np.random.default_rng(seed)
    phase = 2 * np.pi * np.arange(rows) * MINUTE / DAY
    weather = lfilter([0.1], [1, -0.995], rng.normal(size=(rows, 3)), axis=0)
    switched = lfilter([0.2], [1, -0.98], rng.normal(size=(rows, 2)), axis=0) > 0.7
    causes = np.column_stack([np.sin(phase), np.cos(phase), weather, 3 * switched])
    return 20 + causes @ rng.normal(size=(7, len(NAMES))) + 0.3 * rng.normal(size=(rows, len(NAMES)))


def readings(key, table):
    rows = enumerate(table.round(2).tolist())
    return [Reading(key, START + row * MINUTE, dict(zip(NAMES, cells, strict=True))) for row, cells in rows]


def keys(count):
    return [f"home-{number}" for number in range(count)]


def messages(count, table, first_row):
    """Flat JSON for `count` keys in turn, minute by minute; each key has noise of its own."""
    rng, names = np.random.default_rng(first_row), keys(count)
    for row in range(first_row, len(table)):
        time = {"time": moment(START + row * MINUTE)}
        for key, cells in zip(
            names, (table[row] + rng.normal(0, 0.05, (count, len(NAMES)))).round(2).tolist(), strict=True
        ):
            yield key, json.encode(time | dict(zip(NAMES, cells, strict=True)))
