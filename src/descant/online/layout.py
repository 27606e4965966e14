"""Where the kernels keep things. Ledgers store these arrays, so a change here needs a migration.

A plan is one rule, or several and a meta-rule that blends them. With R rules, K classes (1 for
numbers) and room for W members:

`slots` is (R + 1, 6, W): for each rule, then the meta-rule, rows of per-member values.
`scalars` is (R + 2, ...): a row for each rule, one for the meta-rule, and the counters.
`delays` is described in delays.py.
A `record` is (2K + 2 or 3K + 2, W), and holds what a case's label will need:

    rows [0, K)         each member's prediction, or 0 if it is absent
    row K               1 where the member is present
    rows [K+1, 2K+1)    each rule's output, and then the columns FUSED, ANSWER and LEARNED
    row 2K+1            the header
    rows [2K+2, 3K+2)   the members' bets or log-probabilities, if a rule needs them

A live blend keeps its records without the absent members, as packing.py describes.
"""

MEAN, MAJORITY, PRECISION, MARKET, BAYES, FIXED_SHARE, ML_POLY, BOA, LOG_LINEAR = range(9)

# Rows of `slots`. The first three are the rule's own. SHARE is the weights last used.
FIRST, SECOND, THIRD, FOURTH, SHARE, SCRATCH = range(6)
# The meta-rule needs only two. In the others it holds the number of the case on which each member
# joined, and how many more labels a newcomer needs before it counts as proven.
SINCE, PROBATION = THIRD, FOURTH

# A rule's row of `scalars`. From OWN on: biases and their squared gradients, or the market's scratch.
CODE, OPTION_A, OPTION_B, OPTION_C, LARGEST, TYPICAL, STEPS, OWN = range(8)
# With these the meta-rule watches for a change of regime. The last two are a TYPICAL and its STEPS.
RECENT_LOSS, RESTARTED_AT, USUAL_LOSS = range(OWN, OWN + 3)
# How many changes it has seen lately.
ALARMS = USUAL_LOSS + 2
# For numbers: the share of the answer that is the plain mean's, and the squares that it was learned from.
HEDGE, HEDGE_SQUARES = ALARMS + 1, ALARMS + 2

# The counters. From COUNTS on, K each: the labels of each class, its summed fused probability, and
# that sum over the recent cases that expect a label.
N_OUTPUTS, FLOOR, KEEPS_LOGS, CUTOFF, FLAGGED_ONLY, DEFAULT, GUARDS, IMPUTES = range(8)
N_CASES, N_OPENED, N_LABELS, N_HELD, N_DROPPED, N_EXPIRED, N_RELEASED = range(8, 15)
TRUTH_SUM, WEIGHT_SUM, N_VISITS, SHARED_LAG, COUNTS = range(15, 20)

# A record's columns, counted from R: the blend of all the members present, the answer that was given
# (which may leave out newcomers), and how much of each class the rules have been taught.
FUSED, ANSWER, LEARNED, N_EXTRA = range(4)

# A record's header. ORDER is its place among the cases that expect a label, or -1 if it does not.
# GUARDED is 1 if the answer left out newcomers. TRUTH is NaN until a label comes.
NUMBER, WIDTH, ORDER, N_PRESENT, RELATIVE_WEIGHT, GUARDED, TRUTH, HEADER = range(8)

# What can happen to a case after it is answered.
LABEL, EXPIRY, CORRECTION, VISIT = range(4)

NOT_JOINED = 1e300
SMALLEST_PROBABILITY = 1e-6
LARGEST_NUMBER = 1e60
