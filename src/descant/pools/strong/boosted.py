"""Gradient boosting by LightGBM, as members that stop after different numbers of rounds."""

import re
import time
from dataclasses import KW_ONLY
from typing import Any

import numpy as np

from descant.aliases import Array
from descant.jit import kernel
from descant.panel.outputs import output_shape
from descant.pools.base import Pool
from descant.pools.data import Data, Inputs
from descant.pools.estimator import parameters
from descant.pools.strong.trees import Packed, check_packed, leaf_sums

#: LightGBM's own stand-in for infinity.
_LARGEST = 1e300


class BoostedTrees:
    """A member that predicts through LightGBM, as stored models may hold."""

    gives_labels = False

    def __init__(self, booster: Any, rounds: int, n_classes: int) -> None:
        self.booster, self.rounds, self.n_classes = booster, rounds, n_classes

    def output(self, inputs: Inputs) -> Array:
        output = self.booster.predict(inputs.X, num_iteration=self.rounds)
        return output_shape(self.n_classes).per_class(output) if self.n_classes else output


class PackedBoosting:
    """Boosted trees in the arrays of `trees`, which predict several times faster than LightGBM does.

    The trees read each column twice: with its gaps as the lowest value, and then as the highest.
    """

    gives_labels = False

    def __init__(self, trees: Packed, n_trees: int, n_features: int, n_classes: int) -> None:
        end = trees[0][n_trees] if n_trees < len(trees[0]) else None
        self.trees = (trees[0][:n_trees], trees[1][:end], trees[2][:end], trees[3][:end])
        self.n_features, self.n_classes = n_features, n_classes

    def output(self, inputs: Inputs) -> Array:
        X, shape = (
            np.asarray(inputs.X, float).clip(-_LARGEST, _LARGEST),
            output_shape(self.n_classes),
        )
        if X.shape[1] != self.n_features:
            raise ValueError(f"the trees read {self.n_features} columns, not {X.shape[1]}")
        gaps = np.isnan(X)
        rows = np.hstack([np.where(gaps, -np.inf, X), np.where(gaps, np.inf, X)])
        sums = leaf_sums(self.trees, rows, shape.width).reshape(-1, *shape.tail)
        return shape.per_class(shape.softmax(sums)) if self.n_classes else sums

    def check_indices(self) -> None:
        check_packed(self.trees, 2 * self.n_features, output_shape(self.n_classes).width)


def packed(booster: Any, n_outputs: int) -> Packed:
    """The trees of a LightGBM model that has no categorical splits."""
    text = booster.model_to_string().partition("end of trees")[0]

    def field(name: str, kind: type = float) -> Array:
        return np.array(" ".join(re.findall(f"(?m)^{name}=(.*)$", text)).split(), kind)

    leaves, thresholds, kinds = (
        field("num_leaves", int),
        field("threshold"),
        field("decision_type", int),
    )
    # Bit 1 sends gaps left. If bits 2 and 3 say that training saw none, a gap counts as 0.
    gaps_left = np.where(kinds >> 2 & 3, kinds & 2, thresholds >= 0)
    columns = field("split_feature", int) + np.where(gaps_left, 0, booster.num_feature())
    children = np.column_stack([field("left_child", int), field("right_child", int)])
    splits = columns, thresholds.clip(-_LARGEST, _LARGEST), children
    return _depth_first(leaves, *splits, field("leaf_value"), n_outputs)


@kernel
def _depth_first(
    leaves: Array,
    features: Array,
    thresholds: Array,
    children: Array,
    values: Array,
    n_outputs: int,
) -> Packed:
    """A negative child is the leaf ~child. Tree t adds to output t modulo their number."""
    roots, size = np.empty(len(leaves), np.int64), len(features) + len(values)
    columns, numbers, jumps = np.empty(size, np.int32), np.empty(size), np.ones(size, np.int32)
    at = first_split = first_leaf = 0
    for tree in range(len(leaves)):
        roots[tree], waiting = at, [(0 if leaves[tree] > 1 else -1, -1)]
        while waiting:
            node, parent = waiting.pop()
            if parent >= 0:
                jumps[parent] = at - parent
            if node < 0:
                columns[at], numbers[at] = ~(tree % n_outputs), values[first_leaf + ~node]
            else:
                node += first_split
                columns[at], numbers[at] = features[node], thresholds[node]
                waiting.append((children[node, 1], at))
                waiting.append((children[node, 0], -1))
            at += 1
        first_split, first_leaf = first_split + leaves[tree] - 1, first_leaf + leaves[tree]
    return roots, columns, numbers, jumps


@parameters
class Boosting(Pool):
    """The members are the first 40% of the rounds, and all of them.

    So the blend chooses how long to boost, and no held-out row is used to stop. Trees and rounds
    grow with the table. After `seconds` it stops where it is, and sets `cut_short_`.
    """

    _: KW_ONLY
    rounds: int = 250
    leaves: int = 16
    settings: dict[str, float] | None = None
    seconds: float | None = None

    def _fit(self, data: Data) -> None:
        import lightgbm

        deadline, scale = time.monotonic() + (self.seconds or np.inf), max(len(data) / 2000, 1)
        # A round costs a tree for each class, so many classes take fewer and longer steps.
        stride = 2 if data.n_classes > 4 else 1
        rounds = round(self.rounds * scale**0.15 / stride)
        settings: dict[str, Any] = {
            "objective": {0: "l2", 2: "binary"}.get(data.n_classes, "multiclass"),
            "num_class": data.n_classes if data.n_classes > 2 else 1,
            "num_leaves": round(self.leaves * min(scale**0.35, 10)),
            "max_bin": 127 if scale < 3 else 255,
            "seed": int(self._rng().integers(2**31 - 1)),
            "force_col_wise": True,
            "num_threads": 1,
            "verbose": -1,
            **(self.settings or {}),
        }
        settings["learning_rate"] *= stride * min(scale**0.1, 1.5)
        self.cut_short_ = False

        def stop_in_time(state: Any) -> None:
            if time.monotonic() > deadline:
                self.cut_short_ = True
                raise lightgbm.callback.EarlyStopException(state.iteration, [])

        rows = lightgbm.Dataset(data.X, data.truth, weight=data.weights)
        booster = lightgbm.train(settings, rows, rounds, callbacks=[stop_in_time])
        done, width = booster.current_iteration(), settings["num_class"]
        trees, sizes = packed(booster, width), (max(1, done * 2 // 5), done)
        stages = [PackedBoosting(trees, width * r, data.n_features, data.n_classes) for r in sizes]
        self._keep(stages, names=["early", "full"])


def load_kernels() -> None:
    """Load the compiled code that a first fit would wait for."""
    none = np.zeros(0, int)
    trees = _depth_first(np.ones(1, int), none, np.zeros(0), none.reshape(0, 2), np.zeros(1), 1)
    leaf_sums(trees, np.zeros((1, 2)), 1)
