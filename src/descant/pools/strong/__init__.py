"""The learners that `fit` trains by default.

The networks' settings were chosen on the large benchmark tables, on other splits than are scored. How
the others were chosen is not recorded. docs/benchmarks.md has the losses of the whole pool.
"""

from collections.abc import Sequence
from functools import partial

from sklearn import ensemble, neighbors
from sklearn.base import BaseEstimator
from sklearn.discriminant_analysis import QuadraticDiscriminantAnalysis
from sklearn.linear_model import LogisticRegression, Ridge

from descant.pools.scaling import Scaled
from descant.pools.strong.boosted import Boosting
from descant.pools.strong.forests import PackedForest
from descant.pools.strong.kernels import Kernels
from descant.pools.strong.perceptron import Perceptron

#: Wider tables are not given to the learners that hold a matrix of columns by columns.
#: Chosen by judgement.
_MOST_FOR_SQUARES = 600
_FORESTS = ensemble.RandomForestClassifier, ensemble.RandomForestRegressor
_EXTRA_TREES = ensemble.ExtraTreesClassifier, ensemble.ExtraTreesRegressor


def strong_learners(n_rows: int, n_columns: int, n_classes: int) -> dict[str, BaseEstimator]:
    """By name, in the order in which they should be tried if time is short."""
    task = "classification" if n_classes else "regression"

    def either(classifier: BaseEstimator, regressor: BaseEstimator) -> BaseEstimator:
        return classifier if n_classes else regressor

    def boosting(rounds: int, leaves: int, rate: float, leaf: int, **more: float) -> Boosting:
        settings = {"learning_rate": rate, "min_data_in_leaf": leaf, "lambda_l2": 1, **more}
        return Boosting(rounds=rounds, leaves=leaves, settings=settings, task=task)

    def linear(penalty: float) -> Scaled:
        learner = either(LogisticRegression(C=1 / penalty, max_iter=150), Ridge(penalty))
        return Scaled(learner, max_rows=200_000, task=task)

    def forest(
        kinds: tuple[type, type], size: int, leaf: int, shares: Sequence[object]
    ) -> BaseEstimator:
        # Leaves grow with the table, which bounds the forest's size.
        leaf = max(leaf, 1 + n_rows * max(n_classes, 4) // 150_000)
        trees = either(
            kinds[0](size, criterion="entropy", min_samples_leaf=leaf, max_features=shares[0]),
            kinds[1](size, min_samples_leaf=leaf, max_features=shares[1]),
        )
        return PackedForest(trees, task=task)

    batch = min(64 if n_rows < 3000 else 256, n_rows)
    network = partial(
        Perceptron, steps=min(1000, max(400, 50 * -(-n_rows // batch))), batch=batch, task=task,
        depth=2 if n_rows < 1000 else 3, decay=max(0.1, 400 / max(n_rows, 100)),
    )  # fmt: skip
    nearest = either(neighbors.KNeighborsClassifier, neighbors.KNeighborsRegressor)(
        min(10, max(1, n_rows // 8)), weights="distance", p=1, algorithm="brute"
    )
    bagged = {"feature_fraction": 0.5, "bagging_fraction": 0.8, "bagging_freq": int(n_rows > 20)}
    narrow = n_columns <= _MOST_FOR_SQUARES
    quadratic = QuadraticDiscriminantAnalysis(solver="eigen", shrinkage=0.03)
    laplace = Kernels(rounds=(0, 2), diagonal=True, ranks=True, task=task)
    learners = {
        "boosting": boosting(250, 16, 0.05, 10, **bagged),
        "linear": linear(3),
        "mlp": network(),
        "boosting_random": boosting(300, 24, 0.07, 3, feature_fraction=0.7, extra_trees=True),
        "extra_trees": forest(_EXTRA_TREES, 100, 1, (0.4, 0.6)),
        "gaussian_kernel": Kernels(kernel="gaussian", task=task) if narrow else None,
        "quadratic": Scaled(quadratic, task=task) if narrow and n_classes else None,
        "boosting_shallow": boosting(300, 4, 0.08, 5, **bagged),
        "linear_free": linear(0.05),
        "neighbours": Scaled(nearest, max_rows=5000, task=task),
        "mlp_ranks": network(ranks=True, dropout=0.1),
        "laplace_kernel": laplace if narrow else None,
        "forest": forest(_FORESTS, 50, 2, ("sqrt", 0.33)),
    }
    if n_classes > 4:  # Boosting costs a tree for each class, so its second kind can wait.
        learners["boosting_random"] = learners.pop("boosting_random")
        learners["boosting_shallow"] = learners.pop("boosting_shallow")
    return {name: learner for name, learner in learners.items() if learner is not None}
