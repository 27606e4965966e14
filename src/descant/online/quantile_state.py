"""The state of an online blend of quantiles. It keeps the arrays and records of any other blend.

The rule has a plan with an entry for each of `skill`'s candidates, so a record has room for them.
In the first entry's `slots`, rows FIRST and SECOND hold each member's sums of `skill_terms`, and THIRD
the relative loss that a starting blend implies, or 0. The first three rows of `scalars` hold the rest.
Every sum but the counts is on a scale on which the latest truth counts 1.
"""

from collections.abc import Callable, Hashable, Mapping
from typing import Any

import numpy as np

from descant.aliases import Array
from descant.errors import DescantError
from descant.fusion import skill
from descant.fusion.quantiles import by_fixed_rule, fitted_counts, range_counts, within_bounds
from descant.fusion.rolling import roll
from descant.online import layout as at
from descant.online import packing
from descant.online.state import BlendState, Encoded
from descant.panel import Panel
from descant.validation.timing import KnownTruths, first_knowing, in_time_order

_MEMBERS = 0, slice(at.FIRST, at.SECOND + 1)
#: In `scalars`: the last column of the members' sums, the `range_counts`, and the candidates' sums.
_OVERALL, _RANGE = (0, slice(at.OWN, at.OWN + 2)), (0, slice(at.OWN + 2, at.OWN + 6))
_CANDIDATES = 1, slice(2 * (skill.N_CANDIDATES + 1))


class QuantileState(BlendState):
    def _entry_points(self) -> list[Callable[..., Any]]:
        return [self._fuse, self._learn, lambda *_: True, self._contributions]

    def check_prediction(self, case_id: Hashable, predictions: Mapping[str, object]) -> Encoded:
        """With no member there is nothing to say of a case, since its series is not known."""
        encoded, status = super().check_prediction(case_id, predictions), self.roster.status
        if case_id not in self.cases and all(
            status.get(name, "active") != "active" for name in encoded[0]
        ):
            raise DescantError(f"no active member gave quantiles for case {case_id!r:.60}")
        return encoded

    def learn_history(self, history: Panel) -> None:
        """Begin where a replay of the history ends. Its members must be in their slots already."""
        panel, scalars = in_time_order(history)[0], self.scalars
        rolled = roll(KnownTruths(panel, first_knowing(panel)))
        self.slots[_MEMBERS][:, : panel.n_members] = rolled.skill_sums[:, :-1]
        scalars[_OVERALL], scalars[_RANGE] = rolled.skill_sums[:, -1], fitted_counts(panel)
        scalars[_CANDIDATES], self._misses(scalars)[:] = (
            rolled.candidate_sums.ravel(),
            rolled.miss_sums,
        )
        scalars[-1, at.WEIGHT_SUM] = panel.case_weights @ panel.has_truth
        self.slots[-1, at.SINCE, : panel.n_members] = 0

    def take_weights(self, weights: Array) -> None:
        """Begin with a blend's weights. They are assumed of the members until these have a record."""
        relative = np.maximum(weights / np.median(weights[weights > 0]), 1e-6)
        self.slots[0, at.THIRD, : len(weights)] = skill.NEWCOMER * relative ** (
            1 / skill.MIDDLE_POWER
        )
        self.slots[-1, at.SINCE, : len(weights)] = 0

    def _misses(self, scalars: Array) -> Array:
        return scalars[2, : self.settings.n_values + 1]

    def _members_in(self, record: Array) -> tuple[Array, Array, Array]:
        """Which of a record's members had a say, their slots, and their (members, 1, levels) values."""
        given, say = packing.given_in(self.settings, record), packing.had_say(self.settings, record)
        slots = record[packing.GIVEN + len(given) :][: len(say)][say].astype(int)
        return say, slots, given.reshape(len(say), 1, self.settings.n_values)[say]

    def _learned(self, slots: Array, scalars: Array, places: Array) -> tuple[Array, Array]:
        """Some members' relative losses, and the candidates' shares."""
        sums, assumed = (
            np.column_stack([slots[_MEMBERS][:, places], scalars[_OVERALL]]),
            slots[0, at.THIRD, places],
        )
        losses = skill.relative_losses(sums, np.where(assumed, assumed, skill.NEWCOMER))
        return losses, skill.candidate_shares(scalars[_CANDIDATES].reshape(2, -1))

    def _fuse(
        self, slots: Array, scalars: Array, _: Array, record: Array, given: Array, time: float
    ) -> None:
        settings, counters, levels = self.settings, scalars[-1], self.settings.quantiles
        packing.given_in(settings, record)[:] = given
        record[[at.NUMBER, at.ORDER]] = counters[[at.N_CASES, at.N_OPENED]]
        record[[at.TRUTH, packing.TIME]] = np.nan, time
        counters[[at.N_CASES, at.N_OPENED]] += 1
        _, places, values = self._members_in(record)
        if not len(places):  # Only `weights` asks this of a blend with no members.
            return
        joining = places[slots[-1, at.SINCE, places] == at.NOT_JOINED]
        slots[0][:, joining], slots[-1, at.SINCE, joining] = 0, record[at.NUMBER]
        outputs = packing.outputs_in(settings, record).T
        if settings.rule_name == "auto":
            losses, mixture = self._learned(slots, scalars, places)
            candidates = skill.candidates_of(skill.Forecasts.of(values, levels), losses)
            factors = skill.stretch_of(self._misses(scalars), levels)
            output = skill.stretched(skill.mixed(candidates, mixture), levels, factors)
            outputs[: skill.N_CANDIDATES] = candidates[:, 0]
        else:
            output = by_fixed_rule(settings.rule_name, values, levels)
        outputs[skill.N_CANDIDATES + at.ANSWER] = within_bounds(
            output, values, levels, scalars[_RANGE]
        )[0]

    def _contributions(
        self, slots: Array, scalars: Array, _: Array, record: Array, out: Array
    ) -> None:
        """A member's contribution is its share of its own quantiles. The bias has all the corrections."""
        say, places, values = self._members_in(record)
        out[:], shares = np.nan, np.ones((len(places), 1)) / max(len(places), 1)
        if len(places) and self.settings.rule_name == "auto":
            shares = skill.member_shares(*self._learned(slots, scalars, places), shares > 0).T
        out[say] = np.hstack([shares, shares * values[:, 0]])[:, : out.shape[1]]

    def _learn(
        self, slots: Array, scalars: Array, _: Array, __: Array, record: Array, event: int,
        truth: float, time: float,
    ) -> bool:  # fmt: skip
        counters, weight, before = scalars[-1], record[packing.WEIGHT], record[at.TRUTH]
        if event == at.EXPIRY:
            counters[[at.N_DROPPED, at.N_EXPIRED]] += 1
            return True
        if event == at.CORRECTION:
            self._add(record, before, -weight)
        elif before == before:
            return False
        else:
            counters[[at.N_LABELS, at.WEIGHT_SUM]] += 1, weight
            # The place of this truth among all, by which a correction finds how much it counts now.
            record[at.RELATIVE_WEIGHT] = counters[at.WEIGHT_SUM]
            kept = 1 - weight / counters[at.WEIGHT_SUM] if weight else 1
            for sums in (slots[_MEMBERS], scalars[_OVERALL], scalars[_CANDIDATES]):
                sums *= kept**skill.SKILL_RECENCY
            self._misses(scalars)[:] *= kept**skill.STRETCH_RECENCY
        self._add(record, truth, weight)
        record[[at.TRUTH, packing.LABEL_TIME]] = truth, time
        return True

    def _add(self, record: Array, truth: float, weight: float) -> None:
        scalars, levels, y = self.scalars, self.settings.quantiles, np.array([truth])
        scalars[_RANGE] += weight * range_counts(y)[0]
        if not weight or self.settings.rule_name != "auto":
            return
        _, places, values = self._members_in(record)
        forecasts, outputs = (
            skill.Forecasts.of(values, levels),
            packing.outputs_in(self.settings, record).T[:, None],
        )
        age = record[at.RELATIVE_WEIGHT] / scalars[-1, at.WEIGHT_SUM]
        misses = skill.miss_terms(outputs[skill.N_CANDIDATES + at.ANSWER], levels, y)[0]
        self._misses(scalars)[:] += weight * age**skill.STRETCH_RECENCY * misses
        weight *= age**skill.SKILL_RECENCY
        scalars[_CANDIDATES] += (
            weight * skill.skill_terms(forecasts, y, outputs[: skill.N_CANDIDATES]).ravel()
        )
        terms = weight * skill.skill_terms(forecasts, y)[0]
        # A retired member's slot may since have gone to another.
        same = self.slots[-1, at.SINCE, places] <= record[at.NUMBER]
        self.slots[_MEMBERS][:, places[same]] += terms[:, :-1][:, same]
        scalars[_OVERALL] += terms[:, -1]
