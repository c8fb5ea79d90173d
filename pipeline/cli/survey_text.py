"""What `inspect` prints for a person."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from statistics import median_low
from zoneinfo import ZoneInfo

from rich.cells import cell_len

from pipeline.cli.terminal import counted, place, printable
from pipeline.events import moment
from pipeline.files import Remarks
from pipeline.files.survey import StreamSurvey, Survey, VariableSurvey
from pipeline.limits import LABELS_PER_VARIABLE, VARIABLES_PER_KEY
from pipeline.records import DAY, HOUR, MINUTE, SECOND
from pipeline.settings import Settings, StreamSettings

_SHOWN_LABELS = 4
_SHOWN_NAMES = 5
_SHOWN_ROWS = 200
_LABEL_CHARACTERS = 24


def describe(survey: Survey, remarks: Remarks, settings: Settings) -> Iterator[str]:
    """Lines that are safe to print."""
    return map(printable, _lines(survey, remarks, settings))


def _lines(survey: Survey, remarks: Remarks, settings: Settings) -> Iterator[str]:
    for file, phrases in remarks.layouts.items():
        yield f"{file}: {'; '.join(dict.fromkeys(phrases))}"
    if remarks.formats:
        yield "Formats: " + ", ".join(f"{name} ({n:,})" for name, n in remarks.formats.most_common())
    readings = sum(stream.readings for stream in survey.streams.values()) + survey.other_streams.total()
    streams = len(survey.streams) + len(survey.other_streams)
    yield (
        f"{counted(readings, 'reading')} in {counted(streams, 'stream')}, "
        f"{remarks.skipped.total():,} skipped, {survey.rejected:,} rejected"
    )
    for key, stream in sorted(survey.streams.items()):
        yield from _stream(key, stream, settings.for_key(key))
    others = [(key, f"{count:,}") for key, count in survey.other_streams.most_common()]
    yield from _section(counted(len(others), "more stream"), ("Stream", "Readings"), others, numeric=(1,))
    yield from _section("Ignored", ("Variable", "Why", "In"), _ignored(remarks))
    idle = [
        (str(number), ", ".join(rule.match))
        for number, rule in enumerate(settings.rule, 1)
        if number not in remarks.matched_rules
    ]
    yield from _section("Rules that matched nothing", ("Rule", "Its `match`"), idle, numeric=(0,))
    skipped = [(f"{count:,}", why) for why, count in remarks.skipped.most_common()]
    yield from _section("Skipped", ("Messages", "Why"), skipped, numeric=(0,))
    rejected = [(place(event.source), event.reason) for event in survey.first_rejected]
    cut = f", the first {len(rejected)} (--readings lists all)" if survey.rejected > len(rejected) else ""
    yield from _section(f"Rejected{cut}", ("Where", "Why"), rejected)


def _stream(key: str, stream: StreamSurvey, settings: StreamSettings) -> Iterator[str]:
    yield ""
    sampled = stream.joined or settings.every
    how = f"held and sampled every {settings.every or '1m'}" if sampled else "each one instance"
    yield f"Stream {key}: {counted(stream.readings, 'reading')}, {how}"
    if stream.earliest is None or stream.latest is None:
        yield "  No times"
    else:
        zone = ZoneInfo(settings.timezone)
        first, last = (
            f"{moment(t).astimezone(zone):%Y-%m-%d %H:%M:%S}" for t in (stream.earliest, stream.latest)
        )
        pace = f", usually {_length(median_low(stream.first_gaps))} apart" if stream.first_gaps else ""
        disorder = f", {stream.steps_back:,} out of order" if stream.steps_back else ""
        yield f"  {first} to {last} {settings.timezone}{pace}{disorder}"
    rows = [
        (name, v.kind or "-", f"{v.numbers + v.texts:,}", f"{v.missing:,}", _values(v))
        for name, v in stream.variables.items()
    ]
    yield from _table(("Variable", "Kind", "Present", "Missing", "Values"), rows, numeric=(2, 3))
    if stream.too_many_variables:
        yield f"  The rest are past the limit of {VARIABLES_PER_KEY} variables, and are ignored"


def _values(variable: VariableSurvey) -> str:
    parts = []
    if variable.numbers:
        constant = variable.low == variable.high
        parts.append(f"{variable.low:.7g}" + ("" if constant else f" to {variable.high:.7g}"))
    for label, _ in variable.labels.most_common(_SHOWN_LABELS):
        parts.append(label if len(label) <= _LABEL_CHARACTERS else label[: _LABEL_CHARACTERS - 3] + "...")
    if len(variable.labels) > LABELS_PER_VARIABLE:
        parts.append(f"... (over {LABELS_PER_VARIABLE} values: consider --ignore)")
    elif len(variable.labels) > _SHOWN_LABELS:
        parts.append(f"... ({len(variable.labels)} values)")
    return ", ".join(parts)


def _ignored(remarks: Remarks) -> list[tuple[str, ...]]:
    streams = defaultdict(list)
    for key, name, reason in remarks.ignored:
        streams[name, reason].append(key or "every stream")
    return [
        (name, reason, ", ".join(keys) if len(keys) <= _SHOWN_NAMES else counted(len(keys), "stream"))
        for (name, reason), keys in sorted(streams.items())
    ]


def _length(milliseconds: int) -> str:
    """
    >>> _length(59_000), _length(600_000), _length(20)
    ('59s', '10m', '20ms')
    """
    units = {"d": DAY, "h": HOUR, "m": MINUTE, "s": SECOND, "ms": 1}
    return next(
        f"{round(milliseconds / size, 1):g}{unit}" for unit, size in units.items() if milliseconds >= size
    )


def _section(
    title: str, header: Sequence[str], rows: Sequence[Sequence[str]], numeric: Sequence[int] = ()
) -> Iterator[str]:
    if rows:
        yield from ("", title, *_table(header, rows[:_SHOWN_ROWS], numeric))
    if len(rows) > _SHOWN_ROWS:
        yield f"  ... and {len(rows) - _SHOWN_ROWS:,} more"


def _table(header: Sequence[str], rows: Sequence[Sequence[str]], numeric: Sequence[int]) -> Iterator[str]:
    """Never wrapped or cut to the terminal's width, so that a name can be copied into the settings."""
    table = [list(map(printable, row)) for row in (header, *rows)]
    widths = [max(map(cell_len, column)) for column in zip(*table, strict=True)]
    for row in table:
        gaps = [" " * (width - cell_len(cell)) for cell, width in zip(row, widths, strict=True)]
        cells = (gaps[j] + cell if j in numeric else cell + gaps[j] for j, cell in enumerate(row))
        yield "  " + "  ".join(cells).rstrip()
