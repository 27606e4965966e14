"""Applying whatever was saved to files."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from descant.aliases import Array
from descant.errors import DescantError, argument, listing, prefixed
from descant.fusion.fitted import unanswered
from descant.panel import Panel
from descant.panel.map_reduce import summed
from descant.reading.files import read_like
from descant.reading.forecast_tables import of_members
from descant.reading.joining import Keyed, rows_for
from descant.reading.keys import key_in, keys_of
from descant.reading.matching import MayLack, from_tables_like
from descant.reading.raw import cases_in, with_feature_table
from descant.reading.roles import each
from descant.tables.files import read_table
from descant.tables.table import Table, no_such_column
from descant.workflows.blend_result import Blend
from descant.workflows.forecast_file import (
    forecast_table,
    is_forecast,
    layout_of,
    with_other_output_types,
)
from descant.workflows.multi_target_result import MultiTargetBlend
from descant.workflows.prediction_file import Predicted, by_class, own_table
from descant.workflows.shift import shift_notes
from descant.workflows.submission import like_sample

if TYPE_CHECKING:
    from descant.workflows.fitted_model import Model
    from descant.workflows.plain_estimator import PlainEstimator

#: The cases' keys if they have any, and what was predicted of each target.
Predictions = tuple[pl.DataFrame | None, dict[str, Predicted]]


@dataclass(frozen=True)
class NewCases:
    """The files to predict from, and how to read them."""

    paths: list[Path]
    features: Path | None = None
    ids: Sequence[str] = ()
    encoding: str | None = None
    allow_missing: bool = False

    def table(self, path: Path) -> Table:
        return read_table(path, self.encoding)

    @cached_property
    def feature_table(self) -> Table | None:
        return None if self.features is None else self.table(self.features)


def predict_files(
    stored: "Blend | MultiTargetBlend | Model | PlainEstimator", new: NewCases, like: Path | None
) -> tuple[pl.DataFrame, list[str]]:
    """The prediction file, and what the user should know of it."""
    notes: list[str] = []
    if isinstance(stored, Blend):
        allow_missing: MayLack = "all" if stored.cascade else new.allow_missing
        panel = read_like(new.paths, stored.schema, allow_missing, new.ids, new.encoding)
        if is_forecast(panel):
            return _forecasts(stored, panel, new, like)
        name = stored.schema.target_name or "prediction"
        keys, targets = panel.keys, {name: _by_blend(stored, panel, new, notes)}
    elif isinstance(stored, MultiTargetBlend):
        keys, targets = _by_blends(stored, new, notes)
    else:
        keys, targets = _by_model(stored, new, notes)
    table = like_sample(new.table(like), keys, targets, notes) if like else own_table(keys, targets)
    return table, list(dict.fromkeys(notes))


def _forecasts(
    blend: Blend, panel: Panel, new: NewCases, like: Path | None
) -> tuple[pl.DataFrame, list[str]]:
    if like:
        raise DescantError(
            f"forecasts come back in their input's layout: leave out {argument('like')}"
        )
    table, notes = forecast_table(panel, blend.fusion.apply(panel)), list(panel.notes)
    if silent := _n_unanswered(panel):
        notes.append(f"No member of the blend forecast {silent:,} cases, so they have no forecast.")
    # With no truth to learn from, a hub's other output types are combined by the same rule.
    if (
        blend.estimate is None
        and blend.method in ("mean", "median")
        and layout_of(panel).type_column
    ):
        sources = [of_members(new.table(path), blend.members) for path in new.paths]
        table, types = with_other_output_types(table, layout_of(panel), sources, blend.method)
        if types:
            notes = [note for note in notes if not note.startswith("The output type")]
            notes.append(f"The output types {listing(types)} are combined too, row by row.")
    return table, notes


def _by_blend(blend: Blend, panel: Panel, new: NewCases, notes: list[str]) -> Predicted:
    if new.feature_table is not None:
        panel = with_feature_table(panel, new.feature_table, None)
    notes += [*panel.notes, *blend.fusion.notes(panel), *shift_notes(blend.distributions, panel)]
    if blend.cascade:
        notes[:] = [note for note in notes if not note.startswith("There are no predictions")]
    elif silent := _n_unanswered(panel):
        usual = "class shares" if blend.classes else "mean"
        notes.append(f"No kept member answered {silent:,} cases; they get the training {usual}.")
    return Predicted.of(blend, panel)


def _by_blends(blends: MultiTargetBlend, new: NewCases, notes: list[str]) -> Predictions:
    tables, targets = list(map(new.table, new.paths)), {}
    first: Panel | None = None
    for target, blend in blends.items():
        with prefixed(f"target {target!r}"):
            panel = from_tables_like(tables, blend.schema, new.allow_missing, new.ids)
            first = first or panel
            # Targets keep different members, whose files may be in different orders.
            targets[target] = _by_blend(blend, _in_order_of(first, panel), new, notes)
    return first.keys if first else None, targets


def _in_order_of(first: Panel, panel: Panel) -> Panel:
    if panel.n_cases != first.n_cases:
        raise DescantError(
            f"it has {panel.n_cases:,} cases, but the first target has {first.n_cases:,}"
        )
    if first.keys is None or panel.keys is None or panel.keys.equals(first.keys):
        return panel
    wanted, held = (
        Keyed(Table.of(keys, source), tuple(keys.columns))
        for keys, source in ((first.keys, "the first target"), (panel.keys, "this target"))
    )
    return panel.take(rows_for(wanted, held).to_numpy())


def _by_model(model: "Model | PlainEstimator", new: NewCases, notes: list[str]) -> Predictions:
    """The files hold rows of features, one file after another."""
    from descant.workflows.plain_estimator import PlainEstimator

    keys, parts = [], []
    target = None if isinstance(model, PlainEstimator) else model.blend.schema.target_name
    for table in (cases_in(new.table(path)) for path in new.paths):
        for name in new.ids:
            if table.find(name) is None:
                raise no_such_column(name, argument("id"), [table])
        notes += table.notes
        keys.append(keys_of(table, key_in(table, new.ids or each(model.id_name))))
        if isinstance(model, PlainEstimator):
            parts.append(Predicted(*model.predict_table(table, new.ids)))
        else:
            parts.append(Predicted.of(model.blend, model.panel(table)))
    frames = [
        pl.DataFrame(height=len(part.answers)) if frame is None else frame
        for frame, part in zip(keys, parts, strict=True)
    ]
    joined = pl.concat(frames, how="diagonal_relaxed")
    return joined if joined.width else None, {target or "prediction": Predicted.joined(parts)}


def table_of(panel: Panel, answers: Array, output: Array) -> pl.DataFrame:
    """The prediction file for a panel's cases."""
    if is_forecast(panel):
        return forecast_table(panel, output)
    return own_table(panel.keys, {"": Predicted(answers, by_class(panel, output))})


@summed
def _n_unanswered(panel: Panel) -> int:
    return sum(int(np.count_nonzero(unanswered(block))) for _, block in panel.blocks())
