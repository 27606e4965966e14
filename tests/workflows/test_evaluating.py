from pathlib import Path

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import descant
from descant import DescantError, Panel
from descant.validation.powered import Design, powered_means


def judged(seed, n=1500, n_labels=80, noise=0.5):
    rng = np.random.default_rng(seed)
    truth = rng.normal(3, 1, n)
    return truth + rng.normal(0.7, noise, (3, n)), np.where(np.arange(n) < n_labels, truth, np.nan)


def test_the_estimate_is_the_mean_prediction_plus_the_mean_error():
    (predictions, *_), truth = judged(0)
    design = Design(~np.isnan(truth), np.zeros(1500, int), np.arange(1500), np.ones(1500))
    found = powered_means(predictions, truth, design, False)
    assert_allclose(found.values, predictions.mean() + np.nanmean(truth - predictions))


def test_the_labels_alone_have_students_width():
    judges, truth = judged(0)
    alone = descant.evaluate(Panel.from_arrays(judges, truth)).estimates[0].labels_only
    low, high = stats.ttest_1samp(truth[:80], 0).confidence_interval()
    assert alone.value == pytest.approx(truth[:80].mean())
    assert alone.high - alone.low == pytest.approx(high - low, rel=0.01)


@pytest.mark.parametrize(("noise", "narrower"), [(0.5, 0.45), (50, 1)])
def test_biased_judges_leave_the_interval_true_and_never_widen_it(noise, narrower):
    found = []
    for seed in range(200):
        try:
            found += descant.evaluate(Panel.from_arrays(*judged(seed, noise=noise))).estimates
        except DescantError:
            found.append(None)
    assert found.count(None) <= 2
    assert np.mean([one.low < 3 < one.high for one in filter(None, found)]) >= 0.915
    widths = [
        (x.high - x.low) / (x.labels_only.high - x.labels_only.low) for x in filter(None, found)
    ]
    assert max(widths) <= 1
    assert np.mean(widths) <= narrower


def test_the_labels_that_are_asked_for_give_about_that_width():
    first = descant.evaluate(Panel.from_arrays(*judged(0, 20_000, 150)), width=0.05).estimates[0]
    more = descant.evaluate(Panel.from_arrays(*judged(0, 20_000, 150 + first.labels_needed)))
    assert more.estimates[0].high - more.estimates[0].low == pytest.approx(0.05, rel=0.15)


@pytest.mark.parametrize("chosen_by", [lambda x: x.mean(axis=0), lambda x: -x.std(axis=0)])
def test_labels_that_are_no_random_sample_stop_it(chosen_by):
    judges, truth = judged(0, n_labels=1500)
    truth[np.argsort(chosen_by(judges))[80:]] = np.nan
    with pytest.raises(DescantError, match="not a random sample"):
        descant.evaluate(Panel.from_arrays(judges, truth))


def test_copies_of_a_case_in_one_group_add_no_certainty():
    judges, truth = judged(0, 400, 40)
    (one,) = descant.evaluate(Panel.from_arrays(judges, truth)).estimates
    copies = Panel.from_arrays(judges.repeat(5, 1), truth.repeat(5), groups=np.arange(2000) // 5)
    (five,) = descant.evaluate(copies).estimates
    assert five.high - five.low == pytest.approx(one.high - one.low, rel=0.15)


def test_each_system_gets_its_own_bias_and_the_difference_follows(run):
    judges, truth = judged(0, 3000, 200)
    favoured = np.arange(3000) % 2 == 0
    table = {"system": np.where(favoured, "a", "<b>"), "human": truth - 0.4 * favoured}
    table |= {f"judge{i}": own + 0.5 * favoured for i, own in enumerate(judges)}
    pl.DataFrame(table, nan_to_null=True).write_csv("j.csv")
    (found,) = descant.evaluate(
        descant.read_panel("j.csv", target="human", by="system")
    ).differences
    assert (found.first, found.second) == ("<b>", "a")
    assert 0 < found.low < 0.4 < found.high
    assert (
        "<b>" in run("evaluate", "j.csv", "--target", "human", "--by", "system", "-o", "o").stdout
    )
    assert "&lt;b&gt;" in Path("o/report.html").read_text("utf-8")


@pytest.mark.parametrize("failures", [0, 3])
def test_judges_that_match_every_label_are_no_leak(failures):
    verdicts = np.where(np.arange(2000) % 25 == 24, "fail", "pass")
    labelled = np.r_[np.flatnonzero(verdicts == "pass")[:70], np.arange(failures) * 25 + 24]
    human = pl.Series([None] * 2000, dtype=pl.String).scatter(labelled, verdicts[labelled])
    table = pl.DataFrame({"id": np.arange(2000), "a": verdicts, "b": verdicts, "human": human})
    (found,) = descant.evaluate(Panel.from_frame(table, "human")).estimates
    assert 0.85 < found.low < 0.96 < found.high


def test_the_systems_may_be_part_of_the_key_of_a_file_of_labels(tmp_path):
    judges, truth = judged(0, 600, 100)
    table = pl.DataFrame({"question_id": np.arange(600) // 2, "system": ["a", "b"] * 300})
    table.with_columns(j1=judges[0], j2=judges[1]).write_csv(tmp_path / "j.csv")
    table.with_columns(human=truth).head(100).write_csv(tmp_path / "t.csv")
    panel = descant.read_panel(tmp_path / "j.csv", "human", truth=tmp_path / "t.csv", by="system")
    assert [(x.n_cases, x.n_labels) for x in descant.evaluate(panel).estimates] == [(300, 50)] * 2


def test_labels_of_one_class_do_not_make_the_other_a_code_for_no_answer():
    verdicts = np.where(np.arange(300) < 200, "pass", "fail")
    table = pl.DataFrame({"a": verdicts, "b": verdicts, "human": ["pass"] * 60 + [None] * 240})
    with pytest.raises(DescantError, match="not a random sample"):
        descant.evaluate(Panel.from_frame(table, "human"))
