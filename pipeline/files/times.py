"""A table's times: their column, their zone, and the right side of a change of the clocks."""

import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from email.utils import parsedate_tz
from itertools import pairwise
from typing import Literal, NamedTuple
from zoneinfo import ZoneInfo

import numpy as np

from pipeline.decode.message import quoted
from pipeline.decode.times import (
    CERTAIN_TIME_NAMES,
    EARLIEST,
    LATEST,
    MILLISECOND,
    from_epoch,
    plain_name,
    since_epoch,
    time_name_rank,
)
from pipeline.files.cells import read_cell, tidy
from pipeline.files.dates import MIDNIGHT, TIME_OF_DAY, read_count, read_date, read_serial
from pipeline.files.time_of_day import Columns, TimeOfDay, in_numbers, of_clock, whole
from pipeline.files.units import about_column
from pipeline.records import DAY, MINUTE, SECOND, UnreadableError
from pipeline.settings import Settings

# Weaker than the names that messages use.
_TIMELIKE_NAME = re.compile(
    r"time|date|zeit|datum|fecha|hora|heure|tijd|epoch|unix|start|^data$|^dato$|^tid$|^when$|^$"
)
_END = re.compile(r"(?<![a-z])(?:end|stop|(?:to|bis|tot|til+|fin|fine|hasta|slutt?)(?![a-z]))", re.IGNORECASE)
_OFFSET = re.compile(
    r"(?:(?<![a-z])(?:utc|gmt)(?![a-z])|\((?=[+-][0-9]{2}:))(?: ?([+−-]) ?([01]?[0-9])(?::?([0-5][0-9]))?)?",
    re.I,
)
_ZONE = re.compile(r"[A-Z][a-z]+(?:/[A-Z][A-Za-z_-]+)+|(?<![A-Za-z])[A-Z]{1,3}(?:[SDE]T|[SE]Z)(?![A-Za-z])")
_ABBREVIATION = re.compile(r"(?:A[ECWK]|[HBIJKM]|NZ|SA)[SD]T")
_EUROPEAN = {"CEST": "CET", "MEZ": "CET", "MESZ": "CET", "EEST": "EET", "WEST": "WET"}
# A time's shape has 0 for every digit.
_TO_SHAPE = str.maketrans("123456789", "0" * 9)
_STANDARD_ISO = re.compile(r"0000-00-00[T ][0:.+Z-]+")
_TO_THE_MINUTE = re.compile(r".{13}:00(?::00(?:\.0{1,9})?)?Z?")
_DATE_PARTS = (
    {"year", "yr", "yyyy", "jahr", "année", "annee", "jaar", "año", "ano", "anno", "år", "vuosi", "rok"},
    {"month", "mo", "mon", "mm", "monat", "mois", "maand", "mes", "mês", "mese", "månad", "måned", "kuukausi"}
    | {"miesiąc", "měsíc"},
    {"day", "dy", "dd", "dayofmonth", "tag", "jour", "dag", "día", "dia", "giorno", "päivä", "dzień", "den"},
)
_DAY_IN_DIGITS = re.compile(r"20[0-4][0-9](0[1-9]|1[0-2])[0-3][0-9]")
_HOUR_IN_DIGITS = re.compile(rf"{_DAY_IN_DIGITS.pattern}([01][0-9]|2[0-4])")
# The years 2005 to 2049.
_RECENT = (1_104_537_600_000, 2_524_608_000_000)
_REMEMBERED_KEYS = 100_000
# Just enough to carry an hourly row into the second pass through the hour that daylight saving repeats.
_LONGEST_STEP = 31 * MINUTE


class TimeColumn(NamedTuple):
    place: int
    spelling: Literal["date", "count", "serial", "yyyymmddhh"]
    # Where the first column has only the date. It may be the same column, if each day has a row of its own.
    clock: TimeOfDay | None = None
    # Whether only each day's first row has the date, as merged cells do.
    dated_once: bool = False
    # The columns of the month and the day, where the first has only the year.
    month_and_day: tuple[int, ...] = ()

    @property
    def places(self) -> list[int]:
        clock = self.clock.places if self.clock else ()
        return list(dict.fromkeys((self.place, *self.month_and_day, *clock)))


def find_time(
    names: dict[int, str], sample: list[Sequence[str]], chosen: int | None, columns: Columns
) -> TimeColumn | None:
    """The likeliest of these columns that holds times. One that never changes is the time of an export."""

    def doubt(place: int) -> tuple[int, ...]:
        name, rank = names[place], time_name_rank(names[place])
        unnamed = rank is None and not _TIMELIKE_NAME.search(plain_name(name))
        constant = rank is None and len(set(sample[place])) == 1 and ":" in sample[place][0]
        return constant, unnamed, not _OFFSET.search(name), bool(_END.search(name)), rank is None, rank or 0

    candidates = sorted(names, key=doubt)
    clocks = [j for j in (chosen, *candidates) if j is not None and holds_times_of_day(sample[j])]

    def time_of_day(*day: int) -> TimeOfDay | None:
        days = ["-".join(cells) for cells in zip(*(sample[j] for j in day), strict=True)]
        # In a table of days, an unnamed one may be the sunrise.
        for j in clocks:
            if j == chosen or not doubt(j)[1] or len(set(days)) < len(days):
                return of_clock(j, sample[j], days)
        return in_numbers(names, sample, day, columns)

    for place in candidates if chosen is None or chosen in clocks else [chosen]:
        cells, plain = sample[place], plain_name(names[place])
        certain = plain in CERTAIN_TIME_NAMES or place == chosen
        if (
            place in clocks
            and (first := tidy(cells[0]))
            and ":" not in first
            and holds_times("date", [first])
        ):
            return TimeColumn(place, "date", TimeOfDay((place,)), dated_once=True)
        if (certain or _TIMELIKE_NAME.search(plain)) and _are_hours_in_digits(cells):
            return TimeColumn(place, "yyyymmddhh")
        # Under a name that leaves no doubt, one date outweighs a start with the clock unset.
        if holds_times(names[place], cells) or (certain and any(read_date(cell, UTC) for cell in cells)):
            has_clock = _mostly(cells, lambda cell: ":" in MIDNIGHT.sub("", cell))
            clock = None if has_clock else time_of_day(place)
            return TimeColumn(place, "date", clock, 2 * sum(map(bool, cells)) < len(cells))
        # Whole numbers of this size under another name are more likely seconds than days.
        if "date" in plain or (certain and any("." in cell or "," in cell for cell in cells)):
            days = [time for cell in cells if (time := read_serial(cell, UTC))]
            if 2 * len(days) >= len(cells) > 0 and max(days) - min(days) < 366 * DAY:
                clock = None if any(time % DAY for time in days) else time_of_day(place)
                return TimeColumn(place, "serial", clock)
        if (time_name_rank(names[place]) is not None or place == chosen) and not any(map(tidy, cells)):
            return TimeColumn(place, "date")
    if (parts := _date_parts(names, sample)) and (chosen is None or chosen in (*parts, *clocks)):
        return TimeColumn(parts[0], "date", time_of_day(*parts), month_and_day=parts[1:])
    if chosen is not None and not _mostly(sample[chosen], lambda cell: read_count(cell) is not None):
        raise UnreadableError(not_a_time(names[chosen], next(filter(tidy, sample[chosen]), "")))
    if chosen is None:
        chosen = next((j for j in candidates if counts_since_1970(names[j], sample[j])), None)
    return None if chosen is None else TimeColumn(chosen, "count")


def _date_parts(names: dict[int, str], sample: list[Sequence[str]]) -> tuple[int, ...]:
    """The columns of the year, the month and the day, if there are all three and they make dates."""
    found = (next((j for j in names if plain_name(names[j]) in words), None) for words in _DATE_PARTS)
    if len(parts := tuple(j for j in found if j is not None)) < len(_DATE_PARTS):
        return ()
    days = ["-".join(map(whole, cells)) for cells in zip(*(sample[j] for j in parts), strict=True)]
    return parts if _mostly(days, lambda day: day[:4].isdigit() and read_date(day, UTC)) else ()


def _are_hours_in_digits(cells: Sequence[str]) -> bool:
    """Like 2026030207. One cell alone could be seconds since 1970, but those do not end in 00 to 24."""
    hours = {cell.strip() for cell in cells} - {""}
    return len(hours) > 2 and all(map(_HOUR_IN_DIGITS.fullmatch, hours))


def counts_since_1970(name: str, cells: Sequence[str]) -> bool:
    """Whether numbers are recent times, whatever their name: they go one way, mostly by the same step."""
    numbers = [read_cell(cell, None) for cell in cells[:100] if cell.strip()]
    times = [from_epoch(number) for number in numbers if isinstance(number, float) and 0 < number < 1e19]
    if len(times) < max(2, 0.9 * len(numbers)) or not _RECENT[0] < min(times) < max(times) < _RECENT[1]:
        return False
    way = 1 if times[-1] > times[0] else -1
    steps = sorted(way * (b - a) for a, b in pairwise(times) if a != b)
    if steps[len(steps) // 10] < 0:
        return False
    # A meter's total could be as large, but it has a unit, or rises unevenly.
    steady = 2 * sum(abs(step / steps[len(steps) // 2] - 1) < 0.1 for step in steps) > len(steps)
    return steady and steps[len(steps) // 2] <= 32 * DAY and not about_column(name, None)


def holds_times(name: str, cells: Sequence[str]) -> bool:
    """Dates are times under any name, where a number needs a name that says so."""
    counts = time_name_rank(name) is not None or re.search("epoch|unix|timestamp", plain_name(name))
    # Three short numbers alone may be a version.
    timelike = _TIMELIKE_NAME.search(plain_name(name))
    written = re.compile(r"[0-9]" if timelike else r"[0-9]{4}|:").search

    def is_time(cell: str) -> object:
        could_be = counts or (written(cell) and not isinstance(read_cell(cell, None), float))
        could_be = could_be or (timelike and _DAY_IN_DIGITS.fullmatch(cell))
        return could_be and read_date(re.sub(r" [A-Z]{3,4}$", "", cell), UTC) is not None

    return _mostly(cells, is_time)


def holds_times_of_day(cells: Sequence[str]) -> bool:
    return _mostly(cells, TIME_OF_DAY.fullmatch)


def _mostly(cells: Sequence[str], test: Callable[[str], object]) -> bool:
    """Of some cells from all over the sample."""
    filled = [cell for cell in map(tidy, cells[:: len(cells) // 30 + 1]) if read_cell(cell, None) is not None]
    return 2 * sum(bool(test(cell)) for cell in filled) >= len(filled) > 0


def _at_time_of_day(day: str, clock: str) -> str:
    start, midnight = clock.partition("-")[0].strip(), MIDNIGHT.search(day)
    return f"{day[: midnight.start()]} {start}{midnight[1] or ''}" if midnight else f"{day} {start}"


def _day_of_serial(text: str) -> str:
    time = read_serial(text, UTC)
    return text if time is None else datetime.fromtimestamp(time / SECOND, UTC).date().isoformat()


def not_a_time(name: str, cell: str) -> str:
    if not tidy(cell):
        return f"the time in column {quoted(name)} is missing"
    return (
        f"column {quoted(name)} holds {quoted(cell)}, which is not a time: "
        "write it like 2026-03-02T07:15:00Z, or as seconds since 1970"
    )


def zone_in(name: str, settings: Settings) -> tzinfo | None:
    """The zone that a column's name states. Raises UnreadableError for an abbreviation that many share.

    >>> str(zone_in("Date Time, GMT-05:00", Settings())), str(zone_in("Time (Asia/Tokyo)", Settings()))
    ('UTC-05:00', 'Asia/Tokyo')
    """
    if found := _OFFSET.search(name):
        if not found[1] and re.match(r" ?0?[1-9]", name[found.end() :]):
            if "timezone" in settings.model_fields_set:
                return None
            raise UnreadableError(f"column {quoted(name)} has an offset with no sign: give --timezone")
        offset = timedelta(hours=int(found[2] or 0), minutes=int(found[3] or 0))
        return timezone(offset if found[1] == "+" else -offset)
    own = {ZoneInfo(settings.timezone).tzname(datetime(2026, month, 1)) for month in (1, 7)}
    for word in _ZONE.findall(name):
        if word in own:
            return None
        # E-mail's dates know the North American ones.
        if seconds := (parsedate_tz(f"1 Jan 2026 00:00 {word}") or (0,))[-1]:
            return timezone(timedelta(seconds=seconds))
        with suppress(KeyError, OSError):
            return ZoneInfo(_EUROPEAN.get(word, word))
        if _ABBREVIATION.fullmatch(word) and "timezone" not in settings.model_fields_set:
            raise UnreadableError(f"column {quoted(name)} is in {word}: name that zone with --timezone")
    return None


def _shapes(lines: str) -> set[str]:
    """Times have few shapes, and mostly one, so it is quicker to check those than every time."""
    shapes = lines.translate(_TO_SHAPE)
    first = shapes[: shapes.index("\n") + 1]
    return set((first if shapes == first * (len(shapes) // len(first)) else shapes)[:-1].split("\n"))


class TimeReader:
    """One pass over a table's rows."""

    def __init__(
        self, column: TimeColumn, zone: tzinfo | None, order: str | None, wide: bool, settings: Settings
    ) -> None:
        self._column, self._order, self._settings = column, order, settings
        self._zone = zone or (UTC if settings.timezone == "UTC" and not settings.keys else None)
        self._day = ""
        # In a long table, many rows share a time.
        self._longest_step = _LONGEST_STEP if wide else 0
        # Each key's zone, its last time, and about where its next row should be.
        self._clocks: dict[str, tuple[tzinfo, int | None, int | None]] = {}

    def written(self, rows: Sequence[Sequence[str]]) -> list[str]:
        """Each row's time as text."""
        place, spelling, clock, dated_once, month_and_day = self._column
        days = [cells[place] for cells in rows]
        if month_and_day:
            days = ["-".join(whole(cells[j]) for j in (place, *month_and_day)) for cells in rows]
        if spelling == "yyyymmddhh":
            return [f"{day[:4]}-{day[4:6]}-{day[6:8]} {day[8:]}:00" for day in map(str.strip, days)]
        if clock is None:
            return days
        days = list(map(self._carried if dated_once else str.strip, days))
        times = [
            "" if cells[clock.places[0]].strip() == day else clock.written(cells, day)
            for cells, day in zip(rows, days, strict=True)
        ]
        if spelling == "serial":
            days = list(map(_day_of_serial, days))
        return [_at_time_of_day(day, time) if time else "" for day, time in zip(days, times, strict=True)]

    def _carried(self, cell: str) -> str:
        if (cell := cell.strip()) and not TIME_OF_DAY.fullmatch(cell):
            self._day = cell
        return self._day

    def read(self, texts: list[str], keys: list[str]) -> Sequence[int | None]:
        """None for a cell that holds no time."""
        times = self.read_standard(texts)
        return list(map(self._read_one, texts, keys)) if times is None else times

    def read_standard(self, texts: Sequence[str]) -> list[int] | None:
        """Most tables' times convert at once. None unless all are ISO 8601, in a zone with one offset."""
        text = "\n".join(texts) + "\n"
        shapes = _shapes(text)
        if not (isinstance(self._zone, timezone) and all(map(_STANDARD_ISO.fullmatch, shapes))):
            return None
        in_utc = {shape.endswith("Z") for shape in shapes}
        try:
            if len(in_utc) > 1 or any("+" in shape or shape.count("-") > 2 for shape in shapes):
                times = np.array([since_epoch(moment) for moment in map(datetime.fromisoformat, texts)])
            elif all(map(_TO_THE_MINUTE.fullmatch, shapes)):
                times = np.array(text[:-1].replace("Z", "").split("\n"), "datetime64[ms]").view(np.int64)
                times -= 0 if True in in_utc else self._zone.utcoffset(None) // MILLISECOND
            else:
                return None
        except (ValueError, TypeError):
            return None
        usable = len(times) == len(texts) and times.min() >= EARLIEST and times.max() < LATEST
        return times.tolist() if usable else None

    def _read_one(self, text: str, key: str) -> int | None:
        if key not in self._clocks:
            if len(self._clocks) >= _REMEMBERED_KEYS:
                self._clocks.clear()
            self._clocks[key] = self._zone or ZoneInfo(self._settings.for_key(key).timezone), None, None
        zone, last, expected = self._clocks[key]
        if self._column.spelling in ("date", "yyyymmddhh") or self._column.clock:
            time = read_date(text, zone, self._order, expected)
        elif self._column.spelling == "serial":
            time = read_serial(text, zone, expected)
        else:
            time = read_count(text)
        if time is not None:
            step = 0 if last is None else max(-self._longest_step, min(time - last, self._longest_step))
            self._clocks[key] = zone, time, time + step
        return time
