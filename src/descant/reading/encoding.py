"""The one place where labels are encoded and probability columns are aligned by class."""

from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from descant.aliases import Array, Label
from descant.errors import DescantError, argument, listing
from descant.panel.kinds import ABSENT, KINDS, LABELS
from descant.panel.outputs import output_shape
from descant.panel.schema import Schema
from descant.panel.stores import SparseStore
from descant.panel.type import MAX_CLASSES, MAX_MEMBERS, Panel
from descant.parallel.executors import ThreadExecutor
from descant.reading.labels import ClassIndex, ordered, too_many_classes
from descant.reading.links import ROUNDING, linked, unlinked
from descant.reading.members import RawMember
from descant.reading.per_case import per_case_arrays
from descant.reading.task import truth_labels
from descant.tables.columns import MISSING_WORDS, Profile, as_numbers, profile

#: How far from 1 rounded class probabilities may sum. Chosen by judgement.
SUM_TOLERANCE = 0.05
#: Long tables that fill less of the grid than this are held as their answers. Chosen by judgement.
_SPARSE = 0.1
#: With more cases than this, two members are encoded at a time. Chosen by judgement.
_THREADED_CASES = 100_000


def check_size(n_members: int, n_cases: int, n_classes: int = 0) -> None:
    """Refuse, before anything is allocated, a panel that is empty or past a limit."""
    if not n_members or not n_cases:
        raise DescantError(f"there are {n_members} members and {n_cases} cases: nothing to work on")
    if n_members > MAX_MEMBERS:
        raise DescantError(
            f"there are {n_members:,} members and the limit is {MAX_MEMBERS:,}. "
            "Arrays are (members, cases), and tables have a row per case: is this one transposed?"
        )
    if n_classes > MAX_CLASSES:
        raise too_many_classes(n_classes)


def encode(
    schema: Schema,
    members: Sequence[RawMember],
    n_cases: int,
    truth: pl.Series | None,
    per_case: Mapping[str, pl.Series],
    notes: list[str],
) -> Panel:
    """Validate the members against the schema, and pack them into a Panel."""
    n_members = len(schema.members)
    check_size(n_members, n_cases, len(schema.classes))
    index, kind = ClassIndex(schema.classes), KINDS[schema.kind]
    shape, places = output_shape(len(schema.classes)), {n: i for i, n in enumerate(schema.members)}
    arrays = case_arrays(schema, n_cases, truth, per_case)
    long = [member.cells for member in members if member.cells]
    if len(long) == len(members) and sum(len(c.case) for c in long) < _SPARSE * n_members * n_cases:
        parts = []
        for member, cells in zip(members, long, strict=True):
            values = _encode_member(member, schema, index, notes).astype(kind.dtype)
            given, own = kind.present(values, shape), np.array([places[n] for n in cells.members])
            parts.append((own[cells.member[given]], cells.case[given], values[given]))
        whose, cases, values = map(np.concatenate, zip(*parts, strict=True))
        sparse = SparseStore.of(whose, cases, values, n_members, n_cases)
        return Panel(schema, sparse, sparse.gaps, notes=tuple(notes), **arrays)
    store = allocate((n_members, n_cases, *kind.tail(shape)), kind.dtype)
    if long:
        store.fill(kind.absent)

    def fill(_: None, member: RawMember) -> list[str]:
        own_notes: list[str] = []
        values = _encode_member(member, schema, index, own_notes)
        if member.cells:
            own = np.array([places[name] for name in member.names])
            store[own[member.cells.member], member.cells.case] = values
        elif len(values) == n_cases:
            store[places[member.name]] = values
        else:
            raise DescantError(
                f"member {member.name!r} has {len(values):,} predictions for {n_cases:,} cases"
            )
        return own_notes

    with closing(ThreadExecutor(2 if n_cases > _THREADED_CASES and not long else 1)) as executor:
        notes += [note for own in executor.map(fill, None, members) for note in own]
    gaps = np.array([not kind.present(values, shape).all() for values in store])
    return Panel(schema, store, gaps, notes=tuple(notes), **arrays)


def case_arrays(
    schema: Schema, n_cases: int, truth: pl.Series | None, per_case: Mapping[str, pl.Series]
) -> dict[str, Any]:
    """The truth and the other values per case, by their fields in the Panel."""
    arrays = per_case_arrays(per_case, n_cases)
    if truth is not None:
        if len(truth) != n_cases:
            raise DescantError(
                f"the truth has {len(truth):,} values for {n_cases:,} cases. "
                "Arrays of predictions are (members, cases) or (members, cases, classes)"
            )
        encoded = ClassIndex(schema.classes).encode(truth) if schema.classes else None
        arrays["truth"] = (
            as_numbers(truth, "the truth").astype(float) if encoded is None else encoded
        )
    return arrays


def allocate(shape: tuple[int, ...], dtype: type[np.generic]) -> Array:
    """An empty array, or a message if the machine cannot hold it."""
    try:
        return np.empty(shape, dtype)
    except MemoryError:
        size = np.prod(shape, dtype=float) * np.dtype(dtype).itemsize / 2**30
        raise DescantError(
            f"the panel needs {size:,.0f} GiB, which does not fit in memory: use fewer cases or members"
        ) from None


def _encode_member(member: RawMember, schema: Schema, index: ClassIndex, notes: list[str]) -> Array:
    what = "the answers" if member.cells else f"member {member.name!r}"
    kind, shape = KINDS[schema.kind], output_shape(len(index.classes))
    link = next((link[1:] for link in schema.links if link[0] == member.name), None)
    if member.profile is None:
        if kind.votes or not kind.has_classes:
            raise DescantError(f"{what} gives class probabilities where {kind} are expected")
        return shape.from_classes(_aligned(member, what, index, link))
    column = member.load()
    if not kind.has_classes:
        return as_numbers(column, what)
    voter = member.name in schema.label_members and member.profile.form != "real"
    if kind.votes or voter or not member.profile.filled:
        codes = label_codes(column, member.profile, what, index, notes)
        return codes if kind.votes else LABELS.outputs(codes, shape)
    if shape.tail:
        raise DescantError(
            f"{what} is one column of scores, but there are {shape.n_classes} classes "
            f"({listing(schema.classes)}). Give a column per class, named member:class, or labels; "
            f"for numbers, pass {argument('task', 'regression')}"
        )
    values = as_numbers(column, what)
    if link:
        values = linked(values, *link, per_class=False)
    elif not 0 <= member.profile.low <= member.profile.high <= 1:
        values = as_probabilities(values, what)
    label = score_class(schema, member.name) if member.score_class is None else member.score_class
    return 1 - values if label is not None and index.find(label) == 0 else values


def score_class(schema: Schema, name: str) -> Label | None:
    """The class that a member's single column of scores was found to be for."""
    source = schema.layout and schema.layout.members.get(name)
    return source.classes[0] if source and source.form == "column" and source.classes else None


def label_codes(
    column: pl.Series, seen: Profile, what: str, index: ClassIndex, notes: list[str]
) -> Array:
    labels = seen.counts or truth_labels(None if seen.form == "real" else column)
    strays = [label for label in labels if label not in index and label not in MISSING_WORDS]
    n_strays = sum(labels[label] for label in strays)
    if seen.form == "real" or 2 * n_strays > seen.filled:
        raise DescantError(
            f"{what} has {listing(strays) or 'fractions'} where the labels "
            f"{listing(index.classes)} are expected"
        )
    if strays:
        notes.append(
            f"{listing(strays, 3)} from {what} is no class, and counts as no answer "
            f"({n_strays:,} in all)."
        )
    return index.encode(column, labels)


def as_probabilities(values: Array, what: str) -> Array:
    """The values, with rounding errors clipped."""
    outside = (values < -ROUNDING) | (values > 1 + ROUNDING)
    if outside.any():
        place = tuple(np.argwhere(outside)[0])
        raise DescantError(
            f"{what}, row {place[0] + 1}: {values[place]:g} is outside [0, 1], so it is not a "
            f"probability. Correct it, or leave the member out with {argument('ignore')}"
        )
    return values.clip(0, 1)


def _aligned(
    member: RawMember, what: str, index: ClassIndex, link: tuple[float, ...] | None
) -> Array:
    """A member's probabilities in class order, with 0 for the classes that it never saw."""
    n_classes, values = len(index.classes), member.load()
    if (
        link
        and not (values < 0).any()
        and np.nanmax(np.abs(values.sum(axis=1) - 1), initial=0) < ROUNDING < np.nansum(values)
    ):
        raise DescantError(
            f"{what} gave logits in training, but now gives probabilities. Give logits"
        )
    values = (
        linked(values, link[0], link[1], per_class=True) if link else as_probabilities(values, what)
    )
    names = member.classes or ordered(index.classes, None)
    places = [index.find(label) for label in names]
    if len(places) != values.shape[1] or ABSENT in places or len(set(places)) < len(places):
        found = listing(member.classes) or f"{values.shape[1]} classes"
        raise DescantError(
            f"{what} has probabilities for {found}, but the classes are {listing(index.classes)}. "
            "Name each column's class (member:class in a table, classes= for arrays)"
        )
    aligned = np.zeros((len(values), n_classes), values.dtype)
    aligned[:, places] = values
    if len(places) == 1 and n_classes == 2:
        aligned[:, 1 - places[0]] = 1 - values[:, 0]
    totals = aligned @ np.ones(n_classes, values.dtype)
    wrong = ~(np.abs(totals - 1) <= SUM_TOLERANCE + 0.002 * np.sqrt(n_classes))
    wrong[wrong] = ~np.isnan(values[wrong]).all(axis=1)
    if wrong.any():
        row = wrong.argmax()
        fault = "some are missing" if np.isnan(totals[row]) else f"they sum to {totals[row]:.3g}"
        raise DescantError(
            f"{what}, row {row + 1}: the class probabilities must sum to 1, but {fault}. "
            f"Correct them, or leave the member out with {argument('ignore')}"
        )
    aligned /= totals[:, None]
    return aligned


def absent_member(name: str, n_cases: int) -> RawMember:
    """A member that answered nothing."""
    return RawMember(name, partial(pl.repeat, None, n_cases, eager=True), Profile("empty"))


def missing_members(names: Sequence[str]) -> DescantError:
    return DescantError(
        f"there are no predictions from {listing(names)}, which the blend uses. "
        f"Add the column or file, or pass {argument('allow_missing', True)} to blend the others"
    )


def conform(panel: Panel, schema: Schema, allow_missing: bool = False) -> Panel:
    """A panel's predictions as the schema's members, classes and kind. The truth is left behind."""
    # A table's only member is named after its file, but may be known here by its column.
    given = {column: name for name, column in panel.schema.columns.items()}
    given |= {name: name for name in panel.members}
    missing = [name for name in schema.members if name not in given]
    if missing and (not allow_missing or len(missing) == len(schema.members)):
        raise missing_members(missing)
    links = {name: link for name, *link in panel.schema.links}
    same_links = {
        name: links[given[name]] for name in schema.members if given.get(name) in links
    } == {name: link for name, *link in schema.links}
    if not missing and same_links and (panel.kind, panel.classes) == (schema.kind, schema.classes):
        chosen = panel.select([given[name] for name in schema.members])
        return replace(chosen, truth=None, schema=schema)
    members = [
        replace(_decoded(panel.select([given[name]]), schema), name=name)
        if name in given
        else absent_member(name, panel.n_cases)
        for name in schema.members
    ]
    encoded = encode(schema, members, panel.n_cases, None, {}, [])
    return replace(encoded, ids=panel.ids, keys=panel.keys, features=panel.features)


def _decoded(single: Panel, schema: Schema) -> RawMember:
    """A one-member panel back in the form that it was given in."""
    name = single.members[0]
    # Without the truth, a panel's classes are only the positions 0, 1, ...
    unnamed = single.truth is None and single.classes == tuple(range(single.n_classes))
    link, label = next((link[1:] for link in single.schema.links), None), None
    if single.kind.votes or single.schema.label_members:
        column = pl.Series(single.decode(single.labels()[0]).tolist(), strict=False)
        column = column.scatter(np.flatnonzero(~single.present[0]), None)
    elif not single.kind.has_classes or single.schema.score_members:
        values, label = single.values[0], score_class(single.schema, name)
        values = 1 - values if label is not None and label == single.classes[0] else values
        column = pl.Series(
            unlinked(values, *link, per_class=False) if link else values, nan_to_null=True
        )
    else:
        classes = () if unnamed and single.n_classes == len(schema.classes) else single.classes
        matrix = single.probabilities()[0]
        matrix = unlinked(matrix, *link, per_class=True) if link else matrix
        return RawMember(name, lambda: matrix, None, classes, single.n_classes)
    return RawMember(name, lambda: column, profile(column), score_class=label)


def placeholder(schema: Schema) -> Panel:
    """A panel of one case that nobody answered."""
    if schema.levels:
        shape = len(schema.members), 1, len(schema.levels)
        return Panel(schema, np.full(shape, np.nan), np.ones(shape[0], bool))
    return encode(schema, [absent_member(name, 1) for name in schema.members], 1, None, {}, [])
