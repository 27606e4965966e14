"""Ledgers that earlier versions wrote, with how they carried on. Never regenerate them."""

import json
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

from descant.online import history
from descant.online.ledger import Ledger

HERE = Path(__file__).parent
THEN = json.loads((HERE / "ledgers-v1" / "answers.json").read_text())
THEN_2 = json.loads((HERE / "ledgers-v2" / "answers.json").read_text())


def restored(sample, path):
    with closing(sqlite3.connect(path)) as database:
        database.executescript((HERE / f"{sample}.sql").read_text())
    return path


def only_keys_of(then, now):
    """Later versions say more of a case."""
    if not isinstance(then, dict):
        return now
    now = json.loads(json.dumps(now))  # Levels become text.
    return {key: only_keys_of(value, now[key]) for key, value in then.items()}


def carries_on(path, then, same_learning=True):
    with closing(Ledger(path)) as ledger, ledger.transaction():
        for case in then["cases"]:
            assert only_keys_of(case, ledger.explain(case["case_id"])) == case
        assert ledger.status()["counts"] == then["counts"]
        assert ledger.live.weights == pytest.approx(then["weights"])
        answer = ledger.predict([("9", then["next"], then.get("time"))])[0]
        assert only_keys_of(then["next_fused"]["fused"], answer["fused"]) == pytest.approx(
            then["next_fused"]["fused"], rel=None if same_learning else 0.02
        )
        ledger.label([("7", then["label_of_7"])])
        assert ledger.live.weights == pytest.approx(
            then["weights_after"], abs=None if same_learning else 0.02
        )


@pytest.mark.parametrize("name", THEN)
def test_version_1_opens_whole_and_carries_on(name, tmp_path):
    """`auto` starts from the same weights, but its meta-rule now learns by another formula."""
    path = restored(f"ledgers-v1/{name}", tmp_path / "l.db")
    Ledger(path).close()
    carries_on(path, THEN[name], same_learning=not name.startswith("auto"))


@pytest.mark.parametrize("name", THEN_2)
def test_version_2_opens_whole_and_carries_on(name, tmp_path):
    with closing(Ledger(restored(f"ledgers-v2/{name}", tmp_path / "l.db"))) as ledger:
        assert ledger.live.statuses == THEN_2[name]["statuses"]
    carries_on(tmp_path / "l.db", THEN_2[name])


KILLED_AT_STATEMENT = """
import os, signal, sqlite3, sys
from pathlib import Path
from descant.online.ledger import Ledger

connect, seen = sqlite3.connect, []

def watched(*arguments, **options):
    database = connect(*arguments, **options)
    database.execute("PRAGMA cache_size = 1")  # So that unfinished work reaches the disk.
    database.set_trace_callback(lambda sql: sql.startswith(step) and os.kill(os.getpid(), signal.SIGKILL))
    return database

sqlite3.connect = watched
for path, step in zip(sys.argv[1::2], sys.argv[2::2]):
    if not (child := os.fork()):
        Ledger(Path(path))
        os._exit(0)
    print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))
"""


@pytest.mark.skipif(sys.platform == "win32", reason="it forks")
def test_a_kill_during_the_migration_loses_nothing(tmp_path):
    steps = [
        "ALTER TABLE cases",
        "INSERT INTO records",
        "DROP TABLE pending",
        "COMMIT",
        " PRAGMA wal_check",
    ]
    paths = [restored("ledgers-v1/market", tmp_path / f"{i}.db") for i in range(len(steps))]
    for path in paths[1:]:
        with closing(sqlite3.connect(path)) as database:
            database.execute("PRAGMA journal_mode = WAL")
    arguments = [each for pair in zip(paths, steps, strict=True) for each in pair]
    ended = subprocess.run(
        [sys.executable, "-c", KILLED_AT_STATEMENT, *arguments],
        capture_output=True,
        text=True,
        timeout=120,
    )
    assert ended.stdout.split() == [str(-signal.SIGKILL)] * len(steps), ended.stderr
    for path in paths:
        carries_on(path, THEN["market"])


def test_version_1_is_backed_up_and_exported_as_it_is(tmp_path):
    path = restored("ledgers-v1/auto", tmp_path / "l.db")
    before, then = path.read_bytes(), THEN["auto"]
    assert history.back_up(path, tmp_path / "copy.db") == len(then["cases"])
    assert history.export(path)["target"].to_list() == [case["truth"] for case in then["cases"]]
    assert path.read_bytes() == before
    carries_on(tmp_path / "copy.db", then, same_learning=False)
