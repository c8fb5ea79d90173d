"""A column's alarm, in the user's terms."""

import math

from pipeline.anomaly.columns import CHANGE, Column
from pipeline.events import Cause
from pipeline.records import Variable

# The code of a column that holds a variable's own value, and indicates none.
NUMERIC = -1
USUAL_DEVIATIONS = 3.0


def distance(column: Column) -> float:
    """How far off a column has held, in deviations. It ranks the causes of an incident."""
    return float(column["held"].max() / column["deviation"][CHANGE])


def describe(column: Column, variable: Variable, code: int, value: float) -> Cause:
    conditional = int(column["alarm_conditional"])
    expected = float(column["expected"][conditional])
    missing = math.isnan(value)
    if code != NUMERIC:
        # Code 1 has no column, so it is what remains when code 0 is not expected.
        likeliest = code if expected >= 0.5 else 1 if code == 0 else None
        label = None if missing else _label(variable, int(value))
        usual = None if likeliest is None else _label(variable, likeliest)
        return Cause(name=variable.name, value=label, expected=usual)
    reach = min(USUAL_DEVIATIONS * column["deviation"][conditional], column["limit"][conditional])
    # A linear model may expect less than no power, or more than saturated air.
    low, expected, high = (
        float(f"{min(max(level, column['lowest']), column['highest']):.12g}")
        for level in (expected - reach, expected, expected + reach)
    )
    return Cause(name=variable.name, value=None if missing else value, expected=expected, low=low, high=high)


def _label(variable: Variable, code: int) -> str | None:
    return variable.labels[code] if code < len(variable.labels) else None
