"""descant replay and descant serve."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

import typer

import descant
from descant.cli import options
from descant.cli.console import announcing_compiles, clear_errors, print_json, working
from descant.cli.options import option
from descant.errors import DescantError, argument

Rule = Annotated[str | None, option("NAME", "auto by default. See `descant methods rules`.")]
Window = Annotated[
    str | None,
    option(
        "CASES|TIME", "How long a case waits for its label, as in 30d; 100,000 cases by default."
    ),
]
Default = Annotated[
    str | None, option("CLASS", "The truth of a case that expires without a label.")
]
Cutoff = Annotated[float | None, option("P", "Flag a case from this probability up.")]
Cost = Annotated[float | None, option("C", "The cost of acting on a flagged case.")]
Benefit = Annotated[
    float | None, option("B", "The benefit of catching a positive. The cut-off is C/B.")
]
LabelTime = Annotated[str | None, option("COL", "The column of when each label came.")]
FlaggedOnly = Annotated[
    bool, typer.Option("--flagged-only", help="Labels come for flagged cases only.")
]


def _given(**settings: Any) -> dict[str, Any]:
    return {
        name: value for name, value in settings.items() if value is not None and value is not False
    }


@options.with_reading()
def replay(
    files: options.Files,
    target: options.Target = None,
    truth: options.Truth = None,
    rule: Rule = None,
    delay: Annotated[
        str | None,
        option("CASES|TIME", "How many more cases come before a label does, or how long: 3d."),
    ] = None,
    label_time: LabelTime = None,
    window: Window = None,
    default: Default = None,
    cutoff: Cutoff = None,
    cost: Cost = None,
    benefit: Benefit = None,
    flagged_only: FlaggedOnly = False,
    output: options.Folder = None,
    as_json: options.Json = False,
    *,
    reading: options.Reading,
) -> None:
    """Run a time-ordered panel as if it were live.

    With -o, writes DIR/predictions.csv and DIR/report.html.
    """
    from rich.console import Console

    from descant.reading.files import expand
    from descant.reporting.forecast_summary import show_backtest
    from descant.reporting.replay_summary import show_replay
    from descant.reporting.terminal import say
    from descant.storage.registry import require_no_report
    from descant.tables.output import protect_inputs, table_bytes, write_files

    with working() as progress:
        paths = [output / "predictions.csv", output / "report.html"] if output else []
        protect_inputs(paths, [*expand(files), truth])
        require_no_report(output)
        reading["label_time"] = label_time
        panel = descant.read_panel(files, target, truth=truth, **reading)
        progress("Replaying", 0, 1)
        settings = _given(
            rule=rule, delay=delay, window=window, default=default, cutoff=cutoff, cost=cost,
            benefit=benefit, flagged_only=flagged_only,
        )  # fmt: skip
        result = descant.replay(panel, **settings)
        summary = _replay_summary(result)  # Replays the other rules, so do it while progress shows.
        if paths:
            progress("Drawing the report", 1, 1)
            table = table_bytes(result.to_frame(), paths[0])
            write_files({paths[0]: table, paths[1]: descant.report(result).html.encode()})
    if as_json:
        print_json(summary)
        return
    if isinstance(result, descant.Backtest):
        show_backtest(Console(), result)
    else:
        show_replay(Console(), result)
    if paths:
        say(Console(), f"Wrote {paths[0]} and {paths[1]}.")


def _replay_summary(result: "descant.Replay | descant.Backtest") -> dict[str, object]:
    summary = {"rule": result.settings.rule, "metric": result.metric.name, "score": result.score}
    summary["baselines"], cases = result.scores, {"cases": result.panel.n_cases}
    if isinstance(result, descant.Backtest):
        return summary | {
            "coverage": result.coverage,
            "gain_over_median": asdict(result.gain),
            "members": {name: asdict(skill) for name, skill in result.details.members.items()},
            "counts": cases | {"labelled": len(result.scored)},
            "notes": result.notes,
        }
    counts = cases | result.run.counts
    return summary | {
        "net_benefit": result.net_benefit,
        "counts": counts,
        "notes": result.panel.notes,
    }


@options.with_reading("id", "time", "origin", "weight", "ignore", "positive")
def serve(
    ledger: Annotated[
        Path, typer.Argument(help="The SQLite file. It is made if it is not there.")
    ] = Path("descant.db"),
    classes: Annotated[
        str | None, option("A,B", "The classes, with the positive one second; 0,1 by default.")
    ] = None,
    regression: Annotated[
        bool, typer.Option("--regression", help="Fuse numbers, not classes.")
    ] = False,
    quantiles: Annotated[
        str | None, option("LEVELS", "Fuse quantiles at these levels, such as 0.1,0.5,0.9.")
    ] = None,
    rule: Rule = None,
    window: Window = None,
    default: Default = None,
    cutoff: Cutoff = None,
    cost: Cost = None,
    benefit: Benefit = None,
    flagged_only: FlaggedOnly = False,
    start: Annotated[
        Path | None,
        option("DIR|FILE", "For a new ledger: a saved blend, or a history to learn from."),
    ] = None,
    target: Annotated[str | None, option("COL", "The history's truth; target by default.")] = None,
    truth: options.Truth = None,
    label_time: LabelTime = None,
    host: Annotated[str, option("ADDRESS", "Any but loopback needs a token.")] = "127.0.0.1",
    port: Annotated[int, option("N", "0 picks a free one.", min=0, max=65535)] = 8000,
    token: Annotated[
        str | None, option("SECRET", "Safer to set as DESCANT_TOKEN.", envvar="DESCANT_TOKEN")
    ] = None,
    *,
    reading: options.Reading,
) -> None:
    """Fuse live over HTTP. A restart needs only the ledger, which holds the settings."""
    from descant.reading.labels import like

    with clear_errors(), announcing_compiles():
        try:
            from descant.service.server import serve as run
        except ModuleNotFoundError as error:
            raise DescantError(
                f"serve needs {error.name}: install Descant's extra with pip install '.[serve]'"
            ) from None
        if classes and (regression or quantiles):
            raise DescantError(
                f"give --classes or --{'regression' if regression else 'quantiles'}, not both"
            )
        labels = (
            None if classes is None else [like(label.strip(), None) for label in classes.split(",")]
        )
        settings = _given(
            classes=[] if regression else labels, rule=rule, window=window, default=default,
            cutoff=cutoff, cost=cost, benefit=benefit, flagged_only=flagged_only,
            quantiles=quantiles and quantiles.split(","),
        )  # fmt: skip
        if start is not None:
            settings["start"] = _start(start, target, truth, label_time, reading)
        elif unused := list(_given(target=target, truth=truth, label_time=label_time, **reading)):
            raise DescantError(f"{argument(unused[0])} describes a history: name that with --start")
        run(ledger, host, port, token, settings, lambda url: print(f"Serving on {url}", flush=True))


def _start(
    path: Path,
    target: str | None,
    truth: Path | None,
    label_time: str | None,
    reading: options.Reading,
) -> object:
    from descant.storage.registry import BLEND, format_in

    if (held := format_in(path)) is None:
        reading["label_time"] = label_time
        return descant.read_panel(
            path, target if truth else target or "target", truth=truth, **reading
        )
    if held is not BLEND:
        raise DescantError(f"{path} holds {held.title}. Start from a blend, or from a history")
    return BLEND.read(path)
