"""Applying a blend to files."""

import polars as pl

from descant.fusion.fitted import per_class
from descant.panel import Panel
from descant.workflows.blending import Blend


def prediction_table(blend: Blend, panel: Panel) -> tuple[pl.DataFrame, list[str]]:
    """The id, `prediction` and a `p:<class>` column each, with what the user should know."""
    output, notes = blend.fusion.apply(panel), list(panel.notes)
    columns = [pl.Series("prediction", blend.answers(panel, output).tolist(), strict=False)]
    if panel.ids is not None:
        ids = panel.ids.tolist() if panel.ids.dtype == object else panel.ids
        columns.insert(0, pl.Series(panel.schema.id_name, ids))
    if blend.classes:
        columns += map(pl.Series, (f"p:{label}" for label in blend.classes), per_class(output).T)
    if silent := sum(int((~block.present.any(axis=0)).sum()) for _, block in panel.blocks()):
        usual = "class shares" if blend.classes else "mean"
        notes.append(f"No kept member answered {silent:,} cases; they get the training {usual}.")
    return pl.DataFrame(columns), notes
