"""What processing gives."""

from collections import Counter
from dataclasses import dataclass, field

from pipeline.events import AnomalyEvent, DensityEvent, ShiftEvent
from pipeline.shift import ClosedWindow


@dataclass(slots=True)
class Output:
    """Events in order per key, one-off warnings, and counts of irregular readings by reason."""

    density: list[DensityEvent] = field(default_factory=list)
    anomalies: list[AnomalyEvent] = field(default_factory=list)
    windows: list[ClosedWindow] = field(default_factory=list)
    shifts: list[ShiftEvent] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    counts: Counter[str] = field(default_factory=Counter)
