"""A column of labels beside the scores that it came from, or beside its own confidence."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from descant.aliases import Array
from descant.panel.layout import Form, Source
from descant.reading import names as known
from descant.reading.evidence import Evidence, complete, edge
from descant.reading.labels import ClassIndex

#: With fewer rows, two members may agree on all of them by chance. Chosen by judgement.
_FEWEST_ROWS = 30
#: Labels and scores are compared in all pairs up to this many; past it, only if their names are alike.
_MOST_PAIRS = 400


def paired(
    evidence: Evidence, offer: Mapping[str, Source], voters: Sequence[str], classes: ClassIndex
) -> tuple[dict[str, Source], dict[str, str]]:
    """The offer with each label joined to its confidence, and why some labels are not members.

    `voters` are the columns that hold the classes' labels.
    """
    table, offer, repeats = evidence.table, dict(offer), {}
    scores = [
        name
        for name, source in offer.items()
        if name not in voters and (source.classes or table.profile(name).numeric)
    ]
    stems = {name: stem_of(name) for name in (*voters, *scores)} if voters and scores else {}
    for label in voters if scores else ():
        related = [name for name in scores if stems[name] == stems[label] and name in offer]
        codes = classes.as_numbers(evidence.column(label))
        sure = known.says(label, known.ANSWER)
        for name in scores if len(voters) * len(scores) <= _MOST_PAIRS else related:
            source = offer.get(name)
            if source and (
                found := _decides(
                    evidence, source, codes, classes, sure and (name in related or len(scores) == 1)
                )
            ):
                offer[name], repeats[label] = found, f"it is the class that {name!r} favours"
                del offer[label]
                break
        else:
            others = [n for n in related or (scores if len(voters) == 1 else ()) if n in offer]
            others = [name for name in others if not offer[name].classes]
            others.sort(
                key=lambda n: (not known.says(n, known.CONFIDENCE), not known.says(n, known.SCORE))
            )
            for name in others:
                if form := _confidence_form(evidence, name, codes, classes, len(others) == 1):
                    reason = "a label, and how sure the member is of it"
                    source = replace(
                        offer.pop(label), columns=(label, name), form=form, reason=reason
                    )
                    offer[label] = source
                    del offer[name]
                    break
    return offer, repeats


def stem_of(name: str) -> list[str]:
    return [word for word in known.words(name) if word not in known.ANSWER | known.SCORE | {"log"}]


def _decides(
    evidence: Evidence, source: Source, codes: Array, classes: ClassIndex, sure: bool
) -> Source | None:
    """The source of scores, if the labels follow from them on every row."""
    values, codes = complete(evidence.matrix(source.columns), codes)
    if len(codes) < (1 if sure else _FEWEST_ROWS) or not (
        source.classes or len(classes.classes) == 2
    ):
        return None
    if len(source.classes) > 1:
        places = {classes.find(label): i for i, label in enumerate(source.classes)}
        own = values[np.arange(len(codes)), [places.get(int(code), 0) for code in codes]]
        if (own >= values.max(axis=1) - 1e-3).mean() >= 0.995:
            return source
    if values.shape[1] > 2 or not np.ptp(codes) or len(classes.classes) > 2:
        return None
    # Of two classes, the label may come from any cut-off, as H2O's does.
    first, second = values[codes == 0, -1], values[codes == 1, -1]
    for high, low, side in ((second, first, 1), (first, second, 0)):
        clear = len(codes) >= _FEWEST_ROWS or low.max() <= 0.5 <= high.min()
        if clear and high.min() >= low.max() and high.max() > low.min():
            return source if source.classes else replace(source, classes=(classes.classes[side],))
    return None


def _confidence_form(
    evidence: Evidence, name: str, codes: Array, classes: ClassIndex, alone: bool
) -> Form | None:
    """How a column gives the probability of the label beside it, if it does."""
    seen, n_classes = evidence.table.profile(name), len(classes.classes)
    sure, likely = known.says(name, known.CONFIDENCE), known.says(name, known.SCORE)
    if seen.low < 0 and seen.high <= 1e-4 and seen.form == "real":
        form: Form = "log_confidence"
    elif seen.within_unit and seen.form == "real":
        form = "confidence"
    elif likely and seen.low >= 0 and 10 < seen.high <= 100:
        form = "percent"
    else:
        return None
    confidence = as_confidence(evidence.column(name), form)
    above_chance = np.nanmin(np.r_[confidence, 1]) >= 1 / n_classes - 0.01
    if evidence.whole_truth is None:
        return form if sure or (likely and (above_chance or n_classes > 2)) else None
    truth = classes.as_numbers(evidence.whole_truth.gather(evidence.rows))
    right = np.where(np.isnan(codes + truth), np.nan, codes == truth)
    if n_classes > 2:
        return form if likely or (alone and above_chance) or edge(confidence, right) > 0 else None
    # Of two classes, the column may as well be another member's probability of one of them.
    as_own = np.nansum((confidence - right) ** 2)
    as_another = min(np.nansum((confidence - (truth == k) + 0 * right) ** 2) for k in (0, 1))
    return form if (likely or (alone and above_chance)) and (as_own <= as_another or sure) else None


def as_confidence(column: pl.Series, form: Form) -> Array:
    """A column of confidences as probabilities."""
    values = column.cast(pl.Float64, strict=False).to_numpy()
    return (
        np.exp(values)
        if form == "log_confidence"
        else values / 100
        if form == "percent"
        else values
    )
