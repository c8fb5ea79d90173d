"""Settings of scores and incidents."""

from pipeline.settings.units import Section


class AnomalySettings(Section, frozen=True):
    """The `[anomalies]` table."""
