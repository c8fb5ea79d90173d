"""From values to pixels, with round numbers and dates for ticks."""

import math
from typing import NamedTuple

from pipeline.events import moment
from pipeline.records import DAY, HOUR, MINUTE, SECOND

_TIME_STEPS = (
    *(count * unit for unit in (SECOND, MINUTE) for count in (1, 2, 5, 15, 30)),
    *(count * HOUR for count in (1, 2, 3, 6, 12)),
    *(count * DAY for count in (1, 2, 4, 7, 14, 28, 56, 91, 182, 365)),
)


class Tick(NamedTuple):
    pixel: float
    label: str


class Axis(NamedTuple):
    low: float
    high: float
    low_pixel: float
    high_pixel: float

    def pixel(self, value: float) -> float:
        """Where `value` goes. One beyond the axis goes to its end."""
        # Halves, because the difference of two finite numbers can overflow.
        span = self.high / 2 - self.low / 2
        share = min(1.0, max(0.0, (value / 2 - self.low / 2) / span)) if span else 0.5
        return round(self.low_pixel + share * (self.high_pixel - self.low_pixel), 1)

    def number_ticks(self, most: int, finest: float = 0.001) -> list[Tick]:
        """
        >>> [tick.label for tick in Axis(-47, 3, 0, 100).number_ticks(4)]
        ['-40', '-20', '0']
        """
        step = _round_step(max(self.high / most - self.low / most, finest))
        return [Tick(self.pixel(value), f"{value:,.10g}") for value in self._multiples(step)]

    def time_ticks(self, most: int) -> list[Tick]:
        wanted = (self.high - self.low) / most
        step = next(
            (step for step in _TIME_STEPS if step >= wanted), 365 * DAY * _round_step(wanted / 365 / DAY + 1)
        )
        if step >= DAY:
            pattern = "%d %b %Y" if step >= 28 * DAY else "%d %b"
        else:
            pattern = "%d %b %H:%M" if step >= MINUTE else "%H:%M:%S"
        return [Tick(self.pixel(time), moment(int(time)).strftime(pattern)) for time in self._multiples(step)]

    def _multiples(self, step: float) -> list[float]:
        return [count * step for count in range(math.ceil(self.low / step), math.floor(self.high / step) + 1)]


def _round_step(least: float) -> float:
    power = 10.0 ** math.floor(math.log10(least))
    return next(power * factor for factor in (1, 2, 5, 10) if power * factor >= least)
