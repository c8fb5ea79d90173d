"""Tests each closed window against the key's own past."""

import math

import numpy as np
from msgspec import Struct
from scipy.special import ndtri

from pipeline.events import ShiftCause, ShiftEvent, moment
from pipeline.records import DAY, HOUR
from pipeline.settings import StreamSettings
from pipeline.shift.baseline import Baseline, carried_baseline, learn, look, no_baseline
from pipeline.shift.bound import critical_value
from pipeline.shift.columns import Column, panels, sources
from pipeline.shift.summary import ClosedWindow

Q = {"alpha": 0.002, "gp": 0.25, "accept": 4}


class HistoryState(Struct):
    columns: list[Column] = []
    baselines: list[Baseline] = []
    reference: tuple[int, int, np.ndarray] | None = None


class History:
    def __init__(self, key: str, settings: StreamSettings, state: HistoryState | None = None) -> None:
        self._key, self._settings, self._state = key, settings.shifts, state or HistoryState()

    def state(self) -> HistoryState:
        return self._state

    def test(self, window: ClosedWindow) -> ShiftEvent:
        if window.first:
            self._state = HistoryState()
        state = self._state
        event = ShiftEvent(
            key=self._key, window=window.number, n=window.n,
            window_start=None if window.start is None else moment(window.start),
            window_end=None if window.end is None else moment(window.end),
            jdd=None, critical_value=None, ratio=None, p_value=None, shifted=False, variables=[],
        )  # fmt: skip
        if not window.n:
            event.reason = "no readings in this window"
            return event
        length = min(window.length or DAY, DAY)
        days = length / DAY
        if window.columns != state.columns:
            parts = math.ceil(DAY / max(length, HOUR))
            old = [*state.baselines, *[no_baseline(0, parts)] * 8]
            state.baselines = [
                carried_baseline(b, sources(state.columns[panel], window.columns[panel]))
                for b, panel in zip(old, panels(len(window.columns)), strict=False)
            ]
            state.columns = window.columns
        if state.reference and state.reference[0] == window.embeddings[0][0]:
            event.jdd = float(np.linalg.norm(window.embeddings[0][1][0] - state.reference[2][0]))
            event.critical_value = critical_value(min(window.n, state.reference[1]))
        state.reference = window.embeddings[-1][0], window.n, window.embeddings[-1][1]
        slot = int(window.weekend), window.part_of_day
        critical = -ndtri(Q["alpha"] * days / (14 * len(window.columns)))
        gate = self._settings.min_effect * days ** -Q["gp"]
        zs, causes, ratio = [], [], 0.0
        for b, m, panel in zip(state.baselines, window.moments, panels(len(window.columns)), strict=True):
            keep = np.ones(len(b.age), dtype=bool)
            views = self.views = look(b, m, slot, keep)
            zs.append(views.z[np.isfinite(views.z)])
            while True:
                ratios = np.nan_to_num(np.minimum(views.z / critical, views.effect / gate)) * keep
                ratio = max(ratio, float(ratios.max()))
                if ratios.max() <= 1:
                    break
                view, j = np.unravel_index(np.where(ratios > 1, views.z, 0).argmax(), ratios.shape)
                causes.append(
                    (float(views.z[view, j]), window.columns[panel][j][0], view, views.effect[view, j])
                )
                keep[j] = False
                views = look(b, m, slot, keep)
            learn(b, m, views, slot, keep, days, window.number)
            b.shifted_for[:] = np.where(keep, np.maximum(b.shifted_for - 1, 0), b.shifted_for + 1)
            accepted = b.shifted_for * days >= Q["accept"]
            if accepted.any():
                for array in b:
                    array[..., accepted] = 0
                b.covariances[:, accepted] = 0
        z = np.concatenate(zs)
        self.causes = causes
        if not len(z):
            event.reason = "waiting for more windows like this one"
            return event
        event.p_value = -math.expm1(len(z) * math.log1p(-min(math.erfc(z.max() / 2**0.5), 1 - 1e-12)))
        event.ratio, event.shifted = ratio, ratio > 1
        event.variables = [ShiftCause(name=cause[1]) for cause in causes]
        return event
