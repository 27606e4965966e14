"""One table of forecasts: a hub's long layout, or a column for each member and level."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from pathlib import PurePath
from typing import NamedTuple

import numpy as np
import polars as pl

from descant.aliases import Array
from descant.errors import DescantError, argument, listing
from descant.panel.layout import ForecastLayout, Source
from descant.panel.quantiles import MAX_LEVELS, rounded_levels
from descant.reading import names as known
from descant.reading.forecast_time import named_like, time_columns
from descant.reading.keys import combined, first_rows, is_distinct, own_key, row_of_case, varies
from descant.reading.roles import Options, each, matches, role_by_name
from descant.reading.sources import member_name
from descant.tables.columns import as_numbers, codes_of
from descant.tables.table import Table, folded

#: The output types that are read, the first that a hub has.
OUTPUT_TYPES = ("quantile", "median", "mean", "point")
#: How a column's name ends, and the level for the number in it.
_SUFFIXES = (
    (r"-lo-(\d\d?(?:\.\d+)?)", lambda percent: 0.5 - percent / 200),
    (r"-hi-(\d\d?(?:\.\d+)?)", lambda percent: 0.5 + percent / 200),
    (r"-q-(\d\d?)", lambda percent: percent / 100),
    (r"(?:^|:|(?:^|[-_ ])ql?_?)(0?[.,]\d+)", float),
)
_ROUND = re.compile(r"^\d{4}-\d\d-\d\d-")


class Block(NamedTuple):
    """One member's forecasts of some of a table's cases."""

    member: str
    cases: Array
    levels: tuple[float, ...]
    values: Array


@dataclass(frozen=True)
class Forecasts:
    #: A row for each case.
    table: Table
    key: tuple[str, ...]
    blocks: list[Block]
    sources: dict[str, Source]
    layout: ForecastLayout
    #: In a wide table, what follows the member's name for each level.
    suffixes: dict[float, str]
    #: Members that give a point forecast only.
    point_only: tuple[str, ...] = ()


class LongColumns(NamedTuple):
    type: str | None
    level: str
    value: str


def long_columns(table: Table) -> LongColumns | None:
    level, value = named_like(table, known.LEVEL), named_like(table, known.VALUE)
    if level is None or value is None:
        return None
    kind = named_like(table, known.OUTPUT_TYPE)
    if kind and (folded(kind) == "output_type" or "quantile" in output_types(table, kind)):
        return LongColumns(kind, level, value)
    seen = table.profile(level)
    return LongColumns(None, level, value) if seen.form == "real" and seen.within_unit else None


def output_types(table: Table, column: str | None) -> set[str]:
    return {folded(str(x)) for x in table.profile(column).counts} if column else {"quantile"}


def of_type(table: Table, column: str | None, *wanted: str) -> Table:
    """The rows of some output types."""
    if column is None or output_types(table, column) <= set(wanted):
        return table
    kinds = table[column].cast(pl.String).str.strip_chars().str.to_lowercase()
    return table.take(kinds.is_in(wanted).arg_true().to_numpy())


def member_column(table: Table, options: Options) -> str | None:
    return table.find(options.member) or named_like(table, known.MEMBER_NAMES)


def file_member(table: Table) -> str:
    """A hub names a file after its round and its model: 2024-01-06-team-model.csv."""
    folder = PurePath(table.source).parent.name
    if folder and table.stem.endswith(f"-{folder}"):
        return folder
    return member_name(_ROUND.sub("", table.stem))


def of_members(table: Table, members: Iterable[str]) -> Table:
    """The rows of a long table that are by some members."""
    if (column := member_column(table, Options())) is None:
        return table if file_member(table) in members else table.take(np.arange(0))
    return table.take(
        table.as_typed(column).cast(pl.String).is_in(list(members)).arg_true().to_numpy()
    )


def long_forecasts(
    table: Table, columns: LongColumns, output_type: str, options: Options
) -> Forecasts | None:
    """None if the table has no rows of that type."""
    if not (table := of_type(table, columns.type, output_type)).height:
        return None
    member, described = member_column(table, options), _described(table, options)
    own = [n for n in table.names if n != member and role_by_name(table, n) != "index"]
    rest = [name for name in own if name not in columns]
    if options.target is None and (observed := named_like(table.only(rest), known.OBSERVED)):
        described.append(observed)
    key = tuple(name for name in rest if name not in described)
    case = reduce(combined, (codes_of(table.as_typed(n)) for n in key), np.zeros(table.height, int))
    levels = np.full(table.height, 0.5)
    if output_type == "quantile":
        levels = rounded_levels(as_numbers(table[columns.level], _where(table, columns.level)))
        if (odd := ~((levels >= 0) & (levels <= 1))).any():
            raise DescantError(
                f"{_where(table, columns.level)}: {table[columns.level][int(odd.argmax())]!r} is no "
                "level of a quantile. Write levels between 0 and 1, such as 0.9"
            )
    values = _numbers(table, columns.value)
    names = (
        table.as_typed(member)
        if member
        else pl.repeat(file_member(table), table.height, eager=True)
    )
    if names.has_nulls():
        raise DescantError(f"{_where(table, str(member))} has an empty cell. Fill it in")
    who = codes_of(names)
    by_member = np.split(np.argsort(who, kind="stable"), np.bincount(who).cumsum()[:-1])
    blocks = []
    for name, rows in zip(names.gather(first_rows(who)).cast(pl.String), by_member, strict=True):
        # Levels 0 and 1 have no normal score, and no weight in the pinball loss.
        rows = rows[(levels[rows] > 0) & (levels[rows] < 1) & ~np.isnan(values[rows])]
        if len(rows):
            blocks.append(_block(table, key, name, rows, case[rows], levels[rows], values[rows]))
    cases = table.only(rest).take(first_rows(case))
    for name in set(described) & set(rest):
        if varies(table[name], case):
            raise DescantError(f"{table.source}: a case has two values of {name!r}")
        column = table[name].gather(row_of_case(table[name], case))
        cases = replace(cases, loaders={**cases.loaders, name: column.clone})
    source = Source(
        table.stem, (columns.value,), "column", (), not member, member, "it holds forecasts"
    )
    layout = ForecastLayout(
        columns=tuple(name for name in own if name in key or name in columns),
        type_column=columns.type,
        level_column=columns.level,
        value_column=columns.value,
        output_type=output_type,
    )
    return Forecasts(cases, key, blocks, {block.member: source for block in blocks}, layout, {})


def _block(
    table: Table, key: Sequence[str], member: str, rows: Array, case: Array, level: Array, value: Array
) -> Block:  # fmt: skip
    (cases, row), (levels, column) = (np.unique(x, return_inverse=True) for x in (case, level))
    if len(levels) > MAX_LEVELS:
        raise DescantError(
            f"{member!r} gives {len(levels):,} levels, and the limit is {MAX_LEVELS:,}"
        )
    grid = np.full((len(cases), len(levels)), np.nan)
    grid[row, column] = value
    if (differs := grid[row, column] != value).any():
        shown = listing(table.as_typed(name)[int(rows[differs.argmax()])] for name in key)
        raise DescantError(
            f"{table.source}: {member!r} gives two different values for level "
            f"{level[differs.argmax()]:g} of {shown or 'one case'}. Keep one, or add the column that "
            "tells them apart"
        )
    return Block(member, cases, tuple(levels.tolist()), grid)


def level_columns(names: Iterable[str]) -> dict[str, dict[float, str]]:
    """For each member whose columns are named for levels, the column of each level."""
    names, found = list(names), defaultdict[str, dict[float, str]](dict)
    for name in (name for name in names if name[-1:].isdigit()):
        for pattern, level_of in _SUFFIXES:
            if match := re.search(f"{pattern}$", name, re.IGNORECASE):
                level = round(level_of(float(match[1].replace(",", "."))), 6)
                if 0 < level < 1:
                    found[name[: match.start()]][level] = name
                break
    spelled = {folded(name): name for name in names}
    for member, columns in found.items():
        points = (f"{member}-median", member) if member else ("median", "mean")
        if point := next(filter(None, (spelled.get(folded(name)) for name in points)), None):
            columns.setdefault(0.5, point)
    return {member: dict(sorted(columns.items())) for member, columns in found.items()}


def point_members(table: Table, options: Options) -> list[str]:
    """The columns that look like members of a Nixtla frame, but have no interval."""
    members = level_columns(table.names)
    used = {folded(n) for m, own in members.items() for n in (m or "mean", *own.values())}
    used |= {folded(name) for name in (*options.ids, *options.named().values(), "y")}
    return [
        name
        for name in table.names
        if folded(name) not in used
        and table.profile(name).form == "real"
        and role_by_name(table, name) is None
        and matches(name, *each(options.only) or [name])
        and any("-lo-" in folded(column) for column in table.names)
    ]


def wide_forecasts(table: Table, options: Options) -> Forecasts:
    members, point_only = level_columns(table.names), point_members(table, options)
    used = {column for member, own in members.items() for column in (member, *own.values())}
    rest = [name for name in table.names if name not in used and name not in point_only]
    free = [name for name in rest if name not in _described(table, options)]
    free = [name for name in free if not known.fits(name, known.OBSERVED)]
    named = (*options.ids, *filter(None, time_columns(table, options)))
    parts = [*map(table.find, named), *(() if options.ids else own_key(table, free))]
    parts += [name for name in free if role_by_name(table, name) in ("id", "group")]
    key = [name for name in table.names if name in parts]
    if key and not is_distinct(table, key):
        raise DescantError(
            f"{table.source}: {listing(key)} do not tell the rows apart. Remove the repeats, or name "
            f"every column that identifies a forecast with {argument('id')}"
        )
    blocks, sources, suffixes = [], {}, {}
    for member, columns in members.items():
        name, values = member or file_member(table), [_numbers(table, n) for n in columns.values()]
        blocks.append(Block(name, np.arange(table.height), tuple(columns), np.column_stack(values)))
        reason = "it holds quantiles"
        sources[name] = Source(
            table.stem, tuple(columns.values()), own_file=not member, reason=reason
        )
        for level, column in columns.items():
            suffix = column[len(member) :] if member else f":{level:g}"
            suffixes[level] = "" if folded(suffix) == "-median" else suffix
    return Forecasts(
        table.only(rest), tuple(key), blocks, sources, ForecastLayout(), suffixes,
        tuple(point_only),
    )  # fmt: skip


def _described(table: Table, options: Options) -> list[str]:
    """The columns that say something of a case, and are no part of its key."""
    given = (options.target, options.weight, options.scale, options.label_time)
    found = [name for name in map(table.find, given) if name]
    # In a hub, `target` says what is forecast.
    return [name for name in found if name != "target" or table.profile(name).form != "text"]


def _numbers(table: Table, name: str) -> Array:
    """An infinite quantile counts as none."""
    column = table[name]
    if column.dtype.is_float():
        return column.cast(pl.Float64).to_numpy()
    return as_numbers(column, _where(table, name)).astype(float)


def _where(table: Table, name: str) -> str:
    return f"{table.source}, column {name!r}"
