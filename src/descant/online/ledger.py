"""An online blend whose every change is in a SQLite file.

The state is stored whole with each commit, so a restart reads only that and the window's records.
"""

import json
import sqlite3
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import asdict
from pathlib import Path
from time import time as now
from typing import Any, NamedTuple

import numpy as np

from descant.errors import DescantError
from descant.online import database, explanation, inputs, packing, recent, tables
from descant.online import layout as at
from descant.online.errors import ConflictError, StorageError, UnknownCaseError
from descant.online.migration import migrate
from descant.online.roster import Roster
from descant.online.starting import Start, classes_of, started
from descant.online.state import Case, Encoded, another_truth
from descant.online.times import CLOCK_SKEW, Moment, cases_or_time, iso_text, timestamp

Predictions = Mapping[str, object]
#: Scoring looks back over at most so many cases for those that have a truth.
_FARTHEST = 50 * recent.CASES


class Request(NamedTuple):
    case_id: str
    predictions: Predictions
    time: Moment | None = None
    weight: float | None = None


class Truth(NamedTuple):
    case_id: str
    truth: object
    time: Moment | None = None


class Ledger:
    """Each method checks all its input before it changes anything. Call them inside `transaction`.

    `settings` are those of `OnlineBlend`. For an existing file they may be left out, but not changed.
    """

    def __init__(self, path: Path, start: Start | None = None, **settings: Any) -> None:
        self.path, self._stale = path, True
        if "window" in settings:
            settings["window"] = cases_or_time(settings["window"], "window")
        if start is not None:
            settings.setdefault("classes", classes_of(start))
            settings.setdefault("quantiles", start.levels)
        with database.opening(path), ExitStack() as stack:
            # Bad settings must fail before a file is made.
            fresh = None if path.exists() else started(tables.settings_from(settings), start)
            stack.enter_context(database.sole_server(path))
            if fresh:
                path.touch(0o600)
            self._db, version = database.connect(path)
            db = self._db
            stack.callback(db.close)
            if version:
                self._require(settings, start)
            db.executescript("PRAGMA page_size = 16384; BEGIN IMMEDIATE")
            if not version:
                database.create(db, *database.TABLES)
                tables.insert_state(db, fresh or started(tables.settings_from(settings), start))
            elif version == 1:
                migrate(db)
            self._load()
            db.execute("COMMIT")
            self._log = database.WriteAheadLog(db, path)
            stack.callback(self._log.finish)
            self.close = stack.pop_all().close

    def _require(self, settings: dict[str, Any], start: Start | None) -> None:
        if start is not None:
            raise DescantError(
                f"{self.path} has already started. Leave the start out, or name a new ledger"
            )
        stored = asdict(tables.stored_settings(self._db))
        asked = asdict(tables.settings_from(stored | settings))
        if changed := [name for name in settings if asked[name] != stored[name]]:
            raise DescantError(
                f"{self.path} was started with {changed[0]} = {stored[changed[0]]!r}, which cannot change. "
                "Leave that option out, or start another ledger"
            )

    @contextmanager
    def transaction(self) -> Iterator[Callable[[], bool]]:
        """On leaving this, every change is on disk, or else undone in memory as well.

        It gives a function that says whether anything was written.
        """
        db = self._db
        try:
            if self._stale:
                self._load()
            db.execute("BEGIN IMMEDIATE")
            self._stale, changes, first = True, db.total_changes, self.live.first
            yield lambda: db.total_changes != changes
            if db.total_changes != changes:
                self._store_records(first)
                tables.store_state(db, self.live)
            db.execute("COMMIT")
            self._stale = False
        except sqlite3.Error as error:
            raise StorageError(
                f"the ledger cannot be written ({error}); nothing was changed"
            ) from None
        finally:
            if db.in_transaction:
                db.execute("ROLLBACK")
        self._log.after_commit()

    def predict(self, requests: Sequence[Sequence[Any]]) -> list[dict[str, Any]]:
        """Each request has the fields of `Request`."""
        live, settings, seen = (
            self.live,
            self.live.settings,
            dict[str, tuple[Encoded, float, float]](),
        )
        for case_id, predictions, time, weight in (Request(*fields) for fields in requests):
            encoded = live.check_prediction(case_id, predictions)
            counted = 1.0 if weight is None else inputs.case_weight(settings, weight)
            first = seen.setdefault(case_id, (encoded, live.check_time(time), counted))[0]
            if first is not encoded and live.by_member(*first) != live.by_member(*encoded):
                raise ConflictError(
                    f"case {case_id!r} is in the request twice, with other predictions"
                )
            if self._offers.get(case_id, predictions) is not predictions:
                raise ConflictError(f"members have posted to case {case_id!r}: close it instead")
        live.roster.check(set().union(*{encoded[0] for encoded, _, _ in seen.values()}))
        answers = {i: self._answer(live.cases[i]) for i in seen if i in live.cases}
        rows = []
        for case_id, (encoded, time, counted) in seen.items():
            if case_id not in answers:
                number, case = live.next, live.answer(case_id, encoded, time, counted)
                fused = packing.answer_in(settings, case[2])
                blobs = (
                    encoded[1].tobytes(),
                    live.attribution(case).tobytes(),
                    np.float64(fused).tobytes(),
                )
                rows.append((number, case_id, self._member_set(case[1]), *blobs, time, counted))
                answers[case_id] = explanation.answer(settings, case_id, fused)
                self._changed.add(number)
        if rows:
            self._db.executemany(
                "INSERT INTO cases VALUES (?, ?, ?, ?, ?, ?, NULL, ?, ?, NULL)", rows
            )
        return [answers[fields[0]] for fields in requests]

    def label(self, labels: Iterable[Sequence[Any]], correcting: bool = False) -> list[str]:
        """Each label has the fields of `Truth`. Returns the cases that had left the window.

        Their labels are recorded, and not learned from.
        """
        live, checked = self.live, dict[str, tuple[int, float, float, float | None]]()
        for case_id, truth, time in (Truth(*fields) for fields in labels):
            code, when = live.code_of(truth), now() if time is None else timestamp(time)
            if case := live.cases.get(case_id):
                live.check_label(case, code, correcting)
                number, stored = int(case[2][at.NUMBER]), float(case[2][at.TRUTH])
                began = case[2][packing.TIME]
            else:
                number, stored, began = explanation.latest(self._db, case_id, "number, truth, time")
            # A case from version 1 has no time, and a simulated one may be in the future.
            if (
                time is not None
                and began is not None
                and (when < began - CLOCK_SKEW or when > max(began, now()) + CLOCK_SKEW)
            ):
                raise DescantError(
                    f"the label's time, {iso_text(when)}, is before case {case_id!r} or in the future"
                )
            before = stored if stored == stored else None
            if before not in (None, code) and not correcting:
                raise another_truth(case_id)
            if checked.setdefault(case_id, (number, code, when, before))[1] != code:
                raise ConflictError(f"case {case_id!r} is in the request twice, with another truth")
        rows = []
        for case_id, (number, code, when, before) in checked.items():
            if before is not None and before != code:
                replaced = "SELECT number, truth, label_time FROM cases WHERE number = ?"
                self._db.execute(f"INSERT INTO corrections {replaced}", [number])
            if before != code:
                rows.append((code, when, number))
                if case := live.cases.get(case_id):
                    live.correct(case, code, when)
                    self._changed.add(number)
        self._db.executemany("UPDATE cases SET truth = ?, label_time = ? WHERE number = ?", rows)
        return [case_id for case_id in checked if case_id not in live.cases]

    def offer(self, case_id: str, member: str, prediction: object) -> None:
        """Keep one member's prediction until its case is closed."""
        live, offers = self.live, self._offers.get(case_id, {})
        given, closed = live.by_member(*live.encode({member: prediction})), live.cases.get(case_id)
        if closed or member in offers:
            before = live.given(closed) if closed else live.by_member(*live.encode(offers))
            if before.get(member) != given.get(member):
                state = "is closed" if closed else f"has another prediction from {member!r}"
                raise ConflictError(f"case {case_id!r} {state}")
            return
        live.roster.check([*offers, member])
        if not offers and len(self._offers) >= live.settings.most_open:
            self._forget_offers(next(iter(self._offers)))
        self._offers.setdefault(case_id, {})[member] = prediction
        self._db.execute(
            "INSERT INTO offers VALUES (?, ?, ?)", [case_id, member, json.dumps(prediction)]
        )

    def close_case(
        self, case_id: str, time: Moment | None = None, weight: float | None = None
    ) -> dict[str, Any]:
        """Fuse what the members have posted."""
        if case_id in self.live.cases:
            return self._answer(self.live.cases[case_id])
        if case_id not in self._offers:
            raise UnknownCaseError(f"no member has posted a prediction for case {case_id!r}")
        answer = self.predict([(case_id, self._offers[case_id], time, weight)])[0]
        self._forget_offers(case_id)
        return answer

    def change_member(self, change: Callable[[Roster, str], int | None], member: str) -> None:
        self.live.change_member(change, member)
        tables.store_state(self._db, self.live)

    def retire(self, member: str) -> None:
        self.change_member(Roster.retire, member)

    def explain(self, case_id: str) -> dict[str, Any]:
        return explanation.explain(self._db, self.live.settings, case_id, self.live.first)

    def status(self) -> dict[str, Any]:
        live = self.live
        return {
            "settings": asdict(live.settings),
            "counts": live.counts | {"open": len(self._offers)},
            "weights": live.weights,
            "statuses": live.statuses,
        }

    def lately(self) -> recent.Recent:
        """Cases so new that only one class would have its labels yet are left out of the losses."""
        live, settings, age = self.live, self.live.settings, recent.settled_age(self.live)
        newest, defaults = live.next - age, settings.default is not None
        # With a default class, silence is that class once a case has expired or reports have stopped.
        silent_below = (max(newest, live.first) if age else live.first) * defaults
        if defaults and not settings.imputes and live.counts["expired"]:
            newest = live.first
        order = f"ORDER BY number DESC LIMIT {recent.CASES}"
        where = f"number < ? AND number >= ? AND (truth NOT NULL OR number < ?) {order}"
        bounds = max(newest, live.first), newest - _FARTHEST, silent_below
        scored = tables.past_cases(self._db, where, bounds, settings.expired_truth)
        latest = tables.past_cases(self._db, f"TRUE {order}", (), np.nan)
        return recent.summarise(settings, live.statuses, list(latest), list(scored))

    def _answer(self, case: Case) -> dict[str, Any]:
        settings = self.live.settings
        return explanation.answer(settings, str(case[0]), packing.answer_in(settings, case[2]))

    def _member_set(self, members: tuple[str, ...]) -> int:
        if members not in self._member_sets:
            if len(self._member_sets) > 256:
                self._member_sets.clear()
            text = [json.dumps(members)]
            self._db.execute("INSERT OR IGNORE INTO member_sets VALUES (NULL, ?)", text)
            found = self._db.execute("SELECT rowid FROM member_sets WHERE members = ?", text)
            self._member_sets[members] = found.fetchone()[0]
        return self._member_sets[members]

    def _forget_offers(self, case_id: str) -> None:
        del self._offers[case_id]
        self._db.execute("DELETE FROM offers WHERE id = ?", [case_id])

    def _store_records(self, first_before: int) -> None:
        live = self.live
        if live.first > first_before:
            self._db.execute("DELETE FROM records WHERE number < ?", [live.first])
        rows = (
            (n, live.by_number[n][2].tobytes()) for n in sorted(self._changed) if n >= live.first
        )
        self._db.executemany(
            "INSERT INTO records VALUES (?, ?) ON CONFLICT DO UPDATE SET record = excluded.record",
            rows,
        )
        self._changed.clear()

    def _load(self) -> None:
        self.live = tables.load_state(self._db)
        #: The cases whose records are still to be stored.
        self._changed = self.live.visited = set[int]()
        self._offers: dict[str, dict[str, object]] = {}
        for case_id, member, prediction in self._db.execute("SELECT * FROM offers ORDER BY rowid"):
            self._offers.setdefault(case_id, {})[member] = json.loads(prediction)
        self._member_sets: dict[tuple[str, ...], int] = {}
        self._stale = False
