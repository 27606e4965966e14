"""Ways to create a diverse pool, each a scikit-learn estimator that gives its members' Panel."""

from descant.pools.architectures import Hybrid, VariedParameter
from descant.pools.base import Pool
from descant.pools.boosting import AdaBoost, AveBoost, OnlineAdaBoost, ThreeClassifiers
from descant.pools.columns import FeatureGroups, InformationGroups, InputDecimation, Subspaces
from descant.pools.guided import Decorate, Decorrelation, HillClimbing
from descant.pools.inputs import Distortion, NoisyBootstrap, Transforms
from descant.pools.outputs import Flipping, OutputCodes, Smearing
from descant.pools.rbf import RBFNetwork
from descant.pools.rows import Bagging, FoldCommittee, Partitions, Seeds

__all__ = [
    "AdaBoost",
    "AveBoost",
    "Bagging",
    "Decorate",
    "Decorrelation",
    "Distortion",
    "FeatureGroups",
    "Flipping",
    "FoldCommittee",
    "HillClimbing",
    "Hybrid",
    "InformationGroups",
    "InputDecimation",
    "NoisyBootstrap",
    "OnlineAdaBoost",
    "OutputCodes",
    "Partitions",
    "Pool",
    "RBFNetwork",
    "Seeds",
    "Smearing",
    "Subspaces",
    "ThreeClassifiers",
    "Transforms",
    "VariedParameter",
]
