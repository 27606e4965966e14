"""A Layout in the terminal."""

from collections import defaultdict
from collections.abc import Iterator

from rich.console import Console

from descant.errors import listing
from descant.panel import Panel
from descant.panel.layout import Layout, Role, Source
from descant.reporting.formatting import TextTable
from descant.reporting.terminal import say, show_notes, show_table

#: Each role's name, and the flags that would change a column that has it.
_ROLES: dict[Role, tuple[str, str]] = {
    "truth": ("truth", "--target"),
    "key": ("key", "--id"),
    "member_names": ("members' names", "--member"),
    "fold": ("folds", "--group, --time, --ignore"),
    "time": ("time", "--time, --group, --ignore"),
    "group": ("groups", "--group, --ignore"),
    "weight": ("weights", "--weight"),
    "scale": ("scales", "--scale"),
    "label_time": ("label time", "--label-time"),
    "origin": ("origin", "--origin"),
    "level": ("levels", "--task"),
    "by": ("systems", "--by"),
    "costs": ("costs", "--costs"),
    "unused": ("left out", "--only"),
}
#: Past this many rows, those that differ only in their columns are merged. Chosen by judgement.
_MOST_ROWS = 60


def show_layout(console: Console, panel: Panel) -> None:
    layout = panel.schema.layout
    assert layout is not None
    of = f" for {panel.n_classes:,} classes ({listing(panel.classes)})" if panel.classes else ""
    of = f" at {len(panel.levels):,} levels ({listing(panel.levels)})" if panel.levels else of
    target = f"{panel.schema.target_name}: " if panel.schema.target_name else ""
    counts = f"{panel.n_members:,} members and {panel.n_cases:,} cases"
    say(console, f"{target}{counts}, with {panel.kind}{of}. The shape is {layout.shape}.", "bold")
    console.print()
    rows = list(dict.fromkeys(_rows(panel, layout)))
    merged: dict[tuple[str, ...], list[tuple[str, ...]]] = defaultdict(list)
    for row in rows:
        # A column that has one role in every file is shown once.
        alike = (row[2].partition(" ")[0], *row[3:]) if len(rows) > _MOST_ROWS else row[1:]
        merged[alike].append(row)
    shown = [
        (
            _few([row[0] for row in group]),
            _few([row[1] for row in group]),
            _few([row[2] for row in group]),
            *group[0][3:],
        )
        for group in merged.values()
    ]
    first = int(len({row[0] for row in rows}) == 1)  # With one file, its name says nothing.
    heads = ("file", "column", "role", "why", "to change it")[first:]
    show_table(console, TextTable("", heads, [row[first:] for row in shown], len(heads)))
    show_notes(console, [note for note in panel.notes if not note.startswith("Left out")])


def _rows(panel: Panel, layout: Layout) -> Iterator[tuple[str, ...]]:
    for column in layout.columns:
        role, flags = _ROLES[column.role]
        role = f"key, {role}" if column.name in layout.key and column.role != "key" else role
        yield column.file, column.name, role, column.reason, flags
    for name, source in layout.members.items():
        role = (
            "answers"
            if source.member_column
            else "member"
            if source.columns == (name,)
            else f"member {name}"
        )
        flags = "--prediction" if source.member_column or len(source.columns) > 1 else "--ignore"
        yield source.file, _few(list(source.columns)), role, _reason(panel, name, source), flags


def _reason(panel: Panel, name: str, source: Source) -> str:
    if source.reason:
        return source.reason
    if not panel.classes:
        return (
            "it holds numbers on the scale of the others"
            if panel.truth is None
            else "it holds numbers on the truth's scale"
        )
    if panel.kind.votes or name in panel.schema.label_members:
        return "it holds the classes' labels"
    return f"it holds probabilities of {(source.classes or panel.classes)[-1]!r}"


def _few(names: list[str], most: int = 4) -> str:
    distinct = list(dict.fromkeys(names))
    more = f" and {len(distinct) - most:,} more" if len(distinct) > most else ""
    return ", ".join(distinct[:most]) + more
