"""Healthy devices of many kinds. Each adds its sensors to a world, with parameters drawn at random."""

from collections.abc import Callable

import numpy as np

from pipeline.records import Floats, SensorClass
from pipeline.training.world import ROWS_AN_HOUR, World

# The least sizes of a temperature, that of a hot thing, a relative humidity and a concentration of CO2.
CELSIUS, HOT, PERCENT, PPM = 2.0, 10.0, 8.0, 330.0


def _read(world: World, values: Floats, noise: float) -> Floats:
    """As a sensor gives it: with noise, and often in coarse steps."""
    values, step = values + world.noise(noise * world.scale(0.2, 2)), noise * world.rng.choice([0.1, 1, 2, 5])
    return (values / step).round() * step


def _if_hot(world: World) -> float:
    """Not every name says that a thing gets hot."""
    return HOT if world.chance(0.8) else CELSIUS


def _plug(world: World, name: str, running: Floats, watts: float, follows: bool = False) -> None:
    standby = world.chance(0.6) * watts * world.scale(0.001, 0.05)
    power = standby * (1 + world.noise(world.chance(0.5) * 0.1)) + running * watts * (
        1 + world.noise(world.scale(0.01, 0.12))
    )
    world.power += power
    if world.chance(0.2):
        world.add(name, running > 0, nominal=True)
    else:
        world.add(
            name,
            np.abs(power + world.noise(world.chance(0.25) * watts * world.scale(0.002, 0.02))),
            follows=follows,
            power=True,
        )


def weather(world: World) -> None:
    world.add("outdoor", _read(world, world.outdoor, 0.1), CELSIUS, context=SensorClass.OUTDOOR)
    if world.chance(0.4):
        damp = 75 - 2.5 * (world.outdoor - world.lag(world.outdoor, 24)) + world.drift(10, 15)
        world.add("outdoor_humidity", np.clip(damp, 15, 100), PERCENT, context=SensorClass.OUTDOOR)


def rooms(world: World) -> None:
    setback = world.lag(world.active > 0.5, world.scale(1, 6)) * world.chance(0.7) * world.scale(0.3, 3)
    shared, vapour = world.drift(world.scale(0.1, 1), 30) + setback, world.drift(world.scale(1, 6), 40)
    for _ in range(world.rng.integers(1, 6)):
        aired = world.lag(world.spells(world.chance(0.5) * world.scale(0.1, 2), 0.25), world.scale(0.3, 1.2))
        warmth = world.between(17, 23) + shared * world.between(0.4, 1.2) - aired * world.scale(1, 5)
        warmth += world.lag(world.outdoor - world.outdoor.mean(), world.scale(4, 40)) * world.scale(
            0.02, 0.35
        )
        warmth += world.lag(world.sun, 1.5) * world.scale(0.1, 3) + world.drift(
            world.scale(0.1, 0.6), world.scale(3, 30)
        )
        world.add("room", _read(world, warmth, 0.06), CELSIUS)
        if world.chance(0.6):
            steam = world.lag(world.spells(world.scale(0.3, 3), 0.25), world.scale(0.4, 2.5)) * world.scale(
                2, 90
            )
            damp = (
                world.between(38, 60)
                + vapour * world.between(0.3, 1)
                + steam
                + world.daily() * world.scale(0.3, 4)
            )
            world.add(
                "humidity",
                np.clip(_read(world, damp + world.drift(world.scale(0.5, 3), 15), 0.3), 5, 100),
                PERCENT,
            )
        if world.chance(0.15):
            breath = world.spells(world.scale(0.5, 3), 2) + world.timetable(7) * world.chance(0.5)
            world.add(
                "co2",
                _read(world, 420 + world.lag(breath, world.scale(0.7, 3)) * world.scale(150, 900), 8),
                PPM,
            )


def heat_store(world: World) -> None:
    """A tank that the sun or a burner heats by tens of degrees, and that taps and losses cool."""
    bright = np.maximum(world.sun * np.exp(world.drift(0.6, 30)) - world.between(0.1, 0.45), 0)
    heat = bright / max(bright.max(), 1e-9) if world.chance(0.6) else world.timetable(2) * 0.5
    stored, drawn = (
        world.lag(heat, world.scale(8, 50)),
        world.lag(world.spells(world.scale(1, 5), 0.2), world.scale(2, 10)),
    )
    stored = stored / max(stored.std(), 1e-9) * world.scale(3, 12)
    for _ in range(world.rng.integers(1, 3)):
        warmth = (
            world.between(20, 45)
            + stored
            + world.lag(heat, 2) * world.scale(1, 25)
            - drawn * world.scale(10, 80)
        )
        world.add("tank", _read(world, warmth, 0.15), _if_hot(world))
    if world.chance(0.6):
        world.add(
            "source", _read(world, world.outdoor + world.lag(heat, 0.5) * world.scale(40, 130), 0.3), HOT
        )


def radiators(world: World) -> None:
    """Near the room's temperature, and far above it while the valve is open."""
    for _ in range(world.rng.integers(1, 4)):
        opened = np.maximum(
            world.timetable(world.scale(1, 5)) * world.chance(0.6), world.spells(world.scale(0.04, 2), 1.5)
        )
        warmth = world.lag(opened * np.exp(world.drift(0.4, 40)), world.scale(0.3, 1)) * world.scale(4, 25)
        world.add("radiator", _read(world, 19 + warmth + world.drift(0.8, 30), 0.1), _if_hot(world))


def gauge(world: World) -> None:
    """Any level, pressure or voltage: from white noise to a slow wander."""
    for _ in range(world.rng.integers(1, 4)):
        wander = world.drift(world.scale(0.1, 3), world.scale(0.5, 100), world.rng.choice([3, 5, 50]))
        values = wander * world.chance(0.8) + world.daily() * world.chance(0.6) * world.scale(0.1, 3)
        values += world.chance(0.3) * (world.outdoor - world.outdoor.mean()) * world.scale(0.03, 0.5)
        world.add(
            "gauge",
            _read(
                world, values + world.rng.choice([-1, 1, 1, 1]) * world.scale(8, 300), world.scale(0.05, 1.5)
            ),
        )


def spiky(world: World) -> None:
    """Dust, sound or a network's traffic: mostly low, with many short peaks and now and then a vast one."""
    for _ in range(world.rng.integers(1, 4)):
        level = world.drift(world.scale(0.3, 1.3), world.scale(0.05, 1.5))
        level += world.chance(0.5) * (world.drift(world.scale(0.05, 0.5), 20) + 0.3 * world.daily())
        world.add("spiky", np.exp(level) * world.scale(1, 300))


def constant(world: World) -> None:
    """It hardly ever moves, or only when someone sets it."""
    moves = world.rng.random(world.rows) < world.chance(0.4) * world.scale(0.2, 2) / (24 * ROWS_AN_HOUR)
    values = world.rng.integers(4, size=world.rows)[np.cumsum(moves)]
    world.add("setting", world.chance(0.7) * world.scale(1, 50) + values)


def cold_store(world: World) -> None:
    opened = world.spells(world.chance(0.7) * world.scale(0.5, 10), 0.08)
    defrost = world.cycles(world.scale(0.2, 0.6), world.scale(8, 60)) * world.chance(0.4)
    demand = np.exp(world.drift(world.scale(0.02, 0.2), 30) + np.minimum(world.lag(opened + defrost, 1), 0.7))
    running = world.cycles(world.scale(0.15, 0.9), world.scale(0.25, 1.5), demand) * (1 - defrost)
    warmth = world.lag(opened * world.scale(2, 25) + defrost * world.scale(3, 18), world.scale(0.2, 0.7))
    warmth += world.drift(world.scale(0.05, 0.5), 10) - world.lag(
        running, world.scale(0.2, 1.5)
    ) * world.scale(0.8, 7)
    if world.chance(0.85):
        _plug(world, "compressor", running + defrost * world.between(1.2, 3), world.scale(40, 200))
    if world.chance(0.7):
        warmth += world.rng.choice([-19, -19, 6]) + world.drift(world.chance(0.5) * world.scale(0.1, 0.5), 6)
        world.add("cold", _read(world, warmth, 0.1), CELSIUS * world.chance(0.7))


def machine(world: World) -> None:
    """A pump, burner or fan that cycles, perhaps with the weather, and perhaps a gauge that follows it."""
    demand = np.exp((world.outdoor.mean() - world.outdoor) * world.chance(0.4) * world.scale(0.01, 0.08))
    running = world.cycles(world.scale(0.08, 2.5), world.scale(0.2, 5), demand)
    _plug(world, "machine", running, world.scale(5, 3000))
    if world.chance(0.5):
        effect = np.where(
            world.outdoor > np.quantile(world.outdoor, world.between(0.3, 0.7)), world.rng.choice([-1, 1]), 1
        )
        moved = world.lag(running * effect, world.scale(0.02, 0.4)) * world.scale(4, 30)
        world.add("outlet", _read(world, 25 + moved, 0.3), CELSIUS * world.chance(0.5), follows=True)


def timed_job(world: World) -> None:
    days = world.rng.choice(7, world.rng.integers(1, 6), replace=False) if world.chance(0.4) else None
    running = np.max(
        [world.timetable(world.scale(0.5, 6), days) for _ in range(world.rng.integers(1, 3))], axis=0
    )
    _plug(
        world,
        "job",
        running * (1 + world.chance(0.3) * world.rng.uniform(-0.9, 0.9, world.rows)),
        world.scale(100, 7000),
    )
    if world.chance(0.5):
        size = world.rng.choice([CELSIUS, PERCENT])
        raised = world.lag(running, world.scale(1.5, 10)) * size * world.scale(2, 20) + world.drift(
            0.25 * size, 12
        )
        world.add("effect", _read(world, 45 + raised, 0.05 * size), size)


def appliances(world: World) -> None:
    """What people switch on when they please."""
    for _ in range(world.rng.integers(1, 4)):
        running = world.spells(world.scale(0.1, 6), world.scale(0.08, 2), world.scale(0.1, 0.6))
        phases = np.exp(world.drift(world.chance(0.5) * 0.8, 0.2))
        _plug(
            world,
            "appliance",
            (running if world.chance(0.3) else 1.0 * (running > 0)) * phases,
            world.scale(30, 2500),
        )


def circuits(world: World) -> None:
    """A few watts of things on standby, which come and go, and now and then something larger."""
    for _ in range(world.rng.integers(1, 5)):
        wobble = world.drift(world.scale(0.01, 0.1), 20) + world.noise(world.scale(0.005, 0.08))
        standby = world.scale(1, 80) * np.exp(wobble) * (1 + world.spells(0.1, 12, 1) * world.scale(0.05, 1))
        used = world.spells(world.scale(0.05, 2), world.scale(0.3, 4), 0.9) * world.scale(3, 300)
        world.add("circuit", standby + used, power=True)


def taps(world: World) -> None:
    flow = world.spells(world.scale(6, 50), 0.07, 0.6) + world.spells(world.scale(0.3, 2), 0.2) * 2
    flow += world.spells(world.chance(0.5) * 0.05, world.scale(1, 4)) * 2
    world.add("flow", flow * world.scale(0.1, 10))


def modulating(world: World) -> None:
    """Its output is a function of something else that is measured, and seldom a straight one."""
    driver = world.outdoor if world.chance(0.6) else 15 + world.drift(6, world.scale(0.2, 20))
    world.add("driver", _read(world, driver, 0.1), CELSIUS, context=SensorClass.OUTDOOR)
    off = (driver - np.quantile(driver, world.between(0.3, 0.7))) / driver.std()
    shapes = (abs(off), abs(off), -off, off**2, np.tanh(2 * off) + 1)
    output = np.maximum(shapes[world.rng.integers(len(shapes))] - world.between(0, 0.7), 0)
    output = (
        output * (1 + world.noise(world.scale(0.02, 0.12))) + world.scale(0.005, 0.3) + world.noise(0.003)
    )
    world.add("output", output * world.scale(10, 2000), follows=True, power=world.chance(0.6))


def solar(world: World) -> None:
    strings, total, sleeps = world.rng.integers(1, 4), np.zeros(world.rows), world.chance(0.25)
    for _ in range(strings):
        power = world.sun * world.scale(800, 5000) * (1 + world.noise(world.scale(0.005, 0.06)))
        total += power
        shown = np.where(sleeps & (world.sun < 0.005), np.nan, power)
        world.add("solar", shown, follows=bool(strings > 1), context=SensorClass.SOLAR)
    if world.chance(0.4):
        warmth = world.outdoor + world.lag(world.sun, world.scale(0.3, 1.5)) * world.scale(10, 80)
        world.add("panel", np.where(sleeps & (world.sun < 0.005), np.nan, _read(world, warmth, 0.2)), CELSIUS)
    if world.chance(0.5):
        _battery(world, total / total.max() - world.scale(0.04, 0.25) * (1 + world.spells(5, 0.3)))


def _battery(world: World, surplus: Floats) -> None:
    charge, hours, most = np.full(world.rows, 50.0), world.scale(0.8, 4), world.between(0.3, 0.8)
    for row, gain in enumerate((np.clip(surplus, -most, most) * 100 / (hours * ROWS_AN_HOUR)).tolist()):
        charge[row] = min(max(charge[row - 1] + gain, 8), 100)
    world.add("charge", charge.round())
    world.add("battery_power", np.diff(charge, prepend=50) * 500, power=True)


def building(world: World) -> None:
    """A meter with opening hours that vary, a weekend, some events, and a part that follows the weather."""
    day, hour, loose = (world.hours // 24).astype(int), world.hours % 24, world.scale(0.05, 1)
    opens, closes, level = (
        world.rng.normal(middle, spread * loose, world.days + 8)[day]
        for middle, spread in ((world.between(5, 9), 1), (world.between(15, 22), 2), (1, 0.15))
    )
    busy = ((hour > opens) & (hour < closes)) * np.where(world.weekend, world.between(0, 0.8), 1) * level
    busy += world.spells(loose / 2, 3) * world.between(0.1, 0.5)
    use = world.scale(0.2, 3) + world.lag(busy, world.scale(0.2, 2)) * (
        1 + world.drift(world.scale(0.02, 0.12), 20)
    )
    use += np.maximum(world.outdoor - 14, 0) * world.scale(0.002, 0.03) + world.drift(
        world.scale(0.01, 0.08), 2
    )
    use *= np.exp(world.drift(world.scale(0.02, 0.15), 200))
    world.add("meter", np.maximum(use, 0) * world.scale(300, 1e5), follows=True, power=True)


def switches(world: World) -> None:
    for _ in range(world.rng.integers(1, 8)):
        on = (
            world.spells(world.scale(0.1, 6), world.scale(0.2, 3), world.scale(0.05, 0.6), world.chance(0.7))
            > 0
        )
        world.add("switch", on, nominal=True)
    for _ in range(world.rng.integers(3)):
        there = world.spells(world.scale(1, 30), world.scale(0.08, 1)) > 0
        moving = there & (world.rng.random(world.rows) < world.between(0.5, 1))
        world.add("motion", moving, nominal=True, context=SensorClass.MOTION)


def modes(world: World) -> None:
    """A device with a few states, and perhaps a speed for each."""
    count = world.rng.integers(1, 5)
    moves = world.rng.random(world.rows) < 1 / (world.scale(1, 40) * ROWS_AN_HOUR)
    mode = world.rng.integers(count, size=world.rows)[np.cumsum(moves)]
    world.add("mode", mode, nominal=True)
    if count > 1 and world.chance(0.5):
        world.add(
            "speed", world.rng.uniform(0, 100, count)[mode] + world.noise(world.scale(0.3, 3)), follows=True
        )


def mains(world: World) -> None:
    others = world.spells(world.scale(2, 12), 0.2) * world.scale(500, 2500) + world.lag(
        world.active, 1
    ) * world.scale(10, 300)
    base = world.scale(60, 300) * (1 + world.noise(0.08))
    world.add("mains", world.power * world.chance(0.6) + others + base, power=True)


# Each with the share of homes that have it. The mains come last, as they add up the others.
DEVICES: dict[Callable[[World], None], float] = {
    weather: 0.5, rooms: 0.6, heat_store: 0.25, radiators: 0.25, gauge: 0.35,
    spiky: 0.15, constant: 0.12, cold_store: 0.45, machine: 0.45, timed_job: 0.35,
    appliances: 0.35, circuits: 0.3, taps: 0.3, modulating: 0.25, solar: 0.25,
    building: 0.15, switches: 0.3, modes: 0.2, mains: 0.5,
}  # fmt: skip
