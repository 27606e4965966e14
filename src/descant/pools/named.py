"""Pools and base learners by name, as the command line gives them."""

from typing import Any

from sklearn import ensemble, linear_model, naive_bayes, neighbors, tree
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from descant.catalog import configure, find
from descant.errors import DescantError
from descant.pools.rbf import RBFNetwork
from descant.pools.scaling import small_mlp

LEARNERS = ("tree", "stump", "forest", "linear", "bayes", "neighbours", "mlp", "rbf")


def learner_named(name: str, task: str) -> Any:
    if name not in LEARNERS:
        raise DescantError(f"there is no learner {name!r}. Choose from {', '.join(LEARNERS)}")
    classify = task == "classification"
    one_tree = tree.DecisionTreeClassifier if classify else tree.DecisionTreeRegressor
    plain = {
        "tree": one_tree(),
        "stump": one_tree(max_depth=1),
        "forest": ensemble.RandomForestClassifier()
        if classify
        else ensemble.RandomForestRegressor(),
        "bayes": naive_bayes.GaussianNB(var_smoothing=1e-4)
        if classify
        else linear_model.BayesianRidge(),
        "mlp": small_mlp(classify),
        "rbf": RBFNetwork(task=task),
    }
    scaled = {
        "linear": linear_model.LogisticRegression(max_iter=300)
        if classify
        else linear_model.Ridge(),
        "neighbours": neighbors.KNeighborsClassifier()
        if classify
        else neighbors.KNeighborsRegressor(),
    }
    return plain[name] if name in plain else make_pipeline(StandardScaler(), scaled[name])


def pool_named(spec: str, task: str) -> Any:
    """A pool such as "bagging:estimator=mlp,n_members=10"."""
    chosen = configure(spec, "pool")
    kind, options = find("pool", chosen.name).load(), {**chosen.options, "task": task}
    if task not in kind.tasks:
        raise DescantError(
            f"the pool {chosen.name!r} is not for {task}: see `descant methods pools`"
        )
    if "estimator" in options:
        options["estimator"] = learner_named(
            options["estimator"], "regression" if chosen.name == "smearing" else task
        )
    pool = kind(**options)
    pool._require_libraries()
    return pool
