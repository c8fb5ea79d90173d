"""Settings of the connection to Kafka, and of the topics that the worker creates."""

from pipeline.settings.units import Section


class KafkaSettings(Section, frozen=True):
    """The `[kafka]` table."""
