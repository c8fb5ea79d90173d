"""What is usual for a panel of variables, how far a window lies from it, and how it is learned."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pipeline.records import Floats, Integers
from pipeline.shift.columns import carried
from pipeline.shift.moments import Moments

Flags = NDArray[np.bool_]
Singles = NDArray[np.float32]

# The views of a variable. The first five are also its features, which have an expected value.
LEVEL, SPREAD, SPREAD_GIVEN, STEPS_GIVEN, LEVEL_GIVEN, DRIFT, DRIFT_GIVEN = range(7)
VIEWS, FEATURES, COUNT = 7, 5, 4

P = {
    "ridge": 0.03,
    "level": 0.2,
    "offset": 0.1,
    "memory": 40,
    "clip": 3.0,
    "older": 14,
    "min_tests": 4,
    "lp": 0.5,
}


class Baseline(NamedTuple):
    age: Floats
    shifted_for: Floats
    level: Floats
    slow: Floats
    older: Floats
    covariances: Floats
    visits: Singles
    offsets: Singles
    tests: Floats
    noise: Floats
    part_noise: Singles


def no_baseline(width: int, parts: int) -> Baseline:
    z, f = np.zeros, np.float32
    return Baseline(
        z(width), z(width), z((FEATURES, width)), z((2, width)), z((2, 5, width)), z((3, width, width)),
        z((2, parts, width), f), z((2, parts, FEATURES, width), f), z((VIEWS, width)), z((VIEWS, width)),
        z((parts, VIEWS, width), f),
    )  # fmt: skip


def carried_baseline(baseline: Baseline, source: Integers) -> Baseline:
    moved = Baseline(*(carried(array, source) for array in baseline))
    return moved._replace(covariances=carried(moved.covariances, source, axes=(1,)))


class Views(NamedTuple):
    features: Floats
    error: Floats
    deviation: Floats
    noise: Floats
    known: Flags
    z: Floats
    effect: Floats
    full: Flags


def look(b: Baseline, m: Moments, slot: tuple[int, int], given: Flags) -> Views:
    k = len(b.age)
    visits = b.visits[slot]
    expected = b.level + b.offsets[slot]
    count = np.log(np.maximum(m.present, 0.5))
    share = np.exp(np.minimum(count - expected[COUNT], 0))
    full = (m.present > 0) & ((share > 0.5) | (visits == 0))
    seen = full & (visits > 0)
    variance = b.covariances[2].diagonal()
    varies = variance > (1e-9 * expected[LEVEL]) ** 2
    sd = np.sqrt(np.where(varies, variance, (1e-9 * expected[LEVEL]) ** 2 + 1e-60))
    units = sd[:, None] * sd
    given = given & seen & varies & (b.age >= 3)
    usual = b.covariances / units
    now = m.covariances / units
    precision = np.linalg.inv(usual[2] * (given[:, None] & given) + np.diag(np.where(given, P["ridge"], 1)))
    a = np.where(
        given[:, None], precision / precision.diagonal()[:, None], np.eye(k) - (usual[2] * given) @ precision
    )
    usual_given = np.maximum(((a @ usual) * a).sum(axis=2), 0)
    now_given = np.maximum(((a @ now) * a).sum(axis=2), 0)
    floor = np.array([0.01 * usual_given[0] + 1e-4, 0.01 * usual_given[1] + 1e-5])
    features = np.empty((FEATURES, k))
    features[LEVEL] = m.mean
    own = usual[0].diagonal()
    features[SPREAD] = np.log((m.variance / sd**2 + 0.01) / (own + 0.01)) / 2
    features[2:4] = np.log((now_given + floor) / (usual_given[:2] + floor)) / 2
    features[1:4] *= varies
    features[COUNT] = count
    error = features - expected
    change = np.array([error[LEVEL], m.mean - b.offsets[slot][LEVEL] - b.older[0, 0]]) / sd * seen
    residual = change @ a.T
    deviation, effect = np.empty((VIEWS, k)), np.empty((VIEWS, k))
    deviation[[LEVEL, DRIFT]] = change
    deviation[[LEVEL_GIVEN, DRIFT_GIVEN]] = residual / np.sqrt(usual_given[2] + 1e-3)
    deviation[1:4] = error[1:4]
    pooled = np.sqrt(np.maximum(1, (1 + m.variance / sd**2) / 2))
    effect[[LEVEL, DRIFT]] = np.abs(change) / pooled
    effect[[LEVEL_GIVEN, DRIFT_GIVEN]] = np.abs(residual) / pooled
    spreads = np.sqrt(np.vstack([m.variance / sd**2, now_given]))
    effect[1:4] = np.abs(np.sqrt(np.vstack([own, usual_given[:2]])) * np.exp(expected[1:4]) - spreads)
    known = np.tile(seen, (VIEWS, 1))
    known[1:4] &= varies & (m.present >= 5)
    known[2:4] &= (np.abs(error[COUNT]) < 0.1).all(where=given) & (np.abs(error[COUNT]) < 0.1)
    known[DRIFT:] &= b.age >= 2
    if given.sum() < 2:
        known[[SPREAD_GIVEN, LEVEL_GIVEN, DRIFT_GIVEN]] &= ~given
    deviation *= np.sqrt(share * (visits + 0.0) / (visits + 1))
    noise = np.maximum(b.noise, b.part_noise[slot[1]]) + 1e-4
    tests = b.tests.copy()
    noise[DRIFT:] = np.maximum(b.older[0, 1:3], noise[[LEVEL, LEVEL_GIVEN]])
    tests[DRIFT:] = b.older[0, 3:5]
    df = np.minimum(tests, 2 * P["memory"])
    z = (8 * df + 1) / (8 * df + 3) * np.sqrt(df * np.log1p(deviation**2 / (noise * np.maximum(df, 1))))
    z = np.where(known & (tests >= P["min_tests"]), z, np.nan)
    return Views(features, error, deviation, noise, known, z, effect, full)


def learn(
    b: Baseline, m: Moments, v: Views, slot: tuple[int, int], keep: Flags, days: float, number: int
) -> None:
    memory = P["memory"] / days
    present = (m.present > 0) & keep
    keep = keep & v.full
    visits, offsets = b.visits[slot], b.offsets[slot]
    new = keep & (b.age == 0)
    b.level[:, new] = v.features[:, new]
    b.slow[:, new] = m.mean[new]
    b.older[:, 0, new] = m.mean[new]
    error = v.error * (present & ~new)
    error[:COUNT] *= keep
    # noise
    known = v.known & keep
    b.tests[:] += known
    square = v.deviation**2
    reach = np.where(
        b.tests > P["min_tests"], P["clip"] ** 2 * v.noise * (1 + 8 / np.maximum(b.tests, 1)), np.inf
    )
    clipped = np.minimum(square, np.minimum(reach, 100))
    b.noise[:] += (clipped - b.noise) * known / np.clip(b.tests, 1, memory)
    if len(b.part_noise) > 1:
        part = b.part_noise[slot[1]]
        part += (clipped - part) * known / np.clip(b.visits[:, slot[1]].sum(axis=0), 2, P["memory"])
    pull = np.sqrt(np.minimum(1, reach / np.maximum(square, 1e-30)))
    error[:4] *= np.where(known[:4], pull[:4], 1)
    b.age[:] += keep
    visits += keep
    rate = np.where(visits > 1, np.maximum(1 / np.maximum(b.age, 1), P["level"] * days ** P["lp"]), 0)
    b.level[:] += rate * error
    offsets += (1 - rate) * error * np.maximum(1 / np.maximum(visits, 1), P["offset"])
    slow_rate = keep / np.clip(b.age, 1, memory)
    away = (m.mean - b.slow[0]) * keep
    b.slow[0] += slow_rate * away
    b.slow[1] += slow_rate * (m.mean - offsets[LEVEL] - b.slow[1])
    seen = np.array([*m.covariances, m.covariances[0] + away[:, None] * away])
    variance = b.covariances[2].diagonal()
    limit = np.where(variance > 0, np.minimum(1, 25 * variance / np.maximum(seen[2].diagonal(), 1e-100)), 1)
    stay, enter = np.sqrt(1 - slow_rate), np.sqrt(slow_rate * limit)
    b.covariances[:] = b.covariances * (stay[:, None] * stay) + seen * (enter[:, None] * enter)
    period = round(P["older"] / days)
    young = b.age <= period
    b.older[:, 0, young] = b.slow[1, young]
    if number % period == 0:
        b.older[0] = b.older[1]
        b.older[1] = [b.slow[1], *b.noise[DRIFT:], *b.tests[DRIFT:]]
