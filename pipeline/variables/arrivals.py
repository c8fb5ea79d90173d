"""How long something usually takes to happen again, and how long is too long."""

from math import log10, sqrt

from msgspec import Struct

from pipeline.records import DAY, HOUR

_BEATS_TO_JUDGE = 8
_LONGEST_KEPT_A_DAY = 0.5 ** (1 / 56)
_EXCESS_KEPT_A_DAY = 0.5 ** (1 / 7)
# Each fault raises the limit, so that a flaky sensor is not reported again and again.
_BACK_OFF = 1.5
# How much longer we wait for what has a reason to be idle.
PATIENCE = 4
# Sensors that stop this close together are taken to have one cause.
TOGETHER = HOUR


def gap_score(gap: float, limit: float) -> float:
    """On the scale of the instances' scores: a gap at its limit is about as rare as any other incident."""
    return 3.3 + 2.5 * log10(max(gap / limit, 1.0))


# These methods stand outside their class so that a kernel can call them too.


def mean_of(gaps: "ArrivalStatistics") -> int:
    return (gaps.last - gaps.first) // max(gaps.beats, 1)


def is_occasional(gaps: "ArrivalStatistics") -> bool:
    """Whether beats are few and irregular, as when a person causes them."""
    mean = mean_of(gaps)
    return mean > 4 * HOUR and gaps.longest > 2 * mean


def limit_of(gaps: "ArrivalStatistics", patient: bool = False) -> float:
    """The longest gap that is no cause for alarm."""
    # The fewer gaps we have seen, the further the next may exceed them all.
    margin = 2.5 + 15 / sqrt(gaps.beats + 1)
    if patient or is_occasional(gaps):
        margin *= PATIENCE
    # Until a whole day has been seen, a gap may just be the first night.
    return max(margin * gaps.longest, HOUR if gaps.last - gaps.first >= DAY else DAY)


def beat(gaps: "ArrivalStatistics", time: int) -> None:
    gap = time - gaps.last
    if gap > gaps.longest:
        if gap <= limit_of(gaps, False):
            gaps.longest = gap
        else:
            gaps.longest = max(int(gaps.longest * _BACK_OFF), min(gap, gaps.excess))
            gaps.excess = gap
    gaps.last = time
    gaps.beats += 1
    gaps.alarmed = False


class ArrivalStatistics(Struct, gc=False):
    """The gaps between beats: a key's readings, a sensor's reports, or its changes of value."""

    first: int
    last: int
    beats: int = 0
    longest: int = 0
    # The latest gap past the limit. One such gap is a fault, and a second makes it a habit.
    excess: int = 0
    # The present gap has been reported.
    alarmed: bool = False

    @property
    def known(self) -> bool:
        return self.beats >= _BEATS_TO_JUDGE

    mean = property(mean_of)
    occasional = property(is_occasional)
    limit = limit_of
    beat = beat

    def pardon(self, time: int) -> None:
        """Ends the present gap, and learns nothing from it."""
        self.last, self.alarmed = time, False

    def forget_a_day(self, time: int) -> None:
        if time - self.last < DAY:
            self.longest = int(self.longest * _LONGEST_KEPT_A_DAY)
            self.excess = int(self.excess * _EXCESS_KEPT_A_DAY)
