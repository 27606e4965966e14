"""The kernels that learn from what happens to a case after it is answered.

A record remembers how much of each class the rules were taught. So a label, a correction and a
provisional label are the same step: teach the difference, which may be negative.
"""

import math

from descant.aliases import Array
from descant.jit import inner_kernel
from descant.online import experts
from descant.online import layout as at
from descant.online.delays import count_delay, provisional_share, silence_chance
from descant.online.engine import top_class
from descant.online.layout import FIRST, PROBATION, SCRATCH, SECOND, SHARE, SINCE
from descant.online.market import bayes_pay, market_hold, market_pay
from descant.online.pool import pool_learn

#: A feed with gaps may be one-sided if other classes have a smaller share of the labels than this.
#: It and the next were chosen by judgement.
_ONE_SIDED = 0.02
#: Up to this many gaps in a feed are put down to labels that arrive out of order.
_GRACE = 20
#: The fewest labels of a class with which the test in delays.py can find its delays different.
_FEW = 5
#: The regime has changed when the latest squared errors are this many times the usual. On the
#: simulated streams of benchmarks/streams.py 4 and 8 did equally well; 8 raises fewer false alarms.
_SURPRISE = 8.0
#: More changes than this are the spikes of a series such as prices, so each must be larger than the last.
_FREE_ALARMS = 2
#: A rule's regret stays above this many of its standard deviations below 0. Values from 0.05 to 0.1
#: kept every score of benchmarks/online_quality.py within 2% of a meta-rule with no floor.
_DEBT = 0.05
#: The plain mean's share of a blend of numbers is at most this. It is learned from about so many of the
#: latest labels. Chosen on the streams of benchmarks/online_quality.py and on electricity prices.
_MOST_HEDGE, _HEDGE_MEMORY = 0.7, 2000
#: So many labels' noise holds that share back at first, so that a good start is not thrown away.
_HEDGE_PRIOR = 20
#: In `auto`'s plan, ML-Poly and the fast fixed share, which are the first to follow a change.
_QUICKEST = (1, 2)


@inner_kernel
def happen(
    slots: Array, scalars: Array, delays: Array, record: Array, event: int, value: float
) -> None:
    """`value` is a class's index or a number, NaN to drop the case, or the number of a visit."""
    counters = scalars[len(slots)]
    k_out = int(counters[at.N_OUTPUTS])
    header, learned = record[2 * k_out + 1], record[k_out + 1 :, len(slots) - 1 + at.LEARNED]
    if header[at.ORDER] < 0:
        return
    if event in (at.VISIT, at.CORRECTION):
        value = _revise(slots, scalars, delays, record, event, value)
        if value != value:
            return
    else:
        header[at.TRUTH] = value
        counters[at.N_EXPIRED] += event == at.EXPIRY
        if event == at.LABEL and counters[at.IMPUTES]:
            count_delay(delays, k_out, int(value), counters[at.N_CASES] - header[at.NUMBER])
        if not _accept(slots, scalars, header, k_out, value):
            if scalars[0, at.CODE] == at.MARKET and header[at.N_PRESENT]:
                meta, n = slots[len(slots) - 1], int(header[at.WIDTH])
                _mask_serving(meta, record[k_out], n, header[at.NUMBER], 0.0)
                market_hold(slots[0], record, meta[SCRATCH], k_out, n, -1.0)
            value = math.nan
    for k in range(k_out):
        truth = float(k) if k_out > 1 else value
        if learned[k] != (truth == value):
            _teach(slots, scalars, record, k, truth, 1.0 * (truth == value))
    if event == at.EXPIRY:
        header[at.ORDER] = -1


@inner_kernel
def _revise(
    slots: Array, scalars: Array, delays: Array, record: Array, event: int, value: float
) -> float:
    """A visit or a correction. Returns the truth that is now to be taught, or NaN if there is none."""
    counters, n_rules = scalars[len(slots)], len(slots) - 1
    k_out = int(counters[at.N_OUTPUTS])
    header, outputs = record[2 * k_out + 1], record[k_out + 1 :]
    before, taught = header[at.TRUTH], 0.0
    for k in range(k_out):
        taught += outputs[k, n_rules + at.LEARNED]
    if event == at.CORRECTION:
        header[at.TRUTH] = value
        _count(counters, k_out, before, -1.0)
        _count(counters, k_out, value, 1.0)
        if taught:
            _teach(slots, scalars, record, int(before) if k_out > 1 else 0, before, 0.0)
        return value if taught else math.nan
    if (
        before == before
    ):  # If it was held back, the other classes' labels have now caught up with it.
        counters[at.N_RELEASED] += not taught
        return before
    answer = outputs[:, n_rules + at.ANSWER]
    silence = silence_chance(delays, answer, k_out, int(value))
    for k in range(k_out):
        share = provisional_share(delays, k_out, int(value), k) * answer[k] / silence
        _teach(slots, scalars, record, k, float(k), share)
    return math.nan


@inner_kernel
def _mask_serving(meta: Array, mask: Array, n: int, number: float, counted: float) -> None:
    """Write the mask to SCRATCH, less those that have since retired, and count a label for the rest."""
    for i in range(n):
        meta[SCRATCH, i] = serving = mask[i] * (meta[SINCE, i] <= number)
        meta[PROBATION, i] = max(meta[PROBATION, i] - serving * counted, 0.0)


@inner_kernel
def _teach(slots: Array, scalars: Array, record: Array, k: int, truth: float, share: float) -> None:
    """Bring what the rules have learned of this truth, whose outputs are in row k, to `share`."""
    n_rules = len(slots) - 1
    counters, meta = scalars[n_rules + 1], slots[n_rules]
    k_out = int(counters[at.N_OUTPUTS])
    outputs, header, numeric = record[k_out + 1 + k], record[2 * k_out + 1], k_out == 1
    weight = (share - outputs[n_rules + at.LEARNED]) * header[at.RELATIVE_WEIGHT]
    outputs[n_rules + at.LEARNED] = share
    if not weight or not header[at.N_PRESENT]:
        return
    n, mask, counted = int(header[at.WIDTH]), meta[SCRATCH], min(max(weight, 0.0), 1.0)
    _mask_serving(meta, record[k_out], n, header[at.NUMBER], counted)
    for rule in range(n_rules):
        state, own, fused = slots[rule], scalars[rule], outputs[rule]
        code = own[at.CODE]
        if code in (at.ML_POLY, at.BOA):
            keep = experts.regrets(state, own, record[k], mask, n, fused, truth, numeric, 0.0)
            if code == at.BOA:
                experts.boa_learn(state, own, mask, n, keep, weight)
            else:
                experts.ml_poly_learn(state, n, keep, weight)
        elif code == at.FIXED_SHARE:
            if numeric:
                experts.normal_likelihoods(state, own, record[0], n, fused, truth, weight)
            else:
                logs = record[2 * k_out + 2 + k] if counters[at.KEEPS_LOGS] else record[k, :0]
                experts.likelihoods(state, record[k], logs, mask, n, own[at.OPTION_A] * weight)
            experts.fixed_share_learn(state, mask, n, own[at.OPTION_B] * counted)
        elif code == at.LOG_LINEAR:
            # A damping that followed each label's own lag would favour the quicker class.
            lag = counters[at.SHARED_LAG] or counters[at.N_OPENED] - 1 - header[at.ORDER]
            pool_learn(state, own, record, mask, k_out, rule, truth, lag, weight)
        elif code == at.MARKET:
            market_pay(state, record, mask, k_out, n, k, weight)
        elif code == at.BAYES:
            experts.likelihoods(state, record[k], record[k, :0], mask, n, weight)
            bayes_pay(state, mask, n, weight)
        elif code == at.PRECISION:
            for i in range(n):
                called = weight * mask[i] * top_class(record, k_out, i)
                state[FIRST, i] = max(state[FIRST, i] + called * k, 0.0)
                state[SECOND, i] = max(state[SECOND, i] + called, 0.0)
    own, fused = scalars[n_rules], outputs[n_rules]
    if n_rules > 1 and header[at.NUMBER] >= own[at.RESTARTED_AT]:
        # A spike would otherwise decide which rules lead long after it.
        excess = (
            (fused - truth) ** 2 / own[at.USUAL_LOSS] if numeric and own[at.USUAL_LOSS] else 1.0
        )
        weight /= math.sqrt(max(excess, 1.0))
        _teach_meta(meta, own, outputs, n_rules, truth, numeric, weight)
        if numeric:
            _learn_hedge(own, fused - outputs[0], truth - fused, weight)
        if numeric and weight > 0:
            _watch_regime(meta, own, n_rules, (fused - truth) ** 2, counters[at.N_CASES])


@inner_kernel
def _teach_meta(
    meta: Array,
    own: Array,
    outputs: Array,
    n_rules: int,
    truth: float,
    numeric: bool,
    weight: float,
) -> None:
    """ML-Poly on the rules' own losses. Little debt is carried, so a rule that was poor can soon lead."""
    for rule in range(n_rules):
        meta[SHARE, rule] = 1
    # Regrets are against the meta-rule's own answer, before the hedge.
    fused = outputs[n_rules] + (outputs[n_rules] - outputs[0]) * own[at.HEDGE] / (1 - own[at.HEDGE])
    keep = experts.regrets(meta, own, outputs, meta[SHARE], n_rules, fused, truth, numeric, 1.0)
    experts.ml_poly_learn(meta, n_rules, keep * (1 - (1 - own[at.OPTION_A]) * abs(weight)), weight)
    for rule in range(n_rules):
        meta[FIRST, rule] = max(meta[FIRST, rule], -_DEBT * math.sqrt(meta[SECOND, rule]))


@inner_kernel
def _learn_hedge(own: Array, departure: float, residual: float, weight: float) -> None:
    """Scale the blend's departures from the plain mean by their running regression slope, at most 1.

    Late labels that err alike make the meta-rule chase luck, and the slope then falls below 1.
    """
    squares = own[at.HEDGE_SQUARES] * (1 - 1 / _HEDGE_MEMORY) + abs(weight) * departure**2
    own[at.HEDGE_SQUARES], kept = squares, 1 - own[at.HEDGE]
    if squares > 0:
        noise = max(own[at.USUAL_LOSS], residual**2 if own[at.STEPS] < _HEDGE_PRIOR else 0.0)
        step = weight * departure * residual / (squares + _HEDGE_PRIOR * noise)
        own[at.HEDGE] = min(max(1 - kept * (1 + step), 0.0), _MOST_HEDGE)


@inner_kernel
def _watch_regime(meta: Array, own: Array, n_rules: int, loss: float, n_cases: float) -> None:
    """When the errors jump, let the quickest rules take over.

    The cases already answered say only how the rules did before they knew of the change, so they no
    longer teach the meta-rule. With late labels they would make it lag twice as long as its parts.
    """
    usual = own[at.USUAL_LOSS - at.TYPICAL :]
    own[at.ALARMS] *= own[at.OPTION_A]
    surprise = _SURPRISE * 4 ** max(own[at.ALARMS] - _FREE_ALARMS, 0.0)
    known, limit = usual[at.STEPS] >= 10, surprise * usual[at.TYPICAL]
    # With the clipping, one outlier alone is no change of regime.
    own[at.RECENT_LOSS] += (min(loss, 1.5 * limit) - own[at.RECENT_LOSS]) / 2
    if not known or own[at.RECENT_LOSS] <= limit:
        experts.typical_size(usual, min(loss, limit / 2) if known else loss)
        return
    for rule in range(n_rules):
        meta[FIRST, rule], meta[SECOND, rule] = loss / 2 * (rule in _QUICKEST), 0.0
    own[at.LARGEST], own[at.RESTARTED_AT] = loss, n_cases
    own[at.ALARMS], own[at.HEDGE_SQUARES] = own[at.ALARMS] + 1, 0.0
    own[at.HEDGE] = own[at.STEPS] = own[at.RECENT_LOSS] = usual[at.STEPS] = 0


@inner_kernel
def _count(counters: Array, k_out: int, truth: float, sign: float) -> None:
    counters[at.N_LABELS] += sign
    if k_out == 1:
        counters[at.TRUTH_SUM] += sign * truth
    else:
        counters[at.COUNTS + int(truth)] += sign


@inner_kernel
def _accept(slots: Array, scalars: Array, header: Array, k_out: int, truth: float) -> bool:
    """Count a label, and say whether to learn from it.

    When other cases go unlabelled and the labels are nearly all of one class, they say which cases
    get reported, not what is true. Rules with no bias stay within the members' range, so they go
    on learning until there are `_GRACE` labels. Rules that impute need not wait, given a default.
    """
    counters = scalars[len(slots)]
    if truth != truth:
        counters[at.N_DROPPED] += 1
        return False
    too_early = counters[at.N_LABELS] < _GRACE and not counters[at.KEEPS_LOGS]
    skipped = header[at.ORDER] - counters[at.N_LABELS] > _GRACE and not too_early
    _count(counters, k_out, truth, 1.0)
    if k_out == 1 or (counters[at.IMPUTES] and counters[at.DEFAULT] >= 0):
        return True
    others = counters[at.N_LABELS] - counters[at.COUNTS + int(truth)]
    unexpected = counters[at.COUNTS + k_out + int(truth)] < counters[at.N_CASES] / 2
    held = skipped and others <= _ONE_SIDED * counters[at.N_LABELS] * unexpected
    if counters[at.IMPUTES] and counters[at.N_HELD] and not counters[at.N_VISITS]:
        # Hold on until there are enough labels of the other classes to tell whether they come later.
        commonest = 0.0
        for k in range(k_out):
            commonest = max(commonest, counters[at.COUNTS + k])
        held = held or counters[at.N_LABELS] - commonest <= _FEW
    if held and not others and not counters[at.N_HELD]:
        _reset(slots, scalars)
    counters[at.N_HELD] += held
    return not held


@inner_kernel
def _reset(slots: Array, scalars: Array) -> None:
    """Give every member equal weight again. A market's money is shared out equally, so that none is lost."""
    since = slots[len(slots) - 1, SINCE]
    for rule in range(len(slots)):
        state, own, total, count = slots[rule], scalars[rule], 0.0, 0.0
        for i in range(len(since)):
            if since[i] != at.NOT_JOINED:
                total, count = total + state[FIRST, i], count + 1
        shared = own[at.CODE] in (at.MARKET, at.BAYES, at.FIXED_SHARE)
        for i in range(len(since)):
            state[FIRST, i], state[SECOND, i] = total / max(count, 1.0) * shared, 0.0
            if rule < len(slots) - 1:
                state[at.THIRD, i] = 0
        for column in range(at.LARGEST, len(own)):
            own[column] = 0
