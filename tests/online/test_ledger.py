"""The ledger's file: restarts, copies, export and trimming."""

import shutil
import sqlite3
import time
from contextlib import closing

import numpy as np
import pytest
from numpy.testing import assert_allclose

import descant
from descant import DescantError
from descant.online import OnlineBlend, UnknownCaseError, database, history, recent
from descant.online.ledger import Ledger
from descant.online.roster import Roster

SAID = {"rules": 0.2, "gbm": 0.7}


def fill(ledger, cases, when=None):
    with ledger.transaction():
        ledger.predict([(str(case), SAID, when) for case in cases])


def n_cases(path):
    with closing(Ledger(path)) as ledger:
        return ledger.live.counts["cases"]


def test_restarts_keep_provisional_labels_statuses_and_corrections(tmp_path):
    rng, settings = np.random.default_rng(0), {"window": 150, "default": 0}
    live, truth = OnlineBlend([0, 1], **settings), rng.random(600) < 0.2
    for life in range(6):
        with closing(Ledger(tmp_path / "l.db", **settings)) as ledger, ledger.transaction():
            for case in range(100 * life, 100 * life + 100):
                said = dict(
                    zip("abc", (0.3 * rng.random(3) + 0.5 * truth[case]).tolist(), strict=True)
                )
                weight = 1 + case % 3
                answer = ledger.predict([(str(case), said, None, weight)])[0]
                assert answer["fused"] == live.predict(case, said, weight=weight)
                if case >= 40 and truth[earlier := case - 10 - case % 2 * 30]:
                    ledger.label([(str(earlier), 1)], correcting=True)
                    live.correct(earlier, 1)
            ledger.label([(str(case - 120 * (life > 0)), life % 2)], correcting=True)
            live.correct(case - 120 * (life > 0), life % 2)
            change = ("shadow", "promote", "retire", "readmit", "shadow", "shadow")[life]
            ledger.change_member(getattr(Roster, change), "c")
            getattr(live, change)("c")
            assert ledger.status()["statuses"] == live.statuses


@pytest.mark.parametrize("wal_bytes", [1 << 25, 50_000])
def test_a_copy_without_its_wal_is_refused_and_one_with_it_is_whole(
    tmp_path, monkeypatch, wal_bytes
):
    monkeypatch.setattr(database, "_WAL_BYTES", wal_bytes)
    with closing(Ledger(tmp_path / "l.db")) as ledger:
        for start in range(0, 500, 50):
            ledger._log._tried = 0
            fill(ledger, range(start, start + 50))
        history.trim(tmp_path / "l.db", "1d")
        history.back_up(tmp_path / "l.db", tmp_path / "backup.db")
        for name, ending in (("alone", ""), ("both", ""), ("both", "-wal")):
            shutil.copy(tmp_path / f"l.db{ending}", tmp_path / f"{name}.db{ending}")
    for attempt in (Ledger, Ledger, history.export):
        with pytest.raises(DescantError, match=r"without alone\.db-wal"):
            attempt(tmp_path / "alone.db")
    history.back_up(tmp_path / "alone.db", tmp_path / "salvaged.db", without_wal=True)
    assert n_cases(tmp_path / "salvaged.db") == (500 if wal_bytes < 1 << 20 else 0)
    # Any other program that opens the pair folds the log in, and that must not look like a loss.
    with closing(sqlite3.connect(tmp_path / "both.db")) as other:
        other.execute("SELECT * FROM cases").fetchall()
    shutil.copy(tmp_path / "l.db", tmp_path / "stopped.db")
    assert [n_cases(tmp_path / f"{name}.db") for name in ("backup", "both", "stopped")] == [500] * 3


def test_such_a_copy_of_version_1_is_not_taken_for_a_new_ledger(tmp_path):
    with closing(sqlite3.connect(tmp_path / "l.db")) as served:
        served.executescript("PRAGMA journal_mode = WAL; CREATE TABLE cases (number)")
        shutil.copy(tmp_path / "l.db", tmp_path / "alone.db")
    with pytest.raises(DescantError, match=r"without alone\.db-wal"):
        Ledger(tmp_path / "alone.db")


def test_a_backup_replaces_nothing_and_is_private(tmp_path):
    Ledger(tmp_path / "l.db").close()
    history.back_up(tmp_path / "l.db", tmp_path / "b.db")
    assert (tmp_path / "b.db").stat().st_mode & 0o077 == 0
    with pytest.raises(DescantError, match="replaces nothing"):
        history.back_up(tmp_path / "b.db", tmp_path / "l.db")
    with pytest.raises(DescantError, match="there is no ledger"):
        history.back_up(tmp_path / "typo.db", tmp_path / "c.db")
    assert sorted(file.name for file in tmp_path.iterdir()) == ["b.db", "l.db"]


@pytest.mark.parametrize("classes", [["ok", "fraud"], [0, 1], ["a", "b", "c"], []])
def test_an_exported_history_replays_to_the_same_answers(tmp_path, classes):
    rng, fused = np.random.default_rng(0), []
    with closing(Ledger(tmp_path / "l.db", classes=classes)) as ledger:
        with ledger.transaction():
            codes = rng.integers(len(classes) or 1000, size=200)
            for case, code in enumerate(codes):
                noise = rng.dirichlet([1, 1, 1], 3)
                values = (
                    (noise + np.eye(3)[code % 3]) / 2
                    if len(classes) == 3
                    else noise[0] / 2 + code / (2 if classes else 1)
                )
                said = dict(
                    zip(("gbm", "rules", "late")[: 2 + (case > 50)], values.tolist(), strict=False)
                )
                fused.append(
                    ledger.predict([(f"{case:04}", said, 1e9 + 60 * case, 1 + case % 4)])[0][
                        "fused"
                    ]
                )
                if case >= 5:
                    truth = classes[codes[case - 5]] if classes else float(codes[case - 5])
                    ledger.label([(f"{case - 5:04}", truth, 1e9 + 60 * case + 1)])
        history.export(tmp_path / "l.db").write_parquet(tmp_path / "h.parquet")
    panel = descant.read_panel(
        tmp_path / "h.parquet", "target", weight="weight", label_time="label_time"
    )
    assert (panel.members, panel.ids[7], panel.has_truth.sum()) == (
        ("gbm", "rules", "late"),
        "0007",
        195,
    )
    result = descant.replay(panel)
    if len(classes) == 2:
        found = result.probabilities[:, panel.classes.index(classes[1])]
    else:
        found, fused = result.output, [list(f.values()) if classes else f for f in fused]
    assert_allclose(found, fused, atol=1e-3)


def test_trimming_keeps_the_young_the_window_and_what_was_learned(tmp_path):
    day = 86_400
    with closing(Ledger(tmp_path / "l.db", window=5)) as ledger:
        fill(ledger, range(10), time.time() - 100 * day)
        fill(ledger, range(10, 20), time.time() - 10 * day)
        with ledger.transaction():
            ledger.label([("3", 0), ("19", 1)])
            ledger.label([("3", 1)], correcting=True)
        before = ledger.status()
        assert history.trim(tmp_path / "l.db", "30d") == 10
        with pytest.raises(UnknownCaseError, match="trimmed"):
            ledger.explain("9")
        assert history.trim(tmp_path / "l.db", "1d") == 5
        assert ledger._db.execute("SELECT count(*) FROM corrections").fetchone() == (0,)
    with closing(Ledger(tmp_path / "l.db")) as ledger:
        assert (ledger.status(), ledger.explain("19")["truth"]) == (before, 1)


def test_a_pending_case_is_small_on_disk_however_many_members_are_known(tmp_path):
    rng, sizes = np.random.default_rng(0), []
    everyone = [("all", {f"m{i}": 0.5 for i in range(5000)})]
    few = [(str(i), {f"m{m}": 0.3 for m in rng.choice(5000, 5, replace=False)}) for i in range(500)]
    for requests in (everyone, few):
        with closing(Ledger(tmp_path / "l.db")) as ledger, ledger.transaction():
            ledger.predict(requests)
        sizes.append((tmp_path / "l.db").stat().st_size)
    assert (sizes[1] - sizes[0]) / 500 < 3000


@pytest.mark.parametrize(
    ("rule", "n_classes"),
    [
        (rule.name, n_classes)
        for rule in descant.methods("rule")
        for n_classes in (0, 2, 3)
        if ("probabilities" if n_classes else "numbers") in rule.kinds
        and (n_classes == 2 or not rule.two_classes)
    ],
)
def test_contributions_leave_only_the_learned_bias(tmp_path, rule, n_classes):
    rng = np.random.default_rng(0)
    name = {"log_linear": "log_linear:bias_step=0", "market": "market:cap=2"}.get(rule, rule)
    with (
        closing(Ledger(tmp_path / "l.db", classes=range(n_classes), rule=name)) as ledger,
        ledger.transaction(),
    ):
        for case in map(str, range(30)):
            values = rng.dirichlet([3, 3, 3], 3)
            said = dict(zip("abc", (values if n_classes == 3 else values[0]).tolist(), strict=True))
            ledger.predict([(case, said)])
            ledger.label([(case, int(rng.integers(n_classes or 2)))])
        story = ledger.explain(case)
    fused, bias, *terms = (
        np.array(list(value.values()) if n_classes == 3 else value)
        for value in (
            story["fused"],
            story["bias"],
            *(m["contribution"] for m in story["members"].values()),
        )
    )
    assert_allclose(sum(terms) + bias, fused)
    assert abs(bias).max() < (0.3 if name == "auto" else 1e-9)


def test_a_backup_restored_beside_a_crashed_servers_log_is_refused(tmp_path):
    with closing(Ledger(tmp_path / "l.db")) as ledger:
        fill(ledger, range(20))
        history.back_up(tmp_path / "l.db", tmp_path / "restored.db")
        fill(ledger, range(20, 25))
        shutil.copy(tmp_path / "l.db-wal", tmp_path / "restored.db-wal")
    with pytest.raises(DescantError, match=r"Move restored\.db-wal"):
        Ledger(tmp_path / "restored.db")
    (tmp_path / "restored.db-wal").unlink()
    assert n_cases(tmp_path / "restored.db") == 20


def test_impossible_times_are_refused_and_change_nothing(tmp_path):
    day = 86_400
    with closing(Ledger(tmp_path / "l.db", window="30d", default=0)) as ledger:
        fill(ledger, range(5), time.time() - 10 * day)
        with ledger.transaction():
            with pytest.raises(DescantError, match="in the future"):
                ledger.predict([("late", SAID, time.time() + 28 * day)])
            for when in ("2001-01-01", time.time() + 3 * day):
                with pytest.raises(DescantError, match="label's time"):
                    ledger.label([("0", 1), ("1", 1, when)])
        assert ledger.live.counts["pending"] == 5


def test_the_plain_mean_counts_a_member_only_while_it_had_a_say(tmp_path):
    with closing(Ledger(tmp_path / "l.db")) as ledger, ledger.transaction():
        ledger.change_member(Roster.shadow, "new")
        for case, change in enumerate([(Roster.promote, "new"), (Roster.retire, "rules"), None]):
            ledger.predict([(str(case), SAID | {"new": 0.9})])
            ledger.label([(str(case), 1)])
            if change:
                ledger.change_member(*change)
        expected = -np.log([np.mean([0.2, 0.7]), np.mean([0.2, 0.7, 0.9]), np.mean([0.7, 0.9])])
        assert ledger.lately().mean == pytest.approx(expected.mean())
        assert recent.of_window(ledger.live).mean == pytest.approx(expected.mean())
        assert ledger.explain("0")["members"]["new"]["weight"] == 0


def test_a_settled_export_leaves_out_the_window(run, tmp_path):
    with closing(Ledger(tmp_path / "l.db", window=5, default=0)) as ledger:
        fill(ledger, range(12))
        with ledger.transaction():
            ledger.label([("3", 1), ("11", 1)])
    assert "--window 5 --default 0" in run("export", "l.db", "-o", "all.csv").stdout
    assert "with 7 cases" in run("export", "l.db", "--settled", "-o", "settled.csv").stdout
    assert history.export(tmp_path / "l.db", True)["target"].to_list() == [0, 0, 0, 1, 0, 0, 0]
