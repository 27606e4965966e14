"""The weights of a linear blend, solved from one Gram matrix and shrunk toward a weighted mean."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from descant.aliases import Array
from descant.fusion.dropping import Tolerance, dropping_order
from descant.fusion.gram import error_gram
from descant.fusion.newton import simplex_minimum
from descant.panel import Panel
from descant.panel.map_reduce import joined
from descant.panel.series import series_of
from descant.validation.splits import make_splits

#: Chosen on the regression pools of benchmarks/quality.py.
_PENALTY_PER_MEMBER = 2.5
#: Among series, the penalty is multiplied by this for each case of a series, up to so many cases. On
#: halves of the M3 series that lowered MASE by 0.5%; 1 did half as well, and 10 kept 40% more members.
_PER_CASE_IN_SERIES, _LONG_SERIES = 4, 20
#: However few the groups, a member that removes this share of the squared error stays. By judgement.
_ALWAYS_MEASURABLE = 0.01
#: Steps of iteratively reweighted least squares. Chosen by judgement.
_REWEIGHTINGS = 4


class _Solution(NamedTuple):
    weights: Array
    #: The output, less the centre, where all the members give the centre.
    offset: float
    #: Of the squared error in units of its mean; None if there is no error.
    hessian: Array | None


@dataclass(frozen=True)
class _Sums:
    """Products of the rows [members' errors; truth - centre; 1], summed over the cases."""

    gram: Array

    def select(self, members: Array) -> "_Sums":
        rows = np.r_[members, -2, -1]
        return _Sums(self.gram[np.ix_(rows, rows)])

    def squared_error(self, solution: _Solution) -> float:
        residual = np.r_[solution.weights, solution.weights.sum() - 1, solution.offset]
        return float(residual @ self.gram @ residual)

    def solve(self, penalty: float, convex: bool = False) -> _Solution:
        errors, count = self.gram[:-2, :-2], self.gram[-1, -1]
        size = len(errors)
        shrunk = errors + penalty / 5 * np.diag(errors).min() / count * np.eye(size)
        anchor = simplex_minimum(shrunk)
        noise = anchor @ errors @ anchor / count
        if noise <= 1e-20 * self.gram[-2, -2] / count:
            return _Solution(anchor, 0.0, None)
        if convex:  # A steep price on any change in the weights' sum holds it at 1.
            return _Solution(anchor, 0.0, shrunk / noise + 1e3 * count)
        # The inputs, in terms of the rows: each member less the centre, then the constant.
        inputs = np.zeros((size + 1, size + 2))
        inputs[:size, :size], inputs[:size, size], inputs[size, -1] = np.eye(size), 1, 1
        system = inputs @ self.gram @ inputs.T
        system += np.diag(
            np.r_[np.full(size, penalty * noise), penalty / 10] + 1e-13 * np.diag(system)
        )
        change = -np.linalg.solve(system, inputs @ self.gram[:, :size] @ anchor)
        return _Solution(anchor + change[:size], change[size], system / noise)


@dataclass(frozen=True)
class LeastSquares:
    """How to fit. Where a panel has `scales`, each error is divided by its case's scale."""

    tolerance: Tolerance
    max_members: int | None
    penalty: float | None
    #: Whether the weights are 0 or more and sum to 1, with no intercept.
    convex: bool
    #: If above 0, errors beyond this multiple of their mean count by their size and not its square.
    absolute_beyond: float

    def fit(self, panel: Panel) -> tuple[tuple[str, ...], Array, float]:
        """The kept members, their weights and the intercept."""
        weighted = panel if panel.scales is None else _weighted(panel, 1.0)
        centre = weighted.prior()[0]
        penalty = self._default_penalty(weighted, centre) if self.penalty is None else self.penalty
        for step in range(_REWEIGHTINGS if self.absolute_beyond else 0):
            solution = _Sums(error_gram(weighted, centre)).solve(penalty, self.convex)
            misses = np.abs(_residuals(panel, solution, centre))
            misses /= 1 if panel.scales is None else panel.scales
            floor = self.absolute_beyond * np.average(misses, weights=panel.weights) + 1e-150
            weighted = _weighted(panel, 1 / np.maximum(misses, floor))
            # The penalty is in units of the weighted squared error, which these weights shrink.
            penalty *= 1 if step else 3
        kept, (weights, offset, _) = self._worth_keeping(weighted, centre, penalty)
        intercept = 0 if self.convex else offset + centre * (1 - weights.sum())
        return panel.select(kept).members, weights, intercept

    def _default_penalty(self, panel: Panel, centre: float) -> float:
        """Cross-validate the penalty if cases are in groups or periods, which are not independent."""
        penalties = _PENALTY_PER_MEMBER * max(panel.n_members, 8) * 10.0 ** np.arange(6)
        units = panel.groups if panel.times is None else panel.times
        if self.convex and (series := series_of(panel)) is not None:
            return (
                penalties[0] * _PER_CASE_IN_SERIES * min(np.bincount(series).mean(), _LONG_SERIES)
            )
        if self.convex or units is None or len(np.unique(units)) < 10:
            return penalties[0]
        losses = np.zeros(len(penalties))
        for train, held in make_splits(panel).pairs:
            known, unseen = (_Sums(error_gram(panel.take(rows), centre)) for rows in (train, held))
            losses += [unseen.squared_error(known.solve(penalty)) for penalty in penalties]
        return penalties[losses.argmin()]

    def _worth_keeping(
        self, panel: Panel, centre: float, penalty: float
    ) -> tuple[Array, _Solution]:
        sums, kept = _Sums(error_gram(panel, centre)), np.arange(panel.n_members)
        solution, count = sums.solve(penalty, self.convex), sums.gram[-1, -1]
        tolerance = self.tolerance.of(count)
        if (series := series_of(panel)) is not None:
            # One chance fit can help all the cases of a group, so a group counts as one case.
            tolerance = max(tolerance, min(count / (series.max() + 1), _ALWAYS_MEASURABLE * count))
        order = self._dropping_order(solution, tolerance)
        while order:
            # The members that are left must fill each other's gaps, so each step is then checked.
            step = -(-len(order) // 4) if panel.has_gaps else len(order)
            fewer, order = np.setdiff1d(kept, order[:step]), order[step:]
            trial = sums.select(np.searchsorted(kept, fewer))
            if panel.has_gaps:
                trial = _Sums(error_gram(panel.select(fewer), centre))
            share = max(len(fewer), 8) / max(panel.n_members, 8) if self.penalty is None else 1
            solved = trial.solve(penalty * share, self.convex)
            allowed = sums.squared_error(solution) * (1 + max(tolerance, 2) * step / count)
            optional = len(kept) <= (self.max_members or len(kept))
            if panel.has_gaps and optional and trial.squared_error(solved) > allowed:
                break
            sums, kept, solution = trial, fewer, solved
        return kept, solution

    def _dropping_order(self, solution: _Solution, tolerance: float) -> list[int]:
        weights, _, hessian = solution
        used = np.abs(weights) > 1e-9
        used[np.abs(weights).argmax()] = True
        order, places = np.flatnonzero(~used).tolist(), np.flatnonzero(used)
        excess = max(len(places) - (self.max_members or len(places)), 0)
        if hessian is None:
            return order + places[np.argsort(weights[places])[:excess]].tolist()
        rows = np.r_[places, len(weights) : len(hessian)]
        dropped = dropping_order(hessian[np.ix_(rows, rows)], weights[places], tolerance, excess)
        return order + places[dropped].tolist()


def _weighted(panel: Panel, factors: Array | float) -> Panel:
    """The panel with its case weights times the factors and over its squared scales, in the same sum."""
    weights = panel.case_weights * factors
    if panel.scales is not None:
        weights *= np.square(panel.scales.min() / panel.scales)
    return replace(panel, weights=weights * (panel.case_weights.sum() / weights.sum()))


@joined
def _residuals(panel: Panel, solution: _Solution, centre: float) -> Array:
    inputs = (block.filled(np.array([centre])) for _, block in panel.blocks())
    fitted = np.concatenate([solution.weights @ values for values in inputs])
    return fitted + solution.offset + centre * (1 - solution.weights.sum()) - panel.y
