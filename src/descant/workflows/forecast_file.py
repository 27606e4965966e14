"""Forecasts as a table, in the layout that their members' forecasts came in."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from descant.aliases import Array
from descant.panel import Panel
from descant.panel.layout import ForecastLayout
from descant.reading.forecast_cases import comparable
from descant.reading.forecast_tables import long_columns, of_type, output_types
from descant.tables.columns import as_numbers
from descant.tables.table import Table

#: The output types that a hub's ensemble combines row by row.
_COMBINABLE = ("mean", "median", "pmf", "cdf")


def layout_of(panel: Panel) -> ForecastLayout:
    return (panel.schema.layout and panel.schema.layout.forecasts) or ForecastLayout()


def is_forecast(panel: Panel) -> bool:
    """Whether its predictions are written in a layout of their own."""
    return bool(panel.levels or layout_of(panel).columns)


def forecast_table(panel: Panel, output: Array) -> pl.DataFrame:
    """The cases that some member forecast."""
    layout, levels, answered = layout_of(panel), panel.levels or (0.5,), panel.present.any(axis=0)
    output = output.reshape(len(output), -1)
    keys = pl.DataFrame(height=panel.n_cases) if panel.keys is None else panel.keys
    if not layout.columns:
        suffixes = layout.suffixes or [f":{level:g}" for level in levels]
        suffixes = suffixes if panel.levels else [""]
        values = np.where(np.expand_dims(answered, 1), output, np.nan).T
        own = (
            pl.Series(f"prediction{s}", x, nan_to_null=True)
            for s, x in zip(suffixes, values, strict=True)
        )
        return keys.with_columns(own)
    cases = np.flatnonzero(answered)
    columns = {
        layout.type_column: pl.lit(layout.output_type),
        layout.level_column: pl.Series(np.tile(levels, len(cases)))
        if layout.output_type == "quantile"
        else pl.lit(None, pl.Float64),
        layout.value_column: pl.Series(output[cases].ravel()),
    }
    rows = (
        keys[cases.repeat(len(levels))]
        if keys.width
        else pl.DataFrame(height=len(cases) * len(levels))
    )
    return rows.with_columns(x.alias(name) for name, x in columns.items() if name).select(
        layout.columns
    )


def with_other_output_types(
    table: pl.DataFrame, layout: ForecastLayout, sources: Sequence[Table], rule: str
) -> tuple[pl.DataFrame, list[str]]:
    """The table with the mean or median of the members' other output types too, and those types.

    `sources` must hold only the members to combine.
    """
    parts, types = [], set[str]()
    for source in sources:
        if (columns := long_columns(source)) and all(map(source.find, layout.columns)):
            types |= (
                own := output_types(source, columns.type) & set(_COMBINABLE) - {layout.output_type}
            )
            rows = of_type(source, columns.type, *own)
            named = {name: str(rows.find(name)) for name in layout.columns}
            frame = {n: rows.as_typed(c).cast(pl.String) for n, c in named.items()}
            frame |= {f" {n}": comparable(rows, c).cast(pl.String) for n, c in named.items()}
            given = pl.Series(as_numbers(rows[columns.value], source.source), dtype=pl.Float64)
            parts.append(pl.DataFrame(frame | {str(layout.value_column): given.fill_nan(None)}))
    if not types:
        return table, []
    value, level = pl.col(str(layout.value_column)), str(layout.level_column)
    key = [name for name in layout.columns if name != layout.value_column]
    others = pl.concat(parts).group_by([f" {name}" for name in key], maintain_order=True)
    combined = others.agg(pl.col(key).first(), value.median() if rule == "median" else value.mean())
    total = value.sum().over([f" {name}" for name in key if name != level])
    is_pmf = pl.col(f" {layout.type_column}") == "pmf"
    combined = combined.with_columns(
        pl.when(is_pmf & (total > 0)).then(value / total).otherwise(value)
    )
    text = table.with_columns(pl.col(key).cast(pl.String))
    return pl.concat([text, combined.select(layout.columns)]), sorted(types)
