"""The report of a blend."""

from typing import TYPE_CHECKING

from descant.errors import argument
from descant.reporting import blend_summary
from descant.reporting.page import Report, picture, render
from descant.workflows.blend_result import Blend

if TYPE_CHECKING:
    from descant.workflows.diagnosis import Training


def blend_page(blend: Blend) -> Report:
    if blend.cascade:
        from descant.reporting.cascade_page import cascade_page

        return cascade_page(blend, blend.cascade)
    if blend.levels and blend.training:
        from descant.reporting.forecast_page import quantile_blend_page

        return quantile_blend_page(blend, blend.training)
    return render("blend.html", **blend_context(blend))


def blend_context(blend: Blend) -> dict[str, object]:
    """What blend_body.html reads."""
    pictures = _pictures(blend, blend.training) if blend.training else {}
    return {"blend": blend, "pictures": pictures, "summary": blend_summary, "argument": argument}


def _pictures(blend: Blend, training: "Training") -> dict[str, str]:
    from descant.reporting import figures  # A blend without the truth draws nothing.

    found, title = training.diagnosis, blend_summary.metric_title(blend)
    axes = ("predicted", "observed mean")
    if training.panel.output_shape.tail:
        axes = ("probability of the likeliest class", "share that were right")
    elif blend.classes:
        axes = (f"predicted probability of {blend.classes[1]!r}", "observed share")
    single, kept = blend.baselines["best_single"], blend.members
    pictures = {"calibration": picture(figures.calibration, found.calibration, *axes)}
    if len(found.size_curve) > 1:
        pictures["size"] = picture(
            figures.score_by_size, found.size_curve, single, len(kept), title
        )
    if len(members := found.compared) > 1:
        side, matrix = min(3 + len(members) / 6, 8), found.error_correlation
        pictures["heatmap"] = picture(figures.heatmap, matrix, members, kept, size=(side, side))
    if budget := training.recipe.budget:
        frontier = found.cost_frontier
        pictures["cost"] = picture(figures.score_by_cost, frontier, blend.cost, budget.limit, title)
    return pictures
