"""Arguments that several commands share."""

from pathlib import Path
from typing import Annotated, Any

import typer


def option(metavar: str, text: str, *names: str, **more: Any) -> Any:
    return typer.Option(*names, metavar=metavar, help=text, **more)


Files = Annotated[
    list[Path],
    typer.Argument(metavar="FILE...", help="Predictions: wide, long, or a file per member."),
]
Target = Annotated[str | None, option("COL", "The truth's column.")]
Truth = Annotated[Path | None, option("FILE", "The file with the truth, if it is apart.")]
Id = Annotated[str | None, option("COL", "The column that identifies a case.", "--id")]
Group = Annotated[str | None, option("COL", "Cases with one value here are held out together.")]
Time = Annotated[str | None, option("COL", "The column that orders the cases in time.")]
Weight = Annotated[str | None, option("COL", "The column of case weights.")]
Ignore = Annotated[
    list[str] | None,
    option("COL", "A column or member to leave out; repeatable, and * matches anything."),
]
Task = Annotated[
    str | None, option("TASK", "classification or regression, if the guess is wrong.", "--task")
]
Positive = Annotated[str | None, option("CLASS", "The class that a single probability refers to.")]
Folder = Annotated[Path | None, option("DIR", "The folder to write to.", "-o", "--output")]
Json = Annotated[bool, typer.Option("--json", help="Print one JSON object and nothing else.")]
Metric = Annotated[
    str | None,
    option(
        "NAME",
        "log_loss, brier, roc_auc, average_precision, accuracy, balanced_accuracy, f1, rmse, "
        "mae, or a cost matrix with a row per true class, as in cost:0,1/5,0.",
    ),
]
MaxMembers = Annotated[int | None, option("K", "The most members to keep.")]
Prune = Annotated[str | None, option("NAME", "A pruner, such as brd:measure=q.")]
Fuse = Annotated[str | None, option("NAME", "A combiner. See `descant methods`.")]
Jobs = Annotated[int, option("N", "Processes to train in; -1 is one for each core.")]
Scheduler = Annotated[str | None, option("ADDRESS", "A Dask scheduler to spread the work over.")]
Trust = Annotated[
    list[str] | None, option("TYPE", "A further type that a model may hold, as module.Class.")
]
Features = Annotated[Path | None, option("TABLE", "The cases' features, for dynamic selection.")]
