"""Pruners. Each takes a Panel and returns a `Selection`."""

from descant.pruning.back_forward import brd
from descant.pruning.elimination import backward
from descant.pruning.forward import greedy
from descant.pruning.selection import Selection, Step

__all__ = ["Selection", "Step", "backward", "brd", "greedy"]
