"""When a cascade should stop: thresholds that trade the expected loss of stopping against cost."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from descant.aliases import Array


class StageView(NamedTuple):
    """What one stage offers each training case."""

    #: The loss that the full blend expects from stopping here.
    regret: Array
    #: The cases from the largest lead down, and their leads. An unanswered case has -inf.
    order: Array
    leads: Array

    @staticmethod
    def of(regret: Array, lead: Array) -> "StageView":
        order = np.argsort(-lead, kind="stable")
        return StageView(regret, order, lead[order])


class Policies(NamedTuple):
    """A policy for each price."""

    #: (prices, stages): the least lead at which a case stops.
    thresholds: Array
    regret: Array
    cost: Array
    #: The standard error of the mean cost.
    cost_error: Array


def best_policies(
    stages: Sequence[StageView], costs: Sequence[Array], shares: Array, prices: Array
) -> Policies:
    """For each price, the thresholds with the least regret + price · cost.

    They are set from the last stage back, first on all the cases and then on those that reach each.
    `costs` are what each stage adds on each case, and `shares` the case weights, which sum to 1.
    """
    size, rows = (len(prices), len(shares)), np.arange(len(prices))
    thresholds = np.full((len(prices), len(stages)), -np.inf)
    reach, stops = [np.ones(size, bool)] * len(stages), [np.ones(size, bool)] * len(stages)
    for _ in range(2):
        value = np.broadcast_to(stages[-1].regret, size)
        for k in reversed(range(len(stages) - 1)):
            regret, order, leads = stages[k]
            going = value + prices[:, None] * costs[k + 1]
            saved = np.zeros((len(prices), len(shares) + 1))
            # A case that does not reach the stage still counts a little, to settle the unseen leads.
            gains = (going - regret) * (reach[k] + 1e-6) * shares
            np.cumsum(gains[:, order], axis=1, out=saved[:, 1:])
            # Cases with one lead stop together, so a threshold lies between two distinct leads.
            cuts = np.flatnonzero(np.r_[True, leads > np.r_[leads[1:], -np.inf] + 1e-9])
            count = cuts[saved[:, cuts].argmax(axis=1)]
            bounds = np.r_[np.inf, leads, -np.inf]
            thresholds[rows, k] = _between(bounds, count)
            stops[k] = np.empty(size, bool)
            stops[k][:, order] = np.arange(len(shares)) < count[:, None]
            value = np.where(stops[k], regret, going)
        for k in range(1, len(stages)):
            reach[k] = reach[k - 1] & ~stops[k - 1]
    spent = sum(
        (reached * cost for reached, cost in zip(reach, costs, strict=True)), np.zeros(size)
    )
    ends = [(r & s, stage) for r, s, stage in zip(reach, stops, stages, strict=True)]
    regret = np.sum([end @ (stage.regret * shares) for end, stage in ends], axis=0)
    mean = spent @ shares
    error = np.sqrt((spent - mean[:, None]) ** 2 @ shares**2)
    return Policies(thresholds, regret, mean, error)


def _between(bounds: Array, count: Array) -> Array:
    """The threshold that lets so many stop. If that is all who answered, so will any new case."""
    above, below = bounds[count], bounds[count + 1]
    return np.where(count == 0, np.inf, np.where(below > -np.inf, (above + below.clip(0)) / 2, 0))
