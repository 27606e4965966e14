"""Matching the cases of several tables of forecasts with each other, and with a table of truths."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
import polars as pl

from descant.aliases import Array
from descant.errors import DescantError, argument, listing
from descant.panel import Panel
from descant.reading import names as known
from descant.reading.alignment import filled
from descant.reading.forecast_tables import Forecasts, of_type, output_types
from descant.reading.forecast_time import named_like, time_columns, time_step
from descant.reading.missing import blanked
from descant.reading.roles import Options, each
from descant.reading.task import mostly_numbers
from descant.tables.columns import as_numbers, codes_of, without_missing_words
from descant.tables.dates import as_times, looks_like_dates, read_dates
from descant.tables.table import Table, no_such_column


def comparable(table: Table, name: str) -> pl.Series:
    """A key's column in one spelling, whichever tool wrote it: 06 is 6, and a date is a date."""
    column = table.as_typed(name)
    if column.dtype == pl.String:
        column = without_missing_words(column)
        if column.count() and looks_like_dates(column):
            return read_dates(column, f"{table.source}, column {name!r}", usual="%Y-%m-%d")
    if column.dtype.is_temporal():
        return column.cast(pl.Datetime("us"))
    text = column.cast(pl.String)
    return text.str.to_lowercase().str.replace(r"^(-?)0*(\d+?)(\.0*)?$", "${1}${2}")


def joined_cases(parts: Sequence[Forecasts]) -> tuple[pl.DataFrame, pl.DataFrame, list[Array]]:
    """Every case's key as typed and as compared, and for each table the numbers of its cases."""
    first = parts[0]
    if not first.key:
        if odd := [p for p in parts if p.table.height != first.table.height or p.key]:
            raise DescantError(
                f"{first.table.source} has no column that identifies a forecast, so it cannot be "
                f"matched with {odd[0].table.source}. Name one with {argument('id')}"
            )
        blank = pl.DataFrame(height=first.table.height)
        return blank, blank, [np.arange(first.table.height)] * len(parts)
    typed, compared = [], []
    for part in parts:
        own = [part.table.find(name) for name in first.key]
        if None in own or len(part.key) != len(first.key):
            raise DescantError(
                f"a forecast is identified by {listing(first.key, 12)} in {first.table.source}, but by "
                f"{listing(part.key, 12)} in {part.table.source}. Leave the extra columns out with "
                f"{argument('ignore')}"
            )
        names = dict(zip(first.key, map(str, own), strict=True))
        for name in (name for name in names.values() if known.fits(name, known.HORIZON)):
            if part.table.profile(name).form == "text" and mostly_numbers(part.table[name]):
                as_numbers(part.table[name], f"{part.table.source}, column {name!r}")
        typed.append(pl.DataFrame({k: part.table.as_typed(n) for k, n in names.items()}))
        compared.append(pl.DataFrame({k: comparable(part.table, n) for k, n in names.items()}))
    every, spelled = _stacked(compared), _stacked(typed)
    case = codes_of(every.to_struct().rank("dense"))
    rows = np.unique(case, return_index=True)[1]
    keys = pl.DataFrame([_usual_spelling(spelled[n], every[n]).gather(rows) for n in first.key])
    return keys, every[rows], np.split(case, np.cumsum([len(frame) for frame in typed])[:-1])


def one_origin_a_round(
    parts: Sequence[Forecasts], cases: pl.DataFrame, numbers: list[Array], origin: str, time: str
) -> tuple[Array, list[Array]] | None:
    """The cases to keep and the new `numbers`, if members give one round dates a few days apart."""
    made, due = (as_times(cases[name], f"column {name!r}") for name in (origin, time))
    if made.dtype != due.dtype or (step := time_step(due)) is None:
        return None
    ahead = pl.Series(origin, np.ceil((due - made) / step), nan_to_null=True)
    merged = codes_of(
        cases.with_columns(ahead.fill_null(pl.Series(made.astype(float)))).to_struct().rank("dense")
    )
    if merged.max() + 1 == len(cases):
        return None
    answered = defaultdict[str, list[Array]](list)
    for part, number in zip(parts, numbers, strict=True):
        for block in part.blocks:
            answered[block.member].append(number[block.cases])
    for own in map(np.unique, map(np.concatenate, answered.values())):
        if len(np.unique(merged[own])) < len(own):  # A member updates its forecast within a round.
            return None
    latest = np.argsort(made, kind="stable")[::-1]
    return latest[np.unique(merged[latest], return_index=True)[1]], [merged[n] for n in numbers]


def _stacked(frames: Sequence[pl.DataFrame]) -> pl.DataFrame:
    """A column that is wholly empty in a file has no type of its own."""
    untyped = (
        frame.with_columns(pl.lit(None).alias(n) for n in frame.columns if not frame[n].count())
        for frame in frames
    )
    return pl.concat(untyped, how="vertical_relaxed")


def _usual_spelling(typed: pl.Series, compared: pl.Series) -> pl.Series:
    if typed.n_unique() == compared.n_unique():
        return typed
    frame = pl.DataFrame({"typed": typed, "value": compared})
    # Of equally common spellings, 06 is the one that no tool has turned into a number.
    modes = pl.col("typed").mode().sort()
    usual = modes.get(modes.cast(pl.String).str.len_chars().fill_null(0).arg_max())
    return frame.select(usual.over("value")).to_series().alias(typed.name)


def truth_column(table: Table, cases: Sequence[str], target: str | None) -> str:
    """The truth's column in a table of truths. `cases` are the columns that it shares with the key."""
    if (name := table.find(target)) and table.profile(name).form != "text":
        return name
    if target is not None and name is None:
        raise no_such_column(target, argument("target"), [table])
    # A column with a bad cell counts too, so that the error can name that cell.
    numeric = table.only(
        n
        for n in table.names
        if n not in cases and (table.profile(n).numeric or known.fits(n, known.OBSERVED))
    )
    name = (
        named_like(numeric, known.OBSERVED)
        or (len(numeric.names) == 1 and numeric.names[0])
        or name
    )
    if not name:
        raise DescantError(
            f"name the truth in {table.source} with {argument('target')}: {listing(table.names, 12)}"
        )
    return name


def truth_table_of(table: Table, output_type: str, notes: list[str]) -> Table:
    """A hub's target data has rows for each output type, and for each time that it was published."""
    table = filled(table)
    kind = table.find("output_type")
    if kind and (usable := output_types(table, kind) & {output_type, "quantile", "mean", "median"}):
        table = of_type(table, kind, *usable)
    if (name := table.find("as_of")) is None:
        return table
    notes.append(
        f"{table.source} has versions in {name!r}, and each truth's latest is used. It may have been "
        "revised since the forecasts were made."
    )
    return table.take(comparable(table, name).arg_sort(descending=True, nulls_last=True).to_numpy())


def joined_truth(
    cases: pl.DataFrame, time: str | None, table: Table, options: Options, notes: list[str]
) -> tuple[Array, str, list[str]]:
    """Each case's truth, the truth's column, and the columns of `cases` that it was joined on."""
    shared = {name: own for name in cases.columns if (own := table.find(name))}
    if time and time not in shared and (own := time_columns(table, Options())[1]):
        shared[time] = own
    target = truth_column(table, list(shared.values()), options.target)
    what = f"{table.source}, column {target!r}"
    values = as_numbers(blanked(table[target], each(options.missing)), what).astype(float)
    if not cases.width and table.height == cases.height:
        return values, target, []
    if not shared or (time and time not in shared and not named_like(table, known.HORIZON)):
        raise DescantError(
            f"{table.source} must say which forecast each truth is for, by columns among "
            f"{listing(cases.columns, 12) or 'none'}. It has {listing(table.names, 12)}"
        )
    on = list(shared)
    truths = pl.DataFrame({name: comparable(table, own) for name, own in shared.items()})
    if odd := [name for name in on if truths[name].dtype != cases[name].dtype]:
        raise DescantError(
            f"{table.source}: {shared[odd[0]]!r} has {listing(table[shared[odd[0]]].head(1))}, which "
            f"is not like the forecasts' {odd[0]!r}. Write dates as 2024-01-31"
        )
    truths = truths.with_columns(pl.Series(" truth", values, nan_to_null=True)).drop_nulls(" truth")
    distinct = truths.unique(on if table.find("as_of") else None, keep="first", maintain_order=True)
    if (repeated := distinct.select(on).is_duplicated()).any():
        shown = listing(map(str, distinct.filter(repeated).select(on).row(0)), 12)
        raise DescantError(f"{table.source} has two truths for {shown}. Keep one")
    found = cases.select(on).join(distinct, on, "left", nulls_equal=True, maintain_order="left")
    if not found[" truth"].count():
        raise DescantError(
            f"no forecast has a truth in {table.source}, which is joined on {listing(on, 12)}. The first "
            f"forecast is for {listing(map(str, cases.select(on).row(0)), 12)}"
        )
    notes.append(f"The truth is {target!r} in {table.source}, joined on {listing(on, 12)}.")
    return found[" truth"].to_numpy(), target, on


def fitting_values(names: pl.Series, truth: Array, forecast: Array) -> list[str]:
    """Of several things that are forecast, such as cases and deaths, those that the truth is of."""
    errors = np.abs(forecast - truth) / np.maximum(np.abs(forecast) + np.abs(truth), 1e-300)
    frame = pl.DataFrame({"name": names, "error": errors}, nan_to_null=True).drop_nulls()
    typical = frame.group_by("name").agg(pl.col("error").quantile(0.25))
    # A forecast that is twice or half the truth has an error of a third.
    return sorted(
        typical.filter(pl.col("error") <= (pl.col("error").min() + 0.15).clip(1 / 3))["name"]
    )


def require_same_quantity(panel: Panel) -> None:
    """Stop if nearly every truth is under half, or over twice, all that the members forecast."""
    if panel.truth is None:
        return
    low, high = np.fmin.reduce(panel.values[..., 0]), np.fmax.reduce(panel.values[..., -1])
    middle = np.fmin.reduce(panel.values[..., len(panel.levels) // 2])
    known = (panel.truth > 0) & (middle > 0)
    below, above = (panel.truth < low) & (panel.truth < middle / 2), panel.truth > 2 * high
    for words, far in (("below", below), ("above", above)):
        if known.sum() >= 20 and far[known].mean() > 0.9:
            raise DescantError(
                f"nearly every truth is far {words} all the members' forecasts. Check that it is of the "
                "same quantity, in the same unit and summed over the same period"
            )
