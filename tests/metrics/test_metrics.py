from functools import partial

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from samples import make
from sklearn import metrics as sk

from descant import DescantError, Panel
from descant.metrics import METRICS, Decision, custom, fit_decision, resolve
from descant.metrics.members import member_losses

PEERS = [
    ("binary", "log_loss", sk.log_loss),
    ("multiclass", "log_loss", sk.log_loss),
    ("binary", "brier", sk.brier_score_loss),
    ("multiclass", "brier", sk.brier_score_loss),
    ("binary", "roc_auc", sk.roc_auc_score),
    ("multiclass", "roc_auc", partial(sk.roc_auc_score, multi_class="ovr")),
    ("binary", "average_precision", sk.average_precision_score),
    ("multiclass", "average_precision", sk.average_precision_score),
    ("labels", "accuracy", sk.accuracy_score),
    ("labels", "balanced_accuracy", sk.balanced_accuracy_score),
    ("binary_labels", "f1", sk.f1_score),
    ("labels", "f1", partial(sk.f1_score, average="macro")),
    ("numbers", "rmse", sk.root_mean_squared_error),
    ("numbers", "mae", sk.mean_absolute_error),
]


@pytest.mark.parametrize("weights", [None, np.arange(300) % 4 / 2])
@pytest.mark.parametrize(("form", "name", "peer"), PEERS)
def test_equals_scikit_learn(form, name, peer, weights):
    panel = make(form)
    expected = peer(panel.y, panel.values[0], sample_weight=weights)
    assert resolve(name, panel).score(panel.y, panel.values[0], weights) == pytest.approx(
        expected, rel=1e-6
    )


@given(st.lists(st.tuples(st.integers(0, 1), st.integers(0, 4)), min_size=1, max_size=40))
def test_ranking_with_ties(cases):
    truth, scores = np.array([*cases, (0, 2), (1, 2)]).T
    for name, peer in (
        ("roc_auc", sk.roc_auc_score),
        ("average_precision", sk.average_precision_score),
    ):
        assert METRICS[name].score(truth, scores / 4) == pytest.approx(peer(truth, scores))


@pytest.mark.parametrize(
    ("function", "reads", "higher"),
    [
        (sk.log_loss, "probabilities", False),
        (sk.roc_auc_score, "probabilities", True),
        (sk.matthews_corrcoef, "decisions", True),
        (lambda y, p: np.mean(y != p), "decisions", False),
        (custom(sk.log_loss, greater_is_better=True), "probabilities", True),
    ],
)
def test_functions_are_understood(function, reads, higher):
    metric = resolve(function, make("binary"))
    assert (metric.reads, metric.greater_is_better) == (reads, higher)


@pytest.mark.parametrize(
    ("metric", "message"),
    [
        ("rmse", "does not apply"),
        ("top", "no metric 'top'"),
        ("cost:0,1/5", "square"),
        (np.ones((3, 3)), "3 rows"),
        (lambda y, p: 0.0, "takes no sample_weight"),
    ],
)
def test_refusals(metric, message):
    with pytest.raises(DescantError, match=message):
        resolve(metric, make("binary", weights=np.ones(300)))


@pytest.mark.parametrize("name", ["f1", "balanced_accuracy", "cost:0,1/6,0"])
def test_threshold_is_the_best_of_all(name):
    panel = make("binary")
    metric, scores = resolve(name, panel), panel.values[3]
    best = min(metric.loss(panel.y, (scores >= t).astype(int)) for t in scores)
    assert metric.loss(
        panel.y, fit_decision(metric, panel.y, scores, None)(scores)
    ) == pytest.approx(best)


def test_calibrated_threshold_follows_the_costs():
    panel = make("binary")
    decision = fit_decision(
        resolve([[0, 1], [4, 0]], panel), panel.y, panel.values[0], None, calibrated=True
    )
    assert decision.threshold == pytest.approx(1 / (1 + 4))


def test_ties_go_to_the_first_class():
    assert Decision()(np.array([0.5, 0.51])).tolist() == [0, 1]
    assert Decision()(np.array([[0.2, 0.4, 0.4]])).tolist() == [1]


def test_a_member_with_gaps_is_scored_on_all_cases():
    panel = Panel.from_arrays([[1.0, None], [2.0, 4.0], [3.0, 8.0]], [1.0, 2.0], task="regression")
    assert member_losses(panel, METRICS["mae"]).tolist() == [(0 + 4) / 2, 1.5, 4]
