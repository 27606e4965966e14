"""The whole procedure from a panel to a decision rule, as one thing that can be cross-validated."""

from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from descant.aliases import Array
from descant.catalog import Configured, Spec, configure
from descant.errors import DescantError, require_count
from descant.fusion.averaging import Average, average
from descant.fusion.fitted import Fusion
from descant.fusion.metric_search import fit_for_metric
from descant.metrics import Decision, Metric, MetricLike, fit_decision, resolve
from descant.panel import Panel

# The pruners are imported where they are used, as a blend without the truth needs none.
if TYPE_CHECKING:
    from descant.pruning.budget import Budget

#: "all" keeps every member that helps at all.
MaxMembers = int | str | None
#: A sparse panel with a larger grid than this is never filled in. Chosen by judgement.
_MOST_FILLED = 1 << 24


def too_sparse(panel: Panel) -> bool:
    """Whether only methods that follow the answers, and not the grid, are quick enough for it."""
    return panel.is_sparse and panel.n_members * panel.n_cases > _MOST_FILLED


def member_limit(max_members: MaxMembers) -> int | None:
    if isinstance(max_members, str) and max_members.isdecimal():  # As the command line gives it.
        max_members = int(max_members)
    return None if max_members in (None, "all") else require_count("max_members", max_members)


@dataclass(frozen=True)
class Recipe:
    """Prune, fuse, cut to size, then fit the decision rule."""

    metric: Metric
    prune: Configured | None = None
    #: None keeps the pruner's own weights.
    fuse: Configured | None = None
    max_members: int | None = None
    budget: "Budget | None" = None
    #: Whether the method was left to Descant, which may then replace it by a simpler one.
    automatic: bool = False
    #: Whether members that add nothing measurable are dropped.
    small: bool = False
    #: Whether the metric was named. If not, the automatic method lets series count alike.
    metric_given: bool = True

    @staticmethod
    def of(
        panel: Panel,
        metric: MetricLike = None,
        prune: Spec | None = None,
        fuse: Spec | None = None,
        max_members: MaxMembers = None,
        budget: "Budget | None" = None,
    ) -> "Recipe":
        most = member_limit(max_members)
        if automatic := prune is None and fuse is None:
            fuse = (
                "consensus"
                if too_sparse(panel) and not panel.kind.votes
                else panel.kind.default_combiner
            )
        if hasattr(fuse, "fit"):
            from descant.fusion.stacker import stack  # It imports scikit-learn.

            fuse = Configured(type(fuse).__name__, partial(stack, estimator=fuse))
        return Recipe(
            resolve(metric, panel),
            None if prune is None else configure(prune, "pruner"),
            None if fuse is None else configure(fuse, "combiner"),
            most,
            budget,
            automatic,
            small=automatic and max_members != "all",
            metric_given=metric is not None or not automatic,
        )

    def __str__(self) -> str:
        return ", then ".join(str(step) for step in (self.prune, self.fuse) if step)

    def fuse_members(self, panel: Panel) -> Fusion:
        if panel.has_gaps and (answers := panel.answers()).any():
            panel = panel.select(np.flatnonzero(answers))
        if self.budget is None:
            return self._fit(panel)
        from descant.pruning.budget import within_budget
        from descant.workflows.cheapest import cheapest_equal

        if self.small and np.isinf(self.budget.limit):
            return cheapest_equal(panel, self.budget, self._fit, self.metric)

        def loss(fusion: Fusion) -> float:
            return self.metric.loss_on(panel, self.predict(fusion, panel, panel))

        return within_budget(panel, self.budget, self._fit, loss)

    def _fit(self, panel: Panel) -> Fusion:
        if self.prune is None:
            return self.cut(panel, self._refit(None, panel), self.max_members)
        from descant.pruning import Selection

        selection = self.prune(panel, metric=self.metric, max_members=self.max_members)
        if not isinstance(selection, Selection):
            raise DescantError(f"the pruner {self.prune} must return a descant.pruning.Selection")
        panel = panel.select(selection.members)
        vote = selection.by_vote and self.metric.reads == "decisions"
        as_selected = average(panel, np.array(selection.weights), vote)
        return self.cut(panel, self._refit(as_selected, panel), self.max_members)

    def cut(self, panel: Panel, fusion: Fusion, max_members: int | None) -> Fusion:
        """Drop members from a fitted combiner, by backward elimination, to `max_members`."""
        if max_members is None:
            return fusion
        from descant.pruning.elimination import shrunk

        refit = partial(replace(self, max_members=max_members)._refit, fusion)
        return shrunk(panel, fusion, refit, self.metric, max_members)

    def _refit(self, before: Fusion | None, panel: Panel) -> Fusion:
        if self.fuse is None:
            assert isinstance(before, Average)
            weight = dict(zip(before.members, before.weights, strict=True))
            return average(panel, np.array([weight[name] for name in panel.members]), before.vote)
        metric = self.metric if self.metric_given else None
        fit = partial(self.fuse, panel, max_members=self.max_members, small=self.small)
        if self.automatic and self.metric.needs_search:
            return fit_for_metric(panel, self.metric, lambda m: fit(metric=m), self.max_members)
        fusion = fit(metric=metric)
        if not isinstance(fusion, Fusion):
            raise DescantError(f"the combiner {self.fuse} must return a descant.fusion.Fusion")
        return fusion

    def allows(self, fusion: Fusion) -> bool:
        """Whether a combiner keeps within the limits on members and cost."""
        affordable = self.budget is None or self.budget.fits(self.budget.total(fusion.members))
        return bool(affordable) and len(fusion.members) <= (self.max_members or np.inf)

    def decide(self, panel: Panel, fusion: Fusion) -> Decision:
        if not self.metric.needs_threshold:
            return Decision()
        truth, output = self.metric.truth_of(panel), fusion.apply(panel)
        return fit_decision(self.metric, truth, output, panel.weights, fusion.calibrated)

    def predict(self, fusion: Fusion, train: Panel, new: Panel) -> Array:
        """What the metric reads on new cases, with the decision rule fitted on `train`."""
        decision = self.decide(train, fusion)
        if self.metric.reads == "decisions" and decision == Decision():
            return fusion.likeliest(new)
        return self.metric.scorable(fusion.apply(new), decision)
