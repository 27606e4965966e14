"""What a metric is, and what the rest of Descant can ask of one."""

from collections.abc import Callable
from dataclasses import dataclass
from operator import attrgetter
from typing import Literal

import numpy as np

from descant.aliases import Array
from descant.metrics.decisions import Decision
from descant.panel import Panel

Reads = Literal["probabilities", "decisions", "numbers", "quantiles"]
#: (truth, predictions, case weights) -> score
Formula = Callable[[Array, Array, Array | None], float]
#: (metric, truth, output, case weights, whether the output is calibrated) -> decision rule
Rule = Callable[["Metric", Array, Array, Array | None, bool], Decision]
Kernel = Literal[
    "squared", "absolute", "symmetric", "log_error", "spearman", "gini", "kappa",
    "log", "auc", "hits", "top", "confusion",
]  # fmt: skip


@dataclass(frozen=True, eq=False)
class Metric:
    """A way to score predictions against the truth, and what it takes to fit for that score.

    Classes are indices. Probabilities are (cases,) for the second of two classes, and otherwise
    (cases, classes). Give one of `per_case`, `of_confusion` and `formula`.

    >>> worst = Metric("max_error", "numbers", formula=lambda y, p, weights: abs(y - p).max())
    >>> worst.score(np.array([1.0, 2.0]), np.array([2.0, 5.0]))
    3.0
    """

    name: str
    reads: Reads
    greater_is_better: bool = False
    #: (truth, predictions) -> a term for each case. The score is `finish` of their weighted mean.
    per_case: Callable[[Array, Array], Array] | None = None
    finish: Callable[[Array], Array] = np.asarray
    formula: Formula | None = None
    #: Whether only the order of the outputs counts, so that two fits' outputs cannot be mixed.
    ranks: bool = False
    bounds: tuple[float, float] = (0, np.inf)
    costs: Array | None = None
    #: The scores of confusion matrices (..., true class, answer).
    of_confusion: Callable[[Array], Array] | None = None
    #: How to fit the decision rule. Without one, the likeliest class is answered.
    rule: Rule | None = None
    #: A cheaper stand-in for that rule, where many members or subsets are compared.
    rough_rule: Rule | None = None
    #: The compiled loop with which pruners score all their candidates, if one fits this metric.
    kernel: Kernel | None = None
    #: For numbers: weights serve it by minimising the errors raised to this power, if that is known.
    power: Literal[1, 2] | None = None
    #: Whether those errors are between the logarithms of 1 + each number.
    log_scale: bool = False
    #: panel -> by how much each case's error is multiplied in the fit.
    error_weights: Callable[[Panel], Array] | None = None
    #: Whether weights must be searched for. If not, `power` or calibrated probabilities serve it.
    needs_search: bool = True
    #: How many of the likeliest classes it looks at.
    top: int | None = None
    #: panel -> what predictions are compared with. The first axis is that of the cases.
    truth_of: Callable[[Panel], Array] = attrgetter("y")
    #: (metric, panel) -> the form that it takes on that panel. It may refuse the panel.
    adapt: "Callable[[Metric, Panel], Metric] | None" = None

    @property
    def sign(self) -> int:
        """Times a score, this gives a loss."""
        return -1 if self.greater_is_better else 1

    @property
    def needs_threshold(self) -> bool:
        """Whether a decision rule is fitted."""
        return self.rule is not None

    @property
    def is_sum(self) -> bool:
        """Whether a loss follows from a sum over the cases, with nothing fitted on the way."""
        return self.per_case is not None and (self.rule is None or self.reads == "probabilities")

    def as_sums(self, losses: Array, mass: float) -> Array:
        """Losses on some cases, in the form in which those on other cases can be added."""
        return mass * (np.square(losses) if self.finish is np.sqrt else losses)

    def of_sums(self, sums: Array, mass: float) -> Array:
        return self.finish(sums / mass)

    def score(self, truth: Array, predictions: Array, weights: Array | None = None) -> float:
        """The score of outputs, or of decisions; NaN where the truth leaves it undefined."""
        if self.reads == "decisions" and predictions.dtype.kind == "f":
            predictions = Decision()(predictions)
        if self.per_case is not None:
            terms = self.per_case(truth, predictions)
            mean = terms.mean(dtype=float) if weights is None else terms @ weights / weights.sum()
            return float(self.finish(mean))
        if self.of_confusion is not None:
            return float(self.of_confusion(confusion_matrix(truth, predictions, weights)))
        assert self.formula is not None
        return float(self.formula(truth, predictions, weights))

    def loss(self, truth: Array, predictions: Array, weights: Array | None = None) -> float:
        """The score, turned so that lower is better; infinite where it is undefined."""
        value = self.sign * self.score(truth, predictions, weights)
        return np.inf if np.isnan(value) else value

    def loss_on(self, panel: Panel, predictions: Array) -> float:
        return self.loss(self.truth_of(panel), predictions, panel.weights)

    def case_losses(self, panel: Panel, predictions: Array) -> Array | None:
        """Each case's term, unweighted and turned so that lower is better; None if it has none."""
        return (
            None
            if self.per_case is None
            else self.sign * self.terms(self.truth_of(panel), predictions)
        )

    def terms(self, truth: Array, predictions: Array) -> Array:
        """`per_case` as floats, of outputs or of decisions."""
        assert self.per_case is not None
        if self.reads == "decisions" and predictions.dtype.kind == "f":
            predictions = Decision()(predictions)
        return self.per_case(truth, predictions).astype(float, copy=False)

    def fit_weights(self, panel: Panel) -> Array | None:
        """The case weights under which errors serve this metric. Their sum is that of the panel's."""
        if self.error_weights is None:
            return panel.weights
        weights = panel.case_weights * self.error_weights(panel) + 1e-300
        return weights * (panel.case_weights.sum() / weights.sum())

    def scorable(self, output: Array, decision: Decision) -> Array:
        """What this metric reads of an output."""
        return decision(output) if self.reads == "decisions" or decision.grades else output

    def best_predictions(self, panel: Panel, output: Array) -> Array:
        """What this metric reads of an output, under the decision rule that suits it best."""
        if self.rule is None or self.reads == "probabilities":
            return output
        rule = self.rough_rule or self.rule
        return self.scorable(output, rule(self, self.truth_of(panel), output, panel.weights, False))

    def best_loss(self, panel: Panel, output: Array) -> float:
        return self.loss_on(panel, self.best_predictions(panel, output))


def confusion_matrix(truth: Array, decisions: Array, weights: Array | None) -> Array:
    """The weight of the cases of each true class (rows) that got each answer (columns)."""
    size = max(2, int(truth.max()) + 1, int(decisions.max()) + 1)
    return np.bincount(truth.astype(int) * size + decisions, weights, size**2).reshape(size, size)
