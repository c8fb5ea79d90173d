"""Settings of the density model."""

from pipeline.settings.units import Section


class ModelSettings(Section, frozen=True):
    """The `[model]` table."""
