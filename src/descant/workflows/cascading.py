"""A cascade that is fitted to the truth, with its whole search cross-validated."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from functools import partial

import numpy as np

from descant.aliases import Array
from descant.errors import DescantError, argument, listing, require_range
from descant.fusion.baselines import constant, single
from descant.fusion.cascade import Cascade
from descant.fusion.fitted import Fusion
from descant.metrics import Decision, MetricLike, resolve
from descant.metrics.members import member_losses
from descant.metrics.uncertainty import gain_over, mean_interval, score_and_gain
from descant.panel import Panel
from descant.parallel.threads import thread_map
from descant.progress import Progress
from descant.pruning.budget import Budget
from descant.pruning.cascading import CascadeSearch, Goal
from descant.pruning.selection import first_lowest
from descant.tables.table import match_name
from descant.validation.splits import Folds, make_splits
from descant.workflows.blend_result import Blend
from descant.workflows.candidates import beats_constant
from descant.workflows.expected_score import (
    BEST_SINGLE,
    CONSTANT,
    FULL_BLEND,
    CascadeEstimate,
    Estimate,
    Frontier,
)
from descant.workflows.held_out import HeldOut
from descant.workflows.prechecks import usable_cases
from descant.workflows.recipe import Recipe

#: The search is among so many members, and on about so many numbers for each. Chosen by judgement.
_MOST_CANDIDATES, _MOST_CELLS, _FEWEST_CASES = 20, 60_000, 5_000


@dataclass(frozen=True)
class _Fitted:
    cascade: Cascade
    decision: Decision
    losses: Array
    full_members: tuple[str, ...]
    #: By name, what the metric reads on the held-out cases and what each cost. Empty without any.
    held_out: dict[object, tuple[Array, Array]]
    #: On the held-out cases: which go to a person, and which are answered wrongly.
    unsure: Array
    wrong: Array


def cascade(
    panel: Panel, metric: MetricLike, costs: Mapping[str, float] | None, budget: float | None,
    match: str | None, max_error: float | None, max_members: int | None, folds: Folds, seed: int,
    progress: Progress | None,
) -> Blend:  # fmt: skip
    """See `descant.blend`."""
    if not panel.classes or panel.is_sparse:
        given = "members that each answer few of the cases" if panel.classes else panel.kind
        raise DescantError(f"a cascade takes probabilities or labels, but this panel holds {given}")
    require_range(argument("max_error").rstrip("="), max_error, 1e-9, 1)
    if match is not None and match_name(match, panel.members) is None:
        raise DescantError(
            f"{argument('match')}: no member {match!r} among {listing(panel.members, 12)}"
        )
    notes = list(panel.notes)
    panel = usable_cases(panel, notes).fetched()
    panel = panel.select(np.flatnonzero(panel.answers()))
    prices = Budget.of(
        panel, costs or panel.mean_costs() or dict.fromkeys(panel.members, 1), budget
    )
    assert prices is not None
    panel = replace(panel, costs=None) if costs else panel
    chosen = resolve("accuracy" if metric is None else metric, panel)
    goal = Goal(
        chosen, prices.limit, match and match_name(match, panel.members), max_error, max_members
    )
    splits = make_splits(panel, folds, seed)
    jobs = [partial(fit_cascade, panel, prices, goal, rows) for rows in (None, *splits.pairs)]
    results = list[_Fitted]()
    for result in thread_map(jobs, panel.n_members * panel.n_cases * panel.output_shape.width):
        results.append(result)
        if progress:
            progress("Searching and cross-validating", len(results), len(jobs))
    final, *by_fold = results

    rows = [held for _, held in splits.pairs]
    fold, held = (
        np.repeat(np.arange(len(rows)), list(map(len, rows))),
        panel.take(np.concatenate(rows)),
    )
    read, spent = (
        {
            name: np.concatenate([f.held_out[name][i] for f in by_fold])
            for name in by_fold[0].held_out
        }
        for i in (0, 1)
    )
    held_out = HeldOut(held, fold, read["cascade"], ())
    scores = {name: held_out.score(chosen, own) for name, own in read.items()}
    mean_cost = {name: float(np.average(own, weights=held.weights)) for name, own in spent.items()}
    own, gain, note = score_and_gain(
        chosen, held, fold, read["cascade"], read[BEST_SINGLE], final.losses
    )
    estimate = Estimate(
        **asdict(own), gain=gain, method=splits.method, n_cases=len(fold),
        baselines={name: scores[name] for name in (FULL_BLEND, BEST_SINGLE, CONSTANT)},
        beats_constant=beats_constant(held_out, chosen, read[FULL_BLEND], read[CONSTANT]),
    )  # fmt: skip
    unsure, wrong = (
        np.concatenate([getattr(f, name) for f in by_fold]) for name in ("unsure", "wrong")
    )
    rival = FULL_BLEND if goal.match is None else "match"
    fusion = final.cascade
    summary = CascadeEstimate(
        order=fusion.members,
        reached=tuple(fusion.weights.tolist()),
        costs=tuple(prices.costs[name] for name in fusion.members),
        cost=mean_interval(held, spent["cascade"]),
        full_cost=prices.total(final.full_members),
        match=goal.match,
        rival_cost=prices.costs[goal.match] if goal.match else prices.total(final.full_members),
        lead=gain_over(chosen, held, read["cascade"], read[rival]),
        max_error=max_error,
        to_person=mean_interval(held, unsure, share=True) if max_error else None,
        error=mean_interval(held.take(~unsure), wrong[~unsure], share=True)
        if max_error and not unsure.all()
        else None,
    )
    own_cost = float(np.dot(summary.reached, summary.costs))
    if not 0.97 * summary.cost.low <= own_cost <= 1.03 * summary.cost.high:
        notes.append(
            f"The folds chose other cascades than the one that is kept, which costs {own_cost:.3g} a "
            "training case."
        )
    members = zip(panel.members, (chosen.sign * final.losses).tolist(), strict=True)
    return Blend(
        schema=panel.schema.select(fusion.members),
        fusion=fusion,
        decision=final.decision,
        members=dict(zip(fusion.members, summary.reached, strict=True)),
        metric=chosen.name,
        greater_is_better=chosen.greater_is_better,
        method="cascade",
        estimate=estimate,
        cost=summary.cost.score,
        notes=(*notes, *filter(None, [note])),
        reads=chosen.reads,
        cascade=summary,
        frontier=Frontier(
            sorted((mean_cost[name], scores[name]) for name in scores if isinstance(name, int)),
            {name: (prices.costs[name], score) for name, score in members},
        ),
    )


def fit_cascade(
    panel: Panel, prices: Budget, goal: Goal, rows: tuple[Array, Array] | None
) -> _Fitted:  # fmt: skip
    train, metric = panel if rows is None else panel.take(rows[0]), goal.metric
    losses, recipe = member_losses(train, metric), Recipe.of(train, metric, max_members="all")
    full = recipe.fuse_members(train)
    sample = train.sample(max(_FEWEST_CASES, _MOST_CELLS // train.output_shape.width))
    blended = full.apply(sample)
    names = _candidates(train, full, losses, prices, goal.match)
    search = CascadeSearch(sample.select(names), _case_costs(sample, names, prices), blended, goal)
    found, nothing = search.cascade(), np.empty(0, bool)
    if rows is None:
        return _Fitted(found, search.decision, losses, full.members, {}, nothing, nothing)

    held, best = panel.take(rows[1]), first_lowest(losses)
    baselines = {FULL_BLEND: full, CONSTANT: constant(train, metric, best)}
    for name, member in ((BEST_SINGLE, panel.members[best]), ("match", goal.match)):
        if member is not None:
            baselines[name] = single(
                train, panel.members.index(member), panel.select([member]).has_gaps
            )
    results: dict[object, tuple[Array, Array]] = {
        name: (recipe.predict(fusion, train, held), np.zeros(held.n_cases))
        for name, fusion in baselines.items()
    }
    for label, own in [*enumerate(search.frontier()), ("cascade", found)]:
        walk, costs = own.walk(held), _case_costs(held, own.members, prices).cumsum(axis=0)
        spent = costs[walk.calls - 1, np.arange(held.n_cases)]
        results[label] = metric.scorable(walk.output, search.decision), spent
    wrong = search.decision(walk.output) != held.y
    return _Fitted(found, search.decision, losses, full.members, results, walk.unsure, wrong)


def _candidates(
    panel: Panel, full: Fusion, losses: Array, prices: Budget, match: str | None
) -> list[str]:
    """The members that no cheaper one beats, those of the full blend, and any cheaper than the best."""
    costs = prices.prices(panel.members)
    by_cost = np.lexsort((losses, costs))
    front = by_cost[np.diff(np.minimum.accumulate(losses[by_cost]), prepend=np.inf) < 0]
    ranked = [*filter(None, [match]), *(panel.members[i] for i in front[:: len(front) // 8 + 1])]
    ranked += [full.members[i] for i in np.argsort(-np.abs(full.weights), kind="stable")]
    ranked += [
        panel.members[i] for i in np.argsort(losses, kind="stable") if costs[i] < costs[front[-1]]
    ]
    return list(dict.fromkeys(ranked))[:_MOST_CANDIDATES]


def _case_costs(panel: Panel, members: Sequence[str], prices: Budget) -> Array:
    """(members, cases). An answer whose own cost is not known has its member's mean."""
    means = prices.prices(tuple(members))[:, None]
    if panel.costs is None:
        return means.repeat(panel.n_cases, axis=1)
    own = np.array([panel.costs[name].to_numpy() for name in members], float)
    return np.where(np.isnan(own), means, own)
