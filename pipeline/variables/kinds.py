"""Turns counters, angles and text into numbers that a density can model."""

from math import isfinite, nan

from msgspec import Struct

from pipeline.limits import LABEL_BYTES, LABELS_PER_VARIABLE
from pipeline.records import HOUR, MINUTE

OTHER = "(other)"
_ANGLES_TO_SETTLE = 1024
_ALIKE = 10
_SHORTEST_STOP = 10 * MINUTE


def code_of(label: str, labels: list[str]) -> float:
    """The label's place in `labels`, to which a new one is added while there is room."""
    if label not in labels:
        full = len(labels) - (OTHER in labels) >= LABELS_PER_VARIABLE
        if full or len(label.encode(errors="replace")) > LABEL_BYTES:
            label = OTHER
        if label not in labels:
            labels.append(label)
    return float(labels.index(label))


class Meter(Struct, gc=False, tag="meter"):
    """A counter's increase per hour."""

    total: float
    time: int
    rate: float = nan
    # The time over which `rate` was measured.
    interval: int = 0
    # The total before it last fell, in case the fall was a glitch.
    peak: float | None = None
    # A counter that is sent only on change says nothing when it stops.
    repeats: bool = False

    def read(self, total: float, time: int, shortest_interval: int) -> float:
        interval = time - self.time
        if interval < 0:
            return nan
        if total < self.total:
            # Whether reset or rolled back, what was used meanwhile is unknown: the last rate stands.
            # But a total that falls twice running, by like amounts, is a net meter going backwards.
            fall, fall_before = self.total - total, 0 if self.peak is None else self.peak - self.total
            if interval and fall_before / _ALIKE < fall < fall_before * _ALIKE:
                self.interval, rate = interval, -fall * HOUR / interval
                self.rate = rate if isfinite(rate) else nan
            self.peak, self.total, self.time = self.total, total, time
        elif interval >= shortest_interval:
            start = self.peak if self.peak is not None and total >= self.peak else self.total
            if total != self.total:
                self.peak = None
            count_up(self, start, total, time)
        return self.rate


def stopped_after(meter: Meter) -> int:
    """How long the next reading may take, if the counter is still running."""
    return max(3 * meter.interval, _SHORTEST_STOP)


def count_up(meter: Meter, start: float, total: float, time: int) -> None:
    """Takes a total that has risen from `start`, or has stood still."""
    interval = time - meter.time
    rate = (total - start) * HOUR / interval
    # A total that is sent again after a pause, as on a restart, shows no habit of repeating.
    meter.repeats = interval <= stopped_after(meter) and (meter.repeats or total == meter.total)
    meter.total, meter.time, meter.interval = total, time, interval
    meter.rate = rate if isfinite(rate) else nan


class Compass(Struct, gc=False, tag="compass"):
    """Cuts the circle opposite the prevailing direction, where the fewest angles fall.

    >>> compass = Compass(2.0)
    >>> compass.read(2.0), compass.read(359.0)
    (2.0, -1.0)
    """

    centre: float
    angles: int = 0

    def read(self, degrees: float) -> float:
        degrees %= 360
        degrees -= 360 * round((degrees - self.centre) / 360)
        if self.angles < _ANGLES_TO_SETTLE:
            self.angles += 1
            self.centre += (degrees - self.centre) / self.angles
        return degrees
