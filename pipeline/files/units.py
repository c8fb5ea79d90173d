"""Numbers that a spreadsheet shows with their unit, like `21.5 °C` or `40%`."""

import re
from collections.abc import Sequence

from pipeline.files.rows import Rows

# A unit of one letter needs a space before it, so that room 2A keeps its name.
_UNIT = (
    r"[°º] ?[CF]?|[℃℉%]|%RH|[kM]?(?:Wh|VA|var)|[kMm]W|m[VA]|[hk]?Pa|m?bar|psi|inHg|mmHg|pp[mb]|lx|lux|k?Hz"
    r"|dB[Am]?|[µμu]g/m[³3]|m[³3](?:/h)?|[lL]/(?:min|h)|mm(?:/h)?|cm|m/s|km/h|mph|kg|W/m[²2]|(?<=\s)[WVAKCFlLm]"
)
_QUANTITY = re.compile(rf"\s*+([+−-]?[0-9][0-9.,]*+)\s?({_UNIT})\s*+")


def without_unit(cell: str) -> str:
    """
    >>> [without_unit(cell) for cell in ("21,5 °C", "40%", "2 A", "2A", "3 rooms")]
    ['21,5', '40', '2', '2A', '3 rooms']
    """
    return parts[1] if (parts := _QUANTITY.fullmatch(cell)) else cell


class Units:
    """Takes each variable's first unit off its cells. Another one stays, since 1 kW is not 1 W."""

    def __init__(self, places: list[int], naming: list[int], sample: list[Sequence[str]]) -> None:
        self._places = [place for place in places if any(map(_QUANTITY.fullmatch, sample[place]))]
        self._naming = naming
        self._units: dict[tuple[object, ...], str] = {}

    def take_off(self, rows: Rows) -> Rows:
        for place in self._places:
            for cells in rows.cells:
                if parts := _QUANTITY.fullmatch(cells[place]):
                    variable = (place, *(cells[j] for j in self._naming))
                    if self._units.setdefault(variable, parts[2]) == parts[2]:
                        cells[place] = parts[1]
        return rows
