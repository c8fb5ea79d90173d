"""The topics of one pipeline, and where a key lives in them."""

from collections.abc import Collection
from functools import lru_cache
from typing import NamedTuple

from aiokafka.partitioner import murmur2

from pipeline.records import DAY, HOUR, MINUTE
from pipeline.settings import Settings, milliseconds

# Recovery reads whatever is not compacted yet, and only a closed segment can be.
_CHANGELOG = {
    "cleanup.policy": "compact",
    "segment.bytes": str(32 << 20),
    "segment.ms": str(10 * MINUTE),
    "delete.retention.ms": str(HOUR),
}
_HOP = {"cleanup.policy": "delete", "retention.ms": str(7 * DAY)}


class Topics(NamedTuple):
    density: str
    anomalies: str
    shifts: str
    rejected: str
    readings: str
    windows: str
    models: str
    histories: str

    @classmethod
    def of(cls, name: str) -> "Topics":
        return cls(*(f"{name}.{kind}" for kind in cls._fields))

    def internal(self) -> dict[str, dict[str, str]]:
        """The topics that must have equal partition counts, with their configuration."""
        return {self.readings: _HOP, self.windows: _HOP, self.models: _CHANGELOG, self.histories: _CHANGELOG}

    def outputs(self, settings: Settings) -> dict[str, dict[str, str]]:
        config = {"cleanup.policy": "delete"}
        if settings.kafka.retention:
            config["retention.ms"] = str(milliseconds(settings.kafka.retention))
        return dict.fromkeys((self.density, self.anomalies, self.shifts, self.rejected), config)


def is_ours(topic: str, names: Collection[str]) -> bool:
    """Whether a topic is Kafka's own or some pipeline's, which no pattern may take for sensor data."""
    topics = Topics.of(topic.rpartition(".")[0])
    return topic.startswith("__") or (topic in topics and topics.models in names and topics.readings in names)


@lru_cache(maxsize=200_000)
def _hash(key: str) -> int:
    return murmur2(key.encode()) & 0x7FFFFFFF


def partition_of(key: str, partitions: int) -> int:
    """As Kafka's Java producer would choose, so that outputs can be joined with other topics."""
    return _hash(key) % partitions
