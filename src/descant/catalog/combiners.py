"""The combiners."""

from typing import Any

from descant.catalog.method import ANY, GRADED, NUMBERS, QUANTILES, SCORES, Method


def _combiner(
    name: str, module: str, family: str, summary: str, reference: str, **more: Any
) -> Method:
    needs_truth = more.pop("needs_truth", family != "fixed")
    path = f"fusion.{module}"
    return Method(
        "combiner", name, path, summary, reference, family=family, needs_truth=needs_truth, **more
    )


# fmt: off
COMBINERS = (
    _combiner("majority", "averaging", "fixed", "One vote each", "Hansen & Salamon 1990"),
    _combiner("mean", "averaging", "fixed", "The plain mean", "Kittler et al. 1998", kinds=ANY + QUANTILES),
    _combiner("median", "rules", "fixed", "The median", "Kittler et al. 1998", kinds=GRADED + QUANTILES),
    _combiner("linear_pool", "quantiles", "fixed", "The quantiles of the mean distribution", "Stone 1961",
              kinds=QUANTILES),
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
    _combiner("skill_weighted", "rolling", "weighted", "Quantiles weighted by recent skill, and recalibrated",
              "Ray et al. 2023", kinds=QUANTILES),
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
    _combiner("consensus", "agreement", "trained", "Weights inferred from agreement; copies share a vote",
              "", kinds=ANY, needs_truth=False),
    _combiner("ordinal", "ratings", "trained", "A weighted mean of corrected ratings, cut into grades",
              "McCullagh 1980", kinds=("labels", "ratings")),
    _combiner("overall_local", "local", "local", "The member most accurate on the nearest cases",
              "Woods et al. 1997"),
    _combiner("local_class", "local", "local", "The most accurate nearby, on the class that it gives",
              "Woods et al. 1997"),
    _combiner("knora_e", "local", "local", "The members right on all the nearest cases", "Ko et al. 2008"),
    _combiner("knora_u", "local", "local", "A vote for each nearest case got right", "Ko et al. 2008"),
    _combiner("des_p", "local", "local", "The members that beat chance nearby", "Woloszynski et al. 2012"),
    _combiner("local_weighting", "local", "local", "Weights by inverse squared error nearby",
              "Rooney et al. 2004", kinds=ANY),
)
# fmt: on
