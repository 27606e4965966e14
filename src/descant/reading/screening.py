"""Telling members from columns that have other labels or another scale than the truth, or leak it."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from descant.aliases import Array
from descant.errors import argument, listing
from descant.reading import names as known
from descant.reading.evidence import Evidence, complete
from descant.reading.labels import ClassIndex, like
from descant.reading.leaks import LEAK, copies_truth
from descant.reading.members import RawMember
from descant.reading.task import known_classes, mostly_numbers, truth_labels
from descant.tables.columns import MISSING_WORDS, Profile, as_numbers
from descant.tables.dates import looks_like_dates


def settled_classes(
    truth: pl.Series | None, members: Sequence[RawMember], notes: list[str]
) -> ClassIndex:
    """The classes of the truth and of the probability columns, and the labels that most members give."""
    index = known_classes(truth_labels(truth), members, notes)
    if truth is None and index.classes:
        return index
    columns = [m.profile.counts for m in members if m.profile and m.profile.counts]
    voters = [counts for counts in columns if any(label in index for label in counts)]
    if len(index.classes) > 1 and len(voters) < 2:
        return index
    columns = voters or columns
    given = Counter(label for counts in columns for label in counts if label not in MISSING_WORDS)
    enough = len(columns) // 2 + 1 if index.classes else min(2, max(given.values(), default=1))
    example = next(iter(index.classes), None)
    for label, count in given.items():
        if count >= enough and label not in index:
            index.add(like(label, example))
    return index


@dataclass(frozen=True)
class Screen:
    """Says why a column is no member. `classes` is None for regression.

    The shares and factors in it were chosen by judgement.
    """

    evidence: Evidence
    classes: ClassIndex | None
    #: Where there is no truth, a typical member stands in for its scale.
    typical: Array | None = None

    def objection(self, name: str, asked: bool = False) -> str | None:
        """Why a column is no member. One that was `asked` for is refused only if it is useless."""
        seen, column = self.evidence.table.profile(name), self.evidence.column(name)
        if not seen.filled:
            return "it is empty"
        if seen.form == "date" or (seen.form == "text" and looks_like_dates(column)):
            return "it holds dates"
        if np.isinf([seen.low, seen.high]).any():
            self._require_numbers(name)
        if self.classes is None:
            if seen.form == "text" and not mostly_numbers(column):
                return "it holds text"
            if seen.form == "text":
                self._require_numbers(name)
            if self._leaks(name, self.evidence.numbers(name)):
                return LEAK
            return None if asked else self._as_number(name, seen)
        return self._as_class(name, seen, self.classes, asked)

    def gives_labels(self, name: str, asked: bool = False) -> bool:
        """Whether most of a column's values are classes."""
        seen, classes = self.evidence.table.profile(name), self.classes or ClassIndex()
        given = sum(n for label, n in seen.counts.items() if label in classes)
        missing = sum(seen.counts.get(word, 0) for word in MISSING_WORDS if word not in classes)
        # Words seldom match a class by chance, but small whole numbers often do.
        lenient = seen.form == "text" or asked or self.evidence.whole_truth is None
        return bool(given) and given >= (0.5 if lenient else 0.9) * (seen.filled - missing)

    def _as_class(self, name: str, seen: Profile, classes: ClassIndex, asked: bool) -> str | None:
        if self.gives_labels(name, asked):
            return (
                LEAK if self._leaks(name, classes.as_numbers(self.evidence.column(name))) else None
            )
        if seen.form == "whole" and seen.within_unit and len(classes.classes) <= 2:
            values = self.evidence.numbers(name)
            return LEAK if self._leaks(name, values) or self._leaks(name, 1 - values) else None
        column = self.evidence.column(name)
        # Probabilities with a bad cell are an error; a column of codes such as 'A/5' is only left out.
        if (
            seen.form == "text"
            and mostly_numbers(column)
            and column.str.contains(r"\d[.,]\d|%").sum() > column.count() / 4
        ):
            self._require_numbers(name)
        if seen.form == "text" or (
            seen.form == "whole" and (seen.distinct <= 10 or len(classes.classes) > 2)
        ):
            return (
                None
                if asked and self.evidence.whole_truth is None
                else f"its values are not the labels {listing(classes.classes, 3)}"
            )
        if (
            len(classes.classes) > 2
            and seen.low >= 1
            and seen.low in classes
            and seen.high in classes
        ):
            return (
                f"it has values between the labels ({argument('task', 'regression')} would keep it)"
            )
        if len(classes.classes) > 2:
            return (
                f"it is one column of scores for {len(classes.classes)} classes "
                f"({listing(classes.classes)}); each class needs a column, named member:class"
            )
        return None

    def _as_number(self, name: str, seen: Profile) -> str | None:
        values, target = complete(self.evidence.numbers(name), self._target)
        if known.fits(name, known.SURE_BOUNDS):
            return "it is a bound of an interval, not a point forecast"
        if len(target) < 5 or not np.ptp(target):
            return None
        below, above = (values < target).mean(), (values > target).mean()
        if known.fits(name, known.BOUNDS) and seen.distinct != 2 and abs(below - above) > 0.4:
            return "it is a bound of an interval, not a point forecast"
        low, high = np.quantile(target, [0.01, 0.99])
        high = high if high > low else target.max()  # A truth that is nearly always 0.
        span = (high - low) or np.ptp(target)
        small, middle, large = np.quantile(values, [0.1, 0.5, 0.9])
        follows = np.corrcoef(values, target)[0, 1] if np.ptp(values) else 0.0
        far = not low - 3 * span <= middle <= high + 3 * span or large - small > 10 * span
        outside = not low - span / 50 <= middle <= high + span / 50 and len(target) >= 20
        far = far or 0 <= large < np.quantile(target, 0.05) / 100
        if (far or outside) and target.min() >= 0:
            logs = np.log1p(target)
            if np.abs(values - logs).mean() < np.abs(logs - np.median(logs)).mean():
                return "it looks like the logarithm of a prediction. Undo that with exp or expm1"
        # A column that only lies outside may be a biased member, if it moves as the truth does.
        if far or (outside and (follows < 0.5 or large - small < span / 10)):
            whose = "the other columns'" if self._whole_truth is None else "the truth's"
            return (
                f"its values (about {middle:.4g}) are far from {whose} range "
                f"({low:.4g} to {high:.4g}), so it does not look like a prediction"
            )
        counter = seen.form == "whole" and seen.distinct > 1 and (target != np.rint(target)).any()
        if (
            counter
            and not self._has_peers(seen)
            and follows < min(0.3, 0.1 + 3 / np.sqrt(len(target)))
        ):
            return "it holds whole numbers that do not follow the truth"
        return None

    def _has_peers(self, seen: Profile) -> bool:
        """Whether other columns have whole numbers on the same scale, as judges do."""
        profiles = map(self.evidence.table.profile, self.evidence.table.names[:100])
        return sum(one.form == "whole" and one.high == seen.high for one in profiles) > 2

    def _require_numbers(self, name: str) -> None:
        as_numbers(self.evidence.table[name], f"{self.evidence.table.source}, column {name!r}")

    def _encoded(self, column: pl.Series, what: str) -> Array:
        return self.classes.as_numbers(column) if self.classes else as_numbers(column, what)

    @cached_property
    def _whole_truth(self) -> Array | None:
        truth = self.evidence.whole_truth
        return None if truth is None else self._encoded(truth, "the truth")

    @cached_property
    def _target(self) -> Array:
        if self._whole_truth is not None:
            return self._whole_truth[self.evidence.rows]
        return self.evidence.truth if self.typical is None else self.typical

    def _leaks(self, name: str, sample: Array) -> bool:
        """A copy of the truth on the sample is checked on every row."""
        rounded = self.classes is None
        if self._whole_truth is None or not copies_truth(sample, self._target, rounded):
            return False
        column = self.evidence.table[name]
        if rounded or self.gives_labels(name):
            return copies_truth(self._encoded(column, name), self._whole_truth, rounded)
        values = as_numbers(column, name)
        return copies_truth(values, self._whole_truth) or copies_truth(
            1 - values, self._whole_truth
        )
