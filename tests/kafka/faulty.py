"""`redwatch` with faults put in: python faulty.py FAULT[,FAULT...] worker ...

kill:AGENT:STEP   kill -9 itself at that step of the agent's work
freeze            stop just before it writes its first snapshots; once woken, write them and die
no-offset-check   apply repeated readings again
no-fencing        write every snapshot under one record key
slow-recovery     take five seconds to start each recovery
small-records     split every snapshot over several records
small-holds       hold, read ahead and fetch in a round a tenth as many readings
small-slices      write a checkpoint's snapshots a tenth as many at a time
never-fold        write journals, however long they get
always-fold       write snapshots at every checkpoint
no-topic-ids      see the broker as one that gives its topics no ids
late-commit       commit once to a partition that is gone, as if its topic was deleted just before
"""

import asyncio
import os
import signal
import sys

from pipeline.cli import main
from pipeline.engine import entry, intake
from pipeline.kafka import checkpoint, cluster, pacing, sender, shard
from pipeline.kafka.adapter import consumer

# What each agent writes, what it saves, and what it commits.
AGENTS = {
    "ingest": (".readings", None, "-in"),
    "density": (".density", ".models", ".readings"),
    "shifts": (".shifts", ".histories", ".windows"),
}


def die():
    os.kill(os.getpid(), signal.SIGKILL)


def writes(step, agent, topic, records):
    outputs, changelog, _ = AGENTS[agent]
    if step == "outputs":
        return topic.endswith(outputs) and sum(len(value) for _, value in records) > 1000
    if step == "journal":
        return bool(records) and topic.endswith(changelog) and records[0][0].startswith(b"|")
    return bool(records) and topic.endswith(changelog) and (records[0][1] is None) == (step == "tombstones")


def kill_in_write(agent, moment, step):
    send = sender.Sender.send

    async def fatal(self, topic, partition, records):
        if not writes(step, agent, topic, records):
            return await send(self, topic, partition, records)
        await send(
            self, topic, partition, records[: {"before": 0, "amid": len(records) // 2 | 1}.get(moment)]
        )
        return die()

    sender.Sender.send = fatal


def kill_in_commit(agent, moment):
    send, commit = sender.Sender.send, consumer.RoundConsumer.commit_offsets
    worked = []

    async def watched(self, topic, partition, records):
        offsets = await send(self, topic, partition, records)
        if writes("outputs" if agent == "ingest" else "snapshots", agent, topic, records):
            worked.append(partition)
        return offsets

    async def fatal(self, offsets):
        if not any(topic.endswith(AGENTS[agent][2]) and partition in worked for topic, partition in offsets):
            return await commit(self, offsets)
        if moment == "after":
            await commit(self, offsets)
        return die()

    sender.Sender.send, consumer.RoundConsumer.commit_offsets = watched, fatal


def freeze():
    send = sender.Sender.send

    async def stale(self, topic, partition, records):
        if not writes("snapshots", "density", topic, records):
            return await send(self, topic, partition, records)
        print("frozen", flush=True)
        os.kill(os.getpid(), signal.SIGSTOP)
        await send(self, topic, partition, records)
        return die()

    sender.Sender.send = stale


def late_commit():
    commit = consumer.RoundConsumer.commit_offsets

    async def late(self, offsets):
        consumer.RoundConsumer.commit_offsets = commit
        print("committing late", flush=True)
        # The client refuses a partition that it was not assigned, so the coordinator is asked to add it.
        coordinator = self._client._coordinator
        send = coordinator.commit_offsets

        async def with_one_gone(assignment, offsets):
            del coordinator.commit_offsets
            place, offset = next(iter(offsets.items()))
            await send(assignment, offsets | {place._replace(partition=99): offset})

        coordinator.commit_offsets = with_one_gone
        return await commit(self, offsets)

    consumer.RoundConsumer.commit_offsets = late


def slow_recovery():
    highwaters = consumer.RoundConsumer.highwaters

    async def slow(self, *partitions):
        found = await highwaters(self, *partitions)
        print("recovering", flush=True)
        await asyncio.sleep(5)
        return found

    consumer.RoundConsumer.highwaters = slow


def put_in(fault):
    match fault.replace("-", ":").split(":"):
        case ["kill", agent, moment, "commit"]:
            kill_in_commit(agent, moment)
        case ["kill", agent, moment, step]:
            kill_in_write(agent, moment, step)
        case ["freeze"]:
            freeze()
        case ["no", "offset", "check"]:
            entry.StreamEntry.repeats_in = lambda *_: 0
        case ["no", "fencing"]:
            shard.new_token = lambda: "same"
        case ["slow", "recovery"]:
            slow_recovery()
        case ["small", "records"]:
            shard.RECORD_BYTES = 4000
        case ["small", "holds"]:
            intake.HELD_READINGS //= 10
            pacing._LEAD_READINGS //= 10
            consumer._ROUND_RECORDS //= 10
        case ["small", "slices"]:
            checkpoint._SLICE_BYTES //= 10
        case ["no", "topic", "ids"]:
            facts = cluster.TopicFacts
            cluster.TopicFacts = lambda _, partitions: facts("A" * 22, partitions)
        case ["late", "commit"]:
            late_commit()
        case ["never", "fold"]:
            shard.FOLD_INSTANCES = 10**9
        case ["always", "fold"]:
            shard.FOLD_INSTANCES = 0
        case _:
            sys.exit(f"unknown fault {fault}")


if __name__ == "__main__":
    for name in sys.argv[1].split(","):
        put_in(name)
    main(sys.argv[2:])
