from contextlib import closing

import numpy as np
import pytest
from fastapi.testclient import TestClient
from numpy.testing import assert_allclose

import descant
from descant import DescantError, Panel
from descant.online import OnlineBlend, history
from descant.online.ledger import Ledger
from descant.service.app import make_app

LEVELS = [0.1, 0.5, 0.9]
RNG = np.random.default_rng(0)
SIGNAL = RNG.uniform(-9, 9, 120)
TRUTH = SIGNAL + RNG.normal(size=120)
VALUES = (SIGNAL + RNG.normal([[0], [1], [2]], 0.3, (3, 120)))[..., None] + [-1, 0, 1]
VALUES[1, :30] = np.nan


def said(case):
    return {f"m{i}": x.tolist() for i, x in enumerate(VALUES[:, case]) if not np.isnan(x[0])}


def run_through(live, cases):
    answers = []
    for case in cases:
        answers.append(list(live.predict(case, said(case)).values()))
        live.learn(case, TRUTH[case])
    return answers


@pytest.mark.parametrize("rule", ["auto", "median", "mean", "linear_pool"])
def test_a_live_blend_answers_as_the_replay_does(rule):
    replayed = descant.replay(Panel.from_arrays(VALUES, TRUTH, quantiles=LEVELS), rule).predictions
    live = run_through(OnlineBlend(rule=rule, quantiles=LEVELS), range(120))
    assert_allclose(live, replayed, atol=1e-6)


def test_a_blend_started_from_a_history_carries_on_where_that_ends():
    past = Panel.from_arrays(VALUES[:, :80], TRUTH[:80], quantiles=LEVELS)
    whole = run_through(OnlineBlend(quantiles=LEVELS), range(120))
    assert_allclose(run_through(OnlineBlend(start=past), range(80, 120)), whole[80:], atol=1e-6)


@pytest.mark.parametrize("wrong", [[1, 2], "high", {1.5: 3}, [1, 2, "x"]])
def test_quantiles_of_another_shape_are_refused_and_leave_no_case(wrong):
    live = OnlineBlend(quantiles=LEVELS)
    with pytest.raises(DescantError):
        live.predict(1, {"a": [1, 2, 3], "b": wrong})
    assert live.counts["cases"] == 0


def test_the_service_answers_the_same_across_restarts_and_exports_its_history(tmp_path):
    expected, answers = run_through(OnlineBlend(quantiles=LEVELS), range(60)), []
    for life in range(3):
        with (
            closing(Ledger(tmp_path / "l.db", **({} if life else {"quantiles": LEVELS}))) as ledger,
            TestClient(make_app(ledger, None), "http://localhost") as client,
        ):
            for case in range(20 * life, 20 * life + 20):
                answer = client.post("/predict", json={"case_id": case, "predictions": said(case)})
                answers.append([answer.json()["fused"][str(level)] for level in LEVELS])
                assert client.post(
                    "/label", json={"case_id": case, "truth": TRUTH[case]}
                ).is_success
            for path in ("/", "/weights", "/metrics", f"/cases/{case}"):
                assert client.get(path).is_success, path
    assert_allclose(answers, expected, atol=1e-9)
    assert_allclose(history.export(tmp_path / "l.db")["m0:0.9"], VALUES[0, :60, 2])
