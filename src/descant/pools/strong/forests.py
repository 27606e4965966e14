"""A forest packed into three arrays, which take a sixth of the memory of scikit-learn's trees."""

from dataclasses import KW_ONLY

import numpy as np
from sklearn.base import BaseEstimator, clone
from sklearn.tree import BaseDecisionTree

from descant.aliases import Array
from descant.pools.data import Data
from descant.pools.estimator import Estimator, parameters
from descant.pools.strong.trees import Packed, check_packed, leaf_sums


@parameters
class PackedForest(Estimator):
    """It trains the forest `estimator`, and keeps only what predicting needs, as `trees` has it."""

    estimator: BaseEstimator
    _: KW_ONLY
    task: str | None = None

    def _fit(self, data: Data) -> None:
        # Numbers are centred, so that a large mean does not use up the digits of float32.
        self.offset_ = 0.0 if data.n_classes else float(data.shares @ data.truth)
        self.n_features_in_, self.n_outputs_ = data.n_features, max(data.n_classes, 1)
        truth = data.truth if data.n_classes else data.truth - self.offset_
        forest = clone(self.estimator).fit(_as_float32(data.X), truth, data.weights)
        outputs = getattr(forest, "classes_", np.zeros(1, int))
        trees = [_packed(tree, outputs) for tree in forest.estimators_]
        self.roots_ = np.cumsum([0, *(len(tree[0]) for tree in trees[:-1])])
        self.columns_, self.numbers_, self.jumps_ = map(np.concatenate, zip(*trees, strict=True))

    def _output(self, X: Array) -> Array:
        if X.shape[1] != self.n_features_in_:
            raise ValueError(f"the forest reads {self.n_features_in_} columns, not {X.shape[1]}")
        total = leaf_sums(self._trees(), _as_float32(X), self.n_outputs_)
        if self._classifies():
            return total / total.sum(axis=1, keepdims=True)
        return total[:, 0] / len(self.roots_) + self.offset_

    def check_indices(self) -> None:
        """Raise ValueError if a stored forest would be read out of bounds."""
        check_packed(self._trees(), self.n_features_in_, self.n_outputs_)

    def _trees(self) -> Packed:
        return self.roots_, self.columns_, self.numbers_, self.jumps_


def _as_float32(X: Array) -> Array:
    return np.ascontiguousarray(X.clip(-3e38, 3e38), np.float32)


def _packed(estimator: BaseDecisionTree, outputs: Array) -> tuple[Array, Array, Array]:
    """The tree must be grown depth first, which puts each left child next to its parent."""
    tree = estimator.tree_
    leaf, values = tree.children_left < 0, tree.value[:, 0]
    used = (values != 0) & leaf[:, None]
    used[~used.any(axis=1), 0] = True
    node, place = np.nonzero(used)
    ends = np.cumsum(counts := used.sum(axis=1))
    # Rounded down, a threshold sends every float32 the way that it did.
    threshold = tree.threshold.astype(np.float32)
    threshold = np.where(threshold > tree.threshold, np.nextafter(threshold, -np.inf), threshold)
    targets = np.where(leaf, ends, (ends - counts)[tree.children_right])
    return (
        np.where(leaf[node], ~outputs[place], tree.feature[node]).astype(np.int32),
        np.where(leaf[node], values[node, place], threshold[node]).astype(np.float32),
        (targets[node] - np.arange(len(node))).astype(np.int32),
    )
