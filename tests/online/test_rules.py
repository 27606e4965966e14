"""Each rule against a plain transcription of its formulas."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from samples import make

import descant


def ml_poly(x, y, slope):
    regret, squares, largest = np.zeros(len(x)), np.zeros(len(x)), 0
    for row, truth in zip(x.T, y, strict=True):
        weights = (
            np.maximum(regret, 0) / (squares + largest) if regret.max() > 0 else np.ones(len(x))
        )
        yield (fused := weights @ row / weights.sum())
        r = slope(fused, truth) * (fused - row)
        regret, squares, largest = regret + r, squares + r**2, max(largest, max(r**2))


def boa(x, y, slope):
    regret, squares, largest, weights = *np.zeros((3, len(x))), np.ones(len(x))
    for row, truth in zip(x.T, y, strict=True):
        yield (fused := weights @ row / weights.sum())
        r = slope(fused, truth) * (fused - row)
        squares, largest = squares + r**2, np.maximum(largest, abs(r))
        rate = np.minimum(1 / (2 * largest), np.sqrt(np.log(len(x)) / squares))
        regret = regret + r - rate * r**2
        weights = rate * np.exp(rate * regret)


@pytest.mark.parametrize("rule", [ml_poly, boa])
@pytest.mark.parametrize(
    ("form", "slope"),
    [("numbers", lambda f, y: 2 * (f - y)), ("binary", lambda f, y: (f - y) / (f * (1 - f)))],
)
def test_regret_rules(rule, form, slope):
    panel = make(form)
    assert_allclose(
        descant.replay(panel, rule.__name__).output,
        list(rule(panel.values.astype(float), panel.y, slope)),
        rtol=1e-5,
    )


@pytest.mark.parametrize(("rate", "share"), [(1, 0.01), (0.3, 0.1)])
def test_fixed_share(rate, share):
    panel, weights, expected = make("multiclass"), np.full(6, 1 / 6), []
    for case, truth in enumerate(panel.y):
        expected.append(weights @ panel.values[:, case])
        weights = weights * panel.values[:, case, truth].astype(float) ** rate
        weights = (1 - share) * weights / weights.sum() + share / 6
    assert_allclose(
        descant.replay(panel, f"fixed_share:rate={rate},share={share}").output, expected, atol=1e-5
    )


def test_bayes_loses_at_most_log_m_to_the_best_member():
    panel = make("binary")
    best = -np.log(np.where(panel.y, panel.values, 1 - panel.values)).sum(axis=1).max()
    assert 300 * descant.replay(panel, "fixed_share:share=0").score <= best + np.log(6) + 1e-3


def test_baselines():
    panel = make("binary")
    called = panel.values > 0.5
    hits, calls = (np.cumsum(flags, axis=1) - flags for flags in (called & (panel.y == 1), called))
    precision = (hits + 1) / (calls + 2)
    assert_allclose(
        descant.replay(panel, "precision_weighted").output,
        np.average(panel.values, 0, precision),
        atol=1e-6,
    )
    assert_allclose(descant.replay(panel, "mean").output, panel.values.mean(axis=0), atol=1e-6)
    assert (descant.replay(panel, "majority").predictions == (called.sum(axis=0) > 3)).all()


def test_log_linear_starts_as_the_geometric_mean_and_learns_to_sharpen():
    truth = np.arange(2000) % 2
    result = descant.replay(
        descant.Panel.from_arrays([0.4 + 0.2 * truth, 0.3 + 0.4 * truth], truth), "log_linear"
    )
    odds = np.sqrt(0.4 / 0.6 * 0.3 / 0.7)
    assert result.output[0] == pytest.approx(odds / (1 + odds))
    assert result.output[-1] > 0.9


@pytest.mark.parametrize("delay", [0, 30, 1000])
@pytest.mark.parametrize("form", ["binary", "multiclass", "labels", "numbers"])
def test_auto_beats_the_mean_at_any_delay(form, delay):
    panel = make(form, n_cases=6000)
    assert descant.replay(panel, delay=delay).score < descant.replay(panel, "mean").score
