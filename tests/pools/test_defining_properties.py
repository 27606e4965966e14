"""What makes each creation method the method that it is."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import pdist
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.datasets import make_classification
from sklearn.ensemble import AdaBoostClassifier
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from descant import diversity, pools

X, Y = make_classification(600, 8, n_informative=5, n_classes=3, random_state=0)
NUMBERS = X[:, 0] * X[:, 1] + X[:, 2]


class Recorder(RegressorMixin, BaseEstimator):
    """Keeps what it was trained on."""

    def fit(self, X, y):
        self.X_, self.y_ = X, y
        return self

    def predict(self, X):
        return np.repeat(self.y_[:1], len(X), axis=0)

    def __sklearn_tags__(self):
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags


class LabelRecorder(ClassifierMixin, Recorder):
    pass


def learners(pool):
    return [member.learner for member in pool.estimators_]


def test_seeds_share_the_data_and_differ_in_the_seed():
    nets = learners(pools.Seeds(n_members=3, random_state=0).fit(X[:80], Y[:80]))
    assert len({net.random_state for net in nets}) == 3
    assert not np.allclose(nets[0].predict_proba(X), nets[1].predict_proba(X))
    assert_array_equal(learners(pools.Seeds(Recorder()).fit(X, NUMBERS))[4].X_, X)


@pytest.mark.parametrize(("size", "left_out"), [(1.0, np.exp(-1)), (150, np.exp(-0.25))])
def test_bagging_leaves_out_the_share_that_theory_gives(size, left_out):
    pool = pools.Bagging(Recorder(), max_samples=size, random_state=0).fit(X, NUMBERS)
    assert_array_equal(learners(pool)[7].X_, X[pool.sample(7)])
    assert (~pool.out_of_bag_panel(X).present).mean() == pytest.approx(1 - left_out, abs=0.01)


def test_a_bagged_tree_is_the_tree_of_its_sample():
    pool = pools.Bagging(DecisionTreeRegressor(max_depth=2), n_members=2).fit(X, NUMBERS)
    plain = [
        DecisionTreeRegressor(max_depth=2).fit(X[r], NUMBERS[r]) for r in map(pool.sample, (0, 1))
    ]
    assert_allclose(pool.predict(X), np.mean([tree.predict(X) for tree in plain], axis=0))


def test_the_out_of_bag_score_is_not_fooled_by_noise_or_by_groups():
    rows = np.arange(300).repeat(2)
    noise = np.random.default_rng(0).integers(2, size=300)[rows]
    pool = pools.Bagging(oob_score=True, random_state=0).fit(X[rows], noise, groups=rows)
    assert pool.score(X[rows], noise) > 0.99
    assert pool.oob_score_ == pytest.approx(0.5, abs=0.08)


def test_bagging_draws_by_the_case_weights():
    weights = np.arange(600) % 3
    pool = pools.Bagging(KNeighborsClassifier(), random_state=0).fit(X, Y, weights)
    drawn = np.bincount(weights[np.concatenate([pool.sample(i) for i in range(50)])])
    assert_allclose(drawn / drawn.sum(), [0, 1 / 3, 2 / 3], atol=0.01)


def test_many_rows_are_predicted_as_few_are():
    pool, many = pools.Bagging(n_members=3, n_jobs=2).fit(X, Y), np.tile(X, (20, 1))
    assert_array_equal(pool.predict_proba(many)[-600:], pool.predict_proba(X))


@pytest.mark.parametrize(
    ("pool", "times"),
    [(pools.FoldCommittee(Recorder(), cv=6), 5), (pools.Partitions(Recorder(), n_members=6), 1)],
)
def test_each_row_reaches_all_but_one_member_or_just_one(pool, times):
    rows = np.concatenate([member.y_ for member in learners(pool.fit(X, np.arange(600.0)))])
    assert set(np.bincount(rows.astype(int))) == {times}


def test_subspaces_and_groups_give_members_their_columns():
    for member in pools.Subspaces(Recorder(), n_members=5).fit(X, NUMBERS).estimators_:
        assert len(set(member.columns)) == 4
        assert_array_equal(member.learner.X_, X[:, member.columns])
    dealt = pools.Subspaces(n_members=3, disjoint=True).fit(X, Y).estimators_
    assert sorted(np.concatenate([member.columns for member in dealt])) == list(range(8))
    frame = pd.DataFrame(X, columns=list("abcdefgh"))
    given = pools.FeatureGroups(Recorder(), feature_groups=[["c", "a"], ["h"]]).fit(frame, NUMBERS)
    assert [list(member.X_) for member in learners(given)] == [["c", "a"], ["h"]]


def test_a_transform_applies_in_training_and_in_prediction():
    size = np.linspace(1, 100, 50)[:, None]
    pool = pools.Transforms(LinearRegression(), transforms=[np.log]).fit(size, np.log(size[:, 0]))
    assert pool.predict([[np.e**7]]) == pytest.approx(7)


def test_distortion_is_an_untrained_network_that_is_kept():
    pool = pools.Distortion(Recorder(), n_members=4).fit(X, NUMBERS)
    net, seen = pool.estimators_[3].transform.transformer_, [m.X_ for m in learners(pool)]
    standard = (X - X.mean(axis=0)) / X.std(axis=0)
    assert_allclose(seen[3], np.tanh(standard @ net.first_ + net.bias_) @ net.second_)
    assert np.array_equal(seen[1], X)
    assert not np.allclose(seen[2], seen[3])


def test_noisy_bootstrap_adds_noise_in_units_of_each_spread():
    wide = X * np.arange(1, 9)
    member = learners(pools.NoisyBootstrap(Recorder(), noise=0.2).fit(wide, np.arange(600.0)))[0]
    assert_allclose((member.X_ - wide[member.y_.astype(int)]).std(0) / wide.std(0), 0.2, rtol=0.2)


def test_the_noise_level_is_chosen_on_the_pool_and_not_on_its_members():
    rng = np.random.default_rng(0)
    points = rng.normal(size=(240, 2))
    noisy = points.sum(axis=1) + rng.normal(size=240)
    pool = pools.NoisyBootstrap(DecisionTreeRegressor(), random_state=0).fit(points, noisy)
    assert pool.noise_ == min(pool.noise_losses_, key=pool.noise_losses_.get) > 0


def test_smearing_adds_noise_of_the_stated_scales():
    shares = np.bincount(Y) / len(Y)
    noisy = np.concatenate(
        [m.y_ for m in learners(pools.Smearing(Recorder(), n_members=9).fit(X, Y))]
    )
    assert_allclose(
        (noisy - np.eye(3)[np.tile(Y, 9)]).std(0), 2 * np.sqrt(shares * (1 - shares)), rtol=0.05
    )
    wild = np.r_[np.tile([-1.0, 1], 299), 0, 1000]
    member = learners(pools.Smearing(Recorder(), task="regression").fit(X, wild))[0]
    assert (member.y_ - wild).std() == pytest.approx(1, rel=0.15)


def test_flipping_follows_the_worked_example():
    y = np.repeat([0, 1, 2], [360, 180, 60])
    flipped = np.array(
        [m.y_ for m in learners(pools.Flipping(LabelRecorder(), random_state=0).fit(X, y))]
    )
    assert (flipped != y).mean() == pytest.approx(0.2, abs=0.005)
    assert_allclose(
        np.bincount(flipped[:, :360].ravel()) / 36_000, [0.8519, 0.1111, 0.037], atol=0.005
    )


def test_input_decimation_keeps_what_correlates_with_its_class():
    for k, member in enumerate(pools.InputDecimation().fit(X, Y).estimators_):
        strength = np.abs(np.corrcoef(X.T, k == Y)[-1, :-1])
        assert set(member.columns) == set(np.argsort(strength)[4:])


def test_information_groups_split_dependent_columns_between_members():
    a, b, c = np.random.default_rng(0).normal(size=(3, 600))
    columns = np.column_stack([a, b, c, a**2, -b, np.exp(c), a**3, np.abs(b), c + 1])
    pool = pools.InformationGroups(n_members=3).fit(columns, Y)
    assert all(sorted(member.columns % 3) == [0, 1, 2] for member in pool.estimators_)
    assert len({column for member in pool.estimators_ for column in member.columns}) == 9


@pytest.mark.parametrize(("classes", "length", "distance"), [(3, 3, 2), (6, 31, 16), (12, 36, 13)])
def test_output_codes_are_far_apart_and_correct_errors(classes, length, distance):
    y = np.arange(120) % classes
    pool = pools.OutputCodes(random_state=0).fit(y[:, None], y)
    assert pool.code_.shape == (classes, length)
    assert pdist(pool.code_, "cityblock").min() >= distance
    assert not set(pdist(pool.code_.T, "hamming")) & {0, 1}
    for member in pool.estimators_[: (distance - 1) // 2]:
        member.learner.tree_.value[:] = 1 - member.learner.tree_.value
    assert pool.score(y[:, None], y) == 1


def test_varied_and_hybrid_pools_hold_the_learners_asked_for():
    sizes = pools.VariedParameter(values=[2, 5], random_state=0).fit(X[:60], Y[:60])
    assert [net.member_.learner.coefs_[0].shape for net in learners(sizes)] == [(8, 2), (8, 5)]
    names = pools.Hybrid(random_state=0).fit(X[:60], Y[:60]).member_names_
    assert [name.partition("_")[0] for name in names] == ["mlp"] * 4 + ["tree"] * 4 + [
        "rbf",
        "bayes",
    ]


def test_the_order_of_a_hybrid_does_not_matter():
    parts = [("tree", DecisionTreeClassifier(max_features=2)), ("linear", LogisticRegression())]
    one, other = (
        pools.Hybrid(p, random_state=0).fit(X[:300], Y[:300]) for p in (parts, parts[::-1])
    )
    assert_allclose(one.predict_proba(X), other.predict_proba(X))


def test_adaboost_is_scikit_learns_samme():
    ours, theirs = pools.AdaBoost().fit(X, Y), AdaBoostClassifier().fit(X, Y)
    assert_allclose(ours.alphas_, theirs.estimator_weights_)
    assert_array_equal(ours.predict(X), theirs.predict(X))
    assert len(pools.AdaBoost(KNeighborsClassifier(), n_members=3).fit(X, Y).estimators_) == 3


def test_aveboost_follows_the_worked_example():
    rows = [[0]] * 4, [1, 0, 0, 0]
    assert_allclose(
        pools.AdaBoost(n_members=1).fit(*rows).row_weights_, [1 / 2, 1 / 6, 1 / 6, 1 / 6]
    )
    assert_allclose(
        pools.AveBoost(n_members=1).fit(*rows).row_weights_, [0.375] + [0.208333] * 3, 1e-5
    )


def test_three_classifiers_get_the_samples_of_schapire():
    pool = pools.ThreeClassifiers(DecisionTreeClassifier(max_depth=4), random_state=0).fit(X, Y)
    first, second, third = (member.predict(X) for member in pool.estimators_)
    assert len(set(pool.samples_[0])) == 200
    assert (first == Y)[pool.samples_[1]].mean() == 0.5
    assert_array_equal(pool.samples_[2], np.flatnonzero(first != second))
    assert_array_equal(pool.predict(X), np.where(first == second, first, third))


def test_online_adaboost_reweighs_old_members_without_refitting_them():
    pool, side = pools.OnlineAdaBoost(n_members=3, random_state=0), X[:, 0] > 0
    old = pool.partial_fit(X[:200], side[:200]).estimators_[0]
    drifted = side ^ (np.arange(600) % 5 == 0)
    pool.partial_fit(X[200:400], drifted[200:400])
    error = np.mean(old.predict(X[200:400]) != drifted[200:400])
    assert pool.estimators_[0] is old
    assert pool.alphas_[0] == pytest.approx(np.log((1 - error) / error))
    assert pool.partial_fit(X[400:], ~side[400:]).alphas_[0] == 0
    assert old not in pool.partial_fit(X[400:], ~side[400:]).estimators_


def test_online_adaboost_takes_a_class_that_arrives_late():
    pool = pools.OnlineAdaBoost().partial_fit([[1], [2]], ["b", "c"])
    pool.partial_fit([[0], [0], [1], [2]], ["a", "a", "b", "c"])
    assert pool.estimators_[0].predict([[1], [2]]).tolist() == ["b", "c"]
    assert pool.predict([[0], [1], [2]]).tolist() == ["a", "b", "c"]


def test_decorate_labels_made_up_rows_against_the_pool():
    class Tree(DecisionTreeClassifier):
        def fit(self, X, y):
            self.X_, self.y_ = X, y
            return super().fit(X, y)

    pool = pools.Decorate(Tree(), n_members=4, random_state=0).fit(X, Y)
    first, second = learners(pool)[:2]
    assert len(second.y_) == 1200
    assert (first.predict(second.X_[600:]) != second.y_[600:]).all()
    assert_allclose(second.X_[600:].std(axis=0), X.std(axis=0), rtol=0.15)
    assert (np.diff(pool.errors_) <= 0).all()


def test_hill_climbing_buys_ambiguity_with_its_strength():
    weak, strong = (
        pools.HillClimbing(n_members=5, strength=strength, tolerance=1, random_state=0).fit(X, Y)
        for strength in (0, 1)
    )
    assert strong.history_[-1][1] > weak.history_[-1][1]
    guarded = np.diff(pools.HillClimbing(n_members=4, random_state=0).fit(X, Y).history_, axis=0)
    assert (guarded * [1, -1] <= 0.01).all()


def test_decorrelation_minimises_rosens_loss():
    pool = pools.Decorrelation(DecisionTreeRegressor(max_depth=2), n_members=2).fit(X, NUMBERS)
    before, after = (member.predict(X) for member in pool.estimators_)
    slope = (after - NUMBERS) + 0.5 * (before - NUMBERS)
    assert_allclose(np.bincount(pool.estimators_[1].learner.apply(X), slope), 0, atol=1e-9)
    assert diversity.error_correlation(pool.panel(X, NUMBERS))[0, 1] < 0.99
