"""How a panel's members differ."""

from descant.diversity.pairs import pairwise, pool_mean
from descant.diversity.residuals import error_correlation

__all__ = ["error_correlation", "pairwise", "pool_mean"]
