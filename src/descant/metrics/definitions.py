"""The built-in metrics."""

from dataclasses import replace
from functools import partial

import numpy as np

from descant.aliases import Array, Label
from descant.errors import DescantError, argument, listing
from descant.metrics import classification as classes
from descant.metrics import ranking
from descant.metrics import regression as numbers
from descant.metrics.decisions import Decision
from descant.metrics.metric import Metric
from descant.metrics.rules import best_threshold, cut_points, least_cost
from descant.panel import Panel
from descant.panel.quantiles import pinball_losses

#: A truth with more distinct values than this is not taken for grades. Chosen by judgement.
_MOST_GRADES = 100


def _numeric_truth(panel: Panel) -> Array:
    """The values that the truth takes, if it is of numbers or ratings."""
    if panel.kind.ordered:
        return panel.grade_values
    return np.empty(0) if panel.classes or panel.truth is None else panel.labelled().y


def _run_from_low_to_high(labels: tuple[Label, ...]) -> bool:
    words = [label for label in labels if isinstance(label, str)]
    if not words:
        return bool((np.diff(np.array(labels, float)) > 0).all())
    # Words in alphabetical order were sorted on reading, which ranks only codes such as A, B and C.
    return words != sorted(words) or len({len(word) for word in words}) == 1


def _adapt_f1(metric: Metric, panel: Panel) -> Metric:
    return (
        replace(metric, of_confusion=classes.macro_f1, rule=None) if panel.n_classes > 2 else metric
    )


def _adapt_mcc(metric: Metric, panel: Panel) -> Metric:
    return replace(metric, rule=None) if panel.n_classes > 2 else metric


def _adapt_gini(metric: Metric, panel: Panel) -> Metric:
    if panel.classes:
        return metric
    return replace(
        metric, reads="numbers", formula=ranking.normalised_gini, kernel="gini", needs_search=True
    )


def _adapt_qwk(metric: Metric, panel: Panel) -> Metric:
    if panel.n_classes == 2:
        return replace(
            metric, of_confusion=classes.kappa_of_two, rule=best_threshold, kernel="confusion"
        )
    if not panel.classes:
        if (count := len(np.unique(_numeric_truth(panel)))) > _MOST_GRADES:
            raise DescantError(
                f"qwk needs a truth of at most {_MOST_GRADES} grades, not {count:,} distinct values. "
                "Use rmse or spearman"
            )
        return replace(metric, reads="numbers", power=2)
    if not (panel.kind.ordered or _run_from_low_to_high(panel.classes)):
        raise DescantError(
            f"qwk needs the classes from low to high, but they are {listing(panel.classes)}. "
            f"Write them as rising numbers, or pass {argument('task', 'ratings')}"
        )
    return metric


def _adapt_rmsle(metric: Metric, panel: Panel) -> Metric:
    if ((truth := _numeric_truth(panel)) < 0).any():
        raise DescantError(
            f"rmsle needs a truth of 0 or more, but it goes down to {truth.min():g}. Use rmse"
        )
    return metric


def _adapt_mape(metric: Metric, panel: Panel) -> Metric:
    if not _numeric_truth(panel).all():
        raise DescantError(
            "mape divides by the truth, which is 0 in some cases. Use smape, mase or mae"
        )
    return metric


def _adapt_mase(metric: Metric, panel: Panel) -> Metric:
    if panel.classes:
        raise DescantError(
            f"mase does not apply to {panel.kind}. Use mae, or change {argument('task')}"
        )
    numbers.scales(panel)
    return metric


def at_levels_of(metric: Metric, levels: tuple[float, ...]) -> Metric:
    """A metric of quantiles, for these levels. Its `finish` scales the pinball loss."""
    return replace(metric, per_case=partial(pinball_losses, np.array(levels)), adapt=None)


def _adapt_levels(metric: Metric, panel: Panel) -> Metric:
    return at_levels_of(metric, panel.levels)


def mean_average_precision(top: int) -> Metric:
    """map@K: the mean of 1 / the true class's rank, or of 0 where that rank is beyond `top`."""
    return _share(
        f"map@{top}",
        "probabilities",
        per_case=partial(classes.reciprocal_rank, top),
        rule=lambda *_: Decision(top=top),
        kernel="top",
        top=top,
    )


_metric = partial(Metric, needs_search=False)
_share = partial(_metric, greater_is_better=True, bounds=(0, 1))
_correlation = partial(_share, bounds=(-1, 1))
_area = partial(_share, reads="probabilities", ranks=True)
_squared = partial(_metric, reads="numbers", power=2, finish=np.sqrt)
_absolute = partial(_metric, reads="numbers", power=1, kernel="absolute")

# fmt: off
METRICS = {metric.name: metric for metric in (
    _metric("log_loss", "probabilities", per_case=classes.log_loss, kernel="log"),
    _metric("brier", "probabilities", per_case=classes.brier, bounds=(0, 2), kernel="squared"),
    _area("roc_auc", formula=partial(ranking.against_the_rest, ranking.roc_area), kernel="auc"),
    _area("gini", formula=ranking.gini, bounds=(-1, 1), kernel="auc", adapt=_adapt_gini),
    _area("average_precision", formula=partial(ranking.against_the_rest, ranking.precision_area)),
    _share("accuracy", "decisions", per_case=np.equal, kernel="hits"),
    _share("balanced_accuracy", "decisions", of_confusion=classes.balanced_accuracy, rule=least_cost,
           kernel="confusion"),
    _share("f1", "decisions", of_confusion=classes.f1, rule=best_threshold, kernel="confusion",
           adapt=_adapt_f1),
    _correlation("mcc", "decisions", of_confusion=classes.mcc, rule=best_threshold, kernel="confusion",
                 adapt=_adapt_mcc),
    _correlation("qwk", "decisions", formula=numbers.quadratic_kappa, rule=cut_points,
                 kernel="kappa", adapt=_adapt_qwk),
    _squared("rmse", per_case=numbers.squared_error, kernel="squared"),
    _absolute("mae", per_case=numbers.absolute_error),
    _squared("rmsle", per_case=numbers.squared_log_error, log_scale=True, kernel="log_error",
             adapt=_adapt_rmsle),
    _absolute("mape", per_case=numbers.percentage_error, error_weights=numbers.percentage_weights,
              adapt=_adapt_mape),
    _absolute("smape", per_case=numbers.symmetric_error, error_weights=numbers.symmetric_weights,
              bounds=(0, 2), kernel="symmetric"),
    _absolute("mase", per_case=numbers.scaled_error, error_weights=numbers.scale_weights,
              truth_of=numbers.truth_and_scales, adapt=_adapt_mase),
    _correlation("spearman", "numbers", formula=ranking.spearman, ranks=True, kernel="spearman",
                 needs_search=True),
    _metric("wis", "quantiles", finish=lambda loss: 2 * loss, adapt=_adapt_levels),
    _metric("pinball", "quantiles", adapt=_adapt_levels),
)}
# fmt: on
