"""The Faust app: three agents and two tables."""

from collections.abc import Awaitable, Callable, Collection
from typing import Any

import faust
from faust.assignor.client_assignment import ClientAssignment
from faust.assignor.partition_assignor import PartitionAssignor

from pipeline.kafka.agent import Agent
from pipeline.kafka.consumer import Round, RoundConsumer, RoundTransport
from pipeline.kafka.density import Density
from pipeline.kafka.ingest import Ingest
from pipeline.kafka.sender import Sender
from pipeline.kafka.shifts import Shifts
from pipeline.kafka.sources import Sources
from pipeline.kafka.table import StateTable
from pipeline.kafka.topics import Topics
from pipeline.metrics import Tally
from pipeline.settings import Settings


class _AsItIs(faust.Schema):
    """Faust's codecs would crash an agent on a bad message, and skip the record."""

    def loads_key(self, app: object, message: Any, **_: object) -> Any:
        return message.key

    def loads_value(self, app: object, message: Any, **_: object) -> Any:
        return message.value


class _Assignor(PartitionAssignor):
    _assignment: ClientAssignment

    def metadata(self, topics: set[str]) -> Any:
        """Asks to keep only table partitions: Faust fails on a claim to one that a recreated topic lacks."""
        tables = self.app.tables.changelog_topics
        kept = {
            topic: partitions for topic, partitions in self._assignment.actives.items() if topic in tables
        }
        self._assignment = ClientAssignment(actives=kept, standbys={})
        return super().metadata(topics)


class App(faust.App):
    class BootStrategy(faust.App.BootStrategy):
        enable_kafka_producer = False

    consumer: RoundConsumer

    def __init__(
        self,
        settings: Settings,
        sources: Sources,
        sender: Sender,
        tally: Tally,
        serve: Callable[[Agent, Round], Awaitable[None]],
    ) -> None:
        super().__init__(
            settings.name,
            store="memory://",
            Table=StateTable,
            PartitionAssignor=_Assignor,
            table_standby_replicas=0,
            topic_allow_declare=False,
            topic_disable_leader=True,
            stream_wait_empty=False,
            stream_recovery_delay=0.05,
            web_enabled=False,
        )
        self._serve = serve
        topics = Topics.of(settings.name)
        inputs: list[Collection[str]] = [list(sources.topics), [topics.readings], [topics.windows]]
        self.transport = RoundTransport(self, settings, inputs)
        shared = (settings, topics, sender, tally)
        self.ingest = Ingest(*shared, sources, self.consumer)
        self.density = Density(*shared, self._table(topics.models, sender))
        self.shifts = Shifts(*shared, self._table(topics.histories, sender))
        for agent in (self.density, self.shifts):
            agent.table.open_entry = agent.open_entry
            agent.table.discard_damaged = settings.kafka.discard_damaged
        for handler, names in zip((self.ingest, self.density, self.shifts), inputs, strict=True):
            self._add_agent(handler, names)

    def _create_directories(self) -> None:
        """The memory store needs none."""

    def _table(self, changelog: str, sender: Sender) -> Any:
        return self.Table(
            changelog.rpartition(".")[2],
            partitions=sender.partitions[changelog],
            changelog_topic=self._topic([changelog]),
            recovery_buffer_size=16,
        )

    def _topic(self, names: Collection[str]) -> Any:
        # Without acknowledgements Faust commits nothing: only a checkpoint does.
        return self.topic(*names, schema=_AsItIs(), acks=False, allow_empty=True)

    def _add_agent(self, agent: Agent, names: Collection[str]) -> None:
        @self.agent(self._topic(names), name=type(agent).__name__.lower())
        async def consume(stream: Any) -> None:
            async for round_ in stream:
                await self._serve(agent, round_)
