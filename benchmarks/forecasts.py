"""Backtests of quantile forecasts, beside the hubs' own ensembles and AutoGluon-TimeSeries' ensemblers.

AutoGluon-TimeSeries needs an environment of its own. Name its interpreter in AUTOGLUON_PYTHON.
"""

import os
import subprocess
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl
import scoringrules
from harness import arguments, run_parts, seconds, show

import descant
from descant.metrics import coverage, wis
from descant.panel.quantiles import median_of

#: Each season's file, the prefix of the hub's own models, and the origins between the peer's refits.
SEASONS = (
    ("flusight-2023-24", "FluSight", 4),
    ("flusight-2024-25", "FluSight", 4),
    ("covidhub-2024-26", "CovidHub", 12),
)


def season(options, name, hub):
    """The members' panel, and the hub's own ensemble on its cases."""
    files = [options.data / "forecasts" / f"{name}{end}" for end in (".parquet", "-truth.csv.gz")]
    panel = descant.read_panel(files[0], truth=files[1], ignore=f"{hub}-*")
    own = descant.read_panel(files[0], truth=files[1], only=f"{hub}-ensemble")
    rows = panel.keys.join(own.keys.with_row_index(), panel.keys.columns, maintain_order="left")
    return panel, own.values[0][rows["index"].to_numpy()]


def summary(panel, official, output):
    """On the cases that the hub's ensemble forecast."""
    truth = np.where(np.isnan(official[:, 0]), np.nan, panel.truth)
    ratio = wis(truth, output, panel.levels) / wis(truth, official, panel.levels)
    covered = coverage(truth, output, panel.levels)
    return f"WIS over the hub's {ratio:.4f}, coverage {covered[0.5]:.3f} and {covered[0.95]:.3f}"


def hubs(options):
    for name, hub, _ in SEASONS:
        panel, official = season(options, name, hub)
        for rule in ("auto", "median", "mean", "linear_pool"):
            print(name, rule, summary(panel, official, descant.replay(panel, rule).predictions))
        print(name, "the hub's own:", summary(panel, official, official))


def autogluon(options):
    """Its time for a refit at every origin is that of its refits, scaled up by their number."""
    for name, hub, every in SEASONS:
        panel, official = season(options, name, hub)
        ours = seconds(lambda: descant.replay(panel).predictions)
        filled = np.where(np.isnan(panel.values), median_of(panel.values), panel.values)
        with tempfile.TemporaryDirectory() as folder:
            path, script = Path(folder, "season.npz"), Path(__file__).with_name("forecast_peer.py")
            timing = {"origins": panel.origins, "times": panel.times, "every": every}
            np.savez(
                path, values=np.nan_to_num(filled), truth=panel.truth, levels=panel.levels, **timing
            )
            subprocess.run([os.environ["AUTOGLUON_PYTHON"], script, path], check=True, cwd=folder)
            found = dict(np.load(path))
        for kind in ("greedy", "linear"):
            print(name, kind, summary(panel, official, found[kind]))
            show(f"{name} {kind}", ours, float(found[f"{kind}_seconds"]))


def scaling(options):
    panel, _ = season(options, *SEASONS[1][:2])
    took = []
    for copies in (1, 10, 100):
        rows = np.tile(np.arange(panel.n_cases), copies)
        keys = panel.keys[rows].with_columns(
            pl.col("location") + (pl.int_range(len(rows)) // panel.n_cases).cast(str)
        )
        more = panel.take(rows)
        more = replace(more.with_values(more.values), keys=keys)
        took.append(seconds(lambda: descant.replay(more).predictions))
        print(
            f"{5 * copies} series: {took[-1]:.3g} s, {took[-1] / took[max(len(took) - 2, 0)]:.1f}x the last"
        )


def scores(options):
    panel, official = season(options, *SEASONS[0][:2])
    known = panel.has_truth & ~np.isnan(official[:, 0])
    truth, values, levels = panel.truth[known], official[known], np.array(panel.levels)
    middle = len(levels) // 2
    ends = values[:, :middle], values[:, :middle:-1]
    theirs = scoringrules.weighted_interval_score(
        truth, values[:, middle], *ends, 2 * levels[:middle], backend="numba"
    )
    print(f"WIS {wis(truth, values, levels):.9f}, and by scoringrules {theirs.mean():.9f}")
    theirs = np.mean(
        [scoringrules.quantile_score(truth, q, x) for q, x in zip(values.T, levels, strict=True)]
    )
    print(f"pinball {descant.metrics.pinball(truth, values, levels):.9f}, and {theirs:.9f}")


def electricity(options):
    table = pl.read_csv(options.data / "forecasts" / "electricity-prices.csv.gz")
    markets = {name: own for (name,), own in table.group_by("unique_id", maintain_order=True)}
    for name, frame in {**markets, "both at once": table}.items():
        panel = descant.Panel.from_frame(frame, "y")
        outputs = descant.replay(panel, delay="1d").predictions, panel.values.mean(axis=0)
        for market in frame["unique_id"].unique().sort():
            rows = (frame["unique_id"] == market).to_numpy()
            ours, mean = (np.abs(output - panel.y)[rows].mean() for output in outputs)
            print(f"{name}, {market}: MAE {ours:.4f} against the mean's {mean:.4f}")


if __name__ == "__main__":
    run_parts(arguments(__doc__), hubs, scores, electricity, scaling, autogluon)
