"""A key's event-time clock, which no single timestamp can move far."""

from enum import Enum, auto

from msgspec import Struct

from pipeline.records import DAY, HOUR, SECOND

YEAR = 365 * DAY
# Years 2 to 9998, so that every time can be printed in every zone.
FIRST_TIME, LAST_TIME = -1967 * YEAR, 8033 * YEAR - 1
# A device that has not set its clock starts from 1970, 1980 or 2000.
UNSET_BEFORE = 31 * YEAR
_OLDEST_HISTORY, _MOVES_TO_TRUST = 5 * YEAR, 32
_ALWAYS_TRUSTED = 10 * SECOND
_BURST = 2 * SECOND
_GAPS_KEPT = 4
_READINGS_TO_REWIND = 8
_ALONE_TO_REWIND = HOUR


class Verdict(Enum):
    """What a timestamp means for the clock."""

    FINE = auto()
    # It shows that the time which was in doubt ran ahead.
    REFUTES = auto()
    # It shows that a jump which the clock followed was wrong, and the clock has gone back.
    REWINDS = auto()


# Looking a member up takes as long as a call.
FINE = Verdict.FINE


def trusted_step_of(clock: "Clock") -> int:
    """A step shorter than this is too ordinary to wait for a second reading."""
    step = 2 * clock.usual_step
    return step if step > _ALWAYS_TRUSTED else _ALWAYS_TRUSTED


def note_step(clock: "Clock", step: int) -> None:
    clock.moves += 1
    if clock.usual_step:
        longest = 2 * trusted_step_of(clock)
        clock.usual_step += ((step if step < longest else longest) - clock.usual_step) // 4
    else:
        clock.usual_step = min(step, clock.last_step)
    clock.last_step = step


class Clock(Struct, gc=False):
    """The latest time that two readings vouch for."""

    now: int | None = None
    # A time ahead of `now` that only one reading vouches for.
    doubted: int | None = None
    usual_step: int = 0
    last_step: int = 0
    # The latest long jumps, and how many readings in a row have come from inside one, since when.
    gaps: list[tuple[int, int]] = []
    strays: int = 0
    strays_since: int = 0
    moves: int = 0

    @property
    def best_guess(self) -> int | None:
        return self.doubted if self.now is None else self.now

    trusted_step = property(trusted_step_of)

    def observe(self, time: int, lateness: int, trailing: bool) -> Verdict:
        """Takes a reading's time, which may trail earlier ones by `lateness` and contradict nothing.

        `trailing` says that it comes from a device whose own times have not gone back.
        """
        now, doubted = self.now, self.doubted
        if now is not None and time <= now:
            return self._observe_past(time, now, lateness, trailing)
        if now is None and doubted is not None and abs(time - doubted) > YEAR:
            # One of the key's first times is wrong. Keep the likelier, unless it is contradicted twice.
            keep = not self.strays and (time < UNSET_BEFORE or UNSET_BEFORE <= doubted < time)
            self.doubted, self.strays = (doubted, 1) if keep else (time, 0)
            return FINE
        self.strays = 0
        if doubted is None or time == doubted:
            self.doubted = time
            return FINE
        first, last = (time, doubted) if time < doubted else (doubted, time)
        # A device's burst of parts is one witness, which is not enough for a long jump.
        if lateness and now is not None and first - now > HOUR and abs(time - doubted) <= _BURST:
            self.doubted = first
            return FINE
        self._move(first)
        if time < doubted - lateness:
            self.doubted = None
            return Verdict.REFUTES
        self.doubted = last
        return FINE

    def trust_ordinary_step(self) -> None:
        """Follows the time in doubt at once, if it is about when the next reading was due."""
        if self.now is not None and self.doubted is not None and self.doubted - self.now < self.trusted_step:
            self._move(self.doubted)
            self.doubted = None

    def _move(self, time: int) -> None:
        now, self.now = self.now, time
        if now is None:
            self.gaps.append((UNSET_BEFORE, time))
            return
        if time - now > HOUR and time - now > self.trusted_step:
            self.gaps = [*self.gaps[1 - _GAPS_KEPT :], (now, time)]
        note_step(self, time - now)

    def _is_in_gap(self, time: int) -> bool:
        # Once the clock has run a while, what lies a little before its first time is history that comes late.
        history = _OLDEST_HISTORY if self.moves >= _MOVES_TO_TRUST else 0
        return any(start < time < end - history * (start == UNSET_BEFORE) for start, end in self.gaps)

    def _observe_past(self, time: int, now: int, lateness: int, trailing: bool) -> Verdict:
        # A real gap holds no readings, so a run of them from inside it means the jump was wrong.
        if time < now - max(HOUR, lateness) and self._is_in_gap(time):
            self.strays_since = min(self.strays_since, time) if self.strays else time
            self.strays += 1
            # While two devices disagree, the clock must not swing between them.
            contested = trailing and time - self.strays_since < _ALONE_TO_REWIND
            if self.strays < _READINGS_TO_REWIND or contested:
                return FINE
            self.now, self.doubted, self.strays = time, None, 0
            self.gaps = [(start, min(end, time)) for start, end in self.gaps if start < time]
            return Verdict.REWINDS
        self.strays = 0
        if self.doubted is not None and now - lateness <= time < self.doubted - lateness:
            self.doubted = None
            return Verdict.REFUTES
        return FINE
