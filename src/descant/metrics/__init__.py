"""Losses and scores, each defined once."""

from descant.metrics.choice import MetricLike, cost, metric_names, resolve
from descant.metrics.decisions import Decision
from descant.metrics.definitions import METRICS
from descant.metrics.functions import custom
from descant.metrics.metric import Metric
from descant.metrics.quantiles import coverage, pinball, wis
from descant.metrics.rules import fit_decision

__all__ = [
    "METRICS",
    "Decision",
    "Metric",
    "MetricLike",
    "cost",
    "coverage",
    "custom",
    "fit_decision",
    "metric_names",
    "pinball",
    "resolve",
    "wis",
]
