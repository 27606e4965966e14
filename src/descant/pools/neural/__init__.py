"""Pools of small networks, all trained in one JAX computation. Fitting needs the extra `neural`."""

from typing import Any

from descant.pools.neural.base import require_jax
from descant.pools.neural.evolving import Addemup, FitnessSharing, Speciation
from descant.pools.neural.growing import Constructive
from descant.pools.neural.penalised import NegativeCorrelation, RootQuartic
from descant.pools.neural.starts import CompetitiveNets, FastCommittee, IndependentNets

__all__ = [
    "Addemup",
    "CompetitiveNets",
    "Constructive",
    "FastCommittee",
    "FitnessSharing",
    "IndependentNets",
    "NegativeCorrelation",
    "RootQuartic",
    "Speciation",
]


def __getattr__(name: str) -> Any:
    """`ncl_loss` and `root_quartic_loss` load JAX, which a saved pool does not need."""
    if name not in ("ncl_loss", "root_quartic_loss"):
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    require_jax()
    from descant.pools.neural import losses

    return getattr(losses, name)
