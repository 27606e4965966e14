import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import brentq
from scipy.special import ndtr, ndtri

import descant
from descant import Panel, metrics

LEVELS = np.array([0.025, 0.1, 0.25, 0.5, 0.75, 0.9, 0.975])


def test_wis_is_the_sum_of_interval_scores_of_bracher_et_al():
    rng = np.random.default_rng(0)
    y, q = rng.normal(size=50), np.sort(rng.normal(size=(50, 7)))
    total = np.abs(y - q[:, 3]) / 2
    for k, alpha in enumerate(2 * LEVELS[:3]):
        low, high = q[:, k], q[:, -1 - k]
        total += alpha / 2 * (high - low + 2 / alpha * ((low - y).clip(0) + (y - high).clip(0)))
    assert metrics.wis(y, q, LEVELS) == pytest.approx(total.mean() / 3.5)
    assert metrics.coverage(y, q, LEVELS)[0.8] == pytest.approx(
        np.mean((q[:, 1] <= y) & (y <= q[:, 5]))
    )


def test_the_linear_pool_of_normal_members_has_their_mixtures_quantiles():
    means, spreads = np.array([-1.0, 2.0]), np.array([1.0, 3.0])
    values = (means[:, None] + spreads[:, None] * ndtri(LEVELS))[:, None]
    panel = Panel.from_arrays(values, quantiles=LEVELS)
    expected = [
        brentq(lambda x, p=p: ndtr((x - means) / spreads).mean() - p, -20, 20) for p in LEVELS
    ]
    assert_allclose(descant.fusion.linear_pool(panel).apply(panel)[0], expected, atol=1e-3)


def test_the_backtest_follows_the_skilled_member_and_forecasts_the_last_origin(hub, read):
    panel = read(*hub(30, 8))
    run = descant.replay(panel)
    assert run.score < 0.75 * run.scores["median"]
    assert run.gain.low > 0
    assert np.isnan(panel.truth[-16:]).all()
    assert np.abs(run.predictions[-16:] - panel.values[0, -16:]).max() < 0.8


@pytest.mark.parametrize(("spread", "left"), [(0.5, 0.5), (2, 0.75)])
def test_intervals_that_are_too_narrow_or_wide_move_toward_their_level(spread, left, hub, read):
    panel = read(*hub(40, 20, spread))
    late, output = slice(800, None), descant.replay(panel).predictions
    own, ours = (
        metrics.coverage(panel.truth[late], x[late], panel.levels)[0.8]
        for x in (panel.values[0], output)
    )
    assert abs(ours - 0.8) < left * abs(own - 0.8)


@pytest.mark.parametrize("task", [None, "regression"])
@pytest.mark.parametrize("week", [2, 7])
def test_a_truth_that_was_not_yet_known_changes_no_forecast(task, week, hub, read):
    forecasts, truth = hub()
    day, value = truth["date"].unique().sort()[week], pl.col("value")
    other = truth.with_columns(
        value=pl.when(pl.col("date") > day).then(-2 * value).otherwise(value)
    )
    first, second = (
        descant.replay(read(forecasts, t, task=task)).predictions for t in (truth, other)
    )
    early = (week + 1) * 8
    assert_array_equal(first[:early], second[:early])
    assert (first[early:] != second[early:]).any()


@pytest.mark.parametrize("task", [None, "regression"])
def test_folds_train_only_on_truths_known_at_the_first_held_origin(task, hub, read):
    from descant.validation.splits import make_splits

    panel = read(*hub(), task=task).labelled()
    for train, held in make_splits(panel, 5, 0).pairs:
        assert panel.times[train].max() <= panel.origins[held].min()


@given(st.integers(0, 10**6), st.sampled_from(["auto", "mean", "median", "linear_pool"]))
def test_the_output_is_ordered_finite_and_within_the_truths_bounds(seed, rule):
    rng = np.random.default_rng(seed)
    truth = rng.poisson(2, 80).astype(float)
    values = truth[:, None] + 1 + rng.normal(0, 1, (5, 80, 1)) + 2 * ndtri(LEVELS)
    values[0] = rng.permuted(values[0], axis=1)
    values[1, rng.random(80) < 0.2] = 1e30
    values[2, rng.random(80) < 0.5] = np.nan
    panel = Panel.from_arrays(values, truth, quantiles=LEVELS)
    output = descant.blend(panel, fuse=None if rule == "auto" else rule).predict(panel)
    assert (np.diff(output) >= 0).all()
    assert 0 <= output.min() <= output.max() < 100


def test_weights_differ_by_series_where_each_member_knows_one(hub, read):
    forecasts, truth = hub(40, 6)
    swap = pl.col("model_id").replace({"good": "higher", "higher": "good"})
    swapped = forecasts.with_columns(
        pl.when(pl.col("location") < "03").then(swap).otherwise("model_id")
    )
    assert descant.fusion.skill_weighted(read(swapped, truth).labelled()).scope == "series"
    assert descant.fusion.skill_weighted(read(forecasts, truth).labelled()).scope is None


def test_a_saved_blend_predicts_the_same_without_a_member(hub, read, tmp_path):
    forecasts, truth = hub()
    blend = descant.blend(read(forecasts, truth))
    descant.save(blend, tmp_path / "out")
    new = read(forecasts.filter(pl.col("model_id") != "high"), truth)
    assert_allclose(descant.load(tmp_path / "out").predict(new), blend.predict(new))
    assert np.abs(blend.predict(new) - new.values[0]).max() < 1.5


@pytest.mark.parametrize("command", ["replay", "blend", "audit"])
def test_a_members_name_stays_text_in_the_report(command, hub, run, tmp_path):
    forecasts, truth = hub()
    forecasts.with_columns(pl.col("model_id").replace("good", "<i>x")).write_csv("f.csv")
    truth.write_csv("t.csv")
    run(command, "f.csv", "--truth", "t.csv", "-o", "out")
    page = (tmp_path / "out" / "report.html").read_text("utf-8")
    assert "&lt;i&gt;x" in page
    assert "<i>x" not in page
