"""The obvious predictions, against which a fitted blend is checked: a constant, and one member."""

from typing import ClassVar

import numpy as np

from descant.aliases import Array
from descant.fusion.averaging import Average, equally_weighted
from descant.fusion.fitted import Fusion, unanswered
from descant.metrics import Metric
from descant.panel import Panel


class Constant(Fusion):
    """The prior for every case. Its one member has no weight, and only says which cases there are."""

    form: ClassVar[str] = "constant"
    calibrated: ClassVar[bool] = True
    reads_triples: ClassVar[bool] = True

    def _combine(self, block: Panel) -> Array:
        return np.full((block.n_cases, *block.output_shape.tail), self.prior)

    def likeliest(self, panel: Panel) -> Array:
        return np.full(panel.n_cases, panel.output_shape.likeliest(self.prior), np.int16)


class Single(Fusion):
    """The member with the most weight. Where it is absent, the mean or vote of the others."""

    form: ClassVar[str] = "single"
    reads_triples: ClassVar[bool] = True

    def _combine(self, block: Panel) -> Array:
        def mean_of(panel: Panel) -> Array:
            ones = np.ones(panel.n_members)
            return Average(members=panel.members, weights=ones, prior=self.prior)._combine(panel)

        own = block.select([int(self.weights.argmax())])
        output = mean_of(own)
        if own.has_gaps:
            gaps = unanswered(own)
            output[gaps] = mean_of(block.take(gaps))
        return output

    def likeliest(self, panel: Panel) -> Array:
        own = panel.select([self.members[self.weights.argmax()]])
        return own.labels()[0] if own.kind.votes and not own.has_gaps else super().likeliest(panel)


def constant(panel: Panel, metric: Metric, member: int) -> Constant:
    """The class shares or, of the truth's mean and deciles, the one that suits the metric best."""
    prior = panel.prior()
    if not (panel.classes or panel.levels) and (metric.power != 2 or metric.log_scale):
        tried = [*prior, *np.quantile(panel.y, np.arange(1, 10) / 10)]
        prior = np.array(
            [min(tried, key=lambda c: metric.loss_on(panel, np.full(panel.n_cases, c)))]
        )
    return Constant(members=(panel.members[member],), weights=np.zeros(1), prior=prior)


def single(panel: Panel, member: int, has_gaps: bool) -> Single:
    """One member. If it `has_gaps`, the others are kept to fill them."""
    if not has_gaps:
        return equally_weighted(Single, panel.select([member]))
    return equally_weighted(Single, panel, weights=np.eye(1, panel.n_members, member)[0])
