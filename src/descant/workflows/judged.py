"""What the judges of a panel say of each quantity to estimate, and whether the labels are a fair sample."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from descant.aliases import Array, Label
from descant.errors import DescantError, argument
from descant.panel import Panel
from descant.tables.columns import codes_of
from descant.validation.powered import Design
from descant.validation.sampling import chance_of_mean, sampled_by_group

# These were chosen by judgement.
#: So many judges get weights of their own. A part of the key with up to so many values gets offsets.
_MOST_WEIGHTED, _MOST_LEVELS = 40, 30
#: A judge's standard score is clipped here, unless it is one of two answers.
_FARTHEST = 6
#: The bound on the chance that a random sample is refused. The real chance is about a tenth of it.
_FALSE_ALARM = 0.02


@dataclass(frozen=True, eq=False)
class Judged:
    """One quantity: the truth as a number, or whether it is a class."""

    label: Label | None
    #: (cases,) and (judges, cases), with NaN for none.
    truth: Array
    answers: Array

    @cached_property
    def _present(self) -> Array:
        return ~np.isnan(self.answers)

    def _mean_of(self, values: Array, otherwise: float) -> Array:
        count = self._present.sum(axis=0)
        return np.where(count, np.nansum(values, axis=0) / count.clip(1), otherwise)

    @cached_property
    def mean(self) -> Array:
        return self._mean_of(self.answers, float(np.nanmean(self.answers)))

    @cached_property
    def _scores(self) -> Array:
        """Judges on a common scale. Those of a class are on one already."""
        if self.label is not None:
            return self.answers - self.mean.mean()
        centre, spread = (f(self.answers, axis=1, keepdims=True) for f in (np.nanmean, np.nanstd))
        return ((self.answers - centre) / np.where(spread > 0, spread, 1)).clip(
            -_FARTHEST, _FARTHEST
        )

    @cached_property
    def _consensus(self) -> Array:
        return self._mean_of(self._scores, 0)

    @cached_property
    def _dissent(self) -> Array:
        return np.nan_to_num(self._scores - self._consensus)

    def features(self) -> tuple[Array, Array]:
        """The judges' mean, and beside it each one's departure from it, its square and their spread."""
        unit = self._consensus.std() or 1
        most = np.argsort(-self._present.sum(axis=1), kind="stable")[:_MOST_WEIGHTED]
        first = self._consensus / unit
        others = np.column_stack([self._dissent[most].T / unit, first.clip(-3, 3) ** 2 / 2])
        return first, others / np.sqrt(max(others.shape[1] / 7, 1))

    def signs(self) -> dict[str, Array]:
        """What a chosen sample tends to differ in, each with the words for more of it."""
        of = "scored higher" if self.label is None else f"more often judged {self.label!r}"
        return {
            of: self._consensus,
            "judged further from the middle": np.abs(self._consensus - self._consensus.mean()),
            "more disputed among the judges": self._mean_of(np.abs(self._dissent), 0),
        }


def quantities(panel: Panel) -> Iterator[Judged]:
    """The mean of numbers and of numeric ratings, the share of the second of two classes, or of each."""
    assert panel.truth is not None
    if not panel.classes:
        yield Judged(None, panel.truth, panel.values)
    elif panel.kind.ordered and not any(isinstance(label, str) for label in panel.classes):
        grades = np.append(panel.grade_values, np.nan)
        yield Judged(None, grades[panel.truth], grades[panel.values])
    else:
        for k in range(panel.n_classes == 2, panel.n_classes):
            if panel.kind.votes:
                answers = np.where(panel.present, panel.values == k, np.nan)
            else:
                answers = (
                    panel.values[..., k] if panel.output_shape.tail else panel.values
                ).astype(float)
            yield Judged(
                panel.classes[k], np.where(panel.has_truth, panel.truth == k, np.nan), answers
            )


def key_offsets(panel: Panel, strata: Array) -> list[Array]:
    """One-hot columns for the parts of the key with few values, such as the aspect that is rated."""
    columns = [] if panel.keys is None else panel.keys.get_columns()
    codes = [codes_of(column) for column in columns if 1 < column.n_unique() <= _MOST_LEVELS]
    codes = [own for own in codes if not np.array_equal(own, codes_of(pl.Series(strata)))]
    return [np.eye(own.max() + 1)[own] for own in sorted(codes, key=np.max)[:2]]


def units_of(panel: Panel, notes: list[str]) -> Array:
    """The groups, if they were asked for or were labelled whole. Otherwise each case stands alone."""
    if panel.groups is not None:
        groups, layout = np.unique(panel.groups, return_inverse=True)[1], panel.schema.layout
        found = [
            c
            for c in (layout.columns if layout else ())
            if c.role == "group" and c.reason != "as asked"
        ]
        notes[:] = [note for note in notes if "holds out whole groups" not in note]
        if not found or sampled_by_group(groups, panel.has_truth):
            notes.append("The intervals allow for cases of one group being alike.")
            return groups
        notes.append(
            f"Cases are taken as independent. With {argument('group', found[0].name)}, the intervals "
            "would also hold for new groups."
        )
    return np.arange(panel.n_cases)


def require_random_sample(
    judged: Sequence[Judged], design: Design, names: Sequence[object]
) -> None:
    """Stop if the judges answered the labelled cases unlike the others, in all or in one stratum."""
    parts: dict[str, Array] = {"": np.arange(len(design.strata))}
    enough = np.flatnonzero(np.bincount(design.strata, design.labelled) >= 10)
    parts |= {
        f" of {names[k]!r}": np.flatnonzero(design.strata == k)
        for k in enough.tolist()
        if len(names) > 1
    }
    whole = sampled_by_group(design.units, design.labelled)
    signs = [(words, values) for one in judged for words, values in one.signs().items()]
    for words, values in signs:
        values = values - design.means(values)[design.strata]
        for where, rows in parts.items():
            own, sampled = values[rows], design.labelled[rows]
            if whole:
                units = np.unique(design.units[rows], return_inverse=True)[1]
                own, sampled = (
                    np.bincount(units, own) / np.bincount(units),
                    np.bincount(units, sampled) > 0,
                )
            if chance_of_mean(own, sampled) < _FALSE_ALARM / (2 * len(signs) * len(parts)):
                ahead = own[sampled].mean() > own.mean()
                these, those = ("labelled", "unlabelled") if ahead else ("unlabelled", "labelled")
                raise DescantError(
                    f"the labelled cases{where} are not a random sample: the {these} ones are {words} than "
                    f"the {those} ones, by far more than chance. An estimate from them would be biased. "
                    "Label cases drawn at random. "
                    f"If you drew whole groups, name them with {argument('group')}; "
                    f"if you drew at different rates from several sets, name those with {argument('by')}"
                )
