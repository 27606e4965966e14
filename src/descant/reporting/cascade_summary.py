"""A cascade in words and tables, for the terminal and the page."""

from rich.console import Console

from descant.reporting.formatting import TextTable, counted, interval_text, number
from descant.reporting.terminal import say, show_notes, show_table
from descant.validation.intervals import Interval
from descant.workflows.blend_result import Blend
from descant.workflows.expected_score import BEST_SINGLE, CONSTANT, FULL_BLEND, CascadeEstimate


def show_cascade(console: Console, blend: Blend, cascade: CascadeEstimate) -> None:
    say(console, f"{headline(cascade)}.", "bold")
    say(console, verdict(blend, cascade), "green" if holds_up(blend, cascade) else "yellow")
    console.print()
    show_table(console, score_table(blend, cascade))
    show_table(console, stage_table(cascade), 20)
    say(console, procedure(blend))
    show_notes(console, blend.notes)


def headline(cascade: CascadeEstimate) -> str:
    members = counted(len(cascade.order), "member")
    return f"A cascade of {members}, with {sum(cascade.reached):.2f} calls a case"


def holds_up(blend: Blend, cascade: CascadeEstimate) -> bool:
    return bool(blend.estimate and blend.estimate.beats_constant and cascade.lead.high >= 0)


def verdict(blend: Blend, cascade: CascadeEstimate) -> str:
    rival, lead = cascade.match or "the full blend", cascade.lead
    share = (
        f", or {cascade.cost.score / cascade.rival_cost:.0%} of"
        if cascade.rival_cost
        else ", against"
    )
    standing = (
        "behind" if lead.high < 0 else "ahead of" if lead.low > 0 else "not distinguishable from"
    )
    text = (
        f"A case costs {number(cascade.cost.score, digits=3)} on average{share} {rival}'s "
        f"{number(cascade.rival_cost, digits=3)}. In {blend.metric} it is {standing} {rival}: a gain of "
        f"{number(lead.score, True, 2)} (95% interval {interval_text(lead, True, 2)})."
    )
    if blend.estimate and not blend.estimate.beats_constant:
        text = f"Nothing here beats guessing. The predictions and the truth may not line up. {text}"
    if cascade.to_person is not None:
        text += f" {_share(cascade.to_person)} of the cases go to a person."
    if cascade.error is not None:
        text += f" The rest are wrong on {_share(cascade.error)}, against a limit of {cascade.max_error:.1%}."
    return text


def _share(interval: Interval) -> str:
    return f"{interval.score:.1%} ({interval.low:.1%} to {interval.high:.1%})"


def score_table(blend: Blend, cascade: CascadeEstimate) -> TextTable:
    assert blend.estimate is not None
    estimate, scores, cost = blend.estimate, blend.baselines, cascade.cost
    rows = [
        ("cascade", number(estimate.score), interval_text(estimate), number(cost.score, digits=3),
         interval_text(cost, digits=3)),
        ("full blend", number(scores[FULL_BLEND]), "", number(cascade.full_cost, digits=3), ""),
        ("best single member", number(scores[BEST_SINGLE]), "", "", ""),
        ("constant prediction", number(scores[CONSTANT]), "", "0", ""),
    ]  # fmt: skip
    return TextTable(
        "What to expect on new cases",
        ("", blend.metric, "95% interval", "cost", "95% interval"),
        rows,
    )


def stage_table(cascade: CascadeEstimate) -> TextTable:
    stages = zip(
        cascade.order, cascade.costs, cascade.reached, (*cascade.reached[1:], 0), strict=True
    )
    rows = [
        (f"{k + 1}. {name}", number(cost, digits=3), f"{reached:.1%}", f"{reached - going:.1%}")
        for k, (name, cost, reached, going) in enumerate(stages)
    ]
    return TextTable(
        "Stages", ("member", "cost of a call", "cases that reach it", "that end there"), rows
    )


def procedure(blend: Blend) -> str:
    assert blend.estimate is not None
    return (
        f"Scores and costs are cross-validated on {blend.estimate.n_cases:,} cases in "
        f"{blend.estimate.method}, with the whole search made again inside each fold. "
        f"{blend.decision.describe(blend.classes)}"
    ).strip()
