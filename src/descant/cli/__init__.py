"""The command line. Commands import what they need when they run, so that --help is quick."""

import gc
import sys
from typing import Annotated

import typer

import descant
from descant.cli import (
    auditing,
    blending,
    comparing,
    evaluating,
    explaining,
    fitting,
    inspecting,
    ledgers,
    listing,
    live,
    predicting,
    shrinking,
)

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for command in (
    blending.blend,
    predicting.predict,
    inspecting.inspect,
    auditing.audit,
    evaluating.evaluate,
    fitting.fit,
    live.replay,
    live.serve,
    ledgers.backup,
    ledgers.export,
    ledgers.trim,
    shrinking.shrink,
    comparing.compare,
    explaining.explain,
    listing.methods,
):
    app.command()(command)


def _version(asked: bool) -> None:
    if asked:
        print(f"descant {descant.__version__}")
        raise typer.Exit


@app.callback()
def _top(
    version: Annotated[
        bool, typer.Option("--version", callback=_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Build, measure, prune and fuse ensembles, with an honest estimate of the gain."""


def main() -> None:
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    # Collecting garbage while libraries load, and again on the way out, can take over a second.
    gc.set_threshold(100_000)
    try:
        app(prog_name="descant")
    finally:
        gc.freeze()
