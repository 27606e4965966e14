"""The kernels that answer one case. `layout` describes their arrays."""

import math

import numpy as np

from descant.aliases import Array
from descant.jit import inner_kernel
from descant.online import experts
from descant.online import layout as at
from descant.online.layout import FIRST, PROBATION, SCRATCH, SECOND, SHARE, SINCE
from descant.online.market import ENDOWMENT, market_bet, market_hold
from descant.online.pool import pool_predict
from descant.panel.kinds import LABEL_SMOOTHING

#: A member that joins after the first few cases is a newcomer until it has been learned from on so
#: many labels. Both were chosen by judgement.
_FOUNDING_CASES, _PROBATION_LABELS = 10, 20


@inner_kernel
def fill(scalars: Array, record: Array, values: Array, n: int) -> None:
    """Copy the first n columns of values, each an output or NaN, onto a record."""
    counters = scalars[len(scalars) - 1]
    k_out, present = int(counters[at.N_OUTPUTS]), 0.0
    if k_out == 2:
        low, high = _floor(counters, 1), 1 - _floor(counters, 0)
        for i in range(n):
            value = np.float64(values[0, i])
            known, chance = np.float64(value == value), value if value > low else low
            chance = chance if chance < high else high
            record[0, i], record[1, i], record[2, i] = (1 - chance) * known, chance * known, known
            present += known
    else:
        for i in range(n):
            value = np.float64(values[len(values) - 1, i])
            record[0, i], record[k_out, i] = value if value == value else 0.0, value == value
            present += value == value
    if k_out > 2:
        for k in range(k_out):
            low = _floor(counters, k)
            for i in range(n):
                record[k, i] = max(values[k, i], low) if record[k_out, i] else 0.0
        for i in range(n):
            total = 1e-300
            for k in range(k_out):
                total += record[k, i]
            for k in range(k_out):
                record[k, i] /= total
    record[2 * k_out + 1, at.WIDTH], record[2 * k_out + 1, at.N_PRESENT] = n, present


@inner_kernel
def _floor(counters: Array, k: int) -> float:
    """The least probability that a member may give a class. It is lower for a rare class."""
    if not counters[at.FLOOR]:
        return at.SMALLEST_PROBABILITY
    expected = counters[at.COUNTS + int(counters[at.N_OUTPUTS]) + k] / max(
        counters[at.N_CASES], 1.0
    )
    return max(counters[at.FLOOR] * min(10 * expected, 1.0), at.SMALLEST_PROBABILITY)


@inner_kernel
def predict(slots: Array, scalars: Array, record: Array, spare: Array, weight: float) -> float:
    """Fuse a filled record. Returns the fused number, or the last class's probability.

    If the answer has to leave out newcomers, it is worked out in `spare`.
    """
    n_rules = len(slots) - 1
    counters, meta = scalars[n_rules + 1], slots[n_rules]
    k_out = int(counters[at.N_OUTPUTS])
    mask, outputs, header = record[k_out], record[k_out + 1 :], record[2 * k_out + 1]
    n, n_present = int(header[at.WIDTH]), header[at.N_PRESENT]
    header[at.NUMBER], header[at.ORDER], header[at.TRUTH] = counters[at.N_CASES], -1, np.nan
    counters[at.N_CASES] += 1
    header[at.RELATIVE_WEIGHT] = _relative_weight(counters, weight)
    unproven = 0.0
    for i in range(n):
        unproven += mask[i] * ((meta[SINCE, i] == at.NOT_JOINED) + meta[PROBATION, i])
    if unproven:
        _start_newcomers(slots, scalars, mask, n, header[at.NUMBER])
    for k in range(k_out if counters[at.KEEPS_LOGS] else 0):
        for i in range(n):
            record[2 * k_out + 2 + k, i] = math.log(record[k, i]) if mask[i] else 0.0
    _fuse(slots, scalars, record, k_out)
    source = record
    header[at.GUARDED] = unproven > 0 and _swung(counters, meta[PROBATION], record, n, n_rules)
    if header[at.GUARDED]:
        _without_newcomers(meta[PROBATION], record, spare, k_out, n)
        _fuse(slots, scalars, spare, k_out)
        source = spare
    answer = source[2 * k_out, n_rules]
    opens = not counters[at.FLAGGED_ONLY] or answer >= counters[at.CUTOFF]
    for k in range(k_out):
        value = source[k_out + 1 + k, n_rules]
        outputs[k, n_rules + at.ANSWER], outputs[k, n_rules + at.LEARNED] = value, 0.0
        counters[at.COUNTS + k_out + k] += value
        counters[at.COUNTS + 2 * k_out + k] += value * opens
    if opens:
        header[at.ORDER] = counters[at.N_OPENED]
        counters[at.N_OPENED] += 1
        if scalars[0, at.CODE] == at.MARKET and n_present:
            market_hold(slots[0], record, mask, k_out, n, 1.0)
    return answer


@inner_kernel
def _relative_weight(counters: Array, weight: float) -> float:
    """A case's weight over the mean so far, so that the rules' steps do not depend on its unit."""
    if weight == 1 and counters[at.WEIGHT_SUM] == counters[at.N_CASES] - 1:
        counters[at.WEIGHT_SUM] += 1
        return 1.0
    if counters[at.WEIGHT_SUM]:
        weight = min(weight, experts.OUTLIER * counters[at.WEIGHT_SUM] / (counters[at.N_CASES] - 1))
    counters[at.WEIGHT_SUM] += weight
    relative = weight * counters[at.N_CASES] / counters[at.WEIGHT_SUM] if weight else 0.0
    return min(relative, experts.OUTLIER)


@inner_kernel
def _fuse(slots: Array, scalars: Array, record: Array, k_out: int) -> None:
    """Write each rule's output to the record, and their blend."""
    n_rules, outputs, header = len(slots) - 1, record[k_out + 1 :], record[2 * k_out + 1]
    counters, meta = scalars[n_rules + 1], slots[n_rules]
    n, n_present = int(header[at.WIDTH]), header[at.N_PRESENT]
    for rule in range(n_rules if n_present else 0):
        _apply_rule(slots[rule], scalars[rule], record, k_out, n, n_present, rule)
    if not n_present:
        labels = counters[at.N_LABELS]
        for k in range(k_out):
            outputs[k, n_rules] = (counters[at.COUNTS + k] + 0.5) / (labels + k_out / 2)
        if k_out == 1:
            outputs[0, n_rules] = counters[at.TRUTH_SUM] / max(labels, 1.0)
    elif n_rules == 1:
        for k in range(k_out):
            outputs[k, 1] = outputs[k, 0]
    else:
        for rule in range(n_rules):
            meta[SCRATCH, rule] = 1
        experts.ml_poly_weights(meta, scalars[n_rules], meta[SCRATCH], n_rules)
        hedge = scalars[n_rules, at.HEDGE]
        if hedge > 0:  # The first rule is the plain mean.
            total = 0.0
            for rule in range(n_rules):
                total += meta[SHARE, rule]
            meta[SHARE, 0] += total * hedge / (1 - hedge)
        _average(meta, outputs, meta[SCRATCH], k_out, n_rules, outputs, n_rules)


@inner_kernel
def _swung(counters: Array, probation: Array, record: Array, n: int, n_rules: int) -> bool:
    """Whether a newcomer is present, and the blend leaves what the proven members agree on.

    They agree on a class if each would answer it, and on a number's lying within their range.
    """
    k_out, newcomers, low, high = int(counters[at.N_OUTPUTS]), 0, np.inf, -np.inf
    for i in range(n):
        if record[k_out, i] and probation[i]:
            newcomers += 1
        elif record[k_out, i]:
            decision = _decision(counters, record, k_out, i)
            low, high = min(low, decision), max(high, decision)
    agree = low <= high if k_out == 1 else low == high
    fused = _decision(counters, record[k_out + 1 :], k_out, n_rules)
    return newcomers > 0 and agree and not low <= fused <= high


@inner_kernel
def _decision(counters: Array, rows: Array, k_out: int, i: int) -> float:
    if k_out > 2:
        return float(top_class(rows, k_out, i))
    return rows[0, i] if k_out == 1 else 1.0 * (rows[1, i] >= counters[at.CUTOFF])


@inner_kernel
def _without_newcomers(probation: Array, record: Array, out: Array, k_out: int, n: int) -> None:
    for row in range(len(record)):
        for i in range(n):
            out[row, i] = 0.0 if probation[i] else record[row, i]
    header = out[2 * k_out + 1]
    header[at.WIDTH], header[at.N_PRESENT] = n, 0
    for i in range(n):
        header[at.N_PRESENT] += out[k_out, i]


@inner_kernel
def _apply_rule(
    state: Array, own: Array, record: Array, k_out: int, n: int, n_present: float, column: int
) -> None:
    code, mask, outputs = own[at.CODE], record[k_out], record[k_out + 1 :]
    if code == at.ML_POLY:
        experts.ml_poly_weights(state, own, mask, n)
    elif code in (at.FIXED_SHARE, at.BAYES):
        extra = ENDOWMENT if code == at.BAYES else 0.0
        for i in range(n):
            state[SHARE, i] = mask[i] * (state[FIRST, i] + extra)
    elif code == at.LOG_LINEAR:
        return pool_predict(state, own, record, k_out, n, n_present, column)
    elif code == at.MARKET:
        return market_bet(state, own, record, k_out, n)
    elif code == at.BOA:
        experts.boa_weights(state, mask, n)
    else:  # Hits and calls are counted for the precision-weighted mean alone, so the rest are equal.
        for i in range(n):
            state[SHARE, i] = mask[i] * (state[FIRST, i] + 1) / (state[SECOND, i] + 2)
    if code != at.MAJORITY:
        return _average(state, record, mask, k_out, n, outputs, column)
    for k in range(k_out):
        outputs[k, column] = LABEL_SMOOTHING / k_out
    for i in range(n):
        outputs[top_class(record, k_out, i), column] += mask[i] * (1 - LABEL_SMOOTHING) / n_present


@inner_kernel
def top_class(record: Array, k_out: int, i: int) -> int:
    best = 0
    for k in range(k_out):
        best = k if record[k, i] > record[best, i] else best
    return best


@inner_kernel
def _average(
    state: Array, rows: Array, mask: Array, k_out: int, n: int, out: Array, column: int
) -> None:
    """The mean of the rows by the weights in SHARE, or the plain mean if those are all 0."""
    total = value = 0.0
    for i in range(n):
        total += state[SHARE, i]
        value += state[SHARE, i] * rows[k_out - 1, i]
    for i in range(0 if total else n):
        state[SHARE, i] = mask[i]
        total += mask[i]
        value += mask[i] * rows[k_out - 1, i]
    out[k_out - 1, column] = value / total
    if k_out == 2:
        out[0, column] = max(1 - value / total, 1e-15)
        return
    for k in range(k_out - 1):
        value = 0.0
        for i in range(n):
            value += state[SHARE, i] * rows[k, i]
        out[k, column] = value / total


@inner_kernel
def _start_newcomers(slots: Array, scalars: Array, mask: Array, n: int, number: float) -> None:
    """Start each newcomer with the mean weight of the old members present, or of all if none is."""
    since, n_old, n_new = slots[len(slots) - 1, SINCE], 0.0, 0.0
    for i in range(n):
        n_old += mask[i] * (since[i] != at.NOT_JOINED)
        n_new += mask[i] * (since[i] == at.NOT_JOINED)
    if not n_new:
        return
    for rule in range(len(slots) - 1):
        state, own = slots[rule], scalars[rule]
        code, bound, total, count = own[at.CODE], own[at.LARGEST] ** 2, 0.0, 0.0
        for i in range(n):
            if since[i] != at.NOT_JOINED and (mask[i] or not n_old):
                poly = max(state[FIRST, i], 0.0) * bound / (state[SECOND, i] + bound + 1e-300)
                total, count = total + (poly if code == at.ML_POLY else state[FIRST, i]), count + 1
        start = total / count if count else 0.0
        if code == at.FIXED_SHARE:  # Only ratios matter, and this keeps the weights near 1.
            for i in range(n if count else 0):
                state[FIRST, i] = min(state[FIRST, i] / start, 1e100)
            start = 1.0
        elif code not in (at.ML_POLY, at.MARKET, at.BAYES) or own[at.OPTION_C]:
            start = 0.0
        for i in range(n):
            if mask[i] and since[i] == at.NOT_JOINED:
                state[FIRST, i], state[SECOND, i], state[at.THIRD, i] = start, 0.0, 0.0
    guarded = scalars[len(slots), at.GUARDS] * (number >= _FOUNDING_CASES)
    for i in range(n):
        if mask[i] and since[i] == at.NOT_JOINED:
            since[i], slots[len(slots) - 1, PROBATION, i] = number, guarded * _PROBATION_LABELS
