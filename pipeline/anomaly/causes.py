"""A column's alarm, in the user's terms."""

import math

from pipeline.anomaly.alarms import calm_reach
from pipeline.anomaly.checks import is_constant
from pipeline.anomaly.columns import CHANGE, Column
from pipeline.events import Cause
from pipeline.records import Variable

# The code of a column that holds a variable's own value, and indicates none.
NUMERIC = -1
USUAL_DEVIATIONS = 3.0
# Beyond these, a constant's expected value is rounding error.
CONSTANT_DIGITS = 8


def distance(column: Column) -> float:
    """How far off a column has held, in deviations. It ranks the causes of an incident."""
    return float(column["held"].max() / math.sqrt(column["uncertainty"][CHANGE]))


def describe(columns: dict[int, Column], variable: Variable, code: int, value: float) -> Cause:
    """The cause, as an alarm is raised or has just ended. `columns` are the variable's, by code."""
    column = columns[code]
    conditional = int(column["alarm_conditional"])
    expected = float(column["expected"][conditional])
    missing = math.isnan(value)
    if code != NUMERIC:
        shares = {other: float(columns[other]["expected"][conditional]) for other in columns}
        # Code 1 has no column, so it is what remains.
        shares[1] = 1 - sum(shares.values())
        likeliest = max(shares, key=shares.__getitem__) if 0 in shares else None
        label = None if missing else _label(variable, int(value))
        return Cause(name=variable.name, value=label, expected=_label(variable, likeliest))
    spread = USUAL_DEVIATIONS * math.sqrt(column["uncertainty"][conditional])
    reach = float(min(spread, column["limit"][conditional]) if column["alarmed"] else calm_reach(column))
    lowest, highest = float(column["lowest"]), float(column["highest"])
    expected = min(max(expected, lowest), highest)
    digits = 2 - math.floor(math.log10(max(reach, 1e-15)))
    if is_constant(column):
        reach, digits = 0.0, CONSTANT_DIGITS - math.ceil(math.log10(max(abs(expected), 1e-6)))
    low, high = max(expected - reach, lowest), min(expected + reach, highest)
    low, expected, high = (round(level, digits) for level in (low, expected, high))
    return Cause(name=variable.name, value=None if missing else value, expected=expected, low=low, high=high)


def _label(variable: Variable, code: int | None) -> str | None:
    return variable.labels[code] if code is not None and code < len(variable.labels) else None
