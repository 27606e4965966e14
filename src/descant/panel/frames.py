"""Panels from tables: wide, long, or one per member."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from typing import Any

import polars as pl

from descant.errors import DescantError, listing
from descant.panel.candidates import candidates, member_name
from descant.panel.columns import RawMember, profile
from descant.panel.encoding import absent_member, check_size, encode, infer_schema, missing_members
from descant.panel.joining import id_columns, join
from descant.panel.labels import ClassIndex, ordered
from descant.panel.long import is_long, widen, without_members
from descant.panel.roles import (
    FEWEST_GROUPS,
    TRUTH_NAMES,
    Options,
    Role,
    counts_rows,
    role_by_content,
    role_by_name,
    split_columns,
)
from descant.panel.screening import Screen, add_shared_labels
from descant.panel.table import Table, folded, match_name, no_such_column
from descant.panel.task import choose_task, known_classes, truth_labels
from descant.panel.type import MAX_MEMBERS, Panel, Schema


@dataclass(frozen=True)
class _Sheet:
    """A wide table, in the panel's row order."""

    table: Table
    id: str | None
    #: In a table that was long, the members' columns.
    declared: list[str] | None


def from_frame(frame: Any, target: str | None = None, **options: Any) -> Panel:
    """See `Panel.from_frame`."""
    return from_tables([Table.of(frame)], None, Options(target, **options))


def from_tables(tables: Sequence[Table], truth_table: Table | None, options: Options) -> Panel:
    """Find the members, the truth and the other roles among the tables' columns."""
    notes: list[str] = []
    every = [*tables, truth_table] if truth_table else list(tables)
    if truth_table and options.target is None:
        options = replace(options, target=_only_column(truth_table))
    for option, name in options.named().items():
        where = [truth_table] if truth_table and option == "target" else every
        if not any(table.find(name) is not None for table in where):
            raise no_such_column(name, f"--{option.replace('_', '-')}", where)
    sheets = _aligned(_without(every, options.ignore), options, truth_table is not None, notes)
    given = {
        option: next(s.table[c] for s in sheets[::-1] if (c := s.table.find(name)) is not None)
        for option, name in options.named().items()
    }
    truth = given.get("target")
    found: dict[Role, pl.Series] = {}
    free = [_free_columns(sheet, options, truth, found) for sheet in sheets]
    if truth_table:
        free.pop()
    members, columns, index = _members(sheets[: len(free)], free, truth, options, found, notes)

    per_case = {
        f"{role}s": given[role]
        for role in ("group", "time", "weight", "label_time")
        if role in given
    }
    ids = _ids(sheets)
    if ids is not None and ids.drop_nulls().n_unique() < len(ids.drop_nulls()):
        found["group"] = ids
    per_case |= split_columns(found, per_case, notes) | ({} if ids is None else {"ids": ids})
    task = "regression" if index is None else "classification"
    schema = infer_schema(members, truth, notes, task=task, positive=options.positive, index=index)
    schema = replace(schema, columns=columns, id_name=_id_name(ids), target_name=options.target)
    return encode(schema, members, sheets[0].table.height, truth, per_case, notes)


def from_tables_like(
    tables: Sequence[Table], schema: Schema, allow_missing: bool = False, id: str | None = None
) -> Panel:
    """Pick the schema's members out of the tables. Nothing else in them is looked at."""
    notes: list[str] = []
    if id is not None and not any(table.find(id) is not None for table in tables):
        raise no_such_column(id, "--id", tables)
    classes = ClassIndex(schema.classes)
    names = {folded(name) for name in schema.members}
    forms = {form for name in names for form in (name, member_name(name), *name.split("/"))}
    # Files of dropped members may be passed along, but are not needed, so they cannot fail the join.
    used = [
        table
        for table in tables
        if len(tables) == 1
        or is_long(table)
        or any(_mentions(text, forms) for text in (table.stem, *table.names))
    ]
    if not used:
        raise missing_members(schema.members)
    sheets = _aligned(used, Options(id=id or schema.id_name), False, notes, schema.target_name)
    offered: dict[str, list[RawMember]] = defaultdict(list)
    for sheet in sheets:
        table = sheet.table
        free = sheet.declared or [n for n in table.names if n != sheet.id]
        own = [stem for stem in (table.stem, member_name(table.stem)) if folded(stem) in names]
        if not own:
            free = [name for name in free if _mentions(name, forms) or len(sheets) > 1]
        found = [member for member, _ in candidates(table, free, classes)]
        for member in found:
            offered[member.name].append(member)
            offered[f"{member_name(table.stem)}/{member.name}"].append(member)
        if own and match_name(own[0], [member.name for member in found]) is None:
            offered[own[0]].append(_file_member(table, found, own[0], schema))
    for name in list(offered):
        if member_name(name) not in offered:
            offered[member_name(name)] = offered[name]
    height = sheets[0].table.height
    members, missing = [], []
    for name in schema.members:
        key = match_name(name, offered)
        key = match_name(member_name(name), offered) if key is None else key
        if key is None:
            missing.append(name)
        elif len(offered[key]) > 1:
            raise DescantError(f"two files hold member {name!r}: pass only the one to predict from")
        members.append(
            absent_member(name, height) if key is None else replace(offered[key][0], name=name)
        )
    # In a long table a member with no rows simply gave no answers.
    excused = allow_missing or any(sheet.declared for sheet in sheets)
    if missing and (not excused or len(missing) == len(members)):
        raise missing_members(missing)
    if missing:
        notes.append(f"There are no predictions from {listing(missing)}; the others are blended.")
    ids = _ids(sheets)
    schema = replace(schema, id_name=_id_name(ids))
    return encode(schema, members, height, None, {} if ids is None else {"ids": ids}, notes)


def _mentions(text: str, names: set[str]) -> bool:
    """Whether a file or column could belong to one of the members."""
    text = folded(text)
    starts = {text[:i].strip() for i, char in enumerate(text) if char in ":_. "}
    return not names.isdisjoint((text, member_name(text), *starts))


def _file_member(table: Table, found: list[RawMember], name: str, schema: Schema) -> RawMember:
    """The predictions in a member's own file."""
    usable = [m for m in found if m.profile is None or role_by_name(table, m.name) is None]
    known = schema.columns.get(match_name(name, schema.members) or name, "")
    for choices in (
        usable,
        [m for m in usable if folded(m.name) == folded(known)],
        [m for m in usable if m.name != table.find(schema.target_name)],
    ):
        if len(choices) == 1:
            return choices[0]
    raise DescantError(
        f"{table.source}: cannot tell which of {listing(m.name for m in usable)} holds the "
        f"predictions. Name that column {known or name!r}"
    )


def _only_column(table: Table) -> str:
    names = [name for name in table.names if role_by_name(table, name) is None]
    if len(names) != 1:
        raise DescantError(
            f"name the truth's column in {table.source} with --target: {listing(names)}"
        )
    return names[0]


def _without(tables: list[Table], ignore: Sequence[str]) -> list[Table]:
    """The tables less the ignored columns: by name, by member, or by a pattern such as 'lgb_*'."""
    for pattern in [ignore] if isinstance(ignore, str) else ignore:
        wanted = folded(pattern)

        def stays(name: str, wanted: str = wanted) -> bool:
            text = folded(name)
            return not (
                text == wanted or text.startswith(f"{wanted}:") or fnmatchcase(text, wanted)
            )

        fewer = [table.only(filter(stays, table.names)) for table in tables]
        fewer = [without_members(table, stays) if is_long(table) else table for table in fewer]
        if [(t.names, t.height) for t in fewer] == [(t.names, t.height) for t in tables]:
            raise no_such_column(pattern, "--ignore", tables)
        tables = fewer
    return tables


def _aligned(
    tables: Sequence[Table],
    options: Options,
    has_truth: bool,
    notes: list[str],
    target: str | None = None,
) -> list[_Sheet]:
    for option, name in options.named().items():
        if option != "id" and all(table.find(name) is None for table in tables):
            raise DescantError(f"column {name!r} is both ignored and named by --{option}")
    wide, declared = [], []
    for table in tables:
        if len(table.names) > MAX_MEMBERS and not any(":" in name for name in table.names):
            check_size(len(table.names), table.height)
        # Where nothing marks a case, an empty row is a case that nobody answered.
        marked = table.find(options.target or target) is not None or is_long(table)
        if table.filled_rows is not None:
            filled = table.take(table.filled_rows)
            table = filled if marked or any(role_by_name(filled, n) for n in table.names) else table
        if not table.height:
            raise DescantError(f"{table.source} has no rows of data")
        members = None
        if is_long(table):
            required = {c for name in options.named().values() if (c := table.find(name))}
            table, members = widen(table, options.id, required)
        notes.extend(table.notes)
        wide.append(table)
        declared.append(members)
    ids = id_columns(wide, options.id)
    return list(map(_Sheet, join(wide, ids, has_truth, notes), ids, declared))


def _ids(sheets: Sequence[_Sheet]) -> pl.Series | None:
    return next((sheet.table[sheet.id] for sheet in sheets if sheet.id is not None), None)


def _id_name(ids: pl.Series | None) -> str | None:
    if ids is None:
        return None
    return "id" if ids.name.startswith(("Unnamed", "__index")) else ids.name or "id"


def _free_columns(
    sheet: _Sheet, options: Options, truth: pl.Series | None, found: dict[Role, pl.Series]
) -> list[str]:
    """The columns with no role, stated or announced by their name. Those with one go to `found`."""
    table, free = sheet.table, []
    taken = {sheet.id, *map(table.find, options.named().values())}
    declared = set(sheet.declared or ())
    for name in table.names:
        if name in taken or name in declared:
            continue
        if truth is None and folded(name) in TRUTH_NAMES and len(table.names) > 2:
            raise DescantError(
                f"{table.source}: column {name!r} looks like the truth. Pass --target {name}, or --ignore it"
            )
        role = role_by_name(table, name)
        if role == "id" and table.profile(name).distinct <= table.height / 2:
            role = "group"
        if role is None and sheet.declared:
            role = role_by_content(table, name)
        if role is not None:
            found.setdefault(role, table[name])
        elif not (table.height >= FEWEST_GROUPS and counts_rows(table, name)):
            free.append(name)
    target = table.find(options.target)
    if target is not None and truth is not None and not _same(table[target], truth):
        if sheet.declared:
            raise _disagreement(table, target)
        free.append(target)  # Submission files name their predictions after the truth.
    return sheet.declared or free


def _disagreement(table: Table, target: str) -> DescantError:
    return DescantError(
        f"{table.source} disagrees with the other files about {target!r}. Check that the rows line up"
    )


def _same(column: pl.Series, truth: pl.Series) -> bool:
    if column.dtype.is_numeric() and truth.dtype.is_numeric():
        return bool(((column.cast(pl.Float64) - truth).abs() <= 1e-5 * truth.abs()).all())
    return bool((column.cast(pl.String) == truth.cast(pl.String)).all())


def _members(
    sheets: Sequence[_Sheet],
    free: Sequence[list[str]],
    truth: pl.Series | None,
    options: Options,
    found: dict[Role, pl.Series],
    notes: list[str],
) -> tuple[list[RawMember], dict[str, str], ClassIndex | None]:
    """The members, the column of each that is named after its file, and the classes if any."""
    seen = None if truth is None else profile(truth)
    if seen is not None and not seen.filled:
        raise DescantError(f"the truth column {options.target!r} is empty")
    heads = ClassIndex(seen.counts if seen and options.task != "regression" else ())
    offers = [candidates(s.table, names, heads) for s, names in zip(sheets, free, strict=True)]
    every = [member for offer in offers for member, _ in offer]
    check_size(len(every) or 1, sheets[0].table.height)
    task, reason = choose_task(truth, seen, every, options.task)
    notes.insert(0, f"The task is {task}: {reason}.")
    index = None
    if task == "classification":
        labels = {} if truth is None or seen is None else truth_labels(truth, seen)
        index = known_classes(labels, every, notes)
        if truth is not None or not index.classes:
            add_shared_labels(index, every)
        ordered(index.classes, None)
    numeric = [member for member in every if member.profile and member.profile.numeric]
    numeric.sort(key=lambda member: member.profile.high if member.profile else 0)
    typical = numeric[len(numeric) // 2].load() if numeric and index is None else None
    screen = Screen(index, truth, typical)

    kept: list[tuple[RawMember, Table, bool]] = []
    refused: dict[str, list[str]] = defaultdict(list)
    for sheet, offer in zip(sheets, offers, strict=True):
        table, passed = sheet.table, []
        for member, columns in offer:
            what = f"{table.source}, column {member.name!r}"
            objection = None if sheet.declared else screen.objection(member, what)
            if objection is None:
                passed.append(member)
            elif (role := role_by_content(table, columns[0])) and role not in found:
                found[role] = table[columns[0]]
            else:
                refused[objection].append(
                    member.name if len(sheets) == 1 else f"{table.stem}/{member.name}"
                )
        target = table.find(options.target)
        if (
            passed
            and any(target == m.name for m, _ in offer)
            and [m.name for m in passed] != [target]
        ):
            raise _disagreement(table, str(target))
        holds_truth = len(sheets) == 1 and truth is not None and options.target is not None
        alone = len(passed) == 1 and not sheet.declared
        own_file = alone and not (holds_truth and target not in (None, passed[0].name))
        kept += [(member, table, own_file or not member.name) for member in passed]
    reasons = [f"Left out {listing(names)}: {why}." for why, names in refused.items()]
    if not kept:
        raise DescantError(
            f"{sheets[0].table.source}: no column holds predictions. {' '.join(reasons[:4])}"
        )
    notes.extend(reasons)
    return *_named(kept), index


def _named(kept: list[tuple[RawMember, Table, bool]]) -> tuple[list[RawMember], dict[str, str]]:
    """Name a member after its own file, or after its column, with the file if two columns clash."""
    short = Counter(member_name(table.stem) if own else m.name for m, table, own in kept)
    members, columns = [], {}
    for member, table, own_file in kept:
        name = member_name(table.stem) if own_file else member.name
        if short[name] > 1:
            name = table.stem if own_file else f"{member_name(table.stem)}/{name}"
        if own_file:
            columns[name] = member.name
        members.append(replace(member, name=name))
    return members, columns
