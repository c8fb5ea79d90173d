"""One key's way from readings to densities, incidents and closed windows."""

from contextlib import suppress
from functools import partial
from typing import Any, ClassVar

from msgspec import field

from pipeline.course import Course
from pipeline.decode import descriptions
from pipeline.detectors.base import Moment
from pipeline.engine.command_state import CommandState
from pipeline.engine.course import Courses
from pipeline.engine.failures import failure, reason_for
from pipeline.engine.live import Gatherer, Round
from pipeline.engine.output import Output
from pipeline.engine.scoring import Scoring
from pipeline.events import AnomalyEvent
from pipeline.incidents.alerts import Alerts, AlertsState
from pipeline.join import Joiner, JoinState
from pipeline.models.evidence import Models, ModelsState
from pipeline.models.jdd import ClosedWindow, Windows, WindowsState
from pipeline.records import HOUR, Description, Reading, Variable
from pipeline.settings import StreamSettings
from pipeline.spelling import did_you_mean
from pipeline.state import Part
from pipeline.state.migrations.checks import carry_checks

# After this many failures in a row, it is the key's state that is at fault.
_MOST_FAILURES = 8


class StreamState(Part):
    VERSION: ClassVar[int] = 2
    # Those in force when it was stored.
    settings: dict[str, Any]
    join: JoinState
    models: ModelsState
    alerts: AlertsState
    windows: WindowsState
    command_state: CommandState = field(default_factory=CommandState, name="wishes")
    descriptions: dict[str, Description] = {}
    # The readings in a row on which processing has failed.
    failures: int = 0

    def upgrade(self) -> None:
        carry_checks(self.models, self.alerts.unusual)


class Stages:
    """The whole state of one key, but for its shift history."""

    def __init__(
        self,
        key: str,
        settings: StreamSettings,
        first_seq: int = 0,
        first_window: int = 0,
        state: StreamState | None = None,
    ) -> None:
        self.key, self.settings = key, settings
        self._command_state = state.command_state if state else CommandState()
        self._descriptions = state.descriptions if state else {}
        # The owner has had everything dropped, and nothing has been heard since.
        self.forgotten = False
        self._failures = state.failures if state else 0
        if state:
            self._assemble(state.join, state.alerts, state.models, state.windows)
        else:
            self._assemble(JoinState(seq=first_seq), AlertsState(), first_window=first_window)

    def _assemble(
        self,
        join: JoinState,
        alerts: AlertsState,
        models: ModelsState | None = None,
        windows: WindowsState | None = None,
        first_window: int = 0,
    ) -> None:
        key, settings = self.key, self.settings
        self._joiner = joiner = Joiner(settings, join, key)
        self.models = Models(settings, models)
        self._alerts = joiner.age.listener = Alerts(
            key, settings.anomalies, joiner.registry, joiner.age.state, alerts
        )
        self._alerts.set_away(self._command_state.away)
        self._alerts.silence.left_out = partial(descriptions.left_out, key, self._descriptions)
        self._windows = Windows(key, settings, windows, first_window)
        self._courses = Courses(key, settings.timezone, self._alerts.unusual)
        self.scoring = Scoring(key, self.models, self._alerts.unusual, self._alerts.scorer)
        self.gatherer = Gatherer(settings.timezone, joiner, self.scoring, self._windows)

    def state(self) -> StreamState:
        self._update_joiner()
        self.gatherer.update_window()
        return StreamState(
            settings=self.settings.plain(),
            join=self._joiner.state(),
            models=self.models.state(),
            alerts=self._alerts.state(),
            windows=self._windows.state(),
            command_state=self._command_state,
            descriptions=self._descriptions,
            failures=self._failures,
        )

    @property
    def seq(self) -> int:
        """The number of the next instance."""
        gatherer = self.gatherer
        return self._joiner.seq + (gatherer.steady.made if gatherer.steady else gatherer.skipped)

    @property
    def variables(self) -> tuple[Variable, ...]:
        return self._joiner.registry.variables

    @property
    def labels(self) -> dict[str, str]:
        return self._joiner.key_labels

    @property
    def next_window(self) -> int:
        return self._windows.next_number

    @property
    def clock(self) -> int | None:
        if steady := self.gatherer.steady:
            return steady.now
        return self.gatherer.now if self.gatherer.skipped else self._joiner.clock

    @property
    def is_guarding(self) -> bool:
        """It has an alarm, a limit or an open incident, and so must be kept however few its readings."""
        registry = self._joiner.registry
        guards = any(each.guards for each in (*registry.sensors.values(), *registry.unmodelled.values()))
        return guards or bool(self._alerts.life_cycle.state.open)

    @property
    def has_lasting_fault(self) -> bool:
        self.gatherer.update_sensors()
        return self._alerts.has_lasting_fault

    @property
    def heard(self) -> int | None:
        """The time of its latest reading, which its clock follows only once another has come."""
        self.gatherer.update_sensors()
        return max(filter(None, (self.clock, self._alerts.silence.state.heard)), default=None)

    @property
    def longest_gap(self) -> int:
        """The longest that is usual between two of its readings, and at least an hour."""
        self.gatherer.update_sensors()
        return max(self._joiner.age.state.readings.longest, HOUR)

    def open_incidents(self) -> list[AnomalyEvent]:
        return [incident.event for incident in self._alerts.life_cycle.state.open]

    def expire(self, output: Output) -> None:
        """Ends every open incident, for a stream that is about to be dropped."""
        self._alerts.life_cycle.adopt(self._now)
        self._alerts.life_cycle.end_all("expired", self._now)
        self._publish(output)
        output.courses += self.open_course()

    @property
    def _now(self) -> Moment:
        return Moment(self.seq, self.clock)

    def finish(self, error: Exception | None, output: Output) -> None:
        """After a round in which its instances have needed more than the kernel."""
        self.gatherer.address = self.scoring.pins.address
        try:
            self._publish(output)
        except Exception as another:
            error = another
        if error:
            self._interrupt()
            self._note_failure({"key": self.key}, error, output)

    def _update_joiner(self) -> None:
        """Before its state is read."""
        if self.gatherer.steady:
            self.gatherer.update_sensors()
        else:
            self.gatherer.update_joiner()

    def _interrupt(self) -> None:
        self.gatherer.update_joiner()
        self.gatherer.close()

    def _take_guarded(self, readings: list[Reading], output: Output, into: Round | None = None) -> None:
        """No reading may stop the other keys, or keep an alarm from being heard."""
        try:
            self._take(readings, output, into)
            self._failures = 0
        except Exception as error:
            if len(readings) > 1:
                for reading in readings:
                    self._take_guarded([reading], output)
                return
            with suppress(Exception):
                self._alerts.heard_aside(readings[0], self.clock, self.seq)
            self._publish(output)
            self._note_failure(readings[0], error, output)

    def _note_failure(self, record: object, error: Exception, output: Output) -> None:
        output.rejected.append(failure(record, error))
        self._failures += 1
        if self._failures >= _MOST_FAILURES:
            output.notes.append(f"stream {self.key!r} starts afresh, since {reason_for(error)}")
            self._start_afresh(output, with_choices=True)

    def _start_afresh(self, output: Output, with_choices: bool) -> None:
        alerts, self._failures = self._alerts.afresh(self._now), 0
        self._publish(output)
        join = JoinState(seq=self.seq, registry=self._joiner.registry.afresh(with_choices))
        self._assemble(join, alerts, first_window=self.next_window)

    def _take(self, readings: list[Reading], output: Output, into: Round | None) -> None:
        notes: list[str] = []
        alerts, gatherer, self.forgotten = self._alerts, self.gatherer, False
        made = self._joiner.join(readings, notes, output.counts, self._command_state.away)
        if not (notes or alerts.has_reports) and (
            not made or (into and len(made) == 1 and gatherer.take(made[0], into))
        ):
            return
        closed: list[ClosedWindow] = []
        for rows in made:
            gatherer.update_window()
            gatherer.close()
            block = rows.block(self.settings.timezone)
            self.scoring.process(block, output.density)
            closed += self._windows.process(block, output.counts)
            gatherer.open(block)
        self._publish(output)
        for window in closed:
            troubled = {} if window.end is None else alerts.life_cycle.troubled(window.end)
            harmed = (column.identity for column in window.columns if troubled.get(column.name))
            window.held = sorted({*window.held, *harmed})
            window.in_incident = [column.identity for column in window.columns if column.name in troubled]
            notes += self._misspelt_groups(window.names) if window.first else []
        output.windows += closed
        for note in notes:
            output.notes.append(f"stream {self.key!r}: {note}")

    def open_course(self) -> list[Course]:
        return self._courses.open(self.variables)

    def _publish(self, output: Output) -> None:
        self._courses.publish(output)
        output.anomalies += self._alerts.publish()
        if self._alerts.traces:
            output.traces += self._alerts.traces
            self._alerts.traces.clear()
        if self.scoring.must_hold:
            self.gatherer.close()

    def _misspelt_groups(self, names: list[str]) -> list[str]:
        """Asked once the first window has closed, since a home's sensors turn up one by one."""
        return [
            f"{entry!r} in [shifts] matches none of its variables{did_you_mean(entry, names, 0.6)}"
            for entry in (self.settings.shifts.unmatched(names) if names else ())
        ]
