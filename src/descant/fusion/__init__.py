"""Combiners. Each takes a Panel and returns a fitted `Fusion`."""

from descant.fusion.averaging import majority, mean
from descant.fusion.convex import weighted_mean
from descant.fusion.fitted import Fusion
from descant.fusion.pooling import log_linear, weighted_vote
from descant.fusion.stacking import ridge

__all__ = ["Fusion", "log_linear", "majority", "mean", "ridge", "weighted_mean", "weighted_vote"]
