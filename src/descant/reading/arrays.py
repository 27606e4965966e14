"""Panels from arrays."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, Unpack

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from descant.aliases import Label
from descant.errors import DescantError
from descant.panel.options import ArrayOptions
from descant.panel.schema import Schema
from descant.panel.type import Panel
from descant.reading.encoding import check_size, encode
from descant.reading.inference import as_ratings, infer_schema
from descant.reading.links import is_outside
from descant.reading.members import RawMember
from descant.reading.quantiles import completed_arrays, quantile_panel
from descant.tables.columns import as_series, profile


def from_arrays(
    predictions: Any,
    y: ArrayLike | None = None,
    *,
    members: Sequence[str] | None = None,
    classes: Sequence[Label] | None = None,
    quantiles: Sequence[float] | None = None,
    **options: Unpack[ArrayOptions],
) -> Panel:
    """See `Panel.from_arrays`."""
    if hasattr(predictions, "columns"):
        raise DescantError("this is a table, with a row per case: use Panel.from_frame")
    if isinstance(predictions, Mapping):
        members, predictions = members or list(predictions), list(predictions.values())
    if not hasattr(predictions, "__len__") or (len(predictions) and np.isscalar(predictions[0])):
        raise DescantError("predictions must be (members, cases) or (members, cases, classes)")
    check_size(len(predictions), len(predictions[0]) if len(predictions) else 0)
    names = [f"m{i}" for i in range(len(predictions))] if members is None else list(members)
    if len(names) != len(predictions):
        raise DescantError(f"there are {len(names)} names for {len(predictions)} members")
    if quantiles is not None or (
        (schema := options.get("schema")) and (quantiles := schema.levels)
    ):
        levels, values = completed_arrays(predictions, names, quantiles)
        truth, per_case = _described(y, options)
        schema = Schema("quantiles", tuple(map(str, names)), levels=levels)
        return quantile_panel(schema, values, truth, per_case, [])
    labels = () if classes is None else tuple(as_series(classes, "classes").to_list())
    raw = [raw_member(str(n), values, labels) for n, values in zip(names, predictions, strict=True)]
    panel = from_members(raw, len(predictions[0]), y, classes=labels, **options)
    return panel if options.get("schema") else as_ratings(panel, options.get("task"))


def raw_member(name: str, values: Any, classes: tuple[Label, ...] = ()) -> RawMember:
    """One member's column of predictions, or its (cases, classes) array."""
    shape = np.shape(values)
    if len(shape) == 2 and (shape[1] > 1 or len(classes) == 1):
        check_size(1, *shape)
        try:
            matrix = np.asarray(values)
            matrix = matrix if matrix.dtype == np.float32 else matrix.astype(float, copy=False)
        except ValueError as error:
            raise DescantError(f"member {name!r} must give probabilities: {error}") from None
        sample = matrix[:: len(matrix) // 1000 + 1]
        logits = is_outside(sample) and bool((sample < 0).any())
        return RawMember(name, lambda: matrix, None, classes, shape[1], logits)
    column = as_series(values, f"member {name!r}")
    return RawMember(name, lambda: column, profile(column))


def from_members(
    members: Sequence[RawMember],
    n_cases: int,
    y: ArrayLike | None,
    *,
    classes: tuple[Label, ...] = (),
    **options: Unpack[ArrayOptions],
) -> Panel:
    """Encode members that are all meant as members, with the arrays that describe the cases."""
    truth, per_case = _described(y, options)
    task, positive, schema = options.get("task"), options.get("positive"), options.get("schema")
    features = options.get("features")
    notes: list[str] = []
    if classes:
        # Classes that the caller lists exist even if no column and no case shows them.
        members = [replace(m, classes=classes) if m.profile else m for m in members]
        task = task or "classification"
    schema = schema and schema.select([member.name for member in members])
    schema = schema or infer_schema(members, truth, notes, task=task, positive=positive)
    panel = encode(schema, members, n_cases, truth, per_case, notes)
    return panel if features is None else panel.with_features(features)


def _described(
    y: ArrayLike | None, options: ArrayOptions
) -> tuple[pl.Series | None, dict[str, pl.Series]]:
    """The truth, and the other arrays that have a value for each case."""
    if unknown := options.keys() - ArrayOptions.__optional_keys__:
        raise TypeError(f"unexpected keyword argument {min(unknown)!r}")
    others = ("task", "positive", "features", "schema")
    given = {name: v for name, v in options.items() if v is not None and name not in others}
    truth = None if y is None else as_series(y, "y")
    return truth, {role: as_series(values, role) for role, values in given.items()}
