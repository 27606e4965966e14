"""What members cost: a table with a row for each, or a column with a value for each answer."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl

from descant.aliases import PathLike
from descant.errors import DescantError, argument, listing
from descant.reading.alignment import AlignedTable, filled
from descant.reading.confidences import stem_of
from descant.reading.sources import member_name
from descant.tables.columns import as_numbers
from descant.tables.files import read_table
from descant.tables.table import Table, folded, no_such_column


def read_costs(path: PathLike) -> dict[str, float]:
    """Each member's cost, from a table with the columns `member` and `cost`, or just two."""
    table = filled(read_table(Path(path)))
    member, cost = table.find("member"), table.find("cost")
    if (member is None or cost is None) and len(table.names) == 2:
        member, cost = sorted(table.names, key=lambda name: table.profile(name).form != "text")
    if member is None or cost is None:
        raise DescantError(
            f"{path} must have the columns 'member' and 'cost', not {listing(table.names)}"
        )
    names = table[member].cast(str)
    if names.is_duplicated().any() or names.null_count():
        raise DescantError(f"{path} must name each member once, in column {member!r}")
    costs = as_numbers(table[cost], f"{path}, column {cost!r}")
    return dict(zip(names, costs.tolist(), strict=True))


def without_costs(
    aligned: Sequence[AlignedTable], name: str
) -> tuple[list[AlignedTable], pl.DataFrame]:
    """The tables less their columns of costs, and each member's cost on each case.

    A wide table has a column such as gpt_usd for each member.
    """
    rest, costs = [], dict[str, pl.Series]()
    for one in aligned:
        table, answers = one.table, one.answers
        if answers is None:
            ends = tuple(f"{mark}{folded(name)}" for mark in "_:-.| ")
            own = [column for column in table.names if folded(column).endswith(ends)]
            costs |= {column[: -len(name) - 1]: _amounts(table, column) for column in own}
            if column := table.find(name):
                costs[member_name(table.stem)] = _amounts(table, column)
            rest.append(
                replace(one, table=table.only(n for n in table.names if n not in (*own, column)))
            )
            continue
        cells, grid = answers.cells, np.full((len(answers.cells.members), table.height), np.nan)
        if column := answers.table.find(name):
            grid[cells.member, cells.case] = _amounts(answers.table, column)
        elif column := table.find(name):  # It is the same for every member.
            grid[:] = _amounts(table, column).to_numpy()
        else:
            raise no_such_column(name, argument("costs"), [answers.table])
        costs |= {
            member: pl.Series(row, nan_to_null=True)
            for member, row in zip(cells.members, grid, strict=True)
        }
        others = [t.only(n for n in t.names if n != column) for t in (table, answers.table)]
        rest.append(AlignedTable(others[0], replace(answers, table=others[1])))
    if not costs:
        raise DescantError(
            f"{argument('costs')}: there is no file {name!r}, and no such column. A wide table needs "
            f"one for each member, named like MEMBER_{name}"
        )
    return rest, pl.DataFrame(costs)


def named_as_members(costs: pl.DataFrame, members: Collection[str]) -> pl.DataFrame:
    """The costs of gpt are those of the member gpt_answer."""
    by_stem = {tuple(stem_of(name)): name for name in members}
    loose = (name for name in costs.columns if name not in members)
    found = {name: by_stem.get(tuple(stem_of(name)), name) for name in loose}
    return costs.rename({old: new for old, new in found.items() if new not in costs.columns})


def _amounts(table: Table, column: str) -> pl.Series:
    values = as_numbers(table[column], what := f"{table.source}, column {column!r}").astype(float)
    if (values < 0).any():
        raise DescantError(f"{what}: a cost must be 0 or more, not {np.nanmin(values):g}")
    return pl.Series(values, nan_to_null=True)
