"""The peer, AutoGluon's greedy ensemble selection, and the pools that it is run on."""

import numpy as np
from autogluon.core.metrics import get_metric
from autogluon.core.models.greedy_ensemble.ensemble_selection import EnsembleSelection

_PEER_NAMES = {"rmse": "root_mean_squared_error", "mae": "mean_absolute_error"}


def peer_greedy(panel, metric, rounds=25):
    """A function that runs the peer on the panel's arrays, which are prepared beforehand."""
    problem = {0: "regression", 2: "binary"}.get(panel.n_classes, "multiclass")
    name = "roc_auc_ovr" if (metric, problem) == ("roc_auc", "multiclass") else metric
    scorer = get_metric(_PEER_NAMES.get(name, name), problem)
    predictions, truth = (
        list(np.array(panel.filled(panel.prior()))),
        panel.y.astype(float if problem == "regression" else int),
    )
    return lambda: EnsembleSelection(rounds, problem, scorer).fit(predictions, truth).weights_


def peer_output(weights, panel):
    return np.tensordot(weights, panel.filled(panel.prior()), 1)


def pool_pairs(options):
    """(name, out-of-fold panel, test panel) for every pool."""
    from descant import read_panel

    for path in sorted((options.pools or options.data / "pools").glob("*-oof.parquet")):
        name = path.name.removesuffix("-oof.parquet")
        yield (
            name,
            read_panel(path, "target"),
            read_panel(path.with_name(f"{name}-test.parquet"), "target"),
        )
