from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from samples import arrays, five_voters, from_oracle, make, one_pair, ten_members, with_gaps
from sklearn.metrics import cohen_kappa_score

from descant import DescantError, Panel
from descant.diversity import error_correlation, pairwise, pool_mean


@pytest.mark.parametrize(
    ("panel", "expected", "digits"),
    [
        (
            one_pair(),
            {
                "q": 0.666667,
                "correlation": 0.356348,
                "disagreement": 0.3,
                "double_fault": 0.2,
                "kappa": 0.347826,
                "ad": 0.4,
                "concurrency": 0.4,
            },
            1e-6,
        ),
        (
            ten_members(),
            {"q": 0.0231, "correlation": 0.0156, "disagreement": 0.4889, "double_fault": 0.3156},
            5e-5,
        ),
        (
            five_voters(),
            {
                "q": 0.532540,
                "correlation": 0.328253,
                "disagreement": 0.325,
                "double_fault": 0.2375,
                "kappa": 0.323333,
                "label_kappa": 0.334469,
            },
            1e-6,
        ),
    ],
)
def test_worked_values(panel, expected, digits):
    assert {name: pool_mean(pairwise(panel, name)) for name in expected} == pytest.approx(
        expected, abs=digits
    )


def test_worked_single_pairs():
    directed = pairwise(one_pair(), "concurrency", directed=True)
    assert (directed[0, 1], directed[1, 0]) == pytest.approx((0.5, 0.3))
    assert pairwise(five_voters(), "label_kappa")[0, 1] == pytest.approx(0.179487, abs=1e-6)
    assert pairwise(five_voters(), "kappa")[0, 1] == pytest.approx(-0.066667, abs=1e-6)


@given(st.integers(0, 999), st.integers(60, 200), st.floats(0, 1))
def test_identities(seed, n_cases, alpha):
    panel = make("multiclass", 4, n_cases, seed)
    right = panel.labels() == panel.y
    q, rho, kappa, dis, df = (
        pairwise(panel, m) for m in ("q", "correlation", "kappa", "disagreement", "double_fault")
    )
    own = right.mean(axis=1)[:, None]
    assert_allclose(rho, np.corrcoef(right), atol=1e-12)
    assert (abs(kappa) <= abs(rho) + 1e-12).all() and (abs(rho) <= abs(q) + 1e-12).all()
    assert (kappa * q >= 0).all() and (rho * q >= 0).all()
    assert_allclose(pairwise(panel, "concurrency"), 1 - 3 * df, atol=1e-12)
    assert_allclose(
        pairwise(panel, "concurrency", directed=True), 1 - 3 * df + own - own.T, atol=1e-12
    )
    assert_allclose(
        pairwise(panel, "ad", alpha=alpha),
        alpha * (own + own.T) / 2 + (1 - 1.5 * alpha) * dis,
        atol=1e-12,
    )


@pytest.mark.parametrize("weights", [None, np.random.default_rng(0).random(300)])
def test_pairs_use_the_cases_both_answered(weights):
    labels, truth = arrays("labels", 20)
    gappy = with_gaps(labels)
    panel = Panel.from_arrays(gappy, truth, weights=weights)
    of_labels, of_errors = pairwise(panel, "label_kappa"), pairwise(panel, "kappa")
    for i, j in product((0, 17), (3, 19)):
        both = ~np.isnan(gappy[i] + gappy[j])
        w = None if weights is None else weights[both]
        first, second = labels[i, both], labels[j, both]
        assert of_labels[i, j] == pytest.approx(cohen_kappa_score(first, second, sample_weight=w))
        expected = cohen_kappa_score(first == truth[both], second == truth[both], sample_weight=w)
        assert of_errors[i, j] == pytest.approx(expected)


def test_a_pair_with_nothing_in_common_is_skipped():
    panel = Panel.from_arrays([[0, 1, None], [None, None, 1], [0, 0, 1]], [0, 1, 1])
    matrix = pairwise(panel, "disagreement")
    assert np.isnan(matrix[0, 1])
    assert pool_mean(matrix) == 0.25


def test_degenerate_pairs():
    panel = from_oracle([[1, 1, 1], [1, 1, 1], [1, 0, 1], [0, 0, 0]])
    for measure in ("q", "correlation", "kappa", "label_kappa"):
        assert pairwise(panel, measure)[0].tolist() == [1, 1, 0, 0]


def test_refusals():
    with pytest.raises(DescantError, match="holds numbers"):
        pairwise(make("numbers"))
    with pytest.raises(DescantError, match="needs the truth"):
        pairwise(Panel.from_arrays(arrays("labels")[0]), "q")


def test_residual_correlation_with_gaps():
    panel = make("numbers", gaps=0.3)
    errors = panel.values[:2] - panel.y
    expected = np.corrcoef(errors[:, ~np.isnan(errors.sum(axis=0))])[0, 1]
    assert error_correlation(panel)[0, 1] == pytest.approx(expected)
