"""A blend that is fitted to the truth, and cross-validated."""

from collections.abc import Callable, Mapping
from dataclasses import replace

from descant.errors import listing
from descant.panel import Panel
from descant.progress import Progress
from descant.pruning.budget import Budget
from descant.reading.links import relinked
from descant.validation.splits import Folds, make_splits
from descant.workflows.blend_result import Blend
from descant.workflows.diagnosis import Training
from descant.workflows.estimate import cross_validate
from descant.workflows.expected_score import OVER_BUDGET
from descant.workflows.links import fitted_scales
from descant.workflows.prechecks import held_out_by_series, inverted, redundant, usable_cases
from descant.workflows.recipe import Recipe
from descant.workflows.shift import distributions


def blend_with_truth(
    panel: Panel,
    recipe_for: Callable[[Panel], Recipe],
    costs: Mapping[str, float] | None,
    budget: float | None,
    folds: Folds,
    seed: int,
    progress: Progress | None,
) -> Blend:
    """Set aside the cases and members that cannot be used, then fit and cross-validate the recipe."""
    notes = list(panel.notes)
    panel = held_out_by_series(usable_cases(panel, notes), notes)
    if panel.schema.links:  # Each fold fits them again, on its own training cases.
        panel = relinked(panel, fitted_scales(panel))
    spending = Budget.of(panel, costs, budget)
    recipe = replace(recipe_for(panel), budget=spending)
    # Of two exact duplicates the first stays, so the cheaper goes first.
    set_aside = redundant(
        panel.select(sorted(panel.members, key=spending.costs.__getitem__)) if spending else panel
    )
    if set_aside:
        reasons = (f"{name} ({reason})" for name, reason in set_aside.items())
        notes.append(f"Set aside before fitting: {listing(reasons)}.")
    if spending:
        set_aside |= {
            n: OVER_BUDGET for n, cost in spending.costs.items() if not spending.fits(cost)
        }
    pool = panel.select([name for name in panel.members if name not in set_aside])
    set_aside |= inverted(pool, notes)

    splits = make_splits(pool, folds, seed)
    fit, estimate, held_out = cross_validate(pool, recipe, splits, notes, progress)
    scores = dict(zip(pool.members, (recipe.metric.sign * fit.member_losses).tolist(), strict=True))
    shares = zip(fit.fusion.members, fit.fusion.shares(panel).tolist(), strict=True)
    members = dict(sorted(shares, key=lambda item: -abs(item[1])))
    kept, best = tuple(members), pool.members[fit.best_member]
    return Blend(
        schema=panel.schema.select(fit.fusion.members),
        fusion=fit.fusion,
        decision=fit.decision,
        members=members,
        metric=recipe.metric.name,
        greater_is_better=recipe.metric.greater_is_better,
        method=estimate.replaced_by or str(recipe),
        estimate=estimate,
        cost=spending.total(kept) if spending else None,
        training=Training(
            panel, recipe, splits, held_out, kept, scores, best, set_aside, estimate.replaced_by
        ),
        notes=(*notes, *fit.fusion.notes(pool)),
        reads=recipe.metric.reads,
        distributions=distributions(panel.select(fit.fusion.members)),
    )
