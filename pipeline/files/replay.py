"""Runs readings through the engine and writes its events, as the worker would publish them."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from operator import attrgetter
from pathlib import Path
from typing import BinaryIO

import msgspec

from pipeline.archive import FILE_NAME, Archive, ArchiveError, Writer
from pipeline.commands import parse_command
from pipeline.engine import Engine, Output, refusal
from pipeline.events import RejectedEvent, Source, rejection
from pipeline.fleet.replay import FleetReplay
from pipeline.records import Reading, UnreadableError
from pipeline.settings import Settings

OUTPUTS = ("density", "anomalies", "shifts", "rejected", "status", "outbreaks", "fleet")
_KEPT_EXAMPLES = 3
_VALUES_PER_CALL = 100_000
# One reading in so many tells a batch's size well enough.
_STRIDE = 16
_RECORDS_A_WRITE = 10_000


@dataclass
class Summary:
    """What a replay read and found."""

    readings: int = 0
    keys: set[str] = field(default_factory=set)
    instances: int = 0
    scored: int = 0
    incidents: Counter[str] = field(default_factory=Counter)
    outbreaks: int = 0
    windows: int = 0
    shifted: int = 0
    rejected: int = 0
    first_rejected: list[RejectedEvent] = field(default_factory=list)
    # Commands whose time has not come.
    waiting: int = 0
    # By key, the variables for which it had no room in the end.
    left_out: dict[str, list[str]] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    counts: Counter[str] = field(default_factory=Counter)


def replay(
    batches: Iterable[Sequence[Reading | RejectedEvent]],
    out: Path,
    settings: Settings,
    commands: Iterable[tuple[Source, bytes]] = (),
    traces: BinaryIO | None = None,
) -> Summary:
    """Earlier output in `out` is replaced only once everything has been read.

    The archive has no course of a key without times, so `traces` gets the charts of such a key's incidents.
    """
    engine, encoder, summary = Engine(settings), msgspec.json.Encoder(), Summary()
    fleet = FleetReplay(settings)
    # By a command as JSON, since the engine may keep it as that.
    sources: dict[bytes, list[Source]] = {}

    def write(output: Output, rejected: list[RejectedEvent]) -> None:
        rejected += output.rejected
        for receipt in output.receipts:
            # The command that stands for another's `until` is on no line of the file.
            if receipt.state != "scheduled" and (lines := sources.get(encoder.encode(receipt.command))):
                source = lines.pop(0)
                rejected += [refusal(receipt, source)] if receipt.state == "refused" else []
        events: tuple[Sequence[object], ...] = (output.density, output.anomalies, output.shifts, rejected)
        untimed = [trace for trace in output.traces if trace.start is None]
        for file, of_one_kind in zip((*files[:4], traces), (*events, untimed), strict=True):
            if file:
                file.write(encoder.encode_lines(of_one_kind))
        archive.add(output)
        if len(archive.pending) >= _RECORDS_A_WRITE:
            archive.flush()
        fleet.add(output.density, output.anomalies, output.courses)
        summary.instances += len(output.density)
        summary.scored += len([event for event in output.density if event.score is not None])
        summary.incidents.update(event.kind for event in output.anomalies if event.state == "open")
        summary.windows += len(output.shifts)
        summary.shifted += sum(event.shifted for event in output.shifts)
        summary.rejected += len(rejected)
        summary.first_rejected = (summary.first_rejected + rejected)[:_KEPT_EXAMPLES]
        summary.notes += output.notes
        summary.counts += output.counts

    with _outputs(out) as (files, archive):
        for source, line in commands:
            try:
                command = parse_command(line)
            except UnreadableError as error:
                write(Output(), [rejection(source, str(error), line)])
            else:
                sources.setdefault(encoder.encode(command), []).append(source)
                write(engine.tell(command), [])
        for batch in _gathered(batches):
            readings: list[Reading] = batch  # type: ignore[assignment]
            rejected: list[RejectedEvent] = []
            if RejectedEvent in map(type, batch):
                readings = [item for item in batch if isinstance(item, Reading)]
                rejected = [item for item in batch if isinstance(item, RejectedEvent)]
            summary.readings += len(readings)
            summary.keys.update(map(attrgetter("key"), readings))
            write(engine.process(readings), rejected)
            batch.clear()  # so that the next one takes the same memory, which is still in the cache
        write(Output(receipts=engine.unapplied()), [])
        labels = {}
        for status in engine.statuses():
            files[4].write(encoder.encode(status) + b"\n")
            labels[status.key] = status.labels
            if status.left_out:
                summary.left_out[status.key] = [variable.name for variable in status.left_out]
            archive.extend([*engine.open_courses(status.key), status])
            if len(archive.pending) >= _RECORDS_A_WRITE:
                archive.flush()
        archive.flush()
        outbreaks, groups = fleet.finish(labels)
        files[5].write(encoder.encode_lines(outbreaks))
        files[6].write(encoder.encode_lines(groups))
        summary.outbreaks = sum(event.state == "open" for event in outbreaks)
    summary.waiting = sum(map(len, sources.values()))
    return summary


def _gathered(
    batches: Iterable[Sequence[Reading | RejectedEvent]],
) -> Iterator[list[Reading | RejectedEvent]]:
    """Larger batches, since the engine has a fixed cost for each key in each call."""
    gathered: list[Reading | RejectedEvent] = []
    size = 0
    for batch in batches:
        gathered += batch
        size += len(batch) + _STRIDE * sum(
            len(item.values) for item in batch[::_STRIDE] if isinstance(item, Reading)
        )
        if size >= _VALUES_PER_CALL:
            yield gathered
            gathered, size = [], 0
    yield gathered


@contextmanager
def _outputs(out: Path) -> Iterator[tuple[list[BinaryIO], Writer]]:
    prepare(out)
    drafts = {name: out / f".{name}.part" for name in (*(f"{kind}.jsonl" for kind in OUTPUTS), FILE_NAME)}
    *lines, database = drafts.values()
    try:
        database.unlink(missing_ok=True)
        with ExitStack() as stack:
            files: list[BinaryIO] = [stack.enter_context(draft.open("wb")) for draft in lines]
            yield files, Writer(stack.enter_context(Archive(database, live=False)))
        for name, draft in drafts.items():
            draft.replace(out / name)
    finally:
        for draft in drafts.values():
            draft.unlink(missing_ok=True)


def prepare(out: Path) -> None:
    """Makes the folder, and refuses one whose archive could not be made again."""
    out.mkdir(parents=True, exist_ok=True)
    with suppress(ArchiveError), Archive.in_folder(out, create=False) as archive:
        if archive.live:
            raise UnreadableError(
                f"{out} holds a live archive, which would be replaced: choose another --out"
            )
