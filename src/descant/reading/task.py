"""Deciding what is being predicted: numbers, or which classes."""

from collections import Counter
from collections.abc import Sequence
from typing import cast, get_args

import polars as pl

from descant.aliases import Label
from descant.errors import DescantError, argument, listing
from descant.panel.layout import Task
from descant.panel.type import MAX_CLASSES
from descant.reading.labels import ClassIndex, exact_key, like, loose_key, too_many_classes
from descant.reading.members import RawMember
from descant.tables.columns import MISSING_WORDS, as_numbers, profile

#: Whole numbers with more distinct values than this are a quantity, unless members hit them exactly
#: as they would labels. Chosen by judgement.
MOST_WHOLE_CLASSES = 20
_NUMBER_LIKE = r"^[-+]?[\d.,\s']*\d[\d.,\s']*%?$"


def mostly_numbers(column: pl.Series) -> bool:
    """Whether a text column looks like numbers with some cells spoiled."""
    text = column.drop_nulls()
    text = text.filter(~text.is_in(MISSING_WORDS))
    like_numbers = (
        text.str.contains(_NUMBER_LIKE) | text.cast(pl.Float64, strict=False).is_not_null()
    )
    return 2 * like_numbers.sum() > len(text)


def choose_task(
    truth: pl.Series | None, members: Sequence[RawMember], task: str | None
) -> tuple[Task, str]:
    """The task, and why it was chosen. A raw table has no members."""
    if task == "ratings":
        return "classification", "ratings, as asked"
    if task in get_args(Task):
        return cast(Task, task), "as asked"
    if task is not None:
        tasks = listing([*get_args(Task), "ratings", "quantiles"])
        raise DescantError(f"{argument('task')} must be one of {tasks}: {task!r}")
    columns = [m.profile for m in members if m.profile and m.profile.filled]
    real = 2 * sum(column.form == "real" for column in columns) >= max(len(columns), 1)
    numeric = (m.load() for m in members[:50] if m.profile and m.profile.numeric)
    if any(member.profile is None for member in members):
        return "classification", "the members give class probabilities"
    if truth is None:
        if real and 2 * sum(column.within_unit for column in columns) > len(columns):
            return "classification", "the predictions lie between 0 and 1"
        if real or _are_quantities(_typical_first(list(numeric))):
            return "regression", "the predictions are numbers"
        return "classification", "the predictions are labels"
    seen, distinct = profile(truth), truth.drop_nulls().n_unique()
    if not seen.numeric:
        many = distinct > (2 if real else MOST_WHOLE_CLASSES)
        if many and seen.form == "text" and mostly_numbers(truth):
            numbers = pl.Series(as_numbers(truth, "the truth"), nan_to_null=True)
            return choose_task(numbers, members, None)
        return "classification", "the truth is text"
    if distinct == 2 or (distinct == 1 and seen.form == "whole" and seen.within_unit):
        return "classification", f"the truth {'has two values' if distinct == 2 else 'is 0 or 1'}"
    if seen.form == "real":
        return "regression", "the truth is real-valued"
    if real:
        return "regression", "the truth is whole numbers, but the predictions are real-valued"
    if _are_quantities([truth, *numeric]):
        return "regression", f"the truth has over {MOST_WHOLE_CLASSES} distinct whole numbers"
    return "classification", f"the truth is whole numbers, {distinct} distinct"


def _typical_first(columns: list[pl.Series]) -> list[pl.Series]:
    """With no truth, the column with a middling number of values stands in for it."""
    columns.sort(key=pl.Series.n_unique)
    return [columns.pop((len(columns) - 1) // 2), *columns] if columns else []


def _are_quantities(columns: Sequence[pl.Series]) -> bool:
    """Whether the first column has many values, and the others do not meet them as labels are met.

    A label is often hit exactly, and a wrong one says little about the right one. A quantity is
    missed narrowly. The shares here were chosen by judgement.
    """
    distinct = columns[0].drop_nulls().n_unique() if columns else 0
    if not MOST_WHOLE_CLASSES < distinct <= MAX_CLASSES:
        return distinct > MAX_CLASSES
    first, lead = columns[0].cast(pl.Float64), 0
    for other in (column for column in columns[1:] if len(column) == len(first)):
        pairs = pl.DataFrame({"a": first, "b": other.cast(pl.Float64)}).drop_nulls()
        pairs = pairs.filter(pl.col("a") != first.drop_nulls().mode().min())
        wrong = pairs.filter(pl.col("a") != pl.col("b"))
        near = max(0, wrong.select(pl.corr("a", "b")).item() or 0) if len(wrong) > 9 else 0
        hits = 1 - len(wrong) / max(len(pairs), 1)
        lead += 1 if hits > 0.15 + 0.85 * near**2 else -(near > 0.5)
    return lead <= 0


def truth_labels(truth: pl.Series | None) -> dict[Label, int]:
    """How often each label occurs in the truth."""
    if truth is None:
        return {}
    if truth.dtype.is_temporal():
        raise DescantError(
            f"the truth holds dates. Check the column that {argument('target')} names"
        )
    values = truth.drop_nulls()
    if values.n_unique() > MAX_CLASSES:
        raise too_many_classes(values.n_unique())
    return dict(values.alias("value").value_counts().sort("value").iter_rows())


def known_classes(
    labels: dict[Label, int], members: Sequence[RawMember], notes: list[str]
) -> ClassIndex:
    """The classes of the truth and of the probability columns.

    A word such as NA is a class only if members use it too. So is a second spelling of a label,
    unless there are no members and it is about as common as the first, among several classes.
    """
    named = {label: None for member in members for label in member.classes}
    used = Counter(
        exact_key(label) for m in members if m.profile for label in m.profile.counts
    ) + Counter(map(exact_key, named))
    spellings = {loose_key(label) for label in labels if label not in MISSING_WORDS}
    index = ClassIndex()
    for label in sorted(labels, key=lambda label: (not used[exact_key(label)], -labels[label])):
        if label in MISSING_WORDS and label not in named and not _echoed(label, labels, members):
            continue
        usual = index.classes[index.find(label)] if label in index else None
        common = not members and len(spellings) != 2 and 2 * labels[label] >= labels.get(usual, 0)  # type: ignore[arg-type]
        if usual is not None and not used[exact_key(label)] and not common:
            notes.append(f"The truth's {label!r} is read as {usual!r}.")
        else:
            index.add(label)
    if named:
        heads = ClassIndex(named)
        unnamed = [label for label in index.classes if label not in heads]
        unseen = [label for label in named if label not in index]
        if unnamed and unseen:
            raise DescantError(
                f"the truth has {listing(unnamed)}, but the probability columns are for "
                f"{listing(named)}. Name the columns member:class, with the truth's own labels"
            )
        if unnamed and len(named) > 1:
            notes.append(f"No member gives a probability to {listing(unnamed)}.")
        for label in unseen:
            index.add(like(label, next(iter(labels), None)))
    return index


def _echoed(word: Label, labels: dict[Label, int], members: Sequence[RawMember]) -> bool:
    """Whether most members give a word about as often as the truth does, as they would a class."""
    counts = [m.profile.counts.get(word, 0) for m in members if m.profile]
    return 2 * sum(labels[word] / 2 <= n <= labels[word] * 2 for n in counts) > len(counts)
