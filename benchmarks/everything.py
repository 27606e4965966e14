"""Every method and command on a small, a large and a ten times larger input, with peak memory.

Each line has the three times, the growth from the second to the third, and the third's memory. A
method is timed warm, beside a plain peer of its kind: the mean of the
predictions, or one decision tree. A command is timed from start to exit.
"""

import subprocess
import sys
import tempfile
import threading
import time
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
import psutil
import skops.io
from harness import arguments, run_parts, seconds, simulated, simulated_panel
from sklearn.datasets import make_classification
from sklearn.ensemble import RandomForestClassifier
from sklearn.tree import DecisionTreeClassifier

import descant
from descant.workflows.recipe import Recipe

CASES, ROWS = (1000, 20_000, 200_000), (100, 500, 5000)
PATIENCE = 60


def measured(job):
    """The seconds of a run, and how far it raised this process's memory, in MB."""
    process, done = psutil.Process(), threading.Event()
    sizes = [process.memory_info().rss]

    def watch():
        while not done.wait(0.005):
            sizes.append(process.memory_info().rss)

    watcher = threading.Thread(target=watch)
    watcher.start()
    spent = seconds(job, 1)
    done.set()
    watcher.join()
    return spent, (max(sizes) - sizes[0]) / 1e6


def show(name, results, peer=None):
    times, (last, memory) = [spent for spent, _ in results], results[-1]
    growth = f"{last / times[1]:5.1f}x" if len(results) == 3 else "skipped"
    beside = f"{last / peer:8.0f} peers" if peer and len(results) == 3 else ""
    print(
        f"{name:32}", *(f"{t:8.3f}" for t in times), growth, f"{memory:6.0f} MB", beside, flush=True
    )


def scale(name, job, inputs, peer):
    job(inputs[0])
    results = []
    for each in inputs:
        if not results or results[-1][0] < PATIENCE / 10:
            results.append(measured(partial(job, each)))
    show(name, results, peer)


def panels(options):
    rng = np.random.default_rng(0)
    made = {
        kind: [simulated_panel(30, n, kind).with_features(rng.normal(size=(n, 8))) for n in CASES]
        for kind in ("binary", "numbers")
    }
    peer = seconds(lambda: made["binary"][-1].values.mean(axis=0))
    for method in descant.methods():
        if not {"probabilities", "labels", "numbers", "ratings"} & set(method.kinds):
            continue  # forecasts.py times those for quantiles.
        inputs = made["binary" if "probabilities" in method.kinds else "numbers"]
        if method.name == "exhaustive":
            inputs = [panel.select(range(10)) for panel in inputs]
        jobs = {
            "measure": lambda p: descant.diversity.measure(p, method.name),
            "pruner": lambda p: Recipe.of(p, prune=method.name).fuse_members(p),
            "combiner": lambda p: Recipe.of(p, fuse=method.name).fuse_members(p).apply(p),
            "rule": lambda p: descant.replay(p, method.name),
        }
        if method.role in jobs:
            scale(f"{method.role} {method.name}", jobs[method.role], inputs, peer)


def table(n_rows):
    return make_classification(n_rows, 12, n_informative=6, n_classes=3, random_state=0)


def pools(options):
    inputs = [table(n) for n in ROWS]
    peer = seconds(lambda: DecisionTreeClassifier().fit(*inputs[-1]))
    for method in descant.methods("pool"):
        pool = method.load()(random_state=0)
        scale(f"pool {method.name}", lambda data: pool.fit(*data).predict(data[0]), inputs, peer)


def command(folder, words):
    """The peak is of the command and its workers together."""
    start, peak = time.perf_counter(), 0
    process = psutil.Popen(
        [sys.executable, "-m", "descant", *words.split()], cwd=folder, stdout=subprocess.DEVNULL
    )
    while process.poll() is None:
        try:
            peak = max(peak, sum(p.memory_info().rss for p in (process, *process.children())))
        except psutil.Error:
            continue
        time.sleep(0.03)
    assert process.returncode == 0, words
    return time.perf_counter() - start, peak / 1e6


def commands(options):
    lines = {
        "blend": "blend panel.csv --target y -o blend",
        "predict, a blend": "predict blend panel.csv -o out.csv",
        "audit": "audit panel.csv --target y -o audit",
        "replay": "replay panel.csv --target y -o replay",
        "compare": "compare panel.csv --target y -m blend -m greedy -m mean --repeats 1",
        "fit": "fit table.csv --target y -o model",
        "predict, a model": "predict model table.csv -o out.csv",
        "shrink": "shrink forest.skops table.csv --target y -o small",
        "explain": "explain --points {points}",
        "methods": "methods",
    }
    results = {name: [] for name in lines}
    for n_cases, n_rows, points in zip(CASES, ROWS, (20, 20, 200), strict=True):
        with tempfile.TemporaryDirectory() as name:
            folder, (predictions, truth), (X, y) = Path(name), simulated(30, n_cases), table(n_rows)
            pl.DataFrame(predictions.T).with_columns(y=truth).write_csv(folder / "panel.csv")
            pl.DataFrame(X).with_columns(y=y).write_csv(folder / "table.csv")
            skops.io.dump(RandomForestClassifier(200).fit(X, y), folder / "forest.skops")
            for title, words in lines.items():
                results[title].append(command(folder, words.format(points=points)))
    for title, own in results.items():
        show(f"descant {title}", own)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    run_parts(arguments(__doc__), panels, pools, commands)
