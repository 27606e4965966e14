"""Ids, groups, times, folds and weights: the columns that describe cases."""

from collections.abc import Mapping

import numpy as np
import polars as pl

from descant.aliases import Array
from descant.errors import DescantError, argument
from descant.tables.columns import as_numbers
from descant.tables.dates import as_times


def per_case_arrays(columns: Mapping[str, pl.Series], n_cases: int) -> dict[str, Array]:
    """Validate and encode the columns, which are keyed by their field in the Panel."""
    arrays = {}
    for role, column in columns.items():
        what = f"column {column.name!r} ({role})" if column.name else role
        if len(column) != n_cases:
            raise DescantError(f"{what} has {len(column):,} values for {n_cases:,} cases")
        if role not in ("ids", "label_times") and column.null_count():
            row = column.is_null().arg_true()[0]
            raise DescantError(
                f"{what}, row {row + 1}: the cell is empty. Fill it, or use {argument('ignore')}"
            )
        if role == "ids":
            plain = not column.null_count()
            arrays[role] = column.to_numpy().copy() if plain else np.array(column.to_list(), object)
        elif role in ("times", "label_times", "origins"):
            arrays[role] = as_times(column, what)
        elif role == "scales":
            arrays[role] = as_numbers(column, what).astype(np.float64)
            if not (arrays[role] > 0).all():
                raise DescantError(
                    f"{what}, row {arrays[role].argmin() + 1}: a scale must be above 0"
                )
        elif role == "weights":
            arrays[role] = _weights(as_numbers(column, what).astype(np.float64), what)
        else:
            arrays[role] = column.rank("dense").to_numpy().astype(np.int64) - 1
    if "origins" in arrays:
        arrays["origins"] = _safe_origins(arrays["origins"], arrays.get("times"))
    return arrays


def _safe_origins(origins: Array, times: Array | None) -> Array:
    """A round may forecast a week that has already ended. That week's truth is not known to it."""
    if times is None or times.dtype != origins.dtype:
        raise DescantError(
            f"origins need the times that are forecast, of the same kind: pass {argument('time')}"
        )
    earliest, round_ = np.unique(origins, return_inverse=True)
    np.minimum.at(earliest, round_, times)
    return earliest[round_]


def _weights(weights: Array, what: str) -> Array:
    if not (weights >= 0).all() or not weights.any():
        raise DescantError(f"{what}: case weights must be 0 or more, and not all 0")
    # Whole weights count as repeated rows. Others say only how cases compare, whatever their unit.
    return weights if (weights == np.rint(weights)).all() else weights / weights[weights > 0].mean()
