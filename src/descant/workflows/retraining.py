"""Panels from repeated trainings of one ensemble, for the bias-variance decompositions."""

from typing import Any

import numpy as np
from joblib import Parallel, delayed
from sklearn.base import clone, is_classifier
from sklearn.utils import resample

from descant.errors import require_range
from descant.panel import Panel


def repeated_panels(
    ensemble: Any,
    X: Any,
    y: Any,
    X_test: Any,
    y_test: Any,
    *,
    trainings: int = 20,
    share: float = 0.9,
    seed: int = 0,
    n_jobs: int | None = None,
) -> list[Panel]:
    """Train clones of an ensemble on random shares of (X, y), and give each one's test panel.

    `ensemble` is anything that `Panel.from_estimators` takes once fitted, such as a forest, a
    bagging or voting ensemble, a pipeline that ends in one, or a list of estimators.

    >>> from sklearn.ensemble import RandomForestRegressor
    >>> X = np.arange(40.0)[:, None]
    >>> repeated_panels(RandomForestRegressor(3), X[::2], X[::2, 0], X[1::2], X[1::2, 0], trainings=2)
    [Panel(3 members, 20 cases, numbers), Panel(3 members, 20 cases, numbers)]
    """
    require_range("trainings", trainings, 2)
    require_range("share", share, 1 / len(y), 1)
    seeds = np.random.SeedSequence(seed).generate_state(trainings).tolist()
    jobs = (delayed(_one_training)(ensemble, X, y, X_test, y_test, share, s) for s in seeds)
    return list(Parallel(n_jobs)(jobs))


def _one_training(
    ensemble: Any, X: Any, y: Any, X_test: Any, y_test: Any, share: float, seed: int
) -> Panel:
    rng, fresh = np.random.default_rng(seed), clone(ensemble)
    models = (
        list(fresh.values())
        if isinstance(fresh, dict)
        else fresh
        if isinstance(fresh, list)
        else [fresh]
    )
    strata = y if is_classifier(models[0]) else None
    part = resample(
        X, y, replace=False, n_samples=round(share * len(y)), stratify=strata, random_state=seed
    )
    for model in models:
        seeded = [name for name in model.get_params() if name.rpartition("__")[2] == "random_state"]
        model.set_params(**{name: int(rng.integers(2**31)) for name in seeded}).fit(*part)
    return Panel.from_estimators(fresh, X_test, y_test)
