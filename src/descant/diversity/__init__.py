"""How a panel's members differ."""

from descant.diversity.pairs import pairwise, pool_mean

__all__ = ["pairwise", "pool_mean"]
