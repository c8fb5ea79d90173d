"""Publishing readings to a sensor topic."""

from collections.abc import Iterable
from itertools import chain

from confluent_kafka import KafkaError, KafkaException, Message, Producer

from pipeline.decode import encode_reading
from pipeline.kafka.cluster import Cluster
from pipeline.kafka.errors import KafkaProblem
from pipeline.kafka.security import librdkafka_options
from pipeline.records import Reading
from pipeline.settings import Settings

_PRODUCER = {
    "enable.idempotence": True,
    "partitioner": "murmur2_random",
    "message.timeout.ms": 60_000,
    "delivery.report.only.error": True,
    "queue.buffering.max.messages": 0,  # each batch is flushed, which bounds the queue
}


def publish(batches: Iterable[list[Reading]], settings: Settings, topic: str) -> int:
    """Sends each batch in order, waits until the broker has it, and returns the number sent."""
    batches = iter(batches)
    first = next(batches, [])  # input that cannot be read must not leave a topic behind
    Cluster(settings).ensure({topic: {}}, settings.kafka.partitions)
    failures: list[KafkaError] = []

    def note_failure(error: KafkaError | None, _message: Message) -> None:
        if error:
            failures.append(error)

    producer = Producer(librdkafka_options(settings) | _PRODUCER | {"on_delivery": note_failure})
    sent = 0
    for batch in chain([first], batches):
        try:
            for reading in batch:
                producer.produce(topic, encode_reading(reading), reading.key.encode())
            while producer.flush(0.5):  # in short waits, so that Ctrl-C gets through
                pass
        except KafkaException as error:
            failures.append(error.args[0])
        if failures:
            raise KafkaProblem(f"cannot write to {topic} after {sent:,} readings: {failures[0].str()}")
        sent += len(batch)
    return sent
