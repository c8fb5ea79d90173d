"""Whatever happens to the workers, the events are those of a replay."""

import signal
import time

import pytest

from tests.kafka.harness import Pipeline, homes, parts

WRITES = [f"{moment}-{what}" for what in ("outputs", "snapshots") for moment in ("before", "amid", "after")]
COMMITS = ["before-commit", "after-commit"]
STEPS = {
    "ingest": ["before-outputs", "after-outputs", *COMMITS],
    "density": [*WRITES, "amid-tombstones", "amid-journal", "after-journal", *COMMITS],
    "shifts": [*WRITES, "amid-tombstones", *COMMITS],
}


@pytest.mark.parametrize("agent", STEPS)
def test_kill_9_at_every_step_of_a_checkpoint(pipeline, agent):
    count = len(STEPS[agent]) + 2
    messages = homes(180 * count)  # five windows a key between two kills
    first, *rest, last = parts(messages, count)
    pipeline.process(first)
    for step, part in zip(STEPS[agent], rest, strict=True):
        pipeline.send(part)
        folding = "never" if "journal" in step or "commit" in step else "always"
        pipeline.start(fault=f"small-records,{folding}-fold,kill:{agent}:{step}").last_words(-signal.SIGKILL)
    pipeline.send(last)
    pipeline.start()
    pipeline.assert_publishes(pipeline.replay(messages))


def test_without_the_offset_check_a_kill_gives_wrong_events(pipeline):
    messages = homes(150)  # a day: what is further behind a key's clock is not learned anyway
    pipeline.send(messages)
    pipeline.start(fault="kill:density:before-commit").last_words(-signal.SIGKILL)
    pipeline.start(fault="no-offset-check")
    pipeline.collect(lambda: pipeline.densities > len(messages))
    assert pipeline.wrong(pipeline.replay(messages))


def test_workers_join_leave_and_die_under_load(pipeline):
    messages = homes(1000, keys=12)
    expected = pipeline.replay(messages)
    running, producer = [pipeline.start()], pipeline.producer()
    upsets = ["join", "join", "stop", "kill", "join", "stop", "join", "kill"]
    for upset, part in zip(upsets, parts(messages, len(upsets)), strict=True):
        if upset == "join":
            running.append(pipeline.start())
            running[-1].wait_until(lambda: "reading" in running[-1].output())
        for number, trickle in enumerate(parts(part, 20)):
            pipeline.send(trickle, producer=producer)
            time.sleep(0.2)
            if number == 10 and upset == "stop":
                assert running.pop(0).stop() == 0
            elif number == 10 and upset == "kill":
                running.pop(0).kill()
    pipeline.assert_publishes(expected)


def test_a_rebalance_in_the_middle_of_a_recovery(pipeline):
    messages = homes(600)
    before, after = parts(messages, 2)
    pipeline.process(before)
    leaver = pipeline.start()
    leaver.wait_until(leaver.ready)
    slow = pipeline.start(fault="slow-recovery")
    slow.wait_until(lambda: "recovering" in slow.output())
    assert slow.get("/readyz")[0] == 503
    leaver.kill()
    pipeline.send(after)
    pipeline.assert_publishes(pipeline.replay(messages))


def test_a_spare_worker_takes_over(kafka, tmp_path):
    messages = homes(600)
    before, after = parts(messages, 2)
    with Pipeline(kafka.address, tmp_path, partitions=1) as pipeline:
        workers = [pipeline.start(kafka_partitions=1) for _ in range(2)]
        pipeline.send(before)
        pipeline.collect(lambda: pipeline.densities == len(before) and all(w.ready() for w in workers))
        (owner,) = (worker for worker in workers if worker.metric("redwatch_keys"))
        owner.kill()
        pipeline.send(after)
        pipeline.assert_publishes(pipeline.replay(messages))


def test_a_frozen_worker_wakes_after_losing_its_partitions(pipeline):
    messages = homes(900)
    before, meanwhile, after = parts(messages, 3)
    sleeper = pipeline.start(kafka_checkpoint_every="1h")
    pipeline.send(before)
    pipeline.collect(lambda: pipeline.densities == len(before))
    sleeper.process.send_signal(signal.SIGSTOP)
    pipeline.process(meanwhile)
    sleeper.process.send_signal(signal.SIGCONT)
    pipeline.send(after)
    pipeline.assert_publishes(pipeline.replay(messages))


@pytest.mark.parametrize("fenced", [True, False])
def test_only_fencing_keeps_a_stale_snapshot_from_replacing_a_newer_one(pipeline, fenced):
    messages = homes(900)
    expected = pipeline.replay(messages)
    before, meanwhile, after = parts(messages, 3)
    pipeline.send(before)
    sleeper = pipeline.start(fault="freeze" if fenced else "freeze,no-fencing")
    sleeper.wait_until(lambda: "frozen" in sleeper.output())
    pipeline.collect(lambda: pipeline.densities == len(before))
    pipeline.process(meanwhile, fault=None if fenced else "no-fencing")
    sleeper.process.send_signal(signal.SIGCONT)
    sleeper.last_words(-signal.SIGKILL)
    pipeline.send(after)
    pipeline.start()
    if fenced:
        pipeline.assert_publishes(expected)
    else:
        pipeline.collect(lambda: pipeline.wrong(expected) or len(pipeline.copies) == len(expected))
        assert pipeline.wrong(expected)


def test_sigterm_saves_a_thousand_keys_so_that_nothing_repeats(pipeline):
    # Forty keys have learned enough to have whole models, and the others are still warming up.
    every = enumerate(homes(280, keys=1000))
    messages = [message for n, message in every if n % 1000 < 40 or n >= 274_000]
    pipeline.process(messages[:-3000], fault="small-slices", kafka_checkpoint_every="1h")
    pipeline.send(messages[-3000:])
    pipeline.start()
    pipeline.assert_publishes(pipeline.replay(messages))
    assert pipeline.repeats() == 0


def test_sighup_saves_too(pipeline):
    messages = homes(100)
    pipeline.send(messages)
    worker = pipeline.start(kafka_checkpoint_every="1h")
    pipeline.collect(lambda: pipeline.densities == len(messages))
    worker.process.send_signal(signal.SIGHUP)
    assert "saved and stopped" in worker.last_words(0)
    assert len(pipeline.records("models")) == 6
