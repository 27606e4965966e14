"""The public feature tables, as the benchmarks split them."""

import numpy as np
import pandas as pd

REGRESSION_TABLES = {"abalone", "california", "concrete", "cpu_act", "kin8nm", "wine-quality"}


def names(data):
    return sorted(path.name.removesuffix(".csv.gz") for path in (data / "tables").glob("*.csv.gz"))


def halves(data, name, seed=0, most=4000):
    """At most so many shuffled rows, halved into a training and a test table."""
    table = pd.read_csv(data / "tables" / f"{name}.csv.gz")
    table = table.iloc[np.random.default_rng(seed).permutation(len(table))[:most]]
    middle = len(table) // 2
    return table[:middle].reset_index(drop=True), table[middle:].reset_index(drop=True)


def numeric_halves(data, name, seed=0, most=4000):
    """X and y for training, then for testing: one-hot, gaps filled, and standardised."""
    train, test = halves(data, name, seed, most)
    table, size = pd.concat([train, test]), len(train)
    y = table.pop("target").to_numpy()
    X = pd.get_dummies(table).astype(float)
    X = X.fillna(X[:size].median()).fillna(0).to_numpy()
    spread = X[:size].std(axis=0)
    X = (X - X[:size].mean(axis=0)) / np.where(spread > 0, spread, 1)
    return X[:size], y[:size], X[size:], y[size:]


def log_loss(truth, probabilities, classes):
    """A class that training never saw has probability 0, which is clipped like any other."""
    own = (np.asarray(truth)[:, None] == np.asarray(classes)) * np.asarray(probabilities, float)
    return float(-np.log(own.sum(axis=1).clip(1e-15)).mean())


def rmse(truth, predictions):
    return float(np.sqrt(np.mean((np.asarray(truth) - np.asarray(predictions)) ** 2)))
