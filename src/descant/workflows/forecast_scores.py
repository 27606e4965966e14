"""How a combination of quantiles did, beside its members and their median."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from descant.aliases import Array
from descant.fusion.quantiles import by_fixed_rule
from descant.metrics import Metric, coverage
from descant.metrics.uncertainty import gain_over
from descant.panel import Panel
from descant.validation.intervals import Interval


@dataclass(frozen=True)
class MemberSkill:
    #: The share of the cases that it forecast.
    answered: float
    #: Its loss over that of the members' median, on those cases. Below 1 is better.
    relative_loss: float
    #: By the share that each central interval should cover, the share that it did.
    coverage: dict[float, float]


@dataclass(frozen=True, eq=False)
class ForecastScores:
    """Forecasts that were made without their truths, and the cases that they are scored on."""

    panel: Panel
    output: Array
    metric: Metric

    @cached_property
    def median(self) -> Array:
        """The members' median. On a case that none forecast, it is the output."""
        median = by_fixed_rule("median", self.panel.values, self.panel.levels)
        return np.where(np.isnan(median), self.output, median)

    def score_of(self, output: Array) -> float:
        return self.metric.score(self.panel.y, output, self.panel.weights)

    def coverage_of(self, output: Array) -> dict[float, float]:
        return coverage(self.panel.y, output, self.panel.levels, self.panel.weights)

    @cached_property
    def gain_over_median(self) -> Interval:
        return gain_over(self.metric, self.panel, self.output, self.median)

    @cached_property
    def members(self) -> dict[str, MemberSkill]:
        """Those that forecast any of the cases, the most skilful first."""
        panel, found = self.panel, {}
        usual = self.metric.terms(panel.y, self.median)
        for name, own, present in zip(panel.members, panel.values, panel.present, strict=True):
            if (weights := panel.case_weights * present).any():
                loss, base = (
                    np.nan_to_num(self.metric.terms(panel.y, own)) @ weights,
                    usual @ weights,
                )
                share = float(weights.sum() / panel.case_weights.sum())
                found[name] = MemberSkill(
                    share, float(loss / base) if base else 1.0, self.coverage_of(own)
                )
        return dict(sorted(found.items(), key=lambda item: item[1].relative_loss))
