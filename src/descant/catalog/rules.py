"""The online rules."""

from typing import Any

from descant.catalog.method import ANY, QUANTILES, Method


def _rule(name: str, family: str, summary: str, reference: str, **more: Any) -> Method:
    return Method("rule", name, "online.rules", summary, reference, family=family, **more)


# fmt: off
RULES = (
    _rule("auto", "blend", "Seven rules blended online; for quantiles, skill_weighted",
          "Gaillard et al. 2014", kinds=ANY + QUANTILES),
    _rule("market", "market", "A parimutuel market with a house cap", "Perols et al. 2009",
          reconstructed=True),
    _rule("market_uncapped", "market", "The market with no cap: Bayes' rule on wealth",
          "Beygelzimer et al. 2012"),
    _rule("majority", "baseline", "One vote each", "Perols et al. 2009", needs_truth=False),
    _rule("mean", "baseline", "The average of those present", "Perols et al. 2009",
          kinds=ANY + QUANTILES, needs_truth=False),
    _rule("median", "baseline", "The median at each level", "Ray et al. 2023", kinds=QUANTILES,
          needs_truth=False),
    _rule("linear_pool", "baseline", "The quantiles of the mean distribution", "Stone 1961",
          kinds=QUANTILES, needs_truth=False),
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
