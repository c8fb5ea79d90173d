"""A mild, changeable autumn, one step at a time."""

import math
from random import Random

from pipeline.records import DAY, HOUR, MINUTE

STEP = 10 * MINUTE


def saturation(temperature: float) -> float:
    """The most water vapour that air holds, in hPa (Magnus's formula).

    >>> round(saturation(20))
    23
    """
    return 6.112 * math.exp(17.62 * temperature / (243.12 + temperature))


def relative_humidity(vapour: float, temperature: float) -> float:
    return min(100.0, 100 * vapour / saturation(temperature))


def approach(value: float, target: float, hours: float) -> float:
    """`value` one step later, on its way to `target` with a time constant of `hours`."""
    return target + (value - target) * math.exp(-STEP / (hours * HOUR))


def hour_of_day(time: int) -> float:
    return time % DAY / HOUR


class Weather:
    """The air around all the homes."""

    def __init__(self, random: Random) -> None:
        self._random = random
        self._spell = 0.0
        self._shower = False
        self._wetness = 0.0
        self.temperature = 9.0
        self.vapour = 8.5
        self.sun = 0.0

    def step(self, time: int, rain: bool) -> None:
        """Moves on to `time`. Showers come and go by chance; `rain` insists on one."""
        random, hour = self._random, hour_of_day(time)
        self._shower = random.random() < (0.92 if self._shower else 0.006)
        self._wetness = (
            approach(self._wetness, 1, 0.3) if rain or self._shower else approach(self._wetness, 0, 1.5)
        )
        self._spell = approach(self._spell, 0, 12) + random.gauss(0, 0.16)
        daily = 3.5 * math.cos((hour - 15) * math.tau / 24)
        self.temperature = 9 + self._spell + daily * (1 - 0.5 * self._wetness)
        self.sun = max(0.0, math.cos((hour - 13) * math.tau / 24)) * (1 - self._wetness)
        dew_point = min(self.temperature, 4.5 + 0.7 * self._spell + 0.2 * daily)
        self.vapour = saturation(dew_point + 0.95 * self._wetness * (self.temperature - dew_point))
