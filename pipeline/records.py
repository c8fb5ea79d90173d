"""What passes between the stages: readings, and blocks of instances.

Every time is a whole number of milliseconds since 1970, UTC.
"""

from enum import StrEnum
from typing import NamedTuple

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Integers = NDArray[np.int64]
# A finite number, a nominal value, or None for "reported as missing".
Value = float | str | None

DEFAULT_KEY = "default"
SECOND = 1000
MINUTE = 60 * SECOND
HOUR = 60 * MINUTE
DAY = 24 * HOUR


class Kind(StrEnum):
    GAUGE = "gauge"
    NOMINAL = "nominal"
    COUNTER = "counter"
    ANGLE = "angle"
    EVENT = "event"


class Reading(Struct, array_like=True, gc=False):
    """One decoded message. It travels on the readings topic, so new fields go last, with defaults."""

    key: str
    time: int | None
    values: dict[str, Value]
    # True: part of the key's state, to be held and sampled on a clock. False: a whole instance.
    joined: bool = False
    # Only where the value does not tell: a number is a gauge, and text is nominal.
    kinds: dict[str, Kind] | None = None
    # Held variables whose names start with this go missing before `values` apply. "" is all of them.
    clears: str | None = None


class Variable(Struct, gc=False):
    """A column of a block."""

    name: str
    nominal: bool = False
    # The text of each code, in order of first appearance. It may run ahead of the row being
    # processed, so it serves to print a code and never to count a variable's values.
    labels: list[str] = []


class Block(NamedTuple):
    """Consecutive instances of one key, over the same variables.

    Where a stream is cut into blocks must never change a result. `variables` is the same object
    from block to block until a variable is added or retired; columns are then matched by name
    and by `nominal`.
    """

    variables: tuple[Variable, ...]
    first_seq: int
    # Rows by variables, C order. NaN is missing, a nominal is its code, and nothing is infinite.
    values: Floats
    # False when the key has no times; the three arrays below are then zero. It can turn true once.
    timed: bool
    # Each instance's own time, which may be late or wrong.
    times: Integers
    # The key's clock after each instance. It follows a long jump only once the next reading confirms
    # it, so a time ahead of the clock is in doubt. It steps back only when a wrong clock comes right,
    # and the timeline then restarts.
    clock: Integers
    # `times` on the local wall clock, for the time of day and the day of the week.
    local: Integers


class UnreadableError(ValueError):
    """A message, row or file cannot be read. The text says why, in a user's terms."""
