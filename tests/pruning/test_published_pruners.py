from itertools import combinations

import numpy as np
import pytest
from numpy.testing import assert_allclose
from samples import arrays, five_voters, make
from sklearn.metrics import cohen_kappa_score, log_loss

import descant
from descant import DescantError, Panel, pruning
from descant.pruning.frontier import expansion, recalls
from descant.pruning.ordering import orientation_cosines

LABELS, TRUTH = arrays("labels", 12, 400)
RIGHT = LABELS == TRUTH
WEIGHTS = np.random.default_rng(0).uniform(0.5, 1.5, 400)  # So that no two counts tie.
PANEL = Panel.from_arrays(LABELS, TRUTH, weights=WEIGHTS)
BY_SKILL = np.argsort(-(RIGHT @ WEIGHTS)).tolist()


def vote_is_right(members):
    return (LABELS[list(members), :, None] == np.arange(3)).sum(axis=0).argmax(axis=1) == TRUTH


def grown(merit, size=6):
    chosen = []
    while len(chosen) < size:
        chosen.append(max((m for m in BY_SKILL if m not in chosen), key=lambda m: merit(chosen, m)))
    return tuple(sorted(chosen))


def test_reduce_error_without_backfitting():
    expected = grown(lambda chosen, m: WEIGHTS @ vote_is_right([*chosen, m]))
    assert pruning.reduce_error(PANEL, 6, backfit=False).indices == expected


@pytest.mark.parametrize("size", [2, 4, 7])
def test_after_backfitting_no_swap_helps(size):
    chosen = set(pruning.reduce_error(PANEL, size).indices)
    swaps = (chosen - {out} | {new} for out in chosen for new in set(range(12)) - chosen)
    assert len(chosen) == size
    assert WEIGHTS @ vote_is_right(chosen) >= max(WEIGHTS @ vote_is_right(s) for s in swaps)


def test_complementarity():
    expected = grown(
        lambda chosen, m: WEIGHTS @ (RIGHT[m] & (~vote_is_right(chosen) if chosen else True))
    )
    assert pruning.complementarity(PANEL, 6).indices == expected


def test_margin_distance():
    expected = grown(
        lambda chosen, m: -WEIGHTS @ (0.075 - (2 * RIGHT[[*chosen, m]] - 1).sum(axis=0) / 12) ** 2
    )
    assert pruning.margin_distance(PANEL, 6).indices == expected


def test_thinning():
    left = list(range(12))
    while len(left) > 4:
        ensemble = vote_is_right(left)
        earned = np.where(RIGHT, np.where(ensemble, 1, 2), np.where(ensemble, 0, -2)) @ WEIGHTS
        left.remove(min(left, key=earned.__getitem__))
    assert pruning.thinning(PANEL, 4).indices == tuple(left)


def test_kappa():
    pairs = sorted(
        combinations(BY_SKILL, 2),
        key=lambda p: cohen_kappa_score(*LABELS[list(p)], sample_weight=WEIGHTS),
    )
    order = list(dict.fromkeys(m for pair in pairs for m in pair))
    assert all(
        pruning.kappa(PANEL, size).indices == tuple(sorted(order[:size])) for size in (1, 4, 5)
    )


def test_without_a_size_the_best_prefix_is_kept():
    prefixes = [pruning.complementarity(PANEL, size).indices for size in range(1, 13)]
    assert pruning.complementarity(PANEL).indices == max(
        prefixes, key=lambda s: WEIGHTS @ vote_is_right(s)
    )


def test_orientation_worked_example():
    assert_allclose(
        orientation_cosines(five_voters()),
        [0.108799, 0.021760, 0.065279, 0.021760, -0.217597],
        atol=1e-6,
    )
    assert pruning.orientation(five_voters()).indices == (0, 1, 2, 3)


def test_clustering_keeps_the_best_of_each_family():
    rng = np.random.default_rng(0)
    truth, shared = rng.normal(size=500), np.repeat(rng.normal(size=(3, 500)), 3, axis=0)
    scale = np.array([1.5, 1, 2, 1, 1.5, 2, 2, 1.5, 1])[:, None]
    panel = Panel.from_arrays(truth + scale * (shared + 0.2 * rng.normal(size=(9, 500))), truth)
    assert pruning.clustering(panel).indices == (1, 3, 8)


def test_gasen_keeps_the_members_that_the_best_weights_favour():
    rng = np.random.default_rng(0)
    truth, noise = rng.normal(size=2000), np.array([3, 1, 3, 1, 1, 3])[:, None]
    chosen = pruning.gasen(Panel.from_arrays(truth + noise * rng.normal(size=(6, 2000)), truth))
    assert (chosen.indices, len(set(chosen.weights))) == ((1, 3, 4), 1)


def at_rates(*points):
    """Members with the given (false positive rate, true positive rate)."""
    tenths = np.arange(10)
    return Panel.from_arrays(
        [np.r_[tenths < 10 * x, tenths < 10 * y] * 1 for x, y in points], [0] * 10 + [1] * 10
    )


def test_dea_worked_example_and_the_hull():
    panel = at_rates((0.1, 0.5), (0.3, 0.6), (0.4, 0.9))
    assert [expansion(recalls(panel), m)[0] for m in range(3)] == pytest.approx([1, 1.108696, 1])
    assert pruning.dea(panel).indices == pruning.roc_hull(panel).indices == (0, 2)
    assert pruning.roc_hull(panel, metric=[[0, 5], [1, 0]]).indices == (0,)
    assert pruning.dea(at_rates((0.2, 1), (0.5, 1))).indices == (0,)


def test_hull_of_whole_curves_keeps_a_member_that_is_only_miscalibrated():
    scores, truth = arrays("binary", 2)
    panel = Panel.from_arrays([0.1 * scores[0] + 0.3 * truth, scores[1]], truth)
    assert (pruning.roc_hull(panel).indices, pruning.roc_hull(panel, thresholds=True).indices) == (
        (1,),
        (0,),
    )


def test_exhaustive_equals_trying_everything():
    predictions, truth = arrays("multiclass", 7)
    subsets = [s for size in (1, 2, 3) for s in combinations(range(7), size)]
    best = min(subsets, key=lambda s: log_loss(truth, predictions[list(s)].mean(axis=0)))
    assert pruning.exhaustive(make("multiclass", 7), max_members=3).indices == best
    with pytest.raises(DescantError, match="at most 70,000 subsets"):
        pruning.exhaustive(make("binary", 17))


def test_one_bag_of_everyone_is_greedy():
    bagged, plain = (
        pruning.bagged_greedy(make("binary"), bags=1, share=1),
        pruning.greedy(make("binary")),
    )
    assert (bagged.members, bagged.weights) == (plain.members, pytest.approx(plain.weights))


@pytest.mark.parametrize(("size", "slack"), [(6, 1e-9), (16, 0.02)])
def test_budget_finds_the_best_blend_that_fits(size, slack):
    panel, prices = make("numbers", size), np.linspace(9, 2, size)
    blend = descant.blend(
        panel, fuse="weighted_mean", costs=dict(zip(panel.members, prices, strict=True)), budget=14
    )

    def error(output):
        return np.sqrt(np.mean((output - panel.y) ** 2))

    fitting = (
        s for n in range(1, 6) for s in combinations(range(size), n) if prices[list(s)].sum() <= 14
    )
    best = min(error(descant.fusion.weighted_mean(panel.select(s)).apply(panel)) for s in fitting)
    assert blend.cost == pytest.approx(sum(prices[panel.members.index(n)] for n in blend.members))
    assert blend.cost <= 14 + 1e-9
    assert error(blend.predict(panel)) <= best * (1 + slack)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"budget": 3}, "needs each member's cost"),
        ({"costs": {"m0": 1}}, "lack 'm1'"),
        ({"costs": {"m0": 1, "m1": -1}}, "cost of 'm1'"),
        ({"costs": {"m0": 2, "m1": 3}, "budget": 1}, "cheapest costs 2"),
    ],
)
def test_bad_budgets(options, message):
    with pytest.raises(DescantError, match=message):
        descant.blend(make("binary", 2), **options)
