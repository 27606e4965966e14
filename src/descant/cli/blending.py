"""descant blend."""

from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import descant
from descant.cli import options
from descant.cli.console import cluster, print_json, working
from descant.cli.options import option
from descant.errors import DescantError

if TYPE_CHECKING:
    from descant.storage.registry import Format
    from descant.workflows.blend_result import Blend
    from descant.workflows.multi_target import BlendOptions
    from descant.workflows.multi_target_result import MultiTargetBlend


@options.with_reading()
def blend(
    files: options.Files,
    target: Annotated[
        list[str] | None, option("COL", "The truth's column; repeat it for several targets.")
    ] = None,
    truth: options.Truth = None,
    metric: options.Metric = None,
    max_members: options.MaxMembers = None,
    prune: options.Prune = None,
    fuse: options.Fuse = None,
    cascade: Annotated[
        bool, typer.Option("--cascade", help="Call members in order, until a case is settled.")
    ] = False,
    costs: Annotated[
        str | None,
        option("FILE|COL", "A table of members and costs, or the column of each answer's."),
    ] = None,
    budget: Annotated[
        float | None,
        option("COST", "The most that the kept members, or a cascade's case, may cost."),
    ] = None,
    match: Annotated[
        str | None, option("MEMBER", "The member that a cascade is to do as well as.")
    ] = None,
    max_error: Annotated[
        float | None,
        option("RATE", "A cascade sends unsure cases to a person; the rest keep to this."),
    ] = None,
    features: options.Features = None,
    output: options.Folder = None,
    folds: Annotated[int, option("N", "Folds of the estimate.")] = 5,
    seed: Annotated[int, option("N", "Seed of those folds.", min=0)] = 0,
    scheduler: options.Scheduler = None,
    as_json: options.Json = False,
    *,
    reading: options.Reading,
) -> None:
    """Choose members, combine them, and estimate the gain.

    With -o, writes DIR/blend.json (blends.json for several targets) and DIR/report.html.
    """
    from rich.console import Console

    from descant.metrics.choice import metric_named
    from descant.reading.costs import read_costs
    from descant.reading.files import expand
    from descant.reporting.blend_summary import show_blend
    from descant.reporting.multi_target_summary import show_blends
    from descant.reporting.terminal import say
    from descant.storage.registry import BLEND, BLENDS
    from descant.tables.files import TABLE_SUFFIXES
    from descant.tables.output import protect_inputs, write_files

    targets = list(dict.fromkeys(target or ()))
    stored: Format[Any] = BLENDS if len(targets) > 1 else BLEND
    with working() as progress, cluster(scheduler):
        paths = [*stored.paths(output), output / "report.html"] if output else []
        named = Path(costs) if costs else None
        price_list = (
            named if named and (named.is_file() or named.suffix in TABLE_SUFFIXES) else None
        )
        reading["costs"] = None if price_list else costs
        protect_inputs(paths, [*expand(files), truth, price_list, features])
        if output:
            stored.require_free(output)
        chosen: BlendOptions = {
            "metric": metric, "max_members": max_members, "prune": prune, "fuse": fuse,
            "costs": read_costs(price_list) if price_list else None, "budget": budget, "progress": progress,
        }  # fmt: skip
        result: Blend | MultiTargetBlend
        if len(targets) > 1:
            if cascade or match or max_error:
                raise DescantError("a cascade is for one target: fit one for each")
            panels = descant.read_panels(files, targets, truth=truth, features=features, **reading)
            result = descant.blend_targets(panels, folds=folds, seed=seed, **chosen)
        else:
            only = targets[0] if targets else None
            panel = descant.read_panel(files, only, truth=truth, features=features, **reading)
            if panel.levels and metric and getattr(metric_named(metric), "reads", "") == "numbers":
                reading["task"] = reading["task"] or "regression"  # It scores the point forecasts.
                panel = descant.read_panel(files, only, truth=truth, **reading)
            result = descant.blend(
                panel,
                cascade=cascade,
                match=match,
                max_error=max_error,
                folds=folds,
                seed=seed,
                **chosen,
            )
        if output:
            progress("Drawing the report", 1, 1)
            page = descant.report(result).html.encode()
            write_files(stored.files(result, output) | {paths[1]: page})
    if as_json:
        print_json(blend_summary(result))
        return
    if isinstance(result, Mapping):
        show_blends(Console(), result)
    else:
        show_blend(Console(), result)
    if paths:
        say(Console(), f"Wrote {paths[0]} and {paths[1]}.")


def blend_summary(result: "Blend | MultiTargetBlend") -> dict[str, object]:
    if isinstance(result, Mapping):
        return {"targets": {target: blend_summary(one) for target, one in result.items()}}
    estimate, more = result.estimate, dict[str, object]()
    if result.levels and result.training:
        scores = result.training.forecast_scores
        more["coverage"] = scores.coverage_of(scores.output)
        more["gain_over_median"] = asdict(scores.gain_over_median)
    if cascade := result.cascade:
        cost = {
            "cost": cascade.cost.score,
            "cost_low": cascade.cost.low,
            "cost_high": cascade.cost.high,
        }
        more["cascade"] = asdict(cascade) | cost
    return {
        "metric": result.metric,
        "members": result.members,
        "estimate": estimate
        and {"score": estimate.score, "low": estimate.low, "high": estimate.high},
        "gain": estimate and asdict(estimate.gain),
        "baselines": result.baselines,
        "beats_constant": estimate and estimate.beats_constant,
        "estimated_scores": result.estimated_scores,
        "cost": result.cost,
        "method": result.method,
        "validation": estimate and estimate.method,
        **more,
        "notes": result.notes,
    }
