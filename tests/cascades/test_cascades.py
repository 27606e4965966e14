import asyncio
from functools import cache

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

import descant
from descant import DescantError, Panel

COSTS = {"small": 1, "medium": 3, "large": 20}
NOISES = {"small": 1.5, "medium": 1.0, "large": 0.5}


def cases(seed, n=3000):
    rng = np.random.default_rng(seed)
    score = rng.normal(0, 5, n)
    said = {name: expit(score + rng.normal(0, noise, n)) for name, noise in NOISES.items()}
    return said, (rng.random(n) < expit(2 * score)).astype(int)


@cache
def fitted(**options):
    return descant.blend(Panel.from_arrays(*cases(0)), cascade=True, costs=COSTS, **options)


NEW, TRUTH = cases(1, 20_000)
FEW = list(range(300))


def functions(seen=None):
    def of(name):
        def answer(rows):
            if seen is not None:
                seen.setdefault(name, []).extend(rows)
            return NEW[name][rows]

        return answer

    return {name: of(name) for name in NEW}


def mean_cost(blend):
    calls = blend.run(list(range(len(TRUTH))), functions(), batch_size=10**5).calls
    return np.cumsum([COSTS[name] for name in blend.members])[calls - 1].mean()


def test_the_default_is_as_accurate_as_the_full_blend_for_far_less():
    blend, full = fitted(), descant.blend(Panel.from_arrays(*cases(0)))
    assert np.mean(blend.predict(NEW) == TRUTH) > np.mean(full.predict(NEW) == TRUTH) - 0.004
    assert mean_cost(blend) < 0.4 * COSTS["large"]
    assert blend.cost == pytest.approx(mean_cost(blend), rel=0.3)


def test_a_budget_caps_the_mean_cost():
    blend = fitted(budget=2)
    assert mean_cost(blend) <= 2.1
    assert np.mean(blend.predict(NEW) == TRUTH) > np.mean((NEW["small"] > 0.5) == TRUTH) + 0.01


@pytest.mark.parametrize("options", [{"max_error": 0.005}, {"match": "large", "max_members": 1}])
def test_no_other_goal_breaks_the_budget(options):
    assert mean_cost(fitted(budget=3.5, **options)) <= 3.6


def test_a_limit_of_one_member_keeps_the_best_that_fits():
    assert list(fitted(budget=3.5, max_members=1).members) == ["medium"]


def test_a_members_quality_is_matched_for_less_than_its_cost():
    blend = fitted(match="medium")
    assert np.mean(blend.predict(NEW) == TRUTH) > np.mean((NEW["medium"] > 0.5) == TRUTH) - 0.005
    assert mean_cost(blend) < COSTS["medium"]


def test_the_cases_that_do_not_go_to_a_person_keep_to_the_error_rate():
    done = fitted(max_error=0.02).run(list(range(len(TRUTH))), functions(), batch_size=10**5)
    assert np.mean((done.predictions != TRUTH)[~done.to_person]) <= 0.022
    assert 0 < done.to_person.mean() < 0.3


def test_a_member_that_was_not_called_is_never_read():
    blend, seen = fitted(), {}
    done = blend.run(FEW, functions(seen))
    assert done.calls.mean() < 1.8
    changed = {}
    for stage, name in enumerate(blend.members):
        assert seen[name] == np.flatnonzero(done.calls > stage).tolist()
        changed[name] = np.where(done.calls > stage, NEW[name][FEW], 1 - NEW[name][FEW])
    assert_allclose(blend.predict_proba(changed), done.probabilities, atol=1e-6)


def test_async_functions_give_the_same_in_and_outside_a_loop():
    def later(function):
        async def answer(rows):
            await asyncio.sleep(0)
            return function(rows)

        return answer

    blend, awaited = fitted(), {name: later(f) for name, f in functions().items()}
    expected = blend.run(FEW, functions()).probabilities
    assert_array_equal(blend.run(FEW, awaited).probabilities, expected)
    for members in (awaited, functions()):
        assert_array_equal(asyncio.run(blend.run_async(FEW, members)).probabilities, expected)


def test_a_batch_that_fails_goes_on_to_the_next_member():
    blend, first = fitted(), next(iter(fitted().members))

    def flaky(rows):
        if 0 in rows:
            raise TimeoutError("no reply")
        return NEW[first][rows]

    with pytest.warns(UserWarning, match="no reply"):
        done = blend.run(FEW, functions() | {first: flaky}, batch_size=50)
    assert list(done.failures[first]) == FEW[:50]
    assert (done.calls[:50] > 1).all()
    assert np.mean(done.predictions[:50] == TRUTH[:50]) > 0.8


def test_predict_says_whom_to_ask_until_every_case_is_settled(run):
    descant.save(blend := fitted(), "out")
    asked = {name: np.zeros(300, bool) for name in blend.members}
    for _ in range(len(asked) + 1):
        given = {n: np.where(own, NEW[n][FEW], np.nan) for n, own in asked.items() if own.any()}
        pl.DataFrame({"id": FEW, **given}, nan_to_null=True).write_csv("new.csv")
        run("predict", "out", "new.csv", "-o", "now.csv")
        now = pl.read_csv("now.csv", infer_schema_length=None)
        for name, own in asked.items():
            own |= (now["next"].cast(str) == name).fill_null(False).to_numpy()
    done = blend.run(FEW, functions())
    assert now["next"].null_count() == 300
    assert_array_equal(now["calls"], done.calls)
    assert_array_equal(now["prediction"], done.predictions)


def test_labels_with_confidences_and_costs_by_answer(run):
    said, truth = cases(0, 800)
    rows = [
        (
            case,
            name,
            "AB"[int(p > 0.5)],
            max(p, 1 - p),
            COSTS[name] * (1 + case % 2),
            "AB"[truth[case]],
        )
        for name, own in said.items()
        for case, p in enumerate(own.tolist())
    ]
    names = ["question", "model", "answer", "confidence", "usd", "gold"]
    pl.DataFrame(rows, names, orient="row").write_csv("long.csv")
    run("blend", "long.csv", "--target", "gold", "--cascade", "--costs", "usd", "-o", "out")
    blend = descant.load("out")
    assert_allclose(blend.cascade.costs, [1.5 * COSTS[name] for name in blend.members])

    def pairs(name):
        return lambda rows: [("AB"[int(p > 0.5)], max(p, 1 - p)) for p in NEW[name][rows].tolist()]

    done = blend.run(FEW, {name: pairs(name) for name in NEW})
    assert np.mean((done.predictions == "B") == TRUTH[FEW]) > 0.9

    first, second, *_ = blend.members
    bare = {first: lambda rows: ["A"] * len(rows)}
    assert (blend.run(FEW, {name: pairs(name) for name in NEW} | bare).calls > 1).all()
    said = {"answer": ["A", "I cannot say", "A"], "confidence": [None, 0.9, 0.9999]}
    pl.DataFrame({"question": [1, 2, 3], "model": first, **said}).write_csv("new.csv")
    run("predict", "out", "new.csv", "-o", "now.csv")
    for now in (pl.read_csv("now.csv"), blend.predict_frame(pl.read_csv("new.csv"))):
        assert now["next"].to_list() == [second, second, None]


def test_a_wide_tables_costs_are_found_beside_answers_and_confidences():
    said, truth = cases(0, 100)
    table = {"gold": np.where(truth, "B", "A")}
    for name, p in said.items():
        table[f"{name}_answer"], table[f"{name}_confidence"] = (
            np.where(p > 0.5, "B", "A"),
            np.maximum(p, 1 - p),
        )
        table[f"{name}|cost"] = np.full(100, COSTS[name])
    panel = Panel.from_frame(pl.DataFrame(table), "gold", costs="cost")
    assert panel.mean_costs() == {f"{name}_answer": cost for name, cost in COSTS.items()}


class Counting(LogisticRegression):
    rows = 0

    def predict_proba(self, X):
        Counting.rows += len(X)
        return super().predict_proba(X)


def test_an_estimator_runs_later_members_only_on_the_unsure_rows():
    from sklearn.compose import make_column_transformer
    from sklearn.pipeline import make_pipeline

    X, new = (np.column_stack(list(said.values())) for said in (cases(0)[0], NEW))
    pool = [
        make_pipeline(make_column_transformer(("passthrough", [k])), Counting()) for k in range(3)
    ]
    model = descant.EnsembleClassifier(pool, cascade=True, n_jobs=1).fit(X, cases(0)[1])
    Counting.rows = 0
    assert np.mean(model.predict(new) == TRUTH) > 0.93
    assert len(new) <= Counting.rows < 1.5 * len(new)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"match": "huge"}, "no member 'huge'"),
        ({"budget": 0.5}, "budget"),
        ({"max_error": 5}, "max_error"),
    ],
)
def test_a_goal_that_cannot_be_met_is_refused(options, words):
    with pytest.raises(DescantError, match=words):
        fitted(**options)
