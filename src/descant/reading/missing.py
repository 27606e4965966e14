"""Other tools' codes for "no answer"."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import polars as pl

from descant.aliases import Label
from descant.errors import DescantError, argument
from descant.reading import names as known
from descant.reading.labels import ClassIndex, loose_key
from descant.reading.leaks import LEAK_CASES
from descant.reading.task import MOST_WHOLE_CLASSES
from descant.tables.columns import MISSING_WORDS, Profile, profile
from descant.tables.table import Table

#: A label that makes up this share of the answers, and never the truth, is not a class. Chosen by
#: judgement.
_FREQUENT = 0.1


def blanked(column: pl.Series, codes: Sequence[str]) -> pl.Series:
    """A column with the codes as gaps. Text that is left with numbers only becomes numbers."""
    if codes and column.dtype.is_numeric():
        numbers = pl.Series(codes, dtype=pl.String).cast(pl.Float64, strict=False).drop_nulls()
        gaps = column.cast(pl.Float64).is_in(numbers.implode())
    elif codes and column.dtype == pl.String:
        keys = set(map(loose_key, codes))
        gaps = column.is_in(
            [text for text in column.drop_nulls().unique() if loose_key(text) in keys]
        )
    else:
        return column
    if not gaps.any():
        return column
    column = column.to_frame().select(pl.when(~gaps).then(pl.first())).to_series()
    words = column.is_in(MISSING_WORDS).sum() if column.dtype == pl.String else 0
    for dtype in (pl.Int64, pl.Float64) if column.dtype == pl.String else ():
        if (cast := column.cast(dtype, strict=False)).count() + words >= column.count():
            return cast
    return column


def with_gaps(table: Table, names: Sequence[str], codes: Sequence[str]) -> Table:
    """The table with the codes as gaps in the named columns."""
    if not codes:
        return table
    loaders = {name: partial(lambda n: blanked(table[n], codes), name) for name in names}
    return replace(table, loaders={**table.loaders, **loaders})


def unknown_truth(truth: pl.Series) -> list[str]:
    """The question marks in the truth."""
    if truth.dtype != pl.String:
        return []
    return [
        x
        for x in truth.filter(truth.str.ends_with("?")).unique()
        if known.fits(x, known.WORD_CODES)
    ]


def find_codes(columns: Sequence[tuple[Table, str]], truth: pl.Series | None) -> list[str]:
    """The values that mean no answer in these possible members. It stops if one may also be a class."""
    seen = [table.profile(name) for table, name in columns]
    target = None if truth is None else profile(truth)
    labels = ClassIndex(target.counts if target else ())
    codes: list[Label] = [] if truth is None else list(unknown_truth(truth))
    words = {
        x
        for one in seen
        if one.form == "text"
        for x in one.counts
        if known.fits(str(x), known.WORD_CODES)
    }
    codes += sorted(word for word in words if word not in labels)
    for code in known.NUMBER_CODES:
        held = [
            t[n] for (t, n), one in zip(columns, seen, strict=True) if code in (one.low, one.high)
        ]
        in_truth = truth is not None and target is not None and code in (target.low, target.high)
        every = [*held, truth] if in_truth else held
        if code <= -999 and every and all(_stands_apart(column, code) for column in every):  # type: ignore[arg-type]
            codes.append(code)
        elif target and not in_truth and labels.classes and (code < 0 or code > 2 * target.high):
            codes += (
                [code] if any(_is_label_or_score(c.filter(c != code), labels) for c in held) else []
            )
        elif code < 0 and _is_in_doubt(code, seen, target):
            where = "the truth" if target else "the predictions"
            raise DescantError(
                f"{code} in {where} may be a class, or may mean no answer. Pass "
                f"{argument('missing', code)} if it means no answer, "
                f"or {argument('missing', '')} if it is a class"
            )
    if target and target.form == "real" and target.low > 0:
        for (table, name), one in zip(columns, seen, strict=True):
            _refuse_unfilled_zeros(table, name, one, target.low)
    if target and len(labels.classes) > 1 and target.filled >= LEAK_CASES:
        codes += _never_true(seen, labels)
    return list(dict.fromkeys(map(str, codes)))


def _refuse_unfilled_zeros(table: Table, name: str, seen: Profile, lowest: float) -> None:
    """An array that began as zeros keeps them for the folds that were not run."""
    if seen.form == "real" and seen.low == 0 and seen.high > lowest:
        zeros = table[name] == 0
        if (
            zeros.sum() > _FREQUENT * seen.filled
            and (table[name].filter(~zeros) > lowest / 3).all()
        ):
            raise DescantError(
                f"{table.source}, column {name!r} is exactly 0 on {zeros.sum():,} rows, and neither the "
                f"truth nor its other values come near 0. Pass {argument('missing', 0)} if that means no "
                f"answer, or {argument('missing', '')} if it is a prediction"
            )


def _stands_apart(column: pl.Series, code: int) -> bool:
    return bool((column.filter(column != code) > code / 3).all())


def _is_label_or_score(rest: pl.Series, labels: ClassIndex) -> bool:
    seen = profile(rest)
    return seen.within_unit or (bool(seen.counts) and all(label in labels for label in seen.counts))


def _is_in_doubt(code: int, seen: Sequence[Profile], truth: Profile | None) -> bool:
    """Whether a code is the only negative label beside 0, and nothing shows what it means."""
    voters = [one for one in seen if one.form == "whole" and one.distinct <= MOST_WHOLE_CLASSES]
    if truth is not None:
        given = any(one.low < 0 for one in seen if one in voters or one.within_unit)
        able = voters or any(one.within_unit for one in seen)
        voters = [truth] if able and not given and truth.distinct <= MOST_WHOLE_CLASSES else []
    values = {
        label for one in voters if one.form == "whole" and one.low >= code for label in one.counts
    }
    others = values - {code}
    all_voters = all(one.low >= code for one in voters)
    return code in values and all_voters and len(others) > 1 and min(others) >= 0  # type: ignore[operator]


def _never_true(seen: Sequence[Profile], labels: ClassIndex) -> list[Label]:
    """Labels that members give often and the truth never has, such as "tie" or "unsure"."""
    voters = [one for one in seen if one.counts and sum(x not in labels for x in one.counts) <= 2]
    voters = [one for one in voters if any(x in labels for x in one.counts)]
    counts = sum((Counter(one.counts) for one in voters), Counter[Label]())
    strays = [x for x, n in counts.items() if n >= _FREQUENT * counts.total() and x not in labels]
    strays = [x for x in strays if 2 * sum(x in one.counts for one in voters) > len(voters) > 1]
    # Beside three or more numbers, another may be a grade that the truth happens to lack.
    grades = len(labels.classes) > 2 and not any(isinstance(x, str) for x in labels.classes)
    return [x for x in strays if not grades or x in known.NUMBER_CODES]
