"""Panels from files."""

import os
from collections.abc import Iterable, Sequence
from glob import glob
from pathlib import Path
from typing import Unpack

from descant.aliases import PathLike
from descant.docstrings import with_shared_parameters
from descant.errors import DescantError
from descant.panel import Panel, Schema
from descant.parallel.executors import dask_client
from descant.reading.dask_reader import partitions_at, read_partitioned, read_partitioned_like
from descant.reading.frames import from_tables
from descant.reading.matching import MayLack, from_tables_like
from descant.reading.raw import with_feature_table
from descant.reading.roles import Options, ReadOptions, Several, each
from descant.reading.targets import from_tables_by_target
from descant.tables.files import TABLE_SUFFIXES, read_table
from descant.tables.parquet import parts_in
from descant.tables.table import Table

Paths = PathLike | Iterable[PathLike]


_documented = with_shared_parameters(
    files="""files : path or iterable of paths
        Files, folders or patterns such as ``"oof/*.csv"``. A folder of Parquet parts is one table,
        which stays on the workers if a Dask client is active.""",
    truth="""truth : path, optional
        The file that holds the truth, if the files of predictions do not. It may cover only some cases.""",
    features="""features : path, optional
        A table of the cases' features, for dynamic selection. It is joined on the key, or by
        position if neither side has one.""",
    options="""**options : ReadOptions
        Any of these keywords. Each replaces a guess, and ``*`` in a name matches anything.

        - ``id``: the column, or the list of columns, that identifies a case.
        - ``group``, ``time``, ``weight``, ``scale``, ``label_time``: the column with that role.
        - ``origin``: the column of when each forecast was made.
        - ``by``: the column for each of whose values `evaluate` gives a figure.
        - ``costs``: the column of what each answer cost; in a wide table, the end of such columns' names.
        - ``ignore``: columns or members to leave out.
        - ``only``: the members to keep.
        - ``member``: in a long table, the column that names the member.
        - ``prediction``: the column or columns with the answers, in a long table or a member's file.
        - ``missing``: the value or values that mean no answer. ``""`` says that there are none.
        - ``task``: "classification", "ratings", "regression" or "quantiles".
        - ``positive``: of two classes, the one that a single probability refers to.
        - ``encoding``: that of text files, such as "cp1251".""",
)


@_documented
def read_panel(
    files: Paths,
    target: str | None = None,
    *,
    truth: PathLike | None = None,
    features: PathLike | None = None,
    **options: Unpack[ReadOptions],
) -> Panel:
    """Read predictions from wide files, long files, a file per member, or a forecast hub.

    Parameters
    ----------
    {files}
    target : str, optional
        The truth's column.
    {truth}
    {features}
    {options}

    Returns
    -------
    Panel
        The predictions. Its `notes` list every choice that was made.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     _ = pathlib.Path(folder, "oof.csv").write_text("a,b,y\\n0.9,0.6,1\\n0.2,0.4,0")
    ...     read_panel(f"{folder}/oof.csv", target="y")
    Panel(2 members, 2 cases, probabilities of 2 classes)
    """
    paths, given = expand(files), Options(target, **options)
    # A partitioned panel is never joined to another file, nor recoded as ratings.
    alone = truth is None and features is None and given.task != "ratings"
    if alone and (slices := dask_client() and partitions_at(paths)):
        return read_partitioned(slices, str(paths[0]), given)
    return _with_features(from_tables(*_tables(paths, truth, given), given), features, given)


@_documented
def read_panels(
    files: Paths,
    targets: Sequence[str],
    *,
    truth: PathLike | None = None,
    features: PathLike | None = None,
    **options: Unpack[ReadOptions],
) -> dict[str, Panel]:
    """Read predictions of several targets, such as the labels of a multi-label task.

    A column belongs to the target that it is named after: ``spam`` in a member's own file, or
    ``gbm_spam`` or ``gbm:spam`` in a wide one. An array has a column for each target: the one that it
    predicts, or else in the order of the truth's columns.

    Parameters
    ----------
    {files}
    targets : sequence of str
        The truth's columns.
    {truth}
    {features}
    {options}

    Returns
    -------
    dict of str to Panel
        A panel for each target. All have the same cases, in the same order.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     text = "gbm_x,gbm_y,x,y\\n0.9,0.3,1,0\\n0.2,0.6,0,1"
    ...     _ = pathlib.Path(folder, "oof.csv").write_text(text)
    ...     read_panels(f"{folder}/oof.csv", ["x", "y"])["y"].members
    ('gbm',)
    """
    given = Options(**options)
    panels = from_tables_by_target(*_tables(expand(files), truth, given), each(targets), given)
    return {
        target: _with_features(panel, features, given, *panels) for target, panel in panels.items()
    }


def _tables(
    paths: list[Path], truth: PathLike | None, given: Options
) -> tuple[list[Table], Table | None]:
    if truth is not None and len(paths) > 1:
        paths = [path for path in paths if path.resolve() != Path(truth).resolve()]
    truth_table = None if truth is None else read_table(Path(truth), given.encoding)
    return [read_table(path, given.encoding) for path in paths], truth_table


def _with_features(panel: Panel, features: PathLike | None, given: Options, *targets: str) -> Panel:
    if features is None:
        return panel
    others = [*given.named().values(), *given.ids, *each(given.ignore), *targets]
    return with_feature_table(panel, read_table(Path(features), given.encoding), others)


def read_like(
    files: Paths,
    schema: Schema,
    allow_missing: MayLack = False,
    id: Several = None,
    encoding: str | None = None,
) -> Panel:
    """Read new predictions of the schema's members."""
    paths = expand(files)
    if slices := dask_client() and partitions_at(paths):
        return read_partitioned_like(slices, str(paths[0]), schema, bool(allow_missing), id)
    return from_tables_like(
        [read_table(path, encoding) for path in paths], schema, allow_missing, id
    )


def expand(files: Paths) -> list[Path]:
    """The files that the paths, folders and patterns stand for."""
    paths: list[Path] = []
    for given in [files] if isinstance(files, str | os.PathLike) else files:
        path = Path(given)
        if path.is_dir() and not parts_in(path):
            found = _tables_in(path) or _hub_files(path)
        else:
            found = [path] if path.exists() else [Path(p) for p in glob(str(given))]  # noqa: PTH207
        if not found:
            raise DescantError(f"there is no file of predictions at {given}")
        paths += sorted(found)
    if not paths:
        raise DescantError("give at least one file of predictions")
    return list(dict.fromkeys(paths))


def _tables_in(folder: Path) -> list[Path]:
    return [p for p in folder.iterdir() if p.suffix.lower() in TABLE_SUFFIXES and p.name[0] != "."]


def _hub_files(folder: Path) -> list[Path]:
    """A hub's model-output/ has a folder for each model, with a file for each round."""
    folder = next(folder.glob("model-output"), folder)
    models = [path for path in folder.iterdir() if path.is_dir()]
    return [
        path for model in models for path in _tables_in(model) if f"-{model.name}." in path.name
    ]
