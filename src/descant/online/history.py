"""What can be done to a ledger from outside, whether or not it is being served."""

import os
import sqlite3
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

import numpy as np
import polars as pl

from descant.errors import DescantError
from descant.online import database, tables
from descant.online.settings import Settings
from descant.online.times import seconds_in
from descant.tables.output import sync_folder

#: Cases deleted in one transaction, few enough that a server's writes hardly wait.
_TRIM_STEP = 2000


@contextmanager
def _opened(path: Path, without_wal: bool = False) -> Iterator[tuple[sqlite3.Connection, int]]:
    with database.opening(path):
        db, version = database.connect(path, without_wal)
        with closing(db):
            if not version:
                raise DescantError(f"{path} is empty")
            yield db, version


def back_up(path: Path, copy: Path, without_wal: bool = False) -> int:
    """Write one file that holds the ledger as it was at one moment. Returns its number of cases."""
    if taken := [file for file in (copy, database.beside(copy, "wal")) if os.path.lexists(file)]:
        raise DescantError(f"{taken[0]} exists, and a backup replaces nothing. Choose another path")
    draft = copy.with_name(f".{copy.name}.{os.getpid()}.part")
    with _opened(path, without_wal) as (db, version):
        try:
            copy.parent.mkdir(parents=True, exist_ok=True)
            draft.touch(0o600, exist_ok=False)
            db.execute("VACUUM INTO ?", [str(draft.resolve())])
            with closing(sqlite3.connect(draft, isolation_level=None)) as made:
                if version > 1:
                    made.execute("UPDATE file SET needs_wal = 0 WHERE needs_wal")
                (n_cases,) = made.execute("SELECT count(*) FROM cases").fetchone()
            with draft.open("rb+") as file:
                os.fsync(file.fileno())
            draft.replace(copy)
            sync_folder(copy.parent)
        except (OSError, sqlite3.Error) as error:
            raise DescantError(f"cannot copy {path} to {copy}: {error}") from None
        finally:
            draft.unlink(missing_ok=True)
    return n_cases


def trim(path: Path, older_than: str) -> int:
    """Delete the cases older than a length of time, but none of the window. Returns how many."""
    before, deleted = time.time() - seconds_in(older_than, "older_than"), 0
    with _opened(path) as (db, version):
        if version == 1:
            raise DescantError(
                f"{path} has version 1, which holds no times. Serve it once to upgrade it"
            )
        # A checkpoint from here would make the main file alone look whole while it is being served.
        db.executescript("PRAGMA secure_delete = ON; PRAGMA wal_autocheckpoint = 0")
        low, first = db.execute(
            "SELECT (SELECT min(number) FROM cases), first FROM state"
        ).fetchone()
        # Cases from version 1 have no time, but came before every case that has.
        old = "number >= ? AND number < ? AND coalesce(time, ?) < ?"
        timed = db.execute("SELECT time FROM cases WHERE time NOT NULL ORDER BY number").fetchone()
        for start in range(first if low is None else low, first, _TRIM_STEP):
            values = start, min(start + _TRIM_STEP, first), timed[0] if timed else before, before
            began = time.monotonic()
            db.execute("BEGIN IMMEDIATE")
            db.execute(
                f"DELETE FROM corrections WHERE number IN (SELECT number FROM cases WHERE {old})",
                values,
            )
            deleted += db.execute(f"DELETE FROM cases WHERE {old}", values).rowcount
            db.execute("COMMIT")
            time.sleep(time.monotonic() - began)  # Lets a waiting server write.
    return deleted


def settings_of(path: Path) -> Settings:
    with _opened(path) as (db, _):
        return tables.stored_settings(db)


def export(path: Path, settled: bool = False) -> pl.DataFrame:
    """The history as a panel, with a row for each case. An id that was used again gets its number.

    With `settled`, the cases that are still in the window are left out.
    """
    with _opened(path) as (db, version):
        db.execute("BEGIN")
        settings = tables.stored_settings(db)
        if version == 1:
            sets, extra = "line_ups USING (line_up)", "NULL, NULL, NULL"
            (first,) = db.execute("SELECT count(*) - ? FROM cases", [settings.window]).fetchone()
        else:
            sets, extra = "member_sets USING (member_set)", "time, label_time, weight"
            (first,) = db.execute("SELECT first FROM state").fetchone()
        found = db.execute(
            f"SELECT number, id, members, given, truth, {extra} FROM cases JOIN {sets}"
            " WHERE number < ? OR NOT ? ORDER BY number",
            [first, settled],
        )
        parts = [
            _frame(settings, rows, first) for rows in iter(lambda: found.fetchmany(50_000), [])
        ]
    if not parts:
        raise DescantError(f"{path} has no cases" + " that have left the window" * settled)
    cases = pl.concat([cases for cases, _ in parts])
    members = pl.concat([members for _, members in parts], how="diagonal")
    case_id = pl.col("case_id")
    cases = cases.with_columns(
        case_id=pl.when(case_id.is_last_distinct())
        .then(case_id)
        .otherwise(pl.format("{}#{}", case_id, "number"))
    )
    unused = ["number", *(["weight"] if (cases["weight"] == 1).all() else [])]
    if cases["time"].has_nulls():
        unused += ["time", "label_time"]
    cases = cases.drop(unused)
    taken = {*cases.columns, "time", "label_time", "weight"}
    return cases.hstack(members.rename({n: f"{n} (member)" for n in members.columns if n in taken}))


def _frame(
    settings: Settings, rows: list[tuple[object, ...]], first: int
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The columns that describe these cases, and the members' columns."""
    numbers, ids, sets, given, *floats = zip(*rows, strict=True)
    truth, times, label_times, weights = (pl.Series(column, dtype=pl.Float64) for column in floats)
    cases = pl.DataFrame({"number": numbers, "case_id": ids, "target": truth})
    target = pl.col("target")
    if settings.default is not None and not settings.flagged_only:
        target = target.fill_null(pl.when(pl.col("number") < first).then(settings.expired_truth))
    if settings.classes:
        labels = pl.Series(settings.classes, strict=False)
        target = target.cast(pl.Int64).replace_strict(range(len(labels)), labels, default=None)
    # A label cannot come before its case, whatever the clocks of two clients say.
    label_times = label_times.clip(lower_bound=times)
    cases = cases.select(
        "number",
        "case_id",
        time=(times * 1e6).round().cast(pl.Int64).cast(pl.Datetime("us")),
        label_time=(label_times * 1e6).round().cast(pl.Int64).cast(pl.Datetime("us")),
        weight=weights.fill_null(1),
        target=target,
    )
    by_set, suffixes = (
        defaultdict(list),
        [f":{c}" for c in settings.classes or settings.quantiles] if settings.shape.tail else [""],
    )
    for row, members in enumerate(sets):
        by_set[members].append(row)
    columns: dict[str, np.ndarray] = defaultdict(lambda: np.full(len(rows), np.nan))
    for members, places in by_set.items():
        values = np.frombuffer(b"".join(given[row] for row in places)).reshape(len(places), -1)
        for i, name in enumerate(
            n + suffix for n in tables.names_in(members) for suffix in suffixes
        ):
            columns[name][places] = values[:, i]
    return cases, pl.DataFrame(dict(columns), nan_to_null=True)
