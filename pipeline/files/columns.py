"""What each column of a table is for: the key, the time, a variable, or nothing."""

import difflib
import re
from collections.abc import Callable, Sequence
from datetime import UTC, tzinfo
from functools import partial
from typing import Literal, NamedTuple
from zoneinfo import ZoneInfo

from pipeline.decode.message import quoted
from pipeline.decode.times import CERTAIN_TIME_NAMES, plain_name, time_name_rank
from pipeline.files.cells import read_cell, tidy
from pipeline.files.dates import MIDNIGHT, TIME_OF_DAY, read_count, read_date, read_serial
from pipeline.files.units import without_unit
from pipeline.records import DAY, UnreadableError
from pipeline.settings import Settings

_LISTED_NAMES = 20
# Weaker than the names that messages use, so the cells must be written as dates.
_TIMELIKE_NAME = re.compile(
    r"time|date|zeit|datum|fecha|hora|heure|tijd|^data$|^dato$|^tid$|^when$|^start$|^$"
)
_ROW_NUMBERS_NAME = re.compile(r"Unnamed: [0-9]+")
_HISTORY_TIMES = ("lastupdated", "lastchanged")

Warn = Callable[[str, str], None]


class TimeColumn(NamedTuple):
    place: int
    spelling: Literal["date", "count", "serial"]
    # The column with the time of day, where the first has only the date.
    clock: int | None = None


class Roles(NamedTuple):
    """Columns by their place in a row."""

    kind: Literal["wide", "long", "history"]
    names: list[str]
    key: int | None
    time: TimeColumn | None
    # In a long table or a history download, those that name the variable.
    naming: list[int]
    # A wide table's variables; a long one's value; a download's state, then its attributes.
    values: list[int]


def find_roles(header: list[str], sample: list[Sequence[str]], settings: Settings, warn: Warn) -> Roles:
    """`sample` holds the first cells of each column."""
    names = _distinct(header, warn)
    plain = list(map(plain_name, names))
    key = _require("key", settings.key, names) if settings.key else find_column("key", names)
    naming = [_require("variable", name, names) for name in settings.variable]
    value = _require("value", settings.value, names) if settings.value else None
    if value is not None and not naming:
        raise UnreadableError("--value needs --variable, the column that says which variable a row holds")
    if key in (*naming, value) and not settings.key:
        key = None
    history = not naming and {"entityid", "state"} <= set(plain) and not set(plain).isdisjoint(_HISTORY_TIMES)

    free = [j for j in range(len(names)) if j not in (key, value, *naming)]
    time = _find_time(names, sample, free, settings)
    rest = [j for j in free if names[j] and not (time and j in (time.place, time.clock))]
    if (history or naming) and time is None and any(sample):
        raise UnreadableError(
            "a table of one row per sensor value needs times: name their column with --time"
        )
    if history:
        entity, state = plain.index("entityid"), plain.index("state")
        attributes = [j for j in rest if j not in (entity, state)]
        return Roles("history", names, key, time, [entity], [state, *attributes])
    if naming:
        return Roles("long", names, key, time, naming, [_find_value(names, rest) if value is None else value])
    if not rest:
        raise UnreadableError(f"no column is left to be a variable: the header has only {_listed(names)}")
    for place in rest:
        if names[place] not in settings.ignore:
            _warn_of_other_times(names[place], sample[place], time is not None, warn)
    if time and time.clock is None and key is None:
        unexplained = [j for j in rest if names[j] not in (*settings.nominal, *settings.ignore)]
        _warn_if_long(names, sample, sample[time.place], unexplained, warn)
    return Roles("wide", names, key, time, [], rest)


def find_column(wanted: str, names: list[str]) -> int | None:
    """By its exact name, or else regardless of letter case, or else of spaces and punctuation too."""
    spellings: tuple[Callable[[str], str], ...] = (tidy, lambda name: tidy(name).casefold(), plain_name)
    for spell in spellings:
        places = [j for j, name in enumerate(names) if spell(name) == spell(wanted) != ""]
        if len(places) == 1:
            return places[0]
    return None


def not_found(flag: str, wanted: str, names: list[str], what: str = "column") -> str:
    close = difflib.get_close_matches(wanted, [name[:256] for name in names], 1)
    advice = f"Did you mean {quoted(close[0])}?" if close else f"The {what}s are {_listed(names)}"
    return f"--{flag} names the {what} {quoted(wanted)}, which is not there. {advice}"


def _listed(names: list[str]) -> str:
    shown = ", ".join(quoted(name) for name in names[:_LISTED_NAMES] if name)
    return shown + (f" and {len(names) - _LISTED_NAMES:,} more" if len(names) > _LISTED_NAMES else "")


def _require(flag: str, wanted: str, names: list[str]) -> int:
    place = find_column(wanted, names)
    if place is None:
        raise UnreadableError(not_found(flag, wanted, names))
    return place


def _distinct(header: list[str], warn: Warn) -> list[str]:
    names, taken = [], set(header)
    repeats: dict[str, int] = {}
    for written in header:
        name = "" if _ROW_NUMBERS_NAME.fullmatch(written) else written
        if name and name in repeats:
            while name in taken:
                repeats[written] += 1
                name = f"{written}_{repeats[written]}"
            taken.add(name)
            warn(
                name,
                f"more than one column is named {quoted(written)}: a later one is read as {quoted(name)}",
            )
        repeats.setdefault(written, 1)
        names.append(name)
    return names


def _find_value(names: list[str], rest: list[int]) -> int:
    value = rest[0] if len(rest) == 1 else find_column("value", names)
    if value is None:
        raise UnreadableError(f"--variable needs --value, the column of values: one of {_listed(names)}")
    return value


def _find_time(
    names: list[str], sample: list[Sequence[str]], free: list[int], settings: Settings
) -> TimeColumn | None:
    zone = ZoneInfo(settings.timezone)

    def mostly(place: int, test: Callable[[str], object]) -> bool:
        cells = [cell for cell in map(tidy, sample[place]) if read_cell(cell, None) is not None]
        return 2 * sum(bool(test(cell)) for cell in cells) >= len(cells) > 0

    def is_date(cell: str) -> bool:
        return read_date(cell, zone) is not None

    ranks = {j: rank for j in free if (rank := time_name_rank(names[j])) is not None}
    timelike = [j for j in free if j not in ranks and _TIMELIKE_NAME.search(plain_name(names[j]))]
    candidates = [*sorted(ranks, key=ranks.__getitem__), *timelike]
    clock = next((j for j in candidates if mostly(j, TIME_OF_DAY.fullmatch)), None)
    chosen = _require("time", settings.time, names) if settings.time else None
    for place in candidates if chosen in (None, clock) else [chosen or 0]:
        plain = plain_name(names[place])
        certain = plain in CERTAIN_TIME_NAMES or place == chosen
        # Under a name that leaves no doubt, one date outweighs a start with the clock unset.
        if (
            any(map(is_date, sample[place]))
            if certain
            else mostly(place, is_date if place in ranks else partial(_is_written_date, zone=zone))
        ):
            has_clock = mostly(place, lambda cell: ":" in MIDNIGHT.sub("", cell))
            return TimeColumn(place, "date", None if has_clock else clock)
        # Whole numbers of this size under another name are more likely seconds than days.
        fractions = any("." in cell or "," in cell for cell in sample[place])
        named = "date" in plain or (fractions and certain)
        if named and mostly(place, lambda cell: read_serial(cell, UTC)) and _within_a_year(sample[place]):
            return TimeColumn(place, "serial")
        if (place in ranks or place == chosen) and not any(map(tidy, sample[place])) and place != clock:
            return TimeColumn(place, "date")
    if chosen is not None:
        if mostly(chosen, lambda cell: read_count(cell) is not None):
            return TimeColumn(chosen, "count")
        raise UnreadableError(not_a_time(names[chosen], next(filter(tidy, sample[chosen]), "")))
    return None


def _warn_of_other_times(name: str, cells: Sequence[str], timed: bool, warn: Warn) -> None:
    """For a column that stays a variable."""
    first = next(filter(tidy, cells), "")
    if plain_name(name) in CERTAIN_TIME_NAMES:
        warn(
            name,
            f"column {quoted(name)}, which holds {quoted(first)}, is read as a variable and not as the time",
        )
    elif not timed and _is_written_date(first, UTC):
        warn(name, f"column {quoted(name)} is read as a variable. If it holds the time, name it with --time")


def _warn_if_long(
    names: list[str], sample: list[Sequence[str]], times: Sequence[str], rest: list[int], warn: Warn
) -> None:
    """Read as wide, a table of several sensors' values would quietly pour them all into one variable."""
    texts = [j for j in rest if sample[j] and isinstance(read_cell(without_unit(sample[j][0]), None), str)]
    valued = any(plain_name(names[j]) == "value" for j in rest)
    if texts and (valued or 2 * len(set(times)) <= len(times)):
        warn(
            "long",
            f"each row is read as one instance of one stream. If {_listed([names[j] for j in texts])} "
            "tells sensors apart, name it with --variable, or with --key for a stream each",
        )


def _is_written_date(cell: str, zone: tzinfo) -> bool:
    return not isinstance(read_cell(cell, None), float) and read_date(cell, zone) is not None


def _within_a_year(cells: Sequence[str]) -> bool:
    times = [time for cell in cells if (time := read_serial(cell, UTC)) is not None]
    return max(times) - min(times) < 366 * DAY


def not_a_time(name: str, cell: str) -> str:
    if not tidy(cell):
        return f"the time in column {quoted(name)} is missing"
    return (
        f"column {quoted(name)} holds {quoted(cell)}, which is not a time: "
        "write it like 2026-03-02T07:15:00Z, or as seconds since 1970"
    )
