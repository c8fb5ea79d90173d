"""python -m benchmarks.speed [engine] [peers] [sizes]: about a quarter of an hour for all three."""

import argparse
import os
import sys
import tempfile
from pathlib import Path

os.environ["OPENBLAS_NUM_THREADS"] = "1"

from benchmarks.speed import cluster, engine
from deploy.local.kafka import LocalKafka

PARTS = ("engine", "peers", "sizes")
BACKLOG = 1_000_000


def compare(ours, speed, peer, peer_speed):
    print(f"| {ours} | {speed:,.0f} | {peer} | {peer_speed:,.0f} | {speed / peer_speed:.2f} |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=PARTS, help=", ".join(PARTS))
    parser.add_argument(
        "--peer-python", default=sys.executable, help="a Python that has River and Quix Streams"
    )
    arguments = parser.parse_args()
    print("| Ours | Per CPU-second | Against | Per CPU-second | Ratio |\n|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        if "engine" in arguments.parts:
            found = engine.measure(folder, arguments.peer_python)
            forest = f"River's HalfSpaceTrees ({found['forest bytes'] / 1000:.0f} KB a model)"
            compare("The engine", found["engine"], forest, found["forest"])
            compare("The engine, one reading a call", found["one by one"], "The same", found["forest"])
        if {"peers", "sizes"} & set(arguments.parts):
            with LocalKafka(folder / "kafka") as kafka:
                on_kafka(kafka.address, folder, arguments)


def on_kafka(broker, folder, arguments):
    sizes = {}
    for keys in (1000, 10_000) if "sizes" in arguments.parts else (1000,):
        run = cluster.Run(broker, folder, keys, BACKLOG)
        run.send(BACKLOG)
        sizes[keys] = cluster.worker_speed(run) | {"snapshot": run.snapshot_bytes, "keys": keys}
        if keys == 1000 and "peers" in arguments.parts:
            for name, python, count, title in (
                ("faust", sys.executable, 60_000, "A default Faust agent that copies"),
                ("quix", arguments.peer_python, 200_000, "Quix Streams, with HalfSpaceTrees per key"),
                ("bare", sys.executable, BACKLOG, "A bare aiokafka loop with the same JSON"),
            ):
                compare(
                    "The worker, 1,000 keys",
                    sizes[keys]["speed"],
                    title,
                    cluster.peer_speed(run, name, python, count),
                )
        if "sizes" in arguments.parts:
            sizes[keys] |= cluster.live(run)
    if "sizes" in arguments.parts:
        show_sizes(sizes, cluster.start_up(broker, folder))


def show_sizes(sizes, empty):
    print("\n| | " + " | ".join(f"{keys:,} keys" for keys in sizes) + " |\n|---|---|---|")
    for title, cell in {
        "Readings per CPU-second, on a backlog": lambda f: f"{f['speed']:,.0f}",
        "Peak memory on a backlog": lambda f: f"{f['peak memory'] / 1e6:,.0f} MB",
        "Latency at 1,000 readings a second, median": lambda f: f"{f['p50'] * 1000:.0f} ms",
        "The same, 99th percentile": lambda f: f"{f['p99'] * 1000:.0f} ms",
        "Share of a core at that rate": lambda f: f"{f['load']:.0%}",
        "Memory per key, over an empty worker's": lambda f: (
            f"{(f['memory'] - empty['memory']) / f['keys'] / 1000:.0f} KB"
        ),
        "Checkpoint per key, both tables": lambda f: f"{f['snapshot'] / 1000:.0f} KB",
        "Start and recovery": lambda f: f"{f['recovery']:.1f} s",
        "From kill -9 until a new worker has served every key": lambda f: f"{f['failover']:.1f} s",
        "From SIGTERM to exit": lambda f: f"{f['sigterm']:.1f} s",
    }.items():
        print(f"| {title} | " + " | ".join(map(cell, sizes.values())) + " |")
    print(
        f"\nAn empty worker takes {empty['memory'] / 1e6:.0f} MB, "
        f"and starts in {empty['warm']:.1f} s ({empty['cold']:.0f} s cold)."
    )


main()
