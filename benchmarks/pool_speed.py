"""The time of bagging, subspaces and stacked networks, beside scikit-learn's."""

import warnings
from functools import partial

import numpy as np
from harness import arguments, run_parts, seconds, show
from sklearn.datasets import make_classification
from sklearn.ensemble import BaggingClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.tree import DecisionTreeClassifier

from descant import pools


def trees(options):
    tree = DecisionTreeClassifier(max_depth=4)
    pairs = {
        "bagging": (pools.Bagging(tree, n_members=200), BaggingClassifier(tree, 200)),
        "subspaces": (
            pools.Subspaces(tree, n_members=200),
            BaggingClassifier(tree, 200, bootstrap=False, max_features=0.5),
        ),
    }
    for n_rows in (100, 2000, 20_000):
        X, y = make_classification(n_rows, 20, n_informative=8, n_classes=3, random_state=0)
        for name, pair in pairs.items():
            repeats = 1 if n_rows > 2000 else 3
            show(
                f"{name}, fit {n_rows:,} rows",
                *(seconds(partial(m.fit, X, y), repeats) for m in pair),
            )
            for rows in (X, X[:1]):
                times = (seconds(partial(model.predict, rows), 5) for model in pair)
                show(f"{name}, predict {len(rows):,} rows", *times)


def networks(options):
    """Both sides get float32 rows, ReLU, Adam and no early stopping."""
    import descant.pools.neural.trainer  # noqa: F401  (loading JAX is not part of the time)
    from descant.pools.neural import IndependentNets

    warnings.simplefilter("ignore")
    for n_nets, n_rows in ((32, 10_000), (256, 10_000), (32, 100_000), (256, 100_000)):
        X, y = make_classification(n_rows, 20, n_informative=8, random_state=0)
        X = X.astype(np.float32)
        ours = IndependentNets(
            n_members=n_nets, hidden=32, batch_size=128, epochs=10, activation="relu", cv=None,
            learning_rate=0.001,
        )  # fmt: skip
        one = MLPClassifier((32,), batch_size=128, max_iter=10, n_iter_no_change=10)
        # The peer's nets are independent, so those beyond a few are counted and not run.
        timed = 32 if n_rows == 10_000 else 4
        theirs = seconds(lambda: [one.fit(X, y) for _ in range(timed)], 1) * n_nets / timed
        size = f"{n_nets} nets, {n_rows:,} rows"
        show(f"{size}, with the compile", seconds(partial(ours.fit, X, y), 1), theirs)
        show(
            f"{size}, compiled",
            seconds(partial(ours.fit, X, y), 3 if n_rows == 10_000 else 1),
            theirs,
        )
        print(
            f"  accuracy {ours.score(X[:5000], y[:5000]):.3f} against {one.score(X, y):.3f} for one MLP"
        )


if __name__ == "__main__":
    run_parts(arguments(__doc__), trees, networks)
