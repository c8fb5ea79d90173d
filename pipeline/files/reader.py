"""Finds out what kind of file this is, and hands out its readings in order."""

from collections.abc import Iterator, Sequence
from contextlib import closing
from itertools import chain

from pipeline.events import RejectedEvent
from pipeline.files import messages
from pipeline.files.remarks import Batch, Remarks
from pipeline.files.source import STANDARD_INPUT, Progress, read_lines, read_start
from pipeline.files.spool import Sorter
from pipeline.files.table import read_table
from pipeline.records import Reading, UnreadableError
from pipeline.settings import Settings

# The lines that tell messages from a table. Few, since a live pipe has to wait for them.
_TELLING_LINES = 5
# Of the work on a file that needs sorting, roughly the part that comes after reading it.
_SHARE_AFTER_SORTING = 0.6


def read_file(
    path: str, settings: Settings, progress: Progress | None = None
) -> Iterator[list[Reading | RejectedEvent]]:
    """A file's readings and rejected rows, in batches. "-" is standard input.

    `progress` hears the share done. Raises UnreadableError if the file as a whole cannot be read.
    """
    return read_files([path], settings, progress)


def read_files(
    paths: Sequence[str], settings: Settings, progress: Progress | None = None, remarks: Remarks | None = None
) -> Iterator[list[Reading | RejectedEvent]]:
    """As `read_file`, one file after another. Neighbours that need sorting are sorted together."""
    remarks = remarks or Remarks()
    meter = _Meter(progress, len(paths))
    with closing(Sorter()) as sorter:
        for path in paths:
            for batch in _read_batches(path, settings, meter.read, remarks):
                if batch.ranks is None:
                    yield from _drain(sorter, meter)
                    yield [*batch.readings, *batch.rejected]
                else:
                    sorter.add(list(zip(batch.ranks, batch.readings, strict=True)))
                    if batch.rejected:
                        yield [*batch.rejected]
                meter.show(sorting=batch.ranks is not None)
            meter.next_file()
        yield from _drain(sorter, meter)


def _read_batches(path: str, settings: Settings, progress: Progress, remarks: Remarks) -> Iterator[Batch]:
    # A path need not be valid text, and events must be.
    name = "standard input" if path == STANDARD_INPUT else path.encode(errors="replace").decode()
    try:
        with closing(read_lines(path, progress)) as batches:
            start = read_start(batches, _TELLING_LINES)
            if not any(map(bytes.strip, start)):
                raise UnreadableError("the file is empty")
            read = messages.read_messages if messages.recognises(start) else read_table
            yield from read(name, chain([start], batches), settings, remarks)
    except UnreadableError as error:
        raise UnreadableError(f"{name}: {error}") from None


class _Meter:
    """One share for all the files, which holds some back for the readings that wait in the sorter."""

    def __init__(self, progress: Progress | None, files: int) -> None:
        self._progress, self._files = progress, files
        self._finished = 0
        self._read = self._counted = self._held_back = 0.0

    def read(self, share: float) -> None:
        self._read = (self._finished + share) / self._files

    def next_file(self) -> None:
        self._finished += 1

    def show(self, sorting: bool = False) -> None:
        if sorting:
            self._held_back += _SHARE_AFTER_SORTING * (self._read - self._counted)
        self._counted = self._read
        self.release(0.0)

    def release(self, share: float) -> None:
        self._held_back *= 1 - share
        if self._progress and self._counted:
            self._progress(self._counted - self._held_back)


def _drain(sorter: Sorter, meter: _Meter) -> Iterator[list[Reading | RejectedEvent]]:
    for readings in sorter.drain():
        yield [*readings]
        meter.release(len(readings) / (len(readings) + sorter.size))
