"""Settings of the shift test."""

from pipeline.settings.units import Section


class ShiftSettings(Section, frozen=True):
    """The `[shifts]` table."""

    x: tuple[str, ...] = ()
    y: tuple[str, ...] = ()
