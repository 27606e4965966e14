"""An evaluation in words and tables, for the terminal and the page."""

from collections.abc import Iterator

import numpy as np
from rich.console import Console

from descant.reporting.formatting import TextTable, counted, number
from descant.reporting.terminal import say, show_notes, show_table
from descant.workflows.evaluating import Estimated, Evaluation, Mean


def show_evaluation(console: Console, evaluation: Evaluation) -> None:
    say(console, f"{headline(evaluation)}.", "bold")
    say(console, verdict(evaluation))
    console.print()
    for table in tables(evaluation):
        show_table(console, table, 20)
    show_notes(console, evaluation.notes)


def headline(evaluation: Evaluation) -> str:
    own = [one for one in evaluation.estimates if one.class_ == evaluation.estimates[0].class_]
    labels, cases = (sum(getattr(one, name) for one in own) for name in ("n_labels", "n_cases"))
    judges = counted(evaluation.n_judges, "judge")
    return f"{counted(labels, 'label')}, and {judges} on {counted(cases, 'case')}"


def quantity(estimate: Estimated) -> str:
    return "mean" if estimate.class_ is None else f"share of {estimate.class_!r}"


def name_of(estimate: Estimated, evaluation: Evaluation) -> str:
    if estimate.by is None:
        return quantity(estimate)
    several = len({one.class_ for one in evaluation.estimates}) > 1
    return f"{estimate.by}: {estimate.class_}" if several else str(estimate.by)


def _shown(value: float, share: bool, signed: bool = False) -> str:
    return (
        f"{value:{'+' * signed}.1%}" if share and not np.isnan(value) else number(value, signed, 3)
    )


def _span(mean: Mean, share: bool, signed: bool = False) -> str:
    ends = (_shown(end, share, signed) for end in (mean.low, mean.high))
    return "" if np.isnan(mean.value) else " to ".join(ends)


def verdict(evaluation: Evaluation) -> str:
    first, *others = evaluation.estimates
    share = first.class_ is not None
    if others:
        text = f"The table has the {quantity(first) if first.by is not None else 'share'} for each "
        text += "class." if first.by is None else "system."
        if differences := evaluation.differences:
            clear = sum(one.low > 0 or one.high < 0 for one in differences)
            if len(differences) == 1:
                return f"{text} Their difference {'is more than' if clear else 'could be'} chance."
            text += (
                f" Of the {len(differences):,} differences, the interval excludes 0 for {clear:,}."
            )
            text += " Chance alone gives 1 in 20."
        return text
    text = f"The {quantity(first)} is {_shown(first.value, share)} (95% interval {_span(first, share)})."
    if not first.low <= first.judges_only <= first.high:
        text += f" The judges alone say {_shown(first.judges_only, share)}, which is outside it."
    text += (
        f" The judges were worth {counted(first.labels_worth, 'further label')}."
        if first.labels_worth
        else " The judges did not narrow the labels' own interval."
    )
    width = _shown(first.width, share)
    if first.labels_needed is None:
        return f"{text} An interval {width} wide would take more cases, even with all of these labelled."
    if first.labels_needed:
        more = counted(first.labels_needed, "more label")
        return f"{text} About {more} would make the interval {width} wide."
    return f"{text} The interval is within the width of {width}."


def tables(evaluation: Evaluation) -> Iterator[TextTable]:
    share = evaluation.estimates[0].class_ is not None
    ranked = sorted(
        evaluation.estimates,
        key=lambda one: np.nan_to_num(-one.value, nan=np.inf) * (one.by is not None),
    )
    rows = [
        (name_of(one, evaluation), _shown(one.value, share), _span(one, share), _span(one.labels_only, share),
         _shown(one.judges_only, share))
        for one in ranked
    ]  # fmt: skip
    yield TextTable(
        "Estimates", ("", "estimate", "95% interval", "labels alone", "judges alone"), rows
    )
    if len(ranked) > 1:
        counts = [
            (name_of(one, evaluation), f"{one.n_labels:,}", f"{one.labels_worth:,}", _shown(one.width, share),
             "too few cases" if one.labels_needed is None else f"{one.labels_needed:,}")
            for one in ranked
        ]  # fmt: skip
        yield TextTable(
            "Labels", ("", "labels", "judges were worth", "for a width of", "labels to add"), counts
        )
    if evaluation.differences:
        several = len({one.class_ for one in evaluation.differences}) > 1
        pairs = [
            (f"{one.first} − {one.second}" + f": {one.class_}" * several, _shown(one.value, share, True),
             _span(one, share, True))
            for one in sorted(evaluation.differences, key=lambda one: -one.low)
        ]  # fmt: skip
        yield TextTable("Differences", ("", "difference", "95% interval"), pairs)
