"""descant evaluate."""

from dataclasses import asdict
from typing import Annotated, Any

import descant
from descant.cli import options
from descant.cli.console import json_text, print_json, working
from descant.cli.options import option


@options.with_reading()
def evaluate(
    files: options.Files,
    target: options.Target = None,
    truth: options.Truth = None,
    by: Annotated[
        str | None, option("COL", "Give a figure for each value, such as a system.")
    ] = None,
    width: Annotated[
        float | None, option("W", "Count the labels that an interval of this width needs.")
    ] = None,
    output: options.Folder = None,
    as_json: options.Json = False,
    *,
    reading: options.Reading,
) -> None:
    """Estimate the pass rate or mean rating, from a few labels and many judged cases.

    With -o, writes DIR/evaluation.json and DIR/report.html.
    """
    from rich.console import Console

    from descant.reading.files import expand
    from descant.reporting.evaluation_summary import show_evaluation
    from descant.reporting.terminal import say
    from descant.storage.registry import require_no_report
    from descant.tables.output import protect_inputs, write_files

    with working():
        paths = [output / "evaluation.json", output / "report.html"] if output else []
        protect_inputs(paths, [*expand(files), truth])
        require_no_report(output)
        reading["by"] = by
        result = descant.evaluate(
            descant.read_panel(files, target, truth=truth, **reading), width=width
        )
        summary = {
            "estimates": list(map(_fields, result.estimates)),
            "differences": list(map(_fields, result.differences)),
            "notes": result.notes,
        }
        if paths:
            page = descant.report(result).html
            write_files({paths[0]: json_text(summary).encode(), paths[1]: page.encode()})
    if as_json:
        print_json(summary)
        return
    show_evaluation(Console(), result)
    if paths:
        say(Console(), f"Wrote {paths[0]} and {paths[1]}.")


def _fields(result: Any) -> dict[str, object]:
    return {name.rstrip("_"): value for name, value in asdict(result).items()}
