"""What a cell alone leaves open: is 01/02/2026 in January, and is 1,234 more than a thousand?

The rest of the file usually tells. Rows wait on disk until it does, and if it never does we ask.
"""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass

from pipeline.decode.message import quoted
from pipeline.files.dates import DAY_AND_MONTH
from pipeline.files.rows import Rows
from pipeline.files.spool import Spool
from pipeline.records import UnreadableError

_EITHER = "?"
_ENOUGH_VOTES = 100
_THOUSANDS_OR_DECIMALS = re.compile(r"[+-]?[1-9][0-9]{0,2}([.,])[0-9]{3}")
_DECIMALS = re.compile(
    r"[+-]?(?:[0-9]*+|[0-9]{1,3}(?:([., '])[0-9]{3})+)(?!\1)([.,])[0-9]+(?:[eE][+-]?[0-9]+)?"
)


@dataclass
class Question:
    """Something that is the same throughout a file."""

    answer: str | None
    places: list[int]
    # The answer that a cell gives, _EITHER if it needs one, or None if it does not care.
    vote: Callable[[str], str | None]
    # Finds, in a batch's text, whatever might vote. It spares most files a look at each cell.
    clue: re.Pattern[str]
    advice: str
    # The first cell that needed an answer.
    doubt: str | None = None

    def study(self, rows: Rows) -> None:
        if self.answer or not self.places:
            return
        texts = rows.texts if len(self.places) > 1 else (cells[self.places[0]] for cells in rows.cells)
        if not self.clue.search("\n" + "\n".join(texts)):
            return
        votes: Counter[str] = Counter()
        for number, cells in zip(rows.numbers, rows.cells, strict=True):
            for place in self.places:
                vote = self.vote(cells[place].strip())
                if vote == _EITHER:
                    self.doubt = self.doubt or f"line {number}: {quoted(cells[place].strip())}"
                elif vote:
                    votes[vote] += 1
            if votes.total() >= _ENOUGH_VOTES:
                break
        self.answer = max(votes, key=votes.__getitem__, default=None)


def date_order(given: str | None, places: list[int]) -> Question:
    def vote(cell: str) -> str | None:
        if not (parts := DAY_AND_MONTH.fullmatch(cell)):
            return None
        first, second = int(parts[1]), int(parts[3])
        if (first > 12) != (second > 12):
            return "dmy" if first > 12 else "mdy"
        # No country puts the month first between dots.
        return _EITHER if first != second and first <= 12 and parts[2] != "." else None

    advice = "may have the day or the month first, and no other row tells: say --date-order dmy or mdy"
    return Question(given, places, vote, re.compile(r"\n[ \t]*+[0-9]{1,2}[/.-]"), advice)


def decimal_mark(given: str | None, places: list[int], separator: str) -> Question:
    def vote(cell: str) -> str | None:
        if parts := _THOUSANDS_OR_DECIMALS.fullmatch(cell):
            # Only semicolons hint at a country where 1.234 is more than a thousand.
            return _EITHER if parts[1] == "," or separator == ";" else None
        return parts[2] if (parts := _DECIMALS.fullmatch(cell)) else None

    among_commas = separator == "," and len(places) > 1
    advice = "may have decimals or thousands, and no other row tells: say --decimal . or --decimal ,"
    return Question(given, places, vote, re.compile(r'[."]' if among_commas else r"[.,]"), advice)


def once_answered(batches: Iterable[Rows], questions: list[Question]) -> Iterator[Rows]:
    """The same batches, each as soon as nothing in it or before it is in doubt."""
    with closing(Spool(Rows)) as spool:
        waiting = []
        for rows in batches:
            for question in questions:
                question.study(rows)
            if any(question.doubt and not question.answer for question in questions):
                waiting.append(spool.add(rows))
            else:
                yield from map(spool.get, waiting)
                waiting = []
                yield rows
    for question in questions:
        if question.doubt and not question.answer:
            raise UnreadableError(f"{question.doubt} {question.advice}")
