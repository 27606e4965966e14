"""The fitted blend, the obvious alternatives to it, and which of them is kept."""

import numpy as np

from descant.aliases import Array
from descant.errors import argument
from descant.fusion.averaging import majority, mean
from descant.fusion.baselines import constant, single
from descant.fusion.fitted import Fusion
from descant.fusion.rules import median
from descant.fusion.series import series_scales
from descant.fusion.stacking import guarded_mean
from descant.metrics import Metric
from descant.panel import Panel
from descant.workflows.expected_score import BEST_SINGLE, CONSTANT
from descant.workflows.held_out import HeldOut, metric_room
from descant.workflows.recipe import Recipe, too_sparse

BLEND = "blend"
#: A baseline is clearly better if it leads by 2 standard errors, or by 1.5 and by this share of the way
#: to a perfect score. Switching on less lost more than it won on the pools of benchmarks/make_pools.py.
_CLEAR_ERRORS, _ERRORS_IF_LARGE, _LARGE_SHARE = 2.0, 1.5, 0.02
#: A mean of numbers or a vote fits nothing, so its lead is seldom luck. With members of equal skill and
#: 60 to 1,000 cases, asking only this of a large lead cut the worst loss to it from 55% to 9%.
_ERRORS_IF_UNFITTED = 0.5
#: The best of several baselines may beat guessing by luck, so it must do so by more. With 2, noise
#: passed for skill in 6 simulations of 40.
_ERRORS_IF_CHOSEN = 3.0
#: A smaller lead is not worth calling every member for. Chosen by judgement.
_NEGLIGIBLE_SHARE = 0.005
#: The usual rule of thumb for how many cases a logistic regression needs for each coefficient.
_CASES_PER_WEIGHT = 10


def fit_candidates(panel: Panel, recipe: Recipe, best: int, has_gaps: bool) -> dict[str, Fusion]:
    """The blend and its baselines, by name. `has_gaps` is whether the best member is ever absent."""
    fusions = {BLEND: recipe.fuse_members(panel), BEST_SINGLE: single(panel, best, has_gaps)}
    fusions[panel.kind.plain_combiner] = mean(panel)
    if panel.kind.ordered:
        fusions["majority"] = majority(panel)
    if _takes_ridge(panel) or panel.levels:
        fusions["median"] = median(panel)
    return fusions | {CONSTANT: constant(panel, recipe.metric, best)}


def kept_candidate(
    fusions: dict[str, Fusion],
    predicted: dict[str, Array],
    blend: HeldOut,
    recipe: Recipe,
    notes: list[str],
) -> str:
    """The fitted blend, unless baselines within the recipe's limits are clearly better: then the best."""
    if not recipe.automatic:
        return BLEND
    panel, metric = blend.panel, recipe.metric
    scales = series_scales(panel) if _takes_ridge(panel) and not recipe.metric_given else None
    if scales is not None:
        notes.append(
            "The series are on different scales, so the fit lets each count alike. "
            f"With {argument('metric', metric.name)}, the large ones count for more."
        )
    ranked = sorted(fusions, key=lambda name: metric.sign * blend.score(metric, predicted[name]))
    for name in ranked[: ranked.index(BLEND)]:
        own, guesses = predicted[name], predicted[CONSTANT]
        if (
            recipe.allows(fusions[name])
            and not (panel.levels and name in (BEST_SINGLE, CONSTANT))  # Either may go unanswered.
            and _clearly_better(name, own, blend, metric, scales)
            and (name == CONSTANT or beats_constant(blend, metric, own, guesses, _ERRORS_IF_CHOSEN))
        ):
            return name
    if _too_few_cases(panel) and recipe.allows(fusions[vote := panel.kind.plain_combiner]):
        lead, error = blend.lead(metric, blend.scorable, predicted[vote])
        return BLEND if lead > error else vote
    return BLEND


def beats_constant(
    held_out: HeldOut,
    metric: Metric,
    predictions: Array,
    guesses: Array,
    errors: float = _CLEAR_ERRORS,
) -> bool:
    """Halving the error counts even where there are too few groups to give a standard error."""
    lead, error = held_out.lead(metric, predictions, guesses)
    room = metric_room(metric, held_out.score(metric, guesses))
    return bool(lead > min(errors * error, room / 2))


def guarded(name: str, fusion: Fusion, panel: Panel) -> Fusion:
    """A candidate as it is saved. A mean or lone member of numbers gets the rule for wild values."""
    lone = name == BEST_SINGLE and len(fusion.members) == 1
    if _takes_ridge(panel) and (name == "mean" or lone):
        return guarded_mean(panel.select(fusion.members))
    return fusion


def _takes_ridge(panel: Panel) -> bool:
    return not (panel.classes or panel.levels or too_sparse(panel))


def _too_few_cases(panel: Panel) -> bool:
    """Whether the fit must prove better than the plain vote or mean, and not the other way round."""
    if not panel.classes:
        return False
    counts = np.bincount(panel.y, panel.case_weights)
    if panel.kind.votes:
        return counts.sum() < _CASES_PER_WEIGHT * (panel.n_members + panel.n_classes)
    # Even a slope and a bias need cases outside the commonest class.
    return counts.sum() - counts.max() < 2 * _CASES_PER_WEIGHT


def _clearly_better(
    name: str, predictions: Array, blend: HeldOut, metric: Metric, scales: Array | None
) -> bool:
    """Whether a baseline should replace the fitted blend. `scales` are those that the fit divided by."""
    panel, (lead, error) = blend.panel, blend.lead(metric, predictions, blend.scorable)
    room, of_all = (
        metric_room(metric, blend.score(metric, predictions)),
        name not in (BEST_SINGLE, CONSTANT),
    )
    if lead <= _LARGE_SHARE * room:
        return lead > max(_CLEAR_ERRORS * error, of_all * _NEGLIGIBLE_SHARE * room)
    if scales is not None:  # The lead may come from a few large series, and be a loss on the rest.
        gains = np.abs(blend.scorable - panel.y) - np.abs(predictions - panel.y)
        if gains / scales @ panel.case_weights < 0:
            return lead > _CLEAR_ERRORS * error
    # A mean of probabilities is too unsure, which the fit corrects.
    unfitted = of_all and (panel.kind.votes or not panel.classes)
    return lead > (_ERRORS_IF_UNFITTED if unfitted else _ERRORS_IF_LARGE) * error
