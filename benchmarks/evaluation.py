"""How often `evaluate` covers the mean of all the labels, and its width beside ppi-python's.

Both intervals are for the mean of the population. ppi-python is given the judges' mean, and tunes its
weight as it does by default.
"""

from dataclasses import replace

import numpy as np
from harness import arguments, run_parts, seconds, show
from ppi_py import ppi_mean_ci

import descant
from descant.workflows.judged import quantities

SETS, DRAWS = ("summeval", "10k-prompts", "cebab-stars", "trec-relevance"), 1000


def with_labels(panel, known):
    return replace(
        panel,
        truth=np.where(known, panel.truth, -1 if panel.classes else np.nan).astype(
            panel.truth.dtype
        ),
    )


def draws(name, panel, sizes=(50, 100, 300), count=DRAWS):
    (judged,), ratios = quantities(panel), []
    truth, mean = judged.truth, judged.truth.mean()
    for size in sizes:
        rng, rows, stopped = np.random.default_rng(size), [], 0
        for _ in range(count):
            known = np.zeros(panel.n_cases, bool)
            known[rng.choice(panel.n_cases, size, replace=False)] = True
            try:
                (ours,) = descant.evaluate(with_labels(panel, known)).estimates
            except descant.DescantError:
                stopped += 1
                continue
            low, high = np.ravel(
                ppi_mean_ci(truth[known], judged.mean[known], judged.mean[~known], alpha=0.05)
            )
            alone = ours.labels_only.high - ours.labels_only.low
            rows.append(
                (
                    ours.low <= mean <= ours.high,
                    low <= mean <= high,
                    ours.high - ours.low,
                    high - low,
                    alone,
                )
            )
        covers, theirs, width, their_width, alone = np.mean(rows, axis=0)
        ratios.append(width / their_width)
        print(
            f"{name}, {size}: covers {covers:.3f} (ppi {theirs:.3f}), width over ppi's {ratios[-1]:.3f}, "
            f"over the labels' {width / alone:.2f}, stopped {stopped}",
            flush=True,
        )
    return ratios


def judged_sets(options):
    panels = {
        n: descant.read_panel(options.data / "judges" / f"{n}.csv.gz", "target") for n in SETS
    }
    print(
        f"mean width over ppi's: {np.mean([draws(name, panel) for name, panel in panels.items()]):.3f}"
    )


def pass_rates(options):
    for rate, error in ((0.5, 0.15), (0.9, 0.1), (0.97, 0.03), (0.7, 0.01)):
        rng = np.random.default_rng(0)
        truth = rng.random(5000) < rate
        hard = rng.random(5000) < error
        judges = (
            truth ^ (hard & (rng.random((3, 5000)) < 0.8)) ^ (rng.random((3, 5000)) < error / 2)
        )
        draws(
            f"rate {rate}, error {error}",
            descant.Panel.from_arrays(judges * 1, truth * 1),
            count=400,
        )


def speed(options):
    for n_cases in (10_000, 1_000_000):
        rng = np.random.default_rng(0)
        truth = rng.normal(size=n_cases)
        judges, known = truth + rng.normal(size=(6, n_cases)), np.arange(n_cases) < 300
        panel = with_labels(descant.Panel.from_arrays(judges, truth), known)

        def peer():
            mean = judges.mean(axis=0)
            return ppi_mean_ci(truth[known], mean[known], mean[~known], alpha=0.05)

        show(f"{n_cases:,} cases", seconds(lambda: descant.evaluate(panel)), seconds(peer))


if __name__ == "__main__":
    run_parts(arguments(__doc__), judged_sets, pass_rates, speed)
