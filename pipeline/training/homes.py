"""Homes to train on, as arrays."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from msgspec import structs

from pipeline.files import read_files
from pipeline.join import Joiner, JoinState
from pipeline.records import DAY, HOUR, Block, Floats, Integers, Reading, Role, SensorClass, Variable
from pipeline.settings import Settings

# A shorter history has too few ordinary days to size a fault by.
FEWEST_DAYS = 14


@dataclass(frozen=True)
class Home:
    name: str
    # As the detector is told of them, and as they really are.
    variables: tuple[Variable, ...]
    truth: tuple[Variable, ...]
    times: Integers
    local: Integers
    values: Floats
    # The columns that the others or the clock all but fix, so that an ordinary value can be a wrong one.
    followers: frozenset[int] = frozenset()
    # It is there to show faults of its followers, which no value gives away by itself.
    subtle: bool = False

    @property
    def days(self) -> int:
        return len(np.unique(self.times // DAY))

    def block(self, start: int = 0, stop: int | None = None, values: Floats | None = None) -> Block:
        times, rows = self.times[start:stop], self.values[start:stop] if values is None else values
        return Block(self.variables, start, rows, True, times, times, self.local[start:stop])

    def hourly(self) -> "Home":
        """As if it reported each hour's means, and its states on the hour."""
        first = np.flatnonzero(np.diff(self.times // HOUR, prepend=-1))
        totals, counts = (
            np.add.reduceat(each, first)
            for each in (np.nan_to_num(self.values), 1.0 * np.isfinite(self.values))
        )
        means = totals / np.where(counts, counts, np.nan)
        values = np.where([each.nominal for each in self.variables], self.values[first], means)
        return replace(self, times=self.times[first], local=self.local[first], values=values)

    def unnamed(self, columns: range | list[int]) -> "Home":
        """As if these columns were called x1, x2 and so on."""
        plain = {"role": Role.WATCHED, "least_size": 0.0, "sensor_class": SensorClass.OTHER}
        variables = (
            structs.replace(each, **plain) if j in columns else each for j, each in enumerate(self.truth)
        )
        return replace(self, variables=tuple(variables))


def _joined(name: str, blocks: list[Block]) -> Home:
    variables = tuple(structs.replace(each, learns=True) for each in blocks[-1].variables)
    places, parts = {each.identity: j for j, each in enumerate(variables)}, []
    for block in blocks:
        parts.append(np.full((len(block.values), len(variables)), np.nan))
        for j, variable in enumerate(block.variables):
            if variable.identity in places:
                parts[-1][:, places[variable.identity]] = block.values[:, j]
    times, local = (
        np.concatenate([getattr(block, field) for block in blocks]) for field in ("clock", "local")
    )
    return Home(name, variables, variables, times, local, np.concatenate(parts))


def read_homes(path: Path, settings: Settings) -> Iterator[Home]:
    """Each key of a file that `replay` can read, if it has times and enough days."""
    joiners: dict[str, Joiner] = {}
    blocks: dict[str, list[Block]] = defaultdict(list)
    for items in read_files([str(path)], settings):
        readings = defaultdict(list)
        for item in items:
            if isinstance(item, Reading):
                readings[item.key].append(item)
        for key, own in readings.items():
            if key not in joiners:
                joiners[key] = Joiner(settings.for_key(key), JoinState(), key)
            blocks[key] += (block for block in joiners[key].push(own, [], Counter()) if block.timed)
    stem = path.name.split(".")[0]
    homes = (
        _joined(stem if len(blocks) == 1 else f"{stem}/{key}", own) for key, own in blocks.items() if own
    )
    return (home for home in homes if home.days >= FEWEST_DAYS)
