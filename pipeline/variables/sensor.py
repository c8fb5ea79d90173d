"""One variable of a key, and what has been learned of its habits."""

from math import inf, isnan, nan

from msgspec import Struct, field

from pipeline.records import DAY, MINUTE, About, Kind, Role, SensorClass, Variable
from pipeline.variables.arrivals import ArrivalStatistics, beat
from pipeline.variables.behaviour import Behaviour
from pipeline.variables.classes import Sample
from pipeline.variables.kinds import Compass, Meter, code_of

_RESTING_SHARE_OF_RANGE = 0.02
_GAUGE, _COUNTER, _ANGLE = Kind.GAUGE, Kind.COUNTER, Kind.ANGLE
LONGEST_WAKING = 5 * MINUTE


class Sensor(Struct, gc=False):
    """A variable. Its arrival statistics run on the key's age, which leaves outages out."""

    variable: Variable
    reports: ArrivalStatistics
    changes: ArrivalStatistics
    about: About | None = None
    # It becomes a column with its first instance.
    is_column: bool = False
    # The latest report: a number as sent, or the code of a text.
    raw: float = nan
    # The range of the values before `raw`.
    low: float = inf
    high: float = -inf
    wrong_in_a_row: int = 0
    converter: Meter | Compass | None = None
    # For joined readings: what the next instance gets, when it was sent, and when it lapses.
    held: float = nan
    held_since: int | None = None
    held_until: int | None = None
    # The age since which it has been reported as missing, and the longest that has lasted before.
    missing_since: int | None = None
    longest_absence: int = 0
    # When it last came back, and for how long it stayed; and whether it was then gone for longer than that.
    awake_since: int = 0
    awake_for: int | None = 0
    sleeps: bool = False
    # What its class depends on. Its behaviour is kept only while that may tell.
    sample: Sample = "number"
    is_battery: bool = False
    behaviour: Behaviour | None = field(default_factory=Behaviour)
    observed: SensorClass | None = None
    # How many of its first values have been looked at, and how many more of them were in °F than not.
    votes: int = 0
    fahrenheit_votes: int = 0
    past_limit: bool = False
    # The latest value as it arrived, which instances may show only later, and its time.
    latest: float | str | None = None
    heard_at: int | None = None

    @property
    def guards(self) -> bool:
        """It is an alarm, or has limits on what it measures."""
        return self.variable.role is Role.CRITICAL or (
            self.variable.limits is not None and not self.is_battery
        )

    @property
    def resting(self) -> bool:
        """Whether it is back at the bottom of its range or at zero, like a TV that is off."""
        near = _RESTING_SHARE_OF_RANGE * (self.high - self.low)
        return abs(self.raw - self.low) <= near or self.low <= self.raw == 0 <= self.high

    @property
    def repeats_itself(self) -> bool:
        """Whether it often reports an unchanged value."""
        return self.reports.beats > 1.25 * self.changes.beats

    @property
    def may_idle(self) -> bool:
        """Whether a sensor that is sent only on change would have a reason to say nothing."""
        if isnan(self.held):
            return False
        if self.variable.kind is Kind.NOMINAL or self.variable.kind is Kind.COUNTER:
            return True
        return self.resting and not self.repeats_itself

    def go_missing(self, age: int, time: int) -> None:
        """A device that sleeps signs off after each reading, which then stands until the next is overdue."""
        if self.awake_for is None:
            self.awake_for = time - self.awake_since
        if self.sleeps and self.awake_for <= LONGEST_WAKING:
            return
        self.held = nan
        if self.missing_since is None:
            self.missing_since = age

    def rewind(self, time: int) -> None:
        """Takes up an earlier time, after the key's clock has gone back."""
        self.held_since = None
        if self.held_until is not None:
            self.held_until = time
        if isinstance(self.converter, Meter):
            self.converter = None

    def read(self, value: float | str, time: int, age: int, shortest_interval: int = 1) -> float:
        """Takes a report of the right type, and returns the value to model."""
        number = code_of(value, self.variable.labels) if isinstance(value, str) else value
        self.wrong_in_a_row = 0
        if (awake := self.awake_for) is not None:
            self.sleeps = self.awake_since != 0 and 2 * awake < min(
                time - self.awake_since, 2 * LONGEST_WAKING
            )
            self.awake_since, self.awake_for = time, None
        if self.missing_since is not None:
            # A long fault is no habit.
            absence = min(age - self.missing_since, max(2 * self.longest_absence, DAY // 2))
            self.missing_since, self.longest_absence = None, max(self.longest_absence, absence)
        note_report(self, number, age)
        return number if self.variable.kind is _GAUGE else self._convert(number, time, shortest_interval)

    def _convert(self, number: float, time: int, shortest_interval: int) -> float:
        if self.variable.kind is _COUNTER:
            if not isinstance(self.converter, Meter):
                self.converter = Meter(number, time)
            return self.converter.read(number, time, shortest_interval)
        if self.variable.kind is _ANGLE:
            if not isinstance(self.converter, Compass):
                self.converter = Compass(number % 360)
            return self.converter.read(number)
        return number


def note_report(sensor: Sensor, number: float, age: int) -> None:
    """Learns how often the sensor reports and changes, and over what range."""
    if age > sensor.reports.last:
        beat(sensor.reports, age)
    raw = sensor.raw
    if number != raw:
        if raw < sensor.low:
            sensor.low = raw
        if raw > sensor.high:
            sensor.high = raw
        sensor.raw = number
        if age > sensor.changes.last:
            beat(sensor.changes, age)
