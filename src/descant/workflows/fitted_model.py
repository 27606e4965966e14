"""A fitted ensemble: its kept members, how each reads a table, and their blend."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cache, cached_property, partial
from typing import Any

import narwhals as nw
import numpy as np
import polars as pl

from descant.aliases import Array, Label
from descant.errors import DescantError
from descant.fusion.cascade import Cascade, Walk
from descant.panel import Panel
from descant.panel.kinds import KINDS
from descant.panel.outputs import output_shape
from descant.parallel.forks import with_openmp
from descant.pools.data import Inputs, Predictor
from descant.pools.encoder import Encoder
from descant.reading.encoding import placeholder
from descant.reading.estimator_inputs import (
    ColumnType,
    as_trained,
    column_types,
    encoded_categories,
    frame_library,
)
from descant.reading.estimators import rows_of
from descant.reading.features import Feature, find_columns, table_of
from descant.serialization.skops_files import naming_version_changes
from descant.serialization.trust import parts_in
from descant.tables.table import Table
from descant.training.out_of_fold import Fit, class_columns, panel_of
from descant.workflows.blend_result import Blend

_ROWS_AT_ONCE = 50_000


@dataclass(frozen=True)
class InputColumns:
    """The table that a model was trained on."""

    columns: tuple[str, ...]
    #: Those of them that are encoded.
    features: tuple[Feature, ...]
    #: "pandas", "polars" or "pyarrow"; None for an array, whose columns go by position.
    library: str | None = None
    id_name: str | None = None
    #: The id columns that the user named, which may be several.
    keys: tuple[str, ...] = ()
    #: How each column was held. Empty in a version 1 file.
    types: dict[str, ColumnType] = field(default_factory=dict)


@dataclass(frozen=True)
class Call:
    """One fit of a member, with the rows as it reads them."""

    member: Predictor
    inputs: Inputs

    def __call__(self, rows: Array | None = None) -> Array:
        return self.member.output(
            self.inputs if rows is None else Inputs(rows_of(self.inputs.X, rows))
        )


@dataclass(frozen=True)
class Model:
    inputs: InputColumns
    blend: Blend
    #: In sorted order, as the members give them. None for numbers.
    classes: Array | None
    #: Each kept member's fits, by its name.
    members: dict[str, list[Fit]]
    #: The versions that it was saved with, if it was loaded.
    libraries: dict[str, str] = field(default_factory=dict)

    @property
    def id_name(self) -> str | tuple[str, ...] | None:
        return self.inputs.keys or self.inputs.id_name

    def panel(self, X: Any) -> Panel:
        """What the kept members predict."""
        with naming_version_changes(self.libraries):
            return with_openmp(lambda: self._panel(X))

    def _panel(self, X: Any) -> Panel:
        outputs = self._member_outputs(X)
        return panel_of(
            self.blend.schema, self.classes, map(outputs.__getitem__, self.blend.schema.members)
        )

    def _member_outputs(self, X: Any) -> dict[str, Array]:
        parts: dict[str, list[Array]] = {name: [] for name in self.members}
        for calls in self.member_calls(X):
            for name, own in calls.items():
                parts[name].append(np.mean([call() for call in own], axis=0))
        return {name: np.concatenate(own) for name, own in parts.items()}

    def member_calls(self, X: Any) -> Iterator[dict[str, list[Call]]]:
        """For each block of rows, once it is read and encoded, the calls that give members' outputs."""
        table = self._table(X)
        reads = {fit[0] for fits in self.members.values() for fit in fits}
        given = Inputs(self._as_given(X, table)) if "table" in reads else None
        features = self._features(table) if reads - {"table"} else {}
        step = table.height if given else _ROWS_AT_ONCE
        for start in range(0, table.height, step):
            rows = {name: column.slice(start, step) for name, column in features.items()}
            encoded = cache(partial(_encoded, rows))
            yield {
                name: [
                    Call(member, encoded(encoder)[how] if encoder else given or Inputs(X))
                    for how, encoder, member in fits
                ]
                for name, fits in self.members.items()
            }

    def probabilities(self, X: Any) -> Array:
        """In the order of `classes`."""
        assert self.classes is not None
        panel, output = self._fused(X)
        columns = np.argsort(class_columns(panel.schema, self.classes))
        return panel.output_shape.per_class(output)[:, columns]

    def predict(self, X: Any) -> Array:
        answers = self.blend.answers(*self._fused(X))
        return answers if self.classes is None else answers.astype(self.classes.dtype)

    def _fused(self, X: Any) -> tuple[Panel, Array]:
        """A panel of the blend's schema, and the fused output."""
        if isinstance(cascade := self.blend.fusion, Cascade):
            with naming_version_changes(self.libraries):
                walks = with_openmp(lambda: [self._walk(cascade, c) for c in self.member_calls(X)])
            return placeholder(self.blend.schema), np.concatenate(walks)
        panel = self.panel(X)
        return panel, self.blend.fusion.apply(panel)

    def _walk(self, cascade: Cascade, calls: dict[str, list[Call]]) -> Array:
        schema, n_rows = self.blend.schema, len(calls[cascade.members[0]][0].inputs)
        walk = Walk(cascade, KINDS[schema.kind], output_shape(len(schema.classes)), n_rows)
        while not walk.finished:
            rows = walk.open if walk.stage else None
            output = np.mean([call(rows) for call in calls[walk.member]], axis=0)
            walk.advance(panel_of(schema.select([walk.member]), self.classes, [output]).values[0])
        return walk.output

    def _table(self, X: Any) -> Table:
        table, columns = table_of(X), self.inputs.columns
        if not table.height:
            raise DescantError(f"{table.source} has no rows of data")
        if self.inputs.library is not None and not table.bare:
            return table
        if len(table.names) != len(columns):
            raise DescantError(
                f"{table.source} has {len(table.names)} features, but Descant is expecting "
                f"{len(columns)} features as input"
            )
        pairs = list(zip(columns, table.names, strict=True))
        typed = {new: partial(table.as_typed, old) for new, old in pairs}
        return replace(
            table, loaders={new: table.loaders[old] for new, old in pairs}, text_loaders=typed
        )

    def _features(self, table: Table) -> dict[str, pl.Series]:
        features = self.inputs.features
        found = list(zip(features, find_columns(table, [f.name for f in features]), strict=True))
        # In a version 1 file a duration is a number, in the unit that it then had.
        return {f.name: f.read(table, name, strict=bool(self.inputs.types)) for f, name in found}

    @cached_property
    def _categories(self) -> dict[str, list[Label]]:
        return encoded_categories(parts_in(self.members))

    def _as_given(self, X: Any, table: Table) -> Any:
        """The table in the form that the members which read it whole were trained on."""
        columns, library = self.inputs.columns, self.inputs.library
        if library is None and not isinstance(X, Table):
            return np.asarray(X)
        if (
            library == frame_library(X)
            and not isinstance(X, Table)
            and set(columns) <= set(table.names)
        ):
            types = self.inputs.types
            if not types or column_types(X, table.only(columns)) == types:
                return nw.from_native(X)[:, list(columns)].to_native()
        return as_trained(table, columns, library, self.inputs.types, self._categories)


def _encoded(rows: dict[str, pl.Series], encoder: Encoder) -> dict[str, Inputs]:
    matrix = encoder.transform(rows)
    return {"encoded": Inputs(matrix), "filled": Inputs(encoder.filled(matrix))}
