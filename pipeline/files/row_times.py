"""Each row's time, in its stream's zone and on the right side of a change of the clocks."""

from collections.abc import Sequence
from dataclasses import dataclass
from zoneinfo import ZoneInfo

from pipeline.files.columns import TimeColumn, not_a_time
from pipeline.files.dates import MIDNIGHT, read_count, read_date, read_serial
from pipeline.records import MINUTE, UnreadableError
from pipeline.settings import Settings

_REMEMBERED_KEYS = 100_000
# Just enough to carry an hourly row into the second pass through the hour that daylight saving repeats.
_LONGEST_STEP = 31 * MINUTE


@dataclass(slots=True)
class _Clock:
    zone: ZoneInfo
    last: int | None = None
    # About where the next row should be.
    expected: int | None = None


class TimeReader:
    def __init__(self, column: TimeColumn, name: str, wide: bool, settings: Settings) -> None:
        self._column, self._name, self._settings = column, name, settings
        # In a long table, many rows share a time.
        self._longest_step = _LONGEST_STEP if wide else 0
        self._clocks: dict[str, _Clock] = {}

    def written(self, columns: list[tuple[str, ...]]) -> Sequence[str]:
        """Each row's time as text."""
        if self._column.clock is None:
            return columns[self._column.place]
        pairs = zip(columns[self._column.place], columns[self._column.clock], strict=True)
        return [
            f"{MIDNIGHT.sub('', day.strip())} {clock.strip()}" if clock.strip() else ""
            for day, clock in pairs
        ]

    def read(self, text: str, key: str, order: str | None) -> int:
        """Raises UnreadableError."""
        clock = self._clocks.get(key) or self._new_clock(key)
        if self._column.spelling == "date":
            time = read_date(text, clock.zone, order, clock.expected)
        elif self._column.spelling == "serial":
            time = read_serial(text, clock.zone, clock.expected)
        else:
            time = read_count(text)
        if time is None:
            raise UnreadableError(not_a_time(self._name, text))
        if clock.zone.key != "UTC":
            step = 0 if clock.last is None else time - clock.last
            clock.last, clock.expected = time, time + max(-self._longest_step, min(step, self._longest_step))
        return time

    def _new_clock(self, key: str) -> _Clock:
        if len(self._clocks) >= _REMEMBERED_KEYS:
            self._clocks.clear()
        self._clocks[key] = _Clock(ZoneInfo(self._settings.for_key(key).timezone))
        return self._clocks[key]
