"""Pruners. Each takes a Panel and returns a `Selection`."""

from descant.pruning.back_forward import brd
from descant.pruning.elimination import backward
from descant.pruning.forward import bagged_greedy, greedy
from descant.pruning.frontier import dea, roc_hull
from descant.pruning.grouping import clustering
from descant.pruning.ordering import (
    complementarity,
    kappa,
    margin_distance,
    orientation,
    reduce_error,
    thinning,
)
from descant.pruning.search import exhaustive, gasen
from descant.pruning.selection import Selection, Step

__all__ = [
    "Selection",
    "Step",
    "backward",
    "bagged_greedy",
    "brd",
    "clustering",
    "complementarity",
    "dea",
    "exhaustive",
    "gasen",
    "greedy",
    "kappa",
    "margin_distance",
    "orientation",
    "reduce_error",
    "roc_hull",
    "thinning",
]
