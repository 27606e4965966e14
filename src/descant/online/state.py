"""The state of an online blend: the engine's arrays, its members, and the cases in its window."""

import struct
from collections.abc import Callable, Hashable, Iterator, Mapping
from contextlib import suppress
from functools import partial
from math import isnan, nan
from operator import itemgetter
from time import time as now
from typing import Any

import numpy as np

from descant.aliases import Array
from descant.errors import DescantError
from descant.online import inputs, packing
from descant.online import layout as at
from descant.online.delays import REPLAN_EVERY, plan_visits
from descant.online.errors import ConflictError, UnknownCaseError
from descant.online.packing import TIME
from descant.online.roster import Roster
from descant.online.settings import Settings
from descant.online.times import CLOCK_SKEW, Moment, iso_text, timestamp
from descant.panel.type import MAX_MEMBERS

#: An id, the members that answered, and the packed record. A plain tuple is the quickest to make.
Case = tuple[Hashable, tuple[str, ...], Array]
Encoded = tuple[tuple[str, ...], Array]
#: The names; what takes their values from a mapping, and what writes those to the inbox; blank records.
_MemberSet = tuple[tuple[str, ...], Callable[[Any], Any], Callable[..., None], Iterator[Array]]

_CACHED_MEMBER_SETS = 256


class BlendState:
    """What an online blend knows. Checking is apart from changing, so that a batch can be all or none."""

    #: The members of the last case, if they can give plain numbers.
    _latest: _MemberSet | None

    def __init__(self, settings: Settings, roster: Roster | None = None) -> None:
        self.settings, self.roster = settings, roster or Roster()
        self.slots, self.scalars = settings.new_slots(self.roster.width), settings.new_scalars()
        self.delays = settings.new_delays()
        #: The window holds the numbers from `first` up to but not including `next`.
        self.first = self.next = 0
        self.cases: dict[Hashable, Case] = {}
        self.by_number: dict[int, Case] = {}
        #: The counts of a history that the blend was started from, which `counts` leaves out.
        self.counts_before: dict[str, int] = {}
        #: If it is a set, the numbers of the cases whose records a visit changed are added to it.
        self.visited: set[int] | None = None
        self._ages: list[int] = []
        self._codes = {label: float(code) for code, label in enumerate(settings.classes)}
        self._plain = inputs.takes_plain_numbers(settings)
        self._seconds, self._imputes = settings.window_seconds, settings.imputes
        self._most = settings.window if isinstance(settings.window, int) else 0
        self._predict, self._happen, self._in_range, self._attribute = self._entry_points()
        # A bytearray is much quicker to write to than an array.
        self._bytes = bytearray(8 * MAX_MEMBERS * self._plain)
        self._inbox = np.frombuffer(self._bytes)
        self.catch_up()

    def _entry_points(self) -> list[Callable[..., Any]]:
        return packing.entry_points()

    def catch_up(self) -> None:
        """Fit the scratch space and the caches to a change in the members or the arrays."""
        self._forget_member_sets()
        self._work = np.zeros((3, *self.settings.record_shape(self.roster.width)))
        self._quiet_until = 0
        if (width := self.slots.shape[2]) < self._work.shape[2]:
            wider = self.settings.new_slots(self.roster.width)
            wider[:, :, :width] = self.slots
            self.slots = wider
        self._read_ages()

    def predict(self, case_id: Hashable, predictions: Mapping[str, object]) -> float | None:
        """The short way for the usual call: a new case of plain numbers from the same members as the last.

        It returns None, having changed nothing, where `check_prediction` and `answer` are needed.
        """
        if self._latest is None:
            return None
        members, values_of, write, records = self._latest
        if len(predictions) != len(members) or case_id in self.cases:
            return None
        try:
            write(*values_of(predictions))
        except (KeyError, struct.error, OverflowError, TypeError):
            return None
        number, time = self.next, now()
        if number >= self._quiet_until:
            if not self._in_range(self._inbox[: len(members)], not self._codes):
                return None
            self._advance(time)
        record = next(records)
        fused = self._predict(self.slots, self.scalars, self._work, record, self._inbox, time)
        if fused != fused:
            return None
        self.cases[case_id] = self.by_number[number] = case_id, members, record
        self.next = number + 1
        return fused

    def check_prediction(self, case_id: Hashable, predictions: Mapping[str, object]) -> Encoded:
        """The members that answered and their values, end to end, if `answer` can take them."""
        encoded, case = self.encode(predictions), self.cases.get(case_id)
        if case and self.by_member(*encoded) != self.given(case):
            raise ConflictError(
                f"case {case_id!r:.60} was already answered, from other predictions"
            )
        return encoded

    def check_time(self, moment: Moment | None) -> float:
        if moment is None:
            return now()
        time = timestamp(moment)
        if self._seconds and time > now() + CLOCK_SKEW:
            raise DescantError(
                f"the time {iso_text(time)} is in the future, and would expire cases early. Check it"
            )
        return time

    def answer(self, case_id: Hashable, encoded: Encoded, time: float, weight: float) -> Case:
        """Answer a new case that was checked."""
        members, given = encoded
        member_set = self._member_set(members)
        self._latest, record = member_set if self._plain else None, next(member_set[3])
        record[packing.WEIGHT] = weight
        if self.next >= self._quiet_until:
            self._advance(time)
        self._predict(self.slots, self.scalars, self._work, record, given, time)
        self.cases[case_id] = self.by_number[self.next] = case = case_id, members, record
        self.next += 1
        return case

    def attribution(self, case: Case) -> Array:
        """For the case just answered, a row for each member: its share, then its contributions."""
        found = np.empty((len(case[1]), 1 + self.settings.n_values))
        self._attribute(self.slots, self.scalars, self._work, case[2], found)
        return found

    def code_of(self, truth: object) -> float:
        if type(truth) is float and not self._codes and abs(truth) <= at.LARGEST_NUMBER:
            return truth
        code = self._codes.get(truth) if isinstance(truth, (int, str)) else None
        return self.settings.encode_truth(truth) if code is None else code

    def check_label(self, case: Case, code: float, correcting: bool = False) -> None:
        case_id, _, record = case
        if record[at.ORDER] < 0:
            raise ConflictError(
                f"case {case_id!r:.60} was not flagged, and labels are for flagged cases only"
            )
        if not correcting and not isnan(record[at.TRUTH]) and record[at.TRUTH] != code:
            raise another_truth(case_id)

    def learn(self, case_id: Hashable, truth: object, time: float) -> None:
        case = self.cases.get(case_id) or self.case(case_id)
        code = self._codes.get(truth) if type(truth) is int else None
        code = self.code_of(truth) if code is None else code
        if not self._happen(
            self.slots, self.scalars, self.delays, self._work, case[2], at.LABEL, code, time
        ):
            self.check_label(case, code)

    def correct(self, case: Case, code: float, time: float) -> None:
        self.check_label(case, code, correcting=True)
        if (before := case[2][at.TRUTH]) != code:
            self._tell(case, at.LABEL if isnan(before) else at.CORRECTION, code, time)

    def case(self, case_id: Hashable) -> Case:
        if case_id not in self.cases:
            window = f"{self._most:,} cases" if self._most else self.settings.window
            raise UnknownCaseError(
                f"case {case_id!r:.60} is unknown: it was never predicted, or it is older than "
                f"the last {window}"
            )
        return self.cases[case_id]

    def change_member(self, change: Callable[[Roster, str], int | None], member: str) -> None:
        """Apply one of `Roster`'s changes of status."""
        if (freed := change(self.roster, member)) is not None:
            self.slots[-1, [at.SINCE, at.PROBATION], freed] = at.NOT_JOINED, 0
        self._forget_member_sets()

    @property
    def members(self) -> list[str]:
        since, status = self.slots[-1, at.SINCE].tolist(), self.roster.status
        by_slot = sorted(self.roster.slots.items(), key=lambda item: item[1])
        return [n for n, slot in by_slot if status[n] == "active" and since[slot] != at.NOT_JOINED]

    @property
    def statuses(self) -> dict[str, str]:
        probation, slots = self.slots[-1, at.PROBATION].tolist(), self.roster.slots
        return {
            name: "newcomer"
            if status == "active" and name in slots and probation[slots[name]]
            else status
            for name, status in sorted(self.roster.status.items())
        }

    @property
    def weights(self) -> dict[str, float]:
        members = tuple(self.members)
        slots, scalars, record = (
            self.slots.copy(),
            self.scalars.copy(),
            next(self._member_set(members)[3]),
        )
        slots[-1, at.PROBATION] = 0
        given = np.full(len(members) * self.settings.n_values, 0.5)
        self._predict(slots, scalars, self._work, record, given, nan)
        found = np.empty((len(members), 1))
        self._attribute(slots, scalars, self._work, record, found)
        return dict(zip(members, found[:, 0].tolist(), strict=True))

    @property
    def wealth(self) -> dict[str, float]:
        if self.scalars[0, at.CODE] not in (at.MARKET, at.BAYES):
            raise DescantError(f"only a market has wealth, and the rule is {self.settings.rule!r}")
        return {
            name: float(self.slots[0, at.FIRST, self.roster.slots[name]]) for name in self.members
        }

    @property
    def counts(self) -> dict[str, int]:
        counters = self.scalars[-1, at.N_CASES : at.N_EXPIRED + 1]
        cases, opened, labels, held, dropped, expired = map(int, counters)
        counts = {
            "cases": cases,
            "labelled": labels + dropped - expired,
            "pending": opened - labels - dropped,
            "expired": expired,
            "held": held,
        }
        return {name: count - self.counts_before.get(name, 0) for name, count in counts.items()}

    def encode(self, predictions: Mapping[str, object]) -> Encoded:
        plain = self._plain and type(predictions) is dict
        if plain and (known := self._member_sets.get(tuple(predictions))):
            members, _, write, _ = known
            with suppress(struct.error, OverflowError, TypeError):
                write(*predictions.values())
                if self._in_range(given := self._inbox[: len(members)].copy(), not self._codes):
                    return members, given
        encoded = inputs.encode(self.settings, predictions)
        self.roster.check(encoded[0])
        return encoded

    def by_member(self, members: tuple[str, ...], given: Array) -> dict[str, list[float]]:
        rows = given.reshape(len(members), self.settings.n_values).tolist()
        return {name: row for name, row in zip(members, rows, strict=True) if row[0] == row[0]}

    def given(self, case: Case) -> dict[str, list[float]]:
        return self.by_member(case[1], packing.given_in(self.settings, case[2]))

    def _member_set(self, members: tuple[str, ...]) -> _MemberSet:
        if members not in self._member_sets:
            width = self.roster.width
            blank = packing.blank(self.settings, [self.roster.place(name) for name in members])
            blank[at.WIDTH] = self.roster.width
            if self.roster.width != width:
                self.catch_up()
            if len(self._member_sets) >= _CACHED_MEMBER_SETS:
                self._forget_member_sets()
            write = partial(struct.Struct(f"{len(members)}d").pack_into, self._bytes, 0)
            values_of = (
                itemgetter(*members) if len(members) > 1 else lambda p: [p[m] for m in members]
            )
            self._member_sets[members] = members, values_of, write, packing.copies(blank)
        return self._member_sets[members]

    def _forget_member_sets(self) -> None:
        self._member_sets: dict[tuple[str, ...], _MemberSet] = {}
        self._latest = None

    def _advance(self, time: float) -> None:
        """What comes before the next case is answered: expiries, and then visits."""
        number, by_number = self.next, self.by_number
        while self.first < number and (
            by_number[self.first][2][TIME] < time - self._seconds
            if self._seconds
            else number - self.first >= self._most
        ):
            case = by_number.pop(self.first)
            del self.cases[case[0]]
            self.first += 1
            if isnan(case[2][at.TRUTH]):
                self._tell(case, at.EXPIRY, self.settings.expired_truth, nan)
        if self._imputes and number and not number % REPLAN_EVERY:
            plan_visits(self.scalars[-1], self.delays)
            self._read_ages()
        for visit, age in enumerate(self._ages):
            older = by_number.get(number - age)
            if (
                older
                and self._tell(older, at.VISIT, float(visit), nan)
                and self.visited is not None
            ):
                self.visited.add(number - age)
        # Until this case there will be nothing to do here.
        replan = number - number % REPLAN_EVERY + REPLAN_EVERY
        self._quiet_until = 0 if self._ages else min(replan, self.first + self._most)

    def _read_ages(self) -> None:
        n_visits, row = int(self.scalars[-1, at.N_VISITS]), self.settings.n_outputs + 2
        self._ages = self.delays[row, :n_visits].astype(int).tolist() if n_visits else []

    def _tell(self, case: Case, event: int, value: float, time: float) -> bool:
        return self._happen(
            self.slots, self.scalars, self.delays, self._work, case[2], event, value, time
        )


def another_truth(case_id: Hashable) -> ConflictError:
    return ConflictError(
        f"case {case_id!r:.60} already has another truth. To change it, correct it"
    )
