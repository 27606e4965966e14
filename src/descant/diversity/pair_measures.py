"""The pairwise measures, each a function of the counts that all of them share."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from descant.diversity.bits import overlaps, pack, right_bits, totals
from descant.errors import require_range
from descant.panel import Array, Panel


@dataclass(frozen=True)
class PairCounts:
    """For each pair (i, j), shares of the cases that both answered; NaN if there are none."""

    panel: Panel

    @cached_property
    def _present(self) -> Array | None:
        return pack(self.panel, lambda members: members.present) if self.panel.has_gaps else None

    @cached_property
    def common(self) -> Array:
        """The weight of the cases that both answered."""
        if self._present is None:
            return np.array(self.panel.case_weights.sum())
        return overlaps(self._present, self._present, self.panel.weights)

    def _both_and_first(self, bits: Array) -> tuple[Array, Array]:
        """The weight of the common cases where both are set, and where member i is."""
        weights = self.panel.weights
        present = self._present
        first = totals(bits, weights)[:, None] if present is None else overlaps(bits, present, weights)
        return overlaps(bits, bits, weights), first

    @cached_property
    def table(self) -> tuple[Array, Array, Array, Array]:
        """a: both right, b: only i right, c: only j right, d: both wrong."""
        both, first = self._both_and_first(right_bits(self.panel))
        only_first = first - both
        cells = (both, only_first, only_first.T, self.common - first - only_first.T)
        a, b, c, d = (self._share(cell) for cell in cells)
        return a, b, c, d

    @cached_property
    def agreement(self) -> tuple[Array, Array]:
        """How often the two give the same label, and how often they would by chance."""
        same = chance = np.zeros(())
        for k in range(self.panel.n_classes):
            bits = pack(self.panel, lambda members, k=k: members.labels() == k)  # type: ignore[misc]
            both, first = self._both_and_first(bits)
            share = self._share(first)
            same, chance = same + both, chance + share * share.T
        return self._share(same), chance

    def _share(self, weight: Array) -> Array:
        share = weight / np.where(self.common > 0, self.common, np.nan)
        if self.panel.weights is not None:  # An empty cell must be exactly 0, despite rounding.
            share[share < 1e-13] = 0
        return share


def _ratio(top: Array, bottom: Array, otherwise: Array | float) -> Array:
    return np.where(bottom == 0, otherwise, top / np.where(bottom == 0, 1, bottom))


def q(counts: PairCounts) -> Array:
    """(ad - bc) / (ad + bc). Where that is 0/0: 1 for equal columns, else 0."""
    a, b, c, d = counts.table
    return _ratio(a * d - b * c, a * d + b * c, b + c == 0)


def correlation(counts: PairCounts) -> Array:
    """(ad - bc) / √((a+b)(c+d)(a+c)(b+d)). Where that is 0/0: 1 for equal columns, else 0."""
    a, b, c, d = counts.table
    return _ratio(a * d - b * c, np.sqrt(((a + b) * (c + d)) * ((a + c) * (b + d))), b + c == 0)


def disagreement(counts: PairCounts) -> Array:
    """b + c."""
    _, b, c, _ = counts.table
    return b + c


def double_fault(counts: PairCounts) -> Array:
    """d."""
    return counts.table[3]


def kappa(counts: PairCounts) -> Array:
    """2(ad - bc) / ((a+b)(b+d) + (a+c)(c+d)), or 1 where that is 0/0."""
    a, b, c, d = counts.table
    return _ratio(2 * (a * d - b * c), (a + b) * (b + d) + (a + c) * (c + d), 1)


def label_kappa(counts: PairCounts) -> Array:
    """(agreement - chance) / (1 - chance), or 1 where that is 0/0."""
    same, chance = counts.agreement
    return _ratio(same - chance, np.where(chance > 1 - 1e-13, 0, 1 - chance), 1)


def ad(counts: PairCounts, alpha: float = 0.5) -> Array:
    """alpha · a + (1 - alpha)(b + c)."""
    require_range("alpha", alpha, 0, 1)
    a, b, c, _ = counts.table
    return alpha * a + (1 - alpha) * (b + c)


def concurrency(counts: PairCounts, directed: bool = False) -> Array:
    """a + b + c - 2d, the mean of both directions of con(i|j) = a + 2b - 2d."""
    a, b, c, d = counts.table
    return a + (2 * b if directed else b + c) - 2 * d
