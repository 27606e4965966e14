"""Finding each of a schema's members in new tables: where its Layout says, or else by its name."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import PurePath

import numpy as np
import polars as pl

from descant.errors import DescantError, listing
from descant.panel.layout import Layout, Source
from descant.panel.schema import Schema
from descant.reading import names as known
from descant.reading.class_columns import class_groups, named_class
from descant.reading.evidence import Evidence
from descant.reading.labels import ClassIndex, ordered
from descant.reading.long import Answers
from descant.reading.members import Cells, RawMember
from descant.reading.missing import with_gaps
from descant.reading.roles import matches, role_by_name
from descant.reading.sources import load_member, member_name
from descant.tables.table import Table, folded, match_name

_SPLIT = r"(?:train|val|valid|validation|cv|holdout)"
_SPLIT_AFFIXES = re.compile(rf"^{_SPLIT}[_. -]|[_. -]{_SPLIT}$", re.IGNORECASE)

Place = tuple[Table, Source]


class Pairing:
    """Looks for a schema's members. `used` gathers the columns that hold those found."""

    def __init__(self, schema: Schema, notes: list[str]) -> None:
        self.schema, self.notes, self.classes = schema, notes, ClassIndex(schema.classes)
        self.layout = schema.layout or Layout("regression", "", {})
        self.saved, self.used = self.layout.members, set[str]()
        self._loaded: list[tuple[str, Table, str, Cells | None]] = []
        names = {folded(name) for name in schema.members}
        self._forms = {
            form for n in names for form in (n, member_name(n), _without_split(n), *n.split("/"))
        }
        self._forms |= {folded(c) for s in self.saved.values() if not s.own_file for c in s.columns}
        self._sharing = Counter(source.columns for source in self.saved.values())
        self._numbered = Counter(c.file for c in self.layout.columns if c.name.isdigit())

    def is_needed(self, table: Table) -> bool:
        """Whether a table may hold a member."""
        columns = {source.member_column for source in self.saved.values()}
        long = any(known.fits(n, known.MEMBER_NAMES) or n in columns for n in table.names)
        named = not self._forms.isdisjoint(_file_names(table))
        return long or named or any(map(self._mentions_member, (table.stem, *table.names)))

    def _mentions_member(self, text: str) -> bool:
        text = folded(text)
        starts = {text[:i].strip() for i, char in enumerate(text) if char in ":_. "}
        return not self._forms.isdisjoint((text, member_name(text), *starts))

    def in_long(self, given: Answers) -> list[RawMember]:
        """A long table's members, together where their answers are encoded alike."""
        voters, names = set(self.schema.label_members), dict.fromkeys(given.cells.members)
        links = {name: (centre, scale) for name, centre, scale in self.schema.links}
        alike: dict[object, dict[str, str]] = defaultdict(dict)
        for name in self.schema.members:
            if (found := match_name(name, names)) is not None:
                alike[name in voters, links.get(name), self.saved.get(name)][found] = name
        members = []
        for renamed in alike.values():
            answers = given.of_members(renamed.__contains__)
            cells = answers.cells._replace(members=tuple(renamed[n] for n in answers.cells.members))
            table, saved = answers.table, self.saved.get(cells.members[0])
            source = self._in_table(saved, table) if saved and saved.member_column else None
            if source is None:
                usual = [name for name in table.names if matches(name, "prediction")]
                source = self._only_source(
                    table, self._sources(table, usual or table.names), "prediction"
                )
            members.append(self._load(cells.members[0], table, source, cells))
        return members

    def in_wide(
        self, names: Sequence[str], tables: Sequence[Table], key: Sequence[str]
    ) -> list[RawMember]:
        """Those of the named members that the tables hold."""
        files = _files_by_name(tables)
        places = {name: self._saved_places(name, tables, files) for name in names}
        if lost := [name for name in names if not places[name]]:
            offered = self._by_name(lost, tables, key, files)
            for name in lost:
                found = match_name(name, offered) or match_name(member_name(name), offered)
                places[name] = offered[found] if found else []
        if twice := next((name for name in names if len(places[name]) > 1), None):
            raise DescantError(
                f"two files hold member {twice!r}: pass only the one to predict from"
            )
        return [self._load(name, *places[name][0]) for name in names if places[name]]

    def asked(self, n_cases: int) -> pl.DataFrame:
        """For each member that was found, the cases whose cell holds anything at all."""
        masks = {}
        for name, table, column, cells in self._loaded:
            filled = table[column].is_not_null().to_numpy()
            if cells is None:
                masks[name] = filled
            else:
                grid = np.zeros((len(cells.members), n_cases), bool)
                grid[cells.member, cells.case] = filled
                masks |= dict(zip(cells.members, grid, strict=True))
        return pl.DataFrame(masks)

    def _load(
        self, name: str, table: Table, source: Source, cells: Cells | None = None
    ) -> RawMember:
        saved = self.saved.get(name, source)
        if len(saved.columns) > 1 and not saved.classes and source.form == "column":
            raise DescantError(
                f"{table.source}: member {name!r} needs the columns {listing(saved.columns)}"
            )
        self.used.update(source.columns)
        self._loaded.append((name, table, source.columns[0], cells))
        table = with_gaps(table, source.columns, self.layout.missing)
        source = replace(source, confident=saved.confident)
        return load_member(table, name, source, self.classes, self.notes, cells)

    def _saved_places(
        self, name: str, tables: Sequence[Table], files: dict[str, list[Table]]
    ) -> list[Place]:
        source = self.saved.get(name)
        if source is None or source.member_column:
            return []
        if source.own_file:
            # It may now be a column among others, if the column's name is its own.
            distinct = self._sharing[source.columns] == 1 and not known.is_generic(
                source.columns[0]
            )
            holders = _own_files(name, files) or (tables if distinct and len(tables) == 1 else [])
        else:
            holders = (
                tables if self._sharing[source.columns] == 1 else _own_files(source.file, files)
            )
        return [(table, found) for table in holders if (found := self._in_table(source, table))]

    def _in_table(self, source: Source, table: Table) -> Source | None:
        """The source with its columns as the table spells them, if it has them."""
        columns = tuple(filter(None, map(table.find, source.columns)))
        if len(columns) < len(source.columns):
            return None
        # A column 0 on its own is not the same as a column 0 beside a column 1.
        numbered = source.own_file and all(name.isdigit() for name in columns)
        expected = len(columns) + self._numbered[source.file]
        changed = numbered and sum(name.isdigit() for name in table.names) != expected
        return None if changed else replace(source, columns=columns)

    def _by_name(
        self,
        names: Sequence[str],
        tables: Sequence[Table],
        key: Sequence[str],
        files: dict[str, list[Table]],
    ) -> dict[str, list[Place]]:
        """What the tables offer, by every name that a member might know it by."""
        offered: dict[str, list[Place]] = defaultdict(list)
        owners = {id(table): name for name in names for table in _own_files(name, files)}
        for table in tables:
            owner, free = owners.get(id(table)), [name for name in table.names if name not in key]
            if not owner and len(tables) == 1:
                free = list(filter(self._mentions_member, free))
            sources = self._sources(table, free)
            named = {name: source for name, source in sources.items() if not source.own_file}
            for name, source in named.items():
                offered[name].append((table, source))
                offered[f"{member_name(table.stem)}/{name}"].append((table, source))
            if owner and match_name(owner, named) is None:
                usual = self.schema.columns.get(owner, owner)
                offered[owner].append((table, self._only_source(table, sources, usual)))
        return {member_name(name): places for name, places in offered.items()} | offered

    def _sources(self, table: Table, names: Sequence[str]) -> dict[str, Source]:
        classes = self.schema.classes
        groups = class_groups(Evidence(table, None), names, self.classes, True) if classes else {}
        for name, source in groups.items():
            numbered = source.own_file and source.classes == tuple(map(str, range(len(classes))))
            if numbered and any(label not in self.classes for label in source.classes):
                groups[name] = replace(source, classes=ordered(classes, None))
        grouped = {column for source in groups.values() for column in source.columns}
        return {name: Source(table.stem, (name,)) for name in names if name not in grouped} | groups

    def _only_source(self, table: Table, sources: dict[str, Source], usual: str) -> Source:
        """The predictions in a member's own file, or in a long table."""
        usable = [n for n, s in sources.items() if s.classes or role_by_name(table, n) is None]
        choices = (
            [name for name in usable if folded(name) == folded(usual)],
            [name for name in usable if sources[name].classes],
            usable,
            [name for name in usable if name != table.find(self.schema.target_name)],
            [name for name in usable if name == table.find(self.schema.target_name)],
        )
        if (chosen := next((choice[0] for choice in choices if len(choice) == 1), None)) is None:
            raise DescantError(
                f"{table.source}: cannot tell which of {listing(usable)} holds the predictions. "
                f"Name that column {usual!r}"
            )
        renamed = sources[chosen].form == "column" and folded(chosen) != folded(usual)
        label = named_class(chosen, self.classes) if renamed else None
        return sources[chosen] if label is None else replace(sources[chosen], classes=(label,))


def _file_names(table: Table, folders: bool = True) -> list[str]:
    """What a table's member may be called: after its file, or after folders on its path."""
    parts = PurePath(table.source).parent.parts if folders else ()
    runs = ["/".join(parts[i:j]) for j in range(len(parts), 0, -1) for i in range(j)]
    short = [_without_split(table.stem)] if folders else []
    with_file = [f"{run}/{member_name(PurePath(table.stem).name)}" for run in runs]
    names = (
        table.stem,
        member_name(table.stem),
        *short,
        *runs,
        *map(member_name, runs),
        *with_file,
    )
    return list(dict.fromkeys(map(folded, names)))


def _files_by_name(tables: Sequence[Table]) -> dict[str, list[Table]]:
    """The tables that answer to each name. A file's own name comes before any folder's."""
    files: dict[str, list[Table]] = {}
    for folders in (True, False):
        found = defaultdict(list)
        for table in tables:
            for name in _file_names(table, folders):
                found[name].append(table)
        files |= found
    return files


def _own_files(name: str, files: dict[str, list[Table]]) -> list[Table]:
    forms = (name, member_name(name), _without_split(name))
    return next((files[form] for form in map(folded, forms) if form in files), [])


def _without_split(name: str) -> str:
    """A name less the affixes that a member keeps in its name, but its file for new cases may lack."""
    return member_name(_SPLIT_AFFIXES.sub("", member_name(name)) or name)
