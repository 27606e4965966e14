"""Reading new predictions of a saved blend's members."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Literal

from descant.errors import listing
from descant.panel.schema import Schema
from descant.panel.type import Panel
from descant.reading import names as known
from descant.reading.alignment import align, prepared
from descant.reading.encoding import absent_member, encode, missing_members
from descant.reading.forecasts import from_forecasts
from descant.reading.joining import Keyed
from descant.reading.keys import is_distinct, keys_of, output_name, own_key
from descant.reading.pairing import Pairing
from descant.reading.quantiles import conform_forecasts
from descant.reading.roles import Options, Several, each, role_by_name
from descant.reading.sources import named_by_folders
from descant.tables.table import Table

#: Whether the tables may lack some of the members, or even all of them.
MayLack = bool | Literal["all"]


def from_tables_like(
    tables: Sequence[Table], schema: Schema, allow_missing: MayLack = False, id: Several = None
) -> Panel:
    """Pick the schema's members out of the tables, from the columns that its Layout names.

    Where the tables lack those columns, or the schema has no Layout, members are found by their names.
    """
    if schema.levels or (schema.layout and schema.layout.forecasts):
        panel = from_forecasts(tables, None, Options(id=id), schema)
        return conform_forecasts(panel, schema, bool(allow_missing))
    notes: list[str] = []
    prepared(tables, Options(id=id))
    pairing = Pairing(schema, notes)
    # Files of dropped members may be passed along, but are not needed, so they cannot fail the join.
    needed = [t for t in named_by_folders(tables) if len(tables) == 1 or pairing.is_needed(t)]
    if not needed:
        raise missing_members(schema.members)
    aligned, _, keyed = align(needed, None, _saved_options(schema, needed, id), notes, by_name=True)
    members = [m for one in aligned if one.answers for m in pairing.in_long(one.answers)]
    long, wide = bool(members), [one.table for one in aligned if one.answers is None]
    found = {name for member in members for name in member.names}
    members += pairing.in_wide([n for n in schema.members if n not in found], wide, keyed.key)
    found |= {member.name for member in members}
    if missing := [name for name in schema.members if name not in found]:
        # In a long table a member with no rows simply gave no answers.
        if allow_missing != "all" and not ((allow_missing or long) and found):
            raise missing_members(missing)
        notes.append(f"There are no predictions from {listing(missing)}; the others are blended.")
    table = keyed.table
    members += [absent_member(name, table.height) for name in missing if not long]
    if not each(id) and not is_distinct(*keyed):
        spare = [
            n for n in table.names if n not in pairing.used and not _may_predict(table, n, pairing)
        ]
        keyed = Keyed(table, own_key(table, spare) or keyed.key)
    single = {"ids": table[keyed.key[0]]} if len(keyed.key) == 1 else {}
    schema = replace(schema, id_name=output_name(keyed.key[0]) if single else None)
    panel = encode(schema, members, table.height, None, single, notes)
    asked = pairing.asked(table.height) if allow_missing == "all" and found else None
    return replace(panel, keys=keys_of(*keyed), asked=asked)


def _saved_options(schema: Schema, tables: Sequence[Table], id: Several) -> Options:
    """The options that say what the Layout does, as far as the tables have its columns."""
    table = next((table for table in tables if not table.bare), tables[0])
    sources = schema.layout.members.values() if schema.layout else ()
    long = next((s for s in sources if any(t.find(s.member_column) for t in tables)), None)
    member = long.member_column if long else None
    saved = schema.layout.key if schema.layout else each(schema.id_name)
    key = tuple(filter(None, map(table.find, saved)))
    rows = (*key, *each(table.find(member)))
    # New cases may need more of their columns to tell them apart, such as a date beside a series.
    fits = (
        key and len(key) == len(saved) and ((member and len(key) == 1) or is_distinct(table, rows))
    )
    return Options(
        id=id or (key if fits else None), member=member, prediction=long.columns if long else None
    )


def _may_predict(table: Table, name: str, pairing: Pairing) -> bool:
    """Whether a column may be the truth or a dropped member, and so is no part of the key."""
    seen, schema = table.profile(name), pairing.schema
    if name == table.find(schema.target_name):
        return True
    if role_by_name(table, name) or known.fits(name, known.KEY_PARTS):
        return False
    return (
        all(label in pairing.classes for label in seen.counts) and bool(seen.counts)
        if schema.classes
        else seen.numeric
    )
