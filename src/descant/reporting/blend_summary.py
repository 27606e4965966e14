"""A blend in words and tables, for the terminal and the page."""

from collections import Counter
from collections.abc import Mapping

from rich.console import Console

from descant.reporting.cascade_summary import show_cascade
from descant.reporting.forecast_summary import against_median
from descant.reporting.formatting import TextTable, counted, interval_text, number
from descant.reporting.terminal import say, show_notes, show_table
from descant.validation.intervals import Interval
from descant.workflows.blend_result import Blend
from descant.workflows.expected_score import BEST_SINGLE, CONSTANT, OVER_BUDGET, Estimate


def show_blend(console: Console, blend: Blend) -> None:
    if blend.cascade:
        return show_cascade(console, blend, blend.cascade)
    training = blend.training
    say(console, f"{headline(blend)}.", "bold")
    say(console, verdict(blend), "green" if gains(blend) else "yellow")
    if training and blend.levels:
        say(console, against_median(training.forecast_scores))
    console.print()
    if training:
        heads = ("", metric_title(blend), "95% interval")
        show_table(console, TextTable("", heads, score_rows(blend)))
    show_table(console, member_table(blend), 20)
    if training and (reasons := training.drop_reasons):
        say(console, f"Dropped {len(reasons):,} ({dropped_summary(reasons)}).")
    say(console, procedure(blend))
    show_notes(console, blend.notes)


def member_table(blend: Blend) -> TextTable:
    """Each member's weight and its own score, which is inferred if there was no truth."""
    digits = max(3, len(str(len(blend.members))) + 1)
    rows = [(name, f"{weight:.{digits}f}") for name, weight in blend.members.items()]
    scores = blend.training.member_scores if blend.training else blend.estimated_scores
    if not scores:
        return TextTable("", ("member", "weight"), rows)
    title = "alone" if blend.training else f"estimated {'accuracy' if blend.classes else 'rmse'}"
    return TextTable(
        "", ("member", "weight", title), [(*row, number(scores[row[0]])) for row in rows]
    )


def metric_title(blend: Blend) -> str:
    return f"{blend.metric} ({'higher' if blend.greater_is_better else 'lower'} is better)"


def headline(blend: Blend) -> str:
    kept = counted(len(blend.members), "member")
    if blend.training:
        kept = f"{len(blend.members):,} of {counted(blend.training.panel.n_members, 'member')}"
    return f"Keep {kept}" + ("" if blend.cost is None else f", at a cost of {blend.cost:,g}")


def verdict(blend: Blend) -> str:
    """Whether blending helps, in plain words."""
    if (estimate := blend.estimate) is None:
        return "There is no truth to check the blend against, so there is no estimate of its score or gain."
    sentences = []
    if not estimate.beats_constant:
        sentences.append(
            f"Nothing here beats guessing: the score of {number(estimate.score)} in {blend.metric} is "
            f"not clearly better than a constant prediction's {number(blend.baselines['constant'])}. "
            "The rows of the predictions and of the truth may not line up."
        )
    if estimate.replaced_by and (fitted := estimate.replaced_score) is not None:
        title, other = _baseline_title(estimate.replaced_by), f"the fitted blend ({number(fitted)})"
        if fitted < estimate.score if blend.greater_is_better else fitted > estimate.score:
            sentences.append(f"The {title} did better than {other}, and is kept instead.")
        else:
            sentences.append(
                f"The {title} is kept, as there are too few cases to tell {other} from it."
            )
    if estimate.beats_constant and estimate.replaced_by != BEST_SINGLE:
        sentences.append(_against_best_member(blend, estimate))
    return " ".join(sentences)


def _baseline_title(name: str) -> str:
    return {BEST_SINGLE: "best single member", CONSTANT: "constant prediction"}.get(
        name, f"{name} of all"
    )


def _least_gain(estimate: Estimate) -> Interval:
    """Among near-equal members a fold's choice tends to be unlucky, which would flatter the blend."""
    return min(
        estimate.gain_over_overall_best or estimate.gain, estimate.gain, key=lambda gain: gain.low
    )


def _against_best_member(blend: Blend, estimate: Estimate) -> str:
    gain = _least_gain(estimate)
    single = estimate.score + (-gain.score if blend.greater_is_better else gain.score)
    name = f" ({blend.training.best_member})" if blend.training else ""
    if estimate.gain_over_overall_best and gain is estimate.gain:
        name = " (as chosen in each fold)"
    if blend.training and OVER_BUDGET in blend.training.set_aside.values():
        name = f" within the budget{name}"
    span = f"95% interval {interval_text(gain, True, 2)}"
    if gain.low > 0:
        share = f", or {gain.score / abs(single):.1%}" if single else ""
        return (
            f"The blend beats the best single member{name} by {number(gain.score, digits=2)} "
            f"in {blend.metric}{share} ({span})."
        )
    if gain.high < 0:
        return (
            f"The blend is worse than the best single member{name} by "
            f"{number(-gain.score, digits=2)} in {blend.metric} ({span}). Use that member alone."
        )
    return (
        f"The gain over the best single member{name} is not distinguishable from none: "
        f"{number(gain.score, True, 2)} in {blend.metric} ({span}). That member alone may do as well."
    )


def gains(blend: Blend) -> bool:
    return (
        (found := blend.estimate) is not None
        and found.beats_constant
        and _least_gain(found).low > 0
    )


def score_rows(blend: Blend) -> list[tuple[str, str, str]]:
    """A row for the blend, each baseline and the gain: its name, score and interval."""
    if (estimate := blend.estimate) is None:
        return []
    titles = {name: _baseline_title(name) for name in estimate.baselines}
    gains = {"gain over best single": estimate.gain}
    if estimate.gain_over_overall_best:
        titles[BEST_SINGLE] += " of each fold"
        best = blend.training.best_member if blend.training else "the best on all cases"
        gains[f"gain over {best}"] = estimate.gain_over_overall_best
    return [
        ("blend", number(estimate.score), interval_text(estimate)),
        *((titles[name], number(score), "") for name, score in estimate.baselines.items()),
        *(
            (title, number(gain.score, True, 3), interval_text(gain, True, 3))
            for title, gain in gains.items()
        ),
    ]


def procedure(blend: Blend) -> str:
    text = f"Method: {blend.method}."
    if estimate := blend.estimate:
        text += (
            f" Scores are cross-validated on {estimate.n_cases:,} cases in {estimate.method}, "
            "with every choice made again inside each fold."
        )
    if blend.training and blend.training.recipe.metric.ranks:
        text += " They are means of the folds' scores, while a member alone is scored on all cases at once."
    return f"{text} {blend.decision.describe(blend.classes)}".strip()


def dropped_summary(reasons: Mapping[str, str]) -> str:
    kinds = Counter(reason.partition(" of ")[0].partition(" (")[0] for reason in reasons.values())
    return "; ".join(f"{kind}: {count:,}" for kind, count in kinds.most_common())
