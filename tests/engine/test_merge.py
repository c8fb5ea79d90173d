from hypothesis import given, settings
from hypothesis import strategies as st

from pipeline.engine.batches import Watermark, pack_readings, split_readings, unpack_readings
from pipeline.engine.merge import Merge, MergeState
from pipeline.records import Reading
from pipeline.state.packing import pack, unpack

SOURCES = ["a", "b", "c"]


def at(*times, joined=True):
    return split_readings(pack_readings([Reading("home", time, {"x": 1.0}, joined) for time in times]))


def times(readings):
    return [reading.time for reading in unpack_readings(pack_readings(readings))]


@settings(derandomize=True, deadline=None)
@given(st.lists(st.sampled_from(SOURCES), max_size=60), st.randoms(use_true_random=False))
def test_any_interleaving_of_backlogs_comes_out_in_time_order(owners, random):
    backlogs = {source: [t for t, owner in enumerate(owners) if owner == source] for source in SOURCES}
    merge, released, now = Merge(), [], 0
    while any(backlogs.values()) or merge:
        now += 1
        source, count = random.choice(SOURCES), random.randint(1, 9)
        batch, backlogs[source] = backlogs[source][:count], backlogs[source][count:]
        if batch:
            merge.hold(source, at(*batch), now)
        merge.hear({source: Watermark(now, max(batch, default=None), not backlogs[source])})
        if not any(backlogs.values()):
            merge.hear(dict.fromkeys(SOURCES, Watermark(now, None, True)))
        released += merge.release(SOURCES, 3)
        merge = Merge(unpack(pack(merge.state()), MergeState))
    assert times(released) == list(range(len(owners)))


def test_a_quiet_source_holds_joined_readings_for_the_idle_timeout_and_whole_instances_not_at_all():
    joined, whole = Merge(), Merge()
    joined.hold("a", at(5), 100)
    whole.hold("a", at(5, joined=False), 100)
    for merge in (joined, whole):
        merge.hear({"b": Watermark(100, None, True)})
    assert (times(joined.release("ab", 50)), times(whole.release("ab", 50))) == ([], [5])
    joined.hear({"b": Watermark(150, None, True)})
    assert times(joined.release("ab", 50)) == [5]


def test_one_wild_time_does_not_make_its_source_late():
    merge = Merge()
    merge.hold("a", at(1, 10**12, 3, 5), 0)
    merge.hold("b", at(2, 4, 6), 0)
    assert times(merge.release("ab", 0)) == [1, 2, 10**12, 3, 4, 5]
