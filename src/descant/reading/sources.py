"""Loading the member that a table holds in some columns, and naming members after files."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import PurePath

import numpy as np
import polars as pl

from descant.aliases import Array
from descant.errors import listing
from descant.panel.kinds import ABSENT, LABEL_SMOOTHING
from descant.panel.layout import Source
from descant.reading.confidences import as_confidence
from descant.reading.encoding import as_probabilities, label_codes
from descant.reading.labels import ClassIndex
from descant.reading.members import Cells, RawMember
from descant.tables.columns import as_numbers
from descant.tables.table import Table

_AFFIX = r"(?:oof|test|pred|sub|submission|prediction)s?"
_AFFIXES = re.compile(rf"^(?:{_AFFIX}[_. -])+|(?:[_. -]{_AFFIX})+$", re.IGNORECASE)


def member_name(stem: str) -> str:
    """A file's or column's name without the affixes that only say which cases it covers.

    >>> member_name("lgb_oof"), member_name("sub-lgb"), member_name("test")
    ('lgb', 'lgb', 'test')
    """
    return _AFFIXES.sub("", stem) or stem


def named_by_folders(tables: Sequence[Table]) -> list[Table]:
    """The tables, with those whose file names do not tell them apart named after their folders."""
    alike = defaultdict(list)
    for i, table in enumerate(tables):
        says_nothing = re.fullmatch(_AFFIX, member_name(table.stem), re.IGNORECASE)
        alike["" if says_nothing else table.stem].append(i)
    named = list(tables)
    for stem, places in alike.items():
        folders = [PurePath(tables[i].source).parent.parts for i in places]
        shared = set.intersection(*map(set, folders))
        own = ["/".join(part for part in parts if part not in shared) for parts in folders]
        for i, folder in zip(places, own, strict=True):
            if folder:
                alone = own.count(folder) == 1 and (not stem or len(places) > len(tables) / 2)
                named[i] = replace(
                    tables[i], stem=folder if alone else f"{folder}/{tables[i].stem}"
                )
    return named


def load_member(
    table: Table,
    name: str,
    source: Source,
    classes: ClassIndex,
    notes: list[str],
    cells: Cells | None = None,
) -> RawMember:
    """The member that a table holds in the source's columns."""
    if source.form == "column":
        column, label = source.columns[0], next(iter(source.classes), None)
        load = partial(table.__getitem__, column)
        return RawMember(name, load, table.profile(column), score_class=label, cells=cells)
    if source.classes:
        logits = source.form == "logits"
        return RawMember(
            name,
            partial(_matrix, table, source, notes),
            None,
            source.classes,
            len(source.classes),
            logits,
            cells=cells,
        )
    spread = partial(_from_confidence, table, source, classes, notes, cells)
    return RawMember(name, spread, None, tuple(classes.classes), len(classes.classes), cells=cells)


def _matrix(table: Table, source: Source, notes: list[str]) -> Array:
    values = np.column_stack(
        [as_numbers(table[n], f"{table.source}, column {n!r}") for n in source.columns]
    )
    if source.form != "shares":
        return values
    totals = values.sum(axis=1, keepdims=True)
    if zeros := int((totals == 0).sum()):
        notes.append(
            f"{table.source}: {zeros:,} rows of {listing(source.columns, 2)} are all 0, "
            "and count as no answer."
        )
    return values / np.where(totals > 0, totals, np.nan)


def giving_confidence(
    table: Table, source: Source, names: Sequence[str], cells: Cells | None
) -> set[str]:
    """Those of a source's members that give a confidence with some label."""
    if source.form == "column" or source.classes:
        return set()
    given = table[source.columns[1]].is_not_null().to_numpy()
    return {
        names[k] for k in np.unique(cells.member[given] if cells else np.flatnonzero(given.any()))
    }


def _from_confidence(
    table: Table, source: Source, classes: ClassIndex, notes: list[str], cells: Cells | None
) -> Array:
    """Probabilities that give the label its confidence, and share the rest evenly."""
    (label, score), n_classes = source.columns, len(classes.classes)
    codes = label_codes(
        table[label], table.profile(label), f"{table.source}, column {label!r}", classes, notes
    )
    what = f"{table.source}, column {score!r}"
    confidence = as_probabilities(
        as_confidence(pl.Series(as_numbers(table[score], what)), source.form), what
    )
    blank, who = np.isnan(confidence), cells.member if cells else np.zeros(len(codes), int)
    # Of a member that never gives a confidence, a bare label is its usual answer.
    unsure = blank & (codes != ABSENT) & (source.confident | np.isin(who, who[~blank]))
    if unsure.any():
        notes.append(f"{what}: labels with no confidence count as unsure: {unsure.sum():,}.")
    # The label stays the likeliest class, however unsure the member is.
    confidence = (
        np.nan_to_num(np.where(unsure, 0, confidence), nan=1 - LABEL_SMOOTHING)
        .clip(1.002 / n_classes)
        .astype(np.float32)
    )
    values = np.repeat((1 - confidence[:, None]) / max(n_classes - 1, 1), n_classes, axis=1)
    values[np.arange(len(codes)), codes] = confidence
    values[codes == ABSENT] = np.nan
    return values
