"""What explains a blend: why members were dropped, what size buys, and how well it is calibrated."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from descant.aliases import Array
from descant.diversity import error_correlation, near_duplicates
from descant.fusion.fitted import Fusion
from descant.panel import Panel
from descant.parallel.threads import one_blas_thread
from descant.validation.splits import Splits
from descant.workflows.expected_score import OVER_BUDGET
from descant.workflows.forecast_scores import ForecastScores
from descant.workflows.held_out import HeldOut, metric_room
from descant.workflows.recipe import Recipe, too_sparse

# These three limit the work done for a figure, and were chosen by judgement.
_SAMPLE_CASES = 20_000
_FRONTIER_POINTS = 6
_MOST_IN_HEATMAP = 500
#: A weak member is worse than every kept one, and this much further from a perfect score than the
#: best. Chosen by judgement.
_WEAK = 0.2


@dataclass(frozen=True)
class Calibration:
    """Bins of held-out cases: the mean prediction in each, what was observed, and its error."""

    predicted: Array
    observed: Array
    standard_error: Array


@dataclass(frozen=True)
class Diagnosis:
    """Everything that the report's figures show."""

    #: The cross-validated score when each fold's blend is cut down to at most so many members.
    #: Empty if a baseline was kept, or the panel is sparse and large.
    size_curve: dict[int, float]
    #: The cross-validated score within each of several budgets. Empty if no costs were given.
    cost_frontier: dict[float, float]
    calibration: Calibration
    #: The kept members and, as far as they fit, the best of the rest.
    compared: tuple[str, ...]
    error_correlation: Array


@dataclass(frozen=True)
class Training:
    """How a blend came about. It names dropped members, so it is never saved."""

    panel: Panel
    recipe: Recipe
    splits: Splits
    held_out: HeldOut
    kept: tuple[str, ...]
    #: Each member's own score on all the cases.
    member_scores: dict[str, float]
    best_member: str
    #: Members that were dropped for a reason known before the fit.
    set_aside: dict[str, str]
    #: The baseline that was kept in place of the fitted blend, if any.
    replaced_by: str | None = None

    @cached_property
    def drop_reasons(self) -> dict[str, str]:
        """Why each dropped member was dropped, the strongest first."""
        recipe, budget, best = self.recipe, self.recipe.budget, self.member_scores[self.best_member]
        weak = recipe.metric.sign * best + _WEAK * metric_room(recipe.metric, best)
        weak = max(weak, *(self._loss(name) for name in self.kept))
        if len(self.kept) == self.panel.n_members:
            return {}
        copies = {} if self.panel.is_sparse else near_duplicates(self.panel, list(self.kept))
        otherwise = "adds nothing measurable" if recipe.small else "adds nothing"
        if self.replaced_by:
            otherwise = "a baseline replaced the fitted blend"
        elif recipe.prune:
            otherwise = f"not chosen by {recipe.prune.name}"
        elif len(self.kept) == recipe.max_members:
            otherwise = "over the limit on members"

        def reason(name: str) -> str:
            if name in self.set_aside:
                return self.set_aside[name]
            if name in copies:
                return f"near-duplicate of {copies[name]}"
            if self._loss(name) > weak:
                return "too weak"
            if budget and not budget.fits(budget.total((*self.kept, name))):
                return "no room in the budget"
            return otherwise

        dropped = set(self.panel.members) - set(self.kept)
        ranked = sorted(self.panel.members, key=self._loss)
        return {name: reason(name) for name in ranked if name in dropped}

    @cached_property
    def forecast_scores(self) -> ForecastScores:
        """Of quantiles: the held-out forecasts' coverage, and their gain over the members' median."""
        return ForecastScores(self.held_out.panel, self.held_out.scorable, self.recipe.metric)

    @cached_property
    def diagnosis(self) -> Diagnosis:
        """This refits the blend many times, so it is computed only when it is first asked for."""
        ranked = sorted(self.member_scores, key=lambda n: (n not in self.kept, self._loss(n)))
        # Few pairs of a large sparse panel's members have a case in common.
        most = 1 if too_sparse(self.panel) else _MOST_IN_HEATMAP
        shown = self.panel.select(ranked[:most]).sample(_SAMPLE_CASES)
        with one_blas_thread():
            curves = self._size_curve(), self._cost_frontier()
        calibration = _calibration(self.held_out.panel, self.held_out.output)
        return Diagnosis(*curves, calibration, shown.members, error_correlation(shown))

    def _loss(self, member: str) -> float:
        sign = self.recipe.metric.sign
        return sign * self.member_scores.get(member, sign * np.inf)

    def _training_samples(self) -> Iterable[Panel]:
        return (self.panel.take(train).sample(_SAMPLE_CASES) for train, _ in self.splits.pairs)

    def _score(self, fusions: Iterable[Fusion]) -> float:
        """The cross-validated score of one fitted combiner for each fold."""
        folds = zip(fusions, self._training_samples(), self.splits.pairs, strict=True)
        parts = [
            self.recipe.predict(f, train, self.panel.take(held)) for f, train, (_, held) in folds
        ]
        return self.held_out.score(self.recipe.metric, np.concatenate(parts))

    def _size_curve(self) -> dict[int, float]:
        if self.replaced_by or too_sparse(self.panel):
            return {}
        fusions = list(self.held_out.fusions)
        largest = max(len(self.kept), *(len(fusion.members) for fusion in fusions))
        curve = {largest: self.held_out.score(self.recipe.metric, self.held_out.scorable)}
        for size in (size for size in (500, 100, 50, 20, 12, 8, 6, 4, 3, 2, 1) if size < largest):
            folds = zip(self._training_samples(), fusions, strict=True)
            fusions = [self.recipe.cut(train, fusion, size) for train, fusion in folds]
            curve[size] = self._score(fusions)
        return dict(sorted(curve.items()))

    def _cost_frontier(self) -> dict[float, float]:
        """The budgets go up to what the blend costs when there is no limit."""
        if (budget := self.recipe.budget) is None:
            return {}
        aside = self.set_aside
        names = [
            n for n in self.panel.members if n in self.member_scores or aside[n] == OVER_BUDGET
        ]
        unlimited, prices = replace(self.recipe, budget=None), budget.prices(tuple(names))
        sample = self.panel.select(names).sample(_SAMPLE_CASES)
        most = budget.total(unlimited.fuse_members(sample).members)
        least, frontier = prices[prices > 0].min(initial=most), {}
        for limit in set(np.geomspace(least, most, _FRONTIER_POINTS).tolist() if most else [0.0]):
            fit = replace(self.recipe, budget=replace(budget, limit=limit)).fuse_members
            frontier[limit] = self._score(fit(t.select(names)) for t in self._training_samples())
        if np.isfinite(budget.limit):
            frontier[budget.limit] = self.held_out.score(self.recipe.metric, self.held_out.scorable)
        return dict(sorted(frontier.items()))


def _calibration(panel: Panel, predicted: Array) -> Calibration:
    """With a probability for each class, this is of the likeliest class."""
    observed = panel.y.astype(float)
    if panel.output_shape.tail:
        predicted, observed = predicted.max(axis=1), (predicted.argmax(axis=1) == panel.y) * 1.0
    count = int(np.clip(len(observed) // 30, 2, 10))
    edges = np.quantile(predicted, np.arange(1, count) / count)
    if panel.classes:  # Bins of equal width show the rare very confident or very unsure cases.
        edges = np.arange(1, count) / count if np.ptp(predicted) > 0.6 else edges
    bins = np.unique(np.searchsorted(edges, predicted), return_inverse=True)[1]
    weights = panel.case_weights
    mass = np.bincount(bins, weights)
    mean, seen = (np.bincount(bins, values * weights) / mass for values in (predicted, observed))
    misses = np.bincount(bins, np.square((observed - predicted) * weights))
    return Calibration(mean, seen, np.sqrt(misses) / mass)
