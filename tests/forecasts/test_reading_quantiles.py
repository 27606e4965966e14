import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from polars.testing import assert_frame_equal
from scipy.special import ndtri

import descant
from descant import DescantError, Panel

KEY = ["origin_date", "horizon", "location"]


def test_a_hubs_table_gives_each_members_quantiles_and_the_truth_of_their_date(hub, read):
    forecasts, truth = hub()
    panel = read(forecasts, truth)
    assert (panel.members, panel.levels) == (
        ("good", "high", "higher"),
        (0.1, 0.25, 0.5, 0.75, 0.9),
    )
    assert_allclose(panel.values.ravel(), forecasts["value"])
    cases = forecasts.unique(KEY, maintain_order=True).select(
        date="target_end_date", location="location"
    )
    joined = cases.join(truth, ["date", "location"], "left", maintain_order="left")
    assert_allclose(panel.truth, joined["value"].to_numpy())


def test_a_folder_with_a_file_for_each_model_and_round_is_the_same_panel(hub, read, tmp_path):
    forecasts, truth = hub(5)
    whole = read(forecasts, truth)
    for (model, day), part in forecasts.group_by("model_id", "origin_date"):
        (folder := tmp_path / "model-output" / model).mkdir(parents=True, exist_ok=True)
        part = part.drop("model_id")
        if model == "high":
            part.select(reversed(part.columns)).write_parquet(folder / f"{day}-{model}.parquet")
        else:
            part.write_csv(folder / f"{day}-{model}.csv")
    panel = descant.read_panel(tmp_path / "model-output", truth=tmp_path / "truth.csv")
    assert panel.members == whole.members
    assert_allclose(panel.values, whole.values)
    assert_allclose(panel.truth, whole.truth)


def test_other_targets_and_output_types_are_left_out_by_name(hub, read):
    forecasts, truth = hub()
    deaths = forecasts.with_columns(target=pl.lit("deaths"), value=pl.col("value") / 100)
    samples = forecasts.with_columns(output_type=pl.lit("sample"))
    panel = read(pl.concat([forecasts, deaths, samples]), truth)
    assert_allclose(panel.values, read(forecasts, truth).values)
    assert all(word in " ".join(panel.notes) for word in ("'deaths'", "'sample'"))


def test_two_values_for_one_level_are_refused(hub, read):
    forecasts, truth = hub()
    with pytest.raises(DescantError, match="two different values"):
        read(pl.concat([forecasts, forecasts.head(1).with_columns(value=1.0)]), truth)


def test_a_missing_level_is_interpolated_and_crossed_ones_are_sorted(hub, read):
    forecasts, truth = hub()
    level, model = pl.col("output_type_id"), pl.col("model_id")
    untidy = forecasts.filter((model != "good") | (level != 0.25)).with_columns(
        pl.when(model == "high").then(1 - level).otherwise(level).alias("output_type_id")
    )
    # The members' quantiles are normal, for which the interpolation is exact.
    assert_allclose(read(untidy, truth).values, read(forecasts, truth).values, atol=2e-3)


@pytest.mark.parametrize("ends", [("-lo-80", "", "-hi-80"), (":0.1", ":0.5", ":0.9")])
def test_wide_columns_are_quantiles_and_come_back_as_they_were_named(ends, run):
    y = np.random.default_rng(0).normal(10, 1, 60)
    table = {
        "unique_id": ["a", "b"] * 30,
        "ds": np.arange(60) // 2 + 1,
        "cutoff": np.arange(60) // 2,
    }
    for name, bias in {"ETS": 0, "Theta": 1}.items():
        for end, level in zip(ends, (0.1, 0.5, 0.9), strict=True):
            table[name + end] = np.full(60, 10 + bias + ndtri(level))
    pl.DataFrame(table | {"y": y}).write_csv("cv.csv")
    run("blend", "cv.csv", "--target", "y", "--fuse", "mean", "-o", "out")
    run("predict", "out", "cv.csv", "-o", "new.csv")
    row = pl.read_csv("new.csv").select(f"prediction{end}" for end in ends).row(0)
    assert_allclose(row, 10.5 + ndtri([0.1, 0.5, 0.9]), atol=1e-4)


def test_the_output_has_the_hubs_layout(hub, run):
    forecasts, truth = hub()
    forecasts.write_csv("forecasts.csv")
    truth.write_csv("truth.csv")
    run("blend", "forecasts.csv", "--truth", "truth.csv", "--fuse", "median", "-o", "out")
    run("predict", "out", "forecasts.csv", "-o", "new.csv")
    middle = forecasts.filter(model_id="high").drop("model_id")
    assert_frame_equal(pl.read_csv("new.csv", schema=middle.schema), middle)


@pytest.mark.parametrize("use", [descant.fusion.ridge, descant.pruning.greedy, descant.evaluate])
def test_other_methods_refuse_quantiles_by_name(use):
    panel = Panel.from_arrays(np.ones((2, 30, 1)) * [1, 2], np.arange(30.0), quantiles=[0.1, 0.9])
    with pytest.raises(DescantError, match=f"{use.__name__}.*quantiles"):
        use(panel)
