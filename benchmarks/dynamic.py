"""Dynamic selection beside DESlib 0.3.7, given the predictions of 100 members on 10,000 queries.

DESlib needs scikit-learn 1.5.2, so --deslib names the interpreter of an environment of its own.
"""

import argparse
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np

RULES = {"overall_local": "OLA", "knora_e": "KNORAE", "knora_u": "KNORAU", "des_p": "DESP"}


def best_of(job, repeats=3):
    times = []
    for _ in range(repeats):
        start, result = time.perf_counter(), job()
        times.append(time.perf_counter() - start)
    return result, min(times)


def peer(path):
    """Its members only look their answers up, so that its time is the selection's alone."""
    from deslib import dcs, des
    from sklearn.base import BaseEstimator, ClassifierMixin

    data = dict(np.load(path))

    class Stored(ClassifierMixin, BaseEstimator):
        def __init__(self, member):
            self.member, self.classes_ = member, np.unique(data["y"])

        def fit(self, X, y):
            return self

        def predict(self, X):
            return data["said" if len(X) == len(data["X"]) else "said_new"][self.member]

    results = {}
    for rule, name in RULES.items():
        model = getattr(dcs if name == "OLA" else des, name)([Stored(m) for m in range(100)], k=7)
        answers, spent = best_of(lambda: model.fit(data["X"], data["y"]).predict(data["new"]))
        results |= {rule: answers, f"{rule}_seconds": spent}
    np.savez(path, **results)


def compare(python, n_known, n_features):
    from sklearn.datasets import make_classification
    from sklearn.ensemble import BaggingClassifier
    from sklearn.tree import DecisionTreeClassifier

    from descant import Panel, fusion

    X, y = make_classification(
        12_000 + n_known, n_features, n_informative=4, n_redundant=0, n_classes=3, random_state=0
    )
    bag = BaggingClassifier(DecisionTreeClassifier(max_depth=5), 100, random_state=0)
    said = np.array([tree.predict(X) for tree in bag.fit(X[:2000], y[:2000]).estimators_])
    known, new = slice(2000, -10_000), slice(-10_000, None)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "data.npz"
        np.savez(
            path, X=X[known], y=y[known], new=X[new], said=said[:, known], said_new=said[:, new]
        )
        subprocess.run([python, "-W", "ignore", __file__, "--peer", path], check=True)
        theirs = dict(np.load(path))
    panel, queries = (Panel.from_arrays(said[:, r], y[r], features=X[r]) for r in (known, new))
    for rule in RULES:
        fit = getattr(fusion, rule)
        output, spent = best_of(lambda: fit(panel, neighbours=7, scale=False).apply(queries))
        chosen = fit(panel, neighbours=7, scale=False).competence(queries) > 0
        labels = np.where(chosen, said[:, new].T, np.nan)
        tied = np.diff(np.sort(output, axis=1)[:, -2:])[:, 0] < 1e-9
        if rule == "overall_local":  # Equally accurate members disagree: DESlib takes the first.
            tied = np.nanmin(labels, axis=1) < np.nanmax(labels, axis=1)
        differ = (output.argmax(axis=1) != theirs[rule]) & ~tied
        print(
            f"{rule}, {n_known:,} × {n_features}: {differ.sum()} differ outside {tied.sum()} ties; "
            f"{spent:.3f} s, {theirs[f'{rule}_seconds'] / spent:.1f}x"
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--deslib")
    parser.add_argument("--peer", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.peer:
        peer(options.peer)
    else:
        for size in ((1000, 20), (5000, 20), (5000, 5)):
            compare(options.deslib, *size)
