"""Writes docs/methods.md from the catalog."""

from pathlib import Path

import descant
from descant.reporting.terminal import method_row

PAGE = Path(__file__).parents[1] / "docs" / "methods.md"
TITLES = {
    "pool": "Pools",
    "measure": "Measures",
    "pruner": "Pruners",
    "combiner": "Combiners",
    "rule": "Online rules",
}
INTRODUCTION = """# Methods

`descant methods` prints these tables, and [Choosing](choosing.md) ranks the pruners and combiners.
Options follow a colon, as in `brd:measure=q`; each function's docstring explains them.

A name and year say where the idea comes from. The formulas are the standard ones, and were not all
checked against those papers. "Reconstructed" marks a method whose published formula was not
available in full, so that some of its details are Descant's own.
"""


def options(method):
    common = ("metric", "max_members", "estimator", "task", "n_jobs", "random_state")
    own = (p for p in method.options().values() if p.name not in common)
    return ", ".join(f"`{p.name}`" if p.default is None else f"`{p.name}={p.default}`" for p in own)


def page():
    lines = [INTRODUCTION]
    for role, title in TITLES.items():
        lines += [
            f"## {title}\n",
            "| name | family | takes | what it is | options |",
            "|---|---|---|---|---|",
        ]
        for method in descant.methods(role):
            lines.append(
                f"| `{method.name}` | {' | '.join(method_row(method)[1:])} | {options(method)} |"
            )
        lines.append("")
    return "\n".join(lines)


if __name__ == "__main__":
    PAGE.write_text(page(), "utf-8")
