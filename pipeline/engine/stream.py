"""One key's readings, with its owner's commands and a live driver's time applied between them."""

from collections.abc import Sequence

from msgspec import structs

from pipeline.commands import Command, Receipt
from pipeline.course import Told
from pipeline.decode import descriptions
from pipeline.detectors.base import Moment
from pipeline.engine.command_state import MOST_PENDING, CommandState
from pipeline.engine.failures import reason_for
from pipeline.engine.key_status import overview
from pipeline.engine.live import Round, SteadyRound
from pipeline.engine.output import Output
from pipeline.engine.scoring import Scoring
from pipeline.engine.stages import Stages, StreamState
from pipeline.events import milliseconds_of
from pipeline.incidents.adoption import Published
from pipeline.incidents.alerts import AlertsState
from pipeline.incidents.answers import Refusal, answer
from pipeline.join import JoinState
from pipeline.records import HOUR, Reading
from pipeline.settings import StreamSettings
from pipeline.status import KeyStatus


class Stream(Stages):
    """What a driver has of one key."""

    @classmethod
    def restore(cls, key: str, settings: StreamSettings, state: StreamState) -> "Stream":
        """Carries on under `settings`, except that a model keeps the shape that it was built with."""
        stream = cls(key, settings, state=state)
        if settings.model != (kept := stream.models.density.settings):
            stream.settings = settings.changed(model=kept)
        return stream

    def catch_up(self, published: Published, output: Output) -> None:
        """Takes over the incidents that were published, once it has come as far as they had."""
        self._interrupt()
        life_cycle, now = self._alerts.life_cycle, self._now
        life_cycle.state.published = published
        if published.is_behind(now._replace(time=now.time and now.time + 1)):
            life_cycle.adopt(now)
        self._publish(output)

    def needs_tick(self, now: int) -> bool:
        """Whether a live driver's time means anything to a key that has sent nothing."""
        clock = self.clock
        if clock is None or self._command_state.history_until:
            return False
        if self._alerts.life_cycle.state.published or (
            self._command_state.pending and self._command_state.next_end <= now
        ):
            return True
        if now - clock > HOUR:
            self.gatherer.update_sensors()
        return self._is_limit_due(now) or (
            now - clock > HOUR and now >= self._alerts.silence.overdue_at(clock)
        )

    def _is_limit_due(self, now: int) -> bool:
        """A sensor that reports only changes may have said its last word past a limit."""
        limits = self._alerts.limits
        return (
            bool(limits.state) and now - (self.heard or now) > HOUR // 2 and limits.due(news_only=True) <= now
        )

    def tick(self, now: int, output: Output) -> None:
        """The key has sent nothing more up to this time."""
        self._interrupt()
        self._alerts.life_cycle.adopt(self._now)
        for command in self._command_state.take_ends(now):
            self._obey(command, output, now)
        if self._is_limit_due(now):
            self._alerts.limits.check(now, Moment(self.seq, now))
        if (clock := self.clock) is not None and now >= self._alerts.silence.overdue_at(clock):
            self._alerts.silence.fell_silent(clock, Moment(self.seq, now))
        self._publish(output)

    def status(self) -> KeyStatus:
        """All but `shift`, which the key's history knows."""
        self._update_joiner()
        return overview(
            self.key, self.settings.timezone, self._joiner, self._alerts, self._command_state, self.models.age
        )

    def process(self, readings: list[Reading], output: Output, into: Round | None = None) -> None:
        """Instances that are left `into` a round must be scored before anything else is done with the key."""
        self.gatherer.update_joiner()
        readings = descriptions.apply(self._descriptions, readings)
        command_state = self._command_state
        if command_state.pending or command_state.history_until:
            self._take_between_commands(readings, output)
        elif readings:
            self._alerts.takes_history = False
            self._take_guarded(readings, output, into)
            if into and not (command_state.away or self._failures):
                self.gatherer.follow_steady(readings[-1], self._descriptions)
        if self._joiner.whole.shortcut and not (command_state.away or command_state.history_until):
            self.gatherer.follow_shortcut(command_state.due)

    def _take_between_commands(self, readings: list[Reading], output: Output) -> None:
        command_state, start = self._command_state, 0
        while start < len(readings):
            stop = (
                _next_stop(readings, start, command_state)
                if command_state.pending or command_state.history_until
                else len(readings)
            )
            self._alerts.takes_history = command_state.history_until is not None
            if command_state.keeps_out(readings[start]):
                output.counts["awaiting_history"] += 1
                self._alerts.heard_aside(readings[start], None, self.seq)
                self._publish(output)
            else:
                self._take_guarded(readings[start:stop], output)
            while command_state.pending and self._is_due(command_state.pending[0]):
                self._obey(command_state.pending.pop(0), output)
            # The clock waits for a second reading, which an alarm may not send for hours.
            if command_state.pending and (heard := self._alerts.silence.state.heard) is not None:
                for command in command_state.take_ends(heard):
                    self._obey(command, output, heard)
            start = stop

    def tell(self, command: Command, output: Output) -> None:
        """Applies a command after the readings so far, or keeps it until the key's clock reaches its time."""
        self._interrupt()
        if self._is_due(command):
            self._obey(command, output)
        elif len(self._command_state.pending) < MOST_PENDING:
            self._command_state.schedule(command)
            self._answer(Receipt(command=command, state="scheduled"), output)
        else:
            reason = f"{MOST_PENDING} commands for this key are waiting for their time already"
            self._answer(Receipt(command=command, state="refused", reason=reason), output)

    def _is_due(self, command: Command) -> bool:
        clock = self._joiner.clock
        if command.command == "reset" and command.until and clock is None:
            return True
        if command.time is not None and (clock is None or clock < milliseconds_of(command.time)):
            return False
        # Before its first instance, a key does not know its variables.
        registry = self._joiner.registry
        return bool(command.variable is None or registry.columns or registry.find(command.variable))

    def _obey(self, command: Command, output: Output, time: int | None = None) -> None:
        self._interrupt()
        at = Moment(self.seq, self.clock if time is None else time)
        try:
            self._apply(command, output, at)
        except Exception as error:
            reason = str(error) if isinstance(error, Refusal) else reason_for(error)
            self._answer(Receipt(command=command, state="refused", reason=f"{self.key!r}: {reason}"), output)
        else:
            self._answer(Receipt(command=command, state="applied"), output, at.time)

    def _apply(self, command: Command, output: Output, at: Moment) -> None:
        command_state, joiner, verb = self._command_state, self._joiner, command.command
        ended = command.until and at.time is not None and milliseconds_of(command.until) <= at.time
        if ended and verb != "reset" and command.time is None:
            raise Refusal("`until` has passed already")
        if verb not in ("away", "back"):
            self._alerts.life_cycle.adopt(at)  # an answer is about what was published
        if verb == "forget":
            self._alerts.life_cycle.end_all("retired", at)
            self._publish(output)
            command_state.clear()
            self._descriptions.clear()
            command_state.pending, command_state.receipts, self.forgotten = [], [], True
            self._assemble(JoinState(seq=self.seq), AlertsState(), first_window=self.next_window)
            output.windows.append(command)
        elif verb == "reset":
            # To learn from history is no reason to drop the owner's limits.
            command_state.clear(command.until)
            output.courses += self.open_course()
            self._start_afresh(output, with_choices=command.until is not None)
            output.windows.append(command)
        elif verb in ("away", "back"):
            command_state.away, command_state.away_until = verb == "away", command.until
            self._alerts.set_away(command_state.away)
            command_state.arrange_end(command)
        else:
            names = answer(command, self._alerts, joiner.registry, at, joiner.age.state.age)
            self._publish(output)
            if verb == "renamed":
                command_state.follow_rename(command.variable or "", names[0])
                output.windows.append(command)
            elif verb in ("mute", "unmute"):
                command_state.arrange_end(command)
            if verb in ("fine", "mute", "replaced", "retire"):
                output.windows += [structs.replace(command, id=None, variable=name) for name in names]

    def _answer(self, receipt: Receipt, output: Output, time: int | None = None) -> None:
        self._command_state.note(receipt)
        output.receipts.append(receipt)
        if receipt.state != "scheduled":
            told = Told(
                key=self.key, receipt=receipt, time=time or self.clock, seq=self.seq, window=self.next_window
            )
            output.courses.append(told)


def process_keys(work: Sequence[tuple[Stream, list[Reading]]], output: Output) -> None:
    """Processes the readings of many keys, each key at most once."""
    gathered, steady, steady_work = Round(), SteadyRound(), []
    for item in work:
        stream, readings = item
        gatherer = stream.gatherer
        if gatherer.steady and steady.take(gatherer, gatherer.steady, readings):
            steady_work.append(item)
        elif len(readings) > 1 or not gatherer.copy(readings[0], gathered):
            stream.process(readings, output, gathered)
    _finish(work, gathered.score(output.density), output)
    if steady_work:
        _finish(steady_work, steady.score(output.density, output.counts), output)
        gathered = Round()
        for place, count in steady.left:
            stream, readings = steady_work[place]
            stream.process(readings[-count:], output, gathered)
        _finish(steady_work, gathered.score(output.density), output)


def _finish(
    work: Sequence[tuple[Stream, list[Reading]]], attended: dict[Scoring, Exception | None], output: Output
) -> None:
    for stream, _ in work if attended else ():
        if stream.scoring in attended:
            stream.finish(attended[stream.scoring], output)


def _next_stop(readings: list[Reading], start: int, command_state: CommandState) -> int:
    """The end of the readings that can go together: only the last of them can bring a command's time."""
    due = min(command_state.due, command_state.history_until or command_state.due)
    for place in range(start, len(readings)):
        time = readings[place].time
        if time is None or time >= due or readings[place].received is not None:
            return max(place, start + 1)
    return len(readings)
