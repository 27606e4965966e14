"""Combiners. Each takes a Panel and returns a fitted `Fusion`.

Each is imported on first use, so that applying a saved blend loads only the module that it needs.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from descant.catalog.combiners import COMBINERS

if TYPE_CHECKING:
    from descant.fusion.agreement import consensus as consensus
    from descant.fusion.averaging import majority as majority
    from descant.fusion.averaging import mean as mean
    from descant.fusion.behaviour import behaviour_knowledge as behaviour_knowledge
    from descant.fusion.confusion import dawid_skene as dawid_skene
    from descant.fusion.confusion import naive_bayes as naive_bayes
    from descant.fusion.convex import weighted_mean as weighted_mean
    from descant.fusion.evolved import genetic_program as genetic_program
    from descant.fusion.fitted import Fusion as Fusion
    from descant.fusion.local import des_p as des_p
    from descant.fusion.local import knora_e as knora_e
    from descant.fusion.local import knora_u as knora_u
    from descant.fusion.local import local_class as local_class
    from descant.fusion.local import local_weighting as local_weighting
    from descant.fusion.local import overall_local as overall_local
    from descant.fusion.logistic import logistic_stacking as logistic_stacking
    from descant.fusion.pooling import log_linear as log_linear
    from descant.fusion.pooling import weighted_vote as weighted_vote
    from descant.fusion.quantiles import linear_pool as linear_pool
    from descant.fusion.ranks import borda as borda
    from descant.fusion.ranks import rank_mean as rank_mean
    from descant.fusion.ratings import ordinal as ordinal
    from descant.fusion.rolling import skill_weighted as skill_weighted
    from descant.fusion.rules import maximum as maximum
    from descant.fusion.rules import median as median
    from descant.fusion.rules import minimum as minimum
    from descant.fusion.rules import product as product
    from descant.fusion.rules import trimmed_mean as trimmed_mean
    from descant.fusion.stacking import ridge as ridge
    from descant.fusion.templates import decision_templates as decision_templates
    from descant.fusion.weighting import accuracy_weighted as accuracy_weighted
    from descant.fusion.weighting import optimal_linear as optimal_linear
    from descant.fusion.weighting import precision_weighted as precision_weighted
    from descant.fusion.weighting import variance_weighted as variance_weighted
else:
    _MODULES = {"Fusion": "fusion.fitted"} | {
        method.path.partition(":")[2] or method.name: method.path.partition(":")[0]
        for method in COMBINERS
    }
    __all__ = sorted(_MODULES)

    def __getattr__(name: str) -> object:
        if name not in _MODULES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"descant.{_MODULES[name]}"), name)

    def __dir__() -> list[str]:
        return __all__
