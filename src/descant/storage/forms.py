"""The class of a fitted combiner, from the name of the form that it is saved under."""

from collections.abc import Iterator
from pkgutil import resolve_name

from descant.catalog import plugins
from descant.errors import DescantError
from descant.fusion.fitted import Fusion

#: A table, so that loading a blend imports its own form alone, and no other class can take a name.
BUILT_IN = {
    "average": "averaging:Average",
    "behaviour_table": "behaviour:BehaviourTable",
    "borda": "ranks:Borda",
    "cascade": "cascade:Cascade",
    "confusion_consensus": "unsupervised:ConfusionConsensus",
    "confusions": "confusion:Confusions",
    "constant": "baselines:Constant",
    "linear": "stacking:Linear",
    "local": "local:Local",
    "log_linear": "pooling:LogLinear",
    "logistic": "logistic:Logistic",
    "number_consensus": "unsupervised:NumberConsensus",
    "order_statistic": "rules:OrderStatistic",
    "ordinal": "ratings:Ordinal",
    "probability_consensus": "unsupervised:ProbabilityConsensus",
    "product": "rules:Product",
    "program": "evolved:Evolved",
    "quantile_rule": "quantiles:QuantileRule",
    "rank_mean": "ranks:RankMean",
    "rating_consensus": "unsupervised:RatingConsensus",
    "single": "baselines:Single",
    "skill_weighted": "rolling:SkillWeighted",
    "stacker": "stacker:Stacker",
    "templates": "templates:Templates",
    "vote_consensus": "unsupervised:VoteConsensus",
    "weighted_vote": "pooling:WeightedVote",
}


def package_needed(form: type[Fusion]) -> str | None:
    """The package that loading this form will need, unless it is Descant."""
    name = vars(form).get("form")
    if not name or (name in BUILT_IN and form is not form_named(name)):
        raise DescantError(
            f"{form.__qualname__} cannot be saved under the form {getattr(form, 'form', None)!r}, "
            'which is not its own. Give the class a new one: form = "my_form"'
        )
    top = _top_module(form)
    if top == "descant":
        return None
    points = plugins.entry_points(plugins.GROUPS["combiner"]).values()
    return next((plugins.package_of(p) for p in points if p.module.partition(".")[0] == top), top)


def form_named(name: str, package: str | None = None) -> type[Fusion]:
    """A file never names code to import: only the combiners that are installed are loaded."""
    if name in BUILT_IN:
        return resolve_name(f"descant.fusion.{BUILT_IN[name]}")
    modules = {package}
    for point in plugins.entry_points(plugins.GROUPS["combiner"]).values():
        if plugins.package_of(point) == package:
            plugins.load(point)
            modules.add(point.module.partition(".")[0])
    found = [
        form
        for form in subclasses(Fusion)
        if vars(form).get("form") == name and (package is None or _top_module(form) in modules)
    ]
    if not found:
        cure = (
            "Define its class before loading the blend"
            if package in (None, "__main__")
            else f"It needs the package {package}: install it, or import its class before loading"
        )
        raise DescantError(f"the blend's combiner has the unknown form {name!r}. {cure}")
    return found[-1]  # A notebook may have defined it several times.


def subclasses(form: type[Fusion]) -> Iterator[type[Fusion]]:
    for subclass in form.__subclasses__():
        yield subclass
        yield from subclasses(subclass)


def _top_module(form: type[Fusion]) -> str:
    return form.__module__.partition(".")[0]
