"""The text of parameters that many public docstrings repeat."""

import re
from collections.abc import Callable
from inspect import cleandoc
from textwrap import indent
from typing import TypeVar

T = TypeVar("T")

_EVERYWHERE = {
    "panel": """panel : Panel
        The members' predictions.""",
    "metric": """metric : str, callable, scorer or array-like, optional
        A metric's name, a function of `(y_true, y_pred)`, a scikit-learn scorer or a cost matrix. By
        default, log loss for probabilities, accuracy for labels, RMSE for numbers and WIS for quantiles.""",
    "max_members": """max_members : int, optional
        The most members to keep.""",
    "prune": """prune : str or callable, optional
        A pruner: a name such as ``"brd:measure=q"``, or the result of `descant.configure`.""",
    "fuse": """fuse : str, callable or estimator, optional
        A combiner: a name such as ``"mean"``, the result of `descant.configure`, or a scikit-learn
        estimator to stack the members with.""",
    "progress": """progress : callable, optional
        Called with what is being done, the steps finished and the steps in all.""",
    "seed": """seed : int
        Seed of the random choices.""",
    "random_state": """random_state : int or RandomState, optional
        Seed of the random choices.""",
    "n_jobs": """n_jobs : int, optional
        Processes to work in; -1 is one for each core. An active Dask client is used instead.""",
}


def with_shared_parameters(**entries: str) -> Callable[[T], T]:
    """Replace each docstring line that is just ``{name}`` with that parameter's numpydoc entry.

    `entries` adds a package's own: ``name="name : type\\nWhat it means."``.
    """
    known = _EVERYWHERE | entries

    def entry(match: re.Match[str]) -> str:
        head, _, text = cleandoc(known[match[2]]).partition("\n")
        return indent(f"{head}\n{indent(text, '    ')}", match[1])

    def decorate(thing: T) -> T:
        if thing.__doc__:
            thing.__doc__ = re.sub(r"(?m)^( *)\{(\w+)\}$", entry, thing.__doc__)
        return thing

    return decorate
