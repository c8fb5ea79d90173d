"""Simulated homes with nothing wrong: a random choice of devices, read at a random rate."""

import numpy as np

from pipeline.records import HOUR, Floats
from pipeline.training.devices import (
    DEVICES,
    building,
    machine,
    mains,
    modes,
    modulating,
    rooms,
    solar,
)
from pipeline.training.homes import Home
from pipeline.training.world import ROWS_AN_HOUR, Column, World

# A Monday, 5 January 2026.
_START = 1_767_571_200_000
# The rows that make one reading, each as often as it is listed.
_RATES = (1, 1, 2, 2, 2, 3, 6, 12, 12)
ERROR_CODES = (-127.0, 85.0, 0.0, 255.0, 999.0, 6553.5, -3276.8, 65535.0)


def _readings(world: World, column: Column, rate: int, means: bool) -> Floats:
    values = column.values.reshape(-1, rate)
    if column.variable.nominal:
        _, first, codes = np.unique(values[:, 0], return_index=True, return_inverse=True)
        return np.argsort(np.argsort(first))[codes].astype(float)
    values = values.mean(axis=1) if means else values[:, 0].copy()
    if column.variable.least_size and world.chance(0.08):
        values[world.spells(world.scale(0.1, 1), 0.15, 0.4, awake=False)[::rate] > 0] = world.rng.choice(
            ERROR_CODES
        )
    if world.chance(0.15):
        values[world.spells(world.scale(0.05, 3), world.scale(0.2, 6), awake=False)[::rate] > 0] = np.nan
    return values


def simulated_home(name: str, rng: np.random.Generator, subtle: bool = False) -> Home:
    if subtle:
        world, rate = World(rng, 44), rng.choice(_RATES[1:])
        for bystander in (rooms, mains)[: rng.integers(3)]:
            bystander(world)
        while not any(column.follows for column in world.columns):
            (modulating, modulating, solar, solar, machine, modes)[rng.integers(6)](world)
    elif rng.random() < 0.15:
        world, rate = World(rng, 90), rng.choice([6, 12, 12])
        building(world)
    else:
        world, rate, wealth = World(rng, 36), rng.choice(_RATES), rng.uniform(0.3, 1.1)
        while not world.columns:
            for device, share in DEVICES.items():
                if world.chance(share * wealth):
                    device(world)
    means = rate > 3 or world.chance(0.4)
    values = np.column_stack([_readings(world, column, rate, means) for column in world.columns])
    times = _START + (world.hours[::rate] * ROWS_AN_HOUR).round().astype(np.int64) * (HOUR // ROWS_AN_HOUR)
    variables = tuple(column.variable for column in world.columns)
    followers = frozenset(j for j, column in enumerate(world.columns) if column.follows)
    known = rng.choice([1, 1, 1, 0.6, 0])
    home = Home(name, variables, variables, times, times, values, followers, subtle)
    return home.unnamed([j for j in range(len(variables)) if rng.random() >= known])
