"""Settings of the step from readings to instances."""

from pipeline.settings.units import Section


class JoinSettings(Section, frozen=True):
    """The `[join]` table."""
