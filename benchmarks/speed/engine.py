"""The engine alone, against River's HalfSpaceTrees."""

import statistics
import subprocess
import time
from pathlib import Path

import numpy as np

from benchmarks.speed import data
from pipeline.engine import Engine, compile_kernels
from pipeline.settings import Settings

PEERS = Path(__file__).with_name("peers.py")
ROWS, BATCH, REPEATS = 100_000, 1000, 5


def engine_speed(readings, batch):
    engine = Engine(Settings())
    began = time.process_time()
    for start in range(0, len(readings), batch):
        engine.process(readings[start : start + batch])
    return len(readings) / (time.process_time() - began)


def measure(folder, peer_python):
    """Medians of alternating runs, in instances per CPU-second."""
    compile_kernels()
    table = data.values(ROWS)
    np.save(folder / "rows.npy", table.round(2))
    readings = data.readings("home", table)
    runs = []
    for _ in range(REPEATS):
        forest = subprocess.check_output(
            [peer_python, PEERS, "forest", folder / "rows.npy"], text=True
        ).split()
        runs.append((engine_speed(readings, BATCH), engine_speed(readings[:20_000], 1), *map(float, forest)))
    return dict(
        zip(
            ("engine", "one by one", "forest", "forest bytes"),
            map(statistics.median, zip(*runs, strict=True)),
            strict=True,
        )
    )
