"""The geometry of the charts. The template draws it."""

from collections.abc import Iterable
from datetime import datetime
from itertools import pairwise
from statistics import median
from typing import NamedTuple

from pipeline.events import AnomalyEvent, Cause
from pipeline.records import SECOND
from pipeline.report.axes import Axis, Tick
from pipeline.report.bounded import Bucket
from pipeline.report.findings import Incident, Stream

LEFT, RIGHT, TOP = 52, 1000, 14
# A ratio above this is drawn at the top, so that the threshold at 1 stays readable.
_HIGHEST_RATIO = 4.0


class Frame(NamedTuple):
    bottom: int
    across: list[Tick]
    up: list[Tick]


class Span(NamedTuple):
    left: float
    width: float
    incident: Incident


class DensityChart(NamedTuple):
    frame: Frame
    band: str
    line: str
    spans: list[Span]
    # The lowest log-density, if it lies below the axis.
    clipped: float | None


class ShiftChart(NamedTuple):
    frame: Frame
    quiet: str
    shifted: str
    threshold: float


class RangeChart(NamedTuple):
    low: float
    high: float
    value: float


def density_chart(stream: Stream) -> DensityChart:
    buckets = stream.density.buckets
    timeline = _timeline(stream)
    across = timeline or Axis(0, stream.instances, LEFT, RIGHT)
    places = _steadied([_time(bucket.end) if timeline else bucket.number for bucket in buckets])
    up = _density_axis(buckets)
    band = line = ""
    for run in _runs(places):
        points = [(across.pixel(places[index]), buckets[index]) for index in run]
        outline = [(x, bucket.high) for x, bucket in points] + [(x, bucket.low) for x, bucket in points[::-1]]
        band += _path(outline, up) + "z"
        line += _path(((x, bucket.total / bucket.count) for x, bucket in points), up) + "h0"

    def pixel(event: AnomalyEvent) -> float:
        return across.pixel(_time(event.time) if timeline else event.seq)

    spans = []
    for incident in stream.incidents.ranked():
        left = pixel(incident.opened)
        right = pixel(incident.resolved) if incident.resolved else RIGHT
        spans.append(Span(left, max(2.0, round(right - left, 1)), incident))
    ticks = across.time_ticks(8) if timeline else across.number_ticks(8, finest=1)
    lowest = min(bucket.low for bucket in buckets)
    frame = Frame(int(up.low_pixel), ticks, up.number_ticks(5))
    return DensityChart(frame, band, line, spans, lowest if lowest < up.low else None)


def shift_chart(stream: Stream) -> ShiftChart:
    buckets = stream.ratios.buckets
    timeline = _timeline(stream) if all(bucket.start and bucket.end for bucket in buckets) else None
    across = timeline or Axis(0, buckets[-1].number + buckets[-1].count, LEFT, RIGHT)
    up = Axis(0, min(_HIGHEST_RATIO, max(1.3, *(bucket.high for bucket in buckets))), 90, TOP)
    bars = {False: "", True: ""}
    for bucket in buckets:
        left = across.pixel(_time(bucket.start) if timeline else bucket.number)
        right = across.pixel(_time(bucket.end) if timeline else bucket.number + bucket.count)
        top = min(up.pixel(bucket.high), up.low_pixel - 1)
        bars[bucket.high > 1] += (
            f"M{left:g} {up.low_pixel}V{top:g}h{max(1, 0.88 * (right - left)):.1f}V{up.low_pixel}"
        )
    ticks = across.time_ticks(8) if timeline else across.number_ticks(8, finest=1)
    frame = Frame(int(up.low_pixel), ticks, up.number_ticks(4, finest=1))
    return ShiftChart(frame, bars[False], bars[True], up.pixel(1))


def range_chart(cause: Cause) -> RangeChart | None:
    """A number beside its usual range, if it has one."""
    if not isinstance(cause.value, float) or cause.low is None or cause.high is None:
        return None
    axis = Axis(min(cause.low, cause.value), max(cause.high, cause.value), 6, 134)
    return RangeChart(axis.pixel(cause.low), axis.pixel(cause.high), axis.pixel(cause.value))


def _time(time: datetime | None) -> float:
    return time.timestamp() * SECOND if time else 0.0


def _timeline(stream: Stream) -> Axis | None:
    """The time axis that a stream's charts share, so that they line up."""
    buckets = stream.density.buckets
    if not buckets or not all(bucket.end for bucket in buckets):
        return None
    times = _steadied([_time(bucket.end) for bucket in buckets])
    return Axis(min(times), max(times), LEFT, RIGHT) if min(times) < max(times) else None


def _steadied(places: list[float]) -> list[float]:
    """Moves a lone wrong time next to its neighbours, so that it cannot stretch the axis.

    >>> _steadied([1, 2, 999, 4, 5])
    [1, 2, 4, 5, 5]
    """
    padded = [places[0], *places, places[-1]]
    return [sorted(padded[index : index + 3])[1] for index in range(len(places))]


def _runs(places: list[float]) -> list[range]:
    """The stretches between long gaps."""
    steps = [later - earlier for earlier, later in pairwise(places)]
    longest = max(10 * median(steps), (max(places) - min(places)) / 100) if steps else 0
    breaks = [index + 1 for index, step in enumerate(steps) if step > longest]
    return [range(start, end) for start, end in pairwise([0, *breaks, len(places)])]


def _density_axis(buckets: list[Bucket]) -> Axis:
    """A fault can lie thousands below the rest, which would flatten everything else."""
    lows = sorted(bucket.low for bucket in buckets)
    high, usual = max(bucket.high for bucket in buckets), lows[len(lows) // 4]
    return Axis(max(lows[0], usual - 2 * max(high - usual, 1)), high, 160, TOP)


def _path(points: Iterable[tuple[float, float]], up: Axis) -> str:
    return "M" + " ".join(f"{x:g},{up.pixel(value):.0f}" for x, value in points)
