"""Test loss of `descant fit` beside autogluon.tabular and scikit-learn, at one time limit.

Each contender runs in a process of its own. AutoGluon needs an environment of its own, with
autogluon.tabular[lightgbm,xgboost,catboost], whose interpreter is given as --autogluon.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
import tables


def autogluon(train, test, classify, limit, folder):
    from autogluon.tabular import TabularPredictor

    predictor = TabularPredictor(
        "target",
        problem_type=None if classify else "regression",
        eval_metric="log_loss" if classify else "root_mean_squared_error",
        path=str(folder / "model"),
        verbosity=0,
    )
    start = time.perf_counter()
    predictor.fit(train, time_limit=limit)
    spent = time.perf_counter() - start
    if not classify:
        return tables.rmse(test.target, predictor.predict(test)), spent
    output = predictor.predict_proba(test)
    return tables.log_loss(test.target, output, output.columns), spent


def descant(train, test, classify, limit, folder):
    """Through the command line, so the time includes starting up, the report and saving."""

    def run(*words):
        command = [sys.executable, "-m", "descant", *map(str, words)]
        subprocess.run(command, check=True, cwd=folder, stdout=subprocess.DEVNULL)

    train.to_csv(folder / "train.csv", index=False)
    test.drop(columns="target").to_csv(folder / "test.csv", index=False)
    task = "classification" if classify else "regression"
    start = time.perf_counter()
    run("fit", "train.csv", "--target", "target", "--task", task, "--time-limit", limit, "-o", "m")
    spent = time.perf_counter() - start
    run("predict", "m", "test.csv", "-o", "out.parquet")
    output = pd.read_parquet(folder / "out.parquet")
    if not classify:
        return tables.rmse(test.target, output.prediction), spent
    output = output.filter(like="p:")
    return tables.log_loss(test.target.astype(str), output, output.columns.str[2:]), spent


def scikit_learn(train, test, classify, limit, folder):
    """The best, on the test rows, of a forest, histogram boosting and a stack of the two."""
    from sklearn import ensemble

    kind = "Classifier" if classify else "Regressor"
    X = pd.get_dummies(pd.concat([train, test]).drop(columns="target")).astype(float)
    X = X.loc[:, X[: len(train)].notna().any()].to_numpy()
    parts = [
        (name, getattr(ensemble, name + kind)(random_state=0))
        for name in ("RandomForest", "HistGradientBoosting")
    ]
    start, losses, new = time.perf_counter(), [], X[len(train) :]
    for model in (*dict(parts).values(), getattr(ensemble, f"Stacking{kind}")(parts)):
        model.fit(X[: len(train)], train.target)
        losses.append(
            tables.log_loss(test.target, model.predict_proba(new), model.classes_)
            if classify
            else tables.rmse(test.target, model.predict(new))
        )
    return min(losses), time.perf_counter() - start


CONTENDERS = {job.__name__: job for job in (autogluon, scikit_learn, descant)}


def contend(options):
    """One contender on every table that it has no result for."""
    for name in options.tables or tables.names(options.data):
        result = options.results / f"{options.contender}-{name}-{options.seed}.json"
        if not result.exists():
            classify = name not in tables.REGRESSION_TABLES
            with tempfile.TemporaryDirectory() as folder:
                halves = tables.halves(options.data, name, options.seed)
                job = CONTENDERS[options.contender]
                result.write_text(json.dumps(job(*halves, classify, options.limit, Path(folder))))


def summarise(options):
    names = options.tables or tables.names(options.data)
    results = {
        contender: [
            json.loads((options.results / f"{contender}-{name}-{options.seed}.json").read_text())
            for name in names
        ]
        for contender in CONTENDERS
    }
    loss, spent = (
        pd.DataFrame({c: np.array(r)[:, i] for c, r in results.items()}, names) for i in (0, 1)
    )
    ratio = loss.descant / loss.autogluon
    print(loss.assign(ratio=ratio, seconds=spent.descant).round(4).to_string())
    regression = ratio.index.isin(tables.REGRESSION_TABLES)
    for metric, part in (("log loss", ratio[~regression]), ("RMSE", ratio[regression])):
        print(
            f"{metric} over AutoGluon's: {np.exp(np.log(part).mean()):.3f}, worst {part.max():.3f}"
        )
    print(f"better than scikit-learn's best on {(loss.descant < loss.scikit_learn).mean():.0%}")
    print("longest, in seconds:", spent.max().round(1).to_dict())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="the folder with tables/")
    parser.add_argument("--results", type=Path, required=True, help="a folder to resume from")
    parser.add_argument("--autogluon", default=sys.executable)
    parser.add_argument("--limit", type=float, default=20)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--contender", choices=CONTENDERS)
    parser.add_argument("--tables", nargs="*")
    options = parser.parse_args()
    options.results.mkdir(parents=True, exist_ok=True)
    if options.contender:
        contend(options)
    else:
        for contender in CONTENDERS:
            python = options.autogluon if contender == "autogluon" else sys.executable
            subprocess.run([python, *sys.argv, "--contender", contender], check=True)
        summarise(options)
