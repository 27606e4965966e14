"""Losses and scores, each defined once."""

from descant.metrics.choice import MetricLike, cost, custom, resolve
from descant.metrics.decisions import Decision, fit_decision
from descant.metrics.definitions import METRICS, Metric

__all__ = [
    "METRICS",
    "Decision",
    "Metric",
    "MetricLike",
    "cost",
    "custom",
    "fit_decision",
    "resolve",
]
