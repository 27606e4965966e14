"""Checking members' quantiles, and packing them into a Panel."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from descant.aliases import Array
from descant.errors import DescantError, argument, listing
from descant.panel import Panel, Schema
from descant.panel.quantiles import at_levels, centre, checked_levels, completed, wild_forecasts
from descant.reading.encoding import case_arrays, missing_members


def quantile_panel(
    schema: Schema,
    values: Array,
    truth: pl.Series | None,
    per_case: Mapping[str, pl.Series],
    notes: list[str],
) -> Panel:
    """A panel of (members, cases, levels) that are in order. Wild forecasts become gaps."""
    if (wild := wild_forecasts(values)).any():
        values[wild] = np.nan
        names = np.compress(wild.any(axis=1), schema.members).tolist()
        notes.append(f"Forecasts of {listing(names)} that are wild count as none: {wild.sum():,}.")
    if (absent := np.isnan(values[..., 0])).all():
        raise DescantError("no member gives a forecast: each needs its level, or two others")
    arrays = case_arrays(schema, values.shape[1], truth, per_case)
    return Panel(schema, values, absent.sum(axis=1) > 0, notes=tuple(notes), **arrays)


def completed_arrays(
    predictions: Any, names: Sequence[str], quantiles: Sequence[float]
) -> tuple[tuple[float, ...], Array]:
    """The levels from low to high, and (members, cases, levels) in that order."""
    given = checked_levels(quantiles)
    try:
        values = np.array([np.asarray(own, float) for own in predictions])
    except (TypeError, ValueError) as error:
        raise DescantError(
            f"quantiles must be numbers, as many from each member: {error}"
        ) from None
    if values.ndim != 3 or values.shape[2] != len(given):
        raise DescantError(
            f"for {len(given)} levels, predictions must be (members, cases, {len(given)}), "
            f"not {values.shape}"
        )
    if len(set(names)) < len(names):
        raise DescantError(f"two of the members {listing(names)} have one name: rename one")
    levels = tuple(sorted(given))
    rows = values.reshape(-1, len(levels))[:, np.argsort(given)]
    return levels, completed(rows, levels, levels).reshape(values.shape)


def as_points(panel: Panel) -> Panel:
    """The members' medians, as a panel of numbers."""
    points = panel.with_values(np.ascontiguousarray(centre(panel.values, panel.levels)))
    return replace(points, schema=replace(panel.schema, kind="numbers", levels=()))


def conform_forecasts(panel: Panel, schema: Schema, allow_missing: bool) -> Panel:
    """A panel's forecasts by the schema's members, at its levels. The truth is left behind."""
    if schema.levels and not panel.levels:
        raise DescantError(
            f"the blend combines quantiles, but these predictions are {panel.kind}. Give the columns "
            f"for their levels, or {argument('quantiles')} with arrays"
        )
    places = {name: i for i, name in enumerate(panel.members)}
    missing, notes = [name for name in schema.members if name not in places], list(panel.notes)
    forecasts = panel.schema.layout and panel.schema.layout.forecasts
    # In a hub, a team with no rows simply did not forecast this round.
    excused = allow_missing or (forecasts and forecasts.columns)
    if missing and (not excused or len(missing) == len(schema.members)):
        raise missing_members(missing)
    if missing:
        notes.append(f"There are no forecasts from {listing(missing)}; the others are blended.")
    if new := [name for name in panel.members if name not in schema.members]:
        notes.append(f"The blend does not use {listing(new)}. Fit it again to add a new member.")
    panel = as_points(panel) if panel.levels and not schema.levels else panel
    given = at_levels(panel.values, panel.levels, schema.levels) if schema.levels else panel.values
    values = np.full((len(schema.members), *given.shape[1:]), np.nan)
    for place, name in enumerate(schema.members):
        if name in places:
            values[place] = given[places[name]]
    layout = panel.schema.layout if panel.levels == schema.levels else None
    gaps = np.isnan(values.reshape(len(values), -1)).any(axis=1)
    timing = {name: getattr(panel, name) for name in ("ids", "keys", "times", "origins")}
    return Panel(
        replace(schema, layout=layout or schema.layout), values, gaps, notes=tuple(notes), **timing
    )
