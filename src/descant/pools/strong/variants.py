"""Changes to a default learner that may make it better, for when there is time to try them."""

from typing import Any

from sklearn.base import BaseEstimator, clone

from descant.pools.strong.boosted import Boosting
from descant.pools.strong.kernels import Kernels
from descant.pools.strong.perceptron import Perceptron

#: Where the changes stop. A kernel of 6,000 rows takes 300 MB to fit. Chosen by judgement.
_MOST_ROUNDS, _MOST_LEAVES, _MOST_KERNEL_ROWS, _MOST_UNITS, _MOST_PASSES = (
    4000,
    200,
    6000,
    512,
    1500,
)

#: By name: the parameters that change, and about how many times longer a fit then takes.
Changes = dict[str, tuple[dict[str, Any], float]]


def variants(
    learner: BaseEstimator, n_rows: int, overfits: bool
) -> dict[str, tuple[BaseEstimator, float]]:
    """By the name of each change: the changed learner, and about how many times slower it is."""
    changes: Changes = {}
    if isinstance(learner, Boosting):
        changes = _of_boosting(learner, overfits)
    elif isinstance(learner, Perceptron):
        changes = _of_perceptron(learner, n_rows)
    elif isinstance(learner, Kernels) and learner.max_rows < min(n_rows, _MOST_KERNEL_ROWS):
        growth = min(n_rows / learner.max_rows, 2)
        changes = {"larger": ({"max_rows": 2 * learner.max_rows}, growth**2)}
    return {
        name: (clone(learner).set_params(**new), factor) for name, (new, factor) in changes.items()
    }


def _of_boosting(learner: Boosting, overfits: bool) -> Changes:
    settings, changes = dict(learner.settings or {}), Changes()
    if learner.rounds < _MOST_ROUNDS:
        longer = 1.5 if overfits else 3
        slower = settings | {"learning_rate": settings["learning_rate"] / 2}
        changes["slower"] = {"rounds": round(longer * learner.rounds), "settings": slower}, longer
    if 2 * learner.leaves <= _MOST_LEAVES and not overfits:
        changes["deeper"] = {"leaves": 2 * learner.leaves}, 1.6
    if "max_bin" not in settings:
        # Many bins tell apart the rare values of a column, at which trees on few columns are good.
        finer = {"max_bin": 1023, "min_data_in_bin": 1, "min_data_in_leaf": 3}
        finer_settings = settings | finer | {"feature_fraction": 0.7 * settings["feature_fraction"]}
        changes["finer"] = {"settings": finer_settings | {"bagging_freq": 0}}, 1.2
    return changes


def _of_perceptron(learner: Perceptron, n_rows: int) -> Changes:
    changes = Changes()
    if 3 * learner.steps * learner.batch <= _MOST_PASSES * n_rows:
        changes["longer"] = {"steps": 3 * learner.steps}, 3
    if learner.width < _MOST_UNITS:
        wider = {
            "width": 2 * learner.width,
            "rate": 0.6 * learner.rate,
            "dropout": 1.5 * learner.dropout,
        }
        changes["wider"] = wider, 3
    if learner.dropout < 0.25:
        changes["dropout"] = {"dropout": learner.dropout + 0.12, "decay": 1.5 * learner.decay}, 1
    if not learner.bins:
        changes["binned"] = (
            {"bins": 16, "dropout": min(learner.dropout + 0.1, 0.4), "decay": 2 * learner.decay},
            1.4,
        )
    return changes
