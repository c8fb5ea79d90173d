"""The published events."""

from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from itertools import repeat
from operator import add
from typing import TYPE_CHECKING, Literal

from msgspec import Struct, field

from pipeline.limits import REJECTED_MESSAGE_CHARACTERS

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

Reason = Literal["recovered", "new_normal", "accepted", "muted", "retired", "expired", "escalated"]
Severity = Literal["warning", "critical"]

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MILLISECOND = timedelta(milliseconds=1)


def moment(milliseconds: int) -> datetime:
    """An engine time as events carry it."""
    return _EPOCH + _MILLISECOND * milliseconds


def milliseconds_of(time: datetime) -> int:
    return (time - _EPOCH) // _MILLISECOND


def is_news(time: datetime | None, now: int) -> bool:
    """Whether an event is of the last hour, and so cannot come from history that is being loaded."""
    return time is not None and moment(now) - time < timedelta(hours=1)


def moments(milliseconds: "NDArray[np.int64]") -> Iterator[datetime]:
    """The same for many times, at a sixth of the cost."""
    return map(add, repeat(_EPOCH), milliseconds.view("timedelta64[ms]").tolist())


class DensityEvent(Struct, kw_only=True, gc=False):
    """One instance's log-density and score. Both are null while the key warms up."""

    v: Literal[1] = 1
    key: str
    seq: int
    time: datetime | None
    dimensions: int
    log_density: float | None
    score: float | None


class Cause(Struct, kw_only=True):
    """A variable behind an incident, with its expected value and usual range where they exist."""

    name: str
    value: float | str | None = None
    expected: float | str | None = None
    low: float | None = None
    high: float | None = None
    label: str | None = None
    unit: str | None = None
    sensor_class: str | None = field(default=None, name="class")
    # The limit that it is past, if any.
    above: float | None = None
    below: float | None = None
    # Its farthest value from the expected one, so far in this incident.
    worst: float | str | None = None


class AnomalyEvent(Struct, kw_only=True):
    """An incident opens or resolves. The most responsible variable comes first."""

    v: Literal[1] = 1
    id: str
    key: str
    seq: int
    time: datetime | None
    kind: Literal["unusual", "silent", "stuck", "limit"]
    state: Literal["open", "resolved"]
    score: float
    variables: list[Cause]
    # When the departure began.
    started: datetime | None = None
    severity: Severity = "warning"
    summary: str = ""
    # Why it resolved.
    reason: Reason | None = None
    # When the fault itself ended, if it has.
    ended: datetime | None = None
    # The incident that this one carries on, which has resolved as `escalated`.
    follows: str | None = None
    # Why it was taken for a fault, in sentences.
    evidence: list[str] = []


class ShiftCause(Struct, kw_only=True):
    """A variable behind a shift."""

    name: str
    label: str | None = None
    unit: str | None = None
    change: Literal["level", "spread", "shape", "relation"] | None = None
    # For a number: its quantiles at 5%, 15%, ... 95%, in ordinary windows and in this one.
    before: list[float] | None = None
    after: list[float] | None = None


class ShiftEvent(Struct, kw_only=True):
    """The test of one closed window. `reason` says why there is no p-value."""

    v: Literal[1] = 1
    key: str
    window: int
    window_start: datetime | None
    window_end: datetime | None
    n: int
    jdd: float | None
    critical_value: float | None
    ratio: float | None
    p_value: float | None
    shifted: bool
    variables: list[ShiftCause]
    reason: str | None = None
    moved: Literal["x", "y", "both", "relation"] | None = None
    summary: str | None = None
    # An incident has already told of this shift, so it should not page again.
    repeats_incident: bool = False


class Source(Struct, kw_only=True, omit_defaults=True):
    """Where a message came from: a place in a topic, or a line of a file."""

    topic: str | None = None
    partition: int | None = None
    offset: int | None = None
    file: str | None = None
    line: int | None = None


class RejectedEvent(Struct, kw_only=True):
    """A message that could not be used, with the reason and the start of its text."""

    v: Literal[1] = 1
    source: Source
    reason: str
    message: str


def rejection(source: Source, reason: str, message: bytes | None) -> RejectedEvent:
    """The event for a message, which is cut to the stated length."""
    text = (message or b"")[: 4 * REJECTED_MESSAGE_CHARACTERS].decode(errors="backslashreplace")
    return RejectedEvent(source=source, reason=reason, message=text[:REJECTED_MESSAGE_CHARACTERS])
