"""The online rules. Each function turns its options into a plan for the engine."""

from descant.errors import DescantError, require_range
from descant.online import layout as at

#: For each rule to run: its code and its options.
Plan = list[tuple[float, ...]]

_MOST_MARKET_CLASSES = 100


def auto(n_classes: int) -> Plan:
    """Slow and fast versions of the other rules, blended by ML-Poly.

    The speeds were chosen to span slow to fast, and checked on the streams in docs/benchmarks.md.
    """
    plan = mean(n_classes) + ml_poly(n_classes)
    plan += fixed_share(n_classes) + fixed_share(n_classes, 0.05, 0.001)
    steps = (
        ((0.02, 0.05), (0.1, 0.5), (0.5, 4))
        if n_classes
        else ((0.03, 0.01), (0.1, 0.1), (0.3, 0.5))
    )
    return plan + [rule for pair in steps for rule in log_linear(n_classes, *pair)]


def market(n_classes: int, cap: float = 50, betting: str = "cepi", newcomer: str = "mean") -> Plan:
    """`cap` is the largest stake, in endowments. Under "dtpi" `betting`, agents ignore the prices.

    A `newcomer` starts with the "mean" wealth of those present, or with "zero".
    """
    require_range("cap", cap, 1)
    require_range("the market's number of classes", n_classes, 2, _MOST_MARKET_CLASSES)
    uses_prices = _choice("betting", betting, "dtpi", "cepi")
    return [
        (at.MARKET, min(cap, 1e300), uses_prices, _choice("newcomer", newcomer, "mean", "zero"))
    ]


def market_uncapped(n_classes: int, newcomer: str = "mean") -> Plan:
    """Bayes' rule on wealth, with an endowment that lets a fallen member recover."""
    return [(at.BAYES, 0, 0, _choice("newcomer", newcomer, "mean", "zero"))]


def majority(n_classes: int) -> Plan:
    return [(at.MAJORITY,)]


def mean(n_classes: int) -> Plan:
    return [(at.MEAN,)]


def median(n_classes: int) -> Plan:
    """The rules for quantiles have a state of their own, which needs one row and no options."""
    return mean(n_classes)


linear_pool = median


def precision_weighted(n_classes: int) -> Plan:
    return [(at.PRECISION,)]


def fixed_share(n_classes: int, rate: float = 1.0, share: float = 0.01) -> Plan:
    """Weights fall by exp(-`rate` · loss), and a `share` of them is spread evenly."""
    require_range("rate", rate, 0, 1e6)
    require_range("share", share, 0, 1)
    return [(at.FIXED_SHARE, rate, share)]


def ml_poly(n_classes: int) -> Plan:
    return [(at.ML_POLY,)]


def boa(n_classes: int) -> Plan:
    return [(at.BOA,)]


def log_linear(n_classes: int, step: float = 0.1, bias_step: float = 0.1) -> Plan:
    """AdaGrad's steps for the weights and for the bias. Both shrink as labels come later."""
    require_range("step", step, 0, 100)
    require_range("bias_step", bias_step, 0, 100 if n_classes else 1)
    return [(at.LOG_LINEAR, step, bias_step)]


def _choice(option: str, value: str, *allowed: str) -> int:
    if value.lower() not in allowed:
        raise DescantError(f"{option} must be {' or '.join(map(repr, allowed))}, not {value!r}")
    return allowed.index(value.lower())
