"""Cells as values: decimal commas, thousands and what spreadsheets leave behind."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Sequence

import msgspec

from pipeline.decode.values import read_text
from pipeline.files.units import split_unit
from pipeline.records import Value

_NO_VALUE = re.compile(r"#[A-Z/0]{3,6}[!?]|#NV|\\N|---?|[–—]")
_GROUPED = r"[+-]?(?:[0-9]*+|[1-9][0-9]{{0,2}}(?:[{} '’][0-9]{{3}})++)(?:[{}][0-9]++)?(?:[eE][+-]?[0-9]++)?"
# By decimal mark.
_NUMBER = {".": re.compile(_GROUPED.format(",", ".")), ",": re.compile(_GROUPED.format(".", ","))}
_PLAIN = {
    ".": str.maketrans("", "", ", '’"),
    ",": str.maketrans(",", ".", ". '’"),
}
_NUMBERS = msgspec.json.Decoder(list[float])


def tidy(text: str) -> str:
    """Without padding, and with accents written the one way."""
    return unicodedata.normalize("NFC", text.strip().strip("\0\ufeff\u200b").strip())


def read_cell(text: str, mark: str | None) -> Value:
    """As the same text in flat JSON, but for the file's decimal mark. None takes either mark.

    >>> [read_cell(text, ",") for text in ("21,5", "1.234,5", "1.234", "21.5", "#DIV/0!", "heat")]
    [21.5, 1234.5, 1234.0, 21.5, None, 'heat']
    """
    value = read_text(text)
    if isinstance(value, float) and mark != ",":
        return value
    text = tidy(text)
    digits = unicodedata.normalize("NFKC", text).replace("−", "-")
    for candidate in mark or ".,":
        if _NUMBER[candidate].fullmatch(digits):
            number = read_text(digits.translate(_PLAIN[candidate]))
            if isinstance(number, float):
                return number
    return None if _NO_VALUE.fullmatch(text) else read_text(text)


def mostly_numbers(cells: Sequence[str]) -> bool:
    counts = Counter(cells)
    values = {cell: read_cell(split_unit(cell)[0], None) for cell in counts}
    numbers = sum(counts[cell] for cell, value in values.items() if isinstance(value, float))
    return numbers > sum(counts[cell] for cell, value in values.items() if isinstance(value, str))


def read_plain_numbers(cells: Sequence[str], mark: str) -> list[float] | None:
    """A column of nothing but plain numbers, in one call. None if any cell needs a closer look."""
    if mark == ".":
        text = ",".join(cells)
    elif "." in (text := ";".join(cells)):
        return None
    else:
        text = text.replace(",", ".").replace(";", ",")
    try:
        numbers = _NUMBERS.decode(f"[{text}]")
    except msgspec.DecodeError:
        return None
    return numbers if len(numbers) == len(cells) else None


def number_rows_reader(width: int) -> Callable[[Sequence[str], str, str], list[tuple[Value, ...]] | None]:
    """Gives a reader of lines of plain numbers, which also takes their separator and decimal mark."""
    decode = msgspec.json.Decoder(list[tuple[(float,) * width]]).decode  # type: ignore[misc]

    def read(lines: Sequence[str], separator: str, mark: str) -> list[tuple[Value, ...]] | None:
        text = "\n".join(lines)
        if separator != ",":
            if ("," if mark == "." else ".") in text:
                return None
            text = text.replace(mark, ".").replace(separator, ",")
        elif mark != ".":
            return None
        try:
            rows = decode("[[" + text.replace("\n", "],[") + "]]")
        except msgspec.DecodeError:
            return None
        return rows if len(rows) == len(lines) else None

    return read
