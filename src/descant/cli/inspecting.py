"""descant inspect."""

from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated

from descant.cli import options
from descant.cli.console import print_json, working
from descant.cli.options import option

if TYPE_CHECKING:
    from descant.panel import Panel


@options.with_reading()
def inspect(
    files: options.Files,
    target: Annotated[list[str] | None, option("COL", "The truth's column; repeatable.")] = None,
    truth: options.Truth = None,
    as_json: options.Json = False,
    *,
    reading: options.Reading,
) -> None:
    """Show how files are read: each column's role, why, and the flag that would change it."""
    from rich.console import Console

    from descant.reading.files import read_panel, read_panels
    from descant.reporting.layout_summary import show_layout

    with working():
        if target and len(target) > 1:
            panels = list(read_panels(files, target, truth=truth, **reading).values())
        else:
            panels = [read_panel(files, target[0] if target else None, truth=truth, **reading)]
    if not as_json:
        for panel in panels:
            show_layout(Console(), panel)
    elif len(panels) == 1:
        print_json(_summary(panels[0]))
    else:
        print_json({"targets": {panel.schema.target_name: _summary(panel) for panel in panels}})


def _summary(panel: "Panel") -> dict[str, object]:
    layout = panel.schema.layout
    assert layout is not None
    return {
        "shape": layout.shape,
        "kind": panel.kind,
        "cases": panel.n_cases,
        "classes": panel.classes,
        "levels": panel.levels,
        **asdict(layout),
        "notes": panel.notes,
    }
