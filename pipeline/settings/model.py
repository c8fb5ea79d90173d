"""Settings of the density model."""

from pipeline.settings.units import Section


class ModelSettings(Section, frozen=True):
    """The `[model]` table."""

    landmarks: int = 16
    representatives: int = 128
    theta: int = 10
    memory: str = "14d"
    memory_instances: int = 10_000
