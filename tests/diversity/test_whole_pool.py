from math import comb

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from samples import arrays, five_voters, from_oracle, make, ten_members

from descant import DescantError, Panel, diversity
from descant.diversity.pool_measures import member_ambiguity
from descant.diversity.tallies import Tallies

WHOLE = (
    "entropy",
    "kohavi_wolpert",
    "interrater_kappa",
    "difficulty",
    "generalized_diversity",
    "coincident_failure",
)


@pytest.mark.parametrize(
    ("panel", "expected", "digits"),
    [
        (ten_members(), (0.72, 0.22, 0.0079, 0.0264, 0.4365, 0.4889), 5e-5),
        (five_voters(), (0.5, 0.13, 0.322917, 0.11, 0.40625, 0.583333), 1e-6),
    ],
)
def test_worked_values(panel, expected, digits):
    assert [diversity.measure(panel, name) for name in WHOLE] == pytest.approx(expected, abs=digits)


def test_measures_that_need_no_truth():
    found = diversity.measures(Panel.from_arrays(five_voters().values))
    assert found == pytest.approx(
        {"label_kappa": 0.334469, "vote_entropy": 0.496264, "ambiguity": 0.25}, abs=1e-6
    )
    assert member_ambiguity(Tallies.of(five_voters())).tolist() == [0.375, 0.125, 0.25, 0.25, 0.25]


@given(st.integers(0, 999), st.integers(2, 9))
def test_identities(seed, size):
    panel = make("binary_labels", size, 80, seed)
    m, right = diversity.measures(panel), panel.values == panel.y
    p, dis, clean = right.mean(), m["disagreement"], right.all(axis=0).mean()
    assert m["kohavi_wolpert"] == pytest.approx((size - 1) / (2 * size) * dis)
    assert m["interrater_kappa"] == pytest.approx(1 - dis / (2 * p * (1 - p)))
    assert m["difficulty"] + m["kohavi_wolpert"] == pytest.approx(p * (1 - p))
    assert m["double_fault"] == pytest.approx(1 - p - dis / 2)
    assert m["generalized_diversity"] == pytest.approx(dis / (2 * (1 - p)))
    assert m["generalized_diversity"] == pytest.approx(p * (1 - m["interrater_kappa"]))
    assert m["coincident_failure"] == pytest.approx(size * (p - clean) / ((size - 1) * (1 - clean)))
    assert m["ad"] == pytest.approx((1 - m["double_fault"]) / 2)
    assert size > 3 or m["entropy"] == pytest.approx(dis * size / 2)
    assert size % 2 == 0 or m["ambiguity"] == pytest.approx(m["entropy"] * (size - 1) / (2 * size))


@pytest.mark.parametrize("right", [0, 1])
def test_degenerate_pools(right):
    found = diversity.measures(from_oracle(np.full((3, 4), right)))
    assert [found[name] for name in WHOLE] == [0, 0, 1, 0, 0, 0]
    assert (found["vote_entropy"], found["q"], found["label_kappa"]) == (0, 1, 1)
    with pytest.raises(DescantError, match="at least 2"):
        diversity.measure(from_oracle([[1, 0]]), "entropy")


@pytest.mark.parametrize("form", ["labels", "binary", "numbers"])
def test_every_measure_takes_weights_gaps_and_any_member_order(form):
    weights = np.arange(300) % 3
    repeated = (
        make(form, gaps=0.3).take(np.repeat(np.arange(300), weights)).select([5, 3, 1, 0, 2, 4])
    )
    assert diversity.measures(make(form, gaps=0.3, weights=weights)) == pytest.approx(
        diversity.measures(repeated)
    )


def test_whole_pool_measures_count_the_members_present():
    panel = Panel.from_arrays([[1, 1, 0], [0, 1, None], [None, 0, None]], [1, 1, 1])
    assert diversity.measure(panel, "kohavi_wolpert") == pytest.approx((1 / 4 + 2 / 9) / 2)


def test_sharkey_levels():
    levels = diversity.sharkey_levels(five_voters())
    assert (levels.level, levels.per_case.tolist()) == (4, [1, 1, 2, 1, 3, 2, 2, 4])
    assert levels.errors[:, 1:3].T.tolist() == [[2, 1, 0, 1, 2], [0, 1, 1, 1, 1]]
    assert (levels.shares * 8).tolist() == [3, 3, 1, 1]
    assert levels.better_subset == ()
    assert diversity.sharkey_levels(from_oracle([[1], [0]])).level == 3


@pytest.mark.parametrize("n_bad", [2, 20])
def test_a_subset_with_a_better_level_is_found(n_bad):
    right = np.vstack([1 - np.eye(3, 6), np.zeros((n_bad, 6))])
    levels = diversity.sharkey_levels(from_oracle(right))
    assert (levels.level, levels.better_subset, levels.better_level) == (3, ("m0", "m1", "m2"), 1)


def test_theory_worked_values():
    assert diversity.hansen_salamon(21, 0.3) == pytest.approx(0.026390, abs=1e-6)
    assert diversity.hansen_salamon(3, 0.3) == pytest.approx(0.216)
    assert diversity.hansen_salamon(4, 0.3, ties=0.5) - diversity.hansen_salamon(
        4, 0.3
    ) == pytest.approx(comb(4, 2) * 0.21**2 / 2)
    assert diversity.tumer_ghosh(5, 0.3) == pytest.approx(0.44)
    assert diversity.weighted_tumer_ghosh(0.3 + 0.7 * np.eye(5), np.full(5, 0.2)) == pytest.approx(
        0.44
    )
    assert (
        diversity.effective_members(5, 0.3),
        diversity.effective_members(5, -0.1),
    ) == pytest.approx((1 / 0.44, 5))
    bound = diversity.strength_and_correlation(five_voters())
    assert (bound.strength, bound.correlation, bound.bound) == pytest.approx(
        (0.25, 0.401711, 0.401711 * 15), rel=1e-5
    )
    assert diversity.oracle_accuracy(five_voters()) == 7 / 8


def test_good_and_bad_diversity():
    assert list(vars(diversity.good_and_bad_diversity(five_voters())).values()) == pytest.approx(
        [0.25, 0.4, 0.175, 0.025]
    )


@pytest.mark.parametrize("gaps", [0, 0.4])
@pytest.mark.parametrize("form", ["numbers", "binary", "multiclass"])
def test_ambiguity_decomposition_adds_up(form, gaps):
    found = diversity.ambiguity_decomposition(make(form, gaps=gaps), np.arange(1, 7))
    assert 0 < found.ensemble_error == pytest.approx(found.member_error - found.ambiguity, rel=1e-6)


TWO_TRAININGS = [Panel.from_arrays(f, [2.0], task="regression") for f in ([[1], [2]], [[3], [6]])]


def test_repeated_trainings_worked_values():
    found = diversity.bias_variance_covariance(TWO_TRAININGS)
    assert list(vars(found).values()) == pytest.approx([3.25, 1, 2.5, 2, 3.5, 4.5, 1.25])
    assert diversity.bias_variance_diversity(TWO_TRAININGS).bias == 2
    for panel, loss, expected in (
        (
            Panel.from_arrays([[0.1], [0.5]], [0]),
            "cross_entropy",
            (0.287682, 0.399254, 0, 0.111572),
        ),
        (
            Panel.from_arrays([[1.0], [4.0]], [3.0], task="regression"),
            "poisson",
            (0.216395, 0.716395, 0, 0.5),
        ),
    ):
        assert list(vars(diversity.bias_variance_diversity([panel], loss)).values())[
            1:
        ] == pytest.approx(expected, abs=1e-6)


def trainings(form):
    return [
        Panel.from_arrays(np.abs(arrays(form, seed=s)[0]), np.abs(arrays(form)[1]))
        for s in range(4)
    ]


@pytest.mark.parametrize(
    ("form", "loss"),
    [
        ("numbers", "squared"),
        ("numbers", "poisson"),
        ("multiclass", "cross_entropy"),
        ("binary", "cross_entropy"),
        ("multiclass", "squared"),
        ("labels", "zero_one"),
    ],
)
def test_bias_variance_diversity_adds_up(form, loss):
    found = diversity.bias_variance_diversity(trainings(form), loss)
    assert found.ensemble_loss == pytest.approx(found.bias + found.variance - found.diversity)
    if loss == "zero_one":
        singles = [diversity.good_and_bad_diversity(panel) for panel in trainings(form)]
        assert found.diversity == pytest.approx(np.mean([s.good - s.bad for s in singles]))


@pytest.mark.parametrize("form", ["numbers", "multiclass"])
def test_bias_variance_covariance_adds_up(form):
    d = diversity.bias_variance_covariance(trainings(form))
    spread = d.variance / 6 + d.covariance * 5 / 6
    assert_allclose(
        [d.ensemble_error, d.member_error, d.ambiguity],
        [d.bias_squared + spread, d.bias_squared + d.omega, d.omega - spread],
    )


def test_trainings_must_match():
    with pytest.raises(DescantError, match="training 2 differs"):
        diversity.bias_variance_covariance([make("numbers"), make("numbers", seed=1)])
    with pytest.raises(DescantError, match="absent members"):
        diversity.bias_variance_diversity([make("numbers", gaps=0.1)])
