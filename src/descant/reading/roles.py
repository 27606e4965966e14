"""The columns that describe cases: what the user says of them, and what they look like."""

from collections.abc import Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import TypedDict

import numpy as np

from descant.aliases import Label
from descant.panel.layout import Role
from descant.reading import names
from descant.reading.task import mostly_numbers
from descant.tables.dates import looks_like_dates
from descant.tables.table import Table, folded

#: Unnamed text with at least this many values, each repeated, is an id and not a category.
#: Chosen by judgement.
FEWEST_GROUPS = 20

Several = str | Sequence[str] | None


class ReadOptions(TypedDict, total=False):
    """The keywords that describe a table's columns. `read_panel` documents them."""

    id: Several
    group: str | None
    time: str | None
    weight: str | None
    ignore: Several
    task: str | None
    positive: Label | None
    label_time: str | None
    origin: str | None
    by: str | None
    costs: str | None
    scale: str | None
    only: Several
    member: str | None
    prediction: Several
    missing: Label | Sequence[Label] | None
    encoding: str | None


@dataclass(frozen=True)
class Options:
    """What the user said about the columns. `read_panel` documents each field."""

    target: str | None = None
    id: Several = None
    group: str | None = None
    time: str | None = None
    weight: str | None = None
    ignore: Several = None
    task: str | None = None
    positive: Label | None = None
    label_time: str | None = None
    origin: str | None = None
    by: str | None = None
    costs: str | None = None
    scale: str | None = None
    only: Several = None
    member: str | None = None
    prediction: Several = None
    missing: Label | Sequence[Label] | None = None
    encoding: str | None = None

    @property
    def ids(self) -> tuple[str, ...]:
        return each(self.id)

    def named(self) -> dict[str, str]:
        """The columns that give one value for each case, by option."""
        options = ("target", "group", "time", "weight", "label_time", "scale", "origin", "by")
        return {o: name for o in options if (name := getattr(self, o)) is not None}


def each(given: Label | Sequence[Label] | None) -> tuple[str, ...]:
    """An option that takes one value or several, as several."""
    several = [given] if isinstance(given, Label) else () if given is None else given
    return tuple(map(str, several))


def matches(name: str, *patterns: str) -> bool:
    """Whether a column is one named, is of a member named, or fits a pattern such as 'lgb_*'."""
    text = folded(name)
    return any(
        text == wanted or text.startswith(f"{wanted}:") or fnmatchcase(text, wanted)
        for wanted in map(folded, patterns)
    )


def role_by_name(table: Table, name: str) -> Role | None:
    """The role that a column's name announces, if its content agrees."""
    if ":" in name and not folded(name).startswith("unnamed"):
        return None
    role = next((r for r, pattern in names.ROLES.items() if names.fits(name, pattern)), None)
    role = role or ("id" if names.CAMEL_ID.fullmatch(name) else None)
    if role is None:
        return None
    seen = table.profile(name)
    if (
        role == "id"
        and seen.counts
        and all(names.fits(str(x), names.FOLD_VALUES) for x in seen.counts)
    ):
        return "fold"
    if seen.form == "real":
        outside = role in ("time", "id") and not seen.within_unit
        return role if outside or role in ("weight", "scale") else None
    if role == "time" and seen.form == "text" and not looks_like_dates(table[name]):
        return None
    if role == "index" and seen.distinct < table.height:
        return role if seen.distinct > max(2, table.height / 100) else None  # Concatenated frames.
    return role if seen.filled else None


def role_by_content(table: Table, name: str) -> Role | None:
    """The role of a column that is no member."""
    seen = table.profile(name)
    if seen.form in ("date", "text") and looks_like_dates(table[name]):
        return "time"
    if seen.form == "text" and FEWEST_GROUPS <= seen.distinct <= table.height / 2:
        return "group"
    return None


def counts_rows(table: Table, name: str) -> bool:
    """Whether a column merely numbers the rows, from 0 or 1."""
    seen = table.profile(name)
    if seen.form != "whole" or seen.distinct != table.height or seen.low not in (0, 1):
        return False
    return bool((np.diff(table[name].to_numpy()) == 1).all())


def role_of(table: Table, name: str) -> Role | None:
    """The role of a column that describes the cases, and so is neither a member nor a feature."""
    role, seen = role_by_name(table, name), table.profile(name)
    if role is not None or table.height <= FEWEST_GROUPS:
        return role
    if seen.form == "text" and seen.distinct == table.height and not looks_like_dates(table[name]):
        return None if table[name].str.contains(" ").any() or mostly_numbers(table[name]) else "id"
    return "index" if counts_rows(table, name) else None


def repeats(table: Table, name: str) -> bool:
    """Whether an id column names groups of rows, and not single rows."""
    return 0 < table.profile(name).distinct < 0.9 * table.profile(name).filled
