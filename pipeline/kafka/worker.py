"""The worker's life: start, rebalances, checkpoints, and the end."""

import asyncio
import logging
import signal
import time
from collections.abc import Awaitable, Callable

from aiokafka.errors import KafkaError

from pipeline.kafka.agent import Agent
from pipeline.kafka.app import App
from pipeline.kafka.checkpoint import Checkpoints
from pipeline.kafka.consumer import Round
from pipeline.kafka.errors import KafkaProblem, SourcesChanged
from pipeline.kafka.memory import settle_memory
from pipeline.kafka.sender import Sender
from pipeline.kafka.sources import Sources
from pipeline.kafka.topics import Topics
from pipeline.metrics import Board, DensityStatus, View
from pipeline.settings import Settings, milliseconds

log = logging.getLogger(__name__)

_TICK_SECONDS = 0.25
_COMMIT_SECONDS = 5
_STALL_SECONDS = 15
_GIVE_UP_SECONDS = 300
_LAST_CHECKPOINT_SECONDS = 25


class Worker:
    """After any failure it saves nothing more: the next owner starts from the last checkpoint."""

    def __init__(
        self, settings: Settings, sources: Sources, partitions: dict[str, int], board: Board
    ) -> None:
        self._sources = sources
        self._sender = Sender(settings, partitions)
        self._app = app = App(settings, sources, self._sender, board.tally, self._serve)
        self._consumer = app.consumer
        topics = Topics.of(settings.name)
        self._checkpoints = [
            Checkpoints(agent.table, topic, agent.lock, self._sender, app.consumer, board.tally)
            for agent, topic in ((app.density, topics.readings), (app.shifts, topics.windows))
        ]
        self._every = milliseconds(settings.kafka.checkpoint_every) / 1000
        self._saving = asyncio.Lock()
        self._stopping = asyncio.Event()
        self._change: SourcesChanged | None = None
        self._failure: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        app.on_partitions_revoked.connect(self._on_revoked)
        app.on_rebalance_complete.connect(self._on_recovered)
        board.ready, board.view = self._ready, self._view

    async def run(self) -> None:
        """Returns after a signal and a last checkpoint. Raises KafkaProblem or SourcesChanged."""
        for number in (signal.SIGTERM, signal.SIGINT):
            asyncio.get_running_loop().add_signal_handler(number, self._stop)
        duties = (self._start, self._keep_saving, self._keep_watch, self._finish)
        tasks = [asyncio.create_task(self._guarded(duty)) for duty in duties]
        await asyncio.wait([self._failure, tasks[-1]], return_when=asyncio.FIRST_COMPLETED)
        if self._failure.done():
            self._failure.result()
        await self._consumer.leave_group()
        if self._change:
            raise self._change

    def _stop(self, change: SourcesChanged | None = None) -> None:
        if change is None or not self._stopping.is_set():
            self._change = change
        self._stopping.set()

    async def _guarded(self, work: Callable[[], Awaitable[None]]) -> None:
        """Faust would log an error and carry on. Here it ends the worker, and the caller keeps its locks."""
        try:
            await work()
        except SourcesChanged as change:
            self._stop(change)
        except Exception as error:
            if not self._failure.done():
                known = isinstance(error, KafkaError)
                self._failure.set_exception(KafkaProblem(f"Kafka says: {error}") if known else error)
            await asyncio.Event().wait()

    async def _start(self) -> None:
        await self._sender.start()
        await self._app.start()

    async def _serve(self, agent: Agent, round_: Round) -> None:
        async with agent.lock:
            if self._stopping.is_set():
                return  # and no further round is fetched
            if round_.epoch == self._consumer.epoch:
                await self._guarded(lambda: agent.handle(round_.batches))
        round_.done.set()

    async def _on_recovered(self, *_: object, **__: object) -> None:
        await self._guarded(self._open_tables)

    async def _open_tables(self) -> None:
        app = self._app
        if not app.consumer.has_restored():
            return  # another rebalance has begun
        for agent in (app.density, app.shifts):
            agent.table.open_recovered()
        app.ingest.restart()
        app.density.restart()
        for checkpoints in self._checkpoints:
            checkpoints.restart(self._every)
        app.consumer.open_epoch = app.consumer.epoch
        settle_memory()
        shards = app.density.table.shards
        log.info("serving partitions %s with %d keys", list(shards), len(app.density.table.entries()))

    async def _on_revoked(self, *_: object, **__: object) -> None:
        await self._guarded(self._save_all)

    async def _save_all(self) -> None:
        async with self._saving:
            if self._consumer.open_epoch is not None:
                async with self._app.ingest.lock:
                    await self._app.ingest.commit()
                await asyncio.gather(*(checkpoints.save_all() for checkpoints in self._checkpoints))
                self._consumer.open_epoch = None

    async def _keep_saving(self) -> None:
        committed_at = time.monotonic()
        while not self._stopping.is_set():
            await asyncio.sleep(_TICK_SECONDS)
            async with self._saving:
                if self._consumer.open_epoch is None:
                    continue
                if time.monotonic() - committed_at > min(_COMMIT_SECONDS, self._every):
                    committed_at = time.monotonic()
                    await self._app.ingest.commit()
                for checkpoints in self._checkpoints:
                    for shard in checkpoints.due(self._every):
                        await checkpoints.save(shard)

    async def _keep_watch(self) -> None:
        moved_at = warned_at = time.monotonic()
        last_position = None
        while True:
            await asyncio.sleep(_TICK_SECONDS)
            if reason := self._app.crash_reason:
                raise reason
            await self._consumer.raise_group_errors()
            await self._sources.look_for_new()
            now, joining = time.monotonic(), self._consumer.open_epoch is None
            position = (self._consumer.epoch, self._app.tables.recovery.active_remaining_total())
            if not joining or position != last_position:
                moved_at, last_position = now, position
            elif now - moved_at > _GIVE_UP_SECONDS:
                raise KafkaProblem(f"no progress in joining the group or recovering for {_GIVE_UP_SECONDS} s")
            if self._ready():
                warned_at = now
            elif now - warned_at > 2 * _STALL_SECONDS:
                warned_at = now
                log.warning(
                    "not ready: still %s",
                    "joining the group or recovering" if joining else "waiting for the broker",
                )

    async def _finish(self) -> None:
        await self._stopping.wait()
        try:
            await asyncio.wait_for(self._save_all(), _LAST_CHECKPOINT_SECONDS)
        except TimeoutError:
            raise KafkaProblem(
                "the last checkpoint timed out; the next run redoes the work since the one before"
            ) from None

    def _ready(self) -> bool:
        consumer = self._consumer
        serving = consumer.open_epoch == consumer.epoch and not self._app.rebalancing
        return (
            serving
            and not self._stopping.is_set()
            and time.monotonic() - consumer.last_round < _STALL_SECONDS
        )

    def _view(self) -> View:
        streams = ((model, model.stream) for model in self._app.density.table.entries())
        return View(
            density=[
                DensityStatus(m.key, s.clock, m.latest, m.incidents)
                for m, s in streams
                if s and m.has_history
            ],
            shifts=[latest for entry in self._app.shifts.table.entries() if (latest := entry.latest)],
            lags=self._consumer.lags,
            last_checkpoint=min(checkpoints.oldest() for checkpoints in self._checkpoints),
        )
