import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from samples import DEMO, make, raw_table
from scipy import stats
from sklearn.datasets import load_iris, load_wine
from sklearn.dummy import DummyClassifier
from sklearn.metrics import matthews_corrcoef
from sklearn.model_selection import cross_val_score
from sklearn.naive_bayes import GaussianNB

import descant
from descant import DescantError
from descant.validation.ranks import rank
from descant.validation.splits import make_splits

TABLES = {"iris": load_iris(return_X_y=True), "wine": load_wine(return_X_y=True)}


def test_the_statistics_are_scipys():
    losses = (np.random.default_rng(0).normal(size=(14, 4)) + np.array([0, -0.3, 3, 3.1])).round(1)
    ranking = rank(list("abcd"), list(losses[:, :, None]), False, 0.2)
    ordered = losses[:, ["abcd".index(name) for name in ranking.methods]]
    assert_allclose(ranking.mean_ranks, stats.rankdata(ordered, axis=1).mean(axis=0))
    assert_allclose(
        (ranking.friedman_statistic, ranking.friedman_p), stats.friedmanchisquare(*losses.T)
    )
    assert ranking.wins[0, 1] == (ordered[:, 0] < ordered[:, 1]).sum()
    smallest = min(
        stats.wilcoxon(ordered[:, i], ordered[:, j]).pvalue for i in (0, 1) for j in (2, 3)
    )
    assert ranking.p_values.min() == pytest.approx(6 * smallest)
    assert ranking.critical_difference == pytest.approx(1.25, abs=0.005)  # Demšar's, for 4 on 14.
    assert ranking.cliques == [(0, 1), (2, 3)]


def test_one_data_set_gets_the_corrected_t_test():
    differences = np.array([0.1, 0.3, 0.2, 0.0, 0.4])
    t = differences.mean() / np.sqrt(differences.var(ddof=1) * (1 / 5 + 1 / 4))
    ranking = rank(["a", "b"], [np.stack([differences, np.zeros(5)])], False, 0.2)
    assert ranking.p_values[0, 1] == pytest.approx(2 * stats.t.sf(t, 4))


def test_scores_on_tables_are_scikit_learns():
    result = descant.compare({"bayes": GaussianNB(), "blind": DummyClassifier()}, TABLES, repeats=2)
    X, y = TABLES["wine"]
    splits = make_splits(descant.Panel.from_arrays([y], y), 5, 1).pairs
    found = result.results.filter(source="wine", method="bayes", repeat=1)["score"]
    assert_allclose(found, cross_val_score(GaussianNB(), X, y, cv=splits))
    assert result.results.shape == (2 * 2 * 2 * 5, 7)
    assert result.ranking.methods == ("bayes", "blind")


def test_a_function_as_the_metric_ranks_in_its_own_direction():
    methods = {"blind": DummyClassifier(), "bayes": GaussianNB()}
    assert (
        descant.compare(methods, TABLES, metric=matthews_corrcoef, repeats=1).ranking.methods[0]
        == "bayes"
    )


def test_scores_on_panels_are_those_of_blend():
    panel = make("numbers")
    means = descant.compare(
        ["blend", "best_single", "greedy+mean"], panel, metric="mae", repeats=1
    ).means
    blend = descant.blend(panel, metric="mae")
    assert means["data1"]["blend"] == pytest.approx(blend.estimate.score)
    assert means["data1"]["best_single"] == pytest.approx(blend.baselines["best_single"])


def test_a_rerun_repeats_only_what_changed(tmp_path):
    options = {"folds": 2, "repeats": 1, "checkpoint": tmp_path}
    first = descant.compare(["tree", "bayes"], TABLES, **options)
    X, y = TABLES["iris"]
    again = descant.compare(
        ["tree", "bayes", "stump"], {**TABLES, "iris": (X + 1, y)}, n_jobs=2, **options
    )
    assert again.notes == ("Resumed: 4 of 12 trials were not repeated.",)
    assert again.means["wine"]["tree"] == first.means["wine"]["tree"]
    assert again.means["iris"]["bayes"] == first.means["iris"]["bayes"]


def test_a_function_gives_variants_and_further_metrics():
    def trial(train, test, seed):
        return {"few": {"cost": 1, "rows": len(test)}, "many": {"cost": 2, "rows": len(train)}}

    result = descant.compare([trial], TABLES, repeats=1)
    assert result.ranking.methods == ("few", "many")
    assert result.on("rows", greater_is_better=True).ranking.methods == ("many", "few")


def test_the_command_ranks_what_ran_and_names_what_did_not(run):
    frame, y, amount = raw_table(120)
    for name, truth in (("=classes", y), ("numbers", amount)):
        frame.assign(y=truth).to_csv(f"{name}.csv", index=False)
    words = (
        "compare =classes.csv numbers.csv --target y --folds 2 --repeats 1 --jobs 1 -o out --json"
    )
    methods = ("tree", "bagging:n_members=4+knora_u", "adaboost:n_members=3,estimator=tree")
    summary = json.loads(run(*words.split(), *(f"-m{m}" for m in methods)).stdout)
    assert (set(summary["methods"]), summary["n_sources"]) == (set(methods), 1)
    assert "is not for regression" in " ".join(summary["notes"])
    assert set(pd.read_csv("out/results.csv").source) == {"'=classes", "numbers"}
    assert "Critical-difference" in Path("out/report.html").read_text()
    assert (
        "3 methods on 1 data set"
        in run(
            "compare", DEMO, "--target", "target", "--jobs", 1, "-mblend", "-mgreedy", "-mmean"
        ).stdout
    )


@pytest.mark.parametrize(
    ("methods", "message"),
    [
        (["tree"], "two methods"),
        (["tree", "baging"], "bagging"),
        (["mean+mean", "tree"], "repeats"),
        (["greedy", "mean"], "pool first"),
    ],
)
def test_bad_methods(methods, message):
    with pytest.raises(DescantError, match=message):
        descant.compare(methods, TABLES, repeats=1)
