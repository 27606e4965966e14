"""From what the user asks for (a name, a cost matrix or a function) to a Metric."""

import re
import warnings
from collections.abc import Callable
from dataclasses import replace
from difflib import get_close_matches

import numpy as np
from numpy.typing import ArrayLike

from descant.aliases import Array
from descant.catalog import plugins
from descant.docstrings import with_shared_parameters
from descant.errors import DescantError, argument, listing
from descant.metrics.decisions import Decision
from descant.metrics.definitions import METRICS, mean_average_precision
from descant.metrics.functions import Custom
from descant.metrics.metric import Metric
from descant.metrics.rules import least_cost
from descant.panel import Panel

_SPELLINGS = {"logloss": "log_loss", "auc": "roc_auc"}
#: scikit-learn's scorers for which the best weights are those for a built-in metric.
_FITTED_AS = {
    "neg_log_loss": "log_loss",
    "neg_brier_score": "brier",
    "roc_auc_ovr": "roc_auc",
    "matthews_corrcoef": "mcc",
    "r2": "rmse",
    "neg_mean_squared_error": "rmse",
    "neg_root_mean_squared_error": "rmse",
    "neg_mean_absolute_error": "mae",
    "neg_mean_absolute_percentage_error": "mape",
    "neg_mean_squared_log_error": "rmsle",
    "neg_root_mean_squared_log_error": "rmsle",
}
_GROUP = "descant.metrics"

MetricLike = str | Metric | Custom | Callable[..., float] | ArrayLike | None


def cost(matrix: ArrayLike) -> Metric:
    """The mean cost of the answers.

    Parameters
    ----------
    matrix : array-like
        ``matrix[true class][answer]`` is the cost of a case.

    Returns
    -------
    Metric
        A value for any `metric` argument.

    Examples
    --------
    >>> cost([[0, 1], [5, 0]]).score(np.array([0, 1]), np.array([1, 0]))
    3.0
    """
    try:
        costs = np.array(matrix, dtype=float)
    except (TypeError, ValueError):
        costs = np.empty(0)
    if costs.shape != costs.shape[:1] * 2 or not costs.shape or not np.isfinite(costs).all():
        raise DescantError(
            "a cost matrix is square and finite, with a row per true class: [[0, 1], [5, 0]], "
            "or cost:0,1/5,0 on the command line"
        )
    return Metric(
        "cost",
        "decisions",
        per_case=lambda truth, decisions: costs[truth, decisions],
        of_confusion=lambda counts: np.tensordot(counts, costs) / counts.sum(axis=(-2, -1)),
        bounds=(costs.min(), costs.max()),
        costs=costs,
        rule=least_cost,
        needs_search=False,
    )


@with_shared_parameters()
def resolve(metric: MetricLike, panel: Panel) -> Metric:
    """The metric to use on a panel, checked against the panel's kind and classes.

    Parameters
    ----------
    {metric}
    {panel}

    Returns
    -------
    Metric
        It scores class indices and outputs, as the panel holds them.

    Examples
    --------
    >>> resolve(None, Panel.from_arrays([[0.2, 0.7]], [0, 1])).name
    'log_loss'
    """
    if metric is None or isinstance(metric, str):
        words = panel.kind.ordered and _has_text_classes(panel)
        metric = metric_named(metric or ("qwk" if words else panel.kind.default_metric))
    if bool(panel.levels) != (getattr(metric, "reads", None) == "quantiles"):
        raise _not_for_quantiles(getattr(metric, "name", "given"), panel)
    if callable(metric):
        metric = Custom(metric)
    if isinstance(metric, Custom):
        metric = metric.for_panel(panel)
    chosen = metric if isinstance(metric, Metric) else cost(metric)
    if chosen.adapt is not None:
        chosen = chosen.adapt(replace(chosen, adapt=None), panel)
    if chosen.reads == "numbers" and panel.kind.ordered:
        return _on_ratings(chosen, panel)
    if (chosen.reads in ("numbers", "quantiles")) == bool(panel.classes):
        reads = ("probabilities", "decisions") if panel.classes else ("numbers",)
        fitting = [m.name for m in METRICS.values() if m.reads in reads]
        raise DescantError(
            f"the metric {chosen.name!r} does not apply to {panel.kind}. "
            f"Choose from {', '.join(fitting)}, or change {argument('task')}"
        )
    if chosen.costs is not None and len(chosen.costs) != panel.n_classes:
        raise DescantError(
            f"the cost matrix has {len(chosen.costs)} rows, but the classes are {listing(panel.classes)}"
        )
    return chosen


def _not_for_quantiles(name: str, panel: Panel) -> DescantError:
    if panel.levels:
        return DescantError(
            f"the metric {name!r} does not apply to quantiles. Use wis or pinball, or read the point "
            f"forecasts with {argument('task', 'regression')}"
        )
    return DescantError(
        f"the metric {name!r} scores quantiles, but this panel holds {panel.kind}. Name the columns "
        f"like member:0.9, and pass {argument('task', 'quantiles')}"
    )


def _on_ratings(metric: Metric, panel: Panel) -> Metric:
    """A metric of numbers, on the values of the grades."""
    if _has_text_classes(panel):
        raise DescantError(
            f"{metric.name} needs numbers, but the ratings are {listing(panel.classes)}. Use qwk or accuracy"
        )
    values, shape, terms = panel.grade_values, panel.output_shape, metric.per_case
    if metric.power == 1 and terms is not None:  # A grade is then the best answer.
        return replace(cost(terms(values[:, None], values)), name=metric.name)

    def per_case(truth: Array, output: Array) -> Array:
        assert terms is not None
        return terms(values[truth], shape.per_class(output) @ values)

    def formula(truth: Array, output: Array, weights: Array | None) -> float:
        return metric.score(values[truth], shape.per_class(output) @ values, weights)

    return replace(
        metric,
        reads="probabilities",
        per_case=per_case if terms else None,
        formula=formula,
        rule=lambda *_: Decision(expected=True),
        kernel=None,
        needs_search=False,
    )


def _has_text_classes(panel: Panel) -> bool:
    return any(isinstance(label, str) for label in panel.classes)


def metric_names() -> list[str]:
    """The names of the built-in metrics, then of those that installed packages add.

    Returns
    -------
    list of str
        Values for any `metric` argument.

    Examples
    --------
    >>> metric_names()[:2]
    ['log_loss', 'brier']
    """
    added = plugins.entry_points(_GROUP)
    for name in added.keys() & {*METRICS, *_SPELLINGS, "cost"}:
        package = plugins.package_of(added[name])
        warnings.warn(
            f"the metric {name!r} of {package} has the name of a built-in one, and is not used",
            stacklevel=2,
        )
    return list(METRICS | added)


def metric_named(text: str) -> Metric | Custom:
    """The metric that some text names. A built-in one always wins."""
    name = text.strip().lower()
    if name.partition(":")[0] == "cost":
        return cost([row.split(",") for row in name.removeprefix("cost:").split("/")])
    name = _SPELLINGS.get(name, name.replace("-", "_"))
    if name in METRICS:
        return METRICS[name]
    if top := re.fullmatch(r"map@([1-9]\d{0,8})", name):
        return mean_average_precision(int(top[1]))
    if point := plugins.entry_points(_GROUP).get(text.strip()):
        added = plugins.load(point)
        return replace(
            added if isinstance(added, Metric | Custom) else Custom(added), name=point.name
        )
    from sklearn.metrics import get_scorer, get_scorer_names

    if name not in get_scorer_names():
        near = get_close_matches(name, [*metric_names(), *get_scorer_names()], 1)
        raise DescantError(
            f"there is no metric {text!r}. {f'Did you mean {near[0]!r}? ' if near else ''}Choose from "
            f"{', '.join(metric_names())}, map@3, cost:0,1/5,0, or scikit-learn's scorers"
        )
    return Custom(get_scorer(name), name=name, fitted_as=METRICS.get(_FITTED_AS.get(name, "")))
