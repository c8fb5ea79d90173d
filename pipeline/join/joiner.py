"""Turns one key's readings into blocks of instances."""

from collections import Counter

from msgspec import field

from pipeline.events import moment
from pipeline.join.age import Age, AgeState
from pipeline.join.clock import FINE, FIRST_TIME, LAST_TIME, UNSET_BEFORE, Clock, Verdict
from pipeline.join.instances import Instances, Rows
from pipeline.join.reorder import Reorder, ReorderState
from pipeline.join.sampler import Sampler, SamplerState
from pipeline.join.skew import Skew, SkewState
from pipeline.join.whole_rows import Shortcut, WholeRows
from pipeline.limits import FAR_BEHIND
from pipeline.records import Block, Reading
from pipeline.settings.stream import StreamSettings
from pipeline.settings.units import milliseconds
from pipeline.state import Part
from pipeline.variables import Registry, RegistryState
from pipeline.variables.arrivals import ArrivalStatistics

_DEFAULT_EVERY = "1m"


class JoinState(Part):
    """All that a `Joiner` remembers."""

    seq: int = 0
    clock: Clock = field(default_factory=Clock)
    registry: RegistryState = field(default_factory=RegistryState)
    age: AgeState = field(default_factory=AgeState)
    shortcut: Shortcut | None = field(default=None, name="streak")
    reorder: ReorderState = field(default_factory=ReorderState)
    sampler: SamplerState = field(default_factory=SamplerState)
    skew: SkewState = field(default_factory=SkewState)
    key_labels: dict[str, str] = {}
    # Instances up to this time may hold means, and not readings.
    averaged_until: int | None = None
    # The clock when history was last seen to come late. The rest of that history is no news either.
    stale_until: int | None = None


class Joiner:
    """Passes whole readings on at once, and reorders, holds and samples the others."""

    __slots__ = (
        "_lateness", "_samples_all", "_skew", "_state", "_timezone", "age", "event_clock", "key_labels",
        "registry", "reorder", "sampler", "seq", "whole",
    )  # fmt: skip

    def __init__(self, settings: StreamSettings, state: JoinState, key: str = "") -> None:
        self._lateness = lateness = milliseconds(settings.join.lateness)
        every = milliseconds(settings.every or _DEFAULT_EVERY)
        self._state, self.seq, self.key_labels = state, state.seq, state.key_labels
        self._timezone = settings.timezone
        self._samples_all = settings.every is not None
        self._skew = Skew(state.skew)
        self.event_clock = state.clock
        self.registry = Registry(settings.shifts, state.registry, key)
        self.age = Age(self.registry, state.age)
        self.whole = WholeRows(self.event_clock, self.registry, self.age, lateness, state.shortcut)
        self.reorder = Reorder(lateness, state.reorder)
        self.sampler = Sampler(self.registry, self.age, every, state.sampler)
        if self._samples_all and self.event_clock.now is not None:
            self.whole.end_shortcut()

    @property
    def clock(self) -> int | None:
        """The key's event time, or None while it has no times."""
        return self.event_clock.best_guess

    @property
    def trusted_step(self) -> int:
        return self.event_clock.trusted_step

    @property
    def has_means(self) -> bool:
        return self._state.averaged_until is not None

    def state(self) -> JoinState:
        state = self._state
        state.seq, state.shortcut, state.sampler = self.seq, self.whole.shortcut, self.sampler.state
        state.registry, state.reorder = self.registry.state(), self.reorder.state()
        return state

    def push(
        self, readings: list[Reading], notes: list[str], counts: Counter[str], away: bool = False
    ) -> list[Block]:
        """The instances that these readings complete."""
        return [rows.block(self._timezone) for rows in self.join(readings, notes, counts, away)]

    def join(self, readings: list[Reading], notes: list[str], counts: Counter[str], away: bool) -> list[Rows]:
        """The same, not yet as arrays."""
        output = Instances(self.seq, notes, counts, away, self._state.averaged_until is not None)
        readings = self._skew.correct(readings, notes, counts)
        whole = self.whole
        place = 0
        while place < len(readings):
            if whole.shortcut is not None:
                place += whole.copy(readings, place, whole.shortcut, output)
                self.sampler.state.whole_clock = self.event_clock.now
                if place == len(readings):
                    break
                whole.end_shortcut()
            self._route(readings[place], output)
            place += 1
        self.seq = output.seq
        return output.blocks

    def pass_over(self, rows: int, now: int) -> None:
        """Notes that someone else has made instances of the next rows of the shortcut."""
        assert self.whole.shortcut
        self.whole.pass_over(rows, now, self.whole.shortcut)
        self.sampler.state.whole_clock = self._skew.state.latest = now
        self.seq += rows

    def carry_on(self, instances: int, waiting: list[Reading], watermark: int, sampled: int) -> None:
        """Notes that someone else has joined readings, of which these still wait."""
        self.reorder.carry_on(waiting, watermark)
        self.sampler.carry_on(self.age.state.time, sampled)
        self._skew.state.latest = waiting[-1].time
        self.seq += instances

    def _route(self, reading: Reading, output: Instances) -> None:
        time, clock, listener = reading.time, self.event_clock, self.age.listener
        if time is not None and not FIRST_TIME <= time <= LAST_TIME:
            output.counts["bad_time"] += 1
            time = None
        if time is None:
            time = clock.best_guess
        sampled = reading.joined or (self._samples_all and time is not None)
        trailing = False
        if time is not None:
            watermark = self.reorder.watermark
            if sampled and watermark is not None and time < watermark:
                trailing = self.sampler.is_news(time, reading, watermark)
            if (verdict := clock.observe(time, self._lateness if sampled else 0, trailing)) is not FINE:
                self._undo(verdict, time, output)
            now = clock.now
            if now is not None and time <= now and self._is_stale(time, now, sampled, output):
                if listener:
                    listener.heard_aside(reading, now, output.seq)
                return
            if reading.averaged or output.averaged:
                self._note_means(time, reading.averaged, output)
        if reading.key_labels:
            self.key_labels |= reading.key_labels
        if listener:
            listener.heard(reading, time, clock.best_guess, output.seq)
        if reading.batteries and not reading.values and (time is None or not sampled):
            return  # it is no instance
        if not sampled:
            self.whole.examine(reading, time, output)
            self.sampler.state.whole_clock = self.event_clock.now
        elif time is None:
            self.sampler.take_untimed(reading, output)
        else:
            self._join(time, trailing, reading, output)

    def _is_stale(self, time: int, now: int, sampled: bool, output: Instances) -> bool:
        """History that comes after later readings would teach the model a past that it has left."""
        state = self._state
        if time < UNSET_BEFORE <= now or self.event_clock.strays:
            return False  # a live reading, from a device whose clock is unset or has just come right
        if now - time > FAR_BEHIND + self._lateness:
            if state.stale_until is None or now - state.stale_until > FAR_BEHIND:
                output.notes.append(
                    f"readings from {moment(time).date()} are far behind its clock ({moment(now).date()}) "
                    "and are not learned; to start from history, use `redwatch send --relearn`"
                )
            state.stale_until = now
        elif sampled or state.stale_until is None or not time <= state.stale_until <= now:
            return False
        output.counts["far_behind"] += 1
        return True

    def _note_means(self, time: int, averaged: int, output: Instances) -> None:
        state = self._state
        if averaged:
            state.averaged_until = max(state.averaged_until or time, time + 2 * averaged)
        elif state.averaged_until is not None and time > state.averaged_until:
            state.averaged_until, age = None, self.age.state.age
            for sensor in self.registry.sensors.values():
                sensor.reports, sensor.changes = ArrivalStatistics(age, age), ArrivalStatistics(age, age)
        output.averaged = state.averaged_until is not None

    def _undo(self, verdict: Verdict, time: int, output: Instances) -> None:
        """An earlier time has turned out to be wrong."""
        if verdict is Verdict.REWINDS:
            self.reorder.rewind(time, output)
            self.age.rewind(time)
            self.sampler.rewind()
        else:
            output.counts["bad_time"] += 1
            self.reorder.drop_ahead(time)

    def _join(self, time: int, trailing: bool, reading: Reading, output: Instances) -> None:
        reorder, sampler = self.reorder, self.sampler
        if reorder.watermark is None or time >= reorder.watermark:
            reorder.add(time, reading, output)
        else:
            output.counts["late"] += 1
            if trailing:
                sampler.take(reorder.watermark, time, reading, output)
        for ready_time, ready in reorder.release(self.event_clock.now, output):
            sampler.take(ready_time, ready_time, ready, output)
        if reorder.watermark is not None:
            sampler.catch_up(reorder.watermark, output)
