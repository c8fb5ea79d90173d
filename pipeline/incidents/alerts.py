"""One key's detectors, wired to its life cycle."""

from collections import deque

from msgspec import field
from msgspec.structs import replace

from pipeline.detectors.alarm import Alarm, Alarms
from pipeline.detectors.base import WHOLE_KEY, Detector, Fault, Moment, Report
from pipeline.detectors.limit import Excess, LimitDetector
from pipeline.detectors.silence import Silence, SilenceState
from pipeline.detectors.stuck import Stuck
from pipeline.detectors.unusual import Unusual, UnusualState
from pipeline.events import AnomalyEvent
from pipeline.incidents.life_cycle import LifeCycle, LifeCycleState
from pipeline.join.age import AgeState
from pipeline.records import Kind, Reading, Role
from pipeline.score.score import Scorer, ScorerState
from pipeline.settings import milliseconds
from pipeline.settings.anomalies import AnomalySettings
from pipeline.state import Part
from pipeline.status import Trace
from pipeline.variables import Registry

_CRITICAL, _COUNTER = Role.CRITICAL, Kind.COUNTER


class AlertsState(Part):
    alarms: dict[str, Alarm] = {}
    limits: dict[str, Excess] = {}
    silence: SilenceState = field(default_factory=SilenceState)
    stuck: list[str] = []
    unusual: UnusualState = field(default_factory=UnusualState)
    scorer: ScorerState = field(default_factory=ScorerState)
    life_cycle: LifeCycleState = field(default_factory=LifeCycleState)


class Alerts:
    """The joiner's listener.

    The joiner goes through a whole batch before the models do. So what is found in its readings waits in a
    queue, until the models have come as far.
    """

    def __init__(
        self, key: str, settings: AnomalySettings, registry: Registry, age: AgeState, state: AlertsState
    ) -> None:
        self._registry, self._age = registry, age
        self._queue: deque[Report] = deque()
        self.traces: list[Trace] = []
        # The readings are from the past, though the key's clock follows them.
        self.takes_history = False
        self.alarms = Alarms(registry, self._queue.append, state.alarms)
        self.limits = LimitDetector(registry, self._queue.append, state.limits)
        self.silence = Silence(key, registry, age, self._queue.append, state.silence)
        self.stuck = Stuck(registry, age, self._queue.append, state.stuck)
        self.unusual = Unusual(settings, self._take_in_turn, state.unusual)
        self.scorer = Scorer(state.scorer)
        detectors: dict[Fault, Detector] = {
            "alarm": self.alarms,
            "limit": self.limits,
            "silent": self.silence,
            "stuck": self.stuck,
            "unusual": self.unusual,
        }
        normal_after = milliseconds(settings.normal_after)
        self.life_cycle = LifeCycle(key, detectors, registry.choices.muted, normal_after, state.life_cycle)
        self.unusual.know(registry.variables)
        self.life_cycle.confirm()

    def state(self) -> AlertsState:
        return AlertsState(
            alarms=self.alarms.state,
            limits=self.limits.state,
            silence=self.silence.state,
            stuck=self.stuck.state,
            unusual=self.unusual.state(),
            scorer=self.scorer.state(),
            life_cycle=self.life_cycle.state,
        )

    def afresh(self, at: Moment) -> AlertsState:
        """Ends every incident but those of alarms, and returns the state of a key that starts again."""
        self.life_cycle.end_all("retired", at, but=["alarm"])
        return AlertsState(
            alarms=self.alarms.state, life_cycle=replace(self.life_cycle.state, resolved=[], lately=[])
        )

    @property
    def has_lasting_fault(self) -> bool:
        """The silence of a key that was heard on one occasion only is none: that key was a stray."""
        names = self.life_cycle.unanswered()
        return bool(names - {WHOLE_KEY} if self.silence.was_heard_once else names)

    def set_away(self, away: bool) -> None:
        self.silence.away = self.stuck.away = away

    def heard(self, reading: Reading, time: int | None, clock: int | None, seq: int) -> None:
        hear, alarms, limits = self._registry.hear, self.alarms, self.limits
        now = self._age.age if time is None else time
        if time is not None:
            self.silence.heard(reading, time, seq)
        for name, value in reading.values.items():
            if value is not None and (sensor := hear(name, value, reading, time)):
                if sensor.variable.role is _CRITICAL or name in alarms.state:
                    alarms.read(sensor, value, time, Moment(seq, time), current=not self.takes_history)
                if sensor.variable.limits and sensor.variable.kind is not _COUNTER:
                    limits.read(sensor, value, now)
        for name, charge in reading.batteries.items() if reading.batteries else ():
            if isinstance(charge, str) and charge.isdecimal():
                known = self._registry.find(name)
                if not (known and isinstance(known.latest, float)):
                    continue
                charge = float(charge)
            if name not in reading.values and (sensor := hear(name, charge, reading, time, battery=True)):
                limits.read(sensor, charge, now)
        if limits.state:
            # One reading's time may be wild, so what it does not report goes by the key's clock.
            limits.check(now if clock is None else min(clock, now), Moment(seq, time))

    def heard_aside(self, reading: Reading, clock: int | None, seq: int) -> None:
        """An alarm's reading counts, whatever its time. Only history that was sent as such does not."""
        at = Moment(seq, reading.time if clock is None else clock)
        for name, value in reading.values.items():
            known = self.alarms.state.get(name)
            past = known and known.time is not None and reading.time is not None and reading.time < known.time
            if (
                value is None
                or (past and reading.received is None)
                or not self._registry.is_critical(name, value, reading)
            ):
                continue
            if sensor := self._registry.hear(name, value, reading, at.time):
                self.alarms.read(sensor, value, reading.time, at)

    def needs_reading_by(self) -> float:
        return self.limits.due()

    def quiet_ranges(self) -> dict[str, tuple[float, float]]:
        return self.limits.quiet_ranges()

    def quiet_until(self) -> float | None:
        found = self.limits.state or self.silence.state.found or self.stuck.state
        if found or self.life_cycle.is_waiting or any(each.tripped for each in self.alarms.state.values()):
            return None
        meters = (each for each in self._registry.variables if each.kind is _COUNTER)
        return 0 if any(each.limits for each in meters) else self.stuck.quiet_until()

    def look(self, seq: int) -> None:
        at = Moment(seq, self._age.time)
        self.silence.look(at)
        self.stuck.look(at)
        now = self._age.age if at.time is None else at.time
        self.limits.read_meters(now)
        if self.limits.state:
            self.limits.check(now, at)
        if self.life_cycle.is_waiting:
            self._queue.append(Report(at))

    def resumed(self, gap: int, seq: int) -> None:
        self.silence.resumed(gap, Moment(seq, self._age.time))

    @property
    def has_reports(self) -> bool:
        return bool(self._queue)

    def publish(self) -> list[AnomalyEvent]:
        """What has happened since the last call."""
        while self._queue:
            self.life_cycle.take(self._queue.popleft())
        events, self.life_cycle.events = self.life_cycle.events, []
        return events

    def _take_in_turn(self, report: Report) -> None:
        life_cycle, queue = self.life_cycle, self._queue
        while queue and queue[0].at.seq <= report.at.seq:
            life_cycle.take(queue.popleft())
        told = len(life_cycle.events)
        life_cycle.take(report)
        for event in life_cycle.events[told:]:
            if event.variables and (
                trace := self.unusual.trace(event.id, event.variables[0].name, report.at.time)
            ):
                self.traces.append(trace)
