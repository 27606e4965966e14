"""Which types a stored model may hold, and the checks on those that hold raw indices."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from pydantic import BaseModel
from sklearn.ensemble._hist_gradient_boosting.predictor import TreePredictor
from sklearn.neighbors import BallTree, KDTree
from sklearn.tree._tree import Tree

from descant.aliases import Array

_OURS = {
    "descant.pools.member": "Member",
    "descant.pools.encoder": "Encoder _Numbers _Dates _Categories _Topics",
    "descant.pools.rows": "Seeds Bagging Bootstrap FoldCommittee Partitions",
    "descant.pools.columns": "Subspaces FeatureGroups InputDecimation InformationGroups",
    "descant.pools.inputs": "OnNumbers RandomNetwork signed_log Transforms Distortion NoisyBootstrap",
    "descant.pools.outputs": "Smearing Flipping OutputCodes",
    "descant.pools.architectures": "VariedParameter Hybrid",
    "descant.pools.rbf": "RBFNetwork",
    "descant.pools.boosting": "AdaBoost AveBoost OnlineAdaBoost ThreeClassifiers",
    "descant.pools.guided": "Decorate HillClimbing Decorrelation",
    "descant.pools.neural.starts": "IndependentNets CompetitiveNets FastCommittee",
    "descant.pools.neural.penalised": "NegativeCorrelation RootQuartic",
    "descant.pools.neural.growing": "Constructive",
    "descant.pools.neural.evolving": "FitnessSharing Speciation Addemup",
    "descant.estimators.dynamic": "DynamicSelection",
    "descant.fusion.local": "Local",
    "descant.fusion.neighbours": "Space",
    "descant.reading.features": "Feature",
    "descant.panel.schema": "Schema",
    "descant.pools.network": "Network",
    "descant.pools.scaling": "Scaling Scaled",
    "descant.pools.strong.kernels": "KernelMachine Kernels",
    "descant.pools.strong.forests": "PackedForest",
    "descant.pools.strong.boosted": "BoostedTrees Boosting PackedBoosting",
    "descant.pools.strong.perceptron": "Perceptron",
}
_THEIRS = {
    "collections": "OrderedDict defaultdict",
    "descant.serialization.boosters": "CheckedBooster",
    "lightgbm.sklearn": "LGBMClassifier LGBMRegressor",
    "numpy": "dtype",
    "sklearn.calibration": "_CalibratedClassifier _SigmoidCalibration",
    "sklearn.compose._column_transformer": "make_column_selector",
    "sklearn.feature_selection._univariate_selection": "chi2 f_classif f_regression",
    "sklearn.metrics._dist_metrics": "EuclideanDistance64 ManhattanDistance64",
    "sklearn.metrics._scorer": "_PassthroughScorer",
    "sklearn.model_selection._split": "GroupKFold KFold StratifiedKFold TimeSeriesSplit",
    "sklearn.neural_network._stochastic_optimizers": "AdamOptimizer SGDOptimizer",
    "sklearn.utils._bunch": "Bunch",
}
#: Beside what skops itself trusts: scikit-learn's estimators, NumPy's arrays, and containers.
ALLOWED = frozenset(
    {f"{module}.{name}" for module, names in (_OURS | _THEIRS).items() for name in names.split()}
    | {f"{kind.__module__}.{kind.__name__}" for kind in (Tree, TreePredictor, KDTree, BallTree)}
)


def check_trees(model: object) -> None:
    """Raise ValueError if any tree in the model would be read out of bounds."""
    for part in parts_in(model):
        _check_indices(part)


def parts_in(model: object) -> Iterator[Any]:
    """Every object that can be reached from a model, once."""
    waiting, seen = [model], set()
    while waiting:
        part = waiting.pop()
        if id(part) in seen or isinstance(part, str | int | float | type):
            continue
        seen.add(id(part))
        yield part
        if isinstance(part, np.ndarray):
            waiting.extend(part.flat if part.dtype == object else ())
        elif isinstance(part, list | tuple | set | dict):
            waiting.extend(part.values() if isinstance(part, dict) else part)
        if not callable(part) or hasattr(part, "predict"):
            waiting.extend(getattr(part, "__dict__", {}).values())


def _check_indices(part: Any) -> None:
    """scikit-learn follows a tree's indices without checking them."""
    if isinstance(part, Tree):
        if not 0 < part.node_count <= part.capacity:
            raise ValueError("a tree's node count is wrong")
        left, right = part.children_left, part.children_right
        _check_splits(left != -1, left, right, part.feature, part.n_features)
    elif isinstance(getattr(part, "tree_", None), Tree):
        if getattr(part, "n_features_in_", None) != part.tree_.n_features:
            raise ValueError("a tree's width is wrong")
    elif isinstance(part, TreePredictor):
        nodes = part.nodes
        _check_splits(nodes["is_leaf"] == 0, nodes["left"], nodes["right"], nodes["feature_idx"])
        used = nodes["bitset_idx"][nodes["is_categorical"] != 0]
        if not len(nodes) or (used >= len(part.raw_left_cat_bitsets)).any():
            raise ValueError("a tree's categories are out of bounds")
    elif isinstance(part, KDTree | BallTree):
        points, order, nodes, bounds = part.get_arrays()
        rows = np.r_[order, nodes["idx_start"], nodes["idx_end"] - 1]
        shapes = len(order) == len(points) and bounds.shape[1:] == (len(nodes), points.shape[1])
        if not (shapes and rows.min() >= 0 and rows.max() < len(points)):
            raise ValueError("a search tree's rows are out of bounds")
        place = np.arange(len(nodes))
        _check_splits(nodes["is_leaf"] == 0, 2 * place + 1, 2 * place + 2, place)
    elif hasattr(type(part), "check_indices"):
        type(part).check_indices(part)
    elif isinstance(part, BaseModel):  # skops sets its fields without their checks.
        type(part).model_validate(dict(part))
    elif hasattr(part, "_predictors"):
        columns = (tree.nodes["feature_idx"].max() for trees in part._predictors for tree in trees)
        if max(columns, default=0) >= part.n_features_in_:
            raise ValueError("a tree's width is wrong")
    elif isinstance(trees := getattr(part, "estimators_", None), list | np.ndarray):
        # Forests and gradient boosting read their trees directly, past the trees' own checks.
        widths = {t.tree_.n_features for t in getattr(trees, "flat", trees) if hasattr(t, "tree_")}
        if max(widths, default=0) > getattr(part, "n_features_in_", np.inf):
            raise ValueError("a tree's width is wrong")


def _check_splits(
    splits: Array, left: Array, right: Array, feature: Array, width: float = np.inf
) -> None:
    place = np.flatnonzero(splits)
    children = np.stack([left[place], right[place]])
    sound = (children > place) & (children < len(splits))  # Going forward, no path can loop.
    if not (sound.all() and (feature[place] >= 0).all() and (feature[place] < width).all()):
        raise ValueError("a tree's nodes point out of bounds")
