"""The search for a cascade: which members, in what order, and at what price of cost against loss.

Choices are judged by the loss that the full blend's probabilities expect of them.
That is far less noisy than a count of errors, on which a cascade soon overfits.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache, cached_property, partial
from typing import NamedTuple

import numpy as np

from descant.aliases import Array
from descant.fusion.cascade import Cascade, Stage, evidence, expected_costs, lead_of
from descant.fusion.multinomial import BIAS_PENALTY, fit_softmax
from descant.metrics import Decision, Metric, fit_decision
from descant.panel import Panel
from descant.pruning.stopping import Policies, StageView, best_policies

Order = tuple[int, ...]
#: A cascade does as well as the full blend if it is expected to lose this much accuracy at most, and
#: this share of the blend's errors. Under other metrics it may add the last share to the blend's loss.
#: Chosen on the pools of benchmarks/make_pools.py.
_TOLERANCE, _LOSS_SHARE, _OTHER_SHARE = 0.0012, 0.1, 0.01
# The rest were chosen by judgement.
_VOTE_PENALTY, _PENALTY = 2.5, 20
#: To match a member, the full blend's lead over it is taken to be so many standard errors smaller.
_MATCH_ERRORS = 0.5
#: So many first places are searched, so often. The other members follow by the loss that they save.
_SEARCHED, _SWEEPS = 4, 2
#: The prices that are tried, as regret for the cost of all the candidates.
PRICES = np.geomspace(1e-4, 30, 18)
#: The mean cost is kept so many standard errors below the budget, so that new cases keep to it.
_BUDGET_ERRORS = 1.5
#: The error rate of the cases that no person sees is kept so many standard errors below its limit.
_ERROR_ERRORS = 1.3


@dataclass(frozen=True)
class Goal:
    metric: Metric
    #: The most that a case may cost on average.
    budget: float = np.inf
    #: The member to do as well as, in place of the full blend.
    match: str | None = None
    #: The highest error rate on the cases that do not go to a person.
    max_error: float | None = None
    max_members: int | None = None


class Choice(NamedTuple):
    #: By how much it is over the budget, by how much over the tolerated regret, and its cost.
    misses: tuple[float, float, float]
    price: float
    thresholds: Array


class CascadeSearch:
    """`costs` is (members, cases), and `blended` the output of the default blend."""

    def __init__(self, panel: Panel, costs: Array, blended: Array, goal: Goal) -> None:
        self.panel, self.costs, self.goal, self.shape = panel, costs, goal, panel.output_shape
        self.shares, self.present = panel.case_weights / panel.case_weights.sum(), panel.present
        self._evidence = [evidence(values, panel.kind, self.shape) for values in panel.values]
        self._fit, self._view = cache(self._fit), cache(self._view)  # type: ignore[method-assign]
        self._total_cost = float(costs.sum(axis=0) @ self.shares) or 1.0
        self.everyone = frozenset(range(panel.n_members))
        # Two fits together make fewer of the errors that the stages would copy unnoticed.
        self.full = (self._output(self.everyone) + blended) / 2
        self.decision = Decision()
        if goal.metric.needs_threshold:
            truth = goal.metric.truth_of(panel)
            self.decision = fit_decision(goal.metric, truth, self.full, panel.weights, True)
        self.error_costs = _error_costs(self.decision)
        self._by_answers = goal.metric.reads == "decisions" and self.decision.cuts is None
        self._expected = expected_costs(self.full, self.shape, self.error_costs)

    def _features(self, members: Sequence[int]) -> Array:
        return np.concatenate([self._evidence[member] for member in members])

    def _fit(self, members: frozenset[int]) -> tuple[dict[int, Array], Array]:
        """Each member's weights, and the bias."""
        features, order = self._features(sorted(members)), sorted(members)
        batch = features, self.panel.y, self.panel.case_weights
        penalty = _VOTE_PENALTY if self.panel.kind.votes else _PENALTY
        start = np.full(len(features), 1 / len(features))
        weights, bias, _ = fit_softmax(batch, self.shape, start, penalty, BIAS_PENALTY)
        return dict(zip(order, weights.reshape(len(order), -1), strict=True)), bias

    def _stage(self, order: Sequence[int], lead: float | None = None) -> Stage:
        weights, bias = self._fit(frozenset(order))
        return Stage(weights=np.concatenate([weights[m] for m in order]), bias=bias, lead=lead)

    def _output(self, members: frozenset[int]) -> Array:
        return self._stage(sorted(members)).output(self._features(sorted(members)), self.shape)

    def _regret(self, output: Array) -> Array:
        if self._by_answers:
            answers = expected_costs(output, self.shape, self.error_costs).argmin(axis=1)
            return self._expected[np.arange(len(answers)), answers] - self._expected.min(axis=1)
        full, own = (self.shape.per_class(x).clip(1e-9) for x in (self.full, output))
        return (full * np.log(full / own)).sum(axis=1)

    def _view(self, members: frozenset[int], last: int | None) -> StageView:
        output = self._output(members)
        lead = lead_of(output, self.shape, self.error_costs)
        lead = lead if last is None else np.where(self.present[last], lead, -np.inf)
        return StageView.of(self._regret(output), lead)

    @cached_property
    def tolerance(self) -> float:
        """The mean regret that the goal allows."""
        if self.goal.match is not None:
            own = self.panel.select([self.goal.match]).filled(self.panel.prior())[0]
            # The full blend was fitted to these cases, so some of its lead is luck.
            regret, count = self._regret(own), 1 / (self.shares @ self.shares)
            differ = (self.shape.likeliest(own) != self.shape.likeliest(self.full)) @ self.shares
            error = np.sqrt(differ / count) if self._by_answers else regret.std() / np.sqrt(count)
            return float(
                max(regret @ self.shares - _MATCH_ERRORS * error, regret @ self.shares / 4)
            )
        if not self._by_answers:
            full = self.shape.per_class(self.full).clip(1e-9)
            return _OTHER_SHARE * float(-(full * np.log(full)).sum(axis=1) @ self.shares)
        loss = float(self._expected.min(axis=1) @ self.shares)
        if self.error_costs is None:
            # Among few cases, a disagreement that new ones will show may be missing.
            allowed = max(_TOLERANCE - self.shares @ self.shares, _TOLERANCE / 3)
            return float(min(allowed, _LOSS_SHARE * loss))
        least = self.shape.per_class(self.full) @ self.error_costs.min(axis=1) @ self.shares
        return _OTHER_SHARE * (loss - least)

    def _policies(self, order: Order, prices: Array, then_all: bool = False) -> Policies:
        """With `then_all`, the remaining members make one last stage."""
        views, costs = self._views(order), [self.costs[member] for member in order]
        if then_all and (rest := sorted(self.everyone - set(order))):
            views.append(self._view(self.everyone, None))
            costs.append(self.costs[rest].sum(axis=0))
        return best_policies(views, costs, self.shares, prices / self._total_cost)

    def _views(self, order: Order) -> list[StageView]:
        last = order if self.panel.has_gaps else [None] * len(order)
        return [self._view(frozenset(order[: k + 1]), last[k]) for k in range(len(order))]

    def _best_policy(self, order: Order, then_all: bool = False) -> Choice:
        """Within the budget, the cheapest policy whose regret is tolerated, or else that of least regret."""
        prices = np.r_[PRICES, 1e9]
        for step in (PRICES[1] / PRICES[0], 1):
            policies = self._policies(order, prices, then_all)
            spent = policies.cost + _BUDGET_ERRORS * policies.cost_error
            over = (spent - self.goal.budget * (1 + 1e-9)).clip(0)
            excess = (policies.regret - self.tolerance).clip(0)
            best = int(np.lexsort((policies.cost, excess, over))[0])
            misses = over[best], excess[best], policies.cost[best]
            choice = Choice(misses, float(prices[best]), policies.thresholds[best])
            prices = prices[best] * step ** np.linspace(-1, 1, 11)
        return choice

    def _completed(self, order: Order) -> Order:
        """Each next member explains most, for its cost, of what the full blend adds to those before."""
        outputs = self.panel.filled(self.panel.prior()) - self.panel.prior()
        rest = np.concatenate([outputs, (self.full - self.panel.prior())[None]])
        rest = (rest.T * np.sqrt(self.shares)[:, None]).T.reshape(len(rest), -1)
        gram, prices, done = rest @ rest.T, self.costs @ self.shares, list[int]()
        for place in range(self.panel.n_members):
            spread = np.diag(gram)[:-1] + 1e-9
            worth = gram[-1, :-1] ** 2 / spread / (prices + 1e-9 * prices.max() + 1e-300)
            worth[done] = -1
            done.append(member := order[place] if place < len(order) else int(worth.argmax()))
            gram = gram - np.outer(gram[member], gram[member]) / spread[member]
        return tuple(done)

    @cached_property
    def order(self) -> Order:
        """Members are swapped into, and out of, the first places for as long as that helps."""
        order, tried = self._completed(())[:_SEARCHED], dict[Order, Choice]()
        while order not in tried and len(tried) <= _SWEEPS:
            tried[order] = self._best_policy(order, then_all=True)
            total = cache(partial(self._priced, price=tried[order].price))
            for place in range(min(_SEARCHED, self.panel.n_members) * (len(tried) <= _SWEEPS)):
                order = min((order, *_changes(order, place, self.everyone)), key=total)
        order, most = (
            self._completed(min(tried, key=lambda o: tried[o].misses)),
            self.goal.max_members,
        )
        if most is None or most >= len(order):
            return order
        shorter = ((*order[: most - 1], last) for last in order[most - 1 :])
        return min(shorter, key=lambda own: self._best_policy(own).misses)

    def _priced(self, order: Order, price: float) -> float:
        policy = self._policies(order, np.array([price]), then_all=True)
        return float(policy.regret[0] + price * policy.cost[0] / self._total_cost)

    def cascade(self) -> Cascade:
        thresholds = self._best_policy(self.order).thresholds
        if self.goal.max_error is None:
            return self._cascade(thresholds)
        # Unsure cases ask further members before a person, if the budget allows it.
        for further in (True, False):
            lead = self._least_lead(thresholds, self.goal.max_error, further)
            found = self._cascade(np.maximum(thresholds, lead) if further else thresholds)
            prices = self.costs[list(self.order[: len(found.members)])] @ self.shares
            if found.weights @ prices <= self.goal.budget:
                break
        return found.model_copy(update={"least_lead": lead})

    def frontier(self) -> list[Cascade]:
        """A cascade for each of `PRICES`."""
        return list(map(self._cascade, self._policies(self.order, PRICES).thresholds))

    def _cascade(self, thresholds: Array) -> Cascade:
        """The members after the last that any training case reaches are left out."""
        leads = [None if lead == np.inf else max(lead, 0.0) for lead in thresholds.tolist()]
        stages = [self._stage(self.order[: k + 1], lead) for k, lead in enumerate(leads)]
        names = tuple(self.panel.members[member] for member in self.order)
        build = partial(Cascade, prior=self.panel.prior(), costs=self.error_costs)
        calls = (
            build(members=names, weights=np.ones(len(names)), stages=stages).walk(self.panel).calls
        )
        size = int(calls.max())
        stages = [*stages[: size - 1], self._stage(self.order[:size], 0.0)]
        reached = (calls > np.arange(size)[:, None]) @ self.shares
        return build(members=names[:size], weights=reached, stages=stages)

    def _least_lead(self, thresholds: Array, max_error: float, further: bool) -> float:
        """The least lead such that cases which reach it, at whichever stage, are safely within the limit."""
        views, weights = self._views(self.order), self.panel.case_weights
        leads = np.array([view.leads[np.argsort(view.order)] for view in views])
        outputs = (self._output(frozenset(self.order[: k + 1])) for k in range(len(views)))
        wrong = np.array([self.decision(output) != self.panel.y for output in outputs])
        tried = np.quantile(leads[-1].clip(0), np.linspace(0, 1, 100) ** 2)
        for lead in np.unique(np.r_[0, tried, np.quantile(leads.clip(0), np.linspace(0, 1, 50))]):
            stops = leads >= (np.maximum(thresholds, lead) if further else thresholds)[:, None]
            ends = stops.argmax(axis=0), np.arange(len(weights))
            kept = weights * (leads[ends] >= lead) * stops.any(axis=0)
            errors, count = wrong[ends] @ kept, kept.sum()
            margin = _ERROR_ERRORS * np.sqrt(count * max_error * (1 - max_error))
            if count and errors + margin <= count * max_error:
                return float(lead)
        return float(2 * leads.max(initial=1))


def _changes(order: Order, place: int, everyone: frozenset[int]) -> Iterator[Order]:
    """The orders that have another member at this place, with or without the one that was there."""
    for member in sorted(everyone - set(order[: place + 1])) if place <= len(order) else ():
        rest = tuple(other for other in order[place + 1 :] if other != member)
        yield (*order[:place], member, *rest)
        yield (*order[:place], member, *order[place : place + 1], *rest)[:_SEARCHED]


def _error_costs(decision: Decision) -> Array | None:
    """The costs under which a decision rule's answers are the best."""
    if decision.threshold is not None:
        return np.array([[0, decision.threshold], [1 - decision.threshold, 0]]).clip(0)
    return None if decision.costs is None else np.array(decision.costs)
