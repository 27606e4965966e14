"""Times, as ratios to a peer in the same run. Unset OPENBLAS_CORETYPE and OPENBLAS_L2_SIZE."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import polars as pl
from harness import arguments, run_parts, seconds, show, simulated, simulated_panel
from peer import peer_greedy

import descant

DESCANT = str(Path(sys.executable).with_name("descant"))
JOBS = (
    ("binary", "log_loss"),
    ("binary", "roc_auc"),
    ("binary", "accuracy"),
    ("numbers", "rmse"),
    ("numbers", "mae"),
    ("multiclass", "log_loss"),
    ("multiclass", "accuracy"),
)


def greedy_and_blend(options):
    for n_members, n_cases in ((100, 20_000), (20, 1_000)):
        for kind, metric in JOBS:
            panel = simulated_panel(n_members, n_cases, kind)
            what = f"{kind}, {metric}, {n_members} x {n_cases:,}"
            once = seconds(peer_greedy(panel, metric), 2)
            show(f"greedy, {what}", seconds(lambda: descant.pruning.greedy(panel, metric)), once)
            fold = np.arange(n_cases) % 5
            folds = sum(seconds(peer_greedy(panel.take(fold != k), metric), 1) for k in range(5))
            show(
                f" blend, {what}",
                seconds(lambda: descant.blend(panel, metric=metric)),
                once + folds,
            )


def pairwise_q(options):
    for kind in ("probabilities", "labels"):
        scores, truth = simulated(1_000, 100_000)
        panel = descant.Panel.from_arrays(
            scores if kind == "probabilities" else (scores > 0.5).astype("i1"), truth
        )

        def by_blas(panel=panel):
            values = panel.values > 0.5 if panel.kind == "probabilities" else panel.values
            right = (values == panel.y).astype(np.float32)
            a, total = (right @ right.T).astype(float), right.sum(axis=1, dtype=np.float32)
            b, c = total[:, None] - a, total - a
            d = panel.n_cases - a - b - c
            return (a * d - b * c) / (a * d + b * c)

        np.testing.assert_allclose(descant.diversity.pairwise(panel, "q"), by_blas(), atol=1e-9)
        show(
            f"Q from {kind}, 1,000 x 100,000",
            seconds(lambda: descant.diversity.pairwise(panel, "q"), 5),
            seconds(by_blas),
        )


def command(*words):
    """The seconds and peak bytes of one run, measured from a small parent so that none is inherited."""
    probe = (
        "import resource, subprocess, sys;"
        "subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL);"
        "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )
    start = time.perf_counter()
    peak = subprocess.check_output([sys.executable, "-c", probe, DESCANT, *map(os.fspath, words)])
    return time.perf_counter() - start, int(peak) * 1024


def scale(options):
    times = []
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "panel.parquet")
        for n_cases in (1_000, 100_000, 1_000_000):
            scores, truth = simulated(200, n_cases)
            pl.DataFrame(
                {f"m{i}": row for i, row in enumerate(scores)} | {"y": truth}
            ).write_parquet(path)
            took, peak = command("blend", path, "--target", "y", "-o", folder)
            times.append(took)
            print(f"200 x {n_cases:,}: {took:.1f} s, peak {peak / 2**20:,.0f} MiB", flush=True)
    print(
        f"peak {peak / scores.nbytes:.2f}x the predictions; 10x the cases took {times[2] / times[1]:.1f}x"
    )


def start_up(options):
    demo = Path(__file__).parents[1] / "examples" / "digits_oof.csv"
    print(f"--help: {seconds(lambda: subprocess.check_output([DESCANT, '--help']), 5):.2f} s")
    with tempfile.TemporaryDirectory() as folder:
        took = min(command("blend", demo, "--target", "target", "-o", folder)[0] for _ in range(3))
    print(f"demo: {took:.2f} s")


if __name__ == "__main__":
    run_parts(arguments(__doc__), greedy_and_blend, pairwise_q, scale, start_up)
