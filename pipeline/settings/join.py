"""Settings of the step from readings to instances."""

from pipeline.records import DAY
from pipeline.settings.units import Section, milliseconds


class JoinSettings(Section, frozen=True):
    """The `[join]` table."""

    # How far a reading may trail the key's newest one and still be joined in its place.
    lateness: str = "1m"

    def __post_init__(self) -> None:
        if milliseconds(self.lateness) > DAY:
            raise ValueError("`lateness` must be at most 1d")
