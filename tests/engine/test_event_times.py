import numpy as np
from hypothesis import example, given, settings
from hypothesis import strategies as st

from pipeline.events import moment, moments
from pipeline.join.clock import VALID_TIMES


@settings(derandomize=True, deadline=None)
@given(st.lists(st.integers(VALID_TIMES[0], VALID_TIMES[-1])))
@example([VALID_TIMES[0], -1, 0, 1, VALID_TIMES[-1]])
def test_times_made_in_bulk_are_those_made_one_by_one(times):
    assert list(moments(np.array(times, np.int64))) == list(map(moment, times))
