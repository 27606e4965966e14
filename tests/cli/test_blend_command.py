import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from samples import DEMO, arrays

import descant

NEW = DEMO.with_name("digits_new.csv")


def test_blend_then_predict_equals_python(run):
    summary = json.loads(
        run("blend", DEMO, "--target", "target", "--max-members", 3, "-o", "out", "--json").stdout
    )
    expected = descant.blend(descant.read_panel(DEMO, "target"), max_members=3)
    assert (summary["metric"], summary["members"]) == ("log_loss", expected.members)
    assert set(summary["estimate"]) == set(summary["gain"]) == {"score", "low", "high"}
    assert summary["gain"]["score"] == pytest.approx(
        summary["baselines"]["best_single"] - summary["estimate"]["score"]
    )
    assert sorted(path.name for path in Path("out").iterdir()) == ["blend.json", "report.html"]
    run("predict", "out", NEW, "-o", "new.csv")
    table, new = pl.read_csv("new.csv"), pl.read_csv(NEW)
    assert table.columns == ["id", "prediction", "p:even", "p:odd"]
    assert table["id"].equals(new["id"])
    assert_allclose(table[:, 2:].to_numpy(), expected.predict_proba(new))


@pytest.fixture
def kaggle(run):
    """A blend from a file per member, and test files in another row order."""
    predictions, truth = arrays("numbers", 3)
    ids = np.array([f"{i:04}" for i in range(300)])
    pl.DataFrame({"id": ids, "price": truth}).write_csv("train.csv")
    for name, values, step in zip(("lgb", "nn", "svr"), predictions, (1, -1, 1), strict=True):
        pl.DataFrame({"id": ids, "oof": values}).write_csv(f"{name}_oof.csv")
        pl.DataFrame({"id": ids, "price": values})[::step].write_csv(f"{name}_test.csv")
    run(
        "blend",
        *Path().glob("*_oof.csv"),
        "--truth",
        "train.csv",
        "--fuse",
        "mean",
        "--max-members",
        2,
        "-o",
        "out",
    )
    return predictions


def test_oof_files_pair_with_test_files(run, kaggle):
    Path("svr_test.csv").write_text("id,price\n9,1.5\n")  # Dropped, so never joined.
    run("predict", "out", "lgb_test.csv", "nn_test.csv", "svr_test.csv", "-o", "p.csv")
    table = pl.read_csv("p.csv", schema_overrides={"id": pl.String})
    assert table["id"][:2].to_list() == ["0000", "0001"]
    assert_allclose(table["prediction"], kaggle[:2].mean(axis=0))


def test_a_missing_member_is_refused_unless_allowed(run, kaggle):
    assert "'nn'" in run("predict", "out", "lgb_test.csv", "-o", "p.csv", status=2).stderr
    assert not Path("p.csv").exists()
    run("predict", "out", "lgb_test.csv", "--allow-missing", "-o", "p.parquet")
    assert_allclose(pl.read_parquet("p.parquet")["prediction"], kaggle[0])


@pytest.mark.parametrize("output", ["nn_test.csv", "out/../nn_test.csv", "out/blend.json"])
def test_an_input_is_never_replaced(run, kaggle, output):
    before = Path(output).read_bytes()
    assert (
        "is an input"
        in run("predict", "out", "lgb_test.csv", "nn_test.csv", "-o", output, status=2).stderr
    )
    assert Path(output).read_bytes() == before


def test_output_is_whole_or_absent(run):
    Path("out/report.html").mkdir(parents=True)
    run("blend", DEMO, "--target", "target", "-o", "out", status=2)
    assert [path.name for path in Path("out").iterdir()] == ["report.html"]


def test_rows_keep_their_place_and_formulas_stay_text(run):
    Path("a.csv").write_text("a,b,y\n" + "=1+1,=1+1,=1+1\n-,-,-\n" * 10)
    Path("new.csv").write_text("a,b\n-,-\n,\n=1+1,=1+1\n")
    run("blend", "a.csv", "--target", "y", "-o", "out")
    assert (
        "No kept member answered 1 case" in run("predict", "out", "new.csv", "-o", "p.csv").stdout
    )
    assert pl.read_csv("p.csv")["prediction"].to_list() == ["-", "-", "'=1+1"]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (("blend", "nowhere.csv", "--target", "y"), "nowhere.csv"),
        (("blend", DEMO), "--target"),
        (("blend", DEMO, "--target", "target", "--fuse", "ridge"), "takes numbers"),
        (("predict", "nowhere", DEMO, "-o", "p.csv"), "blend.json"),
        (("methods", "spells"), "pruners"),
    ],
)
def test_bad_input_is_one_message(run, words, message):
    result = run(*words, status=2)
    assert message in result.stderr and result.stdout == ""


def test_methods_lists_the_catalog(run):
    listed = json.loads(run("methods", "--json").stdout)["methods"]
    assert [method["name"] for method in listed] == [method.name for method in descant.methods()]
    assert "greedy" in run("methods", "pruners").stdout


def test_help_loads_nothing_heavy():
    code = "import sys, descant.cli; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"numpy", "numba", "polars", "scipy", "sklearn", "matplotlib", "pydantic"} & set(
        loaded
    )
