"""The order in which cases were answered, and from which of them on each truth was known."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from descant.aliases import Array
from descant.panel import Panel


def answered_at(panel: Panel) -> Array | None:
    """A forecast is answered at its origin, and any other case at its own time."""
    return panel.times if panel.origins is None else panel.origins


def in_time_order(panel: Panel) -> tuple[Panel, Array | slice]:
    """The panel sorted by when its cases were answered, and where each of its rows went."""
    times = answered_at(panel)
    if times is None or not (times[1:] < times[:-1]).any():
        return panel, slice(None)
    order = np.argsort(times, kind="stable")
    return panel.take(order), np.argsort(order)


def first_knowing(panel: Panel) -> Array:
    """For each case of a panel in time order, the first that is answered after its time."""
    if (times := answered_at(panel)) is None or panel.times is None:
        return np.arange(1, panel.n_cases + 1)
    return np.searchsorted(times, panel.times, side="right")


@dataclass(frozen=True)
class KnownTruths:
    """Which truths each case of a panel in time order could know."""

    panel: Panel
    #: For each case, the first that knows its truth.
    due: Array
    #: Whether later truths count for more.
    forgets: bool = True

    @cached_property
    def truth(self) -> Array:
        """0 where there is none."""
        return np.nan_to_num(
            np.zeros(self.panel.n_cases) if self.panel.truth is None else self.panel.truth
        )

    @cached_property
    def arrivals(self) -> Array:
        """The cases that have a truth, in the order in which it comes."""
        known = np.flatnonzero(self.panel.has_truth & (self.panel.case_weights > 0))
        return known[np.argsort(self.due[known], kind="stable")]

    def recency(self, moments: Array, power: float) -> Array:
        """How much a truth counts that comes at each of some cases: the number so far, to a power."""
        mass = np.r_[0, self.panel.case_weights[self.arrivals].cumsum()]
        count = mass[np.searchsorted(self.due[self.arrivals], moments, side="right")]
        return np.maximum(count, 1e-9) ** (power * self.forgets)

    def sums(self, terms: Array, power: float, groups: Array | None = None) -> tuple[Array, Array]:
        """The sums of the terms that each case knows, within its group; and each group's last sums.

        The terms are weighted by their recency, with the latest truth's at 1.
        """
        n_cases, shape = len(terms), (-1, *[1] * (terms.ndim - 1))
        groups = np.zeros(n_cases, int) if groups is None else groups
        weights = self.recency(self.due, power) * self.panel.case_weights
        sums, last = np.empty(terms.shape), np.empty((groups.max() + 1, *terms.shape[1:]))
        pairs = zip(
            _by_group(np.arange(n_cases), groups), _by_group(self.arrivals, groups), strict=True
        )
        for group, (cases, taught) in enumerate(pairs):
            running = np.zeros((len(taught) + 1, *terms.shape[1:]))
            np.cumsum(terms[taught] * weights[taught].reshape(shape), axis=0, out=running[1:])
            sums[cases] = running[np.searchsorted(self.due[taught], cases, side="right")]
            last[group] = running[-1]
        latest = self.recency(np.r_[np.arange(n_cases), np.inf], power)
        return sums / latest[:-1].reshape(shape), last / latest[-1]


def _by_group(rows: Array, groups: Array) -> list[Array]:
    ends = np.bincount(groups[rows], minlength=groups.max() + 1).cumsum()
    return np.split(rows[np.argsort(groups[rows], kind="stable")], ends[:-1])
