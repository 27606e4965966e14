"""Per-case counts of members, from which the whole-pool measures follow."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from descant.errors import DescantError
from descant.fusion.averaging import vote_counts
from descant.panel import Array, Panel


@dataclass(frozen=True)
class Tallies:
    """The votes on the cases that enough members answered."""

    panel: Panel
    #: Which of the panel's cases these are.
    cases: Array
    #: (cases, classes)
    votes: Array

    @staticmethod
    def of(panel: Panel, fewest: int = 2) -> "Tallies":
        votes = vote_counts(panel)
        cases = np.flatnonzero((votes.sum(axis=1) >= fewest) & (panel.case_weights > 0))
        if not len(cases):
            raise DescantError(f"this needs a case that at least {fewest} members answered")
        return Tallies(panel, cases, votes[cases])

    @cached_property
    def truth(self) -> Array:
        return self.panel.y[self.cases]

    @cached_property
    def present(self) -> Array:
        return self.votes.sum(axis=1)

    @cached_property
    def right(self) -> Array:
        return self.votes[np.arange(len(self.cases)), self.truth]

    @cached_property
    def wrong(self) -> Array:
        return self.present - self.right

    @cached_property
    def plurality(self) -> Array:
        return self.votes.argmax(axis=1)

    def mean(self, values: Array) -> float:
        return float(np.average(values, weights=self.panel.case_weights[self.cases]))

    def member_means(self, flags: Callable[[Array, slice], Array]) -> Array:
        """For each member, the mean of `flags(labels, positions here)` over the cases it answered."""
        total, count = np.zeros((2, self.panel.n_members))
        for rows, block in self.panel.take(self.cases).blocks():
            present = block.present
            total += (flags(block.labels(), rows) * present) @ block.case_weights
            count += present @ block.case_weights
        return total / np.where(count > 0, count, np.nan)
