"""Everything that comes before a worker joins its group."""

import asyncio
import gc
import logging
from functools import partial

from aiokafka import client

from pipeline.engine import compile_kernels
from pipeline.kafka.cluster import Cluster
from pipeline.kafka.errors import KafkaProblem
from pipeline.kafka.sources import Sources
from pipeline.kafka.topics import Topics
from pipeline.kafka.worker import Worker
from pipeline.metrics import Board, serve
from pipeline.settings import Settings

log = logging.getLogger(__name__)


def run_worker(settings: Settings) -> None:
    """Runs until a signal. Faust's threads are left behind, so the process must end soon after."""
    board = Board()
    if settings.metrics_port is not None:
        try:
            serve(board, settings.metrics_host, settings.metrics_port)
        except OSError as error:
            address = f"{settings.metrics_host}:{settings.metrics_port}"
            raise KafkaProblem(f"cannot serve metrics on {address}: {error.strerror}") from None
    cluster = Cluster(settings)
    sources = Sources(settings, cluster)
    partitions = _prepare_topics(settings, cluster, sources)
    log.info(
        "reading %s; loading the kernels, which takes a minute the first time", ", ".join(sources.topics)
    )
    compile_kernels(settings)  # the compiler would starve the group's heartbeat
    # Or aiokafka has the broker make a deleted topic again, with the broker's defaults. There is no option.
    client.MetadataRequest = partial(client.MetadataRequest, allow_auto_topic_creation=False)
    gc.set_threshold(100_000)  # a round makes many objects, and almost no cycles

    async def work() -> None:
        await Worker(settings, sources, partitions, board).run()

    asyncio.new_event_loop().run_until_complete(work())


def _prepare_topics(settings: Settings, cluster: Cluster, sources: Sources) -> dict[str, int]:
    """Creates what is missing, and returns each topic's number of partitions."""
    topics = Topics.of(settings.name)
    if own := sources.topics.keys() & set(topics):
        raise KafkaProblem(f"{min(own)} is one of this pipeline's own topics, and cannot be a sensor topic")
    existing = cluster.describe(topics.internal())
    wanted = min((topic.partitions for topic in existing.values()), default=settings.kafka.partitions)
    found = cluster.ensure(topics.internal() | topics.outputs(settings), wanted)
    partitions = {name: topic.partitions for name, topic in found.items()}
    if len({partitions[name] for name in topics.internal()}) > 1:
        counts = ", ".join(f"{name} has {partitions[name]}" for name in topics.internal())
        raise KafkaProblem(f"the internal topics must have equal numbers of partitions, but {counts}")
    return partitions
