"""What every model must do, whatever it learns."""

from collections import Counter
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pipeline.incidents.shifts import History, HistoryState
from pipeline.models.evidence import Models, ModelsState
from pipeline.models.jdd import Windows, WindowsState
from pipeline.models.red import Red, RedState
from pipeline.settings import StreamSettings
from pipeline.settings.model import ModelSettings
from pipeline.state import seal, unseal
from pipeline.state.packing import pack
from tests.alerts.streams import PER_DAY, block, home, part

SETTINGS = StreamSettings()


class Density:
    """Each of these gives one piece of bytes for each row, step or window."""

    chosen = ModelSettings()

    def __init__(self, stored=None):
        self.model = Red(self.chosen, stored and unseal(stored, RedState))

    def process(self, rows):
        return [row.tobytes() for row in np.column_stack(self.model.process(rows))]

    def learned(self):
        return self.model.state()

    def stored(self):
        return seal(self.model.state())


class PapersDensity(Density):
    chosen = ModelSettings(chain="edo", representatives=4, theta=30)


class Conditionals(Density):
    def __init__(self, stored=None):
        self.model = Models(SETTINGS, stored and unseal(stored, ModelsState))

    def process(self, rows):
        found = self.model.process(rows)
        return [a.tobytes() + b.tobytes() for a, b in zip(found.of_values, found.of_changes, strict=True)]

    def learned(self):
        return (
            self.model.density.state(),
            self.model.changes.state(),
            self.model.tracks.records["usual"].tobytes(),
        )


class Shifts:
    def __init__(self, stored=None):
        windows, history = unseal(stored, tuple[WindowsState, HistoryState]) if stored else (None, None)
        self.windows, self.history = Windows("home", SETTINGS, windows), History("home", SETTINGS, history)

    def process(self, rows):
        return [pack(self.history.test(window)) for window in self.windows.process(rows, Counter())]

    def learned(self):
        """Days that pass move the record along, and must add nothing to it."""
        past = self.history.state().detector.past
        return [each[np.isfinite(each)] for each in (past.moments, past.reference, past.products, past.jdds)]

    def stored(self):
        return seal((self.windows.state(), self.history.state()))


every_model = pytest.mark.parametrize("model", [Density, PapersDensity, Conditionals, Shifts])


def stream(days, seed=0):
    columns, rng = home(days, seed), np.random.default_rng(seed)
    columns["mode"] = (columns["dryer_power"] > 0) * rng.integers(1, 3, days * PER_DAY)
    columns["hall"][rng.integers(days * PER_DAY, size=30)] = np.nan
    return block(columns, labels={"mode": ["off", "cotton", "wool"]})


@every_model
@settings(derandomize=True, max_examples=4, deadline=None)
@given(st.integers(0, 1000), st.sets(st.integers(1, 7 * PER_DAY - 1), max_size=12), st.booleans())
def test_no_batching_and_no_round_trip_changes_anything(model, seed, cuts, restore):
    rows, whole, pieces, found = stream(7, seed), model(), model(), []
    for start, stop in pairwise([0, *sorted(cuts), 7 * PER_DAY]):
        found += pieces.process(part(rows, start, stop))
        pieces = model(pieces.stored()) if restore else pieces
    assert found == whole.process(rows) != []
    assert pieces.stored() == whole.stored()


@every_model
def test_scoring_alone_teaches_nothing(model):
    rows, one = stream(10), model()
    one.process(part(rows, 0, 7 * PER_DAY))
    one.process(
        part(rows, 7 * PER_DAY, 7 * PER_DAY + 9)._replace(away=True)
    )  # closes the last ordinary window
    before = pack(one.learned())
    assert one.process(part(rows, 7 * PER_DAY + 9, 10 * PER_DAY)._replace(away=True))
    assert pack(one.learned()) == before


@pytest.mark.slow
@every_model
def test_memory_is_bounded(model):
    days = 40 if model is PapersDensity else 240
    rows, one = stream(days), model()
    one.process(part(rows, 0, days // 2 * PER_DAY))
    half_way = len(one.stored())
    one.process(part(rows, days // 2 * PER_DAY, days * PER_DAY))
    assert len(one.stored()) < (1.5 if model is PapersDensity else 1.02) * half_way
