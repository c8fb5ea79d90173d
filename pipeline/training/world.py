"""The weather and the people around a simulated home, and the signals that its devices are made of."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.signal import lfilter

from pipeline.records import Floats, Role, SensorClass, Variable

ROWS_AN_HOUR = 12


@dataclass
class Column:
    variable: Variable
    values: Floats
    follows: bool


@dataclass
class World:
    """Time is in hours, with a row every five minutes."""

    rng: np.random.Generator
    days: int
    columns: list[Column] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.rows = self.days * 24 * ROWS_AN_HOUR
        self.hours = np.arange(self.rows) / ROWS_AN_HOUR + self.rng.integers(168)
        self.weekend = self.hours // 24 % 7 >= 5
        hour, rises = self.hours % 24, self.between(5.5, 8) + self.weekend * self.between(0, 2)
        out = ~self.weekend & (abs(hour - 13) < self.between(0, 4.5))
        trips = self.spells(self.between(0, 0.06), 50, awake=False) > 0
        self.active = ((hour > rises) & (hour < self.between(22, 24)) & ~out & ~trips) + 0.01 * ~trips
        daylight = self.between(4.5, 8)
        height = np.cos(np.clip((hour - self.between(12, 13.5)) / daylight, -1, 1) * np.pi / 2)
        clouds = self.between(0.4, 0.9) + self.drift(0.25, 25) + self.drift(self.between(0.03, 0.2), 0.6)
        self.sun = (height * np.clip(clouds, 0.08, 1)).round(6)
        fronts = self.lag(self.spells(0.04, 70, awake=False) > 0, 4) * self.rng.normal(0, 9)
        season = self.between(0, 24) + self.rng.normal(0, 0.1) * self.hours / 24
        self.outdoor = season + self.lag(self.sun, 3) * self.between(5, 22) + fronts
        self.outdoor += self.lag(self.drift(self.between(2, 6), 50), 1)
        self.power = np.zeros(self.rows)

    def add(
        self,
        name: str,
        values: NDArray[Any],
        size: float = 0.0,
        *,
        nominal: bool = False,
        follows: bool = False,
        power: bool = False,
        context: SensorClass | None = None,
    ) -> None:
        role = Role.WATCHED if context is None else Role.CONTEXT
        variable = Variable(
            f"{name}_{len(self.columns)}",
            nominal,
            role=role,
            least_size=size,
            sensor_class=context or (SensorClass.POWER if power else SensorClass.OTHER),
        )
        self.columns.append(Column(variable, np.asarray(values, float), follows))

    def between(self, low: float, high: float) -> float:
        return float(self.rng.uniform(low, high))

    def scale(self, low: float, high: float) -> float:
        """Between the two, with each order of magnitude as likely as another."""
        return float(np.exp(self.rng.uniform(np.log(low), np.log(high))))

    def chance(self, share: float) -> bool:
        return bool(self.rng.random() < share)

    def noise(self, deviation: float) -> Floats:
        return self.rng.normal(0, deviation, self.rows)

    def lag(self, values: NDArray[Any], hours: float) -> Floats:
        keep = np.exp(-1 / (hours * ROWS_AN_HOUR))
        return lfilter([1 - keep], [1, -keep], np.asarray(values, float), zi=[keep * float(values[0])])[0]

    def drift(self, deviation: float, hours: float, tails: float = 50) -> Floats:
        keep = np.exp(-1 / (hours * ROWS_AN_HOUR))
        shocks = self.rng.standard_t(tails, self.rows) * deviation * np.sqrt(1 - keep**2)
        return lfilter([1], [1, -keep], shocks)

    def daily(self) -> Floats:
        return np.cos((self.hours - self.between(0, 24)) * np.pi / 12)

    def spells(self, per_day: float, hours: float, spread: float = 0.5, awake: bool = True) -> Floats:
        """Zero, but for spells that begin at random and each have a height near one."""
        odds, out = self.active / self.active.mean() if awake else 1.0, np.zeros(self.rows)
        for start in np.flatnonzero(self.rng.random(self.rows) < odds * per_day / (24 * ROWS_AN_HOUR)):
            length = max(1, round(hours * ROWS_AN_HOUR * self.rng.lognormal(0, spread)))
            out[start : start + length] = self.rng.lognormal(0, spread)
        return out

    def cycles(self, run: float, rest: float, demand: Floats | None = None) -> Floats:
        """One while a machine runs. More `demand` lengthens its runs and shortens its rests."""
        out, row, jitter = np.zeros(self.rows), 0, self.scale(0.04, 0.35)
        running = self.chance(0.5)
        while row < self.rows:
            push = 1.0 if demand is None else demand[row]
            hours = (run * push if running else rest / push) * self.rng.lognormal(0, jitter)
            length = max(1, round(hours * ROWS_AN_HOUR))
            out[row : row + length], row, running = running, row + length, not running
        return out

    def timetable(self, hours: float, days: NDArray[Any] | None = None) -> Floats:
        """One during a job that begins at about the same hour, on each of `days` of the week or on all."""
        at, slack, out = self.between(0, 24), self.scale(0.05, 1.5), np.zeros(self.rows)
        for day in range(int(self.hours[-1] // 24) + 1):
            if days is None or day % 7 in days:
                since = self.hours - (24 * day + at + self.rng.normal(0, slack))
                out[(since >= 0) & (since < hours * self.rng.lognormal(0, 0.12))] = 1
        return out
