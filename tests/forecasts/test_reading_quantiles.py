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


def test_whole_numbers_are_origins_and_times_too(tmp_path):
    steps = np.arange(40)
    table = {"unique_id": "a", "ds": steps + 1, "cutoff": steps // 4 * 4, "y": steps % 7 + 0.5}
    table |= {
        f"{name}-{end}-80": steps * 0.0 + x for name in "AB" for end, x in (("lo", 1), ("hi", 6))
    }
    pl.DataFrame(table).write_csv(tmp_path / "cv.csv")
    panel = descant.read_panel(tmp_path / "cv.csv", "y")
    assert_allclose(panel.times, table["ds"])
    assert_allclose(panel.origins, table["cutoff"], atol=1)
    with pytest.raises(DescantError, match="'y' looks like the truth"):
        descant.read_panel(tmp_path / "cv.csv")


@pytest.mark.parametrize(
    "slip", [pl.col("location").str.slice(1), pl.col("origin_date") - pl.duration(days=1)]
)
def test_a_member_that_spells_a_place_or_dates_a_round_its_own_way_is_matched(slip, hub, read):
    forecasts, truth = hub()
    forecasts = forecasts.with_columns(pl.col("origin_date") + pl.duration(days=2))
    odd = pl.col("model_id") == "higher"
    panel = read(
        pl.concat([forecasts.filter(~odd), forecasts.filter(odd).with_columns(slip)]), truth
    )
    clean = read(forecasts, truth)
    assert_allclose(panel.values, clean.values)
    assert_allclose(panel.truth, clean.truth)
    assert_frame_equal(panel.keys, clean.keys)


def test_a_truth_of_another_quantity_is_refused(hub, read):
    forecasts, truth = hub()
    with pytest.raises(DescantError, match="far below all the members"):
        read(forecasts, truth.with_columns(pl.col("value") / 7))


def test_a_bad_cell_in_the_truth_or_the_horizon_is_named(hub, read):
    def spoilt(table, name):
        return table.with_columns(table[name].cast(str).scatter(0, "about 3"))

    forecasts, truth = hub()
    for pair in ((spoilt(forecasts, "horizon"), truth), (forecasts, spoilt(truth, "value"))):
        with pytest.raises(DescantError, match="about 3"):
            read(*pair)


def test_forecasts_with_no_date_are_combined_where_no_truth_is_needed(hub, run):
    forecasts = hub(1)[0].filter(horizon=1).with_columns(horizon=None, target_end_date=None)
    forecasts.write_csv("peaks.csv")
    run("blend", "peaks.csv", "--fuse", "median", "-o", "out")
    run("predict", "out", "peaks.csv", "-o", "new.csv")
    assert_allclose(pl.read_csv("new.csv")["value"], forecasts.filter(model_id="high")["value"])
