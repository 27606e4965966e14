"""When each forecast was made, and the time that it is for."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from descant.aliases import Array
from descant.errors import DescantError
from descant.panel import Panel
from descant.reading import names as known
from descant.reading.per_case import per_case_arrays
from descant.reading.roles import Options, each, matches, role_by_name
from descant.tables.columns import as_numbers
from descant.tables.dates import as_times, looks_like_dates
from descant.tables.table import Table


def named_like(table: Table, pattern: re.Pattern[str]) -> str | None:
    return next((name for name in table.names if known.fits(name, pattern)), None)


def time_columns(table: Table, options: Options) -> tuple[str | None, str | None]:
    """The columns of the origins and of the times, as far as the table has them."""
    origins = [n for pattern in known.ORIGINS for n in table.names if known.fits(n, pattern)]
    origins = [n for n in origins if n != table.find(options.time) and _holds_times(table, n)]
    origin = table.find(options.origin) or next(iter(origins), None)
    others = [name for name in table.names if name != origin and name not in origins]
    others.sort(key=lambda name: not known.fits(name, known.FORECAST_TIME))
    timed = (n for n in others if role_by_name(table, n) == "time" and _holds_times(table, n))
    return origin, table.find(options.time) or next(timed, None)


def key_times(keys: pl.DataFrame, options: Options) -> tuple[str | None, str | None]:
    """`time_columns` of a key, in which whole numbers are text as they were typed."""
    wholes = (column.cast(pl.Int64, strict=False) for column in keys if column.dtype == pl.String)
    keys = keys.with_columns(own for own in wholes if own.count() == keys[own.name].count())
    return time_columns(Table.of(keys), options) if keys.width else (None, None)


def _holds_times(table: Table, name: str) -> bool:
    return table.profile(name).form == "whole" or looks_like_dates(table[name])


def with_origin(tables: Sequence[Table], options: Options, notes: list[str]) -> Options:
    """The options, naming the origin and the time if the tables of point forecasts have both."""
    for table in tables:
        table = table.only(n for n in table.names if not matches(n, *each(options.ignore)))
        if not (options.origin or any(named_like(table, pattern) for pattern in known.ORIGINS)):
            continue
        origin, time = time_columns(table, options)
        if origin and time and (options.origin or _comes_first(table, origin, time)):
            notes.append(origin_note(origin, time))
            return replace(options, origin=origin, time=time)
    return options


def origin_note(origin: str, time: str) -> str:
    return f"Each forecast was made at its {origin!r}, for its {time!r}. It uses only truths known then."


def _comes_first(table: Table, origin: str, time: str) -> bool:
    try:
        made, due = (as_times(table[name], name) for name in (origin, time))
    except DescantError:
        return False
    return made.dtype == due.dtype and 2 * int(np.sum(made <= due)) > table.height


def time_step(times: Array) -> Array | None:
    """The usual distance between neighbouring times."""
    gaps = np.diff(np.unique(times[times == times]))
    return np.sort(gaps)[len(gaps) // 2] if len(gaps) else None


def origins_by_horizon(times: Array, horizons: pl.Series) -> Array | None:
    """Where no column gives the origins, they are so many steps before the times."""
    if (
        (step := time_step(times)) is None
        or not horizons.dtype.is_integer()
        or horizons.has_nulls()
    ):
        return None
    # Half a step more, since months differ in length and no origin may come out too late.
    return times - step * as_numbers(horizons, "the horizon").astype(int) - step // 2


def times_and_origins(
    cases: pl.DataFrame, origin: str | None, time: str | None, horizon: str | None,
    truth_table: Table | None, notes: list[str],
) -> dict[str, pl.Series]:  # fmt: skip
    """The `times` and `origins`. A horizon makes up for either."""
    made, due = (as_times(cases[n], f"column {n!r}") if n else None for n in (origin, time))
    steps = cases[horizon].cast(pl.Int64, strict=False) if horizon else None
    if due is None and made is not None:
        own = truth_table and time_columns(truth_table, Options())[1]
        spaced = as_times(truth_table[own], f"column {own!r}") if truth_table and own else made
        due, step = made, time_step(spaced)
        if steps is not None and step is not None and spaced.dtype == made.dtype:
            due = np.where(
                steps.is_null(),
                np.array(None, made.dtype),
                made + step * steps.fill_null(0).to_numpy(),
            )
            unit = f"{step / np.timedelta64(1, 'D'):g} days" if made.dtype.kind == "M" else step
            notes.append(f"Each forecast is for {horizon!r} times {unit} after its {origin!r}.")
    elif made is None and due is not None and steps is not None:
        made = origins_by_horizon(due, steps.fill_null(0))
        notes.append(f"Each forecast was made {horizon!r} steps before its {time!r}.")
    elif origin and time:
        notes.append(origin_note(origin, time))
    arrays = {"times": due, "origins": made}
    return {n: pl.Series(n, x, nan_to_null=True) for n, x in arrays.items() if x is not None}


def with_implied_origins(panel: Panel) -> Panel:
    """A panel of point forecasts, with origins if its key has a horizon beside the times."""
    if panel.origins is not None or panel.times is None or panel.keys is None or panel.classes:
        return panel
    if (name := named_like(Table.of(panel.keys), known.HORIZON)) is None:
        return panel
    origins = origins_by_horizon(panel.times, panel.keys[name].cast(pl.Int64, strict=False))
    if origins is None:
        return panel
    given = {"times": pl.Series(panel.times), "origins": pl.Series(origins)}
    note = f"Each forecast was made {name!r} steps before its time. It uses only truths known then."
    origins = per_case_arrays(given, panel.n_cases)["origins"]
    return replace(panel, origins=origins, notes=(*panel.notes, note))
