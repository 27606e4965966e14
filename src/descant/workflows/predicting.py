"""Applying a blend to files."""

import polars as pl

from descant.fusion.fitted import per_class
from descant.panel import Array, Panel
from descant.workflows.blending import Blend


def prediction_table(blend: Blend, panel: Panel) -> tuple[pl.DataFrame, list[str]]:
    """The prediction file, and what the user should know of it."""
    output, notes = blend.fusion.apply(panel), list(panel.notes)
    if silent := sum(int((~block.present.any(axis=0)).sum()) for _, block in panel.blocks()):
        usual = "class shares" if blend.classes else "mean"
        notes.append(f"No kept member answered {silent:,} cases; they get the training {usual}.")
    return table_of(panel, blend.answers(panel, output), output), notes


def table_of(panel: Panel, answers: Array, output: Array) -> pl.DataFrame:
    """The id if there is one, `prediction`, and a `p:<class>` column each."""

    def column(name: str, values: Array) -> pl.Series:
        return pl.Series(name, values.tolist() if values.dtype == object else values, strict=False)

    columns = [] if panel.ids is None else [column(panel.schema.id_name or "id", panel.ids)]
    columns.append(column("prediction", answers))
    if panel.classes:
        columns += map(column, (f"p:{label}" for label in panel.classes), per_class(output).T)
    return pl.DataFrame(columns)
