"""Whether some cases can be a random sample of all."""

import numpy as np

from descant.aliases import Array

_TILTS = np.geomspace(0.02, 3, 14)
_MOST_CASES = 20_000
#: Labels come by whole groups if they fall into less than this share of the groups that chance would
#: have reached. Chosen by judgement.
_FEW_GROUPS = 0.7


def chance_of_mean(values: Array, sampled: Array) -> float:
    """A bound on the chance that a random sample's mean is as far out as this one's, on its side.

    It is Chernoff's, on the values themselves, so it also holds for rare and skewed ones.
    """
    share, spread = sampled.mean(), values.std()
    if not 0 < share < 1 or spread < 1e-9:
        return 1.0
    scores = (values - values.mean()) / spread
    if share > 0.5:
        sampled, share = ~sampled, 1 - share
    observed = scores[sampled].mean()
    if len(scores) > _MOST_CASES:
        scores = np.sort(scores)[np.linspace(0, len(scores) - 1, _MOST_CASES).astype(int)]
    logs = np.log(np.exp((np.sign(observed) * _TILTS[:, None] * scores).clip(max=600)).mean(axis=1))
    # Drawing without replacement is like drawing more cases with it.
    return float(
        np.exp(sampled.sum() / (1 - share) * (logs - _TILTS * abs(observed)).min(initial=0))
    )


def sampled_by_group(groups: Array, sampled: Array) -> bool:
    """Whether the sampled cases crowd into far fewer groups than single cases would have."""
    expected = (1 - (1 - sampled.mean()) ** np.bincount(groups)).sum()
    return bool(len(np.unique(groups[sampled])) < _FEW_GROUPS * expected)
