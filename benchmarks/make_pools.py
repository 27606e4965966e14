"""Make development pools, on which defaults are chosen without touching any final test file.

Each pool is NAME-oof.parquet (5-fold out-of-fold predictions) and NAME-test.parquet (the mean of
the five fold models on other rows). Sources: the tables under --data, the data sets that
scikit-learn bundles, and noisy simulations.
"""

import argparse
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
from joblib import Parallel, delayed
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn import datasets, ensemble, linear_model, neighbors, neural_network, svm, tree
from sklearn.base import clone
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.kernel_approximation import Nystroem
from sklearn.model_selection import KFold
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from tables import REGRESSION_TABLES


def learners(classify):
    def pick(classifier, regressor):
        return classifier if classify else regressor

    def linear(c):
        return pick(linear_model.LogisticRegression(C=c, max_iter=150), linear_model.Ridge(1 / c))

    knn = pick(neighbors.KNeighborsClassifier, neighbors.KNeighborsRegressor)
    cart = pick(tree.DecisionTreeClassifier, tree.DecisionTreeRegressor)
    forest = pick(ensemble.RandomForestClassifier, ensemble.RandomForestRegressor)
    extra = pick(ensemble.ExtraTreesClassifier, ensemble.ExtraTreesRegressor)
    boost = pick(LGBMClassifier, LGBMRegressor)
    mlp = pick(neural_network.MLPClassifier, neural_network.MLPRegressor)
    quiet = {"verbose": -1, "n_jobs": 1}
    net = {"max_iter": 60, "learning_rate_init": 0.01, "random_state": 0}
    return {
        "linear_weak": linear(0.03),
        "linear": linear(3),
        "knn_3": knn(3),
        "knn_15": knn(15, weights="distance"),
        "tree_3": cart(max_depth=3, random_state=0),
        "tree_leaf_8": cart(min_samples_leaf=8, random_state=0),
        "tree_full": cart(random_state=0),
        "forest": forest(50, max_features="sqrt", random_state=0),
        "forest_leaf_8": forest(30, max_features="sqrt", min_samples_leaf=8, random_state=0),
        "extra": extra(50, max_features=0.5, random_state=0),
        "boost_small": boost(n_estimators=60, num_leaves=5, **quiet),
        "boost_large": boost(n_estimators=90, num_leaves=20, colsample_bytree=0.6, **quiet),
        "mlp_12": mlp(hidden_layer_sizes=(12,), **net),
        "mlp_48": mlp(hidden_layer_sizes=(48,), **net),
        "mlp_48_decay": mlp(hidden_layer_sizes=(48,), alpha=0.5, **net),
        "kernel_weak": make_pipeline(Nystroem(n_components=60, random_state=0), linear(2)),
        "kernel": make_pipeline(Nystroem(n_components=150, random_state=0), linear(50)),
        "bayes_or_svr": pick(GaussianNB(var_smoothing=1e-3), svm.SVR()),
        "lda_or_huber": pick(
            LinearDiscriminantAnalysis(solver="lsqr", shrinkage=0.1), linear_model.HuberRegressor()
        ),
    }


def sources(data):
    paths = sorted((data / "tables").glob("*.csv.gz"))
    paths += [
        data / "streams" / f"{n}.csv.gz" for n in ("elec2", "phishing", "creditcard-fraud-sample")
    ]
    for path in paths:
        name, table = path.name.removesuffix(".csv.gz"), pd.read_csv(path)
        y = table.pop("target").to_numpy()
        features = pd.get_dummies(table).astype(float)
        features = features.fillna(features.median()).fillna(0).to_numpy()
        yield name, features, y, name not in REGRESSION_TABLES
        if name in REGRESSION_TABLES:
            yield f"{name}-small", features, y, False
            yield f"{name}-terciles", features, np.digitize(y, np.quantile(y, [1 / 3, 2 / 3])), True
    for name in ("digits", "breast_cancer", "wine", "diabetes"):
        yield f"sk-{name}", *getattr(datasets, f"load_{name}")(return_X_y=True), name != "diabetes"
    for seed, (classes, flip, weights) in enumerate(
        [(2, 0.2, None), (2, 0.02, [0.96]), (4, 0.1, None), (3, 0.3, None), (2, 0.5, None)]
    ):
        made = datasets.make_classification(
            5000,
            n_informative=8,
            n_classes=classes,
            flip_y=flip,
            weights=weights,
            random_state=seed,
        )
        yield f"sim-{seed}", *made, True
    for number, noise in ((1, 1.0), (2, 150.0), (3, 0.15)):
        made = getattr(datasets, f"make_friedman{number}")(5000, noise=noise, random_state=0)
        yield f"friedman{number}", *made, False


def write_pool(name, features, y, classify, out, seed):
    warnings.simplefilter("ignore")
    rng = np.random.default_rng([seed, len(y)])
    order = rng.permutation(len(y))
    size = min(len(y) // 2, 200 if name.endswith("-small") else int(rng.choice([700, 1200, 2000])))
    train, test = order[:size], order[size : size + 4000]
    features = (features - features[train].mean(0)) / (features[train].std(0) + 1e-3)
    classes = np.unique(y) if classify else np.array([0])
    centre, scale = (0, 1) if classify else (y[train].mean(), y[train].std())
    target = y if classify else (y - centre) / scale

    def outputs(model, rows):
        if not classify:
            return model.predict(features[rows])[:, None] * scale + centre
        full = np.zeros((len(rows), len(classes)))
        full[:, np.searchsorted(classes, model.classes_)] = model.predict_proba(features[rows])
        return full

    columns = {"oof": {}, "test": {}}
    for member, learner in learners(classify).items():
        oof, later = np.zeros((size, len(classes))), np.zeros((len(test), len(classes)))
        for fit, held in KFold(5, shuffle=True, random_state=seed).split(train):
            model = clone(learner).fit(features[train[fit]], target[train[fit]])
            oof[held] = outputs(model, train[held])
            later += outputs(model, test) / 5
        for part, values in (("oof", oof), ("test", later)):
            for label, column in zip(classes, values.T, strict=True):
                columns[part][f"{member}:{label}" if classify else member] = column.astype("f4")
    for part, rows in (("oof", train), ("test", test)):
        frame = pl.DataFrame({**columns[part], "target": y[rows].tolist()})
        frame.write_parquet(out / f"{name}-{part}.parquet")
    print(name, size, flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    options.out.mkdir(parents=True, exist_ok=True)
    Parallel(n_jobs=-1)(
        delayed(write_pool)(*source, options.out, options.seed) for source in sources(options.data)
    )
