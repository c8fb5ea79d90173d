"""Rows of cells as readings. The work goes column by column, since most columns convert in one call."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from glob import has_magic
from itertools import repeat

from pipeline.decode import Decoder, Ignored
from pipeline.decode.message import check_name, quoted
from pipeline.decode.values import as_nominal
from pipeline.files.cells import mostly_numbers, number_rows_reader, read_cell, read_plain_numbers, tidy
from pipeline.files.columns import ColumnUses, find_column, not_found, unit_column
from pipeline.files.remarks import Batch, Remarks
from pipeline.files.rows import Row, rejected_row
from pipeline.files.times import TimeReader, not_a_time
from pipeline.files.units import about_column, split_unit
from pipeline.limits import LABEL_BYTES, NAME_BYTES
from pipeline.records import DEFAULT_KEY, About, Reading, UnreadableError, Value
from pipeline.settings import Settings

_REMEMBERED_SERIES = 10_000


def keys_of(rows: Sequence[Sequence[str]], place: int | None, settings: Settings) -> list[str]:
    stream = settings.stream or DEFAULT_KEY
    if place is None:
        return [stream] * len(rows)
    return [key or stream for key in _tidied([cells[place] for cells in rows])]


class ReadingMaker:
    def __init__(
        self,
        file: str,
        uses: ColumnUses,
        sample: list[Sequence[str]],
        units: list[str],
        settings: Settings,
        remarks: Remarks,
    ) -> None:
        self._file, self._uses, self._settings, self._remarks = file, uses, settings, remarks
        own_settings = self._with_own_spelling(settings) if uses.kind == "wide" else settings
        self._decoder = Decoder(own_settings, remarks.matched_rules)
        self._stream = settings.stream or DEFAULT_KEY
        self._places = uses.values
        self._nominal: set[int] = set()
        self._numeric: set[int] = set()
        # Rules may differ from key to key. Without them, a wide table's columns are settled once.
        self._shapes_rows = bool(settings.rule) or uses.kind != "wide"
        if uses.kind == "wide":
            self._settle_columns(sample, units)
        self._unit_place = unit_column(uses.names, sample) if uses.kind == "long" else None
        self._note_left_out(sample)
        # In a long table, the series whose values are numbers, by column.
        self._numeric_series: dict[int, set[str]] = {}
        for place in self._places if uses.kind == "long" and not (settings.nominal or settings.rule) else ():
            by_series = defaultdict(list)
            for name, cell in zip(self._naming(sample), sample[place], strict=True):
                by_series[name].append(cell)
            self._numeric_series[place] = {name for name, own in by_series.items() if mostly_numbers(own)}
        self._names = [uses.names[place] for place in self._places]
        self.number_places = [place for place in self._places if place not in self._nominal]
        # The columns whose numbers have a unit beside them, and each variable's first one.
        beside = {j: _unit_in(sample[j]) for j in self.number_places}
        self._with_units = {j for j, unit in beside.items() if unit and uses.kind != "history"}
        self._first_units: dict[tuple[str, int], str] = {}
        self._series: dict[str, tuple[list[str], dict[str, About]]] = {}
        found = {uses.names[j]: about_column(uses.names[j], units[j] or unit) for j, unit in beside.items()}
        self._about = {name: about for name, about in found.items() if about} or None
        only_numbers = self.number_places == list(range(bool(uses.time), len(uses.names)))
        plain = (
            only_numbers and not (self._shapes_rows or self._nominal or self._with_units) and uses.key is None
        )
        self._parse_numbers = number_rows_reader(len(self._places)) if plain else None

    def read_numbers(
        self, lines: Sequence[str], separator: str, clock: TimeReader | None, mark: str
    ) -> Batch | None:
        """Lines of plain numbers, after any time, in one call. None if any needs a closer look."""
        if self._parse_numbers is None or not lines:
            return None
        written: Sequence[str] = ()
        if clock:
            written, _, lines = zip(*map(str.partition, lines, repeat(separator)), strict=True)
        values = self._parse_numbers(lines, separator, mark)
        if values is None:
            return None
        times = clock.read_standard(written) if clock else [None] * len(lines)
        return None if times is None else Batch(self._wide_rows(repeat(self._stream), times, values), [])

    def read(self, rows: list[Row], clock: TimeReader | None, mark: str, topic: str) -> Batch:
        batch = Batch([], [])
        if not rows:
            return batch
        lines, texts, cells = zip(*rows, strict=True)
        uses, columns = self._uses, list(zip(*cells, strict=True))
        keys = keys_of(cells, uses.key, self._settings)
        written = clock.written(cells) if clock else []
        times = clock.read(written, keys) if clock else [None] * len(rows)
        naming = self._naming(columns)
        values = zip(
            *(self._read_column(j, columns[j], naming, lines, mark) for j in self._places), strict=True
        )
        if (
            uses.kind == "wide"
            and not self._shapes_rows
            and uses.key is None
            and None not in (times if clock else ())
        ):
            return Batch(self._wide_rows(keys, times, values), [])
        units = repeat("") if self._unit_place is None else iter(columns[self._unit_place])
        ignored: list[Ignored] = []
        long_keys = {key for key in set(keys) if len(key.encode()) > NAME_BYTES}
        for row, (key, time, own, unit) in enumerate(zip(keys, times, values, units, strict=False)):
            try:
                if key in long_keys:
                    check_name(key, "stream key")
                if time is None and uses.time:
                    if not written[row] and uses.time.dated_once and own.count(None) == len(own):
                        continue  # it only gives the date of the rows below
                    raise UnreadableError(not_a_time(uses.names[uses.time.place], written[row]))
                if uses.kind == "history":
                    reading = self._entity(key, time, naming[row], own, topic, ignored)
                elif uses.kind == "long":
                    reading = self._long_row(key, time, naming[row], own, unit, ignored)
                else:
                    (reading,) = self._wide_rows([key], [time], [own])
                    reading = self._decoder.shape(reading, ignored) if self._shapes_rows else reading
                if reading:
                    batch.readings.append(reading)
            except UnreadableError as error:
                batch.rejected.append(rejected_row(self._file, lines[row], str(error), texts[row]))
        self._remarks.ignore(*ignored)
        return batch

    def _naming(self, columns: Sequence[Sequence[str]]) -> list[str]:
        return list(map("_".join, zip(*(_tidied(columns[j]) for j in self._uses.naming), strict=True)))

    def _wide_rows(
        self, keys: Iterable[str], times: Iterable[int | None], values: Iterable[tuple[Value, ...]]
    ) -> list[Reading]:
        """With no loop in Python, since this is most of the work on a large table."""
        rows = map(dict, map(zip, repeat(self._names), values))
        nothing = repeat(None)
        return list(map(Reading, keys, times, rows, repeat(False), nothing, nothing, repeat(self._about)))

    def _long_row(
        self,
        key: str,
        time: int | None,
        series: str,
        values: tuple[Value, ...],
        unit: str,
        ignored: list[Ignored],
    ) -> Reading | None:
        if series not in self._series:
            if len(self._series) >= _REMEMBERED_SERIES:
                self._series.clear()
            self._series[series] = self._variables_of(series, tidy(unit))
        names, about = self._series[series]
        return self._decoder.shape(
            Reading(key, time, dict(zip(names, values, strict=True)), True, about=about), ignored
        )

    def _variables_of(self, series: str, unit: str) -> tuple[list[str], dict[str, About]]:
        """A series' variables, one for each column of values. A column of units speaks of the first."""
        names = [series if len(self._names) == 1 else f"{series}_{column}" for column in self._names]
        if not series and not self._settings.variable:  # only the other series are marked
            names = self._names
        about = {}
        for name, place, column in zip(names, self._places, self._names, strict=True):
            stated = self._first_units.get((series, place)) or (unit if name == names[0] else None)
            found = about_column(series, stated) or (self._about or {}).get(column)
            if found and found.unit:
                about[name] = About(unit=found.unit[:LABEL_BYTES])
        return names, about

    def _entity(
        self,
        key: str,
        time: int | None,
        name: str,
        values: tuple[Value, ...],
        topic: str,
        ignored: list[Ignored],
    ) -> Reading | None:
        attributes = {
            n: value for n, value in zip(self._names[1:], values[1:], strict=True) if value is not None
        }
        entity = self._decoder.entity(name, values[0], time, attributes, ignored, topic)
        if entity and self._uses.key is not None:
            entity.key = key
        return entity

    def _with_own_spelling(self, settings: Settings) -> Settings:
        """`nominal` and `ignore` find their columns as the other flags do."""
        names, spelled = self._uses.names, {}
        for flag in ("nominal", "ignore"):
            spelled[flag] = list(getattr(settings, flag))
            for wanted in getattr(settings, flag):
                if wanted in names or has_magic(wanted):
                    continue
                if (place := find_column(wanted, names)) is not None:
                    spelled[flag].append(names[place])
                elif not settings.rule:
                    # Only a warning: the same settings may serve files and topics with other variables.
                    self._remarks.warn(self._file, f"{flag} {wanted}", not_found(flag, wanted, names))
        return settings.changed(**{flag: tuple(found) for flag, found in spelled.items()})

    def _settle_columns(self, sample: list[Sequence[str]], units: list[str]) -> None:
        """Asks the decoder what it makes of each column."""
        uses = self._uses
        key = tidy(sample[uses.key][0]) if uses.key is not None and sample[uses.key] else ""
        key = key if key and self._shapes_rows and len(key.encode()) <= NAME_BYTES else self._stream
        places = {uses.names[j]: j for j in uses.values}
        stated = {name: about_column(name, units[j] or _unit_in(sample[j])) for name, j in places.items()}
        plan = self._decoder.plan(key, list(places), {name: about for name, about in stated.items() if about})
        if not (self._shapes_rows or plan.names or plan.batteries):
            why = ", ".join(f"{quoted(name)} is {reason}" for _, name, reason in plan.ignored[:3])
            raise UnreadableError(f"no column is left to be a variable: {why}")
        self._shapes_rows |= bool(plan.batteries)
        if not self._shapes_rows:
            self._remarks.ignore(*(entry._replace(key="") for entry in plan.ignored))
            self._places = [places[name] for name in plan.names]
        nominal = set(plan.nominal)
        for name, place in places.items():
            if name not in plan.batteries and (name not in plan.names or plan.names[name] in nominal):
                self._nominal.add(place)
            elif mostly_numbers(sample[place]):
                self._numeric.add(place)

    def _note_left_out(self, sample: list[Sequence[str]]) -> None:
        uses, reasons = self._uses, dict(self._uses.left_out)
        if uses.kind == "long" and uses.time:
            used = {uses.key, *uses.time.places, self._unit_place, *uses.naming, *uses.values}
            others = (place for place in range(len(uses.names)) if place not in used)
            reasons = dict.fromkeys(others, "it is not the column of values") | reasons
        for place, reason in reasons.items():
            if any(sample[place]):
                self._remarks.ignore(Ignored("", uses.names[place] or f"column {place + 1}", reason))

    def _read_column(
        self, place: int, cells: Sequence[str], naming: list[str], lines: Sequence[int], mark: str
    ) -> Sequence[Value]:
        if place in self._with_units:
            cells = list(map(self._without_unit, cells, naming or repeat(""), repeat(place)))
        as_labels = place in self._nominal and not self._shapes_rows
        if not as_labels and (numbers := read_plain_numbers(cells, mark)) is not None:
            return numbers
        meanings = {cell: read_cell(cell, mark) for cell in dict.fromkeys(cells)}
        if as_labels:
            meanings = {cell: as_nominal(value) for cell, value in meanings.items()}
        elif place in self._numeric:
            # Left as text, a slip in the first row would make the whole variable nominal.
            slips = [cell for cell, value in meanings.items() if isinstance(value, str)]
            if slips:
                self._warn_of_slip(self._uses.names[place], slips[0], lines[cells.index(slips[0])])
                meanings.update(dict.fromkeys(slips))
        values = list(map(meanings.__getitem__, cells))
        for row, value in enumerate(values) if place in self._numeric_series else ():
            if isinstance(value, str) and naming[row] in self._numeric_series[place]:
                self._warn_of_slip(self._uses.names[place], cells[row], lines[row])
                values[row] = None
        return values

    def _without_unit(self, cell: str, series: str, place: int) -> str:
        """A unit other than the variable's first stays, since 1 kW is not 1 W."""
        number, unit = split_unit(cell)
        return number if unit and self._first_units.setdefault((series, place), unit) == unit else cell

    def _warn_of_slip(self, name: str, cell: str, line: int) -> None:
        self._remarks.warn(
            self._file,
            name,
            f"column {quoted(name)} holds numbers, so text like {quoted(cell)} on line {line} is read as "
            "missing. If its values are categories, name it with --nominal",
        )


def _unit_in(cells: Sequence[str]) -> str | None:
    return next((unit for cell in cells if (unit := split_unit(cell)[1])), None)


def _tidied(cells: Sequence[str]) -> list[str]:
    return list(map({cell: tidy(cell).replace("\xa0", " ") for cell in set(cells)}.__getitem__, cells))
