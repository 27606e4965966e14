"""Applying whatever was saved to files."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl

from descant.files.panels import read_like
from descant.files.tables import read_table
from descant.fusion.fitted import per_class
from descant.panel import Array, Panel
from descant.panel.joining import id_columns
from descant.panel.raw import filled
from descant.panel.sheets import id_name_of
from descant.panel.table import Table, no_such_column
from descant.workflows import storage
from descant.workflows.blending import Blend


def stored_files(folder: Path) -> list[Path]:
    kept = (*folder.glob("*.json"), *folder.glob("*.skops")) if folder.is_dir() else ()
    return [storage.blend_path(folder), *kept]


def predict_files(
    folder: Path, paths: list[Path], id: str | None, allow_missing: bool, trust: Iterable[str]
) -> tuple[pl.DataFrame, list[str]]:
    """The prediction file, and what the user should know of it."""
    if not (folder / storage.MODEL_FILE).exists():
        blend = storage.load_blend(folder)
        return prediction_table(blend, read_like(paths, blend.schema, allow_missing, id))
    from descant.workflows.fitting.storage import load_model

    model, parts, notes = load_model(folder, trust), [], list[str]()
    for table in (filled(read_table(path)) for path in paths):
        panel = with_ids(model.panel(table), table, id, model.layout.id_name)
        parts.append(prediction_table(model.blend, panel)[0])
        notes += table.notes
    return pl.concat(parts, how="diagonal_relaxed"), notes


def with_ids(panel: Panel, table: Table, id: str | None, usual: str | None = None) -> Panel:
    """The panel of a table's rows, with that table's id column if it has one."""
    if id is not None and table.find(id) is None:
        raise no_such_column(id, "--id", [table])
    if (name := id_columns([table], id or usual)[0]) is None:
        return panel
    ids = table[name]
    values = np.array(ids.to_list(), object) if ids.null_count() else ids.to_numpy()
    return replace(panel, ids=values, schema=replace(panel.schema, id_name=id_name_of(ids)))


def prediction_table(blend: Blend, panel: Panel) -> tuple[pl.DataFrame, list[str]]:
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
