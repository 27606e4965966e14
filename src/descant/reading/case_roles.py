"""What each column that is no member is used for."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import cast

import polars as pl

from descant.errors import argument, listing
from descant.panel.layout import Column, Role
from descant.reading.alignment import AlignedTable
from descant.reading.joining import Keyed
from descant.reading.keys import is_distinct
from descant.reading.roles import FEWEST_GROUPS, Options, repeats, role_by_content, role_of
from descant.tables.table import Table

_EFFECTS = {
    "fold": "gives the estimate's folds",
    "time": "orders the cases, so that later ones are predicted from earlier ones",
    "group": "groups the cases: the estimate holds out whole groups",
}


def case_roles(
    aligned: Sequence[AlignedTable],
    truth_table: Table | None,
    keyed: Keyed,
    refused: Sequence[Column],
    given: Mapping[str, pl.Series],
    options: Options,
    notes: list[str],
) -> tuple[dict[str, pl.Series], list[Column], str | None]:
    """The values for each case by their field in the Panel, every column's role, and the series."""
    asked = {column.name: cast(Role, option) for option, column in given.items()}
    described = [(keyed.table, Column(keyed.table.stem, name, "key", "")) for name in keyed.key]
    columns = []
    for one in aligned:
        own = [column for column in refused if column.file == one.table.stem]
        if one.answers is not None:
            long = one.answers.long
            columns.append(Column(one.table.stem, long.member, "member_names", long.reason))
            varies = "it varies within a case, and is not the answer"
            columns += [
                c if c.role == "unused" else replace(c, role="unused", reason=varies) for c in own
            ]
            own = [
                _described(one.table, name, "it is the same for every member")
                for name in one.table.names
            ]
        described += [(one.table, column) for column in own if column.name not in keyed.key]
    if truth_table is not None:  # Its other columns are features, whose content says nothing here.
        named = [_described(truth_table, name, "") for name in truth_table.names]
        whole = [c for c in named if c.role in _EFFECTS and not truth_table[c.name].null_count()]
        described += [(truth_table, column) for column in whole if column.name not in keyed.key]
    described = [
        (t, c)
        for t, c in described
        if c.role == "key" or c.name not in (*asked, t.find(options.target))
    ]

    roles = [role_of(t, c.name) if c.role == "key" else c.role for t, c in described]
    found: dict[Role, pl.Series] = {}
    for by_name in (True, False):
        for i, (table, column) in enumerate(described):
            role = roles[i] if roles[i] != "unused" else None
            role = role if by_name or role else role_by_content(table, column.name)
            unnamed_part = column.role == "key" and role is None and not by_name and i == 0
            many = unnamed_part and table.profile(column.name).distinct >= FEWEST_GROUPS
            if (role == "id" or many) and repeats(table, column.name):
                role = "group"
            if role and (by_name or role not in found):
                roles[i] = role
                found.setdefault(role, table[column.name])
    if len(keyed.key) == 1 and not is_distinct(*keyed) and roles[0] != "time":
        found["group"], roles[0] = keyed.table[keyed.key[0]], "group"
    chosen = None if {"group", "time"} & given.keys() else _split_role(found)

    per_case = {f"{option}s": column for option, column in given.items()}
    per_case.pop("bys", None)
    if len(keyed.key) == 1:
        per_case["ids"] = keyed.table[keyed.key[0]]
    if keyed.key and not any(listing(keyed.key, 12) in note for note in notes):
        notes.append(f"A case is identified by {listing(keyed.key, 12)}.")
    for (_, column), role in zip(described, roles, strict=True):
        if (
            role == chosen
            and role
            and column.name == found[role].name
            and f"{role}s" not in per_case
        ):
            per_case[f"{role}s"] = found[role]
            notes.append(f"Column {column.name!r} {_EFFECTS[role]}.")
            columns.append(replace(column, role=role, reason=f"it {_EFFECTS[role]}"))
        elif column.role == "key":
            columns.append(
                replace(column, reason="as asked" if options.ids else "it identifies the case")
            )
        elif role in (None, "unused") or role == column.role == "unused":
            columns.append(column)
        elif role != chosen or column.name != found[role].name:
            use = f" ({argument(role)} would use it)" if role not in ("fold", "index") else ""
            columns.append(
                replace(column, role="unused", reason=f"it looks like the cases' {role}{use}")
            )
    holder = next(
        (t for t in (truth_table, *(one.table for one in aligned)) if t and t.find(options.target)),
        None,
    )
    if holder is not None:
        columns.insert(
            0, Column(holder.stem, str(holder.find(options.target)), "truth", "as asked")
        )
    columns += [Column(keyed.table.stem, name, role, "as asked") for name, role in asked.items()]
    groups = (
        c.name
        for (_, c), role in zip(described, roles, strict=True)
        if c.role == "key" and role == "group"
    )
    return per_case, columns, next(groups, None)


def _described(table: Table, name: str, otherwise: str) -> Column:
    return Column(table.stem, name, role_of(table, name) or "unused", otherwise)


def _split_role(found: Mapping[Role, pl.Series]) -> Role | None:
    """Of the columns found, the one that drives the estimate's splits."""
    usable = {r: c for r, c in found.items() if r in _EFFECTS and c.drop_nulls().n_unique() > 1}
    if "fold" in usable and "group" in usable:
        pairs = pl.DataFrame({"fold": usable["fold"], "group": usable["group"]})
        if FEWEST_GROUPS <= usable["group"].n_unique() < pairs.n_unique():
            del usable["fold"]  # These folds cut through the groups.
    return next((role for role in ("fold", "time", "group") if role in usable), None)
