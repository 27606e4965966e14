"""Every method, declared once. The CLI, the docs' tables and the contract tests read this."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from difflib import get_close_matches
from importlib import import_module
from typing import Any, Literal, get_args

from descant.errors import DescantError, listing

Role = Literal["pool", "measure", "pruner", "combiner", "rule"]

ANY = ("probabilities", "labels", "numbers")
CLASSES = ("probabilities", "labels")
NUMBERS = ("numbers",)
SCORES = ("probabilities",)
GRADED = ("probabilities", "numbers")


@dataclass(frozen=True)
class Method:
    """A method's name, what it is, what it accepts, and where its code lives."""

    role: Role
    name: str
    path: str
    summary: str
    reference: str
    kinds: tuple[str, ...] = CLASSES
    family: str = ""
    needs_truth: bool = True
    two_classes: bool = False
    #: The published formula was not available, so this one is a reconstruction.
    reconstructed: bool = False
    #: For a measure: whether a higher value means more diverse.
    higher_is_diverse: bool = True

    def load(self) -> Any:
        module, _, attribute = self.path.partition(":")
        return getattr(import_module(f"descant.{module}"), attribute or self.name)

    def options(self) -> dict[str, inspect.Parameter]:
        """What can be set: every parameter of a pool, and all but the panel of the others."""
        parameters = list(inspect.signature(self.load()).parameters.items())
        return dict(parameters[self.role != "pool" :])

    def check(self, kind: str, n_classes: int) -> None:
        """Refuse a panel that the method cannot take."""
        if kind not in self.kinds:
            raise DescantError(
                f"the {self.role} {self.name!r} takes {' or '.join(self.kinds)}, but this panel "
                f"holds {kind}. `descant methods` lists what each method takes"
            )
        if self.two_classes and n_classes != 2:
            raise DescantError(
                f"the {self.role} {self.name!r} takes two classes, but this panel has {n_classes}"
            )


def _pairwise(name: str, summary: str, reference: str, up: bool, **more: Any) -> Method:
    path = f"diversity.pair_measures:{name}"
    return Method(
        "measure", name, path, summary, reference, family="pairwise", higher_is_diverse=up, **more
    )


def _whole(name: str, summary: str, reference: str, up: bool, **more: Any) -> Method:
    path = "diversity.pool_measures"
    return Method(
        "measure", name, path, summary, reference, family="whole pool", higher_is_diverse=up, **more
    )


def _pruner(
    name: str, module: str, family: str, summary: str, reference: str, **more: Any
) -> Method:
    return Method("pruner", name, f"pruning.{module}", summary, reference, family=family, **more)


def _combiner(
    name: str, module: str, family: str, summary: str, reference: str, **more: Any
) -> Method:
    needs_truth = more.pop("needs_truth", family != "fixed")
    path = f"fusion.{module}"
    return Method(
        "combiner", name, path, summary, reference, family=family, needs_truth=needs_truth, **more
    )


def _rule(name: str, family: str, summary: str, reference: str, **more: Any) -> Method:
    return Method("rule", name, "online.rules", summary, reference, family=family, **more)


def _pool(
    name: str, path: str, family: str, summary: str, reference: str, kinds: Any = ANY, **more: Any
) -> Method:
    return Method("pool", name, f"pools.{path}", summary, reference, kinds, family, **more)


# The taxonomy of Brown et al. (2005): whether diversity is left to chance, and what is varied.
_START, _SET_START = "implicit; starting point", "explicit; starting point"
_DATA, _SET_DATA = "implicit; hypotheses: data", "explicit; hypotheses: data"
_BUILD, _SET_BUILD = "implicit; hypotheses: architecture", "explicit; hypotheses: architecture"
_TRAVERSAL = "explicit; traversal"

# fmt: off
METHODS: tuple[Method, ...] = (
    _pool("seeds", "rows:Seeds", _START, "One learner, with a seed each", "Hansen & Salamon 1990"),
    _pool("nets", "neural.starts:IndependentNets", _START, "Stacked networks from random starts",
          "Hansen & Salamon 1990"),
    _pool("fast_committee", "neural.starts:FastCommittee", _START, "Snapshots of one network's training",
          "Swann & Allinson 1998"),
    _pool("competitive", "neural.starts:CompetitiveNets", _SET_START, "Units that start as class prototypes",
          "Maclin & Shavlik 1995", CLASSES, reconstructed=True),
    _pool("bagging", "rows:Bagging", _DATA, "Rows drawn with replacement", "Breiman 1996"),
    _pool("fold_committee", "rows:FoldCommittee", _DATA, "All rows but one fold", "Krogh & Vedelsby 1995"),
    _pool("partitions", "rows:Partitions", _DATA, "Disjoint parts of the rows", "Sharkey 1996"),
    _pool("subspaces", "columns:Subspaces", _DATA, "Random columns", "Ho 1998"),
    _pool("feature_groups", "columns:FeatureGroups", _DATA, "The columns that you group", "Sharkey 1996"),
    _pool("transforms", "inputs:Transforms", _DATA, "A transform of the inputs each", "Sharkey 1996"),
    _pool("distortion", "inputs:Distortion", _DATA, "Inputs through an untrained network",
          "Sharkey et al. 1996", reconstructed=True),
    _pool("noisy_bootstrap", "inputs:NoisyBootstrap", _DATA, "Bagging, with the noise that suits the pool",
          "Raviv & Intrator 1996"),
    _pool("smearing", "outputs:Smearing", _DATA, "Noise on the targets", "Breiman 2000", reconstructed=True),
    _pool("flipping", "outputs:Flipping", _DATA, "Some labels changed at random", "Breiman 2000", CLASSES,
          reconstructed=True),
    _pool("input_decimation", "columns:InputDecimation", _SET_DATA, "The columns that tell most of one class",
          "Oza & Tumer 2001", CLASSES),
    _pool("information_groups", "columns:InformationGroups", _SET_DATA,
          "One column from each group of like columns", "Liao & Moody 2000", reconstructed=True),
    _pool("output_codes", "outputs:OutputCodes", _SET_DATA, "Two-class tasks that form a correcting code",
          "Dietterich & Bakiri 1995", CLASSES),
    _pool("adaboost", "boosting:AdaBoost", _SET_DATA, "Rows weighted by the last member's mistakes",
          "Freund & Schapire 1997", CLASSES),
    _pool("aveboost", "boosting:AveBoost", _SET_DATA, "AdaBoost on its averaged row weights", "Oza 2003",
          CLASSES, reconstructed=True),
    _pool("three_classifiers", "boosting:ThreeClassifiers", _SET_DATA, "A member, its critic and an arbiter",
          "Schapire 1990", CLASSES, reconstructed=True),
    _pool("online_adaboost", "boosting:OnlineAdaBoost", _SET_DATA, "A member per batch, the old reweighed",
          "Fan, Stolfo & Zhang 1999", CLASSES, reconstructed=True),
    _pool("decorate", "guided:Decorate", _SET_DATA, "Made-up rows, labelled against the pool",
          "Melville & Mooney 2003", CLASSES),
    _pool("hill_climbing", "guided:HillClimbing", _SET_DATA, "Columns climbed for accuracy and dissent",
          "Zenobi & Cunningham 2001", CLASSES, reconstructed=True),
    _pool("varied_parameter", "architectures:VariedParameter", _BUILD, "One parameter, such as hidden size",
          "Partridge & Yates 1996"),
    _pool("hybrid", "architectures:Hybrid", _BUILD, "MLPs, trees, an RBF network and naive Bayes",
          "Zhang et al. 2017"),
    _pool("addemup", "neural.evolving:Addemup", _SET_BUILD, "Widths bred for accuracy and diversity",
          "Opitz & Shavlik 1996", reconstructed=True),
    _pool("cnne", "neural.growing:Constructive", _SET_BUILD, "Members and units added under NCL",
          "Islam, Yao & Murase 2003", reconstructed=True),
    _pool("ncl", "neural.penalised:NegativeCorrelation", _TRAVERSAL, "A reward for leaving the mean",
          "Liu & Yao 1999"),
    _pool("root_quartic", "neural.penalised:RootQuartic", _TRAVERSAL, "A reward for leaving each other",
          "McKay & Abbass 2001", reconstructed=True),
    _pool("fitness_sharing", "neural.evolving:FitnessSharing", _TRAVERSAL,
          "Evolution in which a case's worth is shared", "Liu, Yao & Higuchi 2000", CLASSES),
    _pool("speciation", "neural.evolving:Speciation", _TRAVERSAL, "Evolution that shuns crowds, by KL",
          "Khare & Yao 2002", CLASSES, reconstructed=True),
    _pool("decorrelation", "guided:Decorrelation", _TRAVERSAL, "A penalty for erring as the last member did",
          "Rosen 1996", NUMBERS),

    _pairwise("q", "Yule's Q of the two members' right/wrong columns", "Yule 1900", False),
    _pairwise("correlation", "Correlation of the right/wrong columns", "Sneath & Sokal 1973", False),
    _pairwise("disagreement", "Share of cases with exactly one of the two right", "Skalak 1996", True),
    _pairwise("double_fault", "Share of cases with both wrong", "Giacinto & Roli 2001", False),
    _pairwise("kappa", "Cohen's kappa of the right/wrong columns", "Cohen 1960", False),
    _pairwise("label_kappa", "Cohen's kappa of the labels", "Margineantu & Dietterich 1997", False,
              needs_truth=False),
    _pairwise("ad", "Joint accuracy plus disagreement, mixed by alpha", "Zhang et al. 2017", True,
              reconstructed=True),
    _pairwise("concurrency", "Rewards either being right, punishes both being wrong",
              "Zhang et al. 2017", True, reconstructed=True),
    Method("measure", "error_correlation", "diversity.residuals", "Correlation of the residuals",
           "Tumer & Ghosh 1996", NUMBERS, "pairwise", higher_is_diverse=False),
    _whole("entropy", "How evenly right and wrong are split", "Kuncheva & Whitaker 2003", True),
    _whole("kohavi_wolpert", "Variance of being right, within a case", "Kohavi & Wolpert 1996", True),
    _whole("interrater_kappa", "Agreement on being right, beyond chance", "Fleiss 1971", False),
    _whole("difficulty", "Variance over cases of the share that are right", "Hansen & Salamon 1990", False),
    _whole("generalized_diversity", "Chance that a second member is right when one fails",
           "Partridge & Krzanowski 1997", True),
    _whole("coincident_failure", "Share that are right where any fails", "Partridge & Krzanowski 1997", True),
    _whole("vote_entropy", "Entropy of the vote shares", "Cunningham & Carney 2000", True, needs_truth=False),
    _whole("ambiguity", "Dissent from the vote, or squared distance from the mean",
           "Zenobi & Cunningham 2001", True, needs_truth=False, kinds=ANY),

    _pruner("greedy", "forward", "ordering", "Add, with replacement, what helps the metric most",
            "Caruana et al. 2004", kinds=ANY),
    _pruner("backward", "elimination", "ordering", "Drop what the mean misses least",
            "Marill & Green 1963", kinds=ANY),
    _pruner("brd", "back_forward", "ordering", "Drop the least diverse until the vote gets worse",
            "Zhang et al. 2017", reconstructed=True),
    _pruner("reduce_error", "ordering", "ordering", "Add what lowers the vote's errors, with backfitting",
            "Margineantu & Dietterich 1997"),
    _pruner("thinning", "ordering", "ordering", "Drop the lowest concurrency with the vote",
            "Banfield et al. 2005"),
    _pruner("kappa", "ordering", "ordering", "Take the pairs that agree least",
            "Margineantu & Dietterich 1997", reconstructed=True),
    _pruner("complementarity", "ordering", "ordering", "Add what is right where the vote is wrong",
            "Martínez-Muñoz & Suárez 2004"),
    _pruner("margin_distance", "ordering", "ordering", "Add what moves all margins toward a small lead",
            "Martínez-Muñoz & Suárez 2004"),
    _pruner("orientation", "ordering", "ordering", "Keep what points where the pool is weak",
            "Martínez-Muñoz & Suárez 2006", reconstructed=True),
    _pruner("bagged_greedy", "forward", "ordering", "Greedy on random halves of the pool, averaged",
            "Caruana et al. 2004", kinds=ANY),
    _pruner("clustering", "grouping", "clustering", "The best of each cluster of like errors",
            "Giacinto, Roli & Fumera 2000", kinds=ANY),
    _pruner("gasen", "search", "optimisation", "Evolve weights, and keep the heavy members",
            "Zhou, Wu & Tang 2002", kinds=ANY),
    _pruner("roc_hull", "frontier", "optimisation", "The corners of the ROC convex hull",
            "Provost & Fawcett 2001", two_classes=True),
    _pruner("dea", "frontier", "optimisation", "The members with efficient recalls",
            "Zheng & Padmanabhan 2007", reconstructed=True),
    _pruner("exhaustive", "search", "optimisation", "The best of all subsets of a small pool",
            "Sharkey et al. 2000", kinds=ANY),

    _combiner("majority", "averaging", "fixed", "One vote each", "Hansen & Salamon 1990"),
    _combiner("mean", "averaging", "fixed", "The plain mean", "Kittler et al. 1998", kinds=ANY),
    _combiner("median", "rules", "fixed", "The median", "Kittler et al. 1998", kinds=GRADED),
    _combiner("trimmed_mean", "rules", "fixed", "The mean without the extremes", "Kuncheva 2004",
              kinds=GRADED),
    _combiner("min", "rules:minimum", "fixed", "The lowest output", "Kittler et al. 1998", kinds=GRADED),
    _combiner("max", "rules:maximum", "fixed", "The highest output", "Kittler et al. 1998", kinds=GRADED),
    _combiner("product", "rules", "fixed", "The product of the probabilities", "Kittler et al. 1998",
              kinds=SCORES),
    _combiner("rank_mean", "ranks", "fixed", "The mean quantile among each member's training scores",
              "Ho, Hull & Srihari 1994", kinds=SCORES),
    _combiner("borda", "ranks", "fixed", "The summed ranks of the classes", "Ho, Hull & Srihari 1994"),
    _combiner("accuracy_weighted", "weighting", "weighted", "Weights by accuracy", "Opitz & Shavlik 1996"),
    _combiner("precision_weighted", "weighting", "weighted", "Weights by precision", "Perols et al. 2009",
              two_classes=True, reconstructed=True),
    _combiner("variance_weighted", "weighting", "weighted", "Weights by inverse squared error",
              "Bates & Granger 1969", kinds=ANY),
    _combiner("weighted_mean", "convex", "weighted", "The best weights that are positive and sum to 1",
              "Breiman 1996", kinds=ANY),
    _combiner("optimal_linear", "weighting", "weighted", "The best signed weights that sum to 1",
              "Perrone & Cooper 1993", kinds=NUMBERS),
    _combiner("log_linear", "pooling", "trained", "Weighted sum of log-probabilities, hedged by a mean",
              "Genest & Zidek 1986"),
    _combiner("weighted_vote", "pooling", "trained", "Votes weighted by a multinomial fit",
              "Nitzan & Paroush 1982"),
    _combiner("ridge", "stacking", "trained", "Signed weights, shrunk toward the best weighted mean",
              "Breiman 1996", kinds=NUMBERS),
    _combiner("logistic_stacking", "logistic", "trained", "Logistic regression on all the probabilities",
              "Ting & Witten 1999"),
    _combiner("naive_bayes", "confusion", "trained", "Bayes' rule on the confusion matrices",
              "Xu, Krzyżak & Suen 1992"),
    _combiner("behaviour_knowledge", "behaviour", "trained", "A table from tuples of labels to classes",
              "Huang & Suen 1995"),
    _combiner("decision_templates", "templates", "trained", "The class with the nearest mean profile",
              "Kuncheva, Bezdek & Duin 2001"),
    _combiner("genetic_program", "evolved", "trained", "An evolved expression with the largest ROC area",
              "Langdon et al. 2001", kinds=SCORES, two_classes=True, reconstructed=True),
    _combiner("dawid_skene", "confusion", "trained", "Confusion matrices inferred from agreement alone",
              "Dawid & Skene 1979", needs_truth=False),
    _combiner("overall_local", "local", "local", "The member most accurate on the nearest cases",
              "Woods et al. 1997"),
    _combiner("local_class", "local", "local", "The most accurate nearby, on the class that it gives",
              "Woods et al. 1997"),
    _combiner("knora_e", "local", "local", "The members right on all the nearest cases", "Ko et al. 2008"),
    _combiner("knora_u", "local", "local", "A vote for each nearest case got right", "Ko et al. 2008"),
    _combiner("des_p", "local", "local", "The members that beat chance nearby", "Woloszynski et al. 2012"),
    _combiner("local_weighting", "local", "local", "Weights by inverse squared error nearby",
              "Rooney et al. 2004", kinds=ANY),

    _rule("auto", "blend", "Seven slow and fast rules, blended online", "Gaillard et al. 2014", kinds=ANY),
    _rule("market", "market", "A parimutuel market with a house cap", "Perols et al. 2009",
          reconstructed=True),
    _rule("market_uncapped", "market", "The market with no cap: Bayes' rule on wealth",
          "Beygelzimer et al. 2012"),
    _rule("majority", "baseline", "One vote each", "Perols et al. 2009", needs_truth=False),
    _rule("mean", "baseline", "The average of those present", "Perols et al. 2009", kinds=ANY,
          needs_truth=False),
    _rule("precision_weighted", "baseline", "The average, weighted by precision so far",
          "Perols et al. 2009", two_classes=True, reconstructed=True),
    _rule("fixed_share", "experts", "Exponential weights that keep a little for everyone",
          "Herbster & Warmuth 1998", kinds=ANY),
    _rule("ml_poly", "experts", "Weights by regret, with no step size", "Gaillard et al. 2014", kinds=ANY),
    _rule("boa", "experts", "Second-order exponential weights", "Wintenberger 2017", kinds=ANY),
    _rule("log_linear", "experts", "A log-linear pool with a bias, by AdaGrad", "Duchi et al. 2011",
          kinds=ANY),
)
# fmt: on


def methods(role: Role | None = None) -> tuple[Method, ...]:
    """The declared methods, or those with one role, family by family."""
    return tuple(method for method in METHODS if role in (None, method.role))


def find(role: Role | None, name: str) -> Method:
    """The method of this name."""
    named = {method.name: method for method in methods(role)}
    key = name.strip().lower().replace("-", "_")
    if key not in named:
        near = get_close_matches(key, named, 1)
        hint = f"Did you mean {near[0]!r}?" if near else f"Choose from {', '.join(named)}"
        raise DescantError(f"there is no {role or 'method'} {name!r}. {hint}")
    return named[key]


@dataclass(frozen=True)
class Configured:
    """A method with its options set. Call it with a panel."""

    name: str
    function: Callable[..., Any]
    options: Mapping[str, Any] = field(default_factory=dict)

    def __str__(self) -> str:
        options = ",".join(f"{key}={value}" for key, value in self.options.items())
        return f"{self.name}:{options}" if options else self.name

    def takes(self, option: str) -> bool:
        return option in inspect.signature(self.function).parameters

    def __call__(self, panel: Any, **context: Any) -> Any:
        """Run it, passing on whichever of `context` it takes and has no setting for."""
        wanted = {k: v for k, v in context.items() if v is not None and self.takes(k)}
        return self.function(panel, **{**wanted, **self.options})


#: A name such as "brd:measure=q", the result of `configure`, or any function of a panel.
Spec = str | Callable[..., Any]


def configure(spec: Spec, role: Role | None = None, /, **options: Any) -> Configured:
    """A pruner or combiner with options, for `blend(prune=..., fuse=...)`.

    >>> str(configure("brd", measure="q")), configure("greedy:rounds=50").options
    ('brd:measure=q', {'rounds': 50})
    """
    if isinstance(spec, Configured):
        return spec
    if callable(spec):  # Perhaps a functools.partial, whose settings must outrank the context.
        name = getattr(getattr(spec, "func", spec), "__name__", type(spec).__name__)
        return Configured(name, spec, {**getattr(spec, "keywords", {}), **options})
    if not isinstance(spec, str):
        raise DescantError(f"expected a method's name or a function, not {type(spec).__name__}")
    name, _, text = spec.partition(":")
    # Measures and online rules share some names with the steps of a blend, which are meant here.
    steps = {
        method.name: method.role for method in METHODS if method.role in ("pruner", "combiner")
    }
    method = find(role or steps.get(name), name)
    function = method.load()
    parameters = method.options()
    written = {k.strip(): v.strip() for k, _, v in (p.partition("=") for p in text.split(",") if p)}
    if unknown := [key for key in (*written, *options) if key not in parameters]:
        raise DescantError(
            f"{method.name} has no option {listing(unknown)}. It takes {listing(parameters, 9) or 'none'}"
        )
    parsed = {key: _parse(key, value, parameters[key].annotation) for key, value in written.items()}
    if method.role == "pool":  # There a whole number is a count, and any other a share.
        parsed |= {key: int(value) for key, value in written.items() if value.isdecimal()}
    return Configured(method.name, function, parsed | options)


def _parse(option: str, text: str, annotation: Any) -> Any:
    types = get_args(annotation) or (annotation,)
    try:
        if bool in types:
            return {"true": True, "1": True, "": True, "false": False, "0": False}[text.lower()]
        return next((kind(text) for kind in (float, int) if kind in types), text)
    except (KeyError, ValueError):
        raise DescantError(
            f"option {option} must be of type {types[0].__name__}, not {text!r}"
        ) from None
