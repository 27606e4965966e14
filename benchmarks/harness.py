"""What the benchmarks share."""

import argparse
import time
from pathlib import Path

import numpy as np

from descant import Panel


def simulated(n_members, n_cases, kind="binary", seed=0, skill=1.0, positives=0.5):
    """Members of graded quality, in families that share part of their error."""
    rng = np.random.default_rng(seed)
    tail = (5,) if kind == "multiclass" else ()
    signal = rng.standard_normal((n_cases, *tail), dtype=np.float32) * 2
    families = rng.standard_normal((5, n_cases, *tail), dtype=np.float32)
    scores = np.empty((n_members, n_cases, *tail), np.float32)
    for i, noise in enumerate(np.linspace(0.5, 1.5, n_members)):
        own = rng.standard_normal(signal.shape, dtype=np.float32)
        scores[i] = skill * signal + noise * (0.7 * families[i % 5] + 0.7 * own)
    if kind == "numbers":
        return scores.astype(float), signal + rng.standard_normal(n_cases)
    if kind == "multiclass":
        scores = np.exp(scores, out=scores)
        return scores / scores.sum(axis=2, keepdims=True), (
            signal + rng.gumbel(size=signal.shape)
        ).argmax(1)
    latent = signal + rng.logistic(size=n_cases)
    cut = np.float32(np.quantile(latent, 1 - positives))
    return 1 / (1 + np.exp(cut - scores)), (latent > cut).astype(int)


def simulated_panel(*arguments, **options):
    return Panel.from_arrays(*simulated(*arguments, **options))


def seconds(job, repeats=3):
    """The best of a few warm runs."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        job()
        times.append(time.perf_counter() - start)
    return min(times)


def show(what, ours, theirs):
    print(f"{what}: {ours:.3g} s against {theirs:.3g} s, {theirs / ours:.1f}x", flush=True)


def geometric_mean(values):
    return float(np.exp(np.log(values).mean()))


def arguments(description):
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument(
        "--data", type=Path, help="the folder with tables/, pools/, panels/ and streams/"
    )
    parser.add_argument("--pools", type=Path, help="other pools, such as those of make_pools.py")
    parser.add_argument("only", nargs="*", help="run only these parts")
    return parser.parse_args()


def run_parts(options, *parts):
    for part in parts:
        if not options.only or part.__name__ in options.only:
            print(f"\n## {part.__name__}", flush=True)
            part(options)
