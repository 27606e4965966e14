"""The whole procedure from a panel to a decision rule, as one thing that can be cross-validated."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from descant.catalog import Configured, Spec, configure
from descant.errors import DescantError, require_range
from descant.fusion import Fusion
from descant.fusion.averaging import average
from descant.metrics import Decision, Metric, MetricLike, fit_decision, resolve
from descant.panel import Array, Panel
from descant.pruning import Selection
from descant.pruning.elimination import shrunk

_DEFAULT_COMBINERS = {"probabilities": "log_linear", "labels": "weighted_vote", "numbers": "ridge"}


@dataclass(frozen=True)
class Recipe:
    """Prune, fuse, cut to size, then fit the decision rule."""

    metric: Metric
    prune: Configured | None = None
    #: None keeps the pruner's own weights.
    fuse: Configured | None = None
    max_members: int | None = None

    @staticmethod
    def of(
        panel: Panel, metric: MetricLike, prune: Spec | None, fuse: Spec | None, max_members: int | None
    ) -> "Recipe":
        require_range("max_members", max_members, 1)
        if prune is None and fuse is None:
            fuse = _DEFAULT_COMBINERS[panel.kind]
        return Recipe(
            resolve(metric, panel),
            None if prune is None else configure(prune, "pruner"),
            None if fuse is None else configure(fuse, "combiner"),
            max_members,
        )

    def __str__(self) -> str:
        return ", then ".join(str(step) for step in (self.prune, self.fuse) if step)

    def fuse_members(self, panel: Panel) -> Fusion:
        if panel.has_gaps and (answers := panel.answers()).any():
            panel = panel.select(np.flatnonzero(answers))
        context = {"metric": self.metric, "max_members": self.max_members}
        if self.prune is not None:
            selection = self.prune(panel, **context)
            if not isinstance(selection, Selection):
                raise DescantError(f"the pruner {self.prune} must return a descant.pruning.Selection")
            panel = panel.select(selection.members)
        refit = partial(self.fuse, **context) if self.fuse else partial(self._as_selected, selection)
        fusion = refit(panel)
        if not isinstance(fusion, Fusion):
            raise DescantError(f"the combiner {self.fuse} must return a descant.fusion.Fusion")
        return shrunk(panel, fusion, refit, self.metric, self.max_members or panel.n_members)

    def _as_selected(self, selection: Selection, panel: Panel) -> Fusion:
        weight = dict(zip(selection.members, selection.weights, strict=True))
        vote = selection.by_vote and self.metric.reads == "decisions"
        return average(panel, np.array([weight[name] for name in panel.members]), vote)

    def decide(self, panel: Panel, fusion: Fusion) -> Decision:
        if not self.metric.needs_threshold:
            return Decision()
        return fit_decision(self.metric, panel.y, fusion.apply(panel), panel.weights, fusion.calibrated)

    def scorable(self, output: Array, decision: Decision) -> Array:
        """What the metric reads of an output."""
        return decision(output) if self.metric.reads == "decisions" else output
