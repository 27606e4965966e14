"""A panel four times the workers' memory, on a local cluster, with and without a killed worker."""

import argparse
import os
import resource
import signal
import tempfile
import time
from pathlib import Path

import numpy as np
import polars as pl
from distributed import Client, LocalCluster
from harness import simulated

import descant

MEMBERS, PART_ROWS = 200, 50_000


def write(folder, kind, n_bytes):
    cell = 8 if kind == "numbers" else 4
    count = int(np.ceil(n_bytes / (MEMBERS * PART_ROWS * cell)))
    for number in range(count):
        predictions, truth = simulated(MEMBERS, PART_ROWS, kind, seed=number)
        frame = pl.DataFrame({**{f"m{i}": row for i, row in enumerate(predictions)}, "y": truth})
        frame.write_parquet(folder / f"part-{number}.parquet", compression="lz4")
    return count * MEMBERS * PART_ROWS * cell


def timed(what, job):
    start = time.perf_counter()
    result = job()
    print(f"{what}: {time.perf_counter() - start:.0f} s", flush=True)
    return result


def gap(blend, other):
    weights = max(
        abs(blend.members.get(n, 0) - other.members.get(n, 0))
        for n in {*blend.members, *other.members}
    )
    estimate = abs(blend.estimate.score - other.estimate.score)
    return f"weights differ by {weights:.1g}, the estimate by {estimate:.1g}"


def peak():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kind", default="numbers", choices=["numbers", "binary"])
    parser.add_argument("--worker-memory", type=float, default=8e8)
    parser.add_argument("--times", type=float, default=4)
    options = parser.parse_args()
    settings = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with tempfile.TemporaryDirectory() as name:
        size = write(folder := Path(name), options.kind, options.times * 2 * options.worker_memory)
        print(
            f"{size / 1e9:.1f} GB of predictions, on 2 workers of {options.worker_memory / 1e9:.1f} GB"
        )
        with (
            LocalCluster(n_workers=2, memory_limit=options.worker_memory, **settings) as cluster,
            Client(cluster) as client,
        ):
            workers = client.run(os.getpid)
            panel = timed("read", lambda: descant.read_panel(folder, "y"))
            blend = timed("blend", lambda: descant.blend(panel))
            audit = timed("audit", lambda: descant.audit(panel))
            predicted = timed("predict", lambda: blend.predict(panel))
            print(
                "no worker restarted:",
                client.run(os.getpid) == workers,
                f"; this process peaked at {peak():.1f} GB",
            )
            victims = list(workers.values())[:1]
            again = timed(
                "blend, with a worker killed",
                lambda: descant.blend(
                    panel, progress=lambda *_: victims and os.kill(victims.pop(), signal.SIGKILL)
                ),
            )
            print("after the kill,", gap(blend, again))
        panel = timed("read in memory", lambda: descant.read_panel(folder, "y"))
        local = timed("blend in memory", lambda: descant.blend(panel))
        print(
            "against memory,",
            gap(blend, local),
            f"; predictions by {np.abs(local.predict(panel) - predicted).max():.1g}",
        )
        measures = descant.audit(panel).measures
        print(
            f"measures differ by {max(abs(measures[n] - audit.measures[n]) for n in measures):.1g}"
        )
