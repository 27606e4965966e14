"""A blend's state, and its past cases, to and from a ledger's tables."""

import json
import sqlite3
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict
from functools import lru_cache
from typing import Any

import numpy as np

from descant.aliases import Array
from descant.errors import DescantError
from descant.online import layout as at
from descant.online.recent import Past
from descant.online.roster import Roster
from descant.online.settings import Settings
from descant.online.starting import new_state
from descant.online.state import BlendState
from descant.panel.quantiles import sorted_levels


def settings_from(given: Mapping[str, Any]) -> Settings:
    rest = dict(given)
    levels = sorted_levels(rest.pop("quantiles", None))
    return Settings(
        tuple(rest.pop("classes", () if levels else (0, 1)) or ()), **rest, quantiles=levels
    )


def stored_settings(db: sqlite3.Connection) -> Settings:
    return settings_from(json.loads(db.execute("SELECT settings FROM state").fetchone()[0]))


def insert_state(db: sqlite3.Connection, state: BlendState) -> None:
    fixed = json.dumps(asdict(state.settings)), json.dumps(state.counts_before)
    db.execute("INSERT INTO state (settings, counts_before) VALUES (?, ?)", fixed)
    state.roster.changed.update(state.roster.status)
    store_state(db, state)


def store_state(db: sqlite3.Connection, state: BlendState) -> None:
    roster, arrays = state.roster, (state.slots[:, : at.SHARE], state.scalars, state.delays)
    db.execute(
        "UPDATE state SET first = ?, width = ?, slots = ?, scalars = ?, delays = ?",
        [state.first, roster.width, *(array.tobytes() for array in arrays)],
    )
    if roster.changed:
        rows = [(name, roster.status[name], roster.slots.get(name)) for name in roster.changed]
        db.executemany("INSERT OR REPLACE INTO members VALUES (?, ?, ?)", rows)
        roster.changed.clear()


def load_state(db: sqlite3.Connection) -> BlendState:
    _, counts_before, first, width, *blobs = db.execute("SELECT * FROM state").fetchone()
    state = new_state(stored_settings(db), Roster(db.execute("SELECT * FROM members"), width))
    for array, blob in zip(
        (state.slots[:, : at.SHARE], state.scalars, state.delays), blobs, strict=True
    ):
        array[:] = restored(blob, array.shape)
    state.counts_before, state.first = json.loads(counts_before), first
    state.next = int(state.scalars[-1, at.N_CASES])
    for number, case_id, members, record in db.execute(
        "SELECT number, id, members, record FROM records"
        " JOIN cases USING (number) JOIN member_sets USING (member_set)"
    ):
        case = case_id, names_in(members), np.frombuffer(record).copy()
        state.cases[case_id] = state.by_number[number] = case
    if len(state.by_number) != state.next - first:
        raise DescantError("the ledger is damaged: cases of its window are missing")
    state.catch_up()
    return state


def past_cases(
    db: sqlite3.Connection, where: str, values: Sequence[object], silence: float
) -> Iterator[Past]:
    """`silence` stands for a missing truth."""
    for number, members, given, shares, fused, truth, weight, delay in db.execute(
        "SELECT number, members, given, attribution, fused, truth, weight, label_time - time"
        f" FROM cases JOIN member_sets USING (member_set) WHERE {where}",
        values,
    ):
        yield Past(
            number,
            names_in(members),
            np.frombuffer(given),
            ~np.isnan(np.frombuffer(shares).reshape(len(names_in(members)), -1)[:, 0])
            if shares
            else np.zeros(0, bool),
            output_in(fused),
            silence if truth is None else truth,
            1.0 if weight is None else weight,
            np.nan if delay is None else delay,
        )


@lru_cache(maxsize=1024)
def names_in(text: str) -> tuple[str, ...]:
    return tuple(json.loads(text))


def output_in(blob: bytes) -> float | Array:
    values = np.frombuffer(blob)
    return values if len(values) > 1 else float(values[0])


def restored(blob: bytes, shape: tuple[int, ...]) -> Array:
    if len(blob) != 8 * np.prod(shape):
        raise DescantError("the ledger is damaged: its state does not match its settings")
    return np.frombuffer(blob).reshape(shape)
