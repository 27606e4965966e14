"""A blend of members whose truth is unknown. It has no estimate, and no metric shapes it."""

import numpy as np

from descant.catalog import Spec, methods
from descant.errors import DescantError, argument
from descant.fusion.averaging import tally
from descant.fusion.fitted import Fusion
from descant.fusion.rules import OrderStatistic
from descant.fusion.unsupervised import RatingConsensus
from descant.metrics import Decision
from descant.panel import Panel
from descant.workflows.blend_result import Blend
from descant.workflows.recipe import Recipe
from descant.workflows.shift import distributions

# A sheet's own majority column is looked for among so many members. Each voter must have been overruled
# so often. Both were chosen by judgement.
_MOST_VOTERS, _FEWEST_OVERRULED = 12, 10


def blend_without_truth(panel: Panel, fuse: Spec | None, notes: list[str]) -> Blend:
    """Combine all the members, by default with `consensus`, or quantiles by their median."""
    numbered = not any(isinstance(label, str) for label in panel.classes)
    as_ratings = f"If the labels are ordered grades, give {argument('task', 'ratings')}"
    codes = panel.kind.votes and not panel.kind.ordered and numbered and panel.n_classes > 2
    able = [m.name for m in methods("combiner") if not m.needs_truth and panel.kind in m.kinds]
    recipe = Recipe.of(panel, fuse=panel.kind.combiner_without_truth if fuse is None else fuse)
    if recipe.fuse is None or recipe.fuse.name not in able:
        raise DescantError(
            f"name the truth's column with {argument('target')}. Without it, {argument('fuse')} "
            f"must be one of {', '.join(able)}" + (f". {as_ratings}" if codes else "")
        )
    if codes and recipe.fuse.name == "mean":
        notes.append(f"The labels are unordered classes, so their mean is a vote. {as_ratings}.")
    fusion = recipe.fuse_members(panel)
    if fuse is None and (derived := _vote_of_others(panel, fusion)):
        notes.append(f"Left out {derived!r}: it is the other members' majority vote, not a member.")
        fusion = recipe.fuse_members(panel.select([m for m in panel.members if m != derived]))
    if fusion.estimated_scores():
        notes.append(
            "The members' scores come from their agreement, so errors that they share flatter them."
        )
    shares = zip(fusion.members, fusion.shares(panel).tolist(), strict=True)
    return Blend(
        schema=panel.schema.select(fusion.members),
        fusion=fusion,
        decision=_decision(panel, fusion, numbered),
        members=dict(sorted(shares, key=lambda item: -abs(item[1]))),
        metric=recipe.metric.name,
        greater_is_better=recipe.metric.greater_is_better,
        method=str(recipe),
        estimate=None,
        notes=(*notes, *fusion.notes(panel)),
        reads="decisions" if panel.kind.votes else recipe.metric.reads,
        distributions=distributions(panel.select(fusion.members)),
    )


def _vote_of_others(panel: Panel, fusion: Fusion) -> str | None:
    """The member of most weight, if it always sides with the majority of some others, and copies none."""
    if not panel.kind.votes or panel.is_sparse or not 3 < panel.n_members <= _MOST_VOTERS:
        return None
    name, sample = fusion.members[int(fusion.weights.argmax())], panel.sample(5_000)
    others = sample.select([member for member in panel.members if member != name])
    agrees, present = others.values == sample.select([name]).values, others.present
    order = np.argsort(-agrees.sum(axis=1), kind="stable")
    backing = (agrees & present)[order].cumsum(axis=0)
    for size in range(3, others.n_members + 1):
        votes = tally(others.values[order[:size]], np.ones(size), panel.n_classes).max(axis=1)
        overruled = (present & ~agrees)[order[:size]].sum(axis=1).min()
        if (backing[size - 1] == votes).all() and overruled >= _FEWEST_OVERRULED:
            return name
    return None


def _decision(panel: Panel, fusion: Fusion, numbered: bool) -> Decision:
    """Of ratings, a statistic such as the mean is answered as it is, and a consensus by its median."""
    if not panel.kind.ordered:
        return Decision()
    if isinstance(fusion, RatingConsensus):
        grades = np.arange(panel.n_classes)
        return Decision(costs=np.abs(grades - grades[:, None]).tolist())
    statistic = isinstance(fusion, OrderStatistic) or getattr(fusion, "as_numbers", False)
    return Decision(expected=statistic and numbered)
