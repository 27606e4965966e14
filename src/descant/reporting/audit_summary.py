"""An audit in sentences and tables, for the terminal and the page alike."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
from rich.console import Console

from descant.catalog import find
from descant.diversity.levels import MEANINGS
from descant.errors import listing
from descant.reporting.forecast_summary import shown_intervals
from descant.reporting.formatting import TextTable, counted, number
from descant.reporting.terminal import say, show_notes, show_table
from descant.workflows.auditing import Audit


@dataclass(frozen=True)
class Decomposition:
    """Signed terms, and the error that they add up to."""

    title: str
    terms: dict[str, float]
    total: tuple[str, float]


def show_audit(console: Console, audit: Audit) -> None:
    say(console, f"{headline(audit)}.", "bold")
    for finding in findings(audit):
        say(console, f"- {finding}")
    console.print()
    for table in tables(audit):
        show_table(console, table, most=20)
    show_notes(console, audit.notes)


def headline(audit: Audit) -> str:
    return f"Audit of {counted(len(audit.members), 'member')} on {counted(audit.n_cases, 'case')}"


def findings(audit: Audit) -> Iterator[str]:
    """What matters most, in plain words."""
    theory, size = audit.theory, len(audit.members)
    if np.isfinite(effective := theory.get("effective_members", np.nan)):
        typical = theory["members_per_case"]
        who = (
            f"These {size:,} members"
            if typical > 0.8 * size
            else f"The {typical:.0f} or so members that answer a case"
        )
        yield (
            f"{who} act like {effective:.{int(effective < 10)}f} independent ones: their errors correlate "
            f"at {theory['mean_error_correlation']:.2f} on average."
        )
    if audit.metric is None:
        yield "There is no truth, so this shows how far the members agree, not who is right."
        if "ambiguity" in audit.measures and audit.kind.has_classes:
            yield f"On a typical case, {audit.measures['ambiguity']:.1%} of the members differ from the vote."
    else:
        yield from _about_scores(audit)
    if (vote := audit.good_and_bad) and (levels := audit.levels):
        yield (
            f"The vote is wrong on {vote.vote_error:.1%} of the cases, and a typical member on "
            f"{vote.member_error:.1%}. On {levels.shares[3]:.1%} every member is wrong, "
            "which no choice among them can fix."
        )
        if levels.better_subset:
            yield (
                f"The pool is at Sharkey level {levels.level}, but {listing(levels.better_subset, 8)} "
                f"reach level {levels.better_level} on these cases."
            )
    if pairs := [(n, m.near_duplicate_of) for n, m in audit.members.items() if m.near_duplicate_of]:
        example = " and ".join(pairs[0])
        yield f"{counted(len(pairs), 'member')} nearly duplicate another, such as {example}."


def _about_scores(audit: Audit) -> Iterator[str]:
    metric, together = audit.metric, audit.ensemble_score
    assert metric is not None and together is not None
    scores = {name: member.score or 0.0 for name, member in audit.members.items()}
    best = min(scores, key=lambda name: metric.sign * scores[name])
    ahead = metric.sign * (scores[best] - together)
    rule = "vote" if audit.kind.votes and not audit.kind.ordered else "mean"
    yield (
        f"Their {rule} scores {number(together)} in {metric.name}, "
        f"{'better than' if ahead > 0 else 'worse than' if ahead < 0 else 'level with'} the best member, "
        f"{best}, at {number(scores[best])}."
        + (" Try `descant blend`, which weighs them." if ahead < 0 else "")
    )
    losses = {name: member.loss_without or 0.0 for name, member in audit.members.items()}
    most, least = max(losses, key=losses.__getitem__), min(losses, key=losses.__getitem__)
    if losses[most] > 0:
        harmful = sum(loss < 0 for loss in losses.values())
        whom = f"any one of {harmful:,} members, above all {least}" if harmful > 1 else least
        advice = f" It would be better without {whom}." if harmful else ""
        yield f"The {rule} would miss {most} most.{advice}"


def decompositions(audit: Audit) -> Iterator[Decomposition]:
    """Every decomposition that the audit holds."""
    if a := audit.ambiguity:
        title = "Brier score" if audit.kind.has_classes else "Squared error"
        terms = {"typical member": a.member_error, "ambiguity": -a.ambiguity}
        yield Decomposition(title, terms, ("mean", a.ensemble_error))
    if v := audit.good_and_bad:
        terms = {"typical member": v.member_error, "good diversity": -v.good}
        yield Decomposition("Share wrong", terms | {"bad diversity": v.bad}, ("vote", v.vote_error))
    if c := audit.bias_variance_covariance:
        size, title = len(audit.members), f"Squared error over trainings (Ω = {number(c.omega)})"
        terms = {"bias²": c.bias_squared, "variance / M": c.variance / size}
        terms["covariance term"] = c.covariance * (1 - 1 / size)
        yield Decomposition(title, terms, ("mean", c.ensemble_error))
    for d in audit.bias_variance_diversity:
        end = " effect" if d.loss == "zero_one" else ""
        terms = {"bias": d.bias, f"variance{end}": d.variance, f"diversity{end}": -d.diversity}
        yield Decomposition(f"{d.loss} loss over trainings", terms, ("ensemble", d.ensemble_loss))


def tables(audit: Audit) -> Iterator[TextTable]:
    rows = [
        (name, "higher" if find("measure", name).higher_is_diverse else "lower", number(value))
        for name, value in audit.measures.items()
    ]
    yield TextTable("Measures", ("measure", "more diverse if", "value"), rows, 2)
    if theory := list(_theory_rows(audit.theory)):
        yield TextTable("Theory beside the observed", ("theory", "predicts", "observed"), theory)
    if levels := audit.levels:
        names = list(audit.members)
        causes = [names[errors.argmax()] if errors.any() else "" for errors in levels.errors.T[:3]]
        rows = [
            (f"{i + 1}: {MEANINGS[i]}", cause, f"{levels.shares[i]:.1%}")
            for i, cause in enumerate([*causes, ""])
        ]
        yield TextTable("Sharkey levels", ("level", "most often wrong", "cases"), rows, 2)
    yield _member_table(audit)


def _theory_rows(theory: dict[str, float]) -> Iterator[tuple[str, ...]]:
    for text, predicted, observed in (
        ("vote's error, were members independent (Hansen-Salamon)", "hansen_salamon", "vote_error"),
        ("vote's error, at most (Breiman)", "breiman_bound", "vote_error"),
        (
            "mean's squared error over a member's (Tumer-Ghosh)",
            "tumer_ghosh",
            "squared_error_ratio",
        ),
        ("the same with the best weights, in hindsight", "weighted_tumer_ghosh", ""),
        ("accuracy of an oracle that picks a right member", "", "oracle_accuracy"),
        ("effective number of independent members", "", "effective_members"),
    ):
        if (predicted or observed) in theory:
            yield text, *(number(theory[k]) if k in theory else "" for k in (predicted, observed))


def _member_table(audit: Audit) -> TextTable:
    members = sorted(audit.members.items(), key=lambda item: -(item[1].loss_without or 0))

    def column(field: str, written: Callable[..., str]) -> list[str]:
        values = (getattr(member, field) for _, member in members)
        return ["" if value is None else written(value) for value in values]

    columns = {
        "member": [name for name, _ in members],
        "nearly duplicates": column("near_duplicate_of", str),
        "answered": column("answered", lambda share: f"{share:.1%}" if share < 1 - 1e-9 else ""),
        audit.metric.name if audit.metric else "": column("score", number),
        "lost without it": column("loss_without", lambda loss: number(loss, True, 2)),
        "over the median's": column("skill", lambda skill: number(skill.relative_loss, digits=3)),
        **{
            f"{100 * x:g}% covers": column("skill", lambda skill, x=x: f"{skill.coverage[x]:.0%}")
            for x in shown_intervals(next((m.skill.coverage for _, m in members if m.skill), {}), 1)
        },
        "dissent": column("ambiguity", "{:.1%}".format),
        "only one right": column("only_right", lambda cases: f"{len(cases):,}"),
    }
    shown = {head: cells for head, cells in columns.items() if any(cells)}
    rows = list(zip(*shown.values(), strict=True))
    return TextTable("Members", tuple(shown), rows, 1 + ("nearly duplicates" in shown))
