"""What every declared pruner and combiner must do."""

import numpy as np
import pytest
import samples
from numpy.testing import assert_allclose, assert_array_equal
from samples import FORMS, arrays

import descant
from descant import DescantError, Panel
from descant.workflows.recipe import Recipe

STEPS = [m for m in descant.methods() if m.role in ("pruner", "combiner")]


def located(panel):
    """With features, which the local combiners need and the others ignore."""
    return panel.with_features(np.random.default_rng(1).normal(size=(panel.n_cases, 2)))


def make(form, **options):
    return located(samples.make(form, **options))


def takes(method, form):
    kind = {"binary": "probabilities", "multiclass": "probabilities", "numbers": "numbers"}.get(
        form, "labels"
    )
    return kind in method.kinds and (form.startswith("binary") or not method.two_classes)


def cases(accepted):
    chosen = [(m, f) for m in STEPS for f in FORMS if takes(m, f) == accepted]
    return pytest.mark.parametrize(
        ("method", "form"), chosen, ids=[f"{m.name}-{f}" for m, f in chosen]
    )


def option(method):
    quick = ":population=40,generations=3" if method.name == "genetic_program" else ""
    return {"prune" if method.role == "pruner" else "fuse": method.name + quick}


def fit(method, panel, max_members=None):
    return Recipe.of(panel, max_members=max_members, **option(method)).fuse_members(panel)


@cases(accepted=False)
def test_refuses_what_it_cannot_take(method, form):
    with pytest.raises(DescantError, match=method.name):
        method.load()(make(form))


@cases(accepted=True)
def test_absent_members(method, form):
    panel = make(form, gaps=0.4)
    output = fit(method, panel).apply(panel)
    assert np.isfinite(output).all()
    metric = descant.metrics.resolve("roc_auc" if panel.classes else None, panel)
    assert metric.loss(panel.y, output) < (-0.6 if panel.classes else 0.8 * panel.y.std())


@cases(accepted=True)
def test_a_weight_equals_repeated_rows(method, form):
    weights = np.arange(300) % 4
    weighted, repeated = (
        make(form, weights=weights),
        make(form).take(np.repeat(np.arange(300), weights)),
    )
    new = make(form, seed=1).with_features(np.random.default_rng(2).normal(size=(300, 2)))
    probe = new if method.family == "local" else repeated
    assert_allclose(
        fit(method, weighted).apply(probe), fit(method, repeated).apply(probe), atol=2e-3
    )


@cases(accepted=True)
def test_member_order_changes_nothing(method, form):
    # Uneven case weights keep counts from tying.
    panel = make(form, weights=np.random.default_rng(0).uniform(0.5, 1.5, 300))
    shuffled = panel.select([3, 0, 5, 1, 4, 2])
    assert_allclose(fit(method, panel).apply(panel), fit(method, shuffled).apply(panel), atol=2e-3)


@cases(accepted=True)
def test_keeps_within_max_members(method, form):
    assert len(fit(method, make(form), max_members=2).members) <= 2


@cases(accepted=True)
def test_perfect_constant_and_lone_members(method, form):
    predictions, truth = arrays(form, 3, 60)
    predictions = predictions.astype(float)
    predictions[0] = np.eye(3)[truth] if form == "multiclass" else truth
    predictions[1] = predictions[1, 0]
    panel = located(Panel.from_arrays(predictions, truth))
    for members in ([0, 1, 2], [0], [1]):
        assert np.isfinite(fit(method, panel.select(members)).apply(panel)).all()


@cases(accepted=True)
def test_label_names_and_saving_change_nothing(method, form, tmp_path):
    predictions, truth = arrays(form, 4, 90)
    plain = located(Panel.from_arrays(predictions, truth))
    names, panel = np.array(["ant", "bee", "cat"]), plain
    if plain.classes:
        panel = Panel.from_arrays(
            names[predictions] if form.endswith("labels") else predictions, names[truth]
        )
    panel = located(panel)
    descant.save(descant.blend(panel, folds=2, **option(method)), tmp_path)
    expected = descant.blend(plain, folds=2, **option(method)).predict(plain)
    assert_array_equal(
        descant.load(tmp_path).predict(panel), names[expected] if plain.classes else expected
    )
