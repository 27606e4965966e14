"""Arguments that several commands share."""

import inspect
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, TypeAlias

import typer

if TYPE_CHECKING:
    from descant.reading.roles import ReadOptions

    Reading: TypeAlias = ReadOptions
else:
    Reading = dict  # `descant --help` must not load the reader.


def option(metavar: str, text: str, *names: str, **more: Any) -> Any:
    return typer.Option(*names, metavar=metavar, help=text, **more)


Files = Annotated[
    list[Path],
    typer.Argument(metavar="FILE...", help="Predictions: wide, long, or a file per member."),
]
Target = Annotated[str | None, option("COL", "The truth's column.")]
Truth = Annotated[Path | None, option("FILE", "The file with the truth, if it is apart.")]
Folder = Annotated[Path | None, option("DIR", "The folder to write to.", "-o", "--output")]
Json = Annotated[bool, typer.Option("--json", help="Print one JSON object and nothing else.")]
Metric = Annotated[
    str | None,
    option(
        "NAME",
        "log_loss, brier, roc_auc, gini, average_precision, accuracy, balanced_accuracy, f1, mcc, "
        "qwk, map@K, rmse, mae, rmsle, mape, smape, mase, spearman, wis, pinball, "
        "a scikit-learn scorer's name, or a cost matrix with a row per true class, as in cost:0,1/5,0.",
    ),
]
MaxMembers = Annotated[
    str | None, option("K|all", "The most members to keep; all keeps any that helps.")
]
Prune = Annotated[str | None, option("NAME", "A pruner, such as brd:measure=q.")]
Fuse = Annotated[str | None, option("NAME", "A combiner. See `descant methods`.")]
Jobs = Annotated[int, option("N", "Processes to train in; -1 is one for each core.")]
Scheduler = Annotated[str | None, option("ADDRESS", "A Dask scheduler to spread the work over.")]
Trust = Annotated[
    list[str] | None, option("TYPE", "A further type that a model may hold, as module.Class.")
]
Features = Annotated[Path | None, option("TABLE", "The cases' features, for dynamic selection.")]

_One, _Several = str | None, list[str] | None
_READING = {
    "id": Annotated[
        _Several, option("COL", "A column that identifies a case; repeatable.", "--id")
    ],
    "group": Annotated[_One, option("COL", "Cases with one value here are held out together.")],
    "time": Annotated[_One, option("COL", "The column that orders the cases in time.")],
    "origin": Annotated[_One, option("COL", "The column of when each forecast was made.")],
    "weight": Annotated[_One, option("COL", "The column of case weights.")],
    "scale": Annotated[_One, option("COL", "Each case's scale, by which mase divides.")],
    "ignore": Annotated[
        _Several, option("COL", "A column or member to leave out; repeatable, * matches anything.")
    ],
    "only": Annotated[
        _Several, option("NAME", "A member to keep; repeatable, * matches anything.")
    ],
    "member": Annotated[_One, option("COL", "In a long file, the column that names the member.")],
    "prediction": Annotated[
        _Several, option("COL", "The answers, in a long file or a member's own; repeatable.")
    ],
    "missing": Annotated[_Several, option("VALUE", "A value that means no answer; repeatable.")],
    "task": Annotated[
        _One, option("TASK", "classification, ratings, regression or quantiles.", "--task")
    ],
    "positive": Annotated[_One, option("CLASS", "The class that a single probability refers to.")],
    "encoding": Annotated[_One, option("NAME", "The text's encoding, such as cp1251.")],
}


def with_reading(*names: str) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """Give a command the flags that say how to read its tables, or only the named ones.

    The command gets their values in its keyword `reading`, ready for `read_panel`.
    """
    flags = {name: flag for name, flag in _READING.items() if not names or name in names}

    def decorate(command: Callable[..., None]) -> Callable[..., None]:
        @wraps(command)
        def run(**given: object) -> None:
            reading = {name: given.pop(name) for name in flags}
            command(**given, reading={name: None if v == [] else v for name, v in reading.items()})

        own = [p for p in inspect.signature(command).parameters.values() if p.name != "reading"]
        more = [
            inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=flag)
            for name, flag in flags.items()
        ]
        run.__signature__ = inspect.Signature([*own, *more])  # type: ignore[attr-defined]
        run.__annotations__ = {p.name: p.annotation for p in (*own, *more)}
        return run

    return decorate
