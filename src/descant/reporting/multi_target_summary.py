"""Blends of several targets, in the terminal and at the top of their page."""

from rich.console import Console

from descant.errors import listing
from descant.reporting import blend_summary
from descant.reporting.formatting import TextTable, counted, interval_text, number
from descant.reporting.terminal import say, show_notes, show_table
from descant.workflows.expected_score import BEST_SINGLE
from descant.workflows.multi_target_result import MultiTargetBlend


def headline(blends: MultiTargetBlend) -> str:
    gaining = sum(map(blend_summary.gains, blends.values()))
    return f"The blend clearly beats the best single member on {gaining} of {counted(len(blends), 'target')}"


def overview(blends: MultiTargetBlend) -> TextTable:
    rows = []
    for target, blend in blends.items():
        estimate = blend.estimate
        assert estimate is not None  # Every target has a truth.
        score, best = number(estimate.score), number(estimate.baselines[BEST_SINGLE])
        gain = number(estimate.gain.score, True, 3)
        interval = interval_text(estimate.gain, True, 3)
        rows.append((target, blend.metric, str(len(blend.members)), score, best, gain, interval))
    heads = ("target", "metric", "kept", "blend", "best single", "gain", "its 95% interval")
    return TextTable("", heads, rows, 2)


def warnings(blends: MultiTargetBlend) -> list[str]:
    """The verdicts of the targets on which nothing beats guessing."""
    return [
        f"{target}: {blend_summary.verdict(blend)}"
        for target, blend in blends.items()
        if blend.estimate and not blend.estimate.beats_constant
    ]


def notes(blends: MultiTargetBlend) -> list[str]:
    """Each note once, with its targets unless it is about them all."""
    targets: dict[str, list[str]] = {}
    for target, blend in blends.items():
        for note in blend.notes:
            targets.setdefault(note, []).append(target)
    return [
        note if len(names) >= len(blends) else f"For {listing(names)}: {note}"
        for note, names in targets.items()
    ]


def show_blends(console: Console, blends: MultiTargetBlend) -> None:
    say(console, f"{headline(blends)}.", "bold")
    for warning in warnings(blends):
        say(console, warning, "yellow")
    console.print()
    show_table(console, overview(blends))
    show_notes(console, notes(blends))
