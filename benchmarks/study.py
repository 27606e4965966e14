"""What the reruns of the published studies share."""

import argparse
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import tables

import descant


def run(description, trial, keep=lambda n_classes: True, **settings):
    """Compare a trial's variants on the classification tables, and write the report and results."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--data", type=Path, required=True, help="the folder with tables/")
    parser.add_argument("--out", type=Path, required=True, help="a folder; a rerun resumes from it")
    options = parser.parse_args()
    paths = [
        options.data / "tables" / f"{name}.csv.gz"
        for name in tables.names(options.data)
        if name not in tables.REGRESSION_TABLES
    ]
    paths = [path for path in paths if keep(pd.read_csv(path).target.nunique())]
    result = descant.compare(
        [trial],
        paths,
        "target",
        task="classification",
        n_jobs=-1,
        checkpoint=options.out,
        **settings,
    )
    result.results.write_csv(options.out / "results.csv")
    print(*result.notes, sep="\n")
    return result, options.out


def standardised(train, test):
    """Both sides in the training rows' standard units."""
    mean, spread = train.spread(train.X)
    centre, unit = (0, 1) if train.n_classes else train.spread(train.truth)
    return [
        replace(
            side,
            X=(side.X - mean) / np.where(spread, spread, 1),
            truth=(side.truth - centre) / unit if not side.n_classes else side.truth,
        )
        for side in (train, test)
    ]


def means(result, metric):
    """A frame of tables by methods."""
    return pd.DataFrame(result.on(metric).means).T


def show_ranking(title, result, page=None):
    ranking, scores = result.ranking, pd.DataFrame(result.means).T
    print(
        f"\n{title} (Friedman p = {ranking.friedman_p:.2g}): mean rank, mean score, p against the first"
    )
    for place, name in enumerate(ranking.methods):
        rank, p = ranking.mean_ranks[place], ranking.p_values[0, place]
        print(f"  {name}: {rank:.2f}, {scores[name].mean():.4f}, {p:.3f}")
    if page:
        descant.report(result).save(page)


def record(result, one, other):
    """Wins, ties and losses over the tables, and the corrected p."""
    ranking = result.ranking
    i, j = ranking.methods.index(one), ranking.methods.index(other)
    wins, losses = ranking.wins[i, j], ranking.wins[j, i]
    return f"{wins}/{ranking.n_sources - wins - losses}/{losses} (p = {ranking.p_values[i, j]:.3f})"
