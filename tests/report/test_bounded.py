import math
import tracemalloc

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pipeline.records import UnreadableError
from pipeline.report import write_report
from pipeline.report.bounded import Series
from pipeline.report.findings import Findings
from tests.report.events import density, windows, write


@settings(derandomize=True, max_examples=60)
@given(values=st.lists(st.integers(-999, 999), min_size=1, max_size=200), limit=st.integers(1, 20))
def test_buckets_cover_every_value_and_keep_the_extremes(values, limit):
    trace = Series()
    for number, value in enumerate(values):
        trace.add(number, None, None, value, limit)
    assert len(trace.buckets) <= limit
    assert sum(bucket.count for bucket in trace.buckets) == len(values)
    for bucket in trace.buckets:
        part = values[bucket.number : bucket.number + bucket.count]
        assert (bucket.low, bucket.high, bucket.total) == (min(part), max(part), sum(part))


@pytest.mark.slow
def test_memory_does_not_grow_with_the_events(tmp_path):
    def peak(count):
        write(
            tmp_path,
            density=density("a", map(math.sin, range(count))),
            shifts=windows("a", [0.5, 2.0] * (count // 10)),
        )
        tracemalloc.start()
        try:
            Findings(tmp_path)
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    assert peak(60_000) < 1.3 * peak(15_000)


def test_a_damaged_file_is_named(tmp_path):
    (write(tmp_path) / "shifts.jsonl").write_text('{"key": 1}\n')
    with pytest.raises(UnreadableError, match=r"shifts\.jsonl holds a line"):
        write_report(tmp_path)
